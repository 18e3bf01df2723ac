"""The six metrics that the papers report, computed from the predictions of a classifier."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.decisions import compute_threshold_metrics
from cervirisk.metrics.discrimination import Ranking
from cervirisk.metrics.intervals import IntervalEstimate, Statistic, average_statistics, compute_ratio
from cervirisk.papers.pipelines.fitting import require_finite_scores
from cervirisk.papers.results import METRICS

UNDEFINED_METRICS = dict.fromkeys(METRICS, IntervalEstimate(None, None, None))


@dataclass(frozen=True)
class ClassPredictions:
    """The predicted label of each row, and one score column per class. A higher score is more likely."""

    labels: np.ndarray
    scores: np.ndarray


def predict_classes(classifier: Any, X: Any) -> ClassPredictions:
    """Return the labels and scores that the fitted `classifier` predicts for `X`."""
    labels = classifier.predict(X)
    if hasattr(classifier, "predict_proba"):
        return ClassPredictions(labels, require_finite_scores(classifier.predict_proba(X), classifier))
    scores = require_finite_scores(classifier.decision_function(X), classifier)
    return ClassPredictions(labels, np.outer(scores, [-1, 1]) if scores.ndim == 1 else scores)


def pool_predictions(split_predictions: Iterable[ClassPredictions]) -> ClassPredictions:
    """Concatenate the predictions of several splits."""
    labels, scores = zip(*((split.labels, split.scores) for split in split_predictions), strict=True)
    return ClassPredictions(np.concatenate(labels), np.concatenate(scores))


def compute_metrics(
    labels: np.ndarray, patient_ids: np.ndarray, predictions: ClassPredictions
) -> dict[str, IntervalEstimate]:
    """Return `METRICS`. With more than two classes, all but accuracy are one-versus-rest macro averages."""
    class_count = predictions.scores.shape[1]
    class_statistics = [
        _compute_class_statistics(
            Observations(labels == label, patient_ids),
            predictions.labels == label,
            predictions.scores[:, label],
        )
        for label in (range(class_count) if class_count > 2 else [1])
    ]
    correct = Observations(predictions.labels == labels, patient_ids)
    statistics = {"accuracy": compute_ratio(correct, correct.outcome, np.ones(correct.row_count))}
    for metric in class_statistics[0]:
        statistics[metric] = average_statistics([by_metric[metric] for by_metric in class_statistics])
    return {metric: statistic.compute_interval(correct) for metric, statistic in statistics.items()}


def _compute_class_statistics(
    observations: Observations, is_predicted: np.ndarray, scores: np.ndarray
) -> dict[str, Statistic]:
    is_event = observations.outcome
    threshold_metrics = compute_threshold_metrics(observations, is_predicted, 0.5)
    return {
        "sensitivity": threshold_metrics["sensitivity"],
        "specificity": threshold_metrics["specificity"],
        "precision": threshold_metrics["ppv"],
        "f1": compute_ratio(
            observations, 2.0 * (is_event & is_predicted), is_event.astype(float) + is_predicted
        ),
        "auroc": Ranking(observations, scores).compute_auroc(),
    }
