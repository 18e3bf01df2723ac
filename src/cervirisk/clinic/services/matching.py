"""Finds the registered patients whom a typed woman may be, and keeps each record number to one woman."""

from collections.abc import Mapping
from datetime import date
from typing import Any, Self

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.ages import compute_age, compute_latest_birth_date
from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.forms import MatchQuery
from cervirisk.clinic.domain.identity import build_identity
from cervirisk.clinic.domain.matcher import MatchVerdict
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.search import select_namesakes
from cervirisk.clinic.domain.summary import read_details
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import IDENTITIES_LOCK, Clinic
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction

_MAX_CANDIDATES_SHOWN = 5


class CandidateView(PatientDetails):
    """A registered patient, with enough to tell her from a namesake."""

    id: str
    age: int
    last_contact: date
    reasons: list[str] = Field(
        description="What agrees: name, similar_name, birth_date, age, phone, number or address."
    )

    @classmethod
    def from_summary(cls, row: Mapping[str, Any], today: date, reasons: tuple[str, ...] = ()) -> Self:
        return cls(
            **vars(read_details(row)),
            id=row["id"],
            age=compute_age(row["born"], today),
            last_contact=row["last_contact"],
            reasons=list(reasons),
        )


class MatchView(BaseModel):
    verdict: MatchVerdict
    items: list[CandidateView] = Field(description="The likeliest first.")


def find_matches(clinic: Clinic, actor: Actor, query: MatchQuery) -> MatchView:
    """Return the patients whom `query` may denote, and audit that they were shown."""
    today = clinic.vault.get_current_date()
    born = compute_latest_birth_date(query.age, today) if query.age else None
    identity = build_identity(query, born)
    result = clinic.patient_index.match(identity)
    reasons_by_id = {candidate.patient_id: candidate.reasons for candidate in result.candidates}
    if not identity.birth_ordinal:
        namesakes = select_namesakes(clinic.patient_index.load_table(), query.name)
        for patient_id in namesakes["id"].head(_MAX_CANDIDATES_SHOWN):
            reasons_by_id.setdefault(patient_id, ("similar_name",))
    items = _show_candidates(clinic, actor, reasons_by_id)
    return MatchView(verdict="possible" if items and not result.candidates else result.verdict, items=items)


def reject_duplicates(clinic: Clinic, transaction: Transaction, patient: Patient) -> None:
    """Raise `ApiError` with the details of any patients whom the new `patient` may be."""
    transaction.claim_lock(IDENTITIES_LOCK)
    result = clinic.patient_index.match(build_identity(patient.details, patient.estimate_birth_date()))
    if result.candidates:
        reasons_by_id = {candidate.patient_id: candidate.reasons for candidate in result.candidates}
        message = _("She may already be registered. Check these patients first.")
        raise _build_match_error(clinic, transaction.actor, "likely_duplicate", message, reasons_by_id)


def validate_number(clinic: Clinic, transaction: Transaction, patient: Patient) -> None:
    """Raise `ApiError` if another patient has the record number of `patient`."""
    if not patient.details.number:
        return
    transaction.claim_lock(IDENTITIES_LOCK)
    holder_ids = clinic.patient_index.find_number_holders(patient.details.number)
    if reasons_by_id := {holder_id: ("number",) for holder_id in holder_ids if holder_id != patient.id}:
        message = _("Another patient has this record number. Correct it, or merge the two records.")
        raise _build_match_error(clinic, transaction.actor, "number_in_use", message, reasons_by_id)


def _build_match_error(
    clinic: Clinic, actor: Actor, code: str, message: str, reasons_by_id: Mapping[str, tuple[str, ...]]
) -> ApiError:
    candidates = _show_candidates(clinic, actor, reasons_by_id)
    return ApiError(409, code, message, [candidate.model_dump(mode="json") for candidate in candidates])


def _show_candidates(
    clinic: Clinic, actor: Actor, reasons_by_id: Mapping[str, tuple[str, ...]]
) -> list[CandidateView]:
    """Return the first few patients in `reasons_by_id`, and audit that they were shown."""
    rows = clinic.patient_index.get_rows(list(reasons_by_id)[:_MAX_CANDIDATES_SHOWN])
    if rows:
        clinic.vault.audit_read(actor, "patient.duplicates", *rows)
    today = clinic.vault.get_current_date()
    return [CandidateView.from_summary(row, today, reasons_by_id[row["id"]]) for row in rows.values()]
