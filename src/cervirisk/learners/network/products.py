"""Vector and matrix products. The matrix products use BLAS for a large layer, and tiles otherwise.

A layer's values are stored unit by unit, so that a vector holds one unit's values for several rows.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from cervirisk.learners.network.compiler import Pointer, compile_kernel, get_pointer, multiply_add
from cervirisk.learners.network.tiles import (
    LANE_COUNT,
    TILE_HEIGHT,
    TILE_WIDTH,
    make_dot_tile,
    make_gradient_tile,
    make_layer_tile,
)

ROW_MULTIPLE = 16
"""Row counts are padded to a multiple of this, which is a whole number of vectors on any processor."""
_MIN_BLAS_WEIGHT_COUNT = 256 * 256
"""The layer size from which BLAS's cache blocking saves more time than its packing costs."""

# Linked by name, because code that contains an address cannot be cached.
_SGEMM_SYMBOL = "cervirisk_sgemm"
binding.add_symbol(_SGEMM_SYMBOL, get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
_NO_TRANSPOSE, _TRANSPOSE = ord("N"), ord("T")


def _define_sgemm(typing_context: Any, sgemm_arguments: Any) -> Any:
    """Call BLAS's sgemm. Unlike `np.dot`, it reads a submatrix in place, and can add to its output."""
    flag, size, scalar = types.uint8, types.int32, types.float32
    matrix = (types.CPointer(scalar), size)
    tuple_type = types.Tuple((flag, flag, size, size, size, scalar, *matrix, *matrix, scalar, *matrix))

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            value if isinstance(value.type, ir.PointerType) else cgutils.alloca_once_value(builder, value)
            for value in cgutils.unpack_tuple(builder, arguments[0])
        ]
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, _SGEMM_SYMBOL), pointers)

    return types.void(tuple_type), generate_code


_sgemm: Any = intrinsic(_define_sgemm)
_compute_dot_tile = make_dot_tile()
_compute_full_tile = make_layer_tile(TILE_HEIGHT, TILE_WIDTH)
_compute_tall_tile = make_layer_tile(TILE_HEIGHT, 1)
_compute_wide_tile = make_layer_tile(1, TILE_WIDTH)
_compute_single_tile = make_layer_tile(1, 1)
_accumulate_full_tile = make_gradient_tile(TILE_HEIGHT, TILE_WIDTH)
_accumulate_tall_tile = make_gradient_tile(TILE_HEIGHT, 1)
_accumulate_wide_tile = make_gradient_tile(1, TILE_WIDTH)
_accumulate_single_tile = make_gradient_tile(1, 1)


@compile_kernel
def compute_dot(a: Pointer, b: Pointer, size: int) -> float:
    """Return the inner product of `a` and `b`."""
    total = np.float64(_compute_dot_tile(a, b, size // LANE_COUNT))
    for i in range(size - size % LANE_COUNT, size):
        total += a[i] * b[i]
    return total


@compile_kernel
def add_scaled(a: Pointer, scale: float, b: Pointer, out: Pointer, size: int) -> None:
    """Set out = a + scale * b."""
    for i in range(size):
        out[i] = multiply_add(scale, b[i], a[i])


@compile_kernel
def scale_vector(scale: float, a: Pointer, out: Pointer, size: int) -> None:
    """Set out = scale * a."""
    for i in range(size):
        out[i] = np.float32(scale) * a[i]


@compile_kernel
def fill_vector(out: Pointer, value: float, size: int) -> None:
    """Set every element of `out` to `value`."""
    for i in range(size):
        out[i] = value


@compile_kernel
def multiply_by_weights(
    weights: Pointer,
    transpose: bool,
    a: Pointer,
    a_stride: int,
    input_count: int,
    out: Pointer,
    unit_count: int,
    row_count: int,
) -> None:
    """Set out[j, r] = sum over i of weights[i, j] * a[i, r]. With `transpose`, use weights[j, i]."""
    if input_count * unit_count >= _MIN_BLAS_WEIGHT_COUNT:
        flag, stride = (_NO_TRANSPOSE, input_count) if transpose else (_TRANSPOSE, unit_count)
        m, n, k = row_count, unit_count, input_count
        _sgemm((_NO_TRANSPOSE, flag, m, n, k, 1.0, a, a_stride, weights, stride, 0.0, out, m))
        return
    i_stride, j_stride = (1, input_count) if transpose else (unit_count, 1)
    r = 0
    while r < row_count:
        is_wide = r + TILE_WIDTH * LANE_COUNT <= row_count
        j = 0
        while j < unit_count:
            is_tall = unit_count >= TILE_HEIGHT and j + 1 < unit_count
            if is_tall:  # Overlapping the previous tile costs less than finishing one unit at a time.
                j = min(j, unit_count - TILE_HEIGHT)
            w_j = get_pointer(weights, j * j_stride)
            a_r = get_pointer(a, r)
            out_jr = get_pointer(out, j * row_count + r)
            if is_tall and is_wide:
                _compute_full_tile(w_j, i_stride, j_stride, a_r, a_stride, out_jr, row_count, input_count)
            elif is_tall:
                _compute_tall_tile(w_j, i_stride, j_stride, a_r, a_stride, out_jr, row_count, input_count)
            elif is_wide:
                _compute_wide_tile(w_j, i_stride, j_stride, a_r, a_stride, out_jr, row_count, input_count)
            else:
                _compute_single_tile(w_j, i_stride, j_stride, a_r, a_stride, out_jr, row_count, input_count)
            j += TILE_HEIGHT if is_tall else 1
        r += TILE_WIDTH * LANE_COUNT if is_wide else LANE_COUNT


@compile_kernel
def accumulate_gradient(
    a: Pointer, a_stride: int, input_count: int, delta: Pointer, unit_count: int, row_count: int, out: Pointer
) -> None:
    """Add the sum over r of a[i, r] * delta[j, r] to out[i, j]."""
    if input_count * unit_count >= _MIN_BLAS_WEIGHT_COUNT:
        m, n, k = unit_count, input_count, row_count
        _sgemm((_TRANSPOSE, _NO_TRANSPOSE, m, n, k, 1.0, delta, k, a, a_stride, 1.0, out, m))
        return
    vector_count = row_count // LANE_COUNT
    i = 0
    while i < input_count:
        is_tall = i + TILE_HEIGHT <= input_count
        j = 0
        while j < unit_count:
            is_wide = j + TILE_WIDTH <= unit_count
            a_i = get_pointer(a, i * a_stride)
            delta_j = get_pointer(delta, j * row_count)
            out_ij = get_pointer(out, i * unit_count + j)
            if is_tall and is_wide:
                _accumulate_full_tile(a_i, a_stride, delta_j, row_count, out_ij, unit_count, vector_count)
            elif is_tall:
                _accumulate_tall_tile(a_i, a_stride, delta_j, row_count, out_ij, unit_count, vector_count)
            elif is_wide:
                _accumulate_wide_tile(a_i, a_stride, delta_j, row_count, out_ij, unit_count, vector_count)
            else:
                _accumulate_single_tile(a_i, a_stride, delta_j, row_count, out_ij, unit_count, vector_count)
            j += TILE_WIDTH if is_wide else 1
        i += TILE_HEIGHT if is_tall else 1
