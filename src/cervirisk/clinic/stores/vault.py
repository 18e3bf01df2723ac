"""Typed, encrypted records over a store, and the transactions that write them with their audit entries."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from datetime import UTC, date, datetime, tzinfo

from pydantic import ValidationError

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.contract import (
    MAX_COMMIT_ATTEMPTS,
    ConflictResolver,
    EncryptedRecord,
    Store,
    StoreUnavailableError,
    WriteConflictError,
    build_storage_key,
    check_schema_writable,
)
from cervirisk.clinic.stores.key_directory import KeyLocator
from cervirisk.clinic.stores.migrations import SCHEMA_VERSION, migrate_store
from cervirisk.clinic.stores.records import (
    SECRETS_STORAGE_KEY,
    ClinicSecrets,
    IdempotencyRecord,
    SchemaMarker,
)
from cervirisk.clinic.stores.transaction import Transaction, require_record


class UnknownFieldError(StoreUnavailableError):
    """A stored record has a field that its type lacks, and that writing it back would drop."""


class Vault:
    """The decrypted view of a store. Opening it initializes an empty store and migrates an older one."""

    def __init__(self, store: Store, key_locator: KeyLocator) -> None:
        self.store = store
        self.clock: Callable[[], float] = time.time
        self.time_zone: tzinfo | None = None
        """The clinic's time zone, or None for this machine's."""
        self._retry_lock = threading.RLock()
        self._refresh_lock = threading.Lock()
        self.is_new = not self._read_secrets_record() and self._initialize_store(key_locator)
        secrets_record = self._require_secrets_record()
        self.keyring = key_locator.find_keyring(secrets_record.body or b"", store.description)
        self.migrated_from = migrate_store(store, self.keyring)
        """The schema version from which this process migrated the store, or None."""
        self.refresh()
        self.key_notice = key_locator.settle_key(self.keyring)
        """A message for the operator if the key file was moved or could not be, or None."""

    def _initialize_store(self, key_locator: KeyLocator) -> bool:
        """Create the key and the first records. Return False if another process did so first."""
        self.keyring = key_locator.create_keyring(self.store.description)
        self.store.upgrade_schema()
        initial_records = (ClinicSecrets(), SchemaMarker(version=SCHEMA_VERSION))
        with suppress(WriteConflictError):
            self.store.commit([self.encrypt_record(record, 0) for record in initial_records])
            return True
        return False

    def _read_secrets_record(self) -> EncryptedRecord | None:
        return next(iter(self.store.get_records(ClinicSecrets.KIND, [ClinicSecrets.KIND])), None)

    def _require_secrets_record(self) -> EncryptedRecord:
        if not (record := self._read_secrets_record()):
            raise StoreUnavailableError("The database has lost its records.")
        return record

    def refresh(self) -> None:
        """Reload the secrets and keys. Raise `StoreUnavailableError` if the records are lost or of another schema."""
        with self._refresh_lock:
            secrets_record = self._require_secrets_record()
            self.keyring.refresh()
            marker = self.get(SchemaMarker, SchemaMarker.KIND)
            check_schema_writable(self.store.description, marker.version if marker else 1, SCHEMA_VERSION)
            self.secrets = self._decrypt_record(ClinicSecrets, secrets_record)
            self.secrets_version = secrets_record.version
            """Set last: a writer that reads it first then uses keys and secrets that are at least as new."""

    def get_current_time(self) -> datetime:
        return datetime.fromtimestamp(self.clock(), UTC)

    def get_local_time(self) -> datetime:
        """Return the current time in the clinic's time zone."""
        return self.get_current_time().astimezone(self.time_zone)

    def get_current_date(self) -> date:
        return datetime.fromtimestamp(self.clock(), self.time_zone).date()

    def compute_keyed_hash(self, *parts: str | bytes) -> str:
        """Return a hash of `parts` that no rotation changes.

        Use it where `parts` cannot be guessed, as with a token, or where the hash is stored only encrypted.
        For an id that derives from a name, use `secrets.compute_lookup_hash`.
        """
        return self.secrets.compute_stable_hash(*parts)

    def encrypt_record(self, value: StoredRecord, version: int) -> EncryptedRecord:
        body = self.keyring.encrypt(value.encode_json(), build_storage_key(value.KIND, value.id))
        return EncryptedRecord(value.KIND, value.id, body, version, value.get_tag(), value.get_expiry())

    def decrypt_body(self, record: EncryptedRecord) -> bytes:
        return self.keyring.decrypt(record.body or b"", record.storage_key)

    def decrypt_records[R: StoredRecord](
        self, record_type: type[R], records: Sequence[EncryptedRecord]
    ) -> list[R]:
        return [self._decrypt_record(record_type, record) for record in records]

    def _decrypt_record[R: StoredRecord](self, record_type: type[R], record: EncryptedRecord) -> R:
        try:
            return record_type.model_validate_json(self.decrypt_body(record), extra="forbid")
        except ValidationError as error:
            unknown_fields = [
                ".".join(map(str, problem["loc"]))
                for problem in error.errors()
                if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument")
            ]
            if not unknown_fields:
                raise
            # The cause is suppressed because its message contains the field's value.
            raise UnknownFieldError(
                f"The record {record.storage_key} has the field {unknown_fields[0]}, which this version of "
                "cervirisk does not know and would drop. Upgrade cervirisk."
            ) from None

    def get[R: StoredRecord](self, record_type: type[R], record_id: str) -> R | None:
        records = self.store.get_records(record_type.KIND, [record_id])
        return self._decrypt_record(record_type, records[0]) if records else None

    def require[R: StoredRecord](self, record_type: type[R], record_id: str) -> R:
        """Return the record, or raise the 404 error."""
        return require_record(self.get(record_type, record_id))

    def list_records[R: StoredRecord](
        self, record_type: type[R], *, tag: str | None = None, before: str | None = None, limit: int
    ) -> list[R]:
        """Return up to `limit` records with ids below `before`, in descending order of id."""
        records = self.store.list_records(record_type.KIND, tag=tag, before=before, limit=limit)
        return self.decrypt_records(record_type, records)

    def iterate_records[R: StoredRecord](self, record_type: type[R]) -> Iterator[R]:
        """Yield every record of `record_type` as of one commit, in bounded memory."""
        with closing(self.store.read_snapshot(record_type.KIND)) as records:
            for record in records:
                yield self._decrypt_record(record_type, record)

    def commit(
        self, writes: Iterable[EncryptedRecord], secrets_version: int, resolve: ConflictResolver | None = None
    ) -> None:
        """Commit `writes`, unless a rotation began after `secrets_version` was read: they may use a retired key."""
        try:
            self.store.commit(writes, guards={SECRETS_STORAGE_KEY: secrets_version}, resolve=resolve)
        except WriteConflictError as conflict:
            if SECRETS_STORAGE_KEY in conflict.storage_keys:
                self.refresh()
            raise

    def run_transaction[T](self, actor: Actor, operation: Callable[[Transaction], T]) -> T:
        """Run `operation` and commit its writes. After a write conflict, run it again on the new state."""
        for attempt_index in range(MAX_COMMIT_ATTEMPTS):
            # Retries are serialized, so that the threads of one process do not keep conflicting.
            lock = self._retry_lock if attempt_index else nullcontext()
            with lock, suppress(WriteConflictError):
                return self._attempt_transaction(actor, operation)
        raise StoreUnavailableError(f"A transaction conflicted in all {MAX_COMMIT_ATTEMPTS} attempts.")

    def _attempt_transaction[T](self, actor: Actor, operation: Callable[[Transaction], T]) -> T:
        if previous := self._find_previous_request(actor):
            return previous.result
        secrets_version = self.secrets_version
        transaction = Transaction(self, actor)
        try:
            result = operation(transaction)
        except ApiError:
            # A concurrent duplicate of this request may have just written the record that caused the error.
            if previous := self._find_previous_request(actor):
                return previous.result
            raise
        transaction.set_result(result)
        if transaction.writes:
            resolve = transaction.resolve_conflicts if transaction.conflict_handler else None
            self.commit(list(transaction.writes.values()), secrets_version, resolve)
        return transaction.result

    def _find_previous_request(self, actor: Actor) -> IdempotencyRecord | None:
        if not actor.idempotency_id:
            return None
        previous = self.get(IdempotencyRecord, actor.idempotency_id)
        if previous and actor.request_hash and previous.request not in (None, actor.request_hash):
            raise ApiError(409, "key_reused", _("That idempotency key was used for another request."))
        return previous

    def is_repeated_request(self, actor: Actor) -> bool:
        """Return whether the request was committed before. A repeat writes nothing, so audit it as a read."""
        return bool(actor.idempotency_id and self.get(IdempotencyRecord, actor.idempotency_id))

    def audit_read(self, actor: Actor, action: str, *record_ids: str) -> None:
        """Commit an audit entry by itself. Call this before returning the data to the reader."""
        self.run_transaction(
            actor.without_idempotency(), lambda transaction: transaction.add_audit_entry(action, *record_ids)
        )
