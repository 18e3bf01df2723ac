"""A smooth calibration curve: a spline of the predicted log-odds, with a pointwise 95% band."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit

from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import MIN_PATIENT_COUNT
from cervirisk.metrics.calibration import compute_log_odds
from cervirisk.metrics.intervals import get_critical_value
from cervirisk.metrics.regression import (
    LogisticFit,
    compute_spline_terms,
    fit_logistic_regression,
    select_knots,
)

_POINT_COUNT = 40
_MIN_DISTINCT_RISKS = 6
_TAIL_FRACTION = 0.01
_LOG_ODDS_DECIMALS = 3


@dataclass(frozen=True)
class SmoothCalibration:
    """The observed risk at each `predicted` risk. The field names are keys of results.json."""

    predicted: list[float]
    observed: list[float]
    low: list[float]
    high: list[float]


def compute_smooth_calibration(observations: Observations, risk: np.ndarray) -> SmoothCalibration | None:
    """Return the curve over the central risks, or None if `risk` has too few values or separates the outcomes."""
    log_odds = compute_log_odds(risk, observations.observed_risk).round(_LOG_ODDS_DECIMALS)
    values, pattern_indices = np.unique(log_odds, return_inverse=True)
    # The ends of the curve must not be one patient's risk.
    tail = min(max(_TAIL_FRACTION, MIN_PATIENT_COUNT / len(risk)), 0.25)
    ends = np.quantile(log_odds, [tail, 1 - tail])
    if len(values) < _MIN_DISTINCT_RISKS or ends[0] == ends[1]:
        return None
    knots = select_knots(log_odds, min(observations.event_count, observations.non_event_count))

    def build_design(points: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(points)), points - knots[1], compute_spline_terms(points, knots)])

    fit = fit_logistic_regression(observations, build_design(values), pattern_indices)
    predicted = np.linspace(expit(ends[0]), expit(ends[1]), _POINT_COUNT)
    grid = build_design(compute_log_odds(predicted, observations.observed_risk))
    if not np.isfinite(fit.compute_contrast(grid[_POINT_COUNT // 2]).value):
        return None
    variances = np.einsum("ij,jk,ik->i", grid, _compute_covariance(fit), grid)
    logits, margins = grid @ fit.coefficients, get_critical_value(observations) * np.sqrt(variances.clip(0))
    return SmoothCalibration(
        predicted.tolist(), *(expit(logits + sign * margins).tolist() for sign in (0, -1, 1))
    )


def _compute_covariance(fit: LogisticFit) -> np.ndarray:
    """Return the coefficients' covariance under the design, from the variances of their pairwise sums."""
    directions = fit.design @ fit.inverse_information
    sum_variances = np.empty(fit.inverse_information.shape)
    for first, second in combinations_with_replacement(range(len(sum_variances)), 2):
        influence = (directions[:, first] + directions[:, second])[fit.pattern_indices] * fit.residuals
        sum_variances[first, second] = sum_variances[second, first] = fit.observations.compute_variance(
            influence
        )
    variances = np.diag(sum_variances) / 4
    return (sum_variances - variances[:, None] - variances) / 2
