"""Reading of Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Literal
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import polars as pl

from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.isolation import run_isolated
from cervirisk.tables.frames import create_table
from cervirisk.tables.header import SAMPLE_ROW_COUNT, ColumnMatcher, build_column_names, find_header
from cervirisk.tables.limits import MAX_WORKBOOK_CELLS, WHOLE_TABLE_LIMITS, TableLimits, check_size_limit
from cervirisk.tables.merged_cells import fill_merged_rows, get_header_spans
from cervirisk.tables.ods_size import check_ods_size
from cervirisk.tables.sources import MemoryFile, TableFile
from cervirisk.tables.table import Table, drop_non_data_rows
from cervirisk.tables.workbook_size import check_workbook_size, read_merged_ranges

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_DAMAGED_MESSAGE = (
    "{} is damaged, has a password, has a stray cell far from its table, or is not a workbook. "
    "Open it and save it again."
)


def read_workbook(
    path: TableFile, sheet: str | None, is_expected_column: ColumnMatcher | None, limits: TableLimits
) -> Table:
    """Read the sheet named `sheet` or, if it is None, the only sheet that contains a table."""
    file = MemoryFile(path.name, path.read_bytes())
    max_text_bytes = min(limits.text_bytes, WHOLE_TABLE_LIMITS.text_bytes)
    try:
        is_measured = check_workbook_size(file.content, file.name, sheet, max_text_bytes)
        check_ods_size(file.content, file.name)
    except (zipfile.BadZipFile, zlib.error, ParseError, ExpatError, EOFError, RuntimeError) as error:
        raise InputError(_DAMAGED_MESSAGE.format(file.name)) from error
    read_sheets = partial(_read_sheets, file, sheet)
    sheets = read_sheets() if is_measured else run_isolated(read_sheets, file.name)
    sheet_name = _select_data_sheet(sheets, path)
    sheet_cells = sheets[sheet_name]
    sample_rows = [[cell or "" for cell in row] for row in sheet_cells.head(SAMPLE_ROW_COUNT).iter_rows()]
    merged_ranges = read_merged_ranges(file.content, sheet_name) if is_measured else []
    spans_by_row = get_header_spans(merged_ranges, SAMPLE_ROW_COUNT)
    location = find_header(sample_rows, path.name, is_expected_column, spans_by_row)
    cells = fill_merged_rows(sheet_cells, merged_ranges, location.data_index).slice(location.data_index)
    cells.columns = build_column_names(location.names, sheet_cells.width)
    if merged_ranges:
        limits.check_cells(path.name, cells)
    notes = (f"sheet {quote_text(sheet_name)}", location.description)
    table = create_table(path.name, cells, *notes, first_row_number=location.data_index + 1)
    return drop_non_data_rows(table)


def _read_sheets(path: MemoryFile, sheet: str | None) -> dict[str, pl.DataFrame]:
    """Read `sheet`, or every sheet if it is None, as text."""
    import fastexcel

    try:
        reader = fastexcel.read_excel(path.content)
        sheet_names = [name for name in reader.sheet_names if sheet is None or name.lower() == sheet.lower()]
        if not sheet_names:
            raise InputError(
                f"{path.name} has no sheet {quote_text(sheet)}. Sheets: {format_names(reader.sheet_names)}."
            )
        # fastexcel rounds numbers to nine decimals when it converts them to text, so a second reader
        # loads the exact values.
        number_reader = fastexcel.read_excel(path.content)
        with ThreadPoolExecutor(2) as executor:
            text_sheets = executor.submit(_load_sheets, reader, sheet_names, "string")
            number_sheets = executor.submit(_load_sheets, number_reader, sheet_names, "float")
        for cells in text_sheets.result():
            check_size_limit(cells.height * cells.width, MAX_WORKBOOK_CELLS, path.name, "cells")
            WHOLE_TABLE_LIMITS.check_cells(path.name, cells.rename(_get_column_labels(cells)))
        return {
            name: pl.DataFrame(list(map(_restore_precision, text, numbers, strict=True)))
            for name, text, numbers in zip(
                sheet_names, text_sheets.result(), number_sheets.result(), strict=True
            )
        }
    except fastexcel.FastExcelError as error:
        raise InputError(_DAMAGED_MESSAGE.format(path.name)) from error


def _get_column_labels(cells: pl.DataFrame) -> dict[str, str]:
    return {name: f"number {number}" for number, name in enumerate(cells.columns, start=1)}


def _load_sheets(
    reader: ExcelReader, sheet_names: list[str], dtype: Literal["string", "float"]
) -> list[pl.DataFrame]:
    return [
        reader.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for name in sheet_names
    ]


def _restore_precision(text: pl.Series, numbers: pl.Series) -> pl.Series:
    is_rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, text)


def _select_data_sheet(sheets: Mapping[str, pl.DataFrame], path: TableFile) -> str:
    """Return the name of the data sheet. Ignore small sheets, such as notes; reject a second table."""
    cell_counts = {name: cells.height * cells.width for name, cells in sheets.items()}
    max_cell_count = max(cell_counts.values())
    candidates = [name for name, count in cell_counts.items() if count >= min(max_cell_count / 4, 60)]
    if len(candidates) > 1 and max_cell_count:
        raise InputError(
            f"{path.name} has tables on several sheets: {format_names(candidates)}. Choose one with --sheet."
        )
    return candidates[0]
