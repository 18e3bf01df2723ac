"""Opening a table from a file in any supported format, or from memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cervirisk.errors import InputError
from cervirisk.isolation import run_isolated
from cervirisk.tables.delimited import open_delimited
from cervirisk.tables.frames import convert_to_frame, create_table
from cervirisk.tables.header import ColumnMatcher
from cervirisk.tables.labelled import read_spss_or_stata
from cervirisk.tables.limits import (
    MAX_BYTES,
    STREAMED_TABLE_LIMITS,
    WHOLE_TABLE_LIMITS,
    TableLimits,
    check_size_limit,
    count_text_bytes,
)
from cervirisk.tables.parquet import open_parquet
from cervirisk.tables.repeating import has_repeating_rows, join_repeating_rows
from cervirisk.tables.sources import MemoryFile, get_file_size
from cervirisk.tables.table import BatchReader, Table
from cervirisk.tables.workbooks import read_workbook

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# fmt: off
_UNSUPPORTED_FORMATS = {
    ".arff": "a Weka ARFF file", ".json": "a JSON file", ".xml": "an XML file", ".pdf": "a PDF file",
    ".docx": "a Word document", ".zip": "a zip archive", ".gz": "a gzip archive", ".rds": "an R data file",
    ".rdata": "an R data file", ".sas7bdat": "a SAS data file", ".pkl": "a Python pickle",
    ".numbers": "an Apple Numbers file", ".html": "a web page", ".onnx": "a model file",
}
# fmt: on


def open_table(
    source: Any,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    is_expected_column: ColumnMatcher | None = None,
    limits: TableLimits = STREAMED_TABLE_LIMITS,
) -> BatchReader:
    """Open a file, a pandas or polars frame, a dict or a list of records for reading in batches.

    `is_expected_column` selects the header when two adjacent rows could both be it.
    """
    return partial(_iter_joined_batches, _open_source(source, sheet, encoding, is_expected_column, limits))


def _iter_joined_batches(read_batches: BatchReader) -> Iterator[Table]:
    """Yield the batches. The rows of one REDCap record may be anywhere, so such a table is read whole."""
    batches = iter(read_batches())
    first_batch = next(batches)
    all_batches = chain([first_batch], batches)
    if has_repeating_rows(first_batch.cells.columns):
        table = _concatenate_batches(_iter_within_limits(lambda: all_batches, WHOLE_TABLE_LIMITS))
        yield from join_repeating_rows(table).iter_batches()
    else:
        yield from all_batches


def _open_source(
    source: Any,
    sheet: str | None,
    encoding: str | None,
    is_expected_column: ColumnMatcher | None,
    limits: TableLimits,
) -> BatchReader:
    if not isinstance(source, str | PathLike | MemoryFile):
        return create_table("table", convert_to_frame(source)).iter_batches
    path = source if isinstance(source, MemoryFile) else Path(source)
    suffix = path.suffix.lower()
    if isinstance(path, Path) and not path.exists():
        raise InputError(f"{path} does not exist. Give the path of a table.")
    if isinstance(path, Path) and path.is_dir():
        raise InputError(f"{path} is a directory. Give the path of a table.")
    check_size_limit(get_file_size(path), MAX_BYTES, path.name, "bytes")
    if suffix in _UNSUPPORTED_FORMATS:
        raise InputError(
            f"{path.name} is {_UNSUPPORTED_FORMATS[suffix]}, which is not supported. Save it as CSV or xlsx."
        )
    if suffix in _WORKBOOK_SUFFIXES:
        return read_workbook(path, sheet, is_expected_column, limits).iter_batches
    if sheet is not None:
        raise InputError(f"--sheet is for workbooks, and {path.name} is not one.")
    if suffix in (".parquet", ".pq"):
        return open_parquet(path, limits)
    if suffix in (".sav", ".zsav", ".dta"):
        return run_isolated(
            partial(read_spss_or_stata, MemoryFile(path.name, path.read_bytes()), encoding), path.name
        ).iter_batches
    return open_delimited(path, is_expected_column, encoding)


def read_table(
    source: Any,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    is_expected_column: ColumnMatcher | None = None,
    limits: TableLimits = WHOLE_TABLE_LIMITS,
) -> Table:
    """Read a whole table. The parameters are those of `open_table`."""
    read_batches = open_table(
        source, sheet=sheet, encoding=encoding, is_expected_column=is_expected_column, limits=limits
    )
    is_file = isinstance(source, str | PathLike | MemoryFile)
    return _concatenate_batches(_iter_within_limits(read_batches, limits) if is_file else read_batches())


def _concatenate_batches(batch_iterator: Iterable[Table]) -> Table:
    batches = list(batch_iterator)
    return replace(
        batches[0],
        cells=pl.concat([batch.cells for batch in batches]),
        row_numbers=np.concatenate([batch.row_numbers for batch in batches]),
        notes=tuple(dict.fromkeys(note for batch in batches for note in batch.notes)),
    )


def _iter_within_limits(read_batches: BatchReader, limits: TableLimits) -> Iterator[Table]:
    """Yield the batches, and raise `InputError` as soon as their total exceeds `limits`."""
    row_count = 0
    bytes_by_column: Counter[str] = Counter()
    for batch in read_batches():
        row_count += batch.cells.height
        bytes_by_column.update(count_text_bytes(batch.cells))
        limits.check_shape(batch.source, row_count, batch.cells.width)
        limits.check_text(batch.source, bytes_by_column)
        yield batch
