"""The default store: one SQLite file."""

import json
import secrets
import sqlite3
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import batched
from pathlib import Path

from cervirisk.clinic.stores.contract import (
    MAX_COMMIT_ATTEMPTS,
    ChangeCursor,
    ClinicNotFoundError,
    ConflictResolver,
    EncryptedRecord,
    StoreUnavailableError,
    WriteConflictError,
    check_schema_on_open,
    check_schema_readable,
    check_schema_writable,
    find_conflicts,
    get_expected_versions,
)
from cervirisk.clinic.stores.sqlite.connection import Database
from cervirisk.clinic.stores.sqlite.wal import LINEAGE_LENGTH
from cervirisk.errors import InputError

_WRITE_BATCH_SIZE = 1000
_PURGE_TIMEOUT_SECONDS = 600
_CREATE_STATEMENTS = (
    "CREATE TABLE head (store TEXT NOT NULL, last_commit INTEGER NOT NULL)",
    "CREATE TABLE records (kind TEXT NOT NULL, id TEXT NOT NULL, body BLOB, version INTEGER NOT NULL,"
    " tag TEXT, expires_at REAL, PRIMARY KEY (kind, id))",
    "CREATE INDEX by_version ON records (kind, version)",
    "CREATE INDEX by_tag ON records (kind, tag, id) WHERE tag IS NOT NULL",
    "CREATE INDEX by_expiry ON records (expires_at) WHERE expires_at IS NOT NULL",
)
# A schema 1 program checks the schema version only when it opens the file. Its commits and its deletion of
# expired records name these columns, so renaming them makes both fail in a process that is still running.
# Reads here use `SELECT *`, and so work before and after the renaming.
_SCHEMA_1_UPGRADE_STATEMENTS = (
    "ALTER TABLE head RENAME COLUMN version TO last_commit",
    "ALTER TABLE records RENAME COLUMN expires TO expires_at",
)
_LIVE_RECORDS = "FROM records WHERE kind = ? AND body IS NOT NULL"


