"""Subgroups of a cohort, and a model's performance in each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import is_publishable, pool_small_groups
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.metrics.performance import compute_intervals, compute_statistics
from cervirisk.studies.strata import MISSING_LABEL, stratify_column
from cervirisk.tables.levels import MIN_LEVEL_ROWS
from cervirisk.vocabulary.questionnaire import EARLIER_DIAGNOSES

_MIN_CLASS_COUNT = 5
_BIN_COUNT = 3
_SUBGROUP_METRICS = (
    "auroc",
    "brier_skill",
    "calibration_slope",
    "calibration_intercept",
    "mean_risk",
    "sensitivity",
)


class SubgroupKey(NamedTuple):
    column: str
    level: str


type SubgroupMasks = dict[SubgroupKey, np.ndarray]

NO_EARLIER_DIAGNOSIS = SubgroupKey("earlier diagnosis", "none")
SCREENING_AGE = SubgroupKey("age", "30 or more")


@dataclass(frozen=True)
class Subgroup:
    """Performance in one subgroup. The field names are keys of results.json."""

    column: str
    level: str
    rows: int
    positives: int
    metrics: dict[str, IntervalEstimate]
    """Undefined only if the whole cohort has fewer than five events or non-events."""


def define_subgroups(cohort: Cohort, by: Sequence[str] | str) -> SubgroupMasks:
    """Return the row masks of the screening population and of each stratum of the `by` columns."""
    masks = {
        key: mask
        for key, mask in _define_screening_subgroups(cohort).items()
        if is_publishable(cohort.observations, mask)
    }
    names = [by] if isinstance(by, str) else by
    for column_name in [cohort.resolve_column(name, "--by") for name in names]:
        strata = stratify_column(cohort.get_column(column_name), bin_count=_BIN_COUNT)
        masks |= label_strata(cohort, column_name, strata)
    return masks


def label_strata(cohort: Cohort, column_name: str, strata: Mapping[str, np.ndarray]) -> SubgroupMasks:
    """Key the masks of `strata` by their column, and by their level as the user's file spells it.

    Small strata are pooled, because subgroups are published.
    """
    strata = pool_small_groups(cohort.observations, strata, missing_key=MISSING_LABEL)
    return {
        SubgroupKey(column_name, cohort.get_level_spelling(column_name, level)): mask
        for level, mask in strata.items()
    }


def _define_screening_subgroups(cohort: Cohort) -> SubgroupMasks:
    """Return the masks of the women whom a screening programme would invite."""
    if not cohort.questionnaire:
        return {}
    columns = (*cohort.table, *cohort.excluded_table)
    numeric_names = {column.name for column in columns if column.dtype == pl.Float64}
    diagnoses = [
        cohort.get_column(name).to_numpy() == 1 for name in EARLIER_DIAGNOSES if name in numeric_names
    ]
    masks = {}
    if diagnoses:
        masks[NO_EARLIER_DIAGNOSIS] = ~np.any(diagnoses, axis=0)
    if "age" in numeric_names:
        masks[SCREENING_AGE] = cohort.get_column("age").to_numpy() >= 30
    return masks


def evaluate_subgroups(
    masks: SubgroupMasks,
    observations: Observations,
    risks: np.ndarray,
    thresholds: np.ndarray,
    sites: np.ndarray | None = None,
) -> tuple[Subgroup, ...]:
    """Compute the metrics of each subgroup that has at least `MIN_LEVEL_ROWS` rows."""
    subgroups = []
    for key, mask in masks.items():
        subset = observations.select_rows(mask)
        if subset.row_count < MIN_LEVEL_ROWS:
            continue
        metrics = dict.fromkeys(_SUBGROUP_METRICS, IntervalEstimate(None, None, None))
        if min(subset.event_count, subset.non_event_count) >= _MIN_CLASS_COUNT:
            subset_sites = None if sites is None else sites[mask]
            statistics = compute_statistics(subset, risks[:, mask], thresholds[:, mask], subset_sites)
            metrics = compute_intervals({name: statistics[name] for name in _SUBGROUP_METRICS}, subset)
        subgroups.append(Subgroup(key.column, key.level, subset.row_count, subset.event_count, metrics))
    return tuple(subgroups)
