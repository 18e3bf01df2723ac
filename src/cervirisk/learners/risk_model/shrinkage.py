"""The recommended score: an average over priors, weighted by approximate leave-one-patient-out log loss."""

from dataclasses import replace

import numpy as np
from scipy.special import comb, logit

from cervirisk.learners.risk_model.basis import Basis
from cervirisk.learners.risk_model.fitter import Prior, ScoreFit, ScoreFitter
from cervirisk.learners.risk_model.pairs import add_pairs
from cervirisk.learners.risk_model.sample import Sample
from cervirisk.learners.risk_model.sparsity import select_sparse_prior
from cervirisk.learners.risk_model.terms import ShapeMixture

LARGE_COHORT_ROWS = 15_000
"""Above this number of distinct rows there is a single fit, with no averaging over priors or pooled labels."""
_SUBSAMPLE_ROWS = 10_000

_SMOOTH_MIXTURES = (
    ShapeMixture(linear=0.98, rank_linear=0.0, rank_quadratic=0.0, random_walk=0.02),
    ShapeMixture(linear=0.0, rank_linear=0.8, rank_quadratic=0.15, random_walk=0.05),
)
_FLEXIBLE_MIXTURE = ShapeMixture(linear=0.3, rank_linear=0.3, rank_quadratic=0.1, random_walk=0.3)
_MIXTURE_TEMPERATURE = 5.0


def fit_score(basis: Basis, sample: Sample) -> ScoreFit:
    """Fit the score, and set `basis.pairs` to the interactions that the data support.

    The coefficients of `basis.skipped_columns` come last, and are included in the leave-out scores.
    """
    is_large = len(sample.outcome) > LARGE_COHORT_ROWS
    fitter = ScoreFitter(basis, sample.select_subsample(_SUBSAMPLE_ROWS) if is_large else sample)
    flexible_fit, sparse_fit = _fit_flexible_and_sparse(fitter)
    fitter = add_pairs(fitter, _get_best_fit(flexible_fit, sparse_fit))
    if basis.pairs:
        flexible_fit, sparse_fit = _fit_flexible_and_sparse(fitter)
    if is_large:
        # With this many rows the prior has little effect, so the scales tuned on the subsample are reused.
        best_fit = _get_best_fit(flexible_fit, sparse_fit)
        coefficients = best_fit.coefficients.copy()
        coefficients[0] += logit(sample.event_rate) - logit(fitter.sample.event_rate)
        prior = replace(best_fit.prior, mixture=_FLEXIBLE_MIXTURE)
        return ScoreFitter(basis, sample, np.float32).fit_prior(prior, coefficients)
    fits = [flexible_fit]
    for mixture in _SMOOTH_MIXTURES:
        fits.append(fitter.fit_scale_path(Prior(mixture), sample.outcome, fits[-1]))
    if sample.pooled_labels is not None:
        for mixture in (*reversed(_SMOOTH_MIXTURES), _FLEXIBLE_MIXTURE):
            fits.append(fitter.fit_scale_path(Prior(mixture), sample.pooled_labels, fits[-1]))
    dense_fit = fitter.average_fits(fits, temperature=_MIXTURE_TEMPERATURE)
    return dense_fit if sparse_fit is None else fitter.average_fits([dense_fit, sparse_fit], temperature=1)


def _fit_flexible_and_sparse(fitter: ScoreFitter) -> tuple[ScoreFit, ScoreFit | None]:
    """Return the fit of the flexible prior and, if any term stands out, that of the sparse prior."""
    outcome = fitter.sample.outcome
    flexible_fit = fitter.fit_scale_path(Prior(_FLEXIBLE_MIXTURE), outcome)
    sparse_prior = select_sparse_prior(fitter)
    if sparse_prior is None:
        return flexible_fit, None
    sparse_fit = fitter.fit_scale_path(sparse_prior, outcome, flexible_fit)
    # The selection saw every row, so the leave-out loss is charged the negative log prior of the selected set.
    selection_cost = np.log(comb(len(fitter.basis.terms), len(sparse_prior.term_scales)))
    return flexible_fit, replace(sparse_fit, loss=sparse_fit.loss + selection_cost)


def _get_best_fit(flexible_fit: ScoreFit, sparse_fit: ScoreFit | None) -> ScoreFit:
    return sparse_fit if sparse_fit and sparse_fit.loss < flexible_fit.loss else flexible_fit
