"""The merged ranges that an xlsx sheet declares. Only a range's first cell holds its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cervirisk.tables.limits import MAX_COLUMNS


class MergedRange(NamedTuple):
    """The zero-based, inclusive bounds of a merged range."""

    first_row: int
    first_column: int
    last_row: int
    last_column: int


def get_header_spans(ranges: Sequence[MergedRange], row_count: int) -> dict[int, set[int]]:
    """Return, for the first `row_count` rows, the indices of the columns that continue the cell to their left."""
    spans: dict[int, set[int]] = {}
    for merged in ranges:
        if merged.last_column > merged.first_column and merged.first_row < row_count:
            spans.setdefault(merged.first_row, set()).update(
                range(merged.first_column + 1, min(merged.last_column + 1, MAX_COLUMNS))
            )
    return spans


def fill_merged_rows(cells: pl.DataFrame, ranges: Sequence[MergedRange], data_index: int) -> pl.DataFrame:
    """Copy the value of each one-column range that starts in a data row to the range's other rows."""
    is_continuation: dict[int, np.ndarray] = {}
    for merged in ranges:
        if merged.first_row >= data_index and merged.first_column == merged.last_column < cells.width:
            if merged.first_column not in is_continuation:
                is_continuation[merged.first_column] = np.zeros(cells.height, dtype=bool)
            is_continuation[merged.first_column][merged.first_row + 1 : merged.last_row + 1] = True
    return cells.with_columns(
        cells.to_series(column_index).gather(
            np.maximum.accumulate(np.where(mask, 0, np.arange(cells.height)))
        )
        for column_index, mask in is_continuation.items()
    )
