"""Minibatch solvers: gradient descent with momentum, and Adam (Kingma and Ba, 2015)."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from cervirisk.learners.network.compiler import Pointer, compile_kernel, compile_solver, get_pointer
from cervirisk.learners.network.history import TrainingHistory, record_epoch
from cervirisk.learners.network.layout import NetworkLayout
from cervirisk.learners.network.passes import compute_loss
from cervirisk.learners.network.rows import OriginalRows, PackedRows, allocate_columns

SCHEDULES = ("constant", "invscaling", "adaptive")
_INVSCALING, _ADAPTIVE = 1, 2
WORKSPACE_VECTOR_COUNT = 3


class MinibatchOptions(NamedTuple):
    """The parameters of a minibatch solver. `schedule` is an index into `SCHEDULES`."""

    use_adam: bool
    batch_size: int
    shuffle: bool
    seed: int
    learning_rate: float
    schedule: int
    power_t: float
    momentum: float
    use_nesterov: bool
    beta_1: float
    beta_2: float
    epsilon: float


class BatchBuffers(NamedTuple):
    """Scratch buffers for assembling batches."""

    columns: np.ndarray
    row_order: np.ndarray
    selected_indices: np.ndarray
    packed_weights: np.ndarray


def make_batch_buffers(rows: PackedRows, original_rows: OriginalRows, batch_size: int) -> BatchBuffers:
    """Allocate the buffers for batches of `batch_size` original rows."""
    return BatchBuffers(
        columns=allocate_columns(len(rows.columns), batch_size),
        row_order=np.arange(len(original_rows.packed_indices), dtype=np.int32),
        selected_indices=np.zeros(batch_size, dtype=np.int32),
        packed_weights=np.zeros(rows.row_count, dtype=np.float32),
    )


@compile_kernel
def _flush_to_zero(x: float32) -> float32:
    """Round a tiny `x` to 0. An inactive unit's weights decay toward subnormal numbers, which are slow."""
    return float32(0) if abs(x) < float32(1e-18) else x


@compile_kernel
def _apply_momentum_step(
    options: MinibatchOptions,
    learning_rate: float,
    weights: Pointer,
    gradient: Pointer,
    velocities: Pointer,
    size: int,
) -> None:
    momentum = float32(options.momentum)
    for i in range(size):
        step = float32(learning_rate) * gradient[i]
        velocity = _flush_to_zero(momentum * velocities[i] - step)
        velocities[i] = velocity
        weights[i] += momentum * velocity - step if options.use_nesterov else velocity


@compile_kernel
def _apply_adam_step(
    options: MinibatchOptions,
    learning_rate: float,
    weights: Pointer,
    gradient: Pointer,
    moments: Pointer,
    size: int,
) -> None:
    first_moments, second_moments = moments, get_pointer(moments, size)
    beta_1, beta_2 = options.beta_1, options.beta_2
    for i in range(size):
        slope = _flush_to_zero(gradient[i])
        m = _flush_to_zero(float32(beta_1) * first_moments[i] + float32(1 - beta_1) * slope)
        v = float32(beta_2) * second_moments[i] + float32(1 - beta_2) * slope * slope + float32(1e-36)
        first_moments[i], second_moments[i] = m, v
        step = float32(learning_rate) * m / (np.sqrt(v) + float32(options.epsilon))
        weights[i] = _flush_to_zero(weights[i] - step)


@compile_kernel
def _shuffle_indices(indices: Pointer, size: int, rng_state: np.uint64) -> np.uint64:
    """Apply a Fisher-Yates shuffle with a linear congruential generator, and return its new state."""
    for i in range(size):
        rng_state = rng_state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = np.intp((rng_state >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32))
        indices[i], indices[j] = indices[j], indices[i]
    return rng_state


@compile_kernel
def _pack_batch(
    rows: PackedRows, original_rows: OriginalRows, buffers: BatchBuffers, start: int, stop: int
) -> tuple[int, float]:
    """Pack `buffers.row_order[start:stop]`, merging duplicates. Return the row count and total weight."""
    packed_indices = get_pointer(original_rows.packed_indices, 0)
    row_weights = get_pointer(original_rows.weights, 0)
    row_order = get_pointer(buffers.row_order, 0)
    selected_indices = get_pointer(buffers.selected_indices, 0)
    packed_weights = get_pointer(buffers.packed_weights, 0)
    row_count, total_weight = 0, 0.0
    for k in range(start, stop):
        packed_index, weight = packed_indices[row_order[k]], row_weights[row_order[k]]
        # Branch-free: a duplicate does not advance `row_count`, so the next row overwrites its entry.
        selected_indices[row_count] = packed_index
        row_count += packed_weights[packed_index] == 0
        packed_weights[packed_index] += weight
        total_weight += weight
    weight_column = len(rows.columns) - 1
    for column in range(weight_column + 1):
        if column == weight_column:
            source = packed_weights
        else:
            source = get_pointer(rows.columns, column * rows.columns.shape[1])
        destination = get_pointer(buffers.columns, column * buffers.columns.shape[1])
        for i in range(row_count):
            destination[i] = source[selected_indices[i]]
    for i in range(row_count):
        packed_weights[selected_indices[i]] = 0
    return row_count, total_weight


@compile_solver
def train_minibatch(
    network: NetworkLayout,
    weight_array: np.ndarray,
    rows: PackedRows,
    history: TrainingHistory,
    workspace: np.ndarray,
    tol: float,
    options: MinibatchOptions,
    original_rows: OriginalRows,
    buffers: BatchBuffers,
) -> int:
    """Train `weight_array` in place, and return the number of epochs."""
    size, row_count = len(weight_array), len(original_rows.packed_indices)
    weights = get_pointer(weight_array, 0)
    gradient, moments = get_pointer(workspace, 0), get_pointer(workspace, size)
    rng_state, learning_rate = np.uint64(options.seed), options.learning_rate
    beta_1_power, beta_2_power = 1.0, 1.0
    best_loss, no_improvement_count = math.inf, 0
    for epoch in range(len(history.statistics)):
        if options.shuffle:
            rng_state = _shuffle_indices(get_pointer(buffers.row_order, 0), row_count, rng_state)
        loss = 0.0
        for start in range(0, row_count, options.batch_size):
            stop = min(start + options.batch_size, row_count)
            batch = rows
            if options.batch_size < row_count:
                batch_row_count, batch_weight = _pack_batch(rows, original_rows, buffers, start, stop)
                batch = PackedRows(buffers.columns, batch_row_count, batch_weight)
            batch_loss = compute_loss(network, weights, batch, gradient, np.bool_(True))
            loss += (stop - start) / row_count * batch_loss
            if options.use_adam:
                beta_1_power *= options.beta_1
                beta_2_power *= options.beta_2
                corrected_rate = learning_rate * math.sqrt(1 - beta_2_power) / (1 - beta_1_power)
                _apply_adam_step(options, corrected_rate, weights, gradient, moments, size)
            else:
                _apply_momentum_step(options, learning_rate, weights, gradient, moments, size)
        if record_epoch(history, epoch, network, weights, loss, gradient):
            break
        no_improvement_count = no_improvement_count + 1 if loss > best_loss - tol else 0
        best_loss = min(best_loss, loss)
        if options.schedule == _INVSCALING:
            learning_rate = options.learning_rate / ((epoch + 1.0) * row_count + 1) ** options.power_t
        if no_improvement_count > history.n_iter_no_change:
            if options.schedule != _ADAPTIVE or learning_rate <= 1e-6:
                break
            learning_rate /= 5
            no_improvement_count = 0
    return epoch + 1
