"""Batched reading of CSV, TSV and other delimited text files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice, zip_longest

import charset_normalizer
import numpy as np
import polars as pl

from cervirisk.errors import InputError, quote_text
from cervirisk.tables.header import SAMPLE_ROW_COUNT, ColumnMatcher, build_column_names, find_header
from cervirisk.tables.limits import WHOLE_TABLE_LIMITS
from cervirisk.tables.numbers import detect_table_decimal_mark
from cervirisk.tables.sources import TableFile
from cervirisk.tables.table import BatchReader, Table, drop_non_data_rows

BATCH_CHARACTER_COUNT = 2_400_000
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MAX_CHUNK_EXTENSION_LINES = 1000
_LINE_PATTERN = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END_PATTERN = re.compile(r"\r\n|\r|\n")


def open_delimited(
    path: TableFile, is_expected_column: ColumnMatcher | None, encoding: str | None = None
) -> BatchReader:
    """Decode a text file, and return a reader that parses it lazily and yields at least one batch."""
    text, encoding = _decode_file(path, encoding)
    return partial(_iter_batches, path.name, text, encoding, is_expected_column)


def _decode_file(path: TableFile, encoding: str | None) -> tuple[str, str]:
    """Return the text of `path` and the display name of its encoding."""
    if encoding is not None:
        try:
            text = path.read_bytes().decode(encoding).removeprefix("\ufeff")
        except LookupError as error:
            raise InputError(
                f"--encoding must be the name of an encoding, such as utf-8, cp1252 or mac-roman; "
                f"got {quote_text(encoding)}."
            ) from error
        except ValueError:
            text = "\0"
        if "\0" in text:
            raise InputError(
                f"{path.name} is not {encoding} text. Give another --encoding, or save it as CSV UTF-8."
            )
        return text, encoding.replace("_", "-").upper()
    # Tables score badly as natural language, so the threshold accepts any encoding that decodes the bytes.
    matches = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=100)
    best_match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if best_match is None or "\0" in (text := str(best_match)):
        raise InputError(
            f"{path.name} is not a text table that can be read. Save it as CSV UTF-8 or as xlsx, or give --encoding."
        )
    return text, best_match.encoding.replace("_", "-").upper()


def _iter_batches(
    source: str, text: str, encoding: str, is_expected_column: ColumnMatcher | None
) -> Iterator[Table]:
    try:
        separator = max(_SEPARATOR_NAMES, key=partial(_score_separator, text))
        sample_records = list(islice(_iter_records(text, separator), SAMPLE_ROW_COUNT))
        sample_rows = [row for row, _ in sample_records]
        location = find_header(sample_rows, source, is_expected_column)
        header = list(location.names)
        data_rows = [row for row in sample_rows[location.data_index :] if row]
        # Rows may be longer than the header. Use their modal length, so one extra separator adds no column.
        modal_length = Counter(map(len, data_rows)).most_common(1)[0][0] if data_rows else 0
        column_count = max(len(header), modal_length)
        decimal_mark = detect_table_decimal_mark(zip_longest(*data_rows), separator)
        notes = [f"{encoding} text separated by {_SEPARATOR_NAMES[separator]}", location.description]
        if decimal_mark == ",":
            notes.append("decimal commas")
        if column_count == len(header) + 1 and _has_row_names(data_rows, source):
            header = ["", *header]
            notes.append("row names in the first column")
        names = build_column_names(header, column_count)
        _, data_offset = sample_records[location.data_index - 1]
        first_row_number = location.data_index + 1
        for chunk in _iter_chunks(text, data_offset):
            cells = _parse_chunk(chunk, separator, names, source, first_row_number)
            row_numbers = np.arange(first_row_number, first_row_number + cells.height)
            first_row_number += cells.height
            yield drop_non_data_rows(Table(source, cells, row_numbers, tuple(notes), decimal_mark))
    except csv.Error as error:
        raise InputError(
            f'{source} cannot be split into cells ({error}). Look for a quote (") that is never closed.'
        ) from error


def _has_row_names(data_rows: list[list[str]], source: str) -> bool:
    """Return whether rows with one more cell than the header start with R's unnamed row names.

    The header may instead lack its last name, so raise `InputError` if both readings are plausible.
    """
    first_cells = [row[0].strip() for row in data_rows]
    if not all(row[-1].strip() for row in data_rows) or len(set(first_cells)) < len(first_cells):
        return False
    numbers = [int(cell) for cell in first_cells if cell.isdecimal() and len(cell) < 18]
    is_ascending = len(numbers) == len(first_cells) and numbers == sorted(numbers)
    if is_ascending and (numbers[0] == 1 or len(numbers) >= 10):
        return True
    raise InputError(f"{source}: each row has one more cell than the header has names. Name every column.")


def _iter_records(text: str, separator: str) -> Iterator[tuple[list[str], int]]:
    """Yield each row's cells and the offset in `text` at which the row ends."""
    end_offset = 0

    def iter_lines() -> Iterator[str]:
        nonlocal end_offset
        for line in _LINE_PATTERN.finditer(text):
            end_offset = line.end()
            yield line.group()

    for row in csv.reader(iter_lines(), delimiter=separator, skipinitialspace=separator != "\t"):
        yield row, end_offset


