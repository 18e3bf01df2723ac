"""Optimistic transactions over a vault, with their locks, idempotency records and audit entries."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from cervirisk.clinic.domain.errors import build_not_found_error
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.contract import (
    ANY_VERSION,
    EncryptedRecord,
    Store,
    WriteConflictError,
    build_storage_key,
)
from cervirisk.clinic.stores.records import (
    SECRETS_STORAGE_KEY,
    AuditEntry,
    IdempotencyRecord,
    LockRecord,
    format_audit_id_prefix,
)


class RecordAccess(Protocol):
    """The part of `Vault` that a transaction uses."""

    store: Store

    def get_current_time(self) -> datetime: ...

    def encrypt_record(self, value: StoredRecord, version: int) -> EncryptedRecord: ...

    def decrypt_records[R: StoredRecord](
        self, record_type: type[R], records: Sequence[EncryptedRecord]
    ) -> list[R]: ...


@dataclass(frozen=True)
class Conflicts:
    """The records that other transactions have changed since this one read them."""

    storage_keys: set[str]

    def get_ids(self, record_type: type[StoredRecord]) -> set[str]:
        prefix = build_storage_key(record_type.KIND, "")
        return {key.removeprefix(prefix) for key in self.storage_keys if key.startswith(prefix)}

    def has_lock(self, name: str) -> bool:
        return build_storage_key(LockRecord.KIND, name) in self.storage_keys


class Transaction:
    """An optimistic transaction: each written record must be new, or unchanged since it was read here."""

    def __init__(self, vault: RecordAccess, actor: Actor) -> None:
        self._vault = vault
        self.actor = actor
        self.writes: dict[str, EncryptedRecord] = {}
        self.result: Any = None
        self.conflict_handler: Callable[[Conflicts], Any] | None = None
        """If set, a conflict calls this in place of running the whole operation again.

        It must read again and rewrite, or discard, each conflicting record, and return the operation's new
        result. Other writers may be blocked meanwhile, so it must not commit, not even an audit entry.
        """
        self._read_versions: dict[str, int] = {}
        self._amended_keys: set[str] | None = None

    def get_many[R: StoredRecord](self, record_type: type[R], ids: Sequence[str]) -> list[R]:
        records = self._vault.store.get_records(record_type.KIND, ids)
        if self._read_versions:
            for record_id in ids:  # a record that was read before may have been deleted since
                self._read_versions.pop(build_storage_key(record_type.KIND, record_id), None)
        self._read_versions |= {record.storage_key: record.version for record in records}
        return self._vault.decrypt_records(record_type, records)

    def get[R: StoredRecord](self, record_type: type[R], record_id: str) -> R | None:
        return next(iter(self.get_many(record_type, [record_id])), None)

    def require[R: StoredRecord](self, record_type: type[R], record_id: str) -> R:
        """Return the record, or raise the 404 error."""
        return require_record(self.get(record_type, record_id))

    def put(self, value: StoredRecord, *, overwrite: bool = False) -> None:
        """Write `value` on commit. With `overwrite`, replace any version without a conflict."""
        storage_key = build_storage_key(value.KIND, value.id)
        version = ANY_VERSION if overwrite else self._read_versions.get(storage_key, 0)
        self._set_write(storage_key, self._vault.encrypt_record(value, version))

    def delete(
        self, record_type: type[StoredRecord], record_id: str, *, expires: float | None = None
    ) -> None:
        """Replace the record by a tombstone, which the store may remove after `expires`."""
        storage_key = build_storage_key(record_type.KIND, record_id)
        version = self._read_versions.get(storage_key, ANY_VERSION)
        self._set_write(
            storage_key, EncryptedRecord(record_type.KIND, record_id, None, version, expires=expires)
        )

    def discard_write(self, record_type: type[StoredRecord], record_id: str) -> None:
        """Undo any `put` or `delete` of the record in this transaction."""
        self._set_write(build_storage_key(record_type.KIND, record_id), None)

    def _set_write(self, storage_key: str, write: EncryptedRecord | None) -> None:
        if write:
            self.writes[storage_key] = write
        else:
            self.writes.pop(storage_key, None)
        if self._amended_keys is not None:
            self._amended_keys.add(storage_key)

    def discard_writes(self) -> None:
        self.writes.clear()

    def has_read(self, value: StoredRecord) -> bool:
        """Return whether this transaction has read a stored version of `value`."""
        return build_storage_key(value.KIND, value.id) in self._read_versions

    def claim_lock(self, name: str) -> None:
        """Conflict with any transaction that claims or touches the lock `name` between now and the commit.

        Call this before reading what the lock protects.
        """
        self.put(self.get(LockRecord, name) or LockRecord(id=name))

    def touch_lock(self, name: str) -> None:
        """Make the transactions that have claimed the lock `name` conflict, without conflicting itself."""
        if build_storage_key(LockRecord.KIND, name) not in self.writes:
            self.put(LockRecord(id=name), overwrite=True)

    def set_result(self, result: Any) -> None:
        """Set what the transaction returns, and what a repeat of its request will."""
        self.result = result
        if self.actor.idempotency_id:
            self.put(
                IdempotencyRecord(
                    id=self.actor.idempotency_id,
                    request=self.actor.request_hash,
                    result=result,
                    owner=self.actor.id if self.actor.role == "woman" else None,
                )
            )

    def resolve_conflicts(self, storage_keys: set[str]) -> dict[str, EncryptedRecord | None]:
        """Return the amendments of `conflict_handler`. Raise `WriteConflictError` if it leaves a conflict."""
        if not self.conflict_handler or SECRETS_STORAGE_KEY in storage_keys:
            raise WriteConflictError(storage_keys)
        conflicts = Conflicts(storage_keys)
        if conflicts.get_ids(IdempotencyRecord):  # a repeat of this request has committed
            raise WriteConflictError(storage_keys)
        amended_keys = self._amended_keys = set[str]()
        self.set_result(self.conflict_handler(conflicts))
        if not storage_keys <= amended_keys:
            raise WriteConflictError(storage_keys)
        return {key: self.writes.get(key) for key in amended_keys}

    def add_audit_entry(
        self, action: str, *record_ids: str, changes: Sequence[str] = (), entry_id: str | None = None
    ) -> str:
        """Write an audit entry on commit, and return its id."""
        entry = AuditEntry(
            id=format_audit_id_prefix(time.time_ns()) + secrets.token_hex(4),
            at=self._vault.get_current_time(),
            user=self.actor.id,
            name=self.actor.name,
            role=self.actor.role,
            action=action,
            records=list(record_ids),
            changes=list(changes),
            entry_id=entry_id,
        )
        self.put(entry, overwrite=True)
        return entry.id


def require_record[R: StoredRecord](record: R | None) -> R:
    """Return `record`, or raise the 404 error if it is None."""
    if record is None:
        raise build_not_found_error()
    return record
