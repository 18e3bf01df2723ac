"""Fits of one design matrix under different priors, each scored by its leave-one-patient-out log loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, softmax

from cervirisk.learners.risk_model.basis import Basis
from cervirisk.learners.risk_model.posterior import (
    Posterior,
    compute_log_loss,
    fit_posterior,
    multiply_matrix_vector,
)
from cervirisk.learners.risk_model.sample import Sample
from cervirisk.learners.risk_model.terms import PRIOR_MEAN_Z, ShapeMixture

# A prior scale is the prior standard deviation of one input's effect, in log-odds. With few events the
# best scale is mostly noise, so a log-normal hyperprior penalizes scales at which the standard deviation
# of the score is far from that of typical clinical models.
_PRIOR_SCALES = 0.02 * 2.0 ** np.arange(9)
_TYPICAL_SCORE_SD = 1.2
_HYPERPRIOR_LOG_SD = 0.6
_EARLY_STOPPING_MARGIN = 2
_INTERCEPT_SCALE = 100.0
_MIN_PAIR_SCALE = 0.5
_SKIP_SCALE = 2.0
_MIN_AVERAGING_WEIGHT = 1e-3


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on the coefficients."""

    mixture: ShapeMixture
    term_scales: Mapping[int, float] = field(default_factory=dict)
    """The minimum scale of each term that has a large effect, by term index."""
    scale: float = 1.0
    """The scale of all other terms."""


@dataclass(frozen=True, eq=False)
class ScoreFit:
    """A fitted score, on the logit scale of the outcome."""

    coefficients: np.ndarray
    covariance: np.ndarray
    leave_out_scores: np.ndarray
    """The score of each training row from a fit that excludes its patient."""
    loss: float
    prior: Prior
    """For an average of fits, the prior of the one with the largest weight."""


@dataclass(frozen=True, eq=False)
class _ScaleFit:
    """A fit at one prior scale. Its covariance is computed only if it enters an average."""

    posterior: Posterior
    precision: np.ndarray
    intercept_shift: float
    leave_out_scores: np.ndarray
    loss: float
    prior: Prior

    def to_score_fit(self) -> ScoreFit:
        posterior = self.posterior
        if posterior.is_non_negative.any():
            # Intervals must not rely on the prior mean, so their prior variance includes its square.
            excess_precision = self.precision * (1 - 1 / (1 + PRIOR_MEAN_Z**2))
            posterior = replace(posterior, hessian=posterior.hessian - excess_precision)
        coefficients = posterior.coefficients.copy()
        coefficients[0] += self.intercept_shift
        covariance = posterior.compute_covariance()
        return ScoreFit(coefficients, covariance, self.leave_out_scores, self.loss, self.prior)


