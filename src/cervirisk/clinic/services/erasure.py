"""Erases a patient record, or a woman's own account, with all the data that depends on it."""

from collections.abc import Iterable
from datetime import date
from itertools import product

from cervirisk.clinic.domain.identity import Identity, build_identity
from cervirisk.clinic.domain.names import list_code_pairs
from cervirisk.clinic.domain.offline import HeldEntry
from cervirisk.clinic.domain.patient import Patient, PatientRedirect, SavedAssessments
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.domain.summary import PatientSummary
from cervirisk.clinic.services.accounts.tokens import (
    MAX_TOKENS,
    AuthenticatedUser,
    Token,
    delete_token,
    get_user_for_update,
)
from cervirisk.clinic.services.accounts.users import LOGINS_LOCK, Login, User, compute_login_id
from cervirisk.clinic.services.clinic import IDENTITIES_LOCK, Clinic
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.records import IdempotencyRecord
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

_BIRTH_YEAR_OFFSETS = (0, -1, 1, -2, 2)


class ErasureMarker(StoredRecord):
    """Keyed hashes of an erased patient's identifiers, by which an import recognizes her. Its id is random."""

    KIND = "erasure"
    identifier_hashes: list[str]
    """Each of these identifies her by itself."""
    age_hashes: list[str]
    """Of two words of her name and her birth year, which a namesake may share."""
    has_number: bool
    has_exact_birth_date: bool
    readmitted_by: str | None = None
    """The id of the import in which an admin let her return. The marker applies again if that is undone."""


def _list_birth_years(identity: Identity, offsets: Iterable[int]) -> list[str]:
    year = date.fromordinal(identity.birth_ordinal or 1).year
    return [str(year + offset) for offset in offsets]


def _hash_identifiers(vault: Vault, identity: Identity, year_offsets: Iterable[int] = (0,)) -> list[str]:
    name = " ".join(sorted(identity.name_codes))
    combinations = [("name and phone", name, key) for key in identity.phone_keys]
    if identity.number_key:
        combinations += [("number and word", identity.number_key, code) for code in identity.name_codes]
        years = _list_birth_years(identity, year_offsets)
        combinations += [("number and year", identity.number_key, year) for year in years]
    if identity.birth_date:
        combinations += [("birth and phone", identity.birth_date, key) for key in identity.phone_keys]
        if identity.is_birth_exact:
            combinations += [("birth and word", identity.birth_date, code) for code in identity.name_codes]
    return [vault.compute_keyed_hash("erased", *parts) for parts in combinations]


def _hash_ages(vault: Vault, identity: Identity, year_offsets: Iterable[int] = (0,)) -> list[str]:
    combinations = product(list_code_pairs(identity.name_codes), _list_birth_years(identity, year_offsets))
    return [vault.compute_keyed_hash("erased", "name and year", *pair, year) for pair, year in combinations]


def _hash_origin(vault: Vault, origin: str) -> str:
    return vault.compute_keyed_hash("erased", "row", origin)


class ErasedPatients:
    """Recognizes the patients who have been erased, so that an import does not bring them back."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._by_identifier: dict[str, ErasureMarker] = {}
        self._by_age: dict[str, list[ErasureMarker]] = {}
        for marker in vault.iterate_records(ErasureMarker):
            if marker.readmitted_by:
                continue
            self._by_identifier |= dict.fromkeys(marker.identifier_hashes, marker)
            for age_hash in marker.age_hashes:
                self._by_age.setdefault(age_hash, []).append(marker)

    def find(self, identity: Identity, origin: str = "") -> str | None:
        """Return the id of the erasure of the woman whom `identity` or a row's `origin` may denote, or None."""
        if not self._by_age:
            return None
        for identifier_hash in (_hash_origin(self._vault, origin), *_hash_identifiers(self._vault, identity)):
            if marker := self._by_identifier.get(identifier_hash):
                return marker.id
        age_hashes = _hash_ages(self._vault, identity)
        for marker in (marker for age_hash in age_hashes for marker in self._by_age.get(age_hash, ())):
            # If both have a number or an exact birth date, it differs, or it would have matched above.
            has_other_number = marker.has_number and identity.number_key
            if not has_other_number and not (marker.has_exact_birth_date and identity.is_birth_exact):
                return marker.id
        return None


