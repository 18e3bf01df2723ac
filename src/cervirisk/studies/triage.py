"""Comparison of referral rules on one cohort."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from cervirisk._version import __version__
from cervirisk.checks import Review
from cervirisk.cohort.cohort import Cohort
from cervirisk.display import Reportable
from cervirisk.errors import InputError, quote_text
from cervirisk.metrics.intervals import Statistic
from cervirisk.studies.columns import check_columns, require_cohort
from cervirisk.studies.referrals import (
    UNDEFINED_ESTIMATE,
    Estimates,
    compute_ratio_interval,
    compute_referral_statistics,
    summarize_referrals,
)
from cervirisk.studies.results import build_metrics_frame, serialize_metrics
from cervirisk.studies.rules import apply_rule

STRATEGY_METRICS = ("sensitivity", "specificity", "referred", "referrals_per_case", "risk_if_negative", "ppv")
MAX_RULES = 30
_MAX_NAME_LENGTH = 60
_RULE_THRESHOLD = 0.5


@dataclass(frozen=True)
class StrategyResult:
    """The figures of one referral rule. Those that would describe a small group are undefined."""

    condition: str
    metrics: Estimates
    difference: Estimates
    """This rule's metrics minus the first rule's, on the same patients. Empty for the first rule."""
    ratio: Estimates
    """This rule's metrics divided by the first rule's."""
    undecided_count: int
    """The number of rows that are not referred because the rule needs a missing value."""
    is_suppressed: bool
    unsuppressed_metrics: Estimates = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return this rule's object in results.json."""
        return {
            "condition": self.condition,
            **serialize_metrics(self.metrics),
            "difference": serialize_metrics(self.difference),
            "ratio": serialize_metrics(self.ratio),
            "undecided": self.undecided_count,
            "suppressed": self.is_suppressed,
        }


@dataclass(frozen=True, eq=False, repr=False)
class TriageResult(Reportable):
    """The result of `triage`."""

    REPORT_BUILDER = "cervirisk.report.triage:build_triage_report"

    review: Review
    strategies: dict[str, StrategyResult]

    def __repr__(self) -> str:
        return f"<Triage of {self.review.cohort.name}: {', '.join(self.strategies)}>"

    def to_frame(self) -> pl.DataFrame:
        """Return one row per rule and metric, unrounded."""
        return build_metrics_frame("strategy", {name: rule.metrics for name, rule in self.strategies.items()})

    def to_dict(self) -> dict[str, Any]:
        """Return the content of results.json."""
        return self.review.to_dict() | {
            "version": __version__,
            "reference": next(iter(self.strategies)),
            "strategies": {name: strategy.to_dict() for name, strategy in self.strategies.items()},
        }


def triage(
    cohort: Cohort, rules: Mapping[str, str] | Iterable[str] | str, *, group: str | None = None
) -> TriageResult:
    """Compare referral rules under the cohort's design.

    Parameters
    ----------
    rules
        SQL conditions by name, or strings of the form ``NAME=CONDITION``. The others are compared with the first.
    group
        As in `study`.

    Examples
    --------
    >>> import cervirisk
    >>> rules = {"smear": "cytology = 'positive'", "either": "cytology OR schiller"}
    >>> result = triage(cervirisk.read_cohort("example:5000"), rules)
    >>> result.strategies["either"].difference["sensitivity"].low > 0
    True
    """
    require_cohort(cohort)
    conditions = _parse_rules(rules)
    decisions = {name: apply_rule(cohort, name, condition) for name, condition in conditions.items()}
    column_names = dict.fromkeys(name for rule in decisions.values() for name in rule.column_names)
    review = check_columns(cohort, column_names, group)
    # These findings concern a model's inputs. A rule's few columns make many rows equal by chance.
    findings = tuple(
        finding
        for finding in review.findings
        if (finding.code, finding.severity) not in (("unused-test", "info"), ("repeated-rows", "info"))
    )
    review = replace(review, findings=findings)
    observations = review.observations
    masks = [rule.is_referred for rule in decisions.values()]
    statistics = [
        {name: by_name[name] for name in STRATEGY_METRICS}
        for by_name in (compute_referral_statistics(observations, mask, _RULE_THRESHOLD) for mask in masks)
    ]
    referrals = summarize_referrals(observations, statistics, masks)
    strategies = {}
    for index, (name, referral) in enumerate(zip(conditions, referrals, strict=True)):
        difference: Estimates = {}
        ratio: Estimates = {}
        for metric in STRATEGY_METRICS if index else ():
            difference[metric] = ratio[metric] = UNDEFINED_ESTIMATE
            if all(result.metrics[metric].value is not None for result in (referral, referrals[0])):
                pair: tuple[Statistic, Statistic] = statistics[index][metric], statistics[0][metric]
                difference[metric] = (pair[0] - pair[1]).compute_interval(observations)
                ratio[metric] = compute_ratio_interval(observations, *pair)
        strategies[name] = StrategyResult(
            condition=conditions[name],
            metrics=referral.metrics,
            difference=difference,
            ratio=ratio,
            undecided_count=int(decisions[name].is_undecided.sum()),
            is_suppressed=referral.is_suppressed,
            unsuppressed_metrics=referral.unsuppressed_metrics,
        )
    return TriageResult(review, strategies)


def _parse_rules(rules: Mapping[str, str] | Iterable[str] | str) -> dict[str, str]:
    if isinstance(rules, Mapping):
        pairs = [(str(name), str(condition)) for name, condition in rules.items()]
    else:
        pairs = [_split_rule(str(text)) for text in ([rules] if isinstance(rules, str) else rules)]
    if not 1 <= len(pairs) <= MAX_RULES:
        raise InputError(f'Give 1 to {MAX_RULES} rules, as in --rule "older=age >= 30"; got {len(pairs)}.')
    conditions: dict[str, str] = {}
    for name, condition in pairs:
        if not 0 < len(name) <= _MAX_NAME_LENGTH:
            raise InputError(
                f"A rule's name must have 1 to {_MAX_NAME_LENGTH} characters; got {quote_text(name)}."
            )
        if name in conditions:
            raise InputError(f"Two rules are named {quote_text(name)}. Give each its own name.")
        conditions[name] = condition.strip()
    return conditions


def _split_rule(text: str) -> tuple[str, str]:
    name, separator, condition = (part.strip() for part in text.partition("="))
    # Without a name, the first "=" is the condition's own.
    is_bare_value = condition.startswith(("'", "=")) or condition.replace(".", "").isdecimal()
    if not separator or name.endswith(("<", ">", "!")) or is_bare_value:
        raise InputError(f'--rule must be NAME=CONDITION, as in "older=age >= 30"; got {quote_text(text)}.')
    return name, condition