class ScoreFitter:
    """The design matrix of `basis`, as it is when the fitter is created, on the rows of `sample`."""

    def __init__(self, basis: Basis, sample: Sample, dtype: type = np.float64) -> None:
        self.basis = basis
        self.sample = sample
        self.design = basis.build_design(sample.answers, dtype, with_skips=True)
        column_count = self.design.shape[1]
        self._pair_columns = slice(basis.ramps_end, basis.column_count)
        self.is_non_negative = np.zeros(column_count, dtype=bool)
        self.is_non_negative[self._pair_columns] = [pair.is_non_negative for pair in basis.pairs]
        self._unit_prior_mean = np.zeros(column_count)
        for term, term_slice in basis.iterate_terms():
            self.is_non_negative[term_slice] = term.direction != 0
            self._unit_prior_mean[term_slice] = term.compute_prior_mean()
        self._unit_precisions: dict[ShapeMixture, np.ndarray] = {}

    @cached_property
    def _unit_score_variance(self) -> float:
        """The prior variance of the score at a prior scale of 1."""
        prior_mean_scores = multiply_matrix_vector(self.design, self._unit_prior_mean)
        input_count = len({term.column for term in self.basis.terms})
        return max(input_count, 1) + self.sample.compute_mean(prior_mean_scores**2)

    def compute_precision(self, prior: Prior) -> np.ndarray:
        """Return the precision matrix of `prior`."""
        if prior.mixture not in self._unit_precisions:
            unit_precision = self._unit_precisions[prior.mixture] = np.eye(self.design.shape[1])
            for term, term_slice in self.basis.iterate_terms():
                covariance = term.compute_prior_covariance(prior.mixture)
                inverse = np.linalg.inv(covariance) if term.ramp_count > 1 else 1 / covariance
                unit_precision[term_slice, term_slice] = inverse
        scales = np.full(self.design.shape[1], prior.scale)
        scales[0] = _INTERCEPT_SCALE
        scales[self._pair_columns] = max(prior.scale, _MIN_PAIR_SCALE)
        scales[self._pair_columns.stop :] = _SKIP_SCALE
        for term_index, term_scale in prior.term_scales.items():
            scales[self.basis.term_slices[term_index]] = max(prior.scale, term_scale)
        return self._unit_precisions[prior.mixture] / scales / scales[:, None]

    def fit_prior(self, prior: Prior, initial_coefficients: np.ndarray) -> ScoreFit:
        """Fit the outcome under exactly one prior."""
        return self._fit_scale(self.sample.outcome, prior, initial_coefficients).to_score_fit()

    def fit_scale_path(self, prior: Prior, labels: np.ndarray, start: ScoreFit | None = None) -> ScoreFit:
        """Vary the scale of `prior` each way until the loss is clearly worse, and average the fits.

        The search begins at the scale and the coefficients of `start`, or at the hyperprior's mode.
        """
        typical_scale = _TYPICAL_SCORE_SD / np.sqrt(self._unit_score_variance)
        start_index = np.abs(np.log(_PRIOR_SCALES / (start.prior.scale if start else typical_scale))).argmin()
        coefficients = start.coefficients.copy() if start else np.zeros(self.design.shape[1])
        coefficients[0] += logit(self.sample.compute_mean(labels))
        coefficients[0] -= logit(self.sample.event_rate) if start else 0
        fits = [self._fit_scale(labels, replace(prior, scale=_PRIOR_SCALES[start_index]), coefficients)]
        for scales in (_PRIOR_SCALES[start_index + 1 :], _PRIOR_SCALES[:start_index][::-1]):
            last_fit = fits[0]
            for scale in scales:
                if last_fit.loss > min(fit.loss for fit in fits) + _EARLY_STOPPING_MARGIN:
                    break
                last_fit = self._fit_scale(
                    labels, replace(prior, scale=scale), last_fit.posterior.coefficients
                )
                fits.append(last_fit)
        max_loss = min(fit.loss for fit in fits) - np.log(_MIN_AVERAGING_WEIGHT)
        return self.average_fits([fit.to_score_fit() for fit in fits if fit.loss < max_loss], temperature=1)

    def _fit_scale(self, labels: np.ndarray, prior: Prior, initial_coefficients: np.ndarray) -> _ScaleFit:
        """Fit to `labels`, which may pool several tests, and shift the intercept to the outcome's event rate."""
        sample = self.sample
        precision = self.compute_precision(prior)
        posterior = fit_posterior(
            self.design,
            labels,
            precision,
            self.is_non_negative,
            weights=sample.weights,
            initial_coefficients=initial_coefficients,
            prior_mean=prior.scale * self._unit_prior_mean,
        )
        label_rate = sample.compute_mean(labels)
        intercept_shift = logit(sample.event_rate) - logit(label_rate)
        scores = posterior.compute_leave_out_logits(
            self.design, labels, sample.groups, sample.leave_out_weights
        )
        # Leaving out an event lowers the base rate, which would count as evidence against a weak score.
        residuals = sample.sum_by_patient(expit(posterior.logits) - labels)
        scores += intercept_shift - residuals / max(sample.weights.sum() * label_rate * (1 - label_rate), 5)
        loss = compute_log_loss(scores, sample.outcome, sample.weights) + self._compute_penalty(prior)
        return _ScaleFit(posterior, precision, intercept_shift, scores, loss, prior)

    def _compute_penalty(self, prior: Prior) -> float:
        """Return the negative log-density of the hyperprior. Large effects may replace the small ones."""
        variance = prior.scale**2 * self._unit_score_variance
        large_effect_variance = sum(scale**2 for scale in prior.term_scales.values())
        variance = max(variance, min(variance + large_effect_variance, _TYPICAL_SCORE_SD**2))
        return float((np.log(np.sqrt(variance) / _TYPICAL_SCORE_SD) / _HYPERPRIOR_LOG_SD) ** 2 / 2)

    def average_fits(self, fits: Sequence[ScoreFit], *, temperature: float) -> ScoreFit:
        """Average `fits` with weights softmax(-loss / `temperature`). The covariance includes their variance."""
        weights = softmax([-fit.loss / temperature for fit in fits])
        coefficients = np.array([fit.coefficients for fit in fits])
        mean_coefficients = weights @ coefficients
        deviations = coefficients - mean_coefficients
        covariance = (deviations.T * weights) @ deviations
        for weight, fit in zip(weights, fits, strict=True):
            covariance += weight * fit.covariance
        scores = weights @ [fit.leave_out_scores for fit in fits]
        loss = compute_log_loss(scores, self.sample.outcome, self.sample.weights)
        return ScoreFit(mean_coefficients, covariance, scores, loss, fits[weights.argmax()].prior)
