"""Assignment of the rows without an outcome to folds, so that each fold estimates its own weights."""

import numpy as np

from cervirisk.cohort.design import SampleDesign
from cervirisk.studies.strata import MAX_STRATA, stratify_column


def assign_unverified_folds(
    design: SampleDesign | None, fold_indices: np.ndarray, seed: int, split_by: str | None = None
) -> np.ndarray:
    """Return the fold of each unverified row in each repeat, given `fold_indices` of shape (repeats, rows).

    A row follows the verified rows of its site or sampling unit. Otherwise its fold is random.
    """
    repeat_count, row_count = fold_indices.shape
    fold_count = int(fold_indices.max()) + 1
    if design is None or not design.unverified_count:
        return np.empty((repeat_count, 0), dtype=int)
    rng = np.random.default_rng([seed, 2])
    groups = design.psus
    if split_by:
        sites = stratify_column(design.table[split_by], bin_count=fold_count, max_integer_levels=MAX_STRATA)
        groups = np.argmax(list(sites.values()), axis=0)
    if groups is None:
        return np.array([rng.permutation(design.unverified_count) % fold_count for _ in range(repeat_count)])
    group_folds = []
    for folds in fold_indices:
        # The random fractions decide only for a group that has no verified row.
        votes = rng.random((groups.max() + 1, fold_count))
        np.add.at(votes, (groups[:row_count], folds), 1)
        group_folds.append(votes.argmax(axis=1))
    return np.array(group_folds)[:, groups[row_count:]]
