"""Observed against predicted risk within each input's levels or bands, blanks included.

The field names of the dataclasses are keys of results.json.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import is_publishable
from cervirisk.tables.levels import encode_levels, get_common_levels

_SIGNIFICANCE_LEVEL = 0.05
_MIN_LOG_ODDS_RATIO = 0.2
"""A smaller difference is not reported, however large the cohort that makes it significant."""
_BAND_COUNT = 5
_MAX_UNBINNED_VALUES = 12
_MIN_TIE_FRACTION = 0.02
_EDGE_SAMPLE_ROWS = 20_000
_MAX_EXACT_TESTS = 10
_EPSILON = 1e-12


@dataclass(frozen=True)
class MiscalibratedGroup:
    """Patients with one level of an input, whose risks are clearly wrong."""

    column: str
    is_too_low: bool
    is_blank: bool
    level: str | None
    """None, like the other fields below, if the group is too small to publish."""
    observed_risk: float | None
    mean_risk: float | None


@dataclass(frozen=True)
class InputCalibration:
    """The result of comparing `comparisons` groups, with Bonferroni's correction."""

    comparisons: int
    miscalibrated: list[MiscalibratedGroup]
    """At most ten groups, in descending order of significance."""


class _Bands(NamedTuple):
    codes: np.ndarray
    labels: list[str]


def compute_input_calibration(
    cohort: Cohort, observations: Observations, risk: np.ndarray
) -> InputCalibration:
    """Find the levels and bands of the inputs of `cohort` in which `risk` differs from the observed risk."""
    weights = observations.row_weights
    residuals = observations.event_weights - weights * risk
    variances = _compute_null_variances(observations, risk)
    screened = []
    for column in cohort.table:
        codes = _assign_bands(column).codes
        residual_sums, variance_sums = np.bincount(codes, residuals), np.bincount(codes, variances)
        occupied_codes = np.flatnonzero(variance_sums)
        if len(occupied_codes) > 1:
            z_scores = np.abs(residual_sums[occupied_codes]) / np.sqrt(variance_sums[occupied_codes])
            screened += [(z, column.name, code) for z, code in zip(z_scores, occupied_codes, strict=True)]
    if not screened:
        return InputCalibration(0, [])
    critical_value = -NormalDist().inv_cdf(_SIGNIFICANCE_LEVEL / 2 / len(screened))
    groups = []
    # The normal approximation only selects the groups to test. It is anti-conservative for rare events.
    for z_score, name, code in sorted(screened, reverse=True)[:_MAX_EXACT_TESTS]:
        if z_score < 0.75 * critical_value:
            break
        codes, labels = _assign_bands(cohort.table[name])
        mask = codes == code
        subset = observations.select_rows(mask)
        observed_risk, mean_risk = subset.observed_risk, subset.compute_mean(risk[mask])
        is_material = abs(_compute_logit(observed_risk) - _compute_logit(mean_risk)) > _MIN_LOG_ODDS_RATIO
        if (
            not is_material
            or _compute_deviance(subset, risk[mask], variances[mask].sum()) < critical_value**2
        ):
            continue
        is_too_low, is_blank = observed_risk > mean_risk, bool(code == len(labels) - 1)
        if is_publishable(observations, mask):
            level = cohort.get_level_spelling(name, labels[code])
            groups.append(MiscalibratedGroup(name, is_too_low, is_blank, level, observed_risk, mean_risk))
        else:
            groups.append(MiscalibratedGroup(name, is_too_low, is_blank, None, None, None))
    return InputCalibration(len(screened), groups)


def _compute_logit(probability: float) -> float:
    return math.log(max(probability, _EPSILON) / max(1 - probability, _EPSILON))


def _compute_null_variances(observations: Observations, risk: np.ndarray) -> np.ndarray:
    """Return each row's contribution to the variance of a weighted sum of residuals, if `risk` is right."""
    variances = (risk * (1 - risk)).clip(_EPSILON)
    if observations.weights is None:
        return variances
    # In a case-control sample the weight depends on the outcome, so average it over both outcomes.
    weights, events, non_events = (
        observations.weights,
        observations.event_weights,
        observations.non_event_weights,
    )
    event_weight, non_event_weight = (weights @ part / part.sum() for part in (events, non_events))
    weighted_ratios = weights * (events / event_weight + non_events / non_event_weight)
    return variances * weighted_ratios * (event_weight * (1 - risk) + non_event_weight * risk)


def _compute_deviance(observations: Observations, risk: np.ndarray, null_variance: float) -> float:
    """Return the binomial deviance of the mean `risk`, at the sample size that the design implies."""
    observed = observations.observed_risk
    expected = min(max(observations.compute_mean(risk), _EPSILON), 1 - _EPSILON)
    weights = observations.row_weights
    residuals = np.broadcast_to(observations.events - risk - (observed - expected), observations.masses.shape)
    independent_variance = observations.compute_sum(weights * residuals**2)
    design_effect = max(observations.compute_variance(residuals) / (independent_variance + _EPSILON), 1)
    variance = max(null_variance, _EPSILON) * design_effect / observations.total_weight**2
    divergence = sum(
        share * math.log(share / expected_share)
        for share, expected_share in ((observed, expected), (1 - observed, 1 - expected))
        if share > 0
    )
    return 2 * divergence * expected * (1 - expected) / variance


def _assign_bands(column: pl.Series) -> _Bands:
    """Number the levels of a category or the bands of a number. The last code is for blanks."""
    if not column.dtype.is_numeric():
        levels = get_common_levels(column)
        codes = np.nan_to_num(encode_levels(column, levels, unknown=len(levels)), nan=len(levels) + 1)
        return _Bands(codes.astype(np.intp), [*levels, "a rare level", "blank"])
    values = column.cast(pl.Float64).to_numpy()
    edges, labels = _select_band_edges(values[:: math.ceil(len(values) / _EDGE_SAMPLE_ROWS)])
    # With so few edges, comparing with each is several times faster than a binary search.
    codes = np.isnan(values) * np.uint8(len(labels))
    for edge in edges:
        codes += values > edge
    return _Bands(codes.astype(np.intp), [*labels, "blank"])


def _select_band_edges(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the inclusive upper edge of each band but the last, and the labels of all bands."""
    values = values[~np.isnan(values)]
    distinct_values, counts = np.unique(values, return_counts=True)
    if len(distinct_values) <= _MAX_UNBINNED_VALUES:
        return distinct_values[:-1], [f"{value:g}" for value in distinct_values] or ["recorded"]
    # A mass of ties at either end is a band of its own, and the quantiles are those of the other values.
    tie_indices = [index for index in (0, -1) if counts[index] >= _MIN_TIE_FRACTION * len(values)]
    other_values = values[~np.isin(values, distinct_values[tie_indices])]
    quantiles = np.quantile(other_values, np.arange(1, _BAND_COUNT) / _BAND_COUNT, method="lower")
    edges = np.union1d(quantiles, distinct_values[[0 if index == 0 else -2 for index in tie_indices]])
    inner_labels = [f"above {low:g}, up to {high:g}" for low, high in pairwise(edges)]
    labels = [f"up to {edges[0]:g}", *inner_labels, f"above {edges[-1]:g}"]
    for index in tie_indices:
        labels[index] = f"{distinct_values[index]:g}"
    return edges, labels
