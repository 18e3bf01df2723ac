"""Saves a whole visit in one transaction: her registration, her answers, and her tests and treatment."""

from datetime import date

from cervirisk.clinic.domain.entries import ResultEntry
from cervirisk.clinic.domain.errors import build_field_error
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.visits import NewVisit
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.patients import add_assessment, add_audited_result, reload_patient
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction


def record_visit(clinic: Clinic, actor: Actor, form: NewVisit) -> Patient:
    """Record today's visit, and return the updated patient."""
    is_repeated = clinic.vault.is_repeated_request(actor)
    patient_id, *_entry_ids = save_visit(clinic, actor, form, clinic.vault.get_current_date())
    return reload_patient(clinic, actor, patient_id, is_repeated=is_repeated)


def save_visit(clinic: Clinic, actor: Actor, form: NewVisit, day: date) -> list[str]:
    """Commit `form`, with its assessment dated `day`. Its results' dates are in the clinic's time zone.

    Return the patient's id and then the entries' ids, as the idempotency record stores them.
    """

    def write_visit(transaction: Transaction) -> list[str]:
        entry_ids = []
        if form.assessment:
            patient, assessment = add_assessment(clinic, transaction, form.assessment, day)
            entry_ids.append(assessment.id)
        elif form.patient_id:
            patient = require_patient(transaction, form.patient_id)
        else:
            raise build_field_error("patient_id", _("Give either patient_id or patient."))
        for result in form.results:
            entry = ResultEntry(**vars(result), recorded=clinic.vault.get_local_time(), by=actor.name)
            entry_ids.append(add_audited_result(clinic, transaction, patient, entry, result.on_conflict))
        clinic.save_patient(transaction, patient)
        return [patient.id, *entry_ids]

    clinic.models.refresh()
    return clinic.vault.run_transaction(actor, write_visit)
