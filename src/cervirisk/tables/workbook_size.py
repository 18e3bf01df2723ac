"""Measurement of an xlsx workbook's decoded size from its XML, before the parser allocates anything.

The parser allocates every cell of a sheet's bounding box, and copies a shared string into each cell that uses it.
"""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from xml.etree import ElementTree

import polars as pl

from cervirisk.errors import InputError, quote_text
from cervirisk.tables import limits
from cervirisk.tables.merged_cells import MergedRange

_CHUNK_BYTES = 8_000_000
_MAX_INDEX_BYTES = 2_000_000
_WORKBOOK_PATH = "xl/workbook.xml"
_RELATIONSHIPS_PATH = "xl/_rels/workbook.xml.rels"
_STRINGS_PATH = "xl/sharedStrings.xml"
# Both patterns skip self-closing tags, which are cells that have a format and no value.
_CELL_TAG_PATTERN = r"<(?:[^\s<>:]+:)?c(?:\s[^>]*[^/>])?\s*>"
_CELL_ADDRESS_PATTERN = r'<c r="[A-Z]{1,3}[0-9]{1,9}"(?: [st]="[0-9A-Za-z]*")*>'
_MERGE_PATTERN = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):([A-Z]{1,3})([0-9]{1,7})"')
_SHARED_STRING_PATTERN = re.compile(rb'<c r="([A-Z]+)[0-9]+"[^>]* t="s"[^>]*><v>([0-9]{1,9})</v>')


def check_workbook_size(content: bytes, source: str, sheet: str | None, max_text_bytes: int) -> bool:
    """Raise `InputError` if `sheet`, or all sheets if it is None, would decode to more than the limits.

    Return whether every cell was measured. That is false for other formats, and for unusual XML.
    """
    if not zipfile.is_zipfile(BytesIO(content)):
        return False
    with zipfile.ZipFile(BytesIO(content)) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        limits.check_size_limit(sum(sizes.values()), limits.MAX_UNPACKED_BYTES, source, "bytes when unpacked")
        index_paths = (_WORKBOOK_PATH, _RELATIONSHIPS_PATH)
        if not all(0 < sizes.get(path, 0) < _MAX_INDEX_BYTES for path in index_paths):
            return False
        # Millions of distinct strings cost the parser more than their bytes.
        is_measured = sizes.get(_STRINGS_PATH, 0) < max_text_bytes // 4
        string_sizes = _read_string_sizes(archive) if is_measured and _STRINGS_PATH in sizes else []
        cell_count = text_bytes = 0
        for name, path in _read_sheet_paths(archive).items():
            if sheet is not None and name.lower() != sheet.lower():
                continue
            location = f"{source}, sheet {quote_text(name)}"
            area = _measure_area(archive, path, location) if path in sizes else None
            if area is None:
                is_measured = False
                continue
            cell_count += area
            limits.check_size_limit(cell_count, limits.MAX_WORKBOOK_CELLS, source, "cells")
            text_bytes += _measure_text(archive, path, location, string_sizes, area, max_text_bytes)
        return is_measured and text_bytes <= max_text_bytes


def read_merged_ranges(content: bytes, sheet: str) -> list[MergedRange]:
    """Return the merged ranges of `sheet` in a workbook that `check_workbook_size` has measured."""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        path = _read_sheet_paths(archive).get(sheet)
        if path is None:
            return []
        return [
            MergedRange(
                int(first_row) - 1,
                _parse_column_number(first_letters.decode()) - 1,
                int(last_row) - 1,
                _parse_column_number(last_letters.decode()) - 1,
            )
            for chunk in _iter_chunks(archive, path)
            for first_letters, first_row, last_letters, last_row in _MERGE_PATTERN.findall(chunk)
        ]


def _read_sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the archive member of each sheet, by the sheet's name."""
    relationships = ElementTree.fromstring(archive.read(_RELATIONSHIPS_PATH))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    paths = {}
    for element in ElementTree.fromstring(archive.read(_WORKBOOK_PATH)).iterfind(".//{*}sheet"):
        relationship_id = next((value for key, value in element.items() if key.endswith("}id")), None)
        target = targets.get(relationship_id, "").removeprefix("/").removeprefix("xl/")
        paths[element.get("name", "")] = f"xl/{target}"
    return paths


