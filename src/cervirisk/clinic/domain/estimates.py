"""A model's risk estimate for one patient, and the conditions under which it is withheld."""

from collections.abc import Mapping
from typing import Literal, Protocol

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.forms import MAIN_QUESTIONS
from cervirisk.guidance import History, NextStep

WithheldReason = Literal[
    "symptoms",
    "needs_clinician",
    "past_treatment",
    "positive_hpv_or_via",
    "no_cervix",
    "age",
    "too_few_answers",
]
ModelSource = Literal["hospital", "survey", "local", "simulated"]


class RiskEstimate(BaseModel):
    """A risk estimate. It is stored with an assessment, so it identifies its model and contains no display text."""

    model: str
    outcome: str
    source: ModelSource
    horizon: float | None = None
    """For a time-to-event model, the time within which `outcome` is predicted, in the units of `time_column`."""
    time_column: str | None = None
    withheld: WithheldReason | None = None
    risk: float | None = None
    low: float | None = None
    high: float | None = None
    relative: float | None = None
    """`risk` divided by the training cohort's event rate, which is comparable between models."""
    contributions: dict[str, float] = Field(default_factory=dict)
    disbelieved: list[str] = Field(default_factory=list)
    """The items that were treated as missing because they contradict other answers."""


class RiskEstimator(Protocol):
    """The domain's interface to a model, which keeps the model runtime out of this package."""

    def estimate_risk(self, answers: Mapping[str, float], history: History, step: NextStep) -> RiskEstimate:
        """Return the estimate. Its numeric fields may be filled in later, so do not read or copy them yet."""


def get_clinical_exclusion(
    answers: Mapping[str, float], history: History, step: NextStep, *, is_examined_stage: bool = False
) -> WithheldReason | None:
    """Return the clinical reason why no model's estimate applies to the patient, or None."""
    if history.symptoms:
        return "symptoms"
    # An abnormal examination is an input of the examined-stage model, so it does not exclude her from it.
    is_model_input = is_examined_stage and step.reason == "positive_test"
    if step.code == "see_clinician" and not is_model_input:
        return "needs_clinician"
    if answers.get("dx_cancer") or step.reason == "biopsy_pending":
        return "needs_clinician"
    if any(result.kind == "treatment" for result in history.results):
        return "past_treatment"
    if any(result.kind in ("hpv", "via") and result.result == "positive" for result in history.results):
        return "positive_hpv_or_via"
    return None if history.has_cervix else "no_cervix"


def has_enough_answers(answers: Mapping[str, float]) -> bool:
    """Return whether at least half of `MAIN_QUESTIONS` are answered."""
    answered_count = len(answers.keys() & MAIN_QUESTIONS)
    return 2 * answered_count >= len(MAIN_QUESTIONS)
