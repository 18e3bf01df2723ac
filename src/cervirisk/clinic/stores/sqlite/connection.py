"""Connections to a store's SQLite file: locking, durability, and the refusal of a replaced file."""

import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cervirisk.clinic.stores.contract import ChangeCursor, StoreUnavailableError
from cervirisk.clinic.stores.locking import FileLock
from cervirisk.clinic.stores.sqlite.wal import is_continued_by, read_checkpointed_head, read_logged_heads

_BUSY_TIMEOUT_SECONDS = 30
_WRITE_LOCK_TIMEOUT_SECONDS = 120
_TRUNCATE_TIMEOUT_MS = 500
_VERIFICATION_ATTEMPTS = 3
# On macOS, only `fullfsync` flushes the drive's cache. Other platforms ignore it.
_PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"


def _create_lock_file(database_path: Path) -> Path:
    """Give the lock file the database's owner and mode, so that one made under sudo does not stop the server."""
    path = Path(f"{database_path.resolve()}-lock")
    with suppress(OSError):  # it exists, or the first write reports the problem
        status = database_path.stat()
        path.touch(status.st_mode & 0o777, exist_ok=False)
        if sys.platform != "win32":
            os.chown(path, status.st_uid, status.st_gid)
    return path


class Database:
    """One shared connection, which is reopened after an error. It is thread-safe."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.write_lock = FileLock(_create_lock_file(path), _WRITE_LOCK_TIMEOUT_SECONDS)
        """Held for every write and checkpoint, including the automatic one at the end of a commit.

        Before SQLite 3.51.3, a checkpoint that overlaps another connection's write can lose committed pages
        (the "WAL-reset bug"), and SQLite's own locks permit that overlap.
        """
        self._connection_lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._verified_signature: tuple[int, int, int] | None = None
        self._checkpointed_head = ChangeCursor()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        # Closing must not copy the log into a file that has been replaced. `close` verifies the file first.
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, True)
        try:
            connection.executescript(_PRAGMAS)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except StoreUnavailableError:
            raise
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailableError(f"The database {self._path} cannot be used: {error}") from error

    @contextmanager
    def acquire_connection(self) -> Iterator[sqlite3.Connection]:
        with self._connection_lock, self._translate_errors():
            try:
                self._verify_file()
                self._connection = self._connection or self._connect()
                yield self._connection
                self._verify_file()
            except sqlite3.Error, OSError:
                self._disconnect()
                raise

    def _verify_file(self) -> None:
        """Refuse a deleted, replaced or overwritten file, to which SQLite would continue to write."""
        status = self._path.stat()
        if self._connection and status.st_ino != self._inode:
            raise OSError("the file was replaced")
        self._inode = status.st_ino
        signature = (status.st_ino, status.st_size, status.st_ctime_ns)
        if signature == self._verified_signature or not (status.st_size or self._connection):
            return  # SQLite discards the log of an empty file
        # Another process may reset the log between the two reads, so one mismatch is not conclusive.
        for _ in range(_VERIFICATION_ATTEMPTS):
            logged_heads = read_logged_heads(self._path)
            head = read_checkpointed_head(self._path)
            is_older = head is not None and self._checkpointed_head.is_ahead_of(head)
            if is_continued_by(head, logged_heads) and not is_older:
                self._verified_signature = signature
                self._checkpointed_head = head or ChangeCursor()
                return
            time.sleep(0.05)
        raise StoreUnavailableError(
            f"The database {self._path} has been replaced by a copy that does not match its write-ahead log "
            f"{self._path.name}-wal. Using them together would corrupt it, so neither was changed. "
            "Run `cervirisk clinic restore BACKUP` with a new --data-dir."
        )

    @contextmanager
    def begin_read(self) -> Iterator[sqlite3.Connection]:
        with self.acquire_connection() as connection, connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def begin_long_read(self) -> Iterator[sqlite3.Connection]:
        """Begin a transaction on a connection of its own, so that it blocks no other thread."""
        with self.acquire_connection():
            reader = self._connect()
        with self._translate_errors(), closing(reader):
            reader.execute("BEGIN")
            yield reader

    @contextmanager
    def begin_write(self) -> Iterator[sqlite3.Connection]:
        with self.write_lock, self.acquire_connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def enable_write_ahead_log(self) -> None:
        """Switch the journal mode. SQLite ignores its busy timeout here if another process has a lock."""
        deadline = time.monotonic() + _BUSY_TIMEOUT_SECONDS
        with self.acquire_connection() as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                time.sleep(0.02)

    def truncate_log(self) -> bool:
        """Copy the log into the file and empty it. Return False if a long read prevents that."""
        with self.write_lock, self.acquire_connection() as connection:
            connection.execute(f"PRAGMA busy_timeout = {_TRUNCATE_TIMEOUT_MS}")
            is_busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            connection.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_SECONDS * 1000}")
        return not is_busy

    def _disconnect(self) -> None:
        if self._connection:
            with suppress(sqlite3.Error):
                self._connection.close()
            self._connection = None

    def close(self) -> None:
        with self._connection_lock:
            if self._connection:
                with suppress(OSError):
                    self._verify_file()
                    # The last connection's checkpoint holds SQLite's exclusive lock, so it overlaps no write.
                    self._connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, False)
            self._disconnect()
