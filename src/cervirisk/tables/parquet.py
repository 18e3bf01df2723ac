"""Batched reading of Parquet files, whose decoded size is checked first."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from cervirisk.errors import InputError
from cervirisk.isolation import run_isolated
from cervirisk.tables.frames import create_table, detect_frame_decimal_mark
from cervirisk.tables.header import SAMPLE_ROW_COUNT
from cervirisk.tables.limits import TableLimits, count_text_bytes
from cervirisk.tables.sources import TableFile
from cervirisk.tables.table import BATCH_ROW_COUNT, BatchReader, Table

_MAX_BATCH_CELLS = 10_000_000


def open_parquet(path: TableFile, limits: TableLimits) -> BatchReader:
    """Check `path` against `limits`, and return a reader that yields at least one batch."""
    with _scan_file(path) as lazy_frame:
        schema = lazy_frame.collect_schema()
        row_count = lazy_frame.select(pl.len()).collect().item()
        limits.check_shape(path.name, row_count, len(schema))
        create_table(path.name, pl.DataFrame(schema=schema))  # rejects nested columns before they are decoded
    # The metadata does not give the size of text, which dictionaries and compression can hide.
    if any(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in schema.values()):
        limits.check_text(path.name, run_isolated(partial(_measure_text, path), path.name))
    batch_row_count = min(BATCH_ROW_COUNT, _MAX_BATCH_CELLS // max(len(schema), 1))
    return partial(_iter_batches, path, row_count, batch_row_count)


@contextmanager
def _scan_file(path: TableFile) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path if isinstance(path, Path) else path.content, glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path.name} is damaged, or is not a Parquet file. Export it again.") from error


def _measure_text(path: TableFile) -> dict[str, int]:
    with _scan_file(path) as lazy_frame:
        return count_text_bytes(lazy_frame)


def _iter_batches(path: TableFile, row_count: int, batch_row_count: int) -> Iterator[Table]:
    with _scan_file(path) as lazy_frame:
        decimal_mark = detect_frame_decimal_mark(lazy_frame.head(SAMPLE_ROW_COUNT).collect())
        for start in range(0, max(row_count, 1), batch_row_count):
            cells = lazy_frame.slice(start, batch_row_count).collect()
            batch = create_table(path.name, cells, "Parquet", first_row_number=start + 1)
            yield replace(batch, decimal_mark=decimal_mark)
