"""The record types that the vault itself maintains. Kinds and field names are part of the stored format."""

import hmac
import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import Field

from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.stores.contract import build_storage_key


def _generate_private_key() -> str:
    return f"{ec.generate_private_key(ec.SECP256R1()).private_numbers().private_value:x}"


def _compute_hmac(key: str, parts: Sequence[str | bytes]) -> str:
    message = b"\0".join(part.encode() if isinstance(part, str) else part for part in parts)
    return hmac.digest(key.encode(), message, "sha256")[:16].hex()


class ClinicSecrets(StoredRecord):
    KIND = "secrets"
    id: str = KIND
    blinding: str = Field(default_factory=lambda: secrets.token_hex(32))
    """The HMAC key of `compute_lookup_hash`."""
    outbox: str = Field(default_factory=_generate_private_key)
    """The P-256 private key that decrypts offline entries."""
    retired_blindings: list[str] = Field(default_factory=list)
    """The values of `blinding` before each rotation, newest first."""
    retired_outboxes: list[str] = Field(default_factory=list)
    """The values of `outbox` before each rotation, newest first, for entries that are still on phones."""

    def compute_lookup_hash(self, *parts: str | bytes) -> str:
        """Return a record id for guessable `parts`, such as a name. Each rotation changes it."""
        return _compute_hmac(self.blinding, parts)

    def compute_lookup_hashes(self, *parts: str | bytes) -> list[str]:
        """Return `compute_lookup_hash` as it is now, and as it was before each rotation."""
        return [_compute_hmac(key, parts) for key in (self.blinding, *self.retired_blindings)]

    def compute_stable_hash(self, *parts: str | bytes) -> str:
        return _compute_hmac(self.retired_blindings[-1] if self.retired_blindings else self.blinding, parts)

    def rotate(self) -> Self:
        """Return new secrets that keep these as retired."""
        return type(self)(
            retired_blindings=[self.blinding, *self.retired_blindings],
            retired_outboxes=[self.outbox, *self.retired_outboxes],
        )


SECRETS_STORAGE_KEY = build_storage_key(ClinicSecrets.KIND, ClinicSecrets.KIND)


class LockRecord(StoredRecord):
    """An empty record, which transactions rewrite in order to conflict with each other."""

    KIND = "lock"


class KeyCopyConfirmation(StoredRecord):
    """An admin's statement that the key file has been copied. Its id is that of the key that was current."""

    KIND = "keycopy"


class SchemaMarker(StoredRecord):
    """The schema version of all other records in a store or backup. Schema 1 has no marker."""

    KIND = "schema"
    id: str = KIND
    version: int


def format_audit_id_prefix(time_ns: int) -> str:
    """Return the beginning of the id of an `AuditEntry` that is written at `time_ns`. Ids sort by time."""
    return f"{min(max(time_ns, 0), 2**64 - 1):016x}"


class AuditEntry(StoredRecord):
    """Who read or changed which records. It holds ids, and no health data or patient's name."""

    KIND = "audit"
    at: datetime
    user: str
    name: str | None
    role: str
    action: str
    records: list[str]
    changes: list[str] = Field(default_factory=list)
    """The names of the fields that changed, or codes such as "role.admin"."""
    entry_id: str | None = None
    """The entry of a patient record that was added or changed."""

    def get_tag(self) -> str | None:
        return self.records[0] if len(self.records) == 1 else None


class IdempotencyRecord(StoredRecord):
    """The result of a request that had an idempotency key. It holds ids and counts only."""

    KIND = "receipt"
    request: str | None
    result: Any
    owner: str | None = None
    """The id of the woman's account that made the request, with which the record is erased."""

    def get_tag(self) -> str | None:
        return self.owner
