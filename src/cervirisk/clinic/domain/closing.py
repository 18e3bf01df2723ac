"""When a closed record returns to the lists, and when it leaves them again."""

from cervirisk.clinic.domain.entries import RecordEntry
from cervirisk.clinic.domain.patient import Patient, Reopening


def reopen_record(patient: Patient, entry: RecordEntry) -> None:
    """Return `patient` to the lists because of `entry`, unless she has died.

    Every path that adds or restores an abnormal result or an assessment must call this.
    """
    details = patient.details
    if details.closed_reason == "died":
        return
    if details.closed:
        patient.reopening = Reopening(closed_reason=details.closed_reason)
        details.closed, details.closed_reason = False, None
    if patient.reopening and entry.id not in patient.reopening.entry_ids:
        patient.reopening.entry_ids.append(entry.id)


def restore_closure(patient: Patient) -> None:
    """Close the record again if every entry that reopened it has been withdrawn, corrected or removed."""
    if not patient.reopening:
        return
    active_ids = {entry.id for entry in patient.list_reopening_entries()}
    if active_ids.isdisjoint(patient.reopening.entry_ids):
        patient.details.closed, patient.details.closed_reason = True, patient.reopening.closed_reason
        patient.reopening = None
