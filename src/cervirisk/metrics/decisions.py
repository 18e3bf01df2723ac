"""Classification metrics and net benefit when patients at or above a risk threshold are referred."""

import numpy as np

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.intervals import Statistic, compute_mean_statistic, compute_ratio


def compute_threshold_metrics(
    observations: Observations, risk: np.ndarray, threshold: np.ndarray | float
) -> dict[str, Statistic]:
    """Return the confusion-matrix metrics and net benefit by name.

    `threshold` may have one element per row, because each fold has its own threshold.
    """
    referred = (risk >= threshold).astype(float)
    event = observations.events
    true_positive = referred * event
    true_negative = (1 - referred) * (1 - event)
    false_positive = referred - true_positive
    ones = np.ones(observations.row_count)
    benefit = true_positive - false_positive * threshold / (1 - threshold)
    return {
        "sensitivity": compute_ratio(observations, true_positive, event),
        "specificity": compute_ratio(observations, true_negative, 1 - event),
        "ppv": compute_ratio(observations, true_positive, referred),
        "npv": compute_ratio(observations, true_negative, 1 - referred),
        "accuracy": compute_ratio(observations, true_positive + true_negative, ones),
        "referred": compute_ratio(observations, referred, ones),
        "net_benefit": compute_mean_statistic(observations, benefit),
    }


def compute_net_benefit(observations: Observations, risk: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return (true positives - false positives * threshold odds) / patients, for each of `thresholds`."""
    order = np.argsort(thresholds)
    # A row is referred at the lowest `reached_counts` thresholds.
    reached_counts = np.searchsorted(thresholds[order], risk, side="right")

    def sum_referred(weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(reached_counts, weights, minlength=len(thresholds) + 1)
        return np.cumsum(totals[:0:-1])[::-1][np.argsort(order)]

    true_positives = sum_referred(observations.event_weights)
    false_positives = sum_referred(observations.non_event_weights)
    return (true_positives - false_positives * thresholds / (1 - thresholds)) / observations.total_weight
