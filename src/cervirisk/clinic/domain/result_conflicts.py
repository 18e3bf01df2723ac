"""Adds a result that may contradict another of the same test and day."""

from cervirisk.clinic.domain.corrections import apply_amendment
from cervirisk.clinic.domain.entries import ResultEntry
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.forms import Amendment, ConflictChoice
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recording import add_result
from cervirisk.clinic.domain.results import ResultFields
from cervirisk.clinic.domain.samples import find_contradictions
from cervirisk.clinic.i18n.language import _

_WITHDRAWAL = Amendment(was={"withdrawn": False}, now={"withdrawn": True})
_REPORTED_FIELDS = {"id", "by", *ResultFields.model_fields}


def add_checked_result(patient: Patient, entry: ResultEntry, on_conflict: ConflictChoice) -> ResultEntry:
    """Add `entry` as `add_result` does. `on_conflict` decides what happens to the results that it contradicts."""
    saved_entry = add_result(patient, entry)  # first, since it normalizes the date
    contradictions = find_contradictions(patient.get_active_results(), entry)
    if contradictions and on_conflict == "ask":
        details = [other.model_dump(mode="json", include=_REPORTED_FIELDS) for other in contradictions]
        message = _("This test already has the opposite result on that day. Which is right?")
        raise ApiError(409, "conflicting_result", message, details)
    if on_conflict == "replace":
        for other in contradictions:
            apply_amendment(patient, other, _WITHDRAWAL, author=entry.by, now=entry.recorded)
    return saved_entry