def _read_string_sizes(archive: zipfile.ZipFile) -> list[int]:
    """Return an upper bound on the bytes of each shared string."""
    items = re.split(rb"<(?:\w+:)?si\b", archive.read(_STRINGS_PATH))[1:]
    return [max(len(item) - len(b"><t></t></si>"), 0) for item in items]


def _iter_chunks(archive: zipfile.ZipFile, path: str) -> Iterator[bytes]:
    """Yield a sheet's XML in parts that end between cells."""
    remainder = b""
    with archive.open(path) as stream:
        while block := stream.read(_CHUNK_BYTES):
            chunk = remainder + block
            end = max(chunk.rfind(b"c>", -len(block)) + 2, len(chunk) - _CHUNK_BYTES)
            remainder = chunk[end:]
            yield chunk[:end]
    yield remainder


def _measure_area(archive: zipfile.ZipFile, path: str, location: str) -> int | None:
    """Return the cell count of a sheet's bounding box, or None if a cell has no address in the usual form."""
    row_count = column_count = 1
    for chunk in _iter_chunks(archive, path):
        xml = pl.Series("tag", [chunk.decode(errors="replace")])
        tags = xml.str.extract_all(_CELL_ADDRESS_PATTERN).explode().drop_nulls()
        if len(tags) != xml.str.count_matches(_CELL_TAG_PATTERN).item():
            return None
        addresses = tags.str.slice(len('<c r="')).str.splitn('"', 2).struct[0]
        rows = addresses.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64)
        letters = addresses.str.strip_chars_end("0123456789")
        if addresses.is_empty():
            continue
        last_letters = max(letters.unique(), key=_parse_column_number)
        last_row = rows[rows.arg_max() or 0]
        row_count = max(row_count, last_row)
        column_count = max(column_count, _parse_column_number(last_letters))
        if exceeds_sheet_limits(row_count, column_count):
            corner_cells = {
                addresses.filter(letters == last_letters)[-1],
                addresses.filter(rows == last_row)[-1],
            }
            raise build_stray_cell_error(location, corner_cells, row_count, column_count)
    return row_count * column_count


def exceeds_sheet_limits(row_count: int, column_count: int) -> bool:
    return column_count > limits.MAX_COLUMNS or row_count * column_count > limits.MAX_WORKBOOK_CELLS


def build_stray_cell_error(
    location: str, corner_cells: set[str], row_count: int, column_count: int
) -> InputError:
    """Return the error for a sheet whose last row and column, at the addresses `corner_cells`, are too far."""
    return InputError(
        f"{location} reaches cell {' and cell '.join(sorted(corner_cells))}: {row_count:,} rows by "
        f"{column_count:,} columns. The limit is {limits.MAX_COLUMNS:,} columns and "
        f"{limits.MAX_WORKBOOK_CELLS:,} cells. Delete any stray cell, or save the sheet as CSV."
    )


def _parse_column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _measure_text(
    archive: zipfile.ZipFile,
    path: str,
    location: str,
    string_sizes: list[int],
    area: int,
    max_text_bytes: int,
) -> int:
    """Return an upper bound on a sheet's shared text. Raise `InputError` if the text exceeds `max_text_bytes`."""
    upper_bound = area * max(string_sizes, default=0)
    if upper_bound <= max_text_bytes:
        return upper_bound
    bytes_by_column: Counter[bytes] = Counter()
    for chunk in _iter_chunks(archive, path):
        references = Counter(_SHARED_STRING_PATTERN.findall(chunk))
        if references.total() != chunk.count(b't="s"'):
            return upper_bound
        for (letters, string_index), count in references.items():
            if int(string_index) < len(string_sizes):
                bytes_by_column[letters] += count * string_sizes[int(string_index)]
        if bytes_by_column.total() > max_text_bytes:
            [(letters, _)] = bytes_by_column.most_common(1)
            raise InputError(
                f"{location} holds {bytes_by_column.total():,} bytes of text or more; the limit is "
                f"{max_text_bytes:,}. The largest column is {letters.decode()}. Remove it, or split the file."
            )
    return bytes_by_column.total()
