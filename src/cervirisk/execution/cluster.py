"""Task execution on a Dask cluster that the user has started.

A function that is pickled by value contains bytecode, which crashes another version of Python. Dask is
therefore given only bytes and references to standard library functions, and a worker unpickles the bytes
after it has compared its versions with the client's.
"""

import logging
import operator
import pickle
import pkgutil
import secrets
import sys
import warnings
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import cloudpickle

from cervirisk._version import __version__
from cervirisk.errors import InputError, require_extra
from cervirisk.execution.tasks import Task, execute_task

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_TIMEOUT_SECONDS = 15
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def run_on_cluster[K, S](address: str, tasks: Mapping[K, Task[S]], shared: S) -> Generator[tuple[K, bytes]]:
    """Yield the key and the serialized result of each task as it completes.

    Dask reruns the tasks of a worker that dies.
    """
    with require_extra("cluster", "--cluster"):
        import distributed

    # A client that is closed after losing its scheduler logs many tracebacks.
    with _disable_logger("distributed.client"), _connect_client(address) as client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_TIMEOUT_SECONDS)
            _check_versions(client)
            client.get_versions(check=True)  # This warns of other libraries whose versions differ.
            yield from _submit_tasks(client, tasks, shared)
        except TimeoutError as error:
            raise InputError(
                f"The cluster at {address} has no workers. Start one with `dask worker`."
            ) from error
        except distributed.KilledWorker as error:
            raise InputError(
                "One task has killed several workers, most likely for lack of memory. Increase their "
                "--memory-limit, and run the same command again to resume."
            ) from error
        except (distributed.client.FutureCancelledError, distributed.comm.CommClosedError) as error:
            raise InputError(
                f"The connection to the cluster at {address} was lost. Run the same command again to resume."
            ) from error


def execute_remote_task(
    python_version: str, package_version: str, pickled_task: bytes, pickled_shared: bytes
) -> bytes | None:
    """Run a task on a Dask worker, or return None if the worker's versions differ from the client's."""
    if (python_version, package_version) != (_PYTHON_VERSION, pkgutil.resolve_name("cervirisk:__version__")):
        return None
    return execute_task(pickle.loads(pickled_task), pickle.loads(pickled_shared))


def _submit_tasks[K, S](client: Client, tasks: Mapping[K, Task[S]], shared: S) -> Iterator[tuple[K, bytes]]:
    import distributed
    from dask import task_spec

    # Unlike scattered data, the result of a task can be recomputed if the workers that hold it die.
    shared_future = client.submit(bytes, cloudpickle.dumps(shared), key=f"data-{secrets.token_hex(8)}")
    # The import is part of the task, so a worker without cervirisk reports an ordinary task error.
    entry_point = task_spec.Task(None, pkgutil.resolve_name, f"{__name__}:{execute_remote_task.__name__}")
    keys_by_future = {}
    for key, task in tasks.items():
        arguments = (_PYTHON_VERSION, __version__, cloudpickle.dumps(task), shared_future)
        future_key = f"cervirisk-{secrets.token_hex(8)}"
        keys_by_future[client.submit(operator.call, entry_point, *arguments, key=future_key)] = key
    for future in distributed.as_completed(keys_by_future, loop=client.loop):
        if future.status == "error":
            _check_versions(client)  # An incompatible worker may have joined since the first check.
        payload = future.result()
        if payload is None:
            _check_versions(client)
            raise InputError(
                f"A worker that has left the cluster did not have Python {_PYTHON_VERSION} and cervirisk "
                f"{__version__}. Install the same versions on every worker."
            )
        yield keys_by_future.pop(future), payload


def _check_versions(client: Client) -> None:
    """Raise `InputError` for the first node whose version of Python or cervirisk differs from the client's."""
    versions: Any = client.get_versions()
    nodes = {f"The worker {address}": node for address, node in versions["workers"].items()}
    nodes["The scheduler"] = versions["scheduler"]
    for node_name, node in nodes.items():
        python_version = ".".join(node["host"]["python"].split(".")[:2])
        if python_version != _PYTHON_VERSION:
            raise InputError(
                f"{node_name} runs Python {python_version}, and this machine runs Python {_PYTHON_VERSION}. "
                "Use the same version on the scheduler and on every worker."
            )
    package_versions = client.run(pkgutil.resolve_name, "cervirisk:__version__", on_error="return")
    for address, package_version in package_versions.items():
        if isinstance(package_version, ImportError):
            raise InputError(
                f"The worker {address} cannot import cervirisk. Install cervirisk {__version__} on every worker."
            )
        # Any other exception means that the worker is unreachable, and Dask reassigns its tasks.
        if isinstance(package_version, str) and package_version != __version__:
            raise InputError(
                f"The worker {address} has cervirisk {package_version}, and this machine has {__version__}. "
                "Install the same version on every worker."
            )


def _connect_client(address: str) -> Client:
    import distributed

    if not address.startswith(("tcp://", "tls://")):
        raise InputError(
            f"--cluster must be a scheduler's address, tcp://HOST:PORT or tls://HOST:PORT; got {address}."
        )
    try:
        security = distributed.Security()
        if address.startswith("tls://") and not security.get_connection_args("client")["ssl_context"]:
            raise ValueError(
                "Dask's configuration names no TLS certificate for the client; see docs/cluster.md."
            )
        # The caller compares versions after connecting, and an error there makes this warning redundant.
        with warnings.catch_warnings(action="ignore", category=distributed.versions.VersionMismatchWarning):
            return distributed.Client(
                address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False, security=security
            )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error


@contextmanager
def _disable_logger(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = was_disabled