def readmit_patient(transaction: Transaction, erasure_id: str, import_id: str) -> None:
    """Let an erased patient return with the import `import_id`, on an admin's decision."""
    marker = transaction.require(ErasureMarker, erasure_id)
    marker.readmitted_by = import_id
    transaction.put(marker)
    transaction.add_audit_entry("patient.readmit", erasure_id)


def revoke_readmissions(vault: Vault, transaction: Transaction, import_id: str) -> None:
    """Apply again the markers that the import `import_id`, which is being undone, has suspended."""
    for stored in vault.iterate_records(ErasureMarker):
        if stored.readmitted_by == import_id:
            marker = transaction.require(ErasureMarker, stored.id)
            marker.readmitted_by = None
            transaction.put(marker)


def _build_marker(vault: Vault, patient: Patient) -> ErasureMarker:
    """Hash every version of her details, since an old spreadsheet has the uncorrected ones."""
    records = [patient, *patient.list_merged_records()]
    versions = [version for record in records for version in record.list_detail_versions()]
    identities = {build_identity(version, patient.estimate_birth_date()) for version in versions}
    # A row that an admin assigned to her may resemble none of those.
    identifier_hashes = {
        _hash_origin(vault, row.origin) for trace in patient.list_import_traces() for row in trace.rows
    }
    age_hashes: set[str] = set()
    for identity in identities:
        identifier_hashes.update(_hash_identifiers(vault, identity, _BIRTH_YEAR_OFFSETS))
        age_hashes.update(_hash_ages(vault, identity, _BIRTH_YEAR_OFFSETS))
    return ErasureMarker(
        identifier_hashes=sorted(identifier_hashes),
        age_hashes=sorted(age_hashes),
        has_number=any(known.number_key for known in identities),
        has_exact_birth_date=any(known.is_birth_exact for known in identities),
    )


def erase_patient(clinic: Clinic, actor: Actor, patient_id: str) -> None:
    """Delete a patient, her summary, her old ids and each held offline entry that is certainly hers."""

    def delete_records(transaction: Transaction) -> None:
        patient = require_patient(transaction, patient_id)
        for held_entry in clinic.vault.iterate_records(HeldEntry):
            if held_entry.belongs_to(patient):
                transaction.delete(HeldEntry, held_entry.id)
        for record in patient.list_merged_records():
            transaction.delete(PatientRedirect, record.id)
        transaction.delete(Patient, patient.id)
        transaction.delete(PatientSummary, patient.id)
        transaction.put(_build_marker(clinic.vault, patient))
        transaction.touch_lock(IDENTITIES_LOCK)
        transaction.add_audit_entry("patient.erase", patient.id)

    clinic.vault.run_transaction(actor, delete_records)


def erase_account(clinic: Clinic, caller: AuthenticatedUser) -> None:
    """Delete the caller's account, with its saved assessments, tokens and idempotency records."""
    vault = clinic.vault

    def delete_records(transaction: Transaction) -> None:
        user = get_user_for_update(transaction, caller)
        transaction.delete(SavedAssessments, user.id)
        transaction.delete(User, user.id)
        transaction.touch_lock(LOGINS_LOCK)
        transaction.delete(Login, compute_login_id(vault, user.name))
        for token in vault.list_records(Token, tag=user.id, limit=MAX_TOKENS):
            delete_token(transaction, token)
        before = None
        while receipts := vault.list_records(IdempotencyRecord, tag=user.id, before=before, limit=1000):
            for receipt in receipts:
                transaction.delete(IdempotencyRecord, receipt.id, expires=vault.clock())
            before = receipts[-1].id
        transaction.add_audit_entry("account.erase", user.id)

    vault.run_transaction(caller.user.to_actor(), delete_records)
