"""Merging records, moving entries, and the admin's lists of records to check."""

from cervirisk.clinic.domain.fields import RecordId
from cervirisk.clinic.domain.forms import PatientReference
from cervirisk.clinic.services import duplicates, merging, suspect_records
from cervirisk.clinic.services.charts import evaluate_chart
from cervirisk.clinic.web.access import AdminActor, AdminWriter, StaffWriter
from cervirisk.clinic.web.pagination import CursorQuery, LimitQuery, Page, parse_offset
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router
from cervirisk.clinic.web.views import ChartView, build_chart_view

router = create_api_router("Staff")


@router.post("/patients/{patient_id}/merges")
def merge_patients(
    patient_id: RecordId, form: PatientReference, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """Merges the record in the body into the one in the path. Its id then leads to the merged record."""
    patient = merging.merge_patients(clinic, actor, patient_id, form.patient_id)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.delete("/patients/{patient_id}/merges/{merged_id}")
def undo_merge(
    patient_id: RecordId, merged_id: RecordId, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """Restores the record `merged_id`. Entries made since the merge stay in the record that is returned."""
    patient = merging.undo_merge(clinic, actor, patient_id, merged_id)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.post("/patients/{patient_id}/entries/{entry_id}/move")
def move_entry(
    patient_id: RecordId,
    entry_id: RecordId,
    form: PatientReference,
    clinic: CurrentClinic,
    actor: StaffWriter,
) -> ChartView:
    """Moves a result or an assessment to the patient in the body. Returns the chart that it has left."""
    patient = merging.move_entry(clinic, actor, patient_id, entry_id, form.patient_id)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.get("/duplicates")
def list_duplicates(
    clinic: CurrentClinic, actor: AdminActor, cursor: CursorQuery = None, limit: LimitQuery = 50
) -> Page[duplicates.DuplicatePair]:
    """Requires the admin role. A page searches 10,000 patients, so an empty one may have a `next`."""
    pairs, next_offset = duplicates.list_duplicates(clinic, actor, offset=parse_offset(cursor), limit=limit)
    return Page(items=pairs, next=None if next_offset is None else f"{next_offset:x}")


@router.post("/patients/{patient_id}/distinct", status_code=204)
def mark_distinct(
    patient_id: RecordId, form: PatientReference, clinic: CurrentClinic, actor: AdminWriter
) -> None:
    """Requires the admin role. Records that two similar patients are different women."""
    duplicates.mark_distinct(clinic, actor, patient_id, form.patient_id)


@router.get("/suspect-records")
def list_suspect_records(
    clinic: CurrentClinic, actor: AdminActor, cursor: CursorQuery = None, limit: LimitQuery = 50
) -> Page[suspect_records.SuspectRecord]:
    """Requires the admin role. Records in which 0.1.0 may have joined two women. An empty page may have a `next`."""
    records, next_id = suspect_records.list_suspect_records(clinic, actor, before=cursor, limit=limit)
    return Page(items=records, next=next_id)


@router.delete("/suspect-records/{patient_id}", status_code=204)
def mark_reviewed(patient_id: RecordId, clinic: CurrentClinic, actor: AdminWriter) -> None:
    """Requires the admin role. Removes a record that has been checked from the list, and changes nothing else."""
    suspect_records.mark_reviewed(clinic, actor, patient_id)
