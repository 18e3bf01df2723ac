"""Recursive partitioning of rows into cells that differ in their rate of verification or censoring.

Referral rules and changes of protocol are conjunctions of conditions, which an additive model cannot
represent. A cell is split only while a score test rejects its homogeneity.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cervirisk.errors import quote_text
from cervirisk.weighting.covariates import Covariate, find_best_candidate

_MAX_CELLS = 32


@dataclass(frozen=True)
class Partition:
    """The cell of each row, the conditions that define each cell, and the covariates in those conditions."""

    cell_ids: np.ndarray
    conditions: list[tuple[str, ...]]
    covariates: list[Covariate]


def partition_rows(
    covariates: Sequence[Covariate],
    weights: np.ndarray,
    compute_residuals: Callable[[np.ndarray], np.ndarray],
) -> Partition:
    """Partition the rows. `compute_residuals` takes a cell's row indices, and fits no covariate."""
    pending: deque[tuple[np.ndarray, tuple[str, ...]]] = deque([(np.arange(len(weights)), ())])
    cell_ids = np.zeros(len(weights), dtype=np.intp)
    cell_conditions: list[tuple[str, ...]] = []
    used_covariates = []
    while pending:
        rows, conditions = pending.popleft()
        split = None
        if len(cell_conditions) + len(pending) + 1 < _MAX_CELLS:
            split = find_best_candidate(
                covariates, lambda covariate: covariate.splits, rows, compute_residuals(rows), weights[rows]
            )
        if split is None:
            cell_ids[rows] = len(cell_conditions)
            cell_conditions.append(conditions)
            continue
        covariate, split_index = split
        used_covariates.append(covariate)
        is_inside = covariate.splits[covariate.codes[rows], split_index] == 1
        for mask, label in zip((is_inside, ~is_inside), covariate.split_labels[split_index], strict=True):
            pending.append((rows[mask], (*conditions, f"{quote_text(covariate.name)} {label}")))
    return Partition(cell_ids, cell_conditions, list(dict.fromkeys(used_covariates)))
