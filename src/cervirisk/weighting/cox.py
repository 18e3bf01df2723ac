"""A stratified, weighted Cox model with Breslow's baseline hazard, and its influence function."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cervirisk.cohort.design import FollowUpTimes

_PRECISION = 0.1
_MAX_ITERATIONS = 50
_STEP_TOLERANCE = 1e-7


class RiskSets:
    """The distinct exits up to the horizon, called steps, in order of stratum and time.

    At a tied time, events precede censoring. A row is at risk at each step of its stratum up to its own.
    """

    def __init__(self, follow_up: FollowUpTimes, strata: np.ndarray | None = None) -> None:
        times, time_ranks = np.unique(np.minimum(follow_up.times, follow_up.horizon), return_inverse=True)
        keys_per_stratum = 2 * len(times)
        keys = 2 * time_ranks + follow_up.is_censored + (0 if strata is None else strata * keys_per_stratum)
        step_keys, self.row_steps = np.unique(keys, return_inverse=True)
        self.step_times = times[step_keys % keys_per_stratum // 2]
        starts = np.flatnonzero(np.diff(step_keys // keys_per_stratum, prepend=-1)).tolist()
        self.stratum_slices = [slice(start, stop) for start, stop in pairwise([*starts, len(step_keys)])]

    def accumulate(self, step_values: np.ndarray) -> np.ndarray:
        """Return the cumulative sums of `step_values` within each stratum."""
        return np.concatenate([np.cumsum(step_values[steps]) for steps in self.stratum_slices])

    def sum_by_step(self, row_values: np.ndarray, row_steps: np.ndarray | None = None) -> np.ndarray:
        """Sum `row_values` over the rows that exit at each step. `row_steps` overrides their exits."""
        row_steps = self.row_steps if row_steps is None else row_steps
        return np.bincount(row_steps, row_values, minlength=len(self.step_times))

    def sum_at_risk(self, row_values: np.ndarray, row_steps: np.ndarray | None = None) -> np.ndarray:
        """Sum `row_values` over the rows that are at risk at each step. `row_steps` overrides their exits."""
        totals = self.sum_by_step(row_values, row_steps)
        return np.concatenate([np.cumsum(totals[steps][::-1])[::-1] for steps in self.stratum_slices])


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotients, with 0 where `denominator` is 0."""
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)


@dataclass(frozen=True, eq=False)
class CoxFit:
    """A fitted Cox model. The hazard of a row at a step is its relative hazard times the step's."""

    risk_sets: RiskSets
    is_event: np.ndarray
    weights: np.ndarray
    terms: np.ndarray
    relative_hazards: np.ndarray
    step_hazards: np.ndarray
    at_risk_totals: np.ndarray
    term_means: np.ndarray
    """The mean of each term in each step's risk set, with shape (steps, terms)."""
    covariance: np.ndarray

    def integrate_martingale(self, step_values: np.ndarray) -> np.ndarray:
        """Return the integral of `step_values` against each row's martingale residual."""
        row_steps = self.risk_sets.row_steps
        expected = (
            self.relative_hazards * self.risk_sets.accumulate(step_values * self.step_hazards)[row_steps]
        )
        return self.is_event * step_values[row_steps] - expected

    def compute_residuals(self) -> np.ndarray:
        """Return each row's martingale residual."""
        return self.integrate_martingale(np.ones(len(self.step_hazards)))

    def compute_contributions(self, term_gradient: np.ndarray, hazard_gradient: np.ndarray) -> np.ndarray:
        """Return each row's weighted influence on a function of the coefficients and `step_hazards`.

        The arguments are that function's partial derivatives with respect to each.
        """
        direction = self.covariance @ (
            term_gradient - (hazard_gradient * self.step_hazards) @ self.term_means
        )
        step_values = divide_or_zero(hazard_gradient, self.at_risk_totals) - self.term_means @ direction
        influence = self.integrate_martingale(step_values) + self.terms @ direction * self.compute_residuals()
        return self.weights * influence


def fit_cox_model(
    risk_sets: RiskSets, is_event: np.ndarray, weights: np.ndarray, terms: np.ndarray
) -> tuple[CoxFit, np.ndarray]:
    """Maximize the partial likelihood by Newton's method. Return the fit and its martingale residuals."""
    event_totals = risk_sets.sum_by_step(weights * is_event)
    term_count = terms.shape[1]
    coefficients = np.zeros(term_count)
    for _ in range(_MAX_ITERATIONS):
        relative_hazards = np.exp(terms @ coefficients)
        exposures = weights * relative_hazards
        at_risk_totals = risk_sets.sum_at_risk(exposures)
        step_hazards = divide_or_zero(event_totals, at_risk_totals)
        term_totals = [risk_sets.sum_at_risk(exposures * term) for term in terms.T]
        term_means = divide_or_zero(
            np.reshape(term_totals, (term_count, len(event_totals))), at_risk_totals
        ).T
        expected = exposures * risk_sets.accumulate(step_hazards)[risk_sets.row_steps]
        information = (terms.T * expected) @ terms - (term_means.T * event_totals) @ term_means
        covariance = np.linalg.inv(information + _PRECISION * np.eye(term_count))
        step = covariance @ ((weights * is_event - expected) @ terms - _PRECISION * coefficients)
        step_size = np.abs(step).max(initial=0)
        if step_size < _STEP_TOLERANCE:
            break
        coefficients += step / max(1, step_size)
    fit = CoxFit(
        risk_sets,
        is_event,
        weights,
        terms,
        relative_hazards,
        step_hazards,
        at_risk_totals,
        term_means,
        covariance,
    )
    return fit, fit.compute_residuals()
