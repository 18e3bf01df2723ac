"""Merges two patients' records, undoes a merge, and moves an entry. Each is one audited transaction."""

from collections.abc import Callable

from cervirisk.clinic.domain import merging
from cervirisk.clinic.domain.corrections import find_entry
from cervirisk.clinic.domain.patient import Patient, PatientRedirect
from cervirisk.clinic.domain.summary import PatientSummary
from cervirisk.clinic.services.clinic import IDENTITIES_LOCK, Clinic
from cervirisk.clinic.services.patients import reload_patient
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction


def merge_patients(clinic: Clinic, actor: Actor, target_id: str, source_id: str) -> Patient:
    """Merge the record `source_id` into `target_id`, to which its id then leads."""

    def write_merge(transaction: Transaction, target: Patient) -> None:
        source = require_patient(transaction, source_id)
        merging.merge_records(target, source, author=actor.name, now=clinic.vault.get_local_time())
        transaction.delete(Patient, source.id)
        transaction.delete(PatientSummary, source.id)
        transaction.put(PatientRedirect(id=source.id, target_id=target.id), overwrite=True)
        transaction.add_audit_entry("patient.merge", target.id)
        transaction.add_audit_entry("patient.merge_into", source.id)

    return _update_patient(clinic, actor, target_id, write_merge)


def undo_merge(clinic: Clinic, actor: Actor, target_id: str, source_id: str) -> Patient:
    """Restore the record `source_id`, which was merged into `target_id`, and return what remains of the latter."""

    def write_separation(transaction: Transaction, target: Patient) -> None:
        source = merging.separate_record(target, source_id)
        transaction.delete(PatientRedirect, source.id)
        clinic.save_patient(transaction, source)
        for record in (target, source):
            transaction.add_audit_entry("patient.unmerge", record.id)

    return _update_patient(clinic, actor, target_id, write_separation)


def move_entry(clinic: Clinic, actor: Actor, source_id: str, entry_id: str, target_id: str) -> Patient:
    """Move a result or an assessment to the patient `target_id`, and return the patient who had it."""

    def write_move(transaction: Transaction, source: Patient) -> None:
        target = require_patient(transaction, target_id)
        entry = find_entry(source, entry_id)
        merging.move_entry(source, target, entry, author=actor.name, now=clinic.vault.get_local_time())
        clinic.save_patient(transaction, target)
        for record in (source, target):
            transaction.add_audit_entry("entry.move", record.id)

    return _update_patient(clinic, actor, source_id, write_move)


def _update_patient(
    clinic: Clinic, actor: Actor, patient_id: str, update: Callable[[Transaction, Patient], None]
) -> Patient:
    def write_patient(transaction: Transaction) -> None:
        patient = require_patient(transaction, patient_id)
        update(transaction, patient)
        clinic.save_patient(transaction, patient)
        transaction.touch_lock(IDENTITIES_LOCK)

    clinic.models.refresh()
    is_repeated = clinic.vault.is_repeated_request(actor)
    clinic.vault.run_transaction(actor, write_patient)
    return reload_patient(clinic, actor, patient_id, is_repeated=is_repeated)
