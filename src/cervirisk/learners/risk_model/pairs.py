"""Forward selection of pairwise interactions by score tests.

A product with an input that has a direction keeps it: the other factor is shifted to have one sign, and the
product's coefficient is constrained to be non-negative.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, expit

from cervirisk.learners.risk_model.basis import Basis, Factor, Pair
from cervirisk.learners.risk_model.fitter import ScoreFit, ScoreFitter
from cervirisk.learners.risk_model.terms import Term, TermKind

_MAX_PAIRS = 8
_MAX_FACTORS = 40
_MAX_LEVEL_FACTORS = 8
_MAX_EXACT_TESTS = 30
_MIN_FACTOR_COUNT = 15
"""The smallest number of patients with a level, or with either value of an indicator, to form a factor."""
_SIGNIFICANCE_LEVEL = 0.01
_CELL_CRITICAL_VALUE = 3.84
_LEAVE_OUT_ALLOWANCE = 2.0
"""How far the gain in leave-out log-likelihood may fall short of the score test's critical value."""


class _Proposal(NamedTuple):
    pair: Pair
    critical_value: float


def add_pairs(fitter: ScoreFitter, additive_fit: ScoreFit) -> ScoreFitter:
    """Append to `fitter.basis.pairs` the products that the data support, and return a fitter that has them.

    A product must pass a Bonferroni-corrected score test, and then lower the leave-out loss by about as much
    as that test implies: the score test alone is anti-conservative in sparse cells.
    """
    basis, fit = fitter.basis, additive_fit
    factors = _list_factors(fitter, fit.coefficients)
    while len(basis.pairs) < _MAX_PAIRS and (proposal := _propose_pair(fitter, fit, factors)):
        if not basis.pairs:
            fit = fitter.fit_prior(fit.prior, fit.coefficients)
        initial_coefficients = np.insert(fit.coefficients, basis.column_count, 0)
        basis.pairs.append(proposal.pair)
        extended_fitter = ScoreFitter(basis, fitter.sample)
        extended_fit = extended_fitter.fit_prior(fit.prior, initial_coefficients)
        if fit.loss - extended_fit.loss < proposal.critical_value / 2 - _LEAVE_OUT_ALLOWANCE:
            basis.pairs.pop()
            break
        fitter, fit = extended_fitter, extended_fit
    return fitter


def _list_factors(fitter: ScoreFitter, coefficients: np.ndarray) -> list[Factor]:
    """Return standardized functions of the terms with the largest main effects."""
    min_frequency = _MIN_FACTOR_COUNT / fitter.sample.counts.sum()
    ranked_factors = []
    for term_index, (term, term_slice) in enumerate(fitter.basis.iterate_terms()):
        if term.kind is TermKind.BLANK and term.direction:  # A skipped item is not evidence.
            continue
        main_effect = coefficients[term_slice]
        effect_sd = term.compute_effect_sd(main_effect)
        for shape, priority in _list_shapes(term, main_effect, min_frequency):
            if (shape_sd := term.compute_effect_sd(shape)) > 1e-9:
                ranked_factors.append((effect_sd * priority, Factor(term_index, shape / shape_sd)))
    ranked_factors.sort(key=lambda entry: -round(entry[0], 9))
    return [factor for _, factor in ranked_factors[:_MAX_FACTORS]]


def _list_shapes(term: Term, main_effect: np.ndarray, min_frequency: float) -> list[tuple[np.ndarray, float]]:
    """Return the ramp coefficients and the priority of each function of `term` that may interact."""
    if term.ramp_count == 1:
        return [(np.ones(1), 1)] if term.covariance[0, 0] >= min_frequency * (1 - min_frequency) else []
    if term.kind is TermKind.NUMBER:
        linear, quadratic = term.compute_rank_trends()
        has_curvature = not term.direction and term.ramp_count > 3
        return [(linear, 1), (quadratic, 0.5)] if has_curvature else [(linear, 1)]
    if term.direction:
        return [(main_effect, 1), *((step, 0.5) for step in np.eye(term.ramp_count)[:_MAX_LEVEL_FACTORS])]
    frequencies = -np.diff(np.r_[1, term.means, 0])
    indicators = np.diff(np.eye(len(frequencies)), axis=1)
    levels = np.argsort(-frequencies, kind="stable")[:_MAX_LEVEL_FACTORS]
    common_levels = levels[frequencies[levels] >= min_frequency]
    return [(main_effect, 1), *((indicators[level], 0.5) for level in common_levels)]


