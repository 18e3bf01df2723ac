"""Resolves the id of a patient whose record was merged into another."""

from cervirisk.clinic.domain.errors import ApiError, build_not_found_error
from cervirisk.clinic.domain.patient import Patient, PatientRedirect
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault


def require_patient(source: Transaction | Vault, patient_id: str) -> Patient:
    """Load the record that `patient_id` leads to, whose own id may differ. Raise the 404 error if there is none."""
    visited_ids = set()
    while not (patient := source.get(Patient, patient_id)):
        if patient_id in visited_ids:  # only concurrent merges and undos can produce a cycle of reads
            raise build_not_found_error()
        visited_ids.add(patient_id)
        patient_id = source.require(PatientRedirect, patient_id).target_id
    return patient


def find_patient(vault: Vault, patient_id: str) -> Patient | None:
    """Return the record that `patient_id` leads to, or None if there is none."""
    try:
        return require_patient(vault, patient_id)
    except ApiError:
        return None
