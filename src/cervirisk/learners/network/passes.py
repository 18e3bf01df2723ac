"""The forward and backward passes, which compute a network's loss and its gradient.

Flags are passed as `np.bool_`, because Numba compiles a separate copy of a kernel for each literal argument.
"""

import numpy as np

from cervirisk.learners.network.compiler import Pointer, compile_kernel, get_pointer
from cervirisk.learners.network.functions import apply_activation, compute_output_loss, multiply_by_derivative
from cervirisk.learners.network.layout import BLOCK_SIZE, NetworkLayout
from cervirisk.learners.network.products import (
    ROW_MULTIPLE,
    accumulate_gradient,
    compute_dot,
    fill_vector,
    multiply_by_weights,
    scale_vector,
)
from cervirisk.learners.network.rows import PackedRows


@compile_kernel
def _run_forward_pass(
    network: NetworkLayout, weights: Pointer, x: Pointer, x_stride: int, stride: int
) -> Pointer:
    """Fill `network.values` for `stride` rows, and return the address of the last layer's scores."""
    layer_sizes = get_pointer(network.layer_sizes, 0)
    layer_count = len(network.layer_sizes) - 1
    inputs, input_stride = x, x_stride
    outputs = get_pointer(network.values, 0)
    for layer in range(layer_count):
        input_count, unit_count = layer_sizes[layer], layer_sizes[layer + 1]
        multiply_by_weights(
            weights, np.bool_(False), inputs, input_stride, input_count + 1, outputs, unit_count, stride
        )
        if layer < layer_count - 1:
            apply_activation(network.activation, outputs, unit_count * stride)
            bias_unit = get_pointer(x, layer_sizes[0] * x_stride)
            scale_vector(1.0, bias_unit, get_pointer(outputs, unit_count * stride), stride)
            weights = get_pointer(weights, (input_count + 1) * unit_count)
            inputs, input_stride = outputs, stride
            outputs = get_pointer(outputs, (unit_count + 1) * stride)
    return outputs


@compile_kernel
def _run_backward_pass(
    network: NetworkLayout,
    weights: Pointer,
    x: Pointer,
    x_stride: int,
    stride: int,
    scores: Pointer,
    gradient: Pointer,
) -> None:
    """Add to `gradient`. The last layer's `scores` must already hold the derivatives of the loss."""
    layer_sizes = get_pointer(network.layer_sizes, 0)
    offset = network.weight_count
    inputs = delta = scores
    for layer in range(len(network.layer_sizes) - 2, -1, -1):
        input_count, unit_count = layer_sizes[layer], layer_sizes[layer + 1]
        offset -= (input_count + 1) * unit_count
        inputs = get_pointer(inputs, -(input_count + 1) * stride) if layer else x
        input_stride = stride if layer else x_stride
        layer_gradient = get_pointer(gradient, offset)
        accumulate_gradient(inputs, input_stride, input_count + 1, delta, unit_count, stride, layer_gradient)
        if layer:
            input_delta = get_pointer(network.deltas, layer % 2 * network.deltas.shape[1])
            layer_weights = get_pointer(weights, offset)
            multiply_by_weights(
                layer_weights, np.bool_(True), delta, stride, unit_count, input_delta, input_count, stride
            )
            multiply_by_derivative(network.activation, inputs, input_delta, input_count * stride)
            delta = input_delta


@compile_kernel
def _compute_penalty(network: NetworkLayout, weights: Pointer, gradient: Pointer) -> float:
    """Return the L2 penalty, which excludes the intercepts, and write its gradient to `gradient`."""
    layer_sizes = get_pointer(network.layer_sizes, 0)
    sum_of_squares = 0.0
    for layer in range(len(network.layer_sizes) - 1):
        unit_count = layer_sizes[layer + 1]
        coefficient_count = layer_sizes[layer] * unit_count
        sum_of_squares += compute_dot(weights, weights, coefficient_count)
        scale_vector(network.alpha, weights, gradient, coefficient_count)
        fill_vector(get_pointer(gradient, coefficient_count), 0.0, unit_count)
        weights = get_pointer(weights, coefficient_count + unit_count)
        gradient = get_pointer(gradient, coefficient_count + unit_count)
    return 0.5 * network.alpha * sum_of_squares


@compile_kernel
def _compute_total_loss(
    network: NetworkLayout, weights: Pointer, rows: PackedRows, gradient: Pointer, is_training: bool
) -> float:
    """Return the weighted sum of the rows' losses. If `is_training`, add its gradient to `gradient`."""
    x_stride = rows.columns.shape[1]
    input_count, output_count = network.layer_sizes[0], network.layer_sizes[-1]
    scratch = get_pointer(network.deltas, 0)
    loss = 0.0
    for start in range(0, rows.row_count, BLOCK_SIZE):
        row_count = min(BLOCK_SIZE, rows.row_count - start)
        stride = (row_count + ROW_MULTIPLE - 1) // ROW_MULTIPLE * ROW_MULTIPLE
        x = get_pointer(rows.columns, start)
        targets = get_pointer(x, (input_count + 1) * x_stride)
        scores = _run_forward_pass(network, weights, x, x_stride, stride)
        loss += compute_output_loss(
            network.output_activation, scores, stride, targets, x_stride, output_count, row_count, scratch
        )
        if is_training:
            _run_backward_pass(network, weights, x, x_stride, stride, scores, gradient)
    return loss


@compile_kernel
def _compute_total_linear_loss(
    network: NetworkLayout, weights: Pointer, rows: PackedRows, gradient: Pointer, is_training: bool
) -> float:
    """Compute `_compute_total_loss` for a linear network, passing the rows through one collapsed layer.

    That layer's weights are the network's outputs for the basis vectors, so backpropagating its gradient
    from those outputs gives the network's gradient.
    """
    basis, layer_sizes, layer_weights, layer_gradient = network.collapsed_layer
    input_count, output_count = layer_weights.shape
    x, stride = get_pointer(basis, 0), basis.shape[1]
    scores = _run_forward_pass(network, weights, x, stride, stride)
    for i in range(input_count):
        for k in range(output_count):
            layer_weights[i, k] = scores[k * stride + i]
            layer_gradient[i, k] = 0
    collapsed_network = NetworkLayout(layer_sizes, layer_weights.size, *network[2:])
    loss = _compute_total_loss(
        collapsed_network, get_pointer(layer_weights, 0), rows, get_pointer(layer_gradient, 0), is_training
    )
    if is_training:
        scores = _run_forward_pass(network, weights, x, stride, stride)
        for i in range(input_count):
            for k in range(output_count):
                scores[k * stride + i] = layer_gradient[i, k]
        _run_backward_pass(network, weights, x, stride, stride, scores, gradient)
    return loss


@compile_kernel
def compute_loss(
    network: NetworkLayout, weights: Pointer, rows: PackedRows, gradient: Pointer, is_training: bool
) -> float:
    """Return the mean loss. If `is_training`, include the penalty and write the gradient to `gradient`."""
    loss = _compute_penalty(network, weights, gradient) if is_training else 0.0
    if 0 < 2 * len(network.collapsed_layer.basis) < rows.row_count:
        loss += _compute_total_linear_loss(network, weights, rows, gradient, is_training)
    else:
        loss += _compute_total_loss(network, weights, rows, gradient, is_training)
    if is_training:
        scale_vector(1 / rows.total_weight, gradient, gradient, network.weight_count)
    return loss / rows.total_weight
