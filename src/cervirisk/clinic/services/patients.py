"""Staff operations on a patient record. Each write is one audited transaction."""

from collections.abc import Callable
from datetime import date, timedelta

from cervirisk.clinic.domain.corrections import apply_amendment, apply_typed_details, find_entry
from cervirisk.clinic.domain.details import PatientDetails, compare_details
from cervirisk.clinic.domain.entries import Assessment, Correction, ResultEntry, Visit
from cervirisk.clinic.domain.errors import ApiError, build_field_error
from cervirisk.clinic.domain.forms import (
    Amendment,
    ConflictChoice,
    NewAssessment,
    NewPatient,
    NewResult,
    Person,
    TypedDetails,
)
from cervirisk.clinic.domain.identifiers import is_same_number
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recording import add_visit, validate_capacity
from cervirisk.clinic.domain.result_conflicts import add_checked_result
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import IDENTITIES_LOCK, Clinic
from cervirisk.clinic.services.matching import reject_duplicates, validate_number
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction


def read_patient(clinic: Clinic, actor: Actor, patient_id: str) -> Patient:
    """Load a patient, and audit the read."""
    patient = require_patient(clinic.vault, patient_id)
    clinic.vault.audit_read(actor, "patient.read", patient.id)
    return patient


def reload_patient(clinic: Clinic, actor: Actor, patient_id: str, *, is_repeated: bool) -> Patient:
    """Load a patient after a write. A repeated request adds no audit entry itself, so it is audited as a read."""
    if is_repeated:
        return read_patient(clinic, actor, patient_id)
    return require_patient(clinic.vault, patient_id)


def register_patient(clinic: Clinic, actor: Actor, form: NewPatient) -> Patient:
    """Register a patient. Raise `ApiError` if she may be a duplicate, unless `form.not_a_duplicate` is set."""

    def write_patient(transaction: Transaction) -> str:
        patient = _create_patient(form, clinic.vault.get_current_date())
        if not form.not_a_duplicate:
            reject_duplicates(clinic, transaction, patient)
        validate_number(clinic, transaction, patient)
        clinic.save_patient(transaction, patient)
        transaction.add_audit_entry("patient.add", patient.id)
        return patient.id

    is_repeated = clinic.vault.is_repeated_request(actor)
    patient_id = clinic.vault.run_transaction(actor, write_patient)
    return reload_patient(clinic, actor, patient_id, is_repeated=is_repeated)


def record_result(clinic: Clinic, actor: Actor, patient_id: str, form: NewResult) -> Patient:
    """Record a result, and return the updated patient."""
    is_repeated = clinic.vault.is_repeated_request(actor)
    save_result(clinic, actor, patient_id, form)
    return reload_patient(clinic, actor, patient_id, is_repeated=is_repeated)


def correct_details(clinic: Clinic, actor: Actor, patient_id: str, amendment: Amendment) -> Patient:
    """Correct a patient's details, and return the updated patient."""

    def amend_details(patient: Patient) -> None:
        apply_amendment(
            patient, patient.details, amendment, author=actor.name, now=clinic.vault.get_local_time()
        )

    return _correct_record(clinic, actor, patient_id, amend_details)


def confirm_identity(clinic: Clinic, actor: Actor, patient_id: str, form: TypedDetails) -> Patient:
    """Add typed details to her record. Raise `ApiError` with the differences, unless `form.accept` decides them."""
    typed = form.typed.to_details()

    def add_details(patient: Patient) -> None:
        if form.accept is None and (changes := compare_details(patient.details, typed)[1]):
            differences = [
                {"field": name, "current": getattr(patient.details, name), "typed": value}
                for name, value in changes.items()
            ]
            raise ApiError(409, "details_differ", _("Some details differ from her record."), differences)
        now = clinic.vault.get_local_time()
        apply_typed_details(patient, typed, form.accept or (), author=actor.name, now=now)

    return _correct_record(clinic, actor, patient_id, add_details)


def correct_entry(
    clinic: Clinic, actor: Actor, patient_id: str, entry_id: str, amendment: Amendment
) -> Patient:
    """Correct a result, or withdraw or restore an assessment, and return the updated patient.

    `entry_id` may be prefixed with a patient's id, as the API's assessment ids are.
    """

    def amend_entry(patient: Patient) -> None:
        entry = find_entry(patient, entry_id)
        now = clinic.vault.get_local_time()
        for equal_entry in [entry, *patient.list_duplicates_of(entry)]:
            apply_amendment(patient, equal_entry, amendment, author=actor.name, now=now)

    return _correct_record(clinic, actor, patient_id, amend_entry)


def save_result(clinic: Clinic, actor: Actor, patient_id: str, form: NewResult) -> list[str]:
    """Commit a result. Return the patient's and the entry's ids, as the idempotency record stores them."""

    def write_result(transaction: Transaction) -> list[str]:
        patient = require_patient(transaction, patient_id)
        now = clinic.vault.get_local_time()
        may_be_from_today = not form.in_clinic_time and form.date.exact_day == now.date() - timedelta(days=1)
        entry = ResultEntry(**vars(form), recorded=now, by=actor.name, may_be_from_today=may_be_from_today)
        entry_id = add_audited_result(clinic, transaction, patient, entry, form.on_conflict)
        clinic.save_patient(transaction, patient)
        return [patient.id, entry_id]

    clinic.models.refresh()
    return clinic.vault.run_transaction(actor, write_result)


