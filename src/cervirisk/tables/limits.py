"""Size limits for input files, set so that a table within them is read and checked in 4 GB of memory."""

from dataclasses import dataclass

import polars as pl

from cervirisk.errors import InputError, quote_text

MAX_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_COLUMNS = 2_000
MAX_WORKBOOK_CELLS = 15_000_000
"""The area from A1 to the last row and column, which the workbook parser allocates whether or not it is filled."""


def check_size_limit(size: int, limit: int, source: str, unit: str) -> None:
    """Raise `InputError` if `size` exceeds `limit`. Both are measured in `unit`."""
    if size > limit:
        raise InputError(f"{source} holds {size:,} {unit}; the limit is {limit:,}. Split it into parts.")


def count_text_bytes(cells: pl.DataFrame | pl.LazyFrame) -> dict[str, int]:
    """Return the decoded size of each text column, counting a shared string once for each cell that uses it."""
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    sizes = cells.lazy().select(text.str.len_bytes().cast(pl.Int64).sum()).collect()
    return {column.name: column.item() for column in sizes}


@dataclass(frozen=True)
class TableLimits:
    """The largest decoded table that a caller accepts."""

    row_count: int
    cell_count: int
    text_bytes: int

    def check_shape(self, source: str, row_count: int, column_count: int) -> None:
        """Raise `InputError` if a table of this shape is too large."""
        check_size_limit(column_count, MAX_COLUMNS, source, "columns")
        check_size_limit(row_count, self.row_count, source, "rows or more")
        check_size_limit(row_count * column_count, self.cell_count, source, "cells or more")

    def check_text(self, source: str, bytes_by_column: dict[str, int]) -> None:
        """Raise `InputError`, naming the largest column, if the text is too large."""
        if (total_bytes := sum(bytes_by_column.values())) > self.text_bytes:
            largest_column = max(bytes_by_column, key=bytes_by_column.__getitem__)
            raise InputError(
                f"{source} holds {total_bytes:,} bytes of text or more; the limit is {self.text_bytes:,}. "
                f"The largest column is {quote_text(largest_column)}. Remove it, or split the file into parts."
            )

    def check_cells(self, source: str, cells: pl.DataFrame) -> None:
        """Apply `check_shape` and `check_text` to decoded `cells`."""
        self.check_shape(source, *cells.shape)
        self.check_text(source, count_text_bytes(cells))


WHOLE_TABLE_LIMITS = TableLimits(row_count=5_000_000, cell_count=50_000_000, text_bytes=400_000_000)
"""For a table that is held in memory."""
STREAMED_TABLE_LIMITS = TableLimits(row_count=50_000_000, cell_count=400_000_000, text_bytes=500_000_000)
"""For a text or Parquet file that is processed one batch at a time."""
