"""Calibration metrics: agreement between predicted risks and observed event rates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import merge_small_bins
from cervirisk.metrics.intervals import (
    IntervalEstimate,
    Statistic,
    compute_observed_risk,
    compute_ratio,
    create_undefined_statistic,
)

RISK_EPSILON = 1e-4
"""A random forest predicts risks of exactly 0 and 1, whose logits are infinite."""
_MAX_ITERATIONS = 50
_STEP_TOLERANCE = 1e-7
_MIN_EIGENVALUE = 1e-7
_MIN_BINS, _MAX_BINS = 3, 10
_EVENTS_PER_BIN = 10


@dataclass(frozen=True)
class CalibrationBin:
    """The mean predicted risk and the observed event rate in one quantile bin of predicted risk."""

    row_count: int
    predicted: float
    observed: IntervalEstimate


def compute_log_odds(risk: np.ndarray, event_rate: float = 0.5) -> np.ndarray:
    """Return the logit of `risk`, clipped to [`RISK_EPSILON`, 1 - `RISK_EPSILON`].

    The lower bound is at most a hundredth of `event_rate`, so that the risks of a rare event are not clipped.
    """
    lower_bound = min(RISK_EPSILON, event_rate / 100) if event_rate > 0 else RISK_EPSILON
    return logit(np.clip(risk, lower_bound, 1 - RISK_EPSILON))


def compute_brier_skill(observations: Observations, risk: np.ndarray) -> Statistic:
    """Return 1 minus the ratio of the Brier score to that of predicting the event rate for every row."""
    squared_error = (risk - observations.events) ** 2
    reference_error = (observations.events - observations.observed_risk) ** 2
    ratio = compute_ratio(observations, squared_error, reference_error)
    return Statistic(1 - ratio.value, -ratio.influence)


def compute_calibration_slope(observations: Observations, risk: np.ndarray) -> Statistic:
    """Return the logistic regression coefficient of logit(`risk`). Below 1, the risks are too extreme."""
    log_odds = compute_log_odds(risk, observations.observed_risk)
    design = np.column_stack([np.ones(len(risk)), log_odds - observations.compute_mean(log_odds)])
    return _fit_last_coefficient(observations, design, offset=0.0)


def compute_calibration_intercept(observations: Observations, risk: np.ndarray) -> Statistic:
    """Return the intercept with logit(`risk`) as an offset. Below 0, the risks are too high on average."""
    log_odds = compute_log_odds(risk, observations.observed_risk)
    return _fit_last_coefficient(observations, np.ones((len(risk), 1)), offset=log_odds)


def _fit_last_coefficient(
    observations: Observations, design: np.ndarray, offset: np.ndarray | float
) -> Statistic:
    """Fit an unpenalized logistic regression. The result is undefined if there is no finite solution."""
    weights = observations.row_weights
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MAX_ITERATIONS):
        fitted = expit(design @ coefficients + offset)
        information = (design.T * (weights * fitted * (1 - fitted))) @ design
        if np.linalg.eigvalsh(information)[0] < _MIN_EIGENVALUE:
            break
        covariance = np.linalg.inv(information)
        step = covariance @ (design.T @ (observations.event_weights - weights * fitted))
        step_size = np.abs(step).max()
        coefficients += step / max(1, step_size / 2)
        if step_size < _STEP_TOLERANCE:
            return Statistic(coefficients[-1], (design @ covariance[-1]) * (observations.events - fitted))
    return create_undefined_statistic(observations)


def compute_calibration_bins(observations: Observations, risk: np.ndarray) -> list[CalibrationBin]:
    """Return up to 10 equal-frequency bins, aiming at 10 or more rows of the minority class per bin."""
    minority_count = min(observations.event_count, observations.non_event_count)
    bin_count = int(np.clip(minority_count // _EVENTS_PER_BIN, _MIN_BINS, _MAX_BINS))
    edges = observations.compute_quantiles(risk, np.arange(1, bin_count) / bin_count)
    # Ties or large weights can leave a bin with few patients. Negation makes each bin include its upper edge.
    has_weight = observations.row_weights > 0
    negated_edges = np.r_[-np.inf, -edges[::-1], np.inf]
    edges = -merge_small_bins(observations.select_rows(has_weight), -risk[has_weight], negated_edges)[-2:0:-1]
    bin_indices = np.searchsorted(edges, risk)
    bins = []
    for bin_index in np.unique(bin_indices[has_weight]):
        in_bin = bin_indices == bin_index
        members = observations.select_rows(in_bin)
        event_rate = compute_observed_risk(observations, in_bin)
        bins.append(
            CalibrationBin(
                members.row_count,
                members.compute_mean(risk[in_bin]),
                event_rate.compute_interval(observations),
            )
        )
    return bins
