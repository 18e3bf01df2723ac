"""Records and withdraws calls, appointments and consents. Each write is one audited transaction."""

from collections.abc import Callable
from typing import Any

from cervirisk.clinic.domain import recall
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recall_entries import NewAppointment, NewCall, NewTextConsent, RecallEntry
from cervirisk.clinic.domain.summary import summarize_patient
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.patients import reload_patient
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.vault import Transaction

type RecallForm = NewCall | NewAppointment | NewTextConsent

_KIND_BY_FORM_TYPE = {NewCall: "call", NewAppointment: "appointment", NewTextConsent: "text_consent"}


def record_recall_entry(clinic: Clinic, actor: Actor, patient_id: str, form: RecallForm) -> Patient:
    """Add the entry that `form` describes, and return the updated patient."""
    kind = _KIND_BY_FORM_TYPE[type(form)]

    def add_entry(patient: Patient) -> None:
        now = clinic.vault.get_local_time()
        summary = summarize_patient(patient, now.date(), clinic.programme)
        values: dict[str, Any] = form.model_dump() | {
            "kind": kind,
            "reason": summary.reason,
            "recorded": now,
            "by": actor.name,
        }
        phone = values.pop("phone", None)
        recall.add_recall_entry(
            patient, RecallEntry.model_validate(values), phone, is_referred=summary.is_referred
        )

    return _update_patient(clinic, actor, patient_id, f"{kind}.add", add_entry)


def withdraw_recall_entry(clinic: Clinic, actor: Actor, patient_id: str, entry_id: str) -> Patient:
    """Undo a call, an appointment or a consent, and return the updated patient."""

    def withdraw_entry(patient: Patient) -> None:
        recall.withdraw_recall_entry(patient, entry_id, author=actor.name, now=clinic.vault.get_local_time())

    return _update_patient(clinic, actor, patient_id, "recall.withdraw", withdraw_entry)


def _update_patient(
    clinic: Clinic, actor: Actor, patient_id: str, action: str, update: Callable[[Patient], None]
) -> Patient:
    def write_patient(transaction: Transaction) -> None:
        patient = require_patient(transaction, patient_id)
        was_closed = patient.details.closed
        update(patient)
        clinic.save_patient(transaction, patient)
        changes = ["closed"] if patient.details.closed != was_closed else []
        transaction.add_audit_entry(action, patient.id, changes=changes)

    clinic.models.refresh()
    is_repeated = clinic.vault.is_repeated_request(actor)
    clinic.vault.run_transaction(actor, write_patient)
    return reload_patient(clinic, actor, patient_id, is_repeated=is_repeated)
