"""Evaluates a patient record as of today, with the models now in service."""

from dataclasses import dataclass
from datetime import date

from cervirisk.clinic.domain.ages import compute_age
from cervirisk.clinic.domain.estimates import RiskEstimate
from cervirisk.clinic.domain.history import build_patient_history
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recall import RecallStatus, compute_recall_status
from cervirisk.clinic.domain.rounds import ROUND_MONTHS, get_test_outcomes
from cervirisk.clinic.domain.summary import get_listed_step
from cervirisk.clinic.domain.verdicts import Verdict, assess_history
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.guidance import History, PrecancerRisk
from cervirisk.vocabulary.dates import add_months


@dataclass(frozen=True)
class ChartEvaluation:
    """A patient record, with what the rules and the models derive from it today."""

    patient: Patient
    age: int
    history: History
    verdict: Verdict
    precancer: PrecancerRisk | None
    examined_estimate: RiskEstimate | None
    """From the last year's colposcopy, Schiller's test or cytology. None without one, or after a biopsy."""
    recall: RecallStatus


def evaluate_chart(clinic: Clinic, patient: Patient) -> ChartEvaluation:
    """Compute the current next step and risk estimates of `patient`. Nothing is stored."""
    clinic.models.refresh()
    today = clinic.vault.get_current_date()
    history = build_patient_history(patient, today)
    age = compute_age(history.birth_date, today)
    answers = patient.get_latest_answers() | {"age": age}
    with RiskScorer(clinic.model) as scorer:
        verdict = assess_history(history, answers, today, scorer, clinic.programme)
    examined_estimate = None
    test_outcomes = get_test_outcomes(patient, add_months(today, -ROUND_MONTHS), date.max)
    if test_outcomes and "biopsy" not in test_outcomes:
        with RiskScorer(clinic.models.in_service["examined"]) as scorer:
            examined_estimate = scorer.estimate_risk(answers | test_outcomes, history, verdict.step)
    recall = compute_recall_status(patient, get_listed_step(history, verdict.step, clinic.programme))
    return ChartEvaluation(
        patient,
        age,
        history,
        verdict,
        clinic.models.estimate_precancer_risk(history),
        examined_estimate,
        recall,
    )
