"""Calls, appointments, consent to text messages, and batches of laboratory results."""

from pydantic import BaseModel

from cervirisk.clinic.domain.fields import RecordId
from cervirisk.clinic.domain.recall_entries import NewAppointment, NewCall, NewTextConsent
from cervirisk.clinic.domain.samples import SampleBatch
from cervirisk.clinic.services import recall, samples
from cervirisk.clinic.services.charts import evaluate_chart
from cervirisk.clinic.web.access import StaffWriter
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router
from cervirisk.clinic.web.views import ChartView, build_chart_view

router = create_api_router("Staff")


class BatchReceipt(BaseModel):
    saved: int


@router.post("/patients/{patient_id}/calls", status_code=201)
def record_call(patient_id: RecordId, form: NewCall, clinic: CurrentClinic, actor: StaffWriter) -> ChartView:
    """Moved, died and declined close her record, unless she has an open referral."""
    return build_chart_view(
        evaluate_chart(clinic, recall.record_recall_entry(clinic, actor, patient_id, form))
    )


@router.post("/patients/{patient_id}/appointments", status_code=201)
def book_appointment(
    patient_id: RecordId, form: NewAppointment, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    return build_chart_view(
        evaluate_chart(clinic, recall.record_recall_entry(clinic, actor, patient_id, form))
    )


@router.post("/patients/{patient_id}/text-consents", status_code=201)
def record_text_consent(
    patient_id: RecordId, form: NewTextConsent, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """The consent covers one phone, and ends if that number is removed or is wrong."""
    return build_chart_view(
        evaluate_chart(clinic, recall.record_recall_entry(clinic, actor, patient_id, form))
    )


@router.delete("/patients/{patient_id}/recall-entries/{recall_entry_id}")
def withdraw_recall_entry(
    patient_id: RecordId, recall_entry_id: RecordId, clinic: CurrentClinic, actor: StaffWriter
) -> ChartView:
    """Undoes a call, an appointment or a consent, and any closure that it caused. It stays on her chart."""
    patient = recall.withdraw_recall_entry(clinic, actor, patient_id, recall_entry_id)
    return build_chart_view(evaluate_chart(clinic, patient))


@router.post("/samples/results", status_code=201)
def record_sample_results(form: SampleBatch, clinic: CurrentClinic, actor: StaffWriter) -> BatchReceipt:
    """Saves every item or none. An error's `details` have the `index` of the item that caused it."""
    return BatchReceipt(saved=samples.record_sample_results(clinic, actor, form))
