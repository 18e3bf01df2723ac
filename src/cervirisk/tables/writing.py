"""Writing of tables, with protection against spreadsheet formula injection."""

from collections.abc import Iterable
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from cervirisk.errors import InputError
from cervirisk.files import replace_atomically
from cervirisk.tables.header import build_column_names

_FORMULA_PATTERN = r"^\s*[=+\-@]"
_SIGN_OR_NUMBER_PATTERN = r"^\s*(-+|\+|[-+]?[\d.,]+([eE][-+]?\d+)?%?)\s*$"
_MAX_WORKBOOK_ROWS = 1_048_575
_MAX_CELL_LENGTH = 32_767  # in UTF-16 code units
_WORKBOOK_OPTIONS = {
    "constant_memory": True,
    "nan_inf_to_errors": True,
    "default_date_format": "yyyy-mm-dd",
    "remove_timezone": True,
}


def write_csv(
    batches: Iterable[pl.DataFrame], stream: IO[bytes], *, separator: str = ",", sanitize: bool = False
) -> None:
    """Write the `batches` of one table to `stream` as UTF-8 text.

    If `sanitize` is true, replace control characters, which a terminal would interpret, by spaces.
    """

    def write_rows(frame: pl.DataFrame) -> None:
        if sanitize:
            frame = frame.with_columns(pl.col(pl.String).str.replace_all(r"\p{Cc}", " "))
        # Write through a buffer, because polars would convert BrokenPipeError into a plain OSError.
        buffer = BytesIO()
        _escape_formulas(frame).write_csv(buffer, include_header=False, separator=separator)
        stream.write(buffer.getbuffer())

    for batch_index, batch in enumerate(batches):
        if batch_index == 0:
            write_rows(pl.Series(batch.columns, dtype=pl.String).to_frame().transpose())
        write_rows(batch)


def _escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    formula_flags = frame.select(pl.col(pl.String).str.contains(_FORMULA_PATTERN).any())
    formula_columns = (pl.nth(frame.get_column_index(flag.name)) for flag in formula_flags if flag.item())
    return frame.with_columns(
        pl.when(~cells.str.contains(_SIGN_OR_NUMBER_PATTERN))
        .then(cells.str.replace(f"({_FORMULA_PATTERN})", "'${1}"))
        .otherwise(cells)
        for cells in formula_columns
    )


def write_table(batches: Iterable[pl.DataFrame], path: Path) -> None:
    """Write the `batches` of one table atomically as CSV, TSV, xlsx or Parquet, by the suffix of `path`.

    The file is private to the user, because its rows may be patients.
    """
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".parquet"):
        raise InputError(f"Cannot write {path.name}: its name must end in .csv, .tsv, .xlsx or .parquet.")
    with replace_atomically(path, private=True) as temporary_path:
        if suffix == ".parquet":
            # A Parquet file cannot be appended to, so the batches are buffered in memory, compressed.
            compressed_batches = [_compress_batch(batch) for batch in batches]
            pl.scan_parquet(compressed_batches).sink_parquet(temporary_path, compression_level=1)
        elif suffix == ".xlsx":
            _write_workbook(_collect_sheet(batches), temporary_path)
        else:
            with temporary_path.open("wb") as stream:
                write_csv(batches, stream, separator="\t" if suffix == ".tsv" else ",")


def _compress_batch(batch: pl.DataFrame) -> bytes:
    buffer = BytesIO()
    batch.write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()


def _collect_sheet(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate `batches`, and raise `InputError` as soon as they exceed a sheet's rows."""
    frames = []
    row_count = 0
    for batch in batches:
        frames.append(batch)
        row_count += batch.height
        if row_count > _MAX_WORKBOOK_ROWS:
            raise InputError(
                f"An xlsx sheet holds at most {_MAX_WORKBOOK_ROWS:,} rows; got {row_count:,} or more. "
                "Write CSV or Parquet."
            )
    return pl.concat(frames)


def _split_long_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Move the text that does not fit in an xlsx cell to "NAME (continued)" columns, after all the others."""
    columns = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).get_columns()
    for index, cells in enumerate(columns[:]):
        if cells.dtype != pl.String or not (cells.str.len_bytes() > _MAX_CELL_LENGTH).any():
            continue
        has_surrogate_pairs = cells.str.contains(r"[\x{10000}-\x{10FFFF}]").any()
        part_length = _MAX_CELL_LENGTH // 2 if has_surrogate_pairs else _MAX_CELL_LENGTH
        columns[index] = cells.str.head(part_length)
        for offset in range(part_length, cells.str.len_chars().top_k(1).item(), part_length):
            columns.append(
                cells.str.slice(offset, part_length).replace("", None).alias(f"{cells.name} (continued)")
            )
    names = frame.columns + build_column_names([cells.name for cells in columns], len(columns))[frame.width :]
    return pl.DataFrame([cells.alias(name) for cells, name in zip(columns, names, strict=True)])


def _write_text_cell(sheet: Any, row_index: int, column_index: int, text: str, *_format: Any) -> int:
    """Write `text` literally. The default handler would convert some strings to formulas or hyperlinks."""
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would emit this as unescaped XML
        return sheet.write_rich_string(row_index, column_index, text[0], text[1], text[2:])
    return sheet.write_string(row_index, column_index, text)


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    typed_frame = _split_long_cells(pl.DataFrame(map(_cast_losslessly, frame)))
    with xlsxwriter.Workbook(path, _WORKBOOK_OPTIONS) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, _write_text_cell)
        for row_index, row in enumerate(chain([typed_frame.columns], typed_frame.iter_rows())):
            # xlsxwriter reports a cell that does not fit by its return value, and skips the rest of the row.
            if sheet.write_row(row_index, 0, row):
                raise InputError(f"Row {row_index + 1} does not fit in an xlsx sheet. Write CSV or Parquet.")


def _cast_losslessly(cells: pl.Series) -> pl.Series:
    """Cast text to numbers, booleans or dates if that loses nothing: "007" and long ids stay text."""
    if cells.dtype != pl.String:
        return cells
    if cells.str.contains(r"^-?(0|[1-9]\d{0,11})(\.\d+)?$").all():
        return cells.cast(pl.Float64)
    if cells.str.contains("^(true|false)$").all():
        return cells == "true"
    if cells.str.contains(r"^(19|2\d)\d\d-\d\d-\d\d( 00:00:00)?$").all():
        dates = cells.str.head(10).str.to_date("%Y-%m-%d", strict=False)
        return dates if dates.count() == cells.count() else cells
    return cells
