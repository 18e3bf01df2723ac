"""An unparsed table: named columns of cells, and each row's number in its file."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from cervirisk.errors import quote_text
from cervirisk.tables.spellings import SUMMARY_ROW_PATTERN, is_data_value

BATCH_ROW_COUNT = 50_000
_MAX_SUMMARY_ROWS = 6
_MAX_SUMMARY_LABEL_COLUMNS = 3
_ROW_INDEX_COLUMN = "\0"


@dataclass(frozen=True)
class Table:
    """A table, or one batch of a table. Cells are text unless the file format has types."""

    source: str
    cells: pl.DataFrame
    row_numbers: np.ndarray
    """One-based row numbers, as a spreadsheet displays them."""
    notes: tuple[str, ...] = ()
    """Descriptions of the detected format and layout."""
    decimal_mark: str | None = "."
    """The result of `detect_decimal_mark` on the first rows."""
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each column, the labels that the file declares for its codes. The cells hold the labels."""

    def describe_cell(self, row_index: int, column: str) -> str:
        """Return the location of a cell, for an error message."""
        return f"{self.source}, row {self.row_numbers[row_index]}, {quote_text(column)}"

    def filter_rows(self, mask: np.ndarray) -> Table:
        """Return the rows for which `mask` is true."""
        if mask.all():
            return self
        return replace(self, cells=self.cells.filter(mask), row_numbers=self.row_numbers[mask])

    def iter_batches(self) -> Iterator[Table]:
        """Yield the table in batches of `BATCH_ROW_COUNT` rows. An empty table yields one empty batch."""
        for start in range(0, max(len(self.row_numbers), 1), BATCH_ROW_COUNT):
            rows = slice(start, start + BATCH_ROW_COUNT)
            yield replace(self, cells=self.cells[rows], row_numbers=self.row_numbers[rows])


type BatchReader = Callable[[], Iterable[Table]]
"""Iterate over a table's batches. Each call restarts at the first batch."""


def drop_non_data_rows(table: Table) -> Table:
    """Drop the rows of a text table that are empty, repeat the header or summarize the other rows."""
    indexed_cells = table.cells.with_row_index(_ROW_INDEX_COLUMN)
    empty_rows = header_rows = indexed_cells
    has_named_column = False
    for column_index, name in enumerate(table.cells.columns, start=1):
        text = pl.nth(column_index).str.strip_chars()
        if empty_rows.height:
            empty_rows = empty_rows.filter(text.fill_null("") == "")
        if header_rows.height and not name.startswith("Unnamed: "):
            header_rows = header_rows.filter(text == name)
            has_named_column = True
    is_data = np.ones(indexed_cells.height, dtype=bool)
    is_data[empty_rows[_ROW_INDEX_COLUMN].to_numpy()] = False
    if has_named_column:
        is_data[header_rows[_ROW_INDEX_COLUMN].to_numpy()] = False
    is_fence = table.cells.to_series(0).tail(_MAX_SUMMARY_ROWS).str.contains(r"^\s*(```+|~~~+)\s*$")
    is_data[len(is_data) - len(is_fence) :] &= ~is_fence.fill_null(False).to_numpy()
    return _drop_summary_rows(table.filter_rows(is_data))


def _drop_summary_rows(table: Table) -> Table:
    """Drop trailing rows that start with a word such as "Total", unless it may be a level of that column."""
    last_rows = table.cells.tail(_MAX_SUMMARY_ROWS).rows()
    for column_index in range(min(table.cells.width, _MAX_SUMMARY_LABEL_COLUMNS)):
        # The label is the first cell of its row, and most of the cells after it are numbers.
        is_candidate = [
            not any(row[:column_index]) and _are_mostly_numbers(row[column_index + 1 :]) for row in last_rows
        ]
        if any(is_candidate):
            table = _drop_labelled_rows(table, column_index, is_candidate)
            last_rows = table.cells.tail(_MAX_SUMMARY_ROWS).rows()
    return table


def _are_mostly_numbers(cells: Iterable[str | None]) -> bool:
    has_digit = [any(map(str.isdecimal, cell)) for cell in cells if cell and cell.strip(" -")]
    return 2 * sum(has_digit) >= len(has_digit)


def _drop_labelled_rows(table: Table, column_index: int, is_candidate: list[bool]) -> Table:
    first_cells = table.cells.to_series(column_index).tail(300)
    is_summary = first_cells.str.contains(SUMMARY_ROW_PATTERN).fill_null(False).to_numpy(writable=True)
    is_summary[-len(is_candidate) :] &= is_candidate
    other_cells = first_cells.filter(~is_summary).drop_nulls()
    if not is_summary.any() or is_summary[:-_MAX_SUMMARY_ROWS].any() or len(other_cells) < 3:
        return table
    if not (other_cells.is_unique().all() or all(map(is_data_value, other_cells))):
        return table
    is_data = np.ones(len(table.row_numbers), dtype=bool)
    is_data[-len(first_cells) :] = ~is_summary
    note = f"totals in row {', '.join(map(str, table.row_numbers[~is_data]))} passed over"
    return replace(table.filter_rows(is_data), notes=(*table.notes, note))