def _propose_pair(fitter: ScoreFitter, fit: ScoreFit, factors: list[Factor]) -> _Proposal | None:
    """Return the product whose score statistic exceeds its critical value by most, if any does."""
    basis, sample, design = fitter.basis, fitter.sample, fitter.design
    columns = np.array([basis.terms[factor.term_index].column for factor in factors])
    left, right = np.nonzero(columns[:, None] < columns)
    if not len(left):
        return None
    critical_values = _compute_critical_values(basis, factors, left, right)
    values = np.column_stack(
        [design[:, basis.term_slices[factor.term_index]] @ factor.coefficients for factor in factors]
    )
    risk = expit(design @ fit.coefficients)
    residuals, variances = sample.outcome - risk, sample.weights * risk * (1 - risk)

    # Screening ignores the main effects, and needs no matrix with a column per product.
    scores = (values.T @ (values * (sample.weights * residuals)[:, None]))[left, right]
    score_variances = (values.T**2 @ (values**2 * variances[:, None]))[left, right]
    screened = np.argsort(-(scores**2) / (score_variances + 1e-12) / critical_values, kind="stable")[
        :_MAX_EXACT_TESTS
    ]
    left, right, critical_values = left[screened], right[screened], critical_values[screened]

    products = values[:, left] * values[:, right]
    # Project out the part of each product that the current model can represent.
    products -= design @ (fit.covariance @ (design.T @ (products * variances[:, None])))
    row_scores = products * residuals[:, None]
    scores = sample.weights @ row_scores
    score_variances = (variances @ products**2 + 1e-12) * sample.compute_design_effects(row_scores)
    excess = scores**2 / score_variances - critical_values
    best = excess.argmax()
    if excess[best] <= 0:
        return None
    pair = _create_pair(basis, factors[left[best]], factors[right[best]], np.sign(scores[best]))
    return _Proposal(pair, critical_values[best])


def _compute_critical_values(
    basis: Basis, factors: list[Factor], left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Return the critical value of each product of `factors[left]` and `factors[right]`.

    Once two inputs are known to interact, their other products are corrected for their own number only.
    Between two categories they are not corrected at all: one product seldom fits a whole table of cells.
    """
    terms = [basis.terms[factor.term_index] for factor in factors]
    columns = np.array([term.column for term in terms])
    has_curve = np.array([term.kind is TermKind.NUMBER and term.ramp_count > 2 for term in terms])
    critical_values = np.full(len(left), chdtri(1, _SIGNIFICANCE_LEVEL / len(left)))
    for left_column, right_column in basis.get_pair_columns():
        is_same_inputs = (columns[left] == left_column) & (columns[right] == right_column)
        critical_values[is_same_inputs] = chdtri(1, _SIGNIFICANCE_LEVEL / is_same_inputs.sum())
        critical_values[is_same_inputs & ~has_curve[left] & ~has_curve[right]] = _CELL_CRITICAL_VALUE
    return critical_values


def _create_pair(basis: Basis, left: Factor, right: Factor, sign: float) -> Pair:
    """Return `sign * left * right`, with each factor shifted so that the other input keeps its direction."""
    left_term, right_term = basis.terms[left.term_index], basis.terms[right.term_index]

    def shift_factor(factor: Factor, term: Term) -> Factor:
        """Give `factor` the sign `sign` at all values. The range includes 0, the value for a blank."""
        values = np.append(term.design_at_knots @ factor.coefficients, 0)
        return replace(factor, offset=-float(values.min() if sign > 0 else values.max()))

    if left_term.direction:
        right = shift_factor(right, right_term)
    if right_term.direction:
        left = shift_factor(left, left_term)
    left = replace(left, coefficients=sign * left.coefficients, offset=sign * left.offset)
    return Pair(left, right, is_non_negative=bool(left_term.direction or right_term.direction))
