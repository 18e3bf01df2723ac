"""Formatting of estimates and outcomes, for the report and the terminal."""

import math
import re

from cervirisk.cohort.cohort import SCREEN_POSITIVE, Cohort
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.model.card import ModelCard
from cervirisk.report.parts import UNDEFINED_TEXT
from cervirisk.vocabulary.answers import AnswerRules
from cervirisk.vocabulary.horizons import format_horizon

_TEST_LABELS = {"hinselmann": "colposcopy", "schiller": "Schiller's test"}
_EVENT_FLAGS = ("1", "true", "yes", "positive")
_OUTCOME_NAMES = {SCREEN_POSITIVE: "a positive screening test", "hpv_result": "HPV"}


def format_estimate(estimate: IntervalEstimate, format_spec: str = ".2f") -> str:
    """Format a value with its 95% interval.

    Examples
    --------
    >>> format_estimate(IntervalEstimate(0.25, -0.001, 0.5))
    '0.25 (0.00 to 0.50)'
    """
    if estimate.value is None:
        return UNDEFINED_TEXT
    format_spec = format_spec.replace(".", "z.")  # "z" drops the sign of a negative zero.
    return f"{estimate.value:{format_spec}} ({estimate.low:{format_spec}} to {estimate.high:{format_spec}})"


def get_risk_format(risk: float) -> str:
    """Return a percentage format with one decimal place, or with two significant digits for a smaller `risk`."""
    return f".{-math.floor(math.log10(risk)) - 1 if 0 < risk < 0.01 else 1}%"


def format_risk(risk: float | None) -> str:
    """Format an event rate or a mean risk.

    >>> format_risk(0.2263), format_risk(0.0085), format_risk(0.00002), format_risk(0)
    ('22.6%', '0.85%', '0.0020%', '0.0%')
    """
    return UNDEFINED_TEXT if risk is None else format(risk, get_risk_format(risk))


def describe_outcome(cohort: Cohort) -> str:
    """Return a noun phrase for the event, such as "an abnormal biopsy"."""
    event = f"{cohort.target} = {cohort.positive}"
    if cohort.positive in _EVENT_FLAGS:
        event = _spell_outcome_name(cohort.target)
    if cohort.is_test(cohort.target) and cohort.positive == "1":
        event = f"an abnormal {_TEST_LABELS.get(cohort.target, cohort.target)}"
    if cohort.follow_up and cohort.time_column:
        return f"{event} within {format_horizon(cohort.follow_up.horizon, cohort.time_column)}"
    return event


def _spell_outcome_name(name: str) -> str:
    """Convert a yes/no column's name to words.

    >>> _spell_outcome_name("cin3_plus"), _spell_outcome_name("missed_recall")
    ('CIN3+', 'missed recall')
    """
    words = _OUTCOME_NAMES.get(name, name).replace("_", " ")
    return re.sub(
        r"\b(cin\d?|hpv|hsil)( ?plus)?\b", lambda match: match[1].upper() + ("+" if match[2] else ""), words
    )


def has_skip_logic(cohort: Cohort) -> bool:
    """Return whether the inputs include a question together with one of its follow-ups."""
    return cohort.questionnaire and bool(AnswerRules(cohort.inputs).follow_ups)


def describe_horizon_mismatch(card: ModelCard, cohort: Cohort) -> str | None:
    """Return a sentence if the model's horizon may not be that of the cohort's outcome."""
    if card.horizon is None or card.time_column is None:
        return None
    predicted = format_horizon(card.horizon, card.time_column)
    if cohort.follow_up is None or cohort.time_column is None:
        return (
            f"The model predicts the risk within {predicted}, and this table has no follow-up time. "
            "Unless its outcome is the status at that time, give --time and --horizon."
        )
    tested = format_horizon(cohort.follow_up.horizon, cohort.time_column)
    if tested == predicted:
        return None
    return f"The model predicts the risk within {predicted}, and is tested within {tested}."