def add_audited_result(
    clinic: Clinic,
    transaction: Transaction,
    patient: Patient,
    entry: ResultEntry,
    on_conflict: ConflictChoice,
) -> str:
    """Add and audit `entry`, and return the id under which it is stored. The caller saves `patient`."""
    try:
        entry_id = add_checked_result(patient, entry, on_conflict).id
    except ApiError as error:
        if error.code == "conflicting_result":  # its details disclose a stored result
            clinic.vault.audit_read(transaction.actor, "patient.read", patient.id)
        raise
    transaction.add_audit_entry("result.add", patient.id, entry_id=entry_id)
    return entry_id


def save_assessment(clinic: Clinic, actor: Actor, form: NewAssessment, day: date) -> list[str]:
    """Commit an assessment dated `day`, registering `form.patient` if it is set.

    Return the patient's and the assessment's ids, as the idempotency record stores them.
    """

    def write_assessment(transaction: Transaction) -> list[str]:
        patient, assessment = add_assessment(clinic, transaction, form, day)
        clinic.save_patient(transaction, patient)
        return [patient.id, assessment.id]

    clinic.models.refresh()
    return clinic.vault.run_transaction(actor, write_assessment)


def add_assessment(
    clinic: Clinic, transaction: Transaction, form: NewAssessment, day: date
) -> tuple[Patient, Assessment]:
    """Add and audit an assessment of the patient that `form` identifies or registers. The caller saves her."""
    vault = clinic.vault
    if form.patient and not form.patient_id:
        patient = _create_patient(form.patient, day)
    elif form.patient_id:
        patient = require_patient(transaction, form.patient_id)
        if form.patient:
            _fill_details(clinic, transaction, patient, form.patient.to_details())
    else:
        raise build_field_error("patient_id", _("Give either patient_id or patient."))
    visit = Visit.from_check(form, day, recorded=vault.get_local_time(), by=transaction.actor.name)
    with RiskScorer(clinic.model) as scorer:
        assessment = add_visit(patient, visit, scorer, clinic.programme, today=vault.get_current_date())
    if not form.patient_id:
        if not form.not_a_duplicate:
            reject_duplicates(clinic, transaction, patient)
        validate_number(clinic, transaction, patient)
    transaction.add_audit_entry("assessment.add", patient.id)
    return patient, assessment


def _create_patient(person: Person, registration_date: date) -> Patient:
    return Patient(details=person.to_details(), registered=registration_date)


def _fill_details(clinic: Clinic, transaction: Transaction, patient: Patient, typed: PatientDetails) -> None:
    """Fill her blanks from `typed`. Nobody is asked, so a differing value is only noted among her corrections."""
    now, author, number = clinic.vault.get_local_time(), transaction.actor.name, patient.details.number
    apply_typed_details(patient, typed, (), author=author, now=now)
    if differences := compare_details(patient.details, typed)[1]:
        validate_capacity(patient.corrections)
        patient.corrections.append(
            Correction(at=now, by=author, entry="typed", was={}, now=differences, why="")
        )
    _claim_details(clinic, transaction, patient, number)


def _claim_details(clinic: Clinic, transaction: Transaction, patient: Patient, previous_number: str) -> None:
    """Call this after a change to her details. A number that 0.1.0 let two women share blocks no other change."""
    if not is_same_number(patient.details.number, previous_number):
        validate_number(clinic, transaction, patient)
    transaction.touch_lock(IDENTITIES_LOCK)


def _audit_corrections(transaction: Transaction, patient_id: str, corrections: list[Correction]) -> None:
    """Audit the names of the changed fields. Their values are health data, so only the record keeps them."""
    changes = dict.fromkeys(
        "restored" if name == "withdrawn" and not value else name
        for correction in corrections
        for name, value in correction.now.items()
    )
    entry_id = corrections[0].entry if corrections and corrections[0].entry != "details" else None
    transaction.add_audit_entry("patient.correct", patient_id, changes=list(changes), entry_id=entry_id)


def _correct_record(
    clinic: Clinic, actor: Actor, patient_id: str, correct: Callable[[Patient], None]
) -> Patient:
    vault = clinic.vault

    def write_correction(transaction: Transaction) -> None:
        patient = require_patient(transaction, patient_id)
        previous_details = patient.details.model_copy()
        correction_count = len(patient.corrections)
        correct(patient)
        if patient.details != previous_details:
            _claim_details(clinic, transaction, patient, previous_details.number)
        clinic.save_patient(transaction, patient)
        _audit_corrections(transaction, patient.id, patient.corrections[correction_count:])

    clinic.models.refresh()
    is_repeated = vault.is_repeated_request(actor)
    try:
        vault.run_transaction(actor, write_correction)
    except ApiError as error:
        if error.status != 404:  # a conflict gives the current values, and a rejection depends on them
            vault.audit_read(actor, "patient.read", patient_id)
        raise
    return reload_patient(clinic, actor, patient_id, is_repeated=is_repeated)
