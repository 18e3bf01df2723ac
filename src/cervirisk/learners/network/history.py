"""Per-epoch training statistics, and early stopping on validation rows."""

import math
from typing import NamedTuple

import numpy as np

from cervirisk.learners.network.compiler import Pointer, check_signals, compile_kernel, get_pointer
from cervirisk.learners.network.layout import NetworkLayout
from cervirisk.learners.network.passes import compute_loss
from cervirisk.learners.network.products import compute_dot, scale_vector
from cervirisk.learners.network.rows import PackedRows

# The columns of `TrainingHistory.statistics`.
_COLUMN_COUNT = 6
LOSS, GRADIENT_NORM, VALIDATION_LOSS, MONITOR_LOSS, FAILURE_COUNT, BEST_EPOCH = range(_COLUMN_COUNT)
_OPERATIONS_PER_SIGNAL_CHECK = 10**9
"""Rows times weights: about 0.1 s, which is longer than most complete fits in a search."""


class TrainingHistory(NamedTuple):
    """`statistics` has a row for each allowed epoch. `best_weights` have the lowest validation loss."""

    statistics: np.ndarray
    best_weights: np.ndarray
    validation_rows: PackedRows
    monitor_rows: PackedRows
    n_iter_no_change: int
    epochs_per_signal_check: int


def make_history(
    *,
    max_iter: int,
    weight_count: int,
    row_count: int,
    validation_rows: PackedRows,
    monitor_rows: PackedRows,
    n_iter_no_change: int,
) -> TrainingHistory:
    """Allocate the history of a network with `weight_count` weights and `row_count` training rows."""
    total_row_count = row_count + validation_rows.row_count + monitor_rows.row_count
    operations_per_epoch = total_row_count * max(weight_count, 100)
    return TrainingHistory(
        statistics=np.zeros((max_iter, _COLUMN_COUNT)),
        best_weights=np.zeros(weight_count, np.float32),
        validation_rows=validation_rows,
        monitor_rows=monitor_rows,
        n_iter_no_change=n_iter_no_change,
        epochs_per_signal_check=max(_OPERATIONS_PER_SIGNAL_CHECK // operations_per_epoch, 1),
    )


@compile_kernel
def record_epoch(
    history: TrainingHistory,
    epoch: int,
    network: NetworkLayout,
    weights: Pointer,
    loss: float,
    gradient: Pointer,
) -> bool:
    """Record the statistics of `epoch`, and return whether to stop. KeyboardInterrupt is raised here."""
    if (epoch + 1) % history.epochs_per_signal_check == 0:
        check_signals()
    current = get_pointer(history.statistics, epoch * _COLUMN_COUNT)
    current[LOSS] = loss
    current[GRADIENT_NORM] = math.sqrt(compute_dot(gradient, gradient, network.weight_count))
    current[BEST_EPOCH] = epoch
    for column in range(VALIDATION_LOSS, MONITOR_LOSS + 1):
        rows = history.validation_rows if column == VALIDATION_LOSS else history.monitor_rows
        if rows.row_count:
            current[column] = compute_loss(network, weights, rows, gradient, np.bool_(False))
    if history.validation_rows.row_count:
        previous = get_pointer(current, -_COLUMN_COUNT if epoch else 0)
        best = get_pointer(history.statistics, int(previous[BEST_EPOCH]) * _COLUMN_COUNT)
        if epoch == 0 or current[VALIDATION_LOSS] < best[VALIDATION_LOSS]:
            scale_vector(1.0, weights, get_pointer(history.best_weights, 0), network.weight_count)
        else:
            is_worse = current[VALIDATION_LOSS] > best[VALIDATION_LOSS]
            current[BEST_EPOCH] = previous[BEST_EPOCH]
            current[FAILURE_COUNT] = previous[FAILURE_COUNT] + is_worse
    return current[FAILURE_COUNT] >= history.n_iter_no_change or not math.isfinite(loss)
