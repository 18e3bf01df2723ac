"""Records a batch of laboratory results against their pending samples, in one transaction."""

from pydantic import ValidationError

from cervirisk.clinic.domain.entries import ResultEntry
from cervirisk.clinic.domain.errors import ApiError, build_validation_error
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.results import infer_positive_result, normalize_result_fields
from cervirisk.clinic.domain.samples import SampleBatch, SampleResult, find_replacements
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.patients import add_audited_result
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.vault import Transaction
from cervirisk.vocabulary.dates import PartialDate


def record_sample_results(clinic: Clinic, actor: Actor, batch: SampleBatch) -> int:
    """Record every item of `batch` or none, and return their number. An error's details have the item's `index`."""

    def write_results(transaction: Transaction) -> int:
        patients: dict[str, Patient] = {}
        for index, item in enumerate(batch.items):
            try:
                patient = require_patient(transaction, item.patient_id)
                patient = patients.setdefault(patient.id, patient)
                entry = _build_entry(clinic, actor, patient, item)
                add_audited_result(clinic, transaction, patient, entry, item.on_conflict)
            except ApiError as error:
                error.details = [{**detail, "index": index} for detail in error.details or [{}]]
                raise
        for patient in patients.values():
            clinic.save_patient(transaction, patient)
        return len(batch.items)

    clinic.models.refresh()
    return clinic.vault.run_transaction(actor, write_results)


def _build_entry(clinic: Clinic, actor: Actor, patient: Patient, item: SampleResult) -> ResultEntry:
    sample = next((entry for entry in patient.get_active_results() if entry.id == item.sample_id), None)
    if sample is None or sample.result != "pending":
        raise ApiError(
            409, "sample_changed", _("This sample has been corrected or withdrawn. Check her chart.")
        )
    sample_date = sample.date or PartialDate.from_date(sample.recorded.date())
    replacement_id = find_replacements(patient).get(sample.id)
    # A result of the same date is merged or raises a conflict. One of another date would count as a second test.
    if any(other.id == replacement_id and other.date != sample_date for other in patient.results):
        raise ApiError(409, "sample_changed", _("This sample already has a result. Check her chart."))
    entry = ResultEntry(
        kind=sample.kind,
        date=sample_date,
        result=item.result,
        types=tuple(item.types),
        grade=item.grade,
        remark=item.remark or sample.remark,
        recorded=clinic.vault.get_local_time(),
        by=actor.name,
    )
    infer_positive_result(entry)
    try:
        normalize_result_fields(entry)
    except ValidationError as error:
        raise build_validation_error(error.errors()) from None
    except ValueError as error:
        raise ApiError(422, "invalid", str(error)) from None
    return entry
