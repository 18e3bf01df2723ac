"""The memory layout of a network's weights and scratch buffers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cervirisk.learners.network.compiler import SOURCE_TAG
from cervirisk.learners.network.functions import ACTIVATIONS, OUTPUT_ACTIVATIONS
from cervirisk.learners.network.products import ROW_MULTIPLE

BLOCK_SIZE = 256
"""The number of rows that pass through the network together. A block fits in the processor's cache."""
_CACHE_LINE_BYTES = 64
_FLOAT_BYTES = 4


class CollapsedLayer(NamedTuple):
    """Buffers for the single layer that is equivalent to a linear network. Otherwise `basis` is empty."""

    basis: np.ndarray
    layer_sizes: np.ndarray
    weights: np.ndarray
    gradient: np.ndarray


class NetworkLayout(NamedTuple):
    """A network's shape, and the scratch buffers of a pass through it.

    The `weight_count` weights form one vector, in which each layer is an inputs-by-units matrix whose last
    row holds the intercepts. Each layer's input ends with a bias unit whose value is 1.
    """

    layer_sizes: np.ndarray
    weight_count: int
    activation: int
    output_activation: int
    alpha: float
    values: np.ndarray
    deltas: np.ndarray
    collapsed_layer: CollapsedLayer
    source_tag: np.ndarray


def allocate_aligned(height: int, width: int) -> np.ndarray:
    """Return a float32 matrix of zeros that starts on a cache line."""
    size = height * width
    buffer = np.zeros(size + _CACHE_LINE_BYTES // _FLOAT_BYTES, dtype=np.float32)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES // _FLOAT_BYTES
    return buffer[offset : offset + size].reshape(height, width)


def _make_collapsed_layer(input_count: int, output_count: int) -> CollapsedLayer:
    padded_row_count = math.ceil((input_count + 1) / ROW_MULTIPLE) * ROW_MULTIPLE
    basis = np.eye(input_count + 1, padded_row_count, dtype=np.float32)
    weights, gradient = np.zeros((2, input_count + 1, output_count), dtype=np.float32)
    return CollapsedLayer(basis, np.array([input_count, output_count], dtype=np.int64), weights, gradient)


_NO_COLLAPSED_LAYER = _make_collapsed_layer(1, 1)._replace(basis=np.zeros((0, 0), dtype=np.float32))


def make_layout(
    layer_sizes: Sequence[int], activation: str, output_activation: str, alpha: float
) -> NetworkLayout:
    """Allocate a network with `layer_sizes` units in each layer, from the inputs to the outputs."""
    collapsed_layer = _NO_COLLAPSED_LAYER
    if activation == "identity" and len(layer_sizes) > 2 and layer_sizes[0] < BLOCK_SIZE:
        collapsed_layer = _make_collapsed_layer(layer_sizes[0], layer_sizes[-1])
    return NetworkLayout(
        layer_sizes=np.array(layer_sizes, dtype=np.int64),
        weight_count=sum((input_count + 1) * unit_count for input_count, unit_count in pairwise(layer_sizes)),
        activation=ACTIVATIONS.index(activation),
        output_activation=OUTPUT_ACTIVATIONS.index(output_activation),
        alpha=float(alpha),
        values=allocate_aligned(sum(layer_sizes[1:]) + len(layer_sizes), BLOCK_SIZE),
        deltas=allocate_aligned(2, max(layer_sizes[1:]) * BLOCK_SIZE),
        collapsed_layer=collapsed_layer,
        source_tag=SOURCE_TAG,
    )


def initialize_weights(layer_sizes: Sequence[int], activation: str, rng: np.random.RandomState) -> np.ndarray:
    """Draw Glorot uniform weights in scikit-learn's order, so that a seed gives both the same weights."""
    gain = 2 if activation == "logistic" else 6
    layers = [
        rng.uniform(-1, 1, (input_count + 1) * unit_count) * (gain / (input_count + unit_count)) ** 0.5
        for input_count, unit_count in pairwise(layer_sizes)
    ]
    return np.concatenate(layers, dtype=np.float32)


def split_weights(
    weights: np.ndarray, layer_sizes: Sequence[int]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Split the `weights` vector into each layer's coefficients and each layer's intercepts."""
    layers = []
    offset = 0
    for input_count, unit_count in pairwise(layer_sizes):
        size = (input_count + 1) * unit_count
        layers.append(weights[offset : offset + size].reshape(-1, unit_count))
        offset += size
    return [layer[:-1] for layer in layers], [layer[-1] for layer in layers]