def _score_separator(text: str, separator: str) -> tuple[int, int]:
    """Return the frequency of the modal column count above 1 in the first 100 rows, and that count."""
    try:
        records = islice(_iter_records(text, separator), 100)
        frequencies = Counter(len(row) for row, _ in records if len(row) > 1)
    except csv.Error:
        return -1, 0
    return max(((frequency, column_count) for column_count, frequency in frequencies.items()), default=(0, 0))


def _iter_chunks(text: str, start: int) -> Iterator[str]:
    """Split `text` from offset `start` at line ends that are outside quotes. Yield at least one chunk."""
    while True:
        end = _find_chunk_end(text, start)
        yield text[start:end]
        if end >= len(text):
            return
        start = end


def _find_chunk_end(text: str, start: int) -> int:
    """Return the end offset of the chunk at `start`, extended line by line until its quotes are balanced."""
    end = _find_line_end(text, start + BATCH_CHARACTER_COUNT)
    quote_count = text.count('"', start, end)
    for _ in range(_MAX_CHUNK_EXTENSION_LINES):
        if quote_count % 2 == 0:
            break
        next_end = _find_line_end(text, end)
        quote_count += text.count('"', end, next_end)
        end = next_end
    return end if quote_count % 2 == 0 else len(text)


def _find_line_end(text: str, offset: int) -> int:
    match = _LINE_END_PATTERN.search(text, offset)
    return match.end() if match else len(text)


def _parse_chunk(
    chunk: str, separator: str, names: list[str], source: str, first_row_number: int
) -> pl.DataFrame:
    if "\r" in chunk:
        chunk = chunk.replace("\r\n", "\n").replace("\r", "\n")
    # Short rows are padded to the header's width, so a chunk's cells can far outnumber its characters.
    WHOLE_TABLE_LIMITS.check_shape(source, chunk.count("\n"), len(names))
    # polars is many times faster, but only the csv module parses quotes as leniently as spreadsheets do.
    if '"' not in chunk or _has_standard_quoting(chunk, separator):
        placeholder_header = separator.join(map(str, range(len(names))))
        content = f"{placeholder_header}\n{chunk}".encode()
        try:
            frame = pl.read_csv(content, separator=separator, infer_schema=False)
        except pl.exceptions.ComputeError:
            pass
        else:
            frame.columns = names
            return frame
    return _parse_chunk_leniently(chunk, separator, names, source, first_row_number)


def _parse_chunk_leniently(
    chunk: str, separator: str, names: list[str], source: str, first_row_number: int
) -> pl.DataFrame:
    column_count = len(names)
    reader = csv.reader(io.StringIO(chunk), delimiter=separator, skipinitialspace=separator != "\t")
    rows = []
    for row_number, row in enumerate(reader, start=first_row_number):
        if any(cell.strip() for cell in row[column_count:]):
            raise InputError(
                f"{source}, row {row_number}: found {len(row)} cells under {column_count} columns. "
                f'A cell that holds "{separator}" must be in quotes.'
            )
        # An unterminated quote would silently merge all later rows into one cell.
        if any("\n" in cell and cell.count(separator) >= max(column_count - 1, 1) for cell in row):
            raise InputError(f'{source}, row {row_number}: a quote (") is never closed. Close or remove it.')
        padding = [None] * (column_count - len(row))
        rows.append([cell or None for cell in row[:column_count]] + padding)
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")


def _has_standard_quoting(chunk: str, separator: str) -> bool:
    """Return whether every pair of quotes in `chunk` encloses a whole cell on one line."""
    escaped_separator = re.escape(separator)
    cell_pattern = rf'(?:"(?:[^"\n]|"")*"|[^"\n{escaped_separator}]*)'
    chunk_pattern = rf"\A{cell_pattern}(?:[\n{escaped_separator}]{cell_pattern})*\z"
    return bool(pl.Series([chunk]).str.contains(chunk_pattern).item())
