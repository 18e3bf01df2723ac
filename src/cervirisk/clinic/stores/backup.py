"""Backups and restores, in bounded memory. They use only the store contract, and so are the same for every store.

A backup is a header line with the schema version, one JSON line for each encrypted record, and a last line
that holds the encrypted SHA-256 digest of all the others.
"""

import hashlib
import json
import os
import re
import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.clinic.stores.contract import (
    ANY_VERSION,
    EncryptedRecord,
    Store,
    WriteConflictError,
    describe_newer_format,
)
from cervirisk.clinic.stores.keys import Keyring, get_key_id
from cervirisk.clinic.stores.migrations import (
    MIGRATIONS,
    SCHEMA_VERSION,
    Migration,
    RecordSet,
    migrate_records,
)
from cervirisk.clinic.stores.progress import ProgressCallback, ignore_progress, track_records
from cervirisk.clinic.stores.records import ClinicSecrets
from cervirisk.clinic.stores.vault import Vault
from cervirisk.errors import InputError
from cervirisk.files import replace_atomically

_HEADER_PATTERN = re.compile(rb"cervirisk backup (\d{1,9})\n")
_MAX_HEADER_BYTES = 40
_MAX_LINE_BYTES = 100_000_000
_DIGEST_STORAGE_KEY = "backup"
_ENCRYPTED_DIGEST_BYTES = 64
_LAST_LINE_BYTES = len(b64encode(bytes(_ENCRYPTED_DIGEST_BYTES))) + 1
_EMPTY_CLINIC_KINDS = {"schema", "secrets", "settings", "audit", "lock", "keycopy"}
_NOT_EMPTY_MESSAGE = "This store already holds records. Restore into a new --data-dir or --store."


@dataclass(frozen=True)
class Backup:
    """A verified backup's records, migrated to the latest schema, and the keys that decrypt them."""

    records: RecordSet
    keyring: Keyring
    has_retired_secrets: bool
    """Whether the key has been rotated since the backup's secrets were stored."""


def write_backup(vault: Vault, path: Path, on_progress: ProgressCallback = ignore_progress) -> int:
    """Write a backup and return its record count. Omit records that expire, so a restore revives no token."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as existing_file:
            if not _HEADER_PATTERN.match(existing_file.read(_MAX_HEADER_BYTES)):
                raise InputError(f"{path} exists and is not a backup. Choose another name.")
    estimated_count = sum(vault.store.count_records().values())
    record_count = 0
    with (
        replace_atomically(path, private=True) as temporary_path,
        temporary_path.open("wb") as file,
        closing(vault.store.read_snapshot()) as records,
    ):
        header_line = f"cervirisk backup {SCHEMA_VERSION}\n".encode()
        digest = hashlib.sha256(header_line)
        file.write(header_line)
        for record in track_records(records, "Writing", estimated_count, on_progress):
            if record.expires is None:
                fields = json.dumps([record.kind, record.id, record.tag]).encode()
                line = b'%s, "%s"]\n' % (fields[:-1], b64encode(record.body or b""))
                digest.update(line)
                file.write(line)
                record_count += 1
        vault.keyring.refresh()  # the digest's key identifies the key file, so no record's key may be newer
        file.write(b64encode(vault.keyring.encrypt(digest.digest(), _DIGEST_STORAGE_KEY)) + b"\n")
    with suppress(OSError):  # a backup must succeed even if the store's disk is full
        vault.audit_read(OPERATOR, "backup")
    return record_count


def read_backup(
    path: Path,
    find_keyring: Callable[[bytes], Keyring],
    migrations: Mapping[int, Migration] = MIGRATIONS,
    on_progress: ProgressCallback = ignore_progress,
) -> Backup:
    """Verify a backup's digest and every record. `find_keyring` returns the keys for a ciphertext."""
    with path.open("rb") as file:
        header_line = file.readline(_MAX_HEADER_BYTES)
        header = _HEADER_PATTERN.fullmatch(header_line)
        if header and int(header[1]) > max(migrations):
            raise InputError(
                describe_newer_format(str(path), "backup format", int(header[1]), max(migrations))
            )
        try:
            records_end = file.seek(0, os.SEEK_END) - _LAST_LINE_BYTES
            file.seek(max(records_end - 1, 0))
            last_line = re.fullmatch(rb"\n([\w+/]+==)\n", file.read())
            if not header or not last_line:
                raise ValueError("the header or the digest is missing")
            encrypted_digest = b64decode(last_line[1], validate=True)
            keyring = find_keyring(encrypted_digest)
            expected_digest = keyring.decrypt(encrypted_digest, _DIGEST_STORAGE_KEY)
            records = RecordSet(_read_records(file, records_end, expected_digest, on_progress), keyring)
        except InputError:
            raise
        except (ValueError, TypeError, sqlite3.ProgrammingError) as error:
            raise InputError(
                f"{path} is damaged or truncated, or is not a cervirisk backup. Use another copy."
            ) from error
    secrets_record = records.get_encrypted(ClinicSecrets.KIND, ClinicSecrets.KIND)
    secrets_key_id = get_key_id(secrets_record.body or b"") if secrets_record else None
    migrate_records(records, migrations)
    return Backup(records, keyring, secrets_key_id != keyring.current_key_id)


