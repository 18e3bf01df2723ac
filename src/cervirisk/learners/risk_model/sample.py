"""The training rows in canonical form: distinct rows, each with a weight and a patient count.

Repeated rows are merged before anything is fitted, so integer weights and repeated rows give the same model.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from cervirisk.cohort.duplicates import assign_patient_ids, find_coincidental_rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct training rows. Every attribute has one element per row."""

    answers: np.ndarray
    outcome: np.ndarray
    pooled_labels: np.ndarray | None
    """The fraction of each row's tests that were positive, if there are tests besides the outcome."""
    weights: np.ndarray
    counts: np.ndarray
    """The number of original rows that each row stands for."""
    leave_out_weights: np.ndarray
    """The part of `weights` that belongs to one patient, and is removed to score her out of sample."""
    groups: np.ndarray | None
    """Patient ids, or None if no patient has several distinct rows."""

    @cached_property
    def event_rate(self) -> float:
        return self.compute_mean(self.outcome)

    @cached_property
    def is_weighted(self) -> np.ndarray:
        """Marks the rows whose weight or count is not 1."""
        return (np.abs(self.weights - 1) > 1e-12) | (self.counts != 1)

    def compute_design_effects(self, row_scores: np.ndarray) -> np.ndarray:
        """Return, per column of `row_scores`, the factor by which clustering and weights inflate its variance."""
        independent_variances = self.weights @ row_scores**2 + 1e-12
        if self.groups is None:
            variances = (self.weights * self.leave_out_weights) @ row_scores**2
        else:
            row_indices = np.arange(len(self.groups))
            patient_weights = np.sqrt(self.weights * self.leave_out_weights)
            patient_scores = csr_array((patient_weights, (self.groups, row_indices))) @ row_scores
            variances = np.sum(patient_scores**2, axis=0)
        return np.maximum(variances / independent_variances, 1)

    def compute_mean(self, values: np.ndarray) -> float:
        """Return the weighted mean of `values`."""
        return float(self.weights @ values / self.weights.sum())

    def sum_by_patient(self, values: np.ndarray) -> np.ndarray:
        """Return, for each row, the weighted sum of `values` over the rows of its patient."""
        weighted = values * self.leave_out_weights
        return weighted if self.groups is None else np.bincount(self.groups, weighted)[self.groups]

    def select_subsample(self, max_rows: int) -> Self:
        """Return evenly spaced original rows, at most `max_rows` / 2 from each class."""
        sampled_counts = np.zeros(len(self.outcome))
        for label in (0, 1):
            cumulative_counts = np.cumsum(self.counts * (self.outcome == label))
            offsets = np.arange(0, cumulative_counts[-1], ceil(2 * cumulative_counts[-1] / max_rows))
            np.add.at(sampled_counts, cumulative_counts.searchsorted(offsets, side="right"), 1)
        rows = np.flatnonzero(sampled_counts)
        weights = self.weights[rows] * sampled_counts[rows] / self.counts[rows]
        return type(self)(
            self.answers[rows],
            self.outcome[rows],
            _select_rows(self.pooled_labels, rows),
            weights,
            sampled_counts[rows],
            leave_out_weights=np.minimum(self.leave_out_weights[rows], weights),
            groups=_select_rows(self.groups, rows),
        )


def _select_rows(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


def scale_weights(weights: np.ndarray, outcome: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Scale `weights` so that the information about the event rate equals the variance of its score.

    A prior then has the influence that the number of patients justifies, on any scale of the weights.
    Frequency weights, which equal `counts`, are unchanged.

    >>> scale_weights(np.full(4, 5000.0), np.array([1, 0, 0, 0]), np.ones(4))
    array([1., 1., 1., 1.])
    """
    weights = weights / weights.max()
    event_rate = weights @ outcome / weights.sum()
    score_variance = (weights**2 / counts) @ (outcome - event_rate) ** 2
    return weights * (weights.sum() * event_rate * (1 - event_rate) / score_variance)


def build_sample(
    answers: np.ndarray,
    outcome: np.ndarray,
    *,
    pooled_labels: np.ndarray | None,
    weights: np.ndarray,
    counts: np.ndarray,
    groups: np.ndarray | None,
) -> Sample:
    """Merge equal rows, and identify the rows that belong to one patient. `weights` must be positive."""
    weights = scale_weights(weights, outcome, counts)
    patient_weights = weights / counts
    inputs = pl.DataFrame(answers, orient="row")
    keys = pl.DataFrame({"inputs": inputs.hash_rows(), "outcome": outcome})
    if pooled_labels is not None:
        keys = keys.with_columns(labels=pooled_labels)
    identifiers = None if groups is None else _find_repeated_identifiers(groups)
    if identifiers is not None:
        keys = keys.with_columns(identifier=identifiers)
    rows, inverse = _find_first_rows(keys)
    if len(rows) < len(outcome):
        inputs, outcome, pooled_labels = inputs[rows], outcome[rows], _select_rows(pooled_labels, rows)
        answers = inputs.to_numpy(order="fortran", writable=True)
        identifiers = None if identifiers is None else identifiers[rows]
        squared_weights = np.bincount(inverse, weights * patient_weights)
        weights, counts = np.bincount(inverse, weights), np.bincount(inverse, counts)
        patient_weights = squared_weights / weights
    is_coincidental = find_coincidental_rows(inputs, counts)
    patient_ids = assign_patient_ids(inputs, identifiers, is_coincidental=is_coincidental)
    has_other_patients = is_coincidental
    if identifiers is not None:
        has_other_patients = is_coincidental & identifiers.is_null().to_numpy()
    return Sample(
        answers,
        outcome,
        pooled_labels,
        weights,
        counts,
        leave_out_weights=np.where(has_other_patients, patient_weights, weights),
        groups=patient_ids if patient_ids.max() + 1 < len(patient_ids) else None,
    )


def _find_repeated_identifiers(groups: np.ndarray) -> pl.Series | None:
    """Return `groups` with null for each id that occurs once, or None if every id does."""
    identifiers = pl.Series(groups if groups.dtype.kind in "iuf" else groups.astype(str), nan_to_null=True)
    identifiers = identifiers.set(identifiers.is_unique(), None)
    return identifiers if identifiers.count() else None


def _find_first_rows(keys: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each distinct row of `keys`, in ascending order, and the inverse indices."""
    _, first_indices, inverse = np.unique(keys.hash_rows().to_numpy(), return_index=True, return_inverse=True)
    order = np.argsort(first_indices)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return first_indices[order], ranks[inverse]
