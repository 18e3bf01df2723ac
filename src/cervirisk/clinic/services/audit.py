"""Reads and filters the audit log. Names are looked up as it is read, so the log never stores a patient's."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.errors import build_field_error
from cervirisk.clinic.domain.patient import PatientRedirect
from cervirisk.clinic.domain.results import ResultFields
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.accounts.users import User
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.redirects import find_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.contract import EncryptedRecord
from cervirisk.clinic.stores.records import AuditEntry, format_audit_id_prefix
from cervirisk.clinic.stores.vault import Vault

MAX_RECORD_IDS_PER_ENTRY = 500
MAX_SCANNED_ENTRIES = 100_000
"""Entries are encrypted, so a filter reads each one. A request stops here, and returns a cursor."""
_MAX_SUBJECTS_PER_ENTRY = 3
_SCAN_BATCH_SIZE = 1000


@dataclass(frozen=True)
class AuditFilter:
    """The conditions that an entry must meet. Both days are included, and are in the clinic's time zone."""

    record_id: str | None = None
    user_id: str | None = None
    first_day: date | None = None
    last_day: date | None = None


class AuditSubject(BaseModel):
    id: str
    type: Literal["patient", "account", "model", "unknown"] = Field(
        description="Unknown is an erased record, an offline entry or a woman's own account."
    )
    name: str | None = None
    number: str | None = None


class NamedAuditEntry(AuditEntry):
    record_count: int
    subjects: list[AuditSubject] = Field(
        description="Up to three of `records`, any that was asked for first."
    )
    entry_kind: str | None = Field(
        default=None, description="The kind of the result that was added or changed."
    )
    entry_date: str | None = None


@dataclass(frozen=True)
class AuditPage:
    entries: list[NamedAuditEntry]
    next_cursor: str | None


def read_audit_log(
    clinic: Clinic, actor: Actor, audit_filter: AuditFilter, *, before: str | None, limit: int
) -> AuditPage:
    """Return up to `limit` entries, newest first. The read is itself audited, with the patients that it names."""
    if (audit_filter.first_day or date.min) > (audit_filter.last_day or date.max):
        raise build_field_error("from", _("The first day must not be after the last."))
    record_ids = (
        _list_equivalent_ids(clinic.vault, audit_filter.record_id) if audit_filter.record_id else set()
    )
    entries, next_cursor = _find_entries(clinic.vault, audit_filter, record_ids, before, limit)
    for entry in entries:
        entry.records.sort(key=lambda record_id: record_id not in record_ids)
    subjects = _resolve_subjects(
        clinic, {record_id for entry in entries for record_id in entry.records[:_MAX_SUBJECTS_PER_ENTRY]}
    )
    named_entries = [_build_named_entry(clinic.vault, entry, subjects) for entry in entries]
    patient_ids = {subject.id for subject in subjects.values() if subject.type == "patient"}
    clinic.vault.audit_read(actor, "audit.read", *sorted(patient_ids))
    return AuditPage(named_entries, next_cursor)


def _list_equivalent_ids(vault: Vault, record_id: str) -> set[str]:
    """Return `record_id` and, for a patient, the ids of every record that is merged with hers."""
    if patient := find_patient(vault, record_id):
        return {patient.id, *(record.id for record in patient.list_merged_records())}
    return {record_id}


def _format_day_boundary(vault: Vault, day: date) -> str:
    """Return the id below which every entry from before `day` sorts."""
    midnight = datetime.combine(day, time.min, vault.time_zone).astimezone(UTC)
    return format_audit_id_prefix(int(midnight.timestamp()) * 1_000_000_000)


def _iterate_records(vault: Vault, before: str | None, first_batch_size: int) -> Iterator[EncryptedRecord]:
    batch_size = first_batch_size
    while batch := vault.store.list_records(AuditEntry.KIND, before=before, limit=batch_size):
        yield from batch
        before, batch_size = batch[-1].id, _SCAN_BATCH_SIZE


def _find_entries(
    vault: Vault, audit_filter: AuditFilter, record_ids: set[str], before: str | None, limit: int
) -> tuple[list[AuditEntry], str | None]:
    """Return the matching entries, and the cursor from which to continue. An entry's id begins with its time."""
    lowest_id = _format_day_boundary(vault, audit_filter.first_day) if audit_filter.first_day else ""
    if audit_filter.last_day:
        end_id = _format_day_boundary(vault, audit_filter.last_day + timedelta(days=1))
        before = min(before or end_id, end_id)
    search_terms = [term.encode() for term in record_ids or [audit_filter.user_id or ""]]
    entries: list[AuditEntry] = []
    for scanned_count, record in enumerate(_iterate_records(vault, before, limit + 1)):
        if record.id < lowest_id:
            break
        if scanned_count == MAX_SCANNED_ENTRIES:
            return entries, before
        body = vault.decrypt_body(record)
        if any(term in body for term in search_terms):  # parsing costs more than decryption
            entry = AuditEntry.model_validate_json(body)
            if audit_filter.user_id in (None, entry.user) and (
                not record_ids or record_ids & set(entry.records)
            ):
                if len(entries) == limit:
                    return entries, before
                entries.append(entry)
        before = record.id
    return entries, None


def _resolve_subjects(clinic: Clinic, record_ids: set[str]) -> dict[str, AuditSubject]:
    subjects = {
        patient_id: AuditSubject(id=patient_id, type="patient", name=row["name"], number=row["number"])
        for patient_id, row in clinic.patient_index.get_rows(list(record_ids)).items()
    }
    model_names = {model.id: model.name for model in clinic.models.list_models()}
    for record_id in record_ids - subjects.keys():
        subject = AuditSubject(id=record_id, type="unknown")
        if record_id in model_names:
            subject = AuditSubject(id=record_id, type="model", name=model_names[record_id])
        elif (user := clinic.vault.get(User, record_id)) and user.role != "woman":
            subject = AuditSubject(id=record_id, type="account", name=user.name)
        elif clinic.vault.get(PatientRedirect, record_id) and (
            patient := find_patient(clinic.vault, record_id)
        ):
            details = patient.details
            subject = AuditSubject(id=patient.id, type="patient", name=details.name, number=details.number)
        subjects[record_id] = subject
    return subjects


def _find_result(vault: Vault, entry: AuditEntry) -> ResultFields | None:
    if not entry.entry_id or not (patient := find_patient(vault, entry.records[0])):
        return None
    return next((result for result in patient.results if result.id == entry.entry_id), None)


def _build_named_entry(vault: Vault, entry: AuditEntry, subjects: dict[str, AuditSubject]) -> NamedAuditEntry:
    result = _find_result(vault, entry)
    values: dict[str, Any] = vars(entry) | {"records": entry.records[:MAX_RECORD_IDS_PER_ENTRY]}
    return NamedAuditEntry(
        **values,
        record_count=len(entry.records),
        subjects=[subjects[record_id] for record_id in entry.records[:_MAX_SUBJECTS_PER_ENTRY]],
        entry_kind=result.kind if result else None,
        entry_date=str(result.date) if result and result.date else None,
    )
