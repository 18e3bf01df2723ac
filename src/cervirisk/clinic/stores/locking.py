"""A lock between threads and processes."""

import sqlite3
import threading
from pathlib import Path

from cervirisk.clinic.stores.contract import StoreUnavailableError


class FileLock:
    """A reentrant lock on the empty file at `path`.

    It is an SQLite lock, which works on every platform and on FAT, and is released when its process exits.
    """

    def __init__(self, path: Path, timeout_seconds: float) -> None:
        self._path = path
        self._timeout_seconds = timeout_seconds
        self._thread_lock = threading.RLock()
        self._connections: list[sqlite3.Connection | None] = []

    def __enter__(self) -> None:
        if not self._thread_lock.acquire(timeout=self._timeout_seconds):
            raise StoreUnavailableError(f"{self._path} was not released in {self._timeout_seconds:g} s.")
        try:
            self._connections.append(None if self._connections else self._lock_file())
        except BaseException:
            self._thread_lock.release()
            raise

    def _lock_file(self) -> sqlite3.Connection:
        connection = None
        try:
            connection = sqlite3.connect(self._path, timeout=self._timeout_seconds, autocommit=True)
            connection.executescript("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if connection:
                connection.close()
            raise StoreUnavailableError(f"{self._path} cannot be locked: {error}.") from error
        return connection

    def __exit__(self, *exception_info: object) -> None:
        if connection := self._connections.pop():
            connection.close()
        self._thread_lock.release()