def _read_records(
    file: BinaryIO, records_end: int, expected_digest: bytes, on_progress: ProgressCallback
) -> Iterator[EncryptedRecord]:
    """Yield the records before the offset `records_end`. Raise `ValueError` at the end if the digest differs."""
    file.seek(0)
    header_line = file.readline()
    digest = hashlib.sha256(header_line)
    offset = len(header_line)
    next_report_offset = 0
    while offset < records_end:
        line = file.readline(_MAX_LINE_BYTES)
        offset += len(line)
        digest.update(line)
        kind, record_id, tag, body = json.loads(line)
        yield EncryptedRecord(kind, record_id, b64decode(body), tag=tag)
        if offset >= min(next_report_offset, records_end):
            on_progress("Verifying", offset, records_end)
            next_report_offset = offset + 1_000_000
    if digest.digest() != expected_digest:
        raise ValueError("the digest differs")


def restore_backup(backup: Backup, store: Store, on_progress: ProgressCallback = ignore_progress) -> None:
    """Atomically replace the contents of `store`, which must hold no account or patient, by `backup`'s records.

    They are encrypted under the current key, so that a retired key opens nothing in the store.
    """
    _read_replaceable_records(store)  # a store that is rejected must not be upgraded
    store.upgrade_schema()
    # An older program could write until the upgrade, so the contents are read again.
    replaced_records = _read_replaceable_records(store)
    secrets_version = next(
        (record.version for record in replaced_records if record.kind == ClinicSecrets.KIND), 0
    )
    keyring = backup.keyring

    def iterate_writes() -> Iterator[EncryptedRecord]:
        for record in replaced_records:
            if not backup.records.get_encrypted(record.kind, record.id):
                yield record._replace(body=None, version=ANY_VERSION)
        for record in track_records(backup.records, "Restoring", len(backup.records), on_progress):
            body = keyring.reencrypt(record.body or b"", record.storage_key)
            version = secrets_version if record.kind == ClinicSecrets.KIND else ANY_VERSION
            yield EncryptedRecord(record.kind, record.id, body, version, record.tag, record.expires)

    try:
        store.commit(iterate_writes())
    except WriteConflictError as conflict:  # another process has started a clinic here meanwhile
        raise InputError(_NOT_EMPTY_MESSAGE) from conflict


def _read_replaceable_records(store: Store) -> list[EncryptedRecord]:
    replaceable_records = []
    with closing(store.read_snapshot()) as records:
        for record in records:
            if record.kind not in _EMPTY_CLINIC_KINDS and record.expires is None:
                raise InputError(_NOT_EMPTY_MESSAGE)
            replaceable_records.append(record)
    return replaceable_records
