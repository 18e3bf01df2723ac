"""Render a verdict as translated text. The app, the API and FHIR all use these views."""

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.estimates import RiskEstimate, WithheldReason
from cervirisk.clinic.domain.verdicts import Verdict
from cervirisk.clinic.i18n.advice_texts import RISK_STATEMENTS, WITHHELD_STATEMENTS
from cervirisk.clinic.i18n.glossary import find_terms
from cervirisk.clinic.i18n.labels import OUTCOMES, get_outcome_label
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.web.step_advice import TERMS_DESCRIPTION, StepAdviceView, build_step_advice_view
from cervirisk.model.explain import MIN_REASON_CONTRIBUTION
from cervirisk.vocabulary.questionnaire import ITEMS

_MAX_MAIN_REASONS = 3


class ContributionView(BaseModel):
    item: str
    label: str
    log_odds: float = Field(description="The change in log odds due to this answer, relative to skipping it.")


class RiskView(BaseModel):
    """A risk estimate. Risks range from 0 to 1; they are null, and `reason` is set, if it is withheld."""

    risk: float | None = None
    risk_low: float | None = None
    risk_high: float | None = None
    contributions: list[ContributionView] | None = None
    reason: WithheldReason | None = None
    outcome: str = Field(description="The model's target, such as biopsy or screen_positive.")
    horizon: float | None = Field(
        None, description="The time within which a time-to-event model predicts it."
    )
    time_column: str | None = Field(None, description="The training column in whose units `horizon` is.")
    model: str
    in_100: int | None = None
    statement: str
    range: str | None = None
    main_reasons: list[str] = Field(default_factory=list)
    caveat: str | None = None
    disbelieved: list[str] = Field(default_factory=list, description="Answers that contradict others.")
    terms: tuple[str, ...] = Field(description=TERMS_DESCRIPTION)


class AdviceView(StepAdviceView, RiskView):
    """The next step, with the risk estimate."""


def _rank_contributions(estimate: RiskEstimate) -> list[ContributionView]:
    """Return the contributions that may be shown as reasons, by descending magnitude."""
    contributions = [
        ContributionView(item=name, label=_(ITEMS[name].label), log_odds=log_odds)
        for name, log_odds in estimate.contributions.items()
        if ITEMS[name].is_reason
    ]
    return sorted(contributions, key=lambda contribution: -abs(contribution.log_odds))


def _select_main_reasons(ranked_contributions: list[ContributionView]) -> list[ContributionView]:
    """Return the largest positive contributions, at most one for each topic.

    A question and its follow-up, such as "Smoking" and "Years of smoking", are one topic.
    """
    largest_by_topic = {}
    for contribution in reversed(ranked_contributions):
        if contribution.log_odds >= MIN_REASON_CONTRIBUTION:
            topic = ITEMS[contribution.item].asked_if or contribution.item
            largest_by_topic[topic] = contribution
    reasons = sorted(largest_by_topic.values(), key=lambda contribution: -contribution.log_odds)
    return reasons[:_MAX_MAIN_REASONS]


def _format_interval(estimate: RiskEstimate) -> str | None:
    if estimate.low is None or estimate.high is None:
        return None
    low = round(100 * estimate.low)
    high = max(round(100 * estimate.high), 1)
    return _("The true figure is likely to be between {low} and {high} in 100.", low=low, high=high)


def build_risk_view(estimate: RiskEstimate) -> RiskView:
    """Render `estimate` in the current language."""
    if estimate.withheld:
        return RiskView(
            reason=estimate.withheld,
            outcome=estimate.outcome,
            horizon=estimate.horizon,
            time_column=estimate.time_column,
            model=estimate.model,
            statement=_(WITHHELD_STATEMENTS[estimate.withheld]),
            terms=find_terms(WITHHELD_STATEMENTS[estimate.withheld]),
        )
    assert estimate.risk is not None
    in_100 = round(100 * estimate.risk)
    frequency = _("About {n} in 100", n=in_100) if in_100 else _("Fewer than 1 in 100")
    outcome_label = get_outcome_label(estimate.outcome, estimate.horizon, estimate.time_column)
    contributions = _rank_contributions(estimate)
    main_reasons = _select_main_reasons(contributions)
    caveat = _("This is not your chance of having cancer, and it does not change your next step.")
    if any("contraceptives" in reason.item for reason in main_reasons):
        caveat += " " + _("It is no reason to stop using contraception.")
    return RiskView(
        risk=estimate.risk,
        risk_low=estimate.low,
        risk_high=estimate.high,
        contributions=contributions,
        outcome=estimate.outcome,
        horizon=estimate.horizon,
        time_column=estimate.time_column,
        model=estimate.model,
        in_100=in_100,
        statement=_(RISK_STATEMENTS[estimate.source], share=frequency, outcome=outcome_label),
        range=_format_interval(estimate),
        main_reasons=[reason.label for reason in main_reasons],
        caveat=caveat,
        disbelieved=estimate.disbelieved,
        terms=find_terms(OUTCOMES.get(estimate.outcome, "")),
    )


def build_advice_view(verdict: Verdict) -> AdviceView:
    """Render `verdict` in the current language."""
    return AdviceView(**vars(build_risk_view(verdict.estimate)), **vars(build_step_advice_view(verdict)))
