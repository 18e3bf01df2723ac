"""Stratified, grouped assignment of rows to cross-validation folds."""

import numpy as np

from cervirisk.cohort.observations import Observations

_MAX_SMALL_GROUP_ROWS = 9
_LARGE_GROUP_FRACTION = 0.05
"""The fraction of a fold's rows above which a group is too large for the serpentine order to balance."""


def assign_folds(
    observations: Observations,
    fold_count: int,
    seed: int | list[int],
    *,
    fold_groups: np.ndarray | None = None,
) -> np.ndarray:
    """Return the fold index of each row. No group is split, and rows and events are distributed evenly.

    Groups are sorted by descending event count and assigned in serpentine order. scikit-learn's
    StratifiedGroupKFold does the same job in a Python loop over the groups, which is too slow for a
    million rows.

    Parameters
    ----------
    fold_groups
        Rows with the same value share a fold. Defaults to `observations.patient_ids`.

    Examples
    --------
    >>> observations = Observations(np.array([1, 1, 0, 0, 0, 0]), patient_ids=np.array([0, 1, 2, 2, 3, 3]))
    >>> folds = assign_folds(observations, 2, seed=0)
    >>> np.bincount(folds).tolist(), bool(folds[0] != folds[1]), bool(folds[2] == folds[3])
    ([3, 3], True, True)
    """
    groups = observations.patient_ids if fold_groups is None else fold_groups
    group_indices = np.unique(groups, return_inverse=True)[1]
    row_counts = np.bincount(group_indices)
    event_counts = np.bincount(group_indices, observations.outcome)
    group_count = len(row_counts)
    tie_breakers = np.random.default_rng(seed).random(group_count)
    order = np.lexsort((tie_breakers, -row_counts, -event_counts))
    group_folds = np.empty(group_count, dtype=np.int32)
    is_large = row_counts > max(_LARGE_GROUP_FRACTION * len(groups) / fold_count, _MAX_SMALL_GROUP_ROWS)
    if is_large.any():
        class_counts = np.column_stack([event_counts, row_counts - event_counts])
        order = order[np.argsort(-(row_counts * is_large)[order], kind="stable")]
        group_folds[order] = _balance_groups(class_counts[order], int(is_large.sum()), fold_count)
    else:
        cycle_offsets = np.arange(group_count) % (2 * fold_count)
        group_folds[order] = np.minimum(cycle_offsets, 2 * fold_count - 1 - cycle_offsets)
    return group_folds[group_indices]


def _balance_groups(class_counts: np.ndarray, large_count: int, fold_count: int) -> np.ndarray:
    """Assign the first `large_count` groups greedily, and fill each fold's deficit with the others.

    `class_counts` has the events and the non-events of each group.
    """
    shares = class_counts / class_counts.sum(axis=0).clip(1)
    loads = np.zeros((fold_count, 2))
    folds = np.empty(len(shares), dtype=np.int32)
    for index, share in enumerate(shares[:large_count]):
        # The second term prefers an empty fold to one that holds only the other class.
        folds[index] = (loads @ share + 1e-9 * loads.sum(axis=1)).argmin()
        loads[folds[index]] += share
    small_indices = np.arange(large_count, len(shares))
    has_event = class_counts[small_indices, 0] > 0
    for class_index, indices in enumerate((small_indices[has_event], small_indices[~has_event])):
        if not len(indices):
            continue
        deficits = (1 / fold_count - loads[:, class_index]).clip(0)
        sizes = shares[indices, class_index]
        # A stride by the golden ratio interleaves the groups, which are sorted by size.
        order = np.argsort(np.arange(len(indices)) * 0.618034 % 1)
        midpoints = (np.cumsum(sizes[order]) - sizes[order] / 2) / sizes.sum()
        folds[indices[order]] = np.searchsorted(np.cumsum(deficits) / deficits.sum(), midpoints)
        np.add.at(loads, folds[indices], shares[indices])
    return folds
