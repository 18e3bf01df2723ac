"""Each row's exposure to the event, with which a binary learner fits a proportional-hazards score."""

from dataclasses import replace
from functools import partial

import numpy as np

from cervirisk.cohort.design import ExitCause
from cervirisk.weighting.covariates import bin_covariates, select_terms
from cervirisk.weighting.cox import RiskSets, fit_cox_model
from cervirisk.weighting.estimation import Weighting


def compute_exposures(weighting: Weighting, seed: int) -> np.ndarray:
    """Return the baseline cumulative hazard at each row's exit, or at the horizon if that is earlier.

    A row with a competing event stays at risk until an imputed censoring time, so that the hazard is
    Fine and Gray's (Ruan and Gray, 2008).
    """
    follow_up, weights = weighting.design.follow_up, weighting.baseline_weights
    assert follow_up
    rows = np.flatnonzero(follow_up.has_exit(ExitCause.COMPETING))
    times, causes = follow_up.times.astype(float), follow_up.causes.copy()
    times[rows], causes[rows] = np.inf, ExitCause.CENSORED
    if weighting.censoring:
        times[rows] = weighting.censoring.draw_censoring_times(rows, np.random.default_rng(seed))
    risk_sets = RiskSets(replace(follow_up, times=times, causes=causes))
    fit_model = partial(fit_cox_model, risk_sets, follow_up.has_exit(ExitCause.EVENT), weights)
    covariates = bin_covariates(weighting.design.covariates.head(len(weights)))
    fit, _ = select_terms(covariates, [], np.arange(len(weights)), weights, fit_model)
    return np.cumsum(fit.step_hazards)[risk_sets.row_steps]
