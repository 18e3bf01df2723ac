"""The risk between a row's cutoff and the horizon, from one Cox model for each cause of exit.

Weights cannot represent a kind of patient of whom none is followed to the horizon. Their later risk is
taken from the patients who were followed, assuming proportional hazards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cervirisk.cohort.design import ExitCause, FollowUpTimes
from cervirisk.weighting.covariates import CandidateCovariate, Covariate, get_trend_terms, select_terms
from cervirisk.weighting.cox import CoxFit, RiskSets, fit_cox_model

_COMPETING_INTERVAL_COUNT = 8
"""The ratio of the two causes' hazards is constant within each interval."""


@dataclass(frozen=True, eq=False)
class _CauseModel:
    fit: CoxFit
    hazards: np.ndarray
    """The cumulative hazard of each extrapolated row in each interval, with shape (intervals, rows)."""
    derivatives: np.ndarray
    """The derivatives of the rows' probabilities with respect to `hazards`."""


@dataclass(frozen=True, eq=False)
class ExtrapolationModel:
    """The probability of an event by the horizon for each of `rows`, given none by its cutoff."""

    rows: np.ndarray
    probabilities: np.ndarray
    _first_steps: np.ndarray
    _interval_edges: np.ndarray
    _causes: list[_CauseModel]

    def compute_correction(self, sensitivities: np.ndarray) -> np.ndarray:
        """Return each row's effect, through this model, on a statistic.

        `sensitivities` are the statistic's derivatives with respect to each row's event probability.
        """
        correction = np.zeros(len(sensitivities))
        step_count = self._interval_edges[-1]
        for cause in self._causes:
            gradients = cause.derivatives * sensitivities[self.rows]
            hazard_gradient = np.zeros(step_count)
            for index, exposures in enumerate(gradients * cause.fit.relative_hazards[self.rows]):
                steps = slice(*self._interval_edges[index : index + 2])
                totals = np.bincount(self._first_steps, exposures, minlength=step_count)
                hazard_gradient[steps] = np.cumsum(totals)[steps]
            term_gradient = (gradients * cause.hazards).sum(axis=0) @ cause.fit.terms[self.rows]
            correction += cause.fit.compute_contributions(term_gradient, hazard_gradient)
        return correction


def fit_extrapolation_model(
    covariates: Sequence[Covariate],
    censoring_covariates: Sequence[Covariate],
    follow_up: FollowUpTimes,
    weights: np.ndarray,
    cutoff_times: np.ndarray,
) -> ExtrapolationModel:
    """Extrapolate the rows that have a cutoff time. The models always adjust for `censoring_covariates`."""
    rows = np.flatnonzero(~np.isnan(cutoff_times))
    risk_sets = RiskSets(follow_up)
    initial_terms = [
        CandidateCovariate(covariate, index)
        for covariate in censoring_covariates
        for index in range(1 if get_trend_terms([covariate]) else covariate.terms.shape[1] - 1)
    ]
    exits = [follow_up.has_exit(ExitCause.EVENT)]
    if follow_up.has_exit(ExitCause.COMPETING).any():
        exits.append(follow_up.has_exit(ExitCause.COMPETING))
    interval_count = _COMPETING_INTERVAL_COUNT if len(exits) > 1 else 1
    edges = np.linspace(0, len(risk_sets.step_times), interval_count + 1).astype(int)
    first_steps = np.searchsorted(risk_sets.step_times, cutoff_times[rows], side="right")
    fits, hazards = [], []
    for has_exit in exits:
        fit_model = partial(fit_cox_model, risk_sets, has_exit, weights)
        fit, _ = select_terms(covariates, initial_terms, np.arange(len(weights)), weights, fit_model)
        baseline = np.r_[0, np.cumsum(fit.step_hazards)][np.maximum(edges[:, None], first_steps)]
        fits.append(fit)
        hazards.append(np.diff(baseline, axis=0) * fit.relative_hazards[rows])
    probabilities, derivatives = _compute_incidence(hazards[0], np.sum(hazards, axis=0))
    causes = [_CauseModel(*parts) for parts in zip(fits, hazards, derivatives, strict=False)]
    return ExtrapolationModel(rows, probabilities, first_steps, edges, causes)


def _compute_incidence(
    event_hazards: np.ndarray, total_hazards: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Return the cumulative incidence, and its derivatives in the event's and the competing cause's hazards."""
    total_hazards = np.maximum(total_hazards, 1e-6)
    survival = np.exp(total_hazards - np.cumsum(total_hazards, axis=0))
    exit_rates = -np.expm1(-total_hazards) / total_hazards
    increments = survival * event_hazards * exit_rates
    later_increments = increments.sum(axis=0) - np.cumsum(increments, axis=0)
    rate_slopes = (np.exp(-total_hazards) - exit_rates) / total_hazards
    competing_derivatives = survival * event_hazards * rate_slopes - later_increments
    return increments.sum(axis=0), (competing_derivatives + survival * exit_rates, competing_derivatives)
