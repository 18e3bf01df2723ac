"""Solvers that use every row at each step: L-BFGS, and scaled conjugate gradient."""

import math

import numpy as np

from cervirisk.learners.network.compiler import Pointer, compile_kernel, compile_solver, get_pointer
from cervirisk.learners.network.history import TrainingHistory, record_epoch
from cervirisk.learners.network.layout import NetworkLayout
from cervirisk.learners.network.passes import compute_loss
from cervirisk.learners.network.products import add_scaled, compute_dot, scale_vector
from cervirisk.learners.network.rows import PackedRows

_MAX_PAIR_COUNT = 10
WORKSPACE_VECTOR_COUNT = 4 + 2 * _MAX_PAIR_COUNT
# The Wolfe constants and the minimum relative improvement per iteration, as in SciPy's L-BFGS-B.
_WOLFE_DECREASE = 1e-3
_WOLFE_CURVATURE = 0.9
_MIN_RELATIVE_IMPROVEMENT = 2.2e-9
_MAX_LINE_SEARCH_TRIALS = 20
# Møller's sigma is at most 1e-4, but over that distance float32 rounding distorts the curvature.
_SIGMA = 3e-3
_INITIAL_DAMPING = 1e-6


@compile_kernel
def _compute_objective(
    network: NetworkLayout, weights: Pointer, rows: PackedRows, gradient: Pointer
) -> float:
    return compute_loss(network, weights, rows, gradient, np.bool_(True))


@compile_kernel
def _has_converged(gradient: Pointer, size: int, tol: float) -> bool:
    for i in range(size):  # noqa: SIM110 (Numba has no generator expressions)
        if abs(gradient[i]) > tol:
            return False
    return True


@compile_kernel
def _find_cubic_minimum(
    a: float, loss_a: float, slope_a: float, b: float, loss_b: float, slope_b: float
) -> float:
    """Return the minimiser of the cubic that interpolates `a` and `b`, clipped away from both ends."""
    theta = slope_a + slope_b - 3 * (loss_a - loss_b) / (a - b)
    gamma = math.copysign(np.sqrt(theta * theta - slope_a * slope_b), b - a)
    fraction = 1 - (slope_b + gamma - theta) / (slope_b - slope_a + 2 * gamma)
    return a + (b - a) * (min(max(fraction, 0.02), 0.9) if math.isfinite(fraction) else 0.1)


@compile_kernel
def _search_line(
    network: NetworkLayout,
    rows: PackedRows,
    weights: Pointer,
    loss: float,
    slope: float,
    direction: Pointer,
    trial: Pointer,
    trial_gradient: Pointer,
) -> float:
    """Write to `trial` a point along `direction` that meets the strong Wolfe conditions. Return its loss."""
    size = network.weight_count
    step = 1.0
    # Each end of the bracket is a (step, loss, slope) tuple.
    low, high = (0.0, loss, slope), (math.inf, 0.0, 0.0)
    for attempt in range(_MAX_LINE_SEARCH_TRIALS + 1):
        if attempt == _MAX_LINE_SEARCH_TRIALS:
            step = low[0]
        add_scaled(weights, step, direction, trial, size)
        trial_loss = _compute_objective(network, trial, rows, trial_gradient)
        trial_slope = compute_dot(trial_gradient, direction, size)
        if not (trial_loss <= loss + _WOLFE_DECREASE * step * slope and trial_loss <= low[1]):
            high = (step, trial_loss, trial_slope)
        elif abs(trial_slope) <= -_WOLFE_CURVATURE * slope:
            break
        else:
            if trial_slope * (high[0] - low[0]) >= 0:
                high = low
            low = (step, trial_loss, trial_slope)
        step = 4 * step if high[0] == math.inf else _find_cubic_minimum(*low, *high)
    return trial_loss


