"""Headers of two rows, in which a merged or repeated cell names a group of columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest

from cervirisk.tables.spellings import is_data_value

_PRINCIPAL_PATTERN = re.compile(r"(?i)(results?|resultados?|r[ée]sultats?|ever|status|value|yes ?/ ?no)\??")
"""A sub-header that stands for its whole group, as "Result" does for "Biopsy"."""
_ACTION_PATTERN = re.compile(
    r"(?i)(.* )?(taken|done|performed|collected|realizad[oa]|tomada|fait|ever|positive)\??"
)
"""A sub-header that has no meaning without its group."""


def combine_header_rows(
    top_row: Sequence[str],
    sub_row: Sequence[str],
    data_rows: Sequence[Sequence[str]],
    is_expected_column: Callable[[str], bool],
    merged_indices: set[int] | None,
) -> list[str] | None:
    """Return the column names if the two rows are one header with groups, and otherwise None.

    `merged_indices` are the columns whose upper cell is merged with the one to its left. If the file declares
    none, any empty upper cell continues a group.
    """
    pairs = [(top.strip(), sub.strip()) for top, sub in zip_longest(top_row, sub_row, fillvalue="")]
    groups = _assign_groups(pairs, merged_indices)
    if not any(groups) or any(top and is_data_value(top) and re.search(r"\d", top) for top, _ in pairs):
        return None
    if not _is_sub_header(pairs, groups, [row for row in data_rows if row not in (top_row, sub_row)]):
        return None
    name_counts = Counter((sub or top).lower() for top, sub in pairs)
    # If the lower row names every column, the upper one may be a title, and is used only where it is needed.
    # The first column may be an index without a name, below the start of a title.
    first_index = 0 if groups[1] == "" else 1
    is_complete = all(sub or not top for top, sub in pairs[first_index:])
    needed_groups = {
        group
        for group, (_, sub) in zip(groups, pairs, strict=True)
        if _ACTION_PATTERN.fullmatch(sub) or (_PRINCIPAL_PATTERN.fullmatch(sub) and is_expected_column(group))
    }

    def build_name(group: str, top: str, sub: str) -> str:
        is_unique = name_counts[sub.lower()] == 1
        if not sub or top == sub:
            return top
        if not group:
            return sub if is_complete or not top else top
        if is_complete and is_unique and group not in needed_groups:
            return sub
        if is_expected_column(f"{group} {sub}"):
            return f"{group} {sub}"
        if (
            is_unique
            and is_expected_column(sub)
            and (not is_expected_column(group) or _PRINCIPAL_PATTERN.fullmatch(sub))
        ):
            return sub
        return group if _PRINCIPAL_PATTERN.fullmatch(sub) else f"{group} {sub}"

    names = [build_name(group, top, sub) for group, (top, sub) in zip(groups, pairs, strict=True)]
    is_title = len(set(groups) - {""}) == 1 and all(
        group or not sub for group, (_, sub) in zip(groups, pairs, strict=True)
    )
    return None if (is_complete and is_title) or names == [sub for _, sub in pairs] else names


def _assign_groups(pairs: Sequence[tuple[str, str]], merged_indices: set[int] | None) -> list[str]:
    """Return each column's group: the upper cell that spans it and at least one other column, or ""."""
    groups = [""] * len(pairs)
    for index in range(1, len(pairs)):
        (previous_top, previous_sub), (top, sub) = pairs[index - 1], pairs[index]
        group = groups[index - 1] or previous_top
        is_continued = top == group if top else merged_indices is None or index in merged_indices
        if group and previous_sub and sub and is_continued:
            groups[index - 1] = groups[index] = group
    return groups


def _is_sub_header(
    pairs: Sequence[tuple[str, str]], groups: Sequence[str], data_rows: Sequence[Sequence[str]]
) -> bool:
    """Return whether the lower cells are names: none recurs in its column, and one heads a column of values."""
    has_blank_under_name = any(top and not sub for top, sub in pairs)
    is_only_in_groups = all(group or not sub for group, (_, sub) in zip(groups, pairs, strict=True))
    has_evidence = has_blank_under_name and is_only_in_groups
    for index, (_, sub) in enumerate(pairs):
        cells = [row[index].strip() for row in data_rows if index < len(row) and row[index].strip()]
        is_number = is_data_value(sub) and re.search(r"\d", sub)
        if sub and (sub in cells or (is_number and not (has_blank_under_name and is_only_in_groups))):
            return False
        if sub and not is_data_value(sub):
            has_evidence |= bool(
                _PRINCIPAL_PATTERN.fullmatch(sub) or (cells and all(map(is_data_value, cells)))
            )
    return bool(data_rows) and has_evidence
