"""The evaluation of given risks or scores: a model's output, or a column of the cohort."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cervirisk.checks import Review
from cervirisk.checks.findings import create_finding
from cervirisk.checks.size import MIN_EVENTS
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.errors import InputError, format_count, format_names, quote_text
from cervirisk.metrics.intervals import Statistic, create_undefined_statistic
from cervirisk.metrics.performance import (
    COMPARED_METRICS,
    compute_curves,
    compute_intervals,
    compute_statistics,
)
from cervirisk.studies.referrals import evaluate_thresholds
from cervirisk.studies.results import MethodResult

DISCRIMINATION_METRICS = ("auroc", "auprc", "top_fifth")
_PERCENT_NAME_PATTERN = re.compile(r"%|percent|pct|porcent|pourcent", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Score:
    """One value per row, NaN where there is none."""

    title: str
    values: np.ndarray
    is_probability: bool

    @property
    def risks(self) -> np.ndarray:
        """The values with shape (1, rows). A score that is no probability becomes its ranks, scaled into (0, 1)."""
        if self.is_probability:
            return self.values[None]
        ranks = np.unique(self.values, return_inverse=True)[1]
        return (ranks[None] + 1) / (ranks.max() + 2)


def assign_risk_roles(cohort: Cohort, names: Iterable[str] | str) -> Cohort:
    """Give the role "risk" to the columns `names`, which stop being inputs."""
    for name in [names] if isinstance(names, str) else names:
        column_name = cohort.resolve_column(name, "--risk")
        if cohort.mapping.get_spec(column_name) is None:
            raise InputError(
                f"--risk must name a column of the table; {quote_text(name)} is derived from one."
            )
        mapping = cohort.mapping.update_spec(column_name, role="risk")
        cohort = replace(cohort.exclude_inputs([column_name]), mapping=mapping)
    return cohort


def read_score(cohort: Cohort, name: str) -> Score:
    """Read a column of risks. It is a probability if it lies within 0 to 1, or is named as a percentage."""
    cells = cohort.get_column(name)
    if not (cells.dtype.is_numeric() or isinstance(cells.dtype, pl.Enum)):
        raise InputError(f"--risk needs numbers or ordered grades, and {quote_text(name)} holds other text.")
    if cells.drop_nulls().n_unique() < 2:
        raise InputError(
            f"--risk needs values that differ between patients, and {quote_text(name)} has none."
        )
    values = cells.to_physical().cast(float).to_numpy()
    if _PERCENT_NAME_PATTERN.search(name) and "percentile" not in name.lower() and np.nanmax(values) > 1:
        values = (values / 100).round(12)
    present = values[~np.isnan(values)]
    is_probability = bool(present.min() >= 0 and present.max() <= 1 and (present % 1).any())
    return Score(name, values, is_probability)


def select_scored_rows(review: Review, scores: Mapping[str, Score]) -> tuple[Review, np.ndarray]:
    """Return `review` with only the rows that have every score, so that comparisons are paired, and their mask."""
    incomplete_names = [name for name, score in scores.items() if np.isnan(score.values).any()]
    is_scored = ~np.any([np.isnan(score.values) for score in scores.values()], axis=0)
    if not incomplete_names:
        return review, is_scored
    cohort, observations = review.cohort, review.observations.select_rows(is_scored)
    message = (
        f"{format_count(int((~is_scored).sum()), 'row')} with no value of {format_names(incomplete_names)} "
        "are left out of every figure, which applies only to patients like the others."
    )
    if min(observations.event_count, observations.non_event_count) < MIN_EVENTS:
        raise InputError(
            f"{cohort.name}: the rows with a value of {format_names(incomplete_names)} must have {MIN_EVENTS} events "
            f"and {MIN_EVENTS} non-events; got {observations.event_count:,} and {observations.non_event_count:,}."
        )
    finding = create_finding("no-risk", message, incomplete_names, cohort.row_numbers[~is_scored])
    scored_cohort = replace(
        cohort,
        table=cohort.table.filter(is_scored) if cohort.table.width else cohort.table,
        excluded_table=cohort.excluded_table.filter(is_scored),
        observations=observations,
        row_numbers=cohort.row_numbers[is_scored],
        outcome_labels=None if cohort.outcome_labels is None else cohort.outcome_labels.filter(is_scored),
    )
    return replace(
        review,
        cohort=scored_cohort,
        findings=(finding, *review.findings),
        patient_count=len(np.unique(observations.patient_ids))
        if review.group_column
        else observations.row_count,
        fold_groups=review.fold_groups[is_scored],
    ), is_scored


def compute_score_statistics(
    observations: Observations, score: Score, threshold: float
) -> dict[str, Statistic]:
    """Return every metric. For a score that is no probability, only `DISCRIMINATION_METRICS` are defined."""
    risks = score.risks
    statistics = compute_statistics(observations, risks, np.full_like(risks, threshold))
    if score.is_probability:
        return statistics
    undefined = create_undefined_statistic(observations)
    return {
        name: value if name in DISCRIMINATION_METRICS else undefined for name, value in statistics.items()
    }


def evaluate_score(
    observations: Observations,
    score: Score,
    statistics: dict[str, Statistic],
    reference: dict[str, Statistic],
    thresholds: Sequence[float],
) -> MethodResult:
    """Summarize `statistics`, and their paired differences from `reference` unless they are the same object."""
    compared_names = () if statistics is reference else COMPARED_METRICS
    return MethodResult(
        title=score.title,
        metrics=compute_intervals(statistics, observations),
        curves=compute_curves(observations, score.risks),
        risk=score.values,
        difference=compute_intervals(
            {name: statistics[name] - reference[name] for name in compared_names}, observations
        ),
        thresholds=evaluate_thresholds(observations, score.risks, thresholds if score.is_probability else ()),
        is_probability=score.is_probability,
    )
