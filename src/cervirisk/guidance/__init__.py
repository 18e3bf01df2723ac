"""The WHO 2021 screening rules, as pure functions from a history to the next step.

No clinician has reviewed them. They take no risk score, so no score can change a next step.
"""

from cervirisk.guidance.algorithms import ABLATION_CRITERIA, ALGORITHMS, Algorithm, StaffAction
from cervirisk.guidance.history import History, Programme
from cervirisk.guidance.risk import estimate_precancer_risk
from cervirisk.guidance.risk_lookup import Approximation, PrecancerRisk
from cervirisk.guidance.rules import compute_next_step, get_step_without_symptoms
from cervirisk.guidance.steps import NextStep

__all__ = [
    "ABLATION_CRITERIA",
    "ALGORITHMS",
    "Algorithm",
    "Approximation",
    "History",
    "NextStep",
    "PrecancerRisk",
    "Programme",
    "StaffAction",
    "compute_next_step",
    "estimate_precancer_risk",
    "get_step_without_symptoms",
]
