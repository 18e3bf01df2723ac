"""Detection of a database file that does not match its write-ahead log, as when a copy has replaced it.

SQLite applies any well-formed log to any file, which corrupts the file. Every write transaction of a store
increments the commit number in the table `head`, so a log continues a file only if the file's commit number
lies between the one before the log's first and the log's last. See https://sqlite.org/fileformat2.html.
"""

import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from cervirisk.clinic.stores.contract import ChangeCursor

LINEAGE_LENGTH = 8
"""The length of the prefix of a store's id that a rollback does not change."""
_HEAD_PAGE_NUMBER = 2  # `head` is the first table
_LOG_HEADER = struct.Struct(">8xI4x8s8x")  # page size, salts
_FRAME_HEADER = struct.Struct(">I4x8s8x")  # page number, salts
_HEAD_CELL = struct.Struct(">4xB16s")  # the commit number's serial type, the store's id
_INTEGER_WIDTHS = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_INTEGER_CONSTANTS = {8: 0, 9: 1}


def read_checkpointed_head(path: Path) -> ChangeCursor | None:
    """Return the head in the database file alone, or None if the file is not a store."""
    # Closing a plain file descriptor would release this process's POSIX locks on the file; SQLite defers that.
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as reader,
    ):
        reader.execute("PRAGMA writable_schema = ON")  # accepts the page count of an unfinished checkpoint
        if row := reader.execute("SELECT * FROM head").fetchone():
            return ChangeCursor(*row[:2])
    return None


def read_logged_heads(path: Path) -> list[ChangeCursor]:
    """Return each value of the head in the log of the database at `path`, oldest first."""
    heads = []
    for page in _read_head_pages(path):
        with suppress(struct.error, KeyError, ValueError):  # a frame that a crash left incomplete
            heads.append(_parse_head_page(page))
    return heads


def is_continued_by(checkpointed_head: ChangeCursor | None, logged_heads: list[ChangeCursor]) -> bool:
    """Return whether a log with `logged_heads` can be applied to a file with `checkpointed_head`."""
    if not logged_heads:
        return True
    if checkpointed_head is None:
        return False
    first = logged_heads[0]
    is_same_store = checkpointed_head.store_id[:LINEAGE_LENGTH] == first.store_id[:LINEAGE_LENGTH]
    last_version = max(head.version for head in logged_heads)
    return is_same_store and first.version - 1 <= checkpointed_head.version <= last_version


def _read_head_pages(path: Path) -> Iterator[bytes]:
    # `struct.error` marks the end of the file.
    with (
        suppress(FileNotFoundError, struct.error),
        Path(f"{path.resolve()}-wal").open("rb", buffering=0) as log,
    ):
        page_size, log_salts = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size))
        while True:
            page_number, salts = _FRAME_HEADER.unpack(log.read(_FRAME_HEADER.size))
            if salts != log_salts:  # the remaining frames precede the log's last reset
                return
            if page_number == _HEAD_PAGE_NUMBER:
                yield log.read(page_size)
            else:
                log.seek(page_size, os.SEEK_CUR)


def _parse_head_page(page: bytes) -> ChangeCursor:
    (cell_offset,) = struct.unpack_from(">H", page, 8)
    serial_type, store_id = _HEAD_CELL.unpack_from(page, cell_offset)
    if serial_type in _INTEGER_CONSTANTS:
        return ChangeCursor(store_id.decode(), _INTEGER_CONSTANTS[serial_type])
    start = cell_offset + _HEAD_CELL.size
    return ChangeCursor(store_id.decode(), int.from_bytes(page[start : start + _INTEGER_WIDTHS[serial_type]]))
