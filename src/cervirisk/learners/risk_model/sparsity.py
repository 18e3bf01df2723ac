"""Forward selection of the few terms with large effects, which the sparse prior exempts from shrinkage."""

import numpy as np
from scipy.special import expit, logit

from cervirisk.learners.risk_model.fitter import Prior, ScoreFitter
from cervirisk.learners.risk_model.posterior import compute_information, fit_posterior
from cervirisk.learners.risk_model.terms import ShapeMixture

_SPARSE_MIXTURE = ShapeMixture(linear=0.6, rank_linear=0.3, rank_quadratic=0.05, random_walk=0.05)
_SLAB_SCALE = 1.0
_MAX_SELECTED_TERMS = 10
_SELECTION_MARGIN = 1.0
"""The log posterior odds that a term needs. A decisive selection does not bias the leave-out loss."""


def select_sparse_prior(fitter: ScoreFitter) -> Prior | None:
    """Return a prior with a scale for each term that has a decisive Bayes factor, or None if none has.

    The prior probability of a large effect is 1 / the number of terms, so noise is rarely selected at any
    width. Bayes factors come from the quadratic approximation at the fit of the terms selected so far.
    """
    basis, sample, design = fitter.basis, fitter.sample, fitter.design
    if len(basis.terms) < 2:
        return None
    precision = fitter.compute_precision(Prior(_SPARSE_MIXTURE, scale=_SLAB_SCALE))
    is_active = np.ones(design.shape[1], dtype=bool)
    is_active[1 : basis.ramps_end] = False
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = logit(sample.event_rate)
    selected_indices: list[int] = []
    while True:
        posterior = fit_posterior(
            design[:, is_active],
            sample.outcome,
            precision[np.ix_(is_active, is_active)],
            fitter.is_non_negative[is_active],
            weights=sample.weights,
            initial_coefficients=coefficients[is_active],
        )
        coefficients[is_active] = posterior.coefficients
        if len(selected_indices) == _MAX_SELECTED_TERMS:
            break
        log_factors = _compute_log_bayes_factors(fitter, posterior.logits, precision, is_active)
        best_index = int(log_factors.argmax())
        if log_factors[best_index] < np.log(len(basis.terms)) + _SELECTION_MARGIN:
            break
        selected_indices.append(best_index)
        is_active[basis.term_slices[best_index]] = True
    term_scales = {}
    for index in selected_indices:
        term, term_coefficients = basis.terms[index], coefficients[basis.term_slices[index]]
        unit_variance = np.sum(term.compute_prior_covariance(_SPARSE_MIXTURE) * term.covariance)
        term_scales[index] = term.compute_effect_sd(term_coefficients) / np.sqrt(unit_variance)
    return Prior(_SPARSE_MIXTURE, term_scales) if term_scales else None


def _compute_log_bayes_factors(
    fitter: ScoreFitter, logits: np.ndarray, precision: np.ndarray, is_active: np.ndarray
) -> np.ndarray:
    """Return the log Bayes factor of adding each term; -inf if it is active or contradicts its direction."""
    sample, design = fitter.sample, fitter.design
    risk = expit(logits)
    gradient = design.T @ (sample.weights * (sample.outcome - risk))
    information = compute_information(design, sample.weights * risk * (1 - risk))
    active = np.ix_(is_active, is_active)
    cross_information = information[is_active]
    information -= cross_information.T @ np.linalg.solve(
        information[active] + precision[active], cross_information
    )
    design_effects = sample.compute_design_effects(design * (sample.outcome - risk)[:, None])
    log_factors = np.full(len(fitter.basis.terms), -np.inf)
    for index, (term, columns) in enumerate(fitter.basis.iterate_terms()):
        if is_active[columns.start]:
            continue
        design_effect = design_effects[columns].mean()
        term_gradient, term_precision = gradient[columns] / design_effect, precision[columns, columns]
        hessian = information[columns, columns] / design_effect + term_precision
        if term.ramp_count == 1:
            step, determinant_ratio = term_gradient / hessian[0], hessian[0, 0] / term_precision[0, 0]
            log_determinant_ratio = np.log(determinant_ratio)
        else:
            step = np.linalg.solve(hessian, term_gradient)
            log_determinant_ratio = np.linalg.slogdet(hessian)[1] - np.linalg.slogdet(term_precision)[1]
        if not term.direction or term_gradient.sum() > 0:
            log_factors[index] = (term_gradient @ step - log_determinant_ratio) / 2
    return log_factors