class SQLiteStore:
    """An implementation of `Store`. The schema version is the file's `user_version`."""

    def __init__(self, path: Path, schema_version: int, *, create: bool = True) -> None:
        self.description = str(path.absolute())
        self._schema_version = schema_version
        self._last_seen_head = ChangeCursor()
        if not path.exists():
            if not create:
                raise ClinicNotFoundError(str(path.parent))
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
        self._database = Database(path.absolute())
        try:
            self._initialize_database()
            self._database.enable_write_ahead_log()
        except InputError, StoreUnavailableError:
            self.close()
            raise

    def _initialize_database(self) -> None:
        with self._database.begin_read() as connection:
            if stored_version := _read_schema_version(connection):
                check_schema_on_open(self.description, stored_version, self._schema_version)
                return
            if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise InputError(f"{self.description} is another program's database. Choose another --store.")
        with self._database.begin_write() as connection:
            if _read_schema_version(connection):  # another process initialized it first
                return
            for statement in _CREATE_STATEMENTS:
                connection.execute(statement)
            connection.execute("INSERT INTO head VALUES (?, 0)", [secrets.token_hex(8)])
            connection.execute(f"PRAGMA user_version = {self._schema_version}")

    @contextmanager
    def _begin_write(self) -> Iterator[sqlite3.Connection]:
        with self._database.begin_write() as connection:
            check_schema_writable(self.description, _read_schema_version(connection), self._schema_version)
            yield connection

    def _advance_head(self, connection: sqlite3.Connection) -> int:
        """Return a new commit number. Every write takes one, which is how `wal.py` matches a log to its file."""
        head = self._renew_rolled_back_head(connection)
        connection.execute("UPDATE head SET last_commit = ?", [head.version + 1])
        return head.version + 1

    def _renew_rolled_back_head(self, connection: sqlite3.Connection) -> ChangeCursor:
        """Return the latest commit. Give the store a new id if it has been rolled back."""
        head = _read_head(connection)
        if not self._last_seen_head.is_ahead_of(head):
            self._last_seen_head = head
            return head
        head = head._replace(store_id=head.store_id[:LINEAGE_LENGTH] + secrets.token_hex(4))
        connection.execute("UPDATE head SET store = ?", [head.store_id])
        return head

    def get_records(self, kind: str, ids: Sequence[str]) -> list[EncryptedRecord]:
        query = f"SELECT * {_LIVE_RECORDS} AND id IN (SELECT value FROM json_each(?))"
        with self._database.acquire_connection() as connection:
            return _fetch_records(connection, query, [kind, json.dumps(list(ids))])

    def list_records(
        self, kind: str, *, tag: str | None = None, before: str | None = None, limit: int
    ) -> list[EncryptedRecord]:
        query = f"SELECT * {_LIVE_RECORDS}"
        parameters = [kind]
        if tag:
            query += " AND tag = ?"
            parameters.append(tag)
        if before:
            query += " AND id < ?"
            parameters.append(before)
        with self._database.acquire_connection() as connection:
            return _fetch_records(connection, f"{query} ORDER BY id DESC LIMIT ?", [*parameters, limit])

    def read_changes(
        self, since: ChangeCursor, kind: str | None = None
    ) -> tuple[list[EncryptedRecord], ChangeCursor]:
        with self._database.begin_read() as connection:
            check_schema_readable(self.description, _read_schema_version(connection), self._schema_version)
            head = _read_head(connection)
            if not self._last_seen_head.is_ahead_of(head):
                self._last_seen_head = head
                query = "SELECT * FROM records WHERE version > ?"
                parameters: list[object] = [since.version if since.store_id == head.store_id else 0]
                if kind:
                    query += " AND kind = ?"
                    parameters.append(kind)
                return _fetch_records(connection, query, parameters), head
        with self._database.begin_write() as connection:
            self._renew_rolled_back_head(connection)
        return self.read_changes(since, kind)

    def read_snapshot(self, kind: str | None = None) -> Generator[EncryptedRecord]:
        query = f"SELECT * {_LIVE_RECORDS}" if kind else "SELECT * FROM records WHERE body IS NOT NULL"
        with self._database.begin_long_read() as connection:
            check_schema_readable(self.description, _read_schema_version(connection), self._schema_version)
            with closing(connection.execute(query, [kind] if kind else [])) as rows:
                yield from map(EncryptedRecord._make, rows)

    def count_records(self) -> dict[str, int]:
        with self._database.begin_long_read() as connection:
            return dict(connection.execute("SELECT kind, count(*) FROM records GROUP BY kind"))

    def commit(
        self,
        writes: Iterable[EncryptedRecord],
        *,
        guards: Mapping[str, int] | None = None,
        resolve: ConflictResolver | None = None,
    ) -> None:
        if resolve is None:
            return self._write_records(writes, guards or {})
        writes = list(writes)
        with self._database.write_lock:
            for _ in range(MAX_COMMIT_ATTEMPTS):
                try:
                    return self._write_records(writes, guards or {})
                except WriteConflictError as conflict:
                    conflicting_keys = conflict.storage_keys
                writes_by_key = {write.storage_key: write for write in writes}
                writes = list(filter(None, {**writes_by_key, **resolve(conflicting_keys)}.values()))
        raise WriteConflictError(conflicting_keys)

    def _write_records(self, writes: Iterable[EncryptedRecord], guards: Mapping[str, int]) -> None:
        has_erasure = False
        with self._begin_write() as connection:
            conflicting_keys = _find_conflicts(connection, guards)
            version = self._advance_head(connection)
            for batch in batched(writes, _WRITE_BATCH_SIZE, strict=False):
                conflicting_keys |= _find_conflicts(connection, get_expected_versions(batch))
                if conflicting_keys:
                    continue  # the error lists every conflict
                connection.executemany(
                    "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)",
                    [
                        (kind, record_id, body, version, tag, expires)
                        for kind, record_id, body, _, tag, expires in batch
                    ],
                )
                has_erasure |= any(write.body is None and write.expires is None for write in batch)
            if conflicting_keys:
                raise WriteConflictError(conflicting_keys)
        if has_erasure:
            # The ciphertext would otherwise stay in the log. If a backup is reading, `delete_expired` retries.
            with suppress(StoreUnavailableError):
                self._database.truncate_log()

    def purge_replaced_records(self) -> None:
        # `secure_delete` zeroes deleted cells, but not the copies that rebalancing leaves in a page's free space.
        with self._database.write_lock:
            with self._begin_write() as connection:
                self._advance_head(connection)
            with self._database.acquire_connection() as connection:
                connection.execute("VACUUM")
        deadline = time.monotonic() + _PURGE_TIMEOUT_SECONDS
        while not self._database.truncate_log():
            if time.monotonic() > deadline:
                raise StoreUnavailableError(
                    f"Another process has been reading {self.description} for {_PURGE_TIMEOUT_SECONDS} s, so "
                    "replaced records remain in its files. Run this command again when that process has ended."
                )
            time.sleep(0.5)

    def upgrade_schema(self) -> None:
        with self._database.begin_write() as connection:
            stored_version = _read_schema_version(connection)
            check_schema_readable(self.description, stored_version, self._schema_version)
            if stored_version == 1:
                for statement in _SCHEMA_1_UPGRADE_STATEMENTS:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {self._schema_version}")

    def delete_expired(self, now: float) -> None:
        with self._begin_write() as connection:
            if connection.execute("DELETE FROM records WHERE expires_at < ?", [now]).rowcount:
                self._advance_head(connection)
        self._database.truncate_log()

    def close(self) -> None:
        self._database.close()


def _read_head(connection: sqlite3.Connection) -> ChangeCursor:
    return ChangeCursor(*connection.execute("SELECT * FROM head").fetchone())


def _find_conflicts(connection: sqlite3.Connection, expected_versions: Mapping[str, int]) -> set[str]:
    query = f"SELECT version {_LIVE_RECORDS} AND id = ?"
    live_versions = {
        key: row[0]
        for key in expected_versions
        if (row := connection.execute(query, key.split("/", 1)).fetchone())
    }
    return find_conflicts(expected_versions, live_versions)


def _read_schema_version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _fetch_records(
    connection: sqlite3.Connection, query: str, parameters: Sequence[object]
) -> list[EncryptedRecord]:
    return list(map(EncryptedRecord._make, connection.execute(query, parameters)))
