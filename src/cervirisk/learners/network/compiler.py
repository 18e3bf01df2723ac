"""Numba compilation options, cache invalidation and pointer intrinsics for the network.

Inner loops take pointers instead of arrays: without reference counts and negative indices they vectorise,
and compile much faster.
"""

import threading
import zlib
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

type Pointer = Any
"""The address of an array element in compiled code."""

# No fastmath: Numba optimises each caller's copy of a function again, and which copy runs depends on what
# was cached. Only strict arithmetic gives all copies the same result.
_jit: Any = partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def _compute_source_checksum() -> int:
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


SOURCE_TAG = np.zeros(0, dtype=[(f"source_{_compute_source_checksum():08x}", np.uint8)])
"""An empty array whose type identifies this package's source code.

Numba invalidates a cached function only when its own file changes, although the cache also holds its callees
from other files. It does cache each signature separately, so a solver that receives this array is recompiled
when any file here changes.
"""


def compile_solver(function: Callable[..., int]) -> Callable[..., int]:
    """Compile a solver that Python calls, and cache it on disk. Its arguments must contain `SOURCE_TAG`."""
    dispatcher = _jit(function, cache=True)
    lock = threading.Lock()

    @wraps(function)
    def run_solver(*arguments: Any) -> int:
        with lock:
            if not dispatcher.signatures:
                _load_or_compile(dispatcher, tuple(map(typeof, arguments)))
        return dispatcher(*arguments)

    return run_solver


def _load_or_compile(dispatcher: Any, argument_types: tuple[Any, ...]) -> None:
    try:
        dispatcher.compile(argument_types)
    except AttributeError, ImportError:
        # The cache index of another version can refer to an argument class that no longer exists.
        dispatcher.recompile()  # Clears the index.
        dispatcher.compile(argument_types)


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls. It is cached as part of its callers.

    It does no reference counting, so it must neither allocate an array nor return one.
    """
    # Numba has no public option that disables reference counting, which slows a small network by up to 20%.
    return _jit(function, no_cpython_wrapper=True, _nrt=False)


def emit_multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit a * b + c on float32 scalars or vectors, as one instruction where the processor supports it."""
    name = f"llvm.fmuladd.v{a.type.count}f32" if isinstance(a.type, ir.VectorType) else "llvm.fmuladd.f32"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type] * 3), name)
    return builder.call(function, [a, b, c])


def _define_get_pointer(typing_context: Any, source: Any, offset: Any) -> Any:
    """Return the address `offset` elements after the start of `source`, an array or a pointer."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base_address, element_offset = arguments
        if isinstance(source, types.Array):
            base_address = context.make_array(source)(context, builder, base_address).data
        return builder.gep(base_address, [element_offset], inbounds=True)

    return types.CPointer(source.dtype)(source, types.intp), generate_code


def _define_multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c in float32."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_multiply_add(builder, *arguments)

    return types.float32(types.float32, types.float32, types.float32), generate_code


def _define_check_signals(typing_context: Any) -> Any:
    """Run Python's signal handlers and propagate their exceptions. This acquires the GIL: call it rarely."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        python_api = context.get_python_api(builder)
        function_type = ir.FunctionType(ir.IntType(32), [])
        function = cgutils.get_or_insert_function(builder.module, function_type, "PyErr_CheckSignals")
        gil_state = python_api.gil_ensure()
        status = builder.call(function, [])
        python_api.gil_release(gil_state)
        with builder.if_then(cgutils.is_not_null(builder, status), likely=False):
            context.call_conv.return_exc(builder)

    return types.void(), generate_code


check_signals: Any = intrinsic(_define_check_signals)
get_pointer: Any = intrinsic(_define_get_pointer)
multiply_add: Any = intrinsic(_define_multiply_add)
