"""Small tiles of a matrix product, accumulated in vector registers.

On a narrow layer BLAS spends as long repacking its operands as multiplying them. Tiles read them in place.
They use LLVM's portable vector types, because its vectoriser does not keep a tile in registers.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from cervirisk.learners.network.compiler import emit_multiply_add


def _has_avx_512() -> bool:
    features = getattr(config, "CPU_FEATURES", None)
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return "+avx512f" in features


LANE_COUNT = 16 if _has_avx_512() else 8
"""The number of rows in one vector."""
# The shape of the largest tile that leaves registers free for its operands.
TILE_HEIGHT = 4
TILE_WIDTH = 4 if _has_avx_512() else 2

_FLOAT_TYPE = ir.FloatType()
_INDEX_TYPE = ir.IntType(32)
_POINTER_TYPE = types.CPointer(types.float32)
_POINTER_AND_STRIDE = (_POINTER_TYPE, types.intp)


def _emit_address(builder: Any, base_address: Any, *terms: tuple[Any, Any]) -> Any:
    """Emit `base_address` plus the sum of `index * stride` over the `(index, stride)` terms."""
    address = base_address
    for index, stride in terms:
        index_value = stride.type(index) if isinstance(index, int) else index
        address = builder.gep(address, [builder.mul(index_value, stride)], inbounds=True)
    return address


def _emit_load(builder: Any, address: Any, lane_count: int = LANE_COUNT) -> Any:
    vector_type = ir.VectorType(_FLOAT_TYPE, lane_count)
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=4)


def _emit_store(builder: Any, vector: Any, address: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)


def _emit_shuffle(builder: Any, first: Any, second: Any, lane_indices: Sequence[int]) -> Any:
    mask = ir.VectorType(_INDEX_TYPE, len(lane_indices))(list(lane_indices))
    return builder.shuffle_vector(first, second, mask)


def _emit_outer_product_sums(
    builder: Any, iteration_count: Any, shape: tuple[int, int], load_operands: Callable[[Any], Any]
) -> list[Any]:
    """Emit a loop that accumulates the outer product of `load_operands(index)`, two lists of vectors."""
    zero = ir.VectorType(_FLOAT_TYPE, LANE_COUNT)(None)
    accumulators = [cgutils.alloca_once_value(builder, zero) for _ in range(shape[0] * shape[1])]
    with cgutils.for_range(builder, iteration_count) as loop:
        for accumulator, (a, b) in zip(accumulators, product(*load_operands(loop.index)), strict=True):
            builder.store(emit_multiply_add(builder, a, b, builder.load(accumulator)), accumulator)
    return [builder.load(accumulator) for accumulator in accumulators]


def _emit_horizontal_sums(builder: Any, vectors: list[Any]) -> Any:
    """Emit one vector whose lane k is the sum of `vectors[k]`.

    `len(vectors)` must be a power of 2, and at most `LANE_COUNT`.
    """
    even_lanes, odd_lanes = range(0, 2 * LANE_COUNT, 2), range(1, 2 * LANE_COUNT, 2)
    for _ in range(LANE_COUNT.bit_length() - 1):
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        vectors = [
            builder.fadd(_emit_shuffle(builder, a, b, even_lanes), _emit_shuffle(builder, a, b, odd_lanes))
            for a, b in pairs
        ]
    return vectors[0]


def make_dot_tile() -> Any:
    """Build an intrinsic for the inner product of `vector_count` whole vectors of `a` and `b`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, vector_count = arguments

        def load_operands(r: Any) -> Any:
            return [[_emit_load(builder, _emit_address(builder, base, (LANE_COUNT, r)))] for base in (a, b)]

        products = _emit_outer_product_sums(builder, vector_count, (1, 1), load_operands)
        return builder.extract_element(_emit_horizontal_sums(builder, products), _INDEX_TYPE(0))

    signature = types.float32(_POINTER_TYPE, _POINTER_TYPE, types.intp)
    return intrinsic(lambda _, a, b, vector_count: (signature, generate_code))


def make_layer_tile(unit_count: int, vector_count: int) -> Any:
    """Build an intrinsic for out[j, r] = sum over i of w[i, j] * a[i, r].

    It covers `unit_count` values of j and `vector_count` vectors of r.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        w, i_stride, j_stride, a, a_stride, out, out_stride, input_count = arguments
        vector_stride = input_count.type(LANE_COUNT)

        def load_operands(i: Any) -> Any:
            weights = [
                _emit_load(builder, _emit_address(builder, w, (i, i_stride), (j, j_stride)), 1)
                for j in range(unit_count)
            ]
            inputs = [
                _emit_load(builder, _emit_address(builder, a, (i, a_stride), (r, vector_stride)))
                for r in range(vector_count)
            ]
            return [_emit_shuffle(builder, weight, weight, [0] * LANE_COUNT) for weight in weights], inputs

        totals = _emit_outer_product_sums(builder, input_count, (unit_count, vector_count), load_operands)
        for index, total in enumerate(totals):
            j, r = divmod(index, vector_count)
            _emit_store(builder, total, _emit_address(builder, out, (j, out_stride), (r, vector_stride)))

    signature = types.void(
        *_POINTER_AND_STRIDE, types.intp, *_POINTER_AND_STRIDE, *_POINTER_AND_STRIDE, types.intp
    )
    return intrinsic(
        lambda _, w, i_stride, j_stride, a, a_stride, out, out_stride, input_count: (signature, generate_code)
    )


def make_gradient_tile(input_count: int, unit_count: int) -> Any:
    """Build an intrinsic for out[i, j] += sum over r of a[i, r] * delta[j, r].

    It covers `input_count` values of i and `unit_count` values of j.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, a_stride, delta, delta_stride, out, out_stride, vector_count = arguments
        vector_stride = vector_count.type(LANE_COUNT)

        def load_operands(r: Any) -> Any:
            return [
                [
                    _emit_load(builder, _emit_address(builder, base, (k, stride), (r, vector_stride)))
                    for k in range(count)
                ]
                for base, stride, count in ((a, a_stride, input_count), (delta, delta_stride, unit_count))
            ]

        products = _emit_outer_product_sums(builder, vector_count, (input_count, unit_count), load_operands)
        sums = _emit_horizontal_sums(builder, products)
        for i in range(input_count):
            address = _emit_address(builder, out, (i, out_stride))
            increment = _emit_shuffle(builder, sums, sums, range(i * unit_count, (i + 1) * unit_count))
            _emit_store(builder, builder.fadd(_emit_load(builder, address, unit_count), increment), address)

    signature = types.void(*_POINTER_AND_STRIDE, *_POINTER_AND_STRIDE, *_POINTER_AND_STRIDE, types.intp)
    return intrinsic(
        lambda _, a, a_stride, delta, delta_stride, out, out_stride, vector_count: (signature, generate_code)
    )
