"""The interface that every store implements. A store receives only opaque ids and ciphertext."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from cervirisk.errors import InputError

ANY_VERSION = -1
MAX_COMMIT_ATTEMPTS = 50


def build_storage_key(kind: str, record_id: str) -> str:
    """Return the key that is unique in a store. A record's ciphertext is bound to it."""
    return f"{kind}/{record_id}"


class EncryptedRecord(NamedTuple):
    kind: str
    id: str
    body: bytes | None
    """The ciphertext, or None for the tombstone of a deleted record."""
    version: int = 0
    """The commit that wrote the record. In a write: the expected version, 0 if new, or ANY_VERSION."""
    tag: str | None = None
    """An id by which records can be listed, such as their owner's."""
    expires: float | None = None

    @property
    def storage_key(self) -> str:
        return build_storage_key(self.kind, self.id)


class ChangeCursor(NamedTuple):
    """The last commit of a store that a reader has received."""

    store_id: str = ""
    version: int = 0

    def is_ahead_of(self, head: ChangeCursor) -> bool:
        """Return whether the store was rolled back to `head`, as when an older copy replaces it."""
        return self.store_id == head.store_id and self.version > head.version


class ClinicNotFoundError(InputError):
    """No store exists at the location."""

    def __init__(self, description: str) -> None:
        super().__init__(
            f"There is no clinic in {description}. "
            "Check --data-dir and --store, or start one with `clinic add-user`."
        )


class WriteConflictError(Exception):
    """The records with `storage_keys` are not at their expected versions. Nothing was written."""

    def __init__(self, storage_keys: set[str]) -> None:
        super().__init__(f"{len(storage_keys)} records are not at their expected versions.")
        self.storage_keys = storage_keys


type ConflictResolver = Callable[[set[str]], Mapping[str, EncryptedRecord | None]]
"""Maps the conflicting storage keys to amendments of a commit: a new write for a key, or None to drop its write."""


class StoreUnavailableError(OSError):
    """The store cannot currently be read or written."""


class Store(Protocol):
    """A store is thread-safe, and several processes may open it.

    It is opened with the schema version that the program supports, and it records its own. Opening a newer
    store raises `InputError`. An older store is read-only until `upgrade_schema` is called.
    """

    description: str
    """The store's name for messages. It contains no password."""

    def get_records(self, kind: str, ids: Sequence[str]) -> list[EncryptedRecord]:
        """Return the records of `kind` among `ids` that exist."""

    def list_records(
        self, kind: str, *, tag: str | None = None, before: str | None = None, limit: int
    ) -> list[EncryptedRecord]:
        """Return up to `limit` records with ids below `before`, in descending order of id."""

    def read_changes(
        self, since: ChangeCursor, kind: str | None = None
    ) -> tuple[list[EncryptedRecord], ChangeCursor]:
        """Return the records written or deleted after `since`, and the new cursor.

        Return all records if `since` belongs to another store. A store that detects a rollback takes a new
        id, and so counts as another.
        """

    def read_snapshot(self, kind: str | None = None) -> Generator[EncryptedRecord]:
        """Yield the live records as of one commit, in one pass and bounded memory. Writers are not blocked."""

    def count_records(self) -> dict[str, int]:
        """Return the number of records of each kind, tombstones included."""

    def commit(
        self,
        writes: Iterable[EncryptedRecord],
        *,
        guards: Mapping[str, int] | None = None,
        resolve: ConflictResolver | None = None,
    ) -> None:
        """Apply `writes`, of any size and with distinct storage keys, atomically and durably.

        Raise `WriteConflictError` if a written record, or a storage key in `guards`, is not at its expected
        version, and `StoreUnavailableError` if the store's schema version is not the supported one. Both checks
        are atomic with the write. `writes` is consumed once, and its iterator must not use the store.

        With `resolve`, a conflict amends the commit instead. The last call is made while other writers are
        blocked, so the commit succeeds under any load. `resolve` may read the store, but not write to it.
        """

    def purge_replaced_records(self) -> None:
        """Remove the previous versions of records from the store's files, as far as a client can."""

    def upgrade_schema(self) -> None:
        """Atomically raise the store's schema version to the supported one, if it is lower.

        No record changes. Afterwards no older program can write, even if it already has the store open.
        """

    def delete_expired(self, now: float) -> None:
        """Remove the records and tombstones that expired before `now`."""

    def close(self) -> None: ...


def describe_newer_format(subject: str, format_name: str, actual: int, supported: int) -> str:
    """Return the message for a store or file that a later release wrote."""
    return (
        f"{subject} has {format_name} {actual}, but this version of cervirisk reads up to {supported}. "
        "Upgrade cervirisk."
    )


def check_schema_on_open(description: str, actual: int, supported: int) -> None:
    if actual > supported:
        raise InputError(describe_newer_format(description, "schema", actual, supported))


def check_schema_readable(description: str, actual: int, supported: int) -> None:
    """Reject a store that a later release has upgraded since this process opened it."""
    if actual > supported:
        raise StoreUnavailableError(describe_newer_format(description, "schema", actual, supported))


def check_schema_writable(description: str, actual: int, supported: int) -> None:
    check_schema_readable(description, actual, supported)
    if actual < supported:
        raise StoreUnavailableError(
            f"{description} has schema {actual}; expected {supported}. Restart cervirisk to migrate it."
        )


def get_expected_versions(writes: Iterable[EncryptedRecord]) -> dict[str, int]:
    """Return the version that each conditional write expects, by storage key."""
    return {write.storage_key: write.version for write in writes if write.version != ANY_VERSION}


def find_conflicts(expected_versions: Mapping[str, int], live_versions: Mapping[str, int]) -> set[str]:
    """Return the storage keys whose version differs. A key that `live_versions` lacks is at version 0."""
    return {key for key, version in expected_versions.items() if live_versions.get(key, 0) != version}
