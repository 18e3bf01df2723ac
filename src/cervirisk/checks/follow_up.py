"""Detection of follow-up time, which is known only after the outcome."""

import re

import numpy as np

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.checks.leaks import is_named_after_target
from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.errors import quote_text
from cervirisk.vocabulary.names import split_words

_TIME_UNIT_PATTERN = "(time|days|weeks|months|years|yrs)"
_FOLLOW_UP_NAME_PATTERN = re.compile(
    r"^(time ?[01]?|tiempo|tempo|temps|start|stop|lenfol|pyears|pyrs|tte|fu|fup)$"
    r"|\b(surviv\w*|superviv\w*|survie|seguimi?ento|suivi|follow ?up|followed|person (years|time)|at risk"
    rf"|(surv|fu|fup|os|pfs|dfs|rfs|efs|dss|obs|observation|event|exit|censor\w*) ?{_TIME_UNIT_PATTERN}"
    rf"|{_TIME_UNIT_PATTERN} ?(fu|obs|observed|(in|on) study|under observation)|last (observation|contact|seen|visit)"
    rf"|({_TIME_UNIT_PATTERN} ?to|tiempo hasta) ?"
    r"(event|death|recurrence|relapse|progression|failure|censor\w*|exit|outcome|cin\w*|cancer|muerte))\b"
)
_DURATION_NAME_PATTERN = re.compile(
    r"time\b|\b(days?|weeks?|months?|years?|yrs|duration|tiempo|tempo|temps|duree|dias|jours|semanas|meses|anos|mois|fu|os|pfs|dfs|rfs|efs|t)\b"
)
_EXPOSURE_PATTERN = re.compile(
    r"\b(age|edad|since|desde|depuis|before|prior|previous|ago|predicted|score|menopause)\b"
)
"""A time with one of these words had elapsed at baseline."""
_QUALIFIER_PATTERN = re.compile(
    r"\b(on|of|with|using|taking|en|con|sous|art|arv|haart|hiv|smok\w*|pill|use|therapy|treat\w*|married|marriage"
    r"|educ\w*|school\w*|breastfe\w*|gestation\w*|symptoms?|employ\w*|residen\w*|lifetime|sleep|pack)\b"
)
"""A duration with one of these words measures an exposure, unless its name also says follow-up."""
_MAX_CENSORING_BIAS = 0.1


def detect_follow_up(column: ColumnProfile, cohort: Cohort) -> Finding | None:
    """Return a finding if `column` looks like follow-up time: a question if its reading changes the risks."""
    phrase = " ".join(split_words(column.name))
    if len(column.values) < 6 or not column.minority_count or _EXPOSURE_PATTERN.search(phrase):
        return None
    is_duration = bool(_DURATION_NAME_PATTERN.search(phrase))
    is_target_name = is_named_after_target(column.name, cohort.target)
    # An event ends follow-up, so follow-up times are much shorter for events.
    is_shorter_for_events = column.auroc < 0.3
    is_certain = bool(_FOLLOW_UP_NAME_PATTERN.search(phrase)) or (
        is_target_name and (is_duration or is_shorter_for_events)
    )
    if not is_certain:
        is_bare_unit = (
            bool(_DURATION_NAME_PATTERN.fullmatch(phrase)) and column.values[0] < 0.1 * column.values[-1]
        )
        is_unexplained = is_duration and is_shorter_for_events and not _QUALIFIER_PATTERN.search(phrase)
        if not (is_unexplained or (is_bare_unit and len(column.values) > 20 and column.auroc < 0.6)):
            return None
    name = quote_text(column.name)
    has_time = bool(cohort.mapping.get_columns("time"))
    if is_certain and (has_time or _estimate_censoring_bias(column) <= _MAX_CENSORING_BIAS):
        message = f"{name} looks like survival or follow-up time, known only afterwards."
        return create_finding("follow-up-time", message, [column.name], left_out=True)
    if has_time:
        return None
    return create_finding(
        "possible-time",
        f"{name} may be follow-up time, so that a patient who left early may still have had the event, "
        "or a duration that is known at the start.",
        [column.name],
        left_out=True,
        remedy=f"Give --time {name} --horizon N for the risk within N, --keep {name} if it is an input, or "
        f"--drop {name} to treat every outcome as final.",
    )


def _estimate_censoring_bias(column: ColumnProfile) -> float:
    """Return the relative excess of the Kaplan-Meier risk over the crude risk, when 90% of events have occurred."""
    cumulative_events = np.cumsum(column.event_counts)
    end_index = int(np.searchsorted(cumulative_events, 0.9 * cumulative_events[-1])) + 1
    at_risk_counts = np.cumsum(column.row_counts[::-1])[::-1]
    risk = 1 - np.prod(1 - column.event_counts[:end_index] / at_risk_counts[:end_index])
    return float(risk / (cumulative_events[end_index - 1] / column.observed_count) - 1)
