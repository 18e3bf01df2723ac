"""The outcome, patient id and weight of each row, and the aggregates that are computed from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

_BOTH_OUTCOMES = np.array([[0.0], [1.0]])


class VarianceEstimator(Protocol):
    """The sampling variance of a statistic under a design whose weights may have been estimated."""

    @property
    def degrees_of_freedom(self) -> int | None:
        """The number of primary sampling units minus the number of strata, or None without such units."""

    def compute_variance(self, influence: np.ndarray, indices: np.ndarray) -> float:
        """Return the variance of a statistic of the rows at `indices`, which have the given `influence`."""


@dataclass(frozen=True, eq=False)
class Observations:
    """The outcome, patient id and weight of each row of a cohort.

    Checks, folds, methods and metrics aggregate over rows through this class, so that the contribution
    of a row to a sum, a mean or a variance is defined in one place. Counts are never weighted.

    Attributes
    ----------
    outcome
        1 if an event was observed (by the horizon, if there is one), and 0 otherwise.
    patient_ids
        Non-negative integers. Rows with the same id belong to one patient: they share a fold, and count
        once in a confidence interval.
    weights
        The product of each row's sampling, verification and censoring weights. None if all are equal.
    event_probabilities
        `outcome`, with the probability of an event for the rows whose risk is extrapolated to the horizon.
        None if there is no such row.
    variance_estimator, design_indices
        The design's variance estimator, and the index of each row in it. A subset keeps both, so that
        its intervals are those of a domain of the whole sample.

    Examples
    --------
    >>> observations = Observations(np.array([1, 0, 0, 0]), patient_ids=np.array([0, 0, 1, 2]))
    >>> observations.row_count, observations.event_count, observations.observed_risk
    (4, 1, 0.25)
    >>> observations.select_rows(observations.patient_ids == 0).observed_risk
    0.5
    >>> Observations(np.array([1, 0]), np.arange(2), weights=np.array([1.0, 9.0])).observed_risk
    0.1
    """

    outcome: np.ndarray
    patient_ids: np.ndarray
    weights: np.ndarray | None = None
    event_probabilities: np.ndarray | None = None
    variance_estimator: VarianceEstimator | None = field(default=None, repr=False)
    design_indices: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.outcome.ndim != 1 or self.patient_ids.shape != self.outcome.shape:
            raise ValueError(
                "outcome and patient_ids must be one-dimensional arrays of equal length; "
                f"got shapes {self.outcome.shape} and {self.patient_ids.shape}."
            )

    @classmethod
    def from_outcome(cls, outcome: np.ndarray) -> Self:
        """Create observations in which every row is a different patient."""
        return cls(outcome, np.arange(len(outcome)))

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.outcome)

    @cached_property
    def event_count(self) -> int:
        """The number of rows with an observed event."""
        return int(self.outcome.sum())

    @property
    def non_event_count(self) -> int:
        """The number of rows without an observed event."""
        return self.row_count - self.event_count

    @property
    def has_both_classes(self) -> bool:
        """Whether there is at least one event and one non-event with a positive weight."""
        if self.weights is None:
            return 0 < self.event_count < self.row_count
        return bool(self.event_count and self.event_weights.any() and self.non_event_weights.any())

    @cached_property
    def events(self) -> np.ndarray:
        """The outcome as a metric must use it, in expressions that broadcast against one value per row.

        With `event_probabilities`, it is ``[[0], [1]]``: such an expression then has shape (2, rows),
        and holds each row's value without and with an event.
        """
        return self.outcome.astype(float) if self.event_probabilities is None else _BOTH_OUTCOMES

    @cached_property
    def masses(self) -> np.ndarray:
        """The weight of each element of an expression in `events`."""
        if self.event_probabilities is None:
            return self.row_weights
        return np.stack([self.non_event_weights, self.event_weights])

    @property
    def has_unequal_weights(self) -> bool:
        """Whether a fit that ignored the weights would be wrong."""
        return self.weights is not None and (
            np.ptp(self.weights) > 1e-9 or self.event_probabilities is not None
        )

    @cached_property
    def row_weights(self) -> np.ndarray:
        """`weights`, or ones."""
        return np.ones(self.row_count) if self.weights is None else self.weights

    @cached_property
    def event_weights(self) -> np.ndarray:
        """The part of each row's weight that represents events."""
        probabilities = self.outcome if self.event_probabilities is None else self.event_probabilities
        return self.row_weights * probabilities

    @cached_property
    def non_event_weights(self) -> np.ndarray:
        """The part of each row's weight that represents non-events."""
        return self.row_weights - self.event_weights

    @cached_property
    def total_weight(self) -> float:
        """The sum of the weights."""
        return float(self.row_count if self.weights is None else self.weights.sum())

    @cached_property
    def observed_risk(self) -> float:
        """The event rate in the population that the rows represent."""
        return self.compute_mean(self.events)

    def compute_sum(self, values: np.ndarray) -> float:
        """Return the weighted sum of `values`: one element per row, or an expression in `events`."""
        return float(values.sum() if self.weights is None else (self.masses * values).sum())

    def compute_mean(self, values: np.ndarray) -> float:
        """Return the weighted mean of `values`, or NaN if no row has a positive weight."""
        return self.compute_sum(values) / self.total_weight if self.total_weight else np.nan

    def compute_quantiles(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return the weighted quantiles of `values`, which has one element per row."""
        if self.weights is None:
            return np.quantile(values, probabilities)
        return np.quantile(values, probabilities, weights=self.weights, method="inverted_cdf")

    def compute_effective_count(self, indicator: np.ndarray) -> float:
        """Return Kish's effective number of the rows at which `indicator` is 1."""
        total = self.compute_sum(indicator)
        if self.weights is None or not total:
            return total
        return total**2 / self.compute_sum(indicator * self.weights)

    def compute_variance(self, influence: np.ndarray) -> float:
        """Return the variance of a statistic, given its derivative with respect to each of `masses`."""
        if self.variance_estimator is not None:
            assert self.design_indices is not None
            return self.variance_estimator.compute_variance(influence, self.design_indices)
        if self.weights is not None:
            influence = np.atleast_2d(influence * self.masses).sum(axis=0)
        patient_totals = self.sum_by_patient(influence)
        return float(patient_totals @ patient_totals)

    def sum_by_patient(self, values: np.ndarray) -> np.ndarray:
        """Return the unweighted sum of `values` for each patient, indexed by patient id."""
        return np.bincount(self.patient_ids, values)

    def select_rows(self, indices: np.ndarray | slice) -> Self:
        """Return the rows selected by an index array, a boolean mask or a slice. Ids are not renumbered."""

        def select(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[indices]

        return type(self)(
            self.outcome[indices],
            self.patient_ids[indices],
            select(self.weights),
            select(self.event_probabilities),
            self.variance_estimator,
            select(self.design_indices),
        )

    def with_patient_ids(self, patient_ids: np.ndarray) -> Self:
        """Return the same outcomes with different `patient_ids`."""
        return replace(self, patient_ids=patient_ids)

    def expand_to_binary(self) -> tuple[np.ndarray, Observations]:
        """Return row indices, and their observations with binary outcomes and positive weights, for fitting.

        A row of weight 0 is omitted, and a row with a probability becomes an event and a non-event.
        """
        if self.weights is None:
            return np.arange(self.row_count), self
        masses = np.column_stack([self.non_event_weights, self.event_weights])
        indices, outcome = np.nonzero(masses > 0)
        weights = masses[indices, outcome]
        return indices, Observations(outcome.astype(np.int8), self.patient_ids[indices], weights)
