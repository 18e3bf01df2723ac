"""Logistic regression with design-based intervals, and restricted cubic splines."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.intervals import Statistic, create_undefined_statistic

_RIDGE = 1e-6
"""Keeps the information matrix invertible under collinearity or separation, and moves no identified estimate."""
_MAX_IDENTIFIED_VARIANCE = 100.0
_MAX_ITERATIONS = 50
_DEVIANCE_TOLERANCE = 1e-4
_BLOCK_ROWS = 20_000
_KNOT_QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95)}
"""From Harrell, Regression Modeling Strategies, section 2.4.6."""
_MIN_FOUR_KNOT_EVENTS = 100


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """A maximum-likelihood fit. `design` has one row per distinct pattern, which `pattern_indices` selects."""

    observations: Observations
    design: np.ndarray
    pattern_indices: np.ndarray | slice
    coefficients: np.ndarray
    inverse_information: np.ndarray
    residuals: np.ndarray

    def compute_contrast(self, contrast: np.ndarray) -> Statistic:
        """Return `contrast @ coefficients`, which is undefined if the data do not identify it."""
        direction = self.inverse_information @ contrast
        if contrast @ direction * _compute_weight_scale(self.observations) > _MAX_IDENTIFIED_VARIANCE:
            return create_undefined_statistic(self.observations)
        influence = (self.design @ direction)[self.pattern_indices] * self.residuals
        return Statistic(float(contrast @ self.coefficients), influence)


def fit_logistic_regression(
    observations: Observations, design: np.ndarray, pattern_indices: np.ndarray | None = None
) -> LogisticFit:
    """Fit `design`, whose first column is the intercept and whose others have a scale near 1.

    With `pattern_indices`, row i of `observations` has the predictors `design[pattern_indices[i]]`.
    """
    scale = _compute_weight_scale(observations)
    weights, event_weights = observations.row_weights / scale, observations.event_weights / scale
    if pattern_indices is not None:
        weights = np.bincount(pattern_indices, weights, len(design))
        event_weights = np.bincount(pattern_indices, event_weights, len(design))
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = logit(observations.observed_risk)

    def compute_loss(candidate: np.ndarray) -> float:
        logits = design @ candidate
        return weights @ np.logaddexp(0, logits) - event_weights @ logits + _RIDGE * candidate @ candidate / 2

    loss = compute_loss(coefficients)
    for _ in range(_MAX_ITERATIONS):
        fitted = expit(design @ coefficients)
        inverse = np.linalg.inv(_compute_information(design, weights * fitted * (1 - fitted)))
        score = (event_weights - weights * fitted) @ design - _RIDGE * coefficients
        step = inverse @ score
        if step @ score < _DEVIANCE_TOLERANCE:
            coefficients += step
            break
        while (next_loss := compute_loss(coefficients + step)) > loss:
            step /= 2
        coefficients, loss = coefficients + step, next_loss
    indices = slice(None) if pattern_indices is None else pattern_indices
    residuals = observations.events - expit(design @ coefficients)[indices]
    return LogisticFit(observations, design, indices, coefficients, inverse / scale, residuals)


def _compute_weight_scale(observations: Observations) -> float:
    """Return the weight of one row's information. The weights of a rare event's cases are far below the mean."""
    risk, sample_rate = observations.observed_risk, observations.event_count / observations.row_count
    sample_variance = sample_rate * (1 - sample_rate)
    variance_ratio = risk * (1 - risk) / sample_variance if sample_variance else 1.0
    return variance_ratio * observations.total_weight / observations.row_count


def _compute_information(design: np.ndarray, variances: np.ndarray) -> np.ndarray:
    information = _RIDGE * np.eye(design.shape[1])
    for start in range(0, len(design), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = design[rows] * np.sqrt(variances[rows, None])
        information += block.T @ block
    return information


def select_knots(values: np.ndarray, minority_count: int) -> np.ndarray:
    """Return 3 knots, or 4 with 100 rows of the rarer outcome. Ties at a quantile move them to the distinct values."""
    quantiles = _KNOT_QUANTILES[4 if minority_count >= _MIN_FOUR_KNOT_EVENTS else 3]
    knots = np.unique(np.quantile(values, quantiles))
    return knots if len(knots) == len(quantiles) else np.unique(np.quantile(np.unique(values), quantiles))


def compute_spline_terms(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the `len(knots) - 2` nonlinear terms of a cubic spline that is linear outside `knots`.

    >>> compute_spline_terms(np.array([0.0, 1.0, 2.0, 3.0, 4.0]), np.array([0.0, 1.0, 2.0])).ravel().tolist()
    [0.0, 0.25, 1.5, 3.0, 4.5]
    """
    excess = np.maximum(values[:, None] - knots, 0)
    cubes = excess * excess * excess
    ratios = (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
    terms = cubes[:, :-2] - cubes[:, -2:-1] * ratios + cubes[:, -1:] * (ratios - 1)
    return terms / (knots[-1] - knots[0]) ** 2
