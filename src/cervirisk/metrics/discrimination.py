"""Discrimination metrics: how well predicted risks rank events above non-events."""

from dataclasses import dataclass

import numpy as np

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.intervals import Statistic, compute_ratio, create_undefined_statistic

_CUTOFF_BANDWIDTH = 0.2
"""The fraction of rows around a cutoff from which the event rate at the cutoff is estimated."""


@dataclass(frozen=True)
class RankingCurves:
    """Three curves, evaluated on one grid of values from 0 to 1."""

    roc: np.ndarray
    """Sensitivity as a function of the false-positive rate."""
    precision: np.ndarray
    """Precision as a function of sensitivity."""
    cumulative_gain: np.ndarray
    """Sensitivity as a function of the fraction of rows referred."""


class Ranking:
    """Rows sorted by descending risk. Rows with equal risks share one rank. All totals are weighted."""

    def __init__(self, observations: Observations, risk: np.ndarray) -> None:
        self._observations = observations
        self._events = observations.events
        self._ranks = np.unique(-risk, return_inverse=True)[1]
        if observations.weights is not None and observations.total_weight:
            # A rank without weight joins the one above it, so that no rank's total is 0.
            has_weight = np.bincount(self._ranks, observations.weights) > 0
            self._ranks = np.maximum(np.cumsum(has_weight) - 1, 0)[self._ranks]
        self._events_per_rank = np.bincount(self._ranks, observations.event_weights)
        self._non_events_per_rank = np.bincount(self._ranks, observations.non_event_weights)
        self._rows_per_rank = self._events_per_rank + self._non_events_per_rank
        self._cumulative_rows = np.cumsum(self._rows_per_rank)
        self._cumulative_events = np.cumsum(self._events_per_rank)
        self._event_total = self._cumulative_events[-1]
        self._non_event_total = self._non_events_per_rank.sum()

    def compute_auroc(self) -> Statistic:
        """Return the probability that an event has a higher risk than a non-event; ties count as 1/2."""
        if not self._event_total or not self._non_event_total:
            return create_undefined_statistic(self._observations)
        # DeLong's placement values: the fraction of the other class that each rank is concordant with.
        non_events_above = np.cumsum(self._non_events_per_rank) - self._non_events_per_rank / 2
        event_placement = 1 - non_events_above / self._non_event_total
        non_event_placement = (self._cumulative_events - self._events_per_rank / 2) / self._event_total
        auroc = self._events_per_rank @ event_placement / self._event_total
        event_influence = (event_placement - auroc) / self._event_total
        non_event_influence = (non_event_placement - auroc) / self._non_event_total
        influence = np.where(self._events, event_influence[self._ranks], non_event_influence[self._ranks])
        count_rows = self._observations.compute_effective_count
        return Statistic(auroc, influence, min(count_rows(self._events), count_rows(1 - self._events)))

    def compute_auprc(self) -> Statistic:
        """Return the average precision."""
        if not self._event_total:
            return create_undefined_statistic(self._observations)
        precision = self._cumulative_events / self._cumulative_rows
        auprc = self._events_per_rank @ precision / self._event_total
        # A row also enters the precision of every event with an equal or lower risk.
        numerator_effect = _compute_suffix_sums(self._events_per_rank / self._cumulative_rows)
        denominator_effect = _compute_suffix_sums(self._events_per_rank * precision / self._cumulative_rows)
        event_effect = precision - auprc + numerator_effect
        influence = self._events * event_effect[self._ranks] - denominator_effect[self._ranks]
        event_count = self._observations.compute_effective_count(self._events)
        return Statistic(auprc, influence / self._event_total, event_count)

    def compute_recall_at_fraction(self, fraction: float) -> Statistic:
        """Return the proportion of all events that are in the top `fraction` of patients by risk."""
        if not self._event_total:
            return create_undefined_statistic(self._observations)
        total_weight = self._observations.total_weight
        cutoff = fraction * total_weight
        # The rank that contains the cutoff is included pro rata.
        inclusion = np.clip((cutoff - self._cumulative_rows) / self._rows_per_rank + 1, 0, 1)[self._ranks]
        recall = compute_ratio(self._observations, self._events * inclusion, self._events)
        # A row that enters the top fraction displaces a row at the cutoff, which may be an event.
        distance = np.abs(self._cumulative_rows - self._rows_per_rank / 2 - cutoff)
        is_near_cutoff = distance <= (_CUTOFF_BANDWIDTH * total_weight + self._rows_per_rank) / 2
        rate_at_cutoff = (
            self._events_per_rank[is_near_cutoff].sum() / self._rows_per_rank[is_near_cutoff].sum()
        )
        displacement = rate_at_cutoff * (inclusion - fraction) / self._event_total
        return Statistic(recall.value, recall.influence - displacement, recall.sample_size)

    def compute_curves(self, grid: np.ndarray) -> RankingCurves:
        """Evaluate the ROC, precision-recall and cumulative gain curves on `grid`."""
        recall = np.r_[0, self._cumulative_events] / self._event_total
        false_positive_rate = np.r_[0, np.cumsum(self._non_events_per_rank)] / self._non_event_total
        referred_fraction = np.r_[0, self._cumulative_rows] / self._observations.total_weight
        precision = self._cumulative_events / self._cumulative_rows
        # The first rank whose recall is positive and reaches the grid value, within rounding error.
        first_ranks = np.searchsorted(recall[1:], np.maximum(grid, 1e-12) - 1e-13).clip(
            max=len(precision) - 1
        )
        return RankingCurves(
            roc=np.interp(grid, false_positive_rate, recall),
            precision=precision[first_ranks],
            cumulative_gain=np.interp(grid, referred_fraction, recall),
        )


def _compute_suffix_sums(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[::-1])[::-1]
