"""Inner splits of the training rows, for a search, for early stopping or for calibration."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from cervirisk.cohort.observations import Observations
from cervirisk.errors import InputError, format_count
from cervirisk.metrics.folds import assign_folds

type Split = tuple[np.ndarray, np.ndarray]
"""The indices of the training rows, and the indices of the test rows."""


def get_integer_seed(random_state: Any) -> int:
    """Return `random_state` if it is an integer, or else draw an integer seed from it."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def make_splits(y: np.ndarray, groups: Any, fold_count: int, seed: int | list[int]) -> list[Split]:
    """Return stratified folds that split no group. If `groups` is None, each row is its own group."""
    classes, class_indices = np.unique(y, return_inverse=True)
    group_ids = np.arange(len(y)) if groups is None else np.asarray(groups)
    fold_ids = assign_folds(Observations(class_indices, group_ids), fold_count, seed)
    splits = [
        (np.flatnonzero(fold_ids != fold_id), np.flatnonzero(fold_ids == fold_id))
        for fold_id in np.unique(fold_ids)
    ]
    if any(len(np.unique(class_indices[train])) < 2 for train, _ in splits):
        minority_count = int(np.bincount(class_indices).min()) if len(classes) > 1 else 0
        raise InputError(
            f"The rarer outcome is in {format_count(minority_count, 'row')} of {len(y):,}, and in too few "
            "patients to have some on both sides of a split. Use more patients, or the recommended model."
        )
    return splits


def make_holdout_split(y: np.ndarray, groups: Any, test_fraction: float, seed: int | list[int]) -> Split:
    """Hold out about `test_fraction` of the groups, stratified by `y`."""
    _, group_indices = np.unique(np.arange(len(y)) if groups is None else groups, return_inverse=True)
    _, class_indices = np.unique(y, return_inverse=True)
    event_rates = np.bincount(group_indices, class_indices) / np.bincount(group_indices)
    group_order = np.lexsort((np.random.default_rng(seed).random(len(event_rates)), -event_rates))
    # A systematic sample of the groups, sorted by event rate. The first group is always in the training set.
    offset = min(0.5, 0.999 - test_fraction)
    is_test_group = np.diff(np.floor(np.arange(len(group_order) + 1) * test_fraction + offset)) > 0
    is_test_row = np.isin(group_indices, group_order[is_test_group])
    if not is_test_row.any() or len(np.unique(class_indices[~is_test_row])) < 2:
        return make_splits(y, groups, 2, seed)[0]
    return np.flatnonzero(~is_test_row), np.flatnonzero(is_test_row)
