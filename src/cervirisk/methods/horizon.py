"""The recommended model for a time-to-event outcome: a proportional-hazards score, calibrated at the horizon.

Each patient is a non-event weighted by her exposure and, if she had the event, an event as well. With large
exposures, the logistic likelihood of these rows is the Poisson form of Cox's (Whitehead, 1980). Every
patient then contributes for as long as she was followed, and an early event counts for more than a late one.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from cervirisk.cohort.observations import Observations
from cervirisk.learners.risk_model.calibration import Calibration, fit_calibration
from cervirisk.learners.risk_model.estimator import RiskModel
from cervirisk.learners.risk_model.extension import extend_graded_terms
from cervirisk.learners.risk_model.sample import scale_weights
from cervirisk.methods.method import Training
from cervirisk.metrics.intervals import compute_observed_risk
from cervirisk.weighting.exposure import compute_exposures

_EXPOSURE_SCALE = 20.0
"""Keeps the fitted probabilities near 0, where the logit is the logarithm of the hazard."""
_MAX_LOGIT = 100.0


def fit_horizon_model(model: RiskModel, training: Training) -> RiskModel:
    """Fit `model` so that it predicts the risk at the horizon of `training`'s follow-up."""
    weighting, observations = training.weighting, training.observations
    assert weighting
    exposures = _EXPOSURE_SCALE * compute_exposures(weighting, training.seed)
    totals = exposures + observations.outcome
    indices, hazard_rows = Observations(
        observations.outcome,
        observations.patient_ids,
        weighting.baseline_weights * totals,
        observations.outcome / np.maximum(totals, 1),
    ).expand_to_binary()
    model.fit(
        training.table[indices],
        hazard_rows.outcome,
        sample_weight=hazard_rows.weights,
        patient_counts=np.ones(len(indices)),
        groups=hazard_rows.patient_ids,
    )
    multipliers = extend_graded_terms(model.basis_)
    model.coefficients_ = model.coefficients_ * multipliers
    model.covariance_ = model.covariance_ * np.outer(multipliers, multipliers)
    logits = model.decision_function(training.table)
    # Both slopes are in-sample, so their ratio changes the scale and keeps the model's own shrinkage.
    horizon_indices, horizon_rows = observations.expand_to_binary()
    slope = _fit_slope(logits[horizon_indices], horizon_rows) / _fit_slope(logits[indices], hazard_rows)
    risk = compute_observed_risk(observations)
    intercept = brentq(
        lambda shift: (
            np.average(expit(shift + slope * logits), weights=weighting.baseline_weights) - risk.value
        ),
        -_MAX_LOGIT,
        _MAX_LOGIT,
    )
    coefficients, covariance = (
        slope * model.calibration_.coefficients,
        slope**2 * model.calibration_.covariance,
    )
    coefficients[:, 0] += intercept
    # The risk at the horizon is less certain than the level of the hazard, whose variance is 1 / events.
    logit_variance = observations.compute_variance(risk.influence) / (risk.value * (1 - risk.value)) ** 2
    covariance[:, 0, 0] += max(logit_variance - slope**2 / observations.event_count, 0)
    model.calibration_ = Calibration(coefficients, covariance)
    return model


def _fit_slope(logits: np.ndarray, rows: Observations) -> float:
    weights = scale_weights(rows.row_weights, rows.outcome, np.ones(rows.row_count))
    calibration = fit_calibration(logits - logits.mean(), np.empty((rows.row_count, 0)), rows, weights)
    return max(float(calibration.coefficients[0, 1]), 0.1)
