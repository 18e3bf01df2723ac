"""The admin's list of records in which version 0.1.0 may have joined two women.

It kept no copy of the rows that it joined, so the evidence is indirect, and a join can leave none.
"""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from cervirisk.clinic.domain.ages import compute_age
from cervirisk.clinic.domain.entries import Assessment, ResultEntry
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.legacy import compute_legacy_ids
from cervirisk.clinic.services.matching import CandidateView
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.records import AuditEntry
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

_PATIENTS_PER_PAGE = 2000
_MAX_AUDIT_ENTRIES = 10_000
_AGE_OFFSETS = (0, -1, 1, -2, 2, -3, 3)

type Suspicion = Literal[
    "other_name", "vowel_signs", "opposite_results", "two_ages", "hiv_reversed", "fewer_pregnancies"
]


class SuspectRecord(CandidateView):
    suspicions: list[Suspicion]


def list_suspect_records(
    clinic: Clinic, actor: Actor, *, before: str | None, limit: int
) -> tuple[list[SuspectRecord], str | None]:
    """Search the patients with ids below `before`. Return up to `limit`, and the id at which to continue or None."""
    patients = clinic.vault.list_records(Patient, before=before, limit=_PATIENTS_PER_PAGE)
    next_id = patients[-1].id if len(patients) == _PATIENTS_PER_PAGE else None
    suspicions_by_id = {}
    for patient in patients:
        if suspicions := list(_find_suspicions(clinic.vault, patient)):
            suspicions_by_id[patient.id] = suspicions
        if len(suspicions_by_id) == limit:
            next_id = patient.id
            break
    rows = clinic.patient_index.get_rows(list(suspicions_by_id))
    clinic.vault.audit_read(actor, "patient.suspects", *rows)
    today = clinic.vault.get_current_date()
    records = [
        SuspectRecord(**vars(CandidateView.from_summary(row, today)), suspicions=suspicions_by_id[patient_id])
        for patient_id, row in rows.items()
    ]
    return records, next_id


def mark_reviewed(clinic: Clinic, actor: Actor, patient_id: str) -> None:
    """Record that an admin has checked the record, which removes it from the list."""

    def write_patient(transaction: Transaction) -> None:
        patient = require_patient(transaction, patient_id)
        patient.is_reviewed = True
        transaction.put(patient)
        transaction.add_audit_entry("patient.review", patient.id)

    clinic.vault.run_transaction(actor, write_patient)


def _find_suspicions(vault: Vault, patient: Patient) -> Iterator[Suspicion]:
    merged_ids = {entry_id for merge in patient.merges for entry_id in merge.entry_ids}

    def is_legacy(entry: Assessment | ResultEntry) -> bool:
        return entry.order is None and entry.id not in merged_ids  # only 0.1.0 stored no order

    visits = list(filter(is_legacy, patient.get_active_assessments()))
    results = list(filter(is_legacy, patient.get_active_results()))
    if patient.is_reviewed or len(visits) + len(results) < 2:
        return
    details = patient.list_detail_versions()[-1]
    if (
        details.number
        and not _matches_first_row(vault, patient)
        and _was_registered_by_import(vault, patient)
    ):
        yield "other_name"
    days = {visit.date for visit in visits} | {entry.exact_day for entry in results if not entry.told_at}
    if _has_vowel_signs(details.name) and not details.number and len(days) > 1:
        yield "vowel_signs"
    outcomes = {(entry.kind, entry.exact_day, entry.result) for entry in results if entry.exact_day}
    if any(result == "positive" and (kind, day, "negative") in outcomes for kind, day, result in outcomes):
        yield "opposite_results"
    if any(_have_different_ages(*pair) for pair in pairwise(visits)):
        yield "two_ages"
    if _has_decreased(visits, "hiv"):
        yield "hiv_reversed"
    if _has_decreased(visits, "pregnancies"):
        yield "fewer_pregnancies"


def _matches_first_row(vault: Vault, patient: Patient) -> bool:
    """Return whether her id derives from her own name. An import took the id from one row and the name from another."""
    details = patient.list_detail_versions()[-1]
    return any(
        patient.id in compute_legacy_ids(vault.secrets, name, number, birth)
        for birth in _list_possible_births(patient, details.birth_date)
        for name, number in (
            (details.name, details.number),
            (details.name, ""),
            (details.number, details.number),
        )
    )


def _list_possible_births(patient: Patient, birth_date: str | None) -> Iterator[str]:
    """Yield the values of `birth` that her first row may have had, the likeliest first."""
    if birth_date:
        yield birth_date
    for visit in patient.assessments:
        yield from (f"{visit.answers['age']} {day}" for day in (visit.date, None))
    born = patient.estimate_birth_date()
    for day in {patient.registered, *(entry.exact_day for entry in patient.results if entry.exact_day)}:
        for offset in _AGE_OFFSETS:
            yield from (f"{float(compute_age(born, day) + offset)} {row_day}" for row_day in (day, None))


def _was_registered_by_import(vault: Vault, patient: Patient) -> bool:
    first_time = min(entry.recorded for entry in (*patient.assessments, *patient.results))
    if any(visit.origin is None and visit.recorded == first_time for visit in patient.assessments):
        return False
    audit_entries = vault.list_records(AuditEntry, tag=patient.id, limit=_MAX_AUDIT_ENTRIES)
    return not any(entry.action == "patient.add" for entry in audit_entries)


def _has_vowel_signs(name: str) -> bool:
    """Return whether `name` has marks that are not accents. 0.1.0 compared names without them."""
    return any(character > "\u036f" and unicodedata.category(character)[0] == "M" for character in name)


def _have_different_ages(visit: Assessment, later_visit: Assessment) -> bool:
    elapsed_years = (later_visit.date - visit.date).days / 365.25
    difference = abs(later_visit.answers["age"] - visit.answers["age"] - elapsed_years)
    return difference >= (1 if visit.date == later_visit.date else 2)


def _has_decreased(visits: list[Assessment], name: str) -> bool:
    values = [visit.answers[name] for visit in visits if name in visit.answers]
    return values != sorted(values)
