"""Detection of the header among the first rows of a table."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from cervirisk.errors import InputError
from cervirisk.tables.limits import MAX_COLUMNS
from cervirisk.tables.spanning_header import combine_header_rows
from cervirisk.tables.spellings import is_data_value

SAMPLE_ROW_COUNT = 300
_MAX_HEADER_CANDIDATES = 30
_UNIT_PATTERN = re.compile(
    r"(?i)[-\u2013\u2014]+|[(\[].*[)\]]|%|#|[^\W\d]+/\w+|years?|yrs?|años|ans|anos|months|weeks|days|[kmµ]?g|[cm]?m|mmhg|count|number"
)

type ColumnMatcher = Callable[[str], bool]
"""Return whether a cell is the name of a column that the caller expects."""


@dataclass(frozen=True)
class HeaderLocation:
    """The zero-based indices of the header row and of the first data row."""

    header_index: int
    data_index: int
    names: Sequence[str]
    """The text that heads each column."""
    is_combined: bool = False
    """Whether `names` come from the header row and the row below it."""

    @property
    def description(self) -> str:
        if self.is_combined:
            return f"header in rows {self.header_index + 1} and {self.header_index + 2}"
        if self.data_index > self.header_index + 1:
            return f"header in row {self.header_index + 1}, data from row {self.data_index + 1}"
        return f"header in row {self.header_index + 1}"


def find_header(
    rows: Sequence[Sequence[str]],
    source: str,
    is_expected_column: ColumnMatcher | None = None,
    spans_by_row: Mapping[int, set[int]] | None = None,
) -> HeaderLocation:
    """Locate the header, below any title rows.

    If a row of labels or units is adjacent to the column names, the header is whichever of the two rows
    has more cells that satisfy `is_expected_column`. `spans_by_row` holds the merged cells that a file declares.
    """
    non_empty_indices = [index for index, row in enumerate(rows) if _count_non_empty_cells(row)]
    if not non_empty_indices:
        raise InputError(f"{source} is empty.")
    column_count = max(map(len, rows))
    if column_count > MAX_COLUMNS:
        raise InputError(f"{source} has {column_count:,} columns; the limit is {MAX_COLUMNS:,}. Remove some.")
    if location := _find_spanning_header(rows, non_empty_indices, is_expected_column, spans_by_row or {}):
        return location
    first_row = rows[non_empty_indices[0]]
    # A name such as "blank" or "positive" looks like data, unless the caller expects it.
    if (
        is_expected_column
        and len(set(first_row)) == column_count > 1
        and all(map(is_expected_column, first_row))
    ):
        header_index = non_empty_indices[0]
    else:
        header_index = _find_first_name_row(rows, non_empty_indices, source)
    later_indices = [index for index in non_empty_indices if index > header_index]
    later_rows = [rows[index] for index in later_indices]
    if not later_rows or not _is_label_row(later_rows[0], later_rows[1:]):
        return HeaderLocation(header_index, header_index + 1, rows[header_index])
    label_index = later_indices[0]
    if is_expected_column:
        header_index = max(
            header_index, label_index, key=lambda index: sum(map(is_expected_column, rows[index]))
        )
    return HeaderLocation(header_index, label_index + 1, rows[header_index])


def _find_spanning_header(
    rows: Sequence[Sequence[str]],
    non_empty_indices: list[int],
    is_expected_column: ColumnMatcher | None,
    spans_by_row: Mapping[int, set[int]],
) -> HeaderLocation | None:
    """Locate a header of two rows. It ends no later than the first row that fills most columns."""
    used_column_count = max(map(_count_non_empty_cells, rows))
    for index in non_empty_indices[:_MAX_HEADER_CANDIDATES]:
        if index + 2 < len(rows):
            names = combine_header_rows(
                rows[index],
                rows[index + 1],
                rows[index + 2 :],
                is_expected_column or (lambda name: False),
                spans_by_row.get(index),
            )
            if names and _count_non_empty_cells(names) >= used_column_count - 1:
                return HeaderLocation(index, index + 2, names, is_combined=True)
        if _count_non_empty_cells(rows[index]) > max(0.8 * used_column_count, 2):
            break
    return None


def _find_first_name_row(rows: Sequence[Sequence[str]], non_empty_indices: list[int], source: str) -> int:
    """Return the index of the first row that consists of column names, or raise `InputError`."""
    # A name occurs once in its column, whereas a level recurs. Concatenated files repeat the whole
    # header, so equal rows are counted once.
    distinct_rows = {tuple(cell.strip().lower() for cell in rows[index]) for index in non_empty_indices}
    occurrences = Counter(indexed_cell for row in distinct_rows for indexed_cell in enumerate(row))
    used_column_count = len({column_index for column_index, cell in occurrences if cell})

    def count_names(row: Sequence[str]) -> int:
        names = {
            cell
            for column_index, cell in enumerate(row)
            if not is_data_value(cell) and occurrences[column_index, cell.strip().lower()] == 1
        }
        return len(names)

    name_counts = {index: count_names(rows[index]) for index in non_empty_indices[:_MAX_HEADER_CANDIDATES]}
    max_name_count = max(name_counts.values())
    header_index = next(index for index, count in name_counts.items() if count >= 0.8 * max_name_count)
    cell_count = _count_non_empty_cells(rows[header_index])
    preceding_data_row_count = sum(
        2 * _count_non_empty_cells(row) > max(used_column_count, 4) for row in rows[:header_index]
    )
    is_mostly_names = 2 * name_counts[header_index] > cell_count
    if not is_mostly_names or 2 * cell_count < used_column_count or preceding_data_row_count > 2:
        raise InputError(
            f"{source} has no header: no row near the top holds the names of the columns. "
            "Add a first row that names each column."
        )
    return header_index


def _count_non_empty_cells(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_label_row(row: Sequence[str], later_rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `row` holds labels, units or rules, and no number.

    It has text above two columns of values, or it has nothing but units and dashes, one of them above numbers.
    """
    if any(is_data_value(cell) and re.search(r"\d", cell) for cell in row):
        return False
    # A footnote or a closing fence has one cell, and says nothing about its column.
    later_rows = [later for later in later_rows if _count_non_empty_cells(later) > 1]
    label_count = unit_count = 0
    for column_index, cell in enumerate(row):
        cells = [
            later[column_index]
            for later in later_rows
            if column_index < len(later) and later[column_index].strip()
        ]
        if cells and all(map(is_data_value, cells)):
            label_count += not is_data_value(cell)
            unit_count += bool(_UNIT_PATTERN.fullmatch(cell.strip())) and any(
                re.search(r"\d", text) for text in cells
            )
    has_only_units = all(_UNIT_PATTERN.fullmatch(cell.strip()) for cell in row if cell.strip())
    is_rule = bool(later_rows) and all(re.fullmatch(r"(:?-{2,}:?)?", cell.strip()) for cell in row)
    return label_count >= 2 or is_rule or (has_only_units and unit_count > 0)


def build_column_names(header: Sequence[str], column_count: int) -> list[str]:
    """Return `column_count` unique names with uniform whitespace.

    A column without a name gets one of the form "Unnamed: 3", as in pandas.
    """
    names: dict[str, None] = {}
    for index in range(column_count):
        base_name = " ".join(header[index].split()) if index < len(header) else ""
        if not base_name:
            base_name = f"Unnamed: {index}"
        elif re.fullmatch(r"\*|\^.*\$", base_name):
            # polars would interpret "*" and "^...$" as column selectors.
            base_name = f"({base_name})"
        name = base_name
        occurrence = 1
        while name in names:
            occurrence += 1
            name = f"{base_name} ({occurrence})"
        names[name] = None
    return list(names)
