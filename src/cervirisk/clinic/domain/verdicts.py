"""The outcome of an assessment. The rules decide the next step first, and the model cannot change it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from pydantic import BaseModel

from cervirisk.clinic.domain.estimates import RiskEstimate, RiskEstimator
from cervirisk.guidance import History, NextStep, Programme, compute_next_step, get_step_without_symptoms


class Verdict(BaseModel):
    """The next step and the risk estimate, with the ids of the rules and the model that produced them."""

    rules: str
    step: NextStep
    step_if_hiv: NextStep | None = None
    """If the HIV status is unknown, the next step for a patient with HIV."""
    referral: NextStep | None = None
    """If symptoms take priority, any other step that requires a clinician."""
    pregnant: bool = False
    hiv_interval_months: int | None = None
    """If the HIV status is unknown, the programme's routine interval for a patient with HIV."""
    estimate: RiskEstimate


@dataclass(frozen=True)
class AdvisedSteps:
    """The fields of a `Verdict` that are steps."""

    step: NextStep
    step_if_hiv: NextStep | None
    referral: NextStep | None


def compute_advised_steps(history: History, today: date, programme: Programme) -> AdvisedSteps:
    """Apply the rules of `programme` to `history` as of `today`. A phone runs this function too, as /rules.js."""
    step_if_hiv = None
    if history.hiv is None:
        step_if_hiv = compute_next_step(replace(history, hiv=True), today, programme)
    underlying_step = get_step_without_symptoms(history, today, programme)
    return AdvisedSteps(
        step=compute_next_step(history, today, programme),
        step_if_hiv=step_if_hiv,
        referral=underlying_step if underlying_step and underlying_step.code == "see_clinician" else None,
    )


def assess_history(
    history: History,
    answers: Mapping[str, float],
    today: date,
    estimator: RiskEstimator,
    programme: Programme,
) -> Verdict:
    """Apply the rules of `programme` to `history` as of `today`, then estimate the risk from `answers`."""
    steps = compute_advised_steps(history, today, programme)
    hiv_interval_months = None
    if steps.step_if_hiv:
        hiv_interval_months = programme.get_interval_months(
            programme.get_algorithm(hiv=True).first_test, hiv=True
        )
    return Verdict(
        **vars(steps),
        rules=programme.id,
        pregnant=history.pregnant,
        hiv_interval_months=hiv_interval_months,
        estimate=estimator.estimate_risk(answers, history, steps.step),
    )
