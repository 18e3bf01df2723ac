"""Patients' charts, results and corrections."""

from cervirisk.clinic.domain.fields import RecordId
from cervirisk.clinic.domain.forms import Amendment, MatchQuery, NewPatient, NewResult, TypedDetails
from cervirisk.clinic.services import erasure, matching, patients
from cervirisk.clinic.services.charts import evaluate_chart
from cervirisk.clinic.web.access import AdminWriter, StaffActor, StaffWriter
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router
from cervirisk.clinic.web.views import ChartView, build_chart_view

router = create_api_router("Staff")


@router.post("/patients", status_code=201)
def register_patient(form: NewPatient, clinic: CurrentClinic, actor: StaffWriter) -> ChartView:
    """Responds with 409 and the similar patients if the new one may be a duplicate."""
    patient = patients.register_patient(clinic, actor, form)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.post("/patients/matches")
def find_matches(form: MatchQuery, clinic: CurrentClinic, actor: StaffActor) -> matching.MatchView:
    """The registered patients whom a woman may be. Nothing is stored, so it can be called as a name is typed."""
    return matching.find_matches(clinic, actor, form)


@router.post("/patients/{patient_id}/details")
def confirm_identity(
    patient_id: RecordId, form: TypedDetails, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """Fills her blanks from newly typed details. Responds with 409 and the differences unless `accept` is sent."""
    patient = patients.confirm_identity(clinic, actor, patient_id, form)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.get("/patients/{patient_id}")
def read_patient(patient_id: RecordId, clinic: CurrentClinic, actor: StaffActor) -> ChartView:
    patient = patients.read_patient(clinic, actor, patient_id)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.patch("/patients/{patient_id}")
def correct_details(
    patient_id: RecordId, form: Amendment, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """Fields: those of a registration. Responds with 409 if another patient has the record number."""
    patient = patients.correct_details(clinic, actor, patient_id, form)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.delete("/patients/{patient_id}", status_code=204)
def erase_patient(patient_id: RecordId, clinic: CurrentClinic, actor: AdminWriter) -> None:
    """Requires the admin role."""
    erasure.erase_patient(clinic, actor, patient_id)


@router.post("/patients/{patient_id}/results", status_code=201)
def record_result(
    patient_id: RecordId, form: NewResult, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """Returns the chart, with the updated next step."""
    patient = patients.record_result(clinic, actor, patient_id, form)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.patch("/patients/{patient_id}/entries/{entry_id}")
def correct_entry(
    patient_id: RecordId, entry_id: RecordId, form: Amendment, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """Fields of a result: kind, date, result, types, grade, method, finding, remark and withdrawn.

    An assessment can only be withdrawn.
    """
    patient = patients.correct_entry(clinic, actor, patient_id, entry_id, form)
    return build_chart_view(evaluate_chart(clinic, patient))
