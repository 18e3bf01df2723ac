"""Inverse-probability weights for censoring that may depend on covariates.

The model is a Cox model, stratified by the cells of a partition. If no covariate is selected, it is the
Kaplan-Meier estimator, and the weighted event rate is the Aalen-Johansen estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import log

import numpy as np

from cervirisk.cohort.design import FollowUpTimes
from cervirisk.weighting.covariates import Covariate, get_trend_terms, select_terms
from cervirisk.weighting.cox import CoxFit, RiskSets, divide_or_zero, fit_cox_model
from cervirisk.weighting.partition import partition_rows

MIN_FOLLOWED_PROBABILITY = 0.05
"""A row that is less likely than this to be followed to the horizon cannot be represented there by weights."""
_CUTOFF_PROBABILITY = 0.25
"""Such a row is weighted until its probability of being followed falls to this, and then extrapolated."""
_EXHAUSTED_HAZARD = 1e9


@dataclass(frozen=True, eq=False)
class CensoringModel:
    """The probability that a row is still followed at its exit, at the horizon or at its cutoff."""

    factors: np.ndarray
    """The inverse of that probability, and 0 for a row that is censored earlier."""
    cutoff_times: np.ndarray
    """For a row that is at risk at its cutoff, the time after which it is extrapolated; otherwise NaN."""
    has_cutoff: np.ndarray
    """Marks the rows that are too unlikely to be followed to the horizon."""
    covariates: list[Covariate]
    _fit: CoxFit
    _last_steps: np.ndarray
    _log_factors: np.ndarray
    _censored_fractions: np.ndarray
    _cumulative_hazards: np.ndarray

    def draw_censoring_times(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the time at which each of `rows` would have been censored after its exit; inf for never."""
        risk_sets = self._fit.risk_sets
        exit_steps = risk_sets.row_steps[rows]
        increments = rng.exponential(size=len(rows)) / self._fit.relative_hazards[rows]
        limits = self._cumulative_hazards[exit_steps] + increments
        times = np.empty(len(rows))
        for steps in risk_sets.stratum_slices:
            in_cell = (steps.start <= exit_steps) & (exit_steps < steps.stop)
            offsets = np.searchsorted(self._cumulative_hazards[steps], limits[in_cell])
            times[in_cell] = np.r_[risk_sets.step_times[steps], np.inf][offsets]
        return times

    def compute_correction(self, contributions: np.ndarray) -> np.ndarray:
        """Return each row's effect, through this model, on a statistic with these weighted `contributions`."""
        fit = self._fit
        exposures = contributions * fit.relative_hazards
        # A row's factor depends on the steps before its last one.
        totals = fit.risk_sets.sum_at_risk(exposures, self._last_steps)
        totals -= fit.risk_sets.sum_by_step(exposures, self._last_steps)
        hazard_gradient = divide_or_zero(totals, 1 - self._censored_fractions)
        return fit.compute_contributions((contributions * self._log_factors) @ fit.terms, hazard_gradient)


def fit_censoring_model(
    covariates: Sequence[Covariate], follow_up: FollowUpTimes, weights: np.ndarray
) -> CensoringModel:
    """Model censoring, assuming that it is independent of the outcome given `covariates`."""
    is_censored = follow_up.is_censored

    def compute_residuals(rows: np.ndarray) -> np.ndarray:
        cell_risk_sets = RiskSets(follow_up.select_rows(rows))
        return fit_cox_model(cell_risk_sets, is_censored[rows], weights[rows], np.empty((len(rows), 0)))[1]

    partition = partition_rows(covariates, weights, compute_residuals)
    risk_sets = RiskSets(follow_up, partition.cell_ids)
    fit, terms = select_terms(
        covariates,
        get_trend_terms(partition.covariates),
        np.arange(len(weights)),
        weights,
        partial(fit_cox_model, risk_sets, is_censored, weights),
    )
    fractions = divide_or_zero(risk_sets.sum_by_step(weights * is_censored), risk_sets.sum_at_risk(weights))
    increments = _convert_to_product_limit(fit.step_hazards, fractions)
    cumulative_hazards = risk_sets.accumulate(increments)

    cutoff_steps = np.full(len(weights), len(increments))
    for cell, steps in enumerate(risk_sets.stratum_slices):
        hazards = cumulative_hazards[steps]
        is_unfollowed = fit.relative_hazards * hazards[-1] > -log(MIN_FOLLOWED_PROBABILITY)
        rows = np.flatnonzero((partition.cell_ids == cell) & is_unfollowed)
        limits = -log(_CUTOFF_PROBABILITY) / fit.relative_hazards[rows]
        cutoff_steps[rows] = steps.start + np.searchsorted(hazards, limits, side="right")
    is_extrapolated = risk_sets.row_steps >= cutoff_steps
    last_steps = np.minimum(risk_sets.row_steps, cutoff_steps)
    is_known = is_extrapolated | ~is_censored
    log_factors = is_known * fit.relative_hazards * (cumulative_hazards - increments)[last_steps]
    return CensoringModel(
        is_known * np.exp(log_factors),
        np.where(is_extrapolated, risk_sets.step_times[last_steps], np.nan),
        cutoff_steps < len(increments),
        list(dict.fromkeys([*partition.covariates, *(term.covariate for term in terms)])),
        fit,
        last_steps,
        log_factors,
        fractions,
        cumulative_hazards,
    )


def _convert_to_product_limit(step_hazards: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Scale the hazards so that a step at which a fraction f is censored leaves 1 - f, and not exp(-f)."""
    is_exhausted = fractions > 1 - 1e-12
    scales = divide_or_zero(-np.log1p(-fractions * ~is_exhausted), fractions)
    return np.where(is_exhausted, _EXHAUSTED_HAZARD, step_hazards * scales)
