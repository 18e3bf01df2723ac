"""Records what an import changes in a patient record, and removes one import from it again."""

from typing import Any

from cervirisk.clinic.domain.closing import restore_closure
from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.entries import Assessment, ResultEntry
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.imports import FieldChange
from cervirisk.clinic.domain.patient import Patient, Reopening
from cervirisk.clinic.i18n.language import _

type Snapshot = dict[tuple[str, str], dict[str, Any]]
"""The JSON values that an import can change, by target and by the group in which they are restored."""

_DETAIL_GROUPS = (
    ("name",),
    ("number",),
    ("address",),
    ("birth_date", "birth_date_estimated"),
    ("phone", "phone_note", "other_phones"),
)
_ASSESSMENT_FIELDS = {"withdrawn", "origin"}


def take_snapshot(patient: Patient) -> Snapshot:
    details = patient.details.model_dump(mode="json")
    snapshot: Snapshot = {
        ("details", names[0]): {name: details[name] for name in names} for names in _DETAIL_GROUPS
    }
    snapshot["closure", ""] = {
        "closed": details["closed"],
        "closed_reason": details["closed_reason"],
        "reopening": patient.reopening and patient.reopening.model_dump(mode="json"),
    }
    snapshot["record", ""] = {"distinct_ids": list(patient.distinct_ids)}
    snapshot |= {(entry.id, ""): entry.model_dump(mode="json") for entry in patient.results}
    return snapshot | {
        (entry.id, ""): entry.model_dump(mode="json", include=_ASSESSMENT_FIELDS)
        for entry in patient.assessments
    }


def compare_snapshots(before: Snapshot, after: Snapshot) -> tuple[FieldChange, ...]:
    return tuple(
        FieldChange(key[0], values, after[key]) for key, values in before.items() if values != after[key]
    )


def list_initial_changes(patient: Patient) -> tuple[FieldChange, ...]:
    """Return the closure of a new record as a change, so that an undo which keeps the record reverts it."""
    if not (patient.details.closed or patient.reopening):
        return ()
    was = {"closed": False, "closed_reason": None, "reopening": None}
    return (FieldChange("closure", was, take_snapshot(patient)["closure", ""]),)


def _update_inherited_death(patient: Patient, changed_ids: set[str]) -> bool:
    """Recompute whether a merged record is closed as died, after the closures of `changed_ids` were reverted.

    Return whether `changed_ids` has `patient` or a record that was merged into it.
    """
    changed_sources = [
        merge for merge in patient.merges if _update_inherited_death(merge.source, changed_ids)
    ]
    if not patient.merges or not (changed_sources or patient.id in changed_ids):
        return patient.id in changed_ids
    details, first_merge = patient.details, patient.merges[0]
    if any("closed_reason" in item.now and item.at > first_merge.at for item in patient.corrections):
        return True
    if any(merge.source.details.closed_reason == "died" for merge in patient.merges):
        details.closed, details.closed_reason = True, "died"
    elif details.closed_reason != "died" or first_merge.details_before.closed_reason != "died":
        details.closed, details.closed_reason = False, None
    return True


def _revert_change(patient: Patient, change: FieldChange) -> None:
    if change.target == "record":
        patient.distinct_ids = change.was["distinct_ids"]
    elif change.target in ("details", "closure"):
        patient.details = PatientDetails.model_validate(patient.details.model_dump() | change.was)
        if change.target == "closure":
            patient.reopening = change.was["reopening"] and Reopening.model_validate(change.was["reopening"])
    else:
        patient.results = [
            ResultEntry.model_validate(change.was) if entry.id == change.target else entry
            for entry in patient.results
        ]
        patient.assessments = [
            entry.model_copy(update=change.was) if entry.id == change.target else entry
            for entry in patient.assessments
        ]


def _validate_no_dependent_import(patient: Patient, import_id: str) -> None:
    traces = patient.list_import_traces()
    own_traces = [trace for trace in traces if trace.import_id == import_id]
    own_ids = {entry.id for entry in (*patient.results, *patient.assessments) if entry.import_id == import_id}
    own_ids |= {row.key for trace in own_traces for row in trace.rows}
    own_ids |= {change.target for trace in own_traces for change in trace.changes} - {"record"}
    for trace in traces:
        used_ids = {*trace.replaced_keys, *(change.target for change in trace.changes)}
        used_ids |= {entry_id for row in trace.rows for entry_id in row.entry_ids}
        if trace.import_id > import_id and not own_ids.isdisjoint(used_ids):
            raise ApiError(
                409,
                "import_superseded",
                _("A later import has changed some of these rows. Undo that one first."),
            )


def remove_import(patient: Patient, import_id: str) -> bool:
    """Undo the import in `patient`, keeping what staff have entered or corrected since.

    Return whether the record should be deleted: the import registered her, and nothing else is known about her.
    """
    _validate_no_dependent_import(patient, import_id)
    birth_year = str(patient.estimate_birth_date().year)
    is_registration = False
    kept_targets, reopened_ids = set(), set()
    for record in (patient, *patient.list_merged_records()):
        for trace in [trace for trace in record.imports if trace.import_id == import_id]:
            record.imports.remove(trace)
            record.corrections = [
                item for item in record.corrections if record is patient or item.import_id != import_id
            ]
            snapshots = {record.id: take_snapshot(record), patient.id: take_snapshot(patient)}
            for change in trace.changes:
                owner = record if change.target in ("details", "closure", "record") else patient
                if change.target not in trace.confirmed_ids and any(
                    key[0] == change.target and values == change.now
                    for key, values in snapshots[owner.id].items()
                ):
                    _revert_change(owner, change)
                    if change.target == "closure" and change.now["closed_reason"] == "died":
                        reopened_ids.add(owner.id)
                else:
                    kept_targets.add(change.target)
            if trace.is_registration and record is patient:
                is_registration = True
            elif trace.is_registration and not record.details.birth_date:  # its assessments are about to go
                record.details.birth_date, record.details.birth_date_estimated = birth_year, True
    _remove_entries(patient, import_id, kept_targets - {"details"})
    _update_inherited_death(patient, reopened_ids)
    restore_closure(patient)
    if is_registration and patient.imports:
        patient.imports[0].is_registration = True
    elif is_registration and not (
        patient.results
        or patient.assessments
        or patient.recall_entries
        or patient.corrections
        or patient.merges
    ):
        return True
    if not patient.details.birth_date and not patient.assessments:
        patient.details.birth_date, patient.details.birth_date_estimated = birth_year, True
    return False


def _remove_entries(patient: Patient, import_id: str, kept_targets: set[str]) -> None:
    corrected_ids = {
        item.entry for item in patient.corrections if not item.import_id and "patient_id" not in item.now
    }
    entries: list[ResultEntry | Assessment] = [*patient.results, *patient.assessments]
    removed_ids = set()
    for entry in entries:
        if entry.import_id == import_id and (entry.withdrawn or entry.id not in corrected_ids):
            removed_ids.add(entry.id)
    patient.results = [entry for entry in patient.results if entry.id not in removed_ids]
    patient.assessments = [entry for entry in patient.assessments if entry.id not in removed_ids]
    patient.corrections = [
        item
        for item in patient.corrections
        if item.entry not in removed_ids and (item.import_id != import_id or item.entry in kept_targets)
    ]
