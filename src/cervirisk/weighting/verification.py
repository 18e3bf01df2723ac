"""Inverse-probability weights for partial verification (Begg and Greenes, 1983; Alonzo and Pepe, 2005)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cervirisk.weighting.covariates import Covariate, get_trend_terms, select_terms
from cervirisk.weighting.partition import partition_rows

# A cell below both limits has too few verified rows to represent its other rows.
_MIN_VERIFIED_COUNT = 5
_MIN_VERIFIED_FRACTION = 0.1
_TERM_PRECISION = 0.1
_MAX_ITERATIONS = 50
_STEP_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class _LogisticFit:
    design: np.ndarray
    probabilities: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True, eq=False)
class VerificationModel:
    """The probability that a row has an outcome: one intercept per cell, plus selected terms."""

    factors: np.ndarray
    """The inverse probability of each verified row of the sample, and 0 for the other rows."""
    covariate_names: list[str]
    unrepresented_cells: list[tuple[str, int]]
    """The condition and the unverified row count of each cell that the verified rows cannot represent."""
    _rows: np.ndarray
    _scores: np.ndarray
    _fit: _LogisticFit

    def compute_correction(self, contributions: np.ndarray) -> np.ndarray:
        """Return each row's effect, through this model, on a statistic with these weighted `contributions`."""
        fit = self._fit
        gradient = -(contributions[self._rows] * (1 - fit.probabilities)) @ fit.design
        correction = np.zeros(len(contributions))
        correction[self._rows] = self._scores * (fit.design @ (fit.covariance @ gradient))
        return correction


def fit_verification_model(
    covariates: Sequence[Covariate], is_verified: np.ndarray, weights: np.ndarray
) -> VerificationModel:
    """Model `is_verified`, assuming that it is independent of the outcome given `covariates`."""

    def compute_residuals(rows: np.ndarray) -> np.ndarray:
        return is_verified[rows] - weights[rows] @ is_verified[rows] / (weights[rows].sum() or 1)

    partition = partition_rows(covariates, weights, compute_residuals)
    cell_ids = partition.cell_ids
    row_counts = np.bincount(cell_ids, weights > 0)
    verified_counts = np.bincount(cell_ids, is_verified & (weights > 0))
    is_unrepresented = verified_counts < np.minimum(_MIN_VERIFIED_COUNT, _MIN_VERIFIED_FRACTION * row_counts)
    is_modelled = (verified_counts < row_counts) & ~is_unrepresented
    rows = np.flatnonzero(is_modelled[cell_ids])
    indicators = cell_ids[rows, None] == np.flatnonzero(is_modelled)
    fit_model = partial(_fit_logistic_regression, indicators, is_verified[rows], weights[rows])
    fit, terms = select_terms(
        covariates, get_trend_terms(partition.covariates), rows, weights[rows], fit_model
    )
    factors = is_verified.astype(float)
    factors[rows] /= fit.probabilities
    used_covariates = (*partition.covariates, *(term.covariate for term in terms))
    unrepresented_cells = [
        (" and ".join(partition.conditions[cell]), int(row_counts[cell] - verified_counts[cell]))
        for cell in np.flatnonzero(is_unrepresented)
        if partition.conditions[cell]
    ]
    return VerificationModel(
        factors,
        list(dict.fromkeys(covariate.name for covariate in used_covariates)),
        unrepresented_cells,
        rows,
        weights[rows] * (is_verified[rows] - fit.probabilities),
        fit,
    )


def _fit_logistic_regression(
    indicators: np.ndarray, labels: np.ndarray, weights: np.ndarray, terms: np.ndarray
) -> tuple[_LogisticFit, np.ndarray]:
    design = np.column_stack([indicators, terms])
    precision = np.r_[np.full(indicators.shape[1], 1e-9), np.full(terms.shape[1], _TERM_PRECISION)]
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MAX_ITERATIONS):
        probabilities = 1 / (1 + np.exp(-(design @ coefficients).clip(-30, 30)))
        information = (design.T * (weights * probabilities * (1 - probabilities))) @ design
        covariance = np.linalg.inv(information + np.diag(precision))
        step = covariance @ ((weights * (labels - probabilities)) @ design - precision * coefficients)
        step_size = np.abs(step).max(initial=0)
        if step_size < _STEP_TOLERANCE:
            break
        coefficients += step / max(1, step_size / 2)
    return _LogisticFit(design, probabilities, covariance), labels - probabilities
