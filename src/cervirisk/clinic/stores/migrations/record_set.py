"""The records of a store or backup as plain JSON, for a migration step to read and rewrite."""

import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from cervirisk.clinic.stores.contract import ANY_VERSION, EncryptedRecord, build_storage_key
from cervirisk.clinic.stores.keys import Keyring

type JsonRecord = dict[str, Any]


_PAGE_SIZE = 200
_COLUMNS = "kind, id, body, version, tag, expires"


class RecordSet:
    """A copy of the live records. Reads see earlier writes, and nothing here reaches the store.

    The copy is a temporary SQLite file of ciphertext, so memory does not grow with the clinic.
    """

    def __init__(self, records: Iterable[EncryptedRecord], keyring: Keyring) -> None:
        self._keyring = keyring
        self._connection = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        self._connection.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -50000; CREATE TABLE records ({_COLUMNS}, is_changed)"
        )
        self._connection.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, 0)", records)
        self._connection.execute("CREATE UNIQUE INDEX by_id ON records (kind, id)")

    def __len__(self) -> int:
        return self._connection.execute("SELECT count(*) FROM records WHERE body IS NOT NULL").fetchone()[0]

    def __iter__(self) -> Iterator[EncryptedRecord]:
        return self._select_records("body IS NOT NULL ORDER BY kind, id")

    def _select_records(self, condition: str, *parameters: object) -> Iterator[EncryptedRecord]:
        rows = self._connection.execute(f"SELECT {_COLUMNS} FROM records WHERE {condition}", parameters)
        return map(EncryptedRecord._make, rows)

    def get_encrypted(self, kind: str, record_id: str) -> EncryptedRecord | None:
        return next(self._select_records("kind = ? AND id = ? AND body IS NOT NULL", kind, record_id), None)

    def _require_encrypted(self, kind: str, record_id: str) -> EncryptedRecord:
        if not (record := self.get_encrypted(kind, record_id)):
            raise KeyError(build_storage_key(kind, record_id))
        return record

    def get(self, kind: str, record_id: str) -> JsonRecord | None:
        record = self.get_encrypted(kind, record_id)
        return json.loads(self._keyring.decrypt(record.body or b"", record.storage_key)) if record else None

    def read(self, kind: str) -> Iterator[JsonRecord]:
        """Yield a copy of each record of `kind`. The caller may write to the set; records that it adds are omitted."""
        (last_row_id,) = self._connection.execute("SELECT max(rowid) FROM records").fetchone()
        query = "SELECT id FROM records WHERE kind = ? AND id > ? AND rowid <= ? ORDER BY id LIMIT ?"
        record_id = ""
        while page := self._connection.execute(query, [kind, record_id, last_row_id, _PAGE_SIZE]).fetchall():
            for (record_id,) in page:
                if (content := self.get(kind, record_id)) is not None:
                    yield content

    def update(self, kind: str, content: JsonRecord) -> None:
        """Replace the existing record whose id is `content["id"]`, and keep its tag and expiry time."""
        existing = self._require_encrypted(kind, content["id"])
        self.put(kind, content, tag=existing.tag, expires=existing.expires)

    def put(
        self, kind: str, content: JsonRecord, *, tag: str | None = None, expires: float | None = None
    ) -> None:
        """Add or replace the record whose id is `content["id"]`, with the given `tag` and `expires`."""
        plaintext = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        body = self._keyring.encrypt(plaintext.encode(), build_storage_key(kind, content["id"]))
        self._write_record(EncryptedRecord(kind, content["id"], body, 0, tag, expires))

    def delete(self, kind: str, record_id: str) -> None:
        self._write_record(self._require_encrypted(kind, record_id)._replace(body=None))

    def _write_record(self, record: EncryptedRecord) -> None:
        self._connection.execute(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, 1) ON CONFLICT (kind, id) DO UPDATE"
            " SET body = excluded.body, tag = excluded.tag, expires = excluded.expires, is_changed = 1",
            record,
        )

    def iterate_writes(self, guard_kind: str) -> Iterator[EncryptedRecord]:
        """Yield the commit that turns the original records into the current ones.

        Only the records of `guard_kind` must still be at their original versions.
        """
        for record in self._select_records("is_changed"):
            yield record if record.kind == guard_kind else record._replace(version=ANY_VERSION)
