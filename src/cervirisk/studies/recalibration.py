"""Logistic recalibration of a fitted model for another cohort, and the cross-validated gain from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.learners.risk_model.calibration import Calibration, fit_calibration
from cervirisk.learners.risk_model.sample import scale_weights
from cervirisk.methods.recalibration import RECALIBRATION_EPSILON, export_recalibrated_model
from cervirisk.metrics.folds import assign_folds
from cervirisk.metrics.intervals import Statistic
from cervirisk.metrics.performance import compute_curves, compute_intervals, compute_statistics
from cervirisk.model.card import get_provenance, replace_outcome_spec
from cervirisk.model.file import Model
from cervirisk.studies.population import update_input_summary
from cervirisk.studies.referrals import evaluate_thresholds
from cervirisk.studies.results import LogitUpdate, MethodResult, serialize_card_metrics, serialize_metrics
from cervirisk.studies.unverified_folds import assign_unverified_folds
from cervirisk.weighting.estimation import get_weighting

_GAIN_METRICS = ("brier_skill", "net_benefit")
_FOLD_COUNT = 5
_REPEAT_COUNT = 5


def cross_validate_recalibration(
    observations: Observations,
    risk: np.ndarray,
    threshold: float,
    original_statistics: dict[str, Statistic],
    seed: int,
    cutoffs: Sequence[float],
) -> MethodResult:
    """Evaluate recalibrations of `risk` on held-out patients, and their gain over `original_statistics`."""
    logits = _compute_clipped_logits(risk)
    held_out_risks = np.empty((_REPEAT_COUNT, observations.row_count))
    weighting = get_weighting(observations)
    design = weighting.design if weighting else None
    fold_groups = weighting.unit_ids[: observations.row_count] if weighting else None
    fold_indices = np.array(
        [
            assign_folds(observations, _FOLD_COUNT, [seed, repeat_index], fold_groups=fold_groups)
            for repeat_index in range(_REPEAT_COUNT)
        ]
    )
    unverified_fold_indices = assign_unverified_folds(design, fold_indices, seed)
    for repeat_index in range(_REPEAT_COUNT):
        for fold_index in range(_FOLD_COUNT):
            is_test = fold_indices[repeat_index] == fold_index
            training = observations.select_rows(~is_test)
            if weighting and training.has_both_classes:
                is_training = unverified_fold_indices[repeat_index] != fold_index
                training = weighting.refit(np.flatnonzero(~is_test), np.flatnonzero(is_training)).observations
            calibration = _fit_logit_calibration(logits[~is_test], training)
            intercept, slope = calibration.coefficients[0]
            held_out_risks[repeat_index, is_test] = expit(intercept + slope * logits[is_test])
    thresholds = np.broadcast_to(threshold, held_out_risks.shape)
    statistics = compute_statistics(observations, held_out_risks, thresholds)
    gains = {name: statistics[name] - original_statistics[name] for name in _GAIN_METRICS}
    return MethodResult(
        title="Recalibrated",
        metrics=compute_intervals(statistics, observations),
        curves=compute_curves(observations, held_out_risks),
        risk=held_out_risks.mean(axis=0),
        repeats=_REPEAT_COUNT,
        difference=compute_intervals(gains, observations),
        thresholds=evaluate_thresholds(observations, held_out_risks, cutoffs),
    )


def recalibrate_model(
    model: Model, cohort: Cohort, answers: np.ndarray, risk: np.ndarray, cross_validation: MethodResult
) -> tuple[Model, LogitUpdate]:
    """Recalibrate `model` on the whole cohort. The new card stores the metrics of `cross_validation`."""
    calibration = _fit_logit_calibration(_compute_clipped_logits(risk), cohort.observations)
    gain = {"brier_skill_gain": cross_validation.difference["brier_skill"]}
    card = replace(
        replace(model.card, **get_provenance(cohort)),
        simulated=model.card.simulated or cohort.simulated,
        parent=model.id,
        mapping=replace_outcome_spec(model.card, cohort),
        inputs=[
            update_input_summary(summary, answers[:, column_index])
            for column_index, summary in enumerate(model.card.inputs)
        ],
        validation=serialize_card_metrics(cross_validation.metrics) | serialize_metrics(gain),
    )
    update = LogitUpdate(*calibration.coefficients[0].tolist())
    return export_recalibrated_model(model, calibration, card), update


def fit_logit_update(observations: Observations, risk: np.ndarray) -> LogitUpdate:
    """Return the intercept and slope that recalibrate `risk`."""
    calibration = _fit_logit_calibration(_compute_clipped_logits(risk), observations)
    return LogitUpdate(*calibration.coefficients[0].tolist())


def _compute_clipped_logits(risk: np.ndarray) -> np.ndarray:
    return logit(risk.clip(RECALIBRATION_EPSILON, 1 - RECALIBRATION_EPSILON))


def _fit_logit_calibration(logits: np.ndarray, observations: Observations) -> Calibration:
    indices, binary = observations.expand_to_binary()
    weights = None
    if binary.weights is not None and binary.has_both_classes:
        weights = scale_weights(binary.weights, binary.outcome, np.ones(binary.row_count))
    return fit_calibration(logits[indices], np.empty((binary.row_count, 0)), binary, weights)
