"""Entries made offline. A phone encrypts each one to the clinic's public key, and cannot decrypt it again.

The scheme is ECDH on P-256 with an ephemeral key for each entry, HKDF-SHA-256 and AES-256-GCM.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any, Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import BaseModel, Field, ValidationError

from cervirisk.clinic.domain.ages import compute_latest_birth_date
from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.fields import Form
from cervirisk.clinic.domain.forms import Person
from cervirisk.clinic.domain.identity import build_identity
from cervirisk.clinic.domain.matcher import IdentityMatcher
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.i18n.language import _

_HKDF_INFO = b"cervirisk outbox 1"
_MAX_OFFLINE_DURATION = timedelta(days=365)
"""An entry that claims to be older than this comes from a phone whose clock has been reset."""


class SealedEntry(Form):
    """An encrypted offline entry."""

    format: Literal[1, 2]
    key: str = Field(description="The entry's ephemeral public key, as an uncompressed point in Base64.")
    nonce: str
    content: str


class EntryReference(BaseModel):
    """The author and idempotency key of an earlier offline entry."""

    author: str
    key: str


class TypedPerson(BaseModel):
    """Who the author says that an entry is about. It is compared with the record that the entry refers to."""

    name: str = Field(max_length=1000)
    age: float = Field(gt=0, le=120)

    def may_be(self, patient: Patient, day: date) -> bool:
        person = PatientDetails(name=self.name)
        identity = build_identity(person, compute_latest_birth_date(self.age, day))
        return _build_matcher(patient).match(identity).verdict != "different"


class OfflineEntry(BaseModel):
    """The plaintext of a `SealedEntry`. Its form is validated later, so that an invalid one can be held."""

    author: str
    key: str
    """The idempotency key, which an earlier attempt to save the entry online may have used."""
    date: date
    patient_id: str | None = None
    assessment: dict[str, Any] | None = None
    result: dict[str, Any] | None = None
    """Format 1's only result. Format 2 has `results`, and the fields after it."""
    results: list[dict[str, Any]] | None = None
    registration: EntryReference | None = None
    """The entry that registered her, if she had no `patient_id` yet."""
    person: TypedPerson | None = None

    def list_results(self) -> list[dict[str, Any]]:
        return [self.result] if self.result is not None else self.results or []


class HeldEntry(StoredRecord):
    """An offline entry that could not be saved. It is kept until staff save or dismiss it."""

    KIND = "held"
    received: datetime
    by: str | None
    problem: str
    entry: dict[str, Any]
    registration_id: str | None = None
    """The idempotency id of the unsaved entry that registers her, if this one is held only for that."""

    def get_patient_id(self) -> str | None:
        patient_id = self.entry.get("patient_id") or self.entry.get("assessment", {}).get("patient_id")
        return patient_id if isinstance(patient_id, str) else None

    def belongs_to(self, patient: Patient) -> bool:
        """Return whether the entry is certainly about `patient`, and not about a namesake."""
        assessment = self.entry.get("assessment", {})
        if any(record.id == self.get_patient_id() for record in (patient, *patient.list_merged_records())):
            return True
        try:
            person = Person.model_validate(assessment.get("patient"))
        except ValidationError:
            return False
        identity = build_identity(person, patient.estimate_birth_date())
        return _build_matcher(patient).match(identity).verdict == "same"


def _build_matcher(patient: Patient) -> IdentityMatcher:
    """Return a matcher that knows only `patient`, under her own details and those of her merged records."""
    records = (patient, *patient.list_merged_records())
    born = patient.estimate_birth_date()
    return IdentityMatcher([build_identity(record.details, born, patient.id) for record in records])


def derive_public_key(private_key_hex: str) -> str:
    """Return the public key to which phones encrypt, as an uncompressed point in Base64."""
    public_key = _load_private_key(private_key_hex).public_key()
    return b64encode(public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)).decode()


def decrypt_entry(sealed: SealedEntry, private_keys_hex: Sequence[str]) -> OfflineEntry:
    """Decrypt and parse `sealed`. Raise `ApiError` if it is corrupt or was encrypted to none of the keys."""
    for private_key_hex in private_keys_hex:
        with suppress(ValueError, InvalidTag):
            ephemeral_key = ec.EllipticCurvePublicKey.from_encoded_point(
                ec.SECP256R1(), b64decode(sealed.key)
            )
            shared_secret = _load_private_key(private_key_hex).exchange(ec.ECDH(), ephemeral_key)
            content_key = HKDF(SHA256(), length=32, salt=None, info=_HKDF_INFO).derive(shared_secret)
            plaintext = AESGCM(content_key).decrypt(b64decode(sealed.nonce), b64decode(sealed.content), None)
            return OfflineEntry.model_validate_json(plaintext)
    raise ApiError(422, "unreadable", _("This entry is damaged, or was sealed for another clinic."))


def has_reset_clock(claimed_date: date, arrival_date: date) -> bool:
    """Return whether `claimed_date` is too long before `arrival_date` to be the day of an offline entry."""
    return arrival_date - claimed_date > _MAX_OFFLINE_DURATION


def resolve_entry_date(claimed_date: date, arrival_date: date) -> date:
    """Return `claimed_date`, or `arrival_date` if the phone's clock was ahead or had been reset."""
    return arrival_date if has_reset_clock(claimed_date, arrival_date) else min(claimed_date, arrival_date)


def _load_private_key(private_key_hex: str) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(int(private_key_hex, 16), ec.SECP256R1())
