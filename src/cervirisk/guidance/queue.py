"""The order in which referred women are seen: by tier, then by the risk of CIN3+ and the waiting time."""

from math import log2
from typing import Any, NamedTuple

from cervirisk.guidance.steps import NextStep

CANCER_TIER, HIGH_GRADE_TIER, REFERRAL_TIER, ROUTINE_TIER = range(4)
DAYS_PER_RISK_DOUBLING = 60
"""Waiting this many days raises the priority as much as doubling the risk does. A tenfold risk is worth 199 days."""
_MIN_RISK = 0.001
"""Some published risks are 0, which no waiting time could outweigh."""
_UNKNOWN_RISK = 0.055
"""The mean risk of HPV-positive women, for a referral whose cause is not a result."""
_MIN_SYMPTOM_RISK = 0.25
"""Symptoms have no published risk, and rank with HPV-positive ASC-H."""
_RESULT_REASONS = ("positive_hpv", "positive_test", "positive_biopsy")


class QueueRank(NamedTuple):
    """The part of the sort key that does not change from day to day."""

    tier: int
    weight: float
    """The base-2 logarithm of the risk. 0 in `ROUTINE_TIER`, which the questionnaire orders."""


def rank_step(step: NextStep, precancer_risk: float | None) -> QueueRank:
    """Return the queue rank of a woman whose next step is `step`."""
    if step.code != "see_clinician":
        return QueueRank(ROUTINE_TIER, 0.0)
    if precancer_risk is not None and step.reason in _RESULT_REASONS:
        risk = max(precancer_risk, _MIN_RISK)
    else:
        # Earlier negative results say nothing about a symptom, a diagnosis or a missing biopsy.
        risk = max(precancer_risk or 0, _MIN_SYMPTOM_RISK if step.reason == "symptoms" else _UNKNOWN_RISK)
    if step.reason == "suspected_cancer":
        return QueueRank(CANCER_TIER, log2(risk))
    return QueueRank(
        HIGH_GRADE_TIER if step.high_grade or step.reason == "symptoms" else REFERRAL_TIER, log2(risk)
    )


def compute_priority(weight: Any, days_waiting: Any) -> Any:
    """Return the priority within a tier, highest first. The arguments are numbers or polars expressions.

    >>> compute_priority(-5.0, 120)
    -3.0
    """
    return weight + days_waiting / DAYS_PER_RISK_DOUBLING
