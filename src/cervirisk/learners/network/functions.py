"""Activations and losses, in arithmetic that vectorises. A call to the C library's exp would not."""

import math

import numpy as np
from numpy import float32

from cervirisk.learners.network.compiler import Pointer, compile_kernel, get_pointer, multiply_add
from cervirisk.learners.network.products import compute_dot, fill_vector

# Compiled code identifies an activation by its index in one of these tuples.
ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
OUTPUT_ACTIVATIONS = ("identity", "logistic", "softmax")
_IDENTITY, _LOGISTIC, _TANH, _RELU = range(4)

_ZERO, _HALF, _ONE, _TWO = float32(0), float32(0.5), float32(1), float32(2)
_LN_2, _LOG2_E = float32(math.log(2)), float32(1 / math.log(2))
_EXP_SERIES = tuple(float32(1 / math.factorial(power)) for power in range(6, -1, -1))
_LOG_SERIES = tuple(float32(2 / power) for power in range(13, 0, -2))
# A minimax fit of tanh(x) / x on [0, 9], as a ratio of polynomials in x squared; its relative error is 2e-8.
_TANH_NUMERATOR = tuple(
    map(float32, (1.33544587e-08, 2.06089355e-05, 0.00349557916, 0.133810181, 0.999999979))
)
_TANH_DENOMINATOR = tuple(map(float32, (7.77647521e-07, 0.000328562019, 0.025876948, 0.467143336, 1.0)))


@compile_kernel
def _evaluate_polynomial(coefficients: tuple[float32, ...], x: float32) -> float32:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = multiply_add(total, x, coefficients[k])
    return total


@compile_kernel
def _compute_tanh(x: float32) -> float32:
    x = float32(9) if x > float32(9) else x
    x = float32(-9) if x < float32(-9) else x
    return x * _evaluate_polynomial(_TANH_NUMERATOR, x * x) / _evaluate_polynomial(_TANH_DENOMINATOR, x * x)


@compile_kernel
def _compute_negative_exp(x: float32) -> float32:
    """Return exp(-|x|), clipped near 1e-13 so that its products are never subnormal, which is slow."""
    x = -abs(x) if abs(x) < float32(30) else float32(-30)
    exponent = np.floor(x * _LOG2_E + _HALF)
    power_of_two = np.int32((np.int32(exponent) + 127) << 23).view(np.float32)
    return power_of_two * _evaluate_polynomial(_EXP_SERIES, x - exponent * _LN_2)


@compile_kernel
def _compute_log1p(x: float32) -> float32:
    """Return log(1 + x) for x in [0, 1]."""
    ratio = x / (_TWO + x)
    return ratio * _evaluate_polynomial(_LOG_SERIES, ratio * ratio)


@compile_kernel
def _compute_log(x: float32) -> float32:
    """Return log(x) for x >= 1."""
    bits = np.float32(x).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 127 << 23).view(np.float32)
    return float32((bits >> 23) - 127) * _LN_2 + _compute_log1p(mantissa - _ONE)


@compile_kernel
def apply_activation(activation: int, values: Pointer, size: int) -> None:
    """Apply `activation` to `values` in place."""
    if activation == _RELU:
        for i in range(size):
            values[i] = _ZERO if values[i] < _ZERO else values[i]
    elif activation == _TANH:
        for i in range(size):
            values[i] = _compute_tanh(values[i])
    elif activation == _LOGISTIC:
        for i in range(size):
            values[i] = _HALF + _HALF * _compute_tanh(_HALF * values[i])


@compile_kernel
def multiply_by_derivative(activation: int, outputs: Pointer, delta: Pointer, size: int) -> None:
    """Multiply `delta` in place by the derivative of `activation`, computed from its `outputs`."""
    if activation == _RELU:
        for i in range(size):
            delta[i] *= _ONE if outputs[i] > _ZERO else _ZERO
    elif activation == _TANH:
        for i in range(size):
            delta[i] *= _ONE - outputs[i] * outputs[i]
    elif activation == _LOGISTIC:
        for i in range(size):
            delta[i] *= outputs[i] * (_ONE - outputs[i])


@compile_kernel
def compute_output_loss(
    activation: int,
    scores: Pointer,
    stride: int,
    targets: Pointer,
    target_stride: int,
    output_count: int,
    row_count: int,
    losses: Pointer,
) -> float:
    """Return the weighted sum of the rows' losses, and replace `scores` with its derivatives.

    The row weights follow `targets`, as one more output. `losses` is scratch space as large as `scores`.
    """
    row_weights = get_pointer(targets, output_count * target_stride)
    fill_vector(losses, 0.0, stride)
    if activation == _IDENTITY:
        for k in range(output_count):
            scores_k, targets_k = get_pointer(scores, k * stride), get_pointer(targets, k * target_stride)
            for i in range(stride):
                scores_k[i] -= targets_k[i]
                losses[i] += _HALF * scores_k[i] * scores_k[i]
    elif activation == _LOGISTIC:
        for i in range(stride):
            sign = _ONE - _TWO * targets[i]
            negative_margin = sign * scores[i]
            exponential = _compute_negative_exp(negative_margin)
            losses[i] = _compute_log1p(exponential) + (_ZERO if negative_margin < _ZERO else negative_margin)
            scores[i] = sign * (exponential if negative_margin < _ZERO else _ONE) / (_ONE + exponential)
    else:
        _compute_softmax_losses(scores, stride, targets, target_stride, output_count, losses)
    for k in range(output_count):
        scores_k = get_pointer(scores, k * stride)
        for i in range(stride):
            scores_k[i] = row_weights[i] * scores_k[i] if i < row_count else _ZERO
    return compute_dot(row_weights, losses, row_count)


@compile_kernel
def _compute_softmax_losses(
    scores: Pointer, stride: int, targets: Pointer, target_stride: int, output_count: int, losses: Pointer
) -> None:
    maxima, normalizers = get_pointer(losses, stride), get_pointer(losses, 2 * stride)
    fill_vector(maxima, -math.inf, stride)
    fill_vector(normalizers, 0.0, stride)
    for k in range(output_count):
        for i in range(stride):
            maxima[i] = scores[k * stride + i] if scores[k * stride + i] > maxima[i] else maxima[i]
    for k in range(output_count):
        scores_k, targets_k = get_pointer(scores, k * stride), get_pointer(targets, k * target_stride)
        for i in range(stride):
            difference = maxima[i] - scores_k[i]
            losses[i] += targets_k[i] * difference
            scores_k[i] = _compute_negative_exp(difference)
            normalizers[i] += scores_k[i]
    for i in range(stride):
        losses[i] += _compute_log(normalizers[i])
    for k in range(output_count):
        scores_k, targets_k = get_pointer(scores, k * stride), get_pointer(targets, k * target_stride)
        for i in range(stride):
            scores_k[i] = scores_k[i] / normalizers[i] - targets_k[i]
