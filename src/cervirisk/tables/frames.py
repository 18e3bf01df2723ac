"""Conversion of in-memory data to polars frames, and of frames to tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from cervirisk.errors import InputError, format_names
from cervirisk.tables.header import SAMPLE_ROW_COUNT, build_column_names
from cervirisk.tables.numbers import detect_table_decimal_mark
from cervirisk.tables.table import Table


def convert_to_frame(data: Any) -> pl.DataFrame:
    """Convert a pandas frame, a dict of columns, one record or a list of records to a polars frame."""
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, Mapping) and all(np.ndim(value) == 0 for value in data.values()):
        data = [data]
    if isinstance(data, list) and all(isinstance(record, Mapping) for record in data):
        keys = dict.fromkeys(key for record in data for key in record)
        data = {key: [record.get(key) for record in data] for key in keys}
    if not hasattr(data, "items") or getattr(data, "ndim", 2) != 2:
        raise InputError(f"Expected a file or a table with named columns, found {type(data).__name__}.")
    names = build_column_names(list(map(str, data)), len(data.keys()))
    columns = [_convert_to_series(name, cells) for name, (_, cells) in zip(names, data.items(), strict=True)]
    return pl.DataFrame(columns)


def _convert_to_series(name: str, cells: Any) -> pl.Series:
    if isinstance(getattr(cells, "dtype", None), np.dtype) and cells.dtype.kind in "biufM":
        return pl.Series(name, cells.to_numpy() if hasattr(cells, "iloc") else cells)
    # polars needs pyarrow for pandas' extension dtypes, so convert those through Python objects.
    objects = list(cells.to_numpy(dtype=object, na_value=None) if hasattr(cells, "isna") else cells)
    if (categories := getattr(getattr(cells, "dtype", None), "categories", None)) is not None:
        levels = [str(level) for level in categories]
        text = pl.Series(name, [*levels, None], dtype=pl.String).gather(
            np.asarray(getattr(cells, "cat", cells).codes)
        )
        return text.cast(pl.Enum(list(dict.fromkeys(levels))) if cells.dtype.ordered else pl.Categorical)
    if all(cell is None or isinstance(cell, int | float | np.number | np.bool_) for cell in objects):
        return pl.Series(name, np.array(objects, dtype=float), nan_to_null=True)
    return pl.Series(name, [None if cell is None else str(cell) for cell in objects], dtype=pl.String)


def create_table(source: str, cells: pl.DataFrame, *notes: str, first_row_number: int = 1) -> Table:
    """Create a `Table` with unique column names. Raise `InputError` for nested or binary columns."""
    unsupported_names = [
        name for name, dtype in cells.schema.items() if dtype.is_nested() or dtype == pl.Binary
    ]
    if unsupported_names:
        raise InputError(
            f"{source}: {format_names(unsupported_names)} must hold one number or word in each cell."
        )
    cells = cells.clone()
    cells.columns = build_column_names(cells.columns, cells.width)
    row_numbers = np.arange(first_row_number, first_row_number + cells.height)
    return Table(source, cells, row_numbers, notes, detect_frame_decimal_mark(cells))


def detect_frame_decimal_mark(cells: pl.DataFrame) -> str | None:
    """Apply `detect_table_decimal_mark` to the text columns of the first rows of `cells`."""
    text_sample = cells.head(SAMPLE_ROW_COUNT).select(pl.col(pl.String))
    return detect_table_decimal_mark(text_sample)