@compile_solver
def train_lbfgs(
    network: NetworkLayout,
    weight_array: np.ndarray,
    rows: PackedRows,
    history: TrainingHistory,
    workspace: np.ndarray,
    tol: float,
) -> int:
    """Train `weight_array` in place by limited-memory BFGS, and return the number of iterations."""
    size = len(weight_array)
    weights = get_pointer(weight_array, 0)
    gradient, direction = get_pointer(workspace, 0), get_pointer(workspace, size)
    trial, trial_gradient = get_pointer(workspace, 2 * size), get_pointer(workspace, 3 * size)
    # Ring buffers of the correction pairs.
    weight_changes = get_pointer(workspace, 4 * size)
    gradient_changes = get_pointer(workspace, (4 + _MAX_PAIR_COUNT) * size)
    curvatures, alphas = np.empty(_MAX_PAIR_COUNT), np.empty(_MAX_PAIR_COUNT)
    pair_count, scale = 0, 1.0
    loss = _compute_objective(network, weights, rows, gradient)
    for epoch in range(len(history.statistics)):
        # The two-loop recursion.
        scale_vector(-1.0, gradient, direction, size)
        oldest_pair = max(pair_count - _MAX_PAIR_COUNT, 0)
        for pair in range(pair_count - 1, oldest_pair - 1, -1):
            k = pair % _MAX_PAIR_COUNT
            alphas[k] = compute_dot(get_pointer(weight_changes, k * size), direction, size) / curvatures[k]
            add_scaled(direction, -alphas[k], get_pointer(gradient_changes, k * size), direction, size)
        if pair_count == 0:
            scale = 1 / math.sqrt(compute_dot(gradient, gradient, size) + 1e-30)
        scale_vector(scale, direction, direction, size)
        for pair in range(oldest_pair, pair_count):
            k = pair % _MAX_PAIR_COUNT
            beta = compute_dot(get_pointer(gradient_changes, k * size), direction, size) / curvatures[k]
            add_scaled(direction, alphas[k] - beta, get_pointer(weight_changes, k * size), direction, size)

        slope = compute_dot(gradient, direction, size)
        trial_loss = _search_line(network, rows, weights, loss, slope, direction, trial, trial_gradient)
        if trial_loss < loss:
            has_stalled = loss - trial_loss <= _MIN_RELATIVE_IMPROVEMENT * max(loss, 1.0)
            k = pair_count % _MAX_PAIR_COUNT
            weight_change = get_pointer(weight_changes, k * size)
            gradient_change = get_pointer(gradient_changes, k * size)
            add_scaled(trial, -1.0, weights, weight_change, size)
            add_scaled(trial_gradient, -1.0, gradient, gradient_change, size)
            curvatures[k] = compute_dot(weight_change, gradient_change, size)
            scale = curvatures[k] / compute_dot(gradient_change, gradient_change, size)
            pair_count = pair_count + 1 if 0 < scale < math.inf else 0
            scale_vector(1.0, trial, weights, size)
            loss = trial_loss
            gradient, trial_gradient = trial_gradient, gradient
        else:
            # Discard the pairs and restart with steepest descent, unless steepest descent just failed.
            has_stalled = pair_count == 0
            pair_count = 0
        must_stop = record_epoch(history, epoch, network, weights, loss, gradient)
        if must_stop or has_stalled or _has_converged(gradient, size, tol):
            break
    return epoch + 1


@compile_solver
def train_scg(
    network: NetworkLayout,
    weight_array: np.ndarray,
    rows: PackedRows,
    history: TrainingHistory,
    workspace: np.ndarray,
    tol: float,
) -> int:
    """Train `weight_array` in place by scaled conjugate gradient, and return the number of iterations.

    Møller (1993), doi:10.1016/S0893-6080(05)80056-5. In his notation, p is `direction`, r is `-gradient`
    and lambda is `damping`.
    """
    size = len(weight_array)
    weights = get_pointer(weight_array, 0)
    gradient, direction = get_pointer(workspace, 0), get_pointer(workspace, size)
    trial, trial_gradient = get_pointer(workspace, 2 * size), get_pointer(workspace, 3 * size)
    loss = _compute_objective(network, weights, rows, gradient)
    scale_vector(-1.0, gradient, direction, size)
    damping, curvature, is_accepted = _INITIAL_DAMPING, 0.0, True
    for epoch in range(len(history.statistics)):
        squared_norm = compute_dot(direction, direction, size)
        mu = -compute_dot(direction, gradient, size)
        if is_accepted:  # Estimate the curvature along the direction from a difference of gradients.
            sigma = _SIGMA / math.sqrt(squared_norm)
            add_scaled(weights, sigma, direction, trial, size)
            _compute_objective(network, trial, rows, trial_gradient)
            add_scaled(trial_gradient, -1.0, gradient, trial_gradient, size)
            curvature = compute_dot(direction, trial_gradient, size) / sigma
        delta = curvature + damping * squared_norm
        if delta <= 0:  # Make the Hessian positive definite.
            damping = 2 * (damping - delta / squared_norm)
            delta = curvature + damping * squared_norm
        add_scaled(weights, mu / delta, direction, trial, size)
        trial_loss = _compute_objective(network, trial, rows, trial_gradient)
        comparison = 2 * delta * (loss - trial_loss) / (mu * mu) if math.isfinite(trial_loss) else -1.0
        is_accepted = comparison >= 0
        if is_accepted:
            beta = 0.0  # Restart every `size` iterations.
            if (epoch + 1) % size:
                trial_squared_norm = compute_dot(trial_gradient, trial_gradient, size)
                beta = (trial_squared_norm - compute_dot(trial_gradient, gradient, size)) / mu
            scale_vector(beta, direction, direction, size)
            add_scaled(direction, -1.0, trial_gradient, direction, size)
            scale_vector(1.0, trial, weights, size)
            loss = trial_loss
            gradient, trial_gradient = trial_gradient, gradient
        if comparison >= 0.75:
            damping = max(damping / 4, 1e-30)
        elif comparison < 0.25:
            damping += delta * (1 - comparison) / squared_norm
        must_stop = record_epoch(history, epoch, network, weights, loss, gradient)
        if must_stop or _has_converged(gradient, size, tol) or not damping < 1e20:
            break
    return epoch + 1
