"""Measurement of an OpenDocument workbook from its repeat counts, before the parser allocates anything."""

import zipfile
from io import BytesIO
from xml.parsers import expat

from cervirisk.errors import quote_text
from cervirisk.tables.workbook_size import build_stray_cell_error, exceeds_sheet_limits

_CONTENT_PATH = "content.xml"


class _SheetScanner:
    """Tracks the bounding box of each sheet's values. Repeated empty rows and cells do not extend it."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._start_sheet("")

    def _start_sheet(self, name: str) -> None:
        self._location = f"{self._source}, sheet {quote_text(name)}"
        self._row_number = self._column_number = 0
        self._rightmost_cell = (0, 0)

    def add_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table:table-cell", "table:covered-table-cell"):
            self._column_number += _parse_repeat_count(attributes.get("table:number-columns-repeated", ""))
            if "office:value-type" in attributes:
                self._add_value()
        elif tag == "table:table-row":
            self._row_number += _parse_repeat_count(attributes.get("table:number-rows-repeated", ""))
            self._column_number = 0
        elif tag == "table:table":
            self._start_sheet(attributes.get("table:name", ""))

    def _add_value(self) -> None:
        cell = (self._column_number, self._row_number)
        self._rightmost_cell = max(self._rightmost_cell, cell)
        column_count = self._rightmost_cell[0]
        if exceeds_sheet_limits(self._row_number, column_count):
            corner_cells = {_format_address(*cell), _format_address(*self._rightmost_cell)}
            raise build_stray_cell_error(self._location, corner_cells, self._row_number, column_count)


def _parse_repeat_count(text: str) -> int:
    """Return 1 if `text` is absent or invalid. The parser rejects an invalid count."""
    return int(text) if text.isdecimal() and len(text) < 20 else 1


def _format_address(column_number: int, row_number: int) -> str:
    from xlsxwriter.utility import xl_rowcol_to_cell

    return xl_rowcol_to_cell(row_number - 1, column_number - 1)


def check_ods_size(content: bytes, source: str) -> None:
    """Raise `InputError` if `content` is an ods file with a cell beyond the limits. The parser loads every sheet."""
    if not zipfile.is_zipfile(BytesIO(content)):
        return
    with zipfile.ZipFile(BytesIO(content)) as archive:
        if _CONTENT_PATH in archive.namelist():
            parser = expat.ParserCreate()
            parser.StartElementHandler = _SheetScanner(source).add_element
            with archive.open(_CONTENT_PATH) as stream:
                parser.ParseFile(stream)
