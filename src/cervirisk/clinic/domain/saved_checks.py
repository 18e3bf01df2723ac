"""A woman's saved checks over time: the answers that carry over, and the advice as of a later day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from cervirisk.clinic.domain.entries import Assessment, SelfReport
from cervirisk.clinic.domain.errors import build_field_error
from cervirisk.clinic.domain.estimates import RiskEstimate
from cervirisk.clinic.domain.forms import MAX_HISTORY_LENGTH, NewAssessment
from cervirisk.clinic.domain.history import build_report_history
from cervirisk.clinic.domain.verdicts import Verdict, assess_history
from cervirisk.clinic.i18n.language import _
from cervirisk.guidance import History, NextStep, Programme

_LASTING_ANSWERS = ("hiv", "aids", "dx_hpv", "dx_cin", "dx_cancer", "dx")


@dataclass(frozen=True)
class _StoredEstimator:
    """Returns the estimate that was given at the time."""

    estimate: RiskEstimate

    def estimate_risk(self, answers: Mapping[str, float], history: History, step: NextStep) -> RiskEstimate:
        return self.estimate


def carry_over_answers(check: NewAssessment, earlier_reports: Sequence[SelfReport]) -> NewAssessment:
    """Return `check` with the lasting facts of `earlier_reports`, oldest first, that it leaves unanswered.

    Only a fact that changes her care is carried over: an earlier "no" to HIV may no longer be true.
    """
    if not earlier_reports:
        return check
    last_known: dict[str, float | bool] = {}
    for report in earlier_reports:
        last_known |= report.answers
        for name in ("has_cervix", "in_cancer_care"):
            if (value := getattr(report, name)) is not None:
                last_known[name] = value
    given_answers = check.get_answers()
    diagnoses = {
        name: True for name in _LASTING_ANSWERS if last_known.get(name) and name not in given_answers
    }
    updates: dict[str, object] = {"answers": check.answers.model_copy(update=diagnoses)}
    if check.has_cervix is None and last_known.get("has_cervix") is False:
        updates["has_cervix"] = False
    if check.in_cancer_care is None and last_known.get("in_cancer_care"):
        updates["in_cancer_care"] = True
    if not check.replaces_history:
        repeated_entries = [vars(entry) for entry in check.history]
        earlier_entries = [
            entry for entry in earlier_reports[-1].history if vars(entry) not in repeated_entries
        ]
        if len(earlier_entries) + len(check.history) > MAX_HISTORY_LENGTH:
            raise build_field_error(
                "history",
                _("A check may have {n} tests, with those of the last check.", n=MAX_HISTORY_LENGTH),
            )
        updates["history"] = [*earlier_entries, *check.history]
    return check.model_copy(update=updates)


def reassess_saved_check(assessment: Assessment, today: date, programme: Programme) -> Verdict:
    """Apply the rules of `programme` to `assessment` as of `today`. The estimate stays as it was given."""
    today = max(today, assessment.date)
    history = build_report_history(assessment, today)
    estimator = _StoredEstimator(assessment.verdict.estimate)
    return assess_history(history, assessment.answers, today, estimator, programme)
