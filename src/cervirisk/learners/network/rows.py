"""The memory layout of training rows. Duplicate rows, which oversampling creates, are computed once."""

import math
from typing import NamedTuple

import numpy as np

from cervirisk.learners.network.layout import allocate_aligned
from cervirisk.learners.network.products import ROW_MULTIPLE

_HASH_MULTIPLIER = 0x9E3779B97F4A7C15


class PackedRows(NamedTuple):
    """Unique rows, stored by column: the inputs, a column of ones, the targets and the row weights."""

    columns: np.ndarray
    row_count: int
    total_weight: float


class OriginalRows(NamedTuple):
    """For each row before deduplication, its index in `PackedRows` and its own weight."""

    packed_indices: np.ndarray
    weights: np.ndarray


NO_ROWS = PackedRows(np.zeros((0, 0), dtype=np.float32), 0, 0.0)


def allocate_columns(column_count: int, row_count: int) -> np.ndarray:
    """Return zeroed columns for `row_count` rows, padded to whole vectors."""
    # An odd number of vectors prevents the columns from evicting each other from the cache.
    vector_count = math.ceil(row_count / ROW_MULTIPLE) | 1
    return allocate_aligned(column_count, ROW_MULTIPLE * vector_count)


def pack_rows(X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[PackedRows, OriginalRows]:
    """Pack the unique rows, each with the total weight of its duplicates. Drop rows whose weight is 0."""
    table = np.empty((len(X), X.shape[1] + 1 + targets.shape[1]), dtype=np.float32)
    np.concatenate([X, np.ones((len(X), 1)), targets], axis=1, out=table)
    if not weights.all():
        table, weights = table[weights != 0], weights[weights != 0]
    # Sorting by a hash makes equal rows adjacent, in an order that does not depend on the input order.
    multipliers = np.full(table.shape[1], _HASH_MULTIPLIER, dtype=np.uint64).cumprod()
    order = (table.view(np.uint32) @ multipliers).argsort()
    table = table[order]
    is_first = np.concatenate([[True], (table[1:] != table[:-1]).any(axis=1)])
    packed_indices = np.empty(len(table), dtype=np.int32)
    packed_indices[order] = is_first.cumsum() - 1
    packed_weights = np.bincount(packed_indices, weights)
    row_count = len(packed_weights)
    columns = allocate_columns(table.shape[1] + 1, row_count)
    columns[:-1, :row_count] = table[is_first].T
    columns[-1, :row_count] = packed_weights
    return (
        PackedRows(columns, row_count, float(packed_weights.sum())),
        OriginalRows(packed_indices, weights.astype(np.float32)),
    )
