"""Applying the migration steps to a store or to the records of a backup.

A store has two versions. Its own schema version decides which programs may open it and write. The
`SchemaMarker` record gives the version of the records, and is committed together with them. A migration:

1. runs the steps on a temporary copy, so that a wrong key or a failing step leaves the store as it was;
2. raises the store's schema version, which stops older programs from writing, including running ones;
3. starts again if anything was committed since it read the copy;
4. commits the rewritten records and the marker atomically.

A process that is killed at any point leaves all records old or all new, and the next one starts again. If
two processes migrate at once, one commits and the other conflicts on the marker.
"""

from collections.abc import Mapping
from contextlib import closing, suppress

from cervirisk.clinic.stores.contract import (
    ChangeCursor,
    Store,
    WriteConflictError,
    describe_newer_format,
)
from cervirisk.clinic.stores.keys import DecryptionError, Keyring
from cervirisk.clinic.stores.migrations.record_set import RecordSet
from cervirisk.clinic.stores.migrations.steps import MIGRATIONS, Migration
from cervirisk.clinic.stores.records import ClinicSecrets, SchemaMarker
from cervirisk.errors import InputError


class MigrationError(InputError):
    """A migration step failed. No record was changed."""


def migrate_store(
    store: Store, keyring: Keyring, migrations: Mapping[int, Migration] = MIGRATIONS
) -> int | None:
    """Migrate `store` to the latest version in `migrations`, with which it must have been opened.

    Return the previous version, or None if the store was up to date or another process migrated it.
    """
    target_version = max(migrations)
    while True:
        markers, cursor = store.read_changes(ChangeCursor(), SchemaMarker.KIND)
        if (version := _get_version(RecordSet(markers, keyring))) == target_version:
            return None
        with closing(store.read_snapshot()) as records:
            record_set = RecordSet(records, keyring)
        migrate_records(record_set, migrations)
        store.upgrade_schema()
        _, latest_cursor = store.read_changes(cursor, SchemaMarker.KIND)
        if latest_cursor == cursor:
            with suppress(WriteConflictError):
                store.commit(record_set.iterate_writes(SchemaMarker.KIND))
                return version


def _get_version(records: RecordSet) -> int:
    marker = records.get(SchemaMarker.KIND, SchemaMarker.KIND)
    return marker["version"] if marker else 1


def migrate_records(records: RecordSet, migrations: Mapping[int, Migration] = MIGRATIONS) -> None:
    """Bring `records`, the complete contents of a store or backup, to the latest version in `migrations`."""
    # Decrypting a record that always exists rejects a wrong key, even if no step reads anything.
    records.get(ClinicSecrets.KIND, ClinicSecrets.KIND)
    initial_version = _get_version(records)
    target_version = max(migrations)
    if initial_version > target_version:
        raise InputError(describe_newer_format("The clinic", "schema", initial_version, target_version))
    for version in range(initial_version + 1, target_version + 1):
        step = migrations[version]
        try:
            step(records)
        except DecryptionError:
            raise
        except Exception as error:
            # The exception's own message may contain health data, so only its type is reported.
            raise MigrationError(
                f"The migration from schema {version - 1} to {version} failed with {type(error).__name__} "
                f"in {step.__name__}. No record was changed."
            ) from error
        records.put(SchemaMarker.KIND, SchemaMarker(version=version).model_dump())
