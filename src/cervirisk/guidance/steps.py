"""The output of the rules."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from cervirisk.guidance.algorithms import StaffAction

StepCode = Literal[
    "see_clinician",
    "screen_now",
    "await_result",
    "return_later",
    "not_yet",
    "screening_complete",
    "no_screening",
]
StepReason = Literal[
    "suspected_cancer",
    "symptoms",
    "cancer_care",
    "positive_hpv",
    "positive_test",
    "positive_biopsy",
    "earlier_diagnosis",
    "after_treatment",
    "after_triage",
    "after_low_grade",
    "no_cervix",
    "below_start_age",
    "two_negatives",
    "never_screened",
    "routine",
    "result_pending",
    "result_unknown",
    "biopsy_pending",
    "biopsy_inconclusive",
    "colposcopy_inconclusive",
]

FOLLOW_UP_REASONS = ("after_treatment", "after_triage", "after_low_grade")


@dataclass(frozen=True)
class NextStep:
    """The recommended action, its reason and its dates."""

    code: StepCode
    reason: StepReason
    due: date | None = None
    """Today if she should go now, and None if no more screening is needed."""
    since: date | None = None
    """The day on which it fell due, if that has passed and is known."""
    treat_by: date | None = None
    """After a positive result: the day by which any treatment should be done. None in pregnancy."""
    action: StaffAction | None = None
    """What staff do on `due`. None if the programme has nothing to do."""
    deferred: bool = False
    """Whether `action` is a treatment that waits until after her pregnancy."""
    interval_months: int | None = None
    """The interval from the last test or treatment to a routine or follow-up test."""
    high_grade: bool = False
    """Whether an open result is high grade or worse."""
    start_age: int | None = None
    """The age at which screening starts, if `due` is that birthday and the birth date is only an estimate."""
