"""The data of figures 2 and 6 to 11 of CervDetect."""

from typing import TypedDict

import numpy as np
from imblearn.pipeline import Pipeline

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.discrimination import Ranking
from cervirisk.metrics.performance import CURVE_GRID
from cervirisk.papers.cervdetect.protocol import PUBLISHED_PROTOCOL
from cervirisk.papers.pipelines.fitting import Dataset, fit_steps

_ERROR_BIN_EDGES = np.linspace(-1, 1, 21)


class SubsetDetails(TypedDict):
    """The confusion matrix, ROC curve and error histogram of a subset of the rows."""

    confusion: list[list[int]]
    roc: list[float] | None
    errors: list[int]


class CervDetectDetails(TypedDict):
    """The `details` of this paper in results.json."""

    columns: list[str]
    correlations: list[list[float]]
    parts: dict[str, SubsetDetails]
    error_edges: list[float]
    squared_error: float
    loss: dict[str, list[float] | None]
    gradient: list[float]
    failed_checks: list[int] | None
    best_epoch: int


def compute_details(pipeline: Pipeline, dataset: Dataset, target: str, seed: int) -> CervDetectDetails:
    """Fit `pipeline` on the first split of the published protocol, and return its training diagnostics."""
    encode_impute, select_scale = pipeline.steps[:2], pipeline.steps[2:-1]
    imputed = fit_steps(encode_impute, dataset)
    scaled = fit_steps(select_scale, imputed)
    X, y = scaled.X, scaled.y
    fit_indices, test_indices = PUBLISHED_PROTOCOL.make_splits(y, None, seed)[0]
    classifier = pipeline[-1].fit(X[fit_indices], y[fit_indices], monitor=(X[test_indices], y[test_indices]))
    network = classifier.estimator_
    risks = classifier.predict_proba(X)[:, 1]
    observations = scaled.to_observations()
    validation_indices = fit_indices[classifier.validation_rows_]
    subsets = {
        "training": np.setdiff1d(fit_indices, validation_indices),
        "validation": validation_indices,
        "test": test_indices,
        "all": np.arange(scaled.row_count),
    }
    is_varying = np.ptp(imputed.X, axis=0) > 0
    correlations = np.corrcoef(np.column_stack([imputed.X[:, is_varying], imputed.y]).T)
    return CervDetectDetails(
        columns=[*pipeline[0].get_feature_names_out()[is_varying], target],
        correlations=correlations.round(3).tolist(),
        parts={
            name: _summarize_subset(observations.select_rows(indices), risks[indices])
            for name, indices in subsets.items()
        },
        error_edges=_ERROR_BIN_EDGES.tolist(),
        squared_error=observations.compute_mean((y - risks) ** 2),
        loss={
            "training": network.loss_curve_,
            "validation": network.validation_loss_curve_,
            "test": network.monitor_loss_curve_,
        },
        gradient=network.gradient_curve_,
        failed_checks=network.validation_failures_,
        best_epoch=network.best_iter_,
    )


def _summarize_subset(observations: Observations, risks: np.ndarray) -> SubsetDetails:
    outcome = observations.outcome
    roc = None
    if observations.has_both_classes:
        roc = Ranking(observations, risks).compute_curves(CURVE_GRID).roc.tolist()
    return SubsetDetails(
        confusion=np.bincount(2 * outcome + (risks > 0.5), minlength=4).reshape(2, 2).tolist(),
        roc=roc,
        errors=np.histogram(outcome - risks, _ERROR_BIN_EDGES)[0].tolist(),
    )
