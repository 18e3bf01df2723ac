"""Calibration of a paper's pipeline. A study validates and saves only calibrated pipelines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from imblearn.pipeline import Pipeline
from scipy.special import expit

from cervirisk.learners.risk_model.calibration import Calibration, fit_calibration
from cervirisk.learners.splitting import make_splits
from cervirisk.metrics.calibration import compute_log_odds
from cervirisk.papers.pipelines.fitting import (
    INNER_FOLD_COUNT,
    Dataset,
    clone_without_search,
    fit_steps,
    require_finite_scores,
)


@dataclass(frozen=True)
class CalibratedPipeline:
    """A fitted pipeline, and the linear map from its score to the log-odds."""

    pipeline: Pipeline
    calibration: Calibration

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the calibrated probabilities of the negative and the positive class."""
        intercept, slope = self.calibration.coefficients[0]
        return expit(np.outer(intercept + slope * _compute_scores(self.pipeline, X), [-1, 1]))


def fit_calibrated_pipeline(pipeline: Pipeline, dataset: Dataset, seed: int) -> CalibratedPipeline:
    """Fit `pipeline` on all rows, and calibrate it on out-of-fold scores, which exclude resampled rows.

    The inner fits reuse the result of a genetic search, because repeating it would quadruple the time.
    Their folds differ from those of the search but contain the same patients, so the calibration slope
    is too steep. The model card states this.
    """
    splits = make_splits(dataset.y, dataset.groups, INNER_FOLD_COUNT, [seed, 1])
    fit_steps(pipeline.steps, dataset)
    # Encode once, so that a selected column has the same index in every fold.
    encoded = Dataset(pipeline[0].transform(dataset.X), dataset.y, dataset.groups)
    scores = np.empty(dataset.row_count)
    for train_indices, test_indices in splits:
        fold_pipeline = Pipeline([(name, clone_without_search(step)) for name, step in pipeline.steps[1:]])
        fit_steps(fold_pipeline.steps, encoded.select_rows(train_indices))
        scores[test_indices] = _compute_scores(fold_pipeline, encoded.X[test_indices])
    no_findings = np.empty((dataset.row_count, 0))
    return CalibratedPipeline(pipeline, fit_calibration(scores, no_findings, dataset.to_observations()))


def _compute_scores(pipeline: Pipeline, X: Any) -> np.ndarray:
    if hasattr(pipeline, "predict_proba"):
        return compute_log_odds(require_finite_scores(pipeline.predict_proba(X)[:, 1], pipeline[-1]))
    return require_finite_scores(pipeline.decision_function(X), pipeline[-1])
