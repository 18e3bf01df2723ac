"""The mapping from an additive score to a risk, fitted once per subset of available examinations.

Schiller's test has most of the weight when all three examinations are available. A single model that
imputed a missing examination with its mean would therefore underestimate a positive cytology on its own.
"""

from dataclasses import dataclass

import numpy as np

from cervirisk.cohort.observations import Observations
from cervirisk.learners.risk_model.posterior import fit_posterior

_SLOPE_PRECISION = 4.0
_WEAK_PRECISION = 1 / 25


@dataclass(frozen=True)
class Calibration:
    """One logistic regression per availability pattern, a bit mask of the examinations that were done.

    Both arrays are indexed by pattern. The regressors are the intercept, the score and each finding.
    """

    coefficients: np.ndarray
    covariance: np.ndarray

    def compute_logit(self, score: np.ndarray, findings: np.ndarray) -> np.ndarray:
        """Return the calibrated log-odds. `findings` has one column per examination, NaN if not done."""
        if not findings.size:
            return self.coefficients[0, 0] + self.coefficients[0, 1] * score
        coefficients = self.coefficients[_compute_availability_patterns(findings)]
        return np.einsum("ni,ni->n", _build_design(score, findings), coefficients)

    def compute_variance(
        self, score: np.ndarray, score_variance: np.ndarray, findings: np.ndarray
    ) -> np.ndarray:
        """Return the variance of the calibrated log-odds."""
        design = _build_design(score, findings)
        patterns = _compute_availability_patterns(findings)
        calibration_variance = np.einsum("ni,nij,nj->n", design, self.covariance[patterns], design)
        return calibration_variance + self.coefficients[patterns, 1] ** 2 * score_variance


def _compute_availability_patterns(findings: np.ndarray) -> np.ndarray:
    bit_values = 2 ** np.arange(findings.shape[1])
    return ~np.isnan(findings) @ bit_values


def _build_design(score: np.ndarray, findings: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(score)), score, np.nan_to_num(findings).clip(0, 1)])


def fit_calibration(
    score: np.ndarray, findings: np.ndarray, observations: Observations, weights: np.ndarray | None = None
) -> Calibration:
    """Regress the outcome on an out-of-sample `score`, with a slope shrunk towards 1, and on `findings`.

    `weights` must be on the scale of `scale_weights`, which sets the influence of the prior.
    """
    weights = np.ones(len(score)) if weights is None else weights
    outcome = observations.outcome.astype(float, copy=False)
    examination_count = findings.shape[1]
    pattern_count = 2**examination_count
    regressor_count = examination_count + 2
    precision = np.diag([_WEAK_PRECISION, _SLOPE_PRECISION] + [_WEAK_PRECISION] * examination_count)
    identity_coefficients = np.array([0.0, 1.0] + [0.0] * examination_count)
    is_non_negative = np.arange(regressor_count) > 0
    coefficients = np.zeros((pattern_count, regressor_count))
    covariance = np.zeros((pattern_count, regressor_count, regressor_count))
    for pattern in range(pattern_count):
        is_available = (pattern >> np.arange(examination_count)) % 2 == 1
        prior_mean = identity_coefficients.copy()
        if is_available.sum() > 1:
            # The prior treats examinations as independent evidence, in case they were never done together.
            prior_mean += sum(
                coefficients[1 << bit] - identity_coefficients for bit in np.flatnonzero(is_available)
            )
            prior_mean[1] = 1.0
        rows = ~np.isnan(findings[:, is_available]).any(axis=1)
        design = _build_design(score[rows], np.where(is_available, findings[rows], 0))
        posterior = fit_posterior(
            design, outcome[rows], precision, is_non_negative, weights=weights[rows], prior_mean=prior_mean
        )
        coefficients[pattern] = posterior.coefficients
        covariance[pattern] = posterior.compute_covariance()
    return Calibration(coefficients, covariance)
