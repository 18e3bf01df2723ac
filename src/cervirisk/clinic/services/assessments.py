"""Stored assessments: a woman's own, or for staff a patient's.

A woman's `SavedAssessments` record has her account's id, so no request can address another woman's.
The API's id of an assessment is its record's id followed by its entry id.
"""

from cervirisk.clinic.domain.checks import assess_check
from cervirisk.clinic.domain.entries import Assessment
from cervirisk.clinic.domain.errors import build_field_error, build_not_found_error
from cervirisk.clinic.domain.forms import NewAssessment
from cervirisk.clinic.domain.patient import Patient, SavedAssessments
from cervirisk.clinic.domain.recording import validate_capacity
from cervirisk.clinic.domain.saved_checks import carry_over_answers
from cervirisk.clinic.domain.stored import RECORD_ID_LENGTH
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services import patients
from cervirisk.clinic.services.accounts.users import User
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction

type AssessmentRecord = SavedAssessments | Patient


def create_assessment(
    clinic: Clinic, actor: Actor, form: NewAssessment
) -> tuple[AssessmentRecord, Assessment]:
    """Store an assessment dated today, and return it with its record.

    A woman saves her own check. Staff assess the patient that `form` identifies or registers.
    """
    is_repeated = clinic.vault.is_repeated_request(actor)
    record: AssessmentRecord
    if actor.role == "woman":
        if form.patient or form.patient_id:
            raise build_not_found_error()
        record_id, entry_id = _save_own_assessment(clinic, actor, form)
        if is_repeated:  # the repeat added no audit entry, so audit it as a read
            record = _read_own_assessments(clinic, actor)
        else:
            record = clinic.vault.require(SavedAssessments, record_id)
    else:
        record_id, entry_id = patients.save_assessment(clinic, actor, form, clinic.vault.get_current_date())
        record = patients.reload_patient(clinic, actor, record_id, is_repeated=is_repeated)
    return record, _find_assessment(record, entry_id)


def read_assessment_record(clinic: Clinic, actor: Actor, patient_id: str | None) -> AssessmentRecord:
    """Load a woman's own assessments, or for staff the patient with `patient_id`, and audit the read."""
    if actor.role == "woman":
        if patient_id not in (None, actor.id):
            raise build_not_found_error()
        return _read_own_assessments(clinic, actor)
    if patient_id is None:
        raise build_field_error("patient_id", _("Give either patient_id or patient."))
    return patients.read_patient(clinic, actor, patient_id)


def read_assessment(clinic: Clinic, actor: Actor, assessment_id: str) -> tuple[AssessmentRecord, Assessment]:
    """Load one assessment with its record, and audit the read."""
    record_id, entry_id = _split_assessment_id(assessment_id)
    record = read_assessment_record(clinic, actor, record_id)
    return record, _find_assessment(record, entry_id)


def delete_assessment(clinic: Clinic, actor: Actor, assessment_id: str) -> None:
    """Delete one of a woman's own assessments."""
    record_id, entry_id = _split_assessment_id(assessment_id)
    if record_id != actor.id:
        raise build_not_found_error()

    def remove_entry(transaction: Transaction) -> None:
        record = transaction.require(SavedAssessments, actor.id)
        record.assessments.remove(_find_assessment(record, entry_id))
        transaction.put(record)
        transaction.add_audit_entry("diary.remove", actor.id)

    clinic.vault.run_transaction(actor, remove_entry)


def _split_assessment_id(assessment_id: str) -> tuple[str, str]:
    return assessment_id[:RECORD_ID_LENGTH], assessment_id[RECORD_ID_LENGTH:]


def _find_assessment(record: AssessmentRecord, entry_id: str) -> Assessment:
    for assessment in record.assessments:
        if assessment.id == entry_id:
            return assessment
    raise build_not_found_error()


def _read_own_assessments(clinic: Clinic, actor: Actor) -> SavedAssessments:
    clinic.vault.audit_read(actor, "diary.read", actor.id)
    return clinic.vault.get(SavedAssessments, actor.id) or SavedAssessments(id=actor.id)


def _save_own_assessment(clinic: Clinic, actor: Actor, check: NewAssessment) -> list[str]:
    """Commit a woman's own check. Return the record's and the entry's ids, as the idempotency record stores them."""
    vault = clinic.vault
    clinic.models.refresh()
    today = vault.get_current_date()
    if earlier_record := vault.get(SavedAssessments, actor.id):
        check = carry_over_answers(check, earlier_record.assessments)
    with RiskScorer(clinic.model) as scorer:
        verdict = assess_check(check, today, scorer, clinic.programme)

    def write_assessment(transaction: Transaction) -> list[str]:
        # Rewriting the user makes this transaction conflict with a concurrent erasure of the account.
        transaction.put(transaction.require(User, actor.id))
        record = transaction.get(SavedAssessments, actor.id) or SavedAssessments(id=actor.id)
        validate_capacity(record.assessments)
        assessment = Assessment.from_check(
            check, today, recorded=vault.get_local_time(), by=actor.name, verdict=verdict
        )
        record.assessments.append(assessment)
        transaction.put(record)
        transaction.add_audit_entry("diary.add", actor.id)
        return [actor.id, assessment.id]

    return vault.run_transaction(actor, write_assessment)
