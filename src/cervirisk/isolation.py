"""Calls in a child process with capped memory and time, for parsers whose allocations the input controls.

A native parser aborts its process when an allocation fails. Arguments and results travel through pipes, so no
part of the input is written to a file.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from cervirisk.errors import InputError

DEFAULT_MEMORY_BYTES = 3_000_000_000
DEFAULT_TIMEOUT_SECONDS = 300
_POLL_INTERVAL_SECONDS = 0.02
# Each thread reserves memory that counts towards the cap, so the count must not depend on the machine.
_CHILD_ENVIRONMENT = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
_is_child_process = False


def run_isolated[T](
    function: Callable[[], T],
    source: str,
    *,
    memory_bytes: int = DEFAULT_MEMORY_BYTES,
    timeout_seconds: int = DEFAULT_TIMEOUT_SECONDS,
) -> T:
    """Return `function()` from a capped child process, and re-raise its `InputError`.

    If the child crashes or exceeds a cap, raise an `InputError` that names `source`. A nested call runs
    directly, under the caps of the outer call.
    """
    if _is_child_process:
        return function()
    import cloudpickle

    request = cloudpickle.dumps(function)
    command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve_request()"]
    environment = os.environ | _CHILD_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        subprocess.Popen(
            [*command, str(memory_bytes), str(timeout_seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a parser's panic message may quote a cell
            env=environment,
        ) as process,
        ThreadPoolExecutor(1) as executor,
    ):
        exchange = executor.submit(process.communicate, request)
        deadline = time.monotonic() + timeout_seconds
        try:
            while not wait([exchange], _POLL_INTERVAL_SECONDS).done:
                if time.monotonic() > deadline:
                    raise InputError(
                        f"{source} was not read within {timeout_seconds} seconds. Split it into parts."
                    )
                if _get_resident_bytes(process.pid) > memory_bytes:
                    break
        finally:
            process.kill()
    if process.returncode:
        raise InputError(
            f"{source} is damaged, or needs more than {memory_bytes / 1e9:g} GB of memory to read. If it is a "
            "table, look for a stray cell far from the others or a long text repeated down a column, or save "
            "it as CSV."
        )
    result = pickle.loads(exchange.result()[0])
    if isinstance(result, InputError):
        raise result
    return result


def _get_resident_bytes(process_id: int) -> int:
    """Include descendants, because a virtual environment's python.exe is a launcher on Windows."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(process_id)
        descendants = process.children() if sys.platform == "win32" else []
        return sum(member.memory_info().rss for member in (process, *descendants))
    return 0


def _set_resource_limits(memory_bytes: int, timeout_seconds: int) -> None:
    """Set the kernel's limits, which hold even if the parent is killed. Only Linux enforces RLIMIT_DATA on mmap."""
    if sys.platform == "win32":
        return
    import resource

    # A core dump would write the input to disk in plain text.
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: 2 * timeout_seconds}
    if sys.platform == "linux":
        limits[resource.RLIMIT_DATA] = memory_bytes
    for name, limit in limits.items():
        inherited_limit, _ = resource.getrlimit(name)
        if inherited_limit == resource.RLIM_INFINITY or limit < inherited_limit:
            resource.setrlimit(name, (limit, limit))


def serve_request() -> None:
    """Run in the child process: read a function from stdin, and write its result to stdout."""
    global _is_child_process
    _is_child_process = True
    _set_resource_limits(*map(int, sys.argv[1:]))
    with os.fdopen(os.dup(1), "wb") as response_stream:
        os.dup2(2, 1)  # a library's output must not corrupt the response
        try:
            result = pickle.load(sys.stdin.buffer)()
        except InputError as error:
            result = error
        pickle.dump(result, response_stream)
