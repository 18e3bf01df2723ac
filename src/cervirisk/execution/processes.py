"""Task execution in several local processes.

Workers are plain subprocesses. `multiprocessing` would import the caller's `__main__` in each of them,
which reruns a script that has no `__main__` guard, and cannot pickle a class defined in a notebook.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, suppress
from queue import SimpleQueue

import cloudpickle

from cervirisk.errors import InputError
from cervirisk.execution.tasks import Task, execute_task
from cervirisk.execution.worker import READY_LINE, TaskFailure, send_message

_SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_WORKER_SCRIPT = """
import sys
sys.path[:] = sys.argv[1:]
from cervirisk.execution.worker import serve_tasks
serve_tasks()
"""
_JOIN_TIMEOUT_SECONDS = 5


class _WorkerProcess:
    """A subprocess that runs `serve_tasks` with this process's import path."""

    def __init__(self) -> None:
        # In its own process group, the worker does not receive the terminal's Ctrl-C, even while it starts.
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WORKER_SCRIPT, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _SINGLE_THREAD_ENVIRONMENT,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests = self._process.stdin
        self._responses = self._process.stdout

    def wait_until_ready(self) -> None:
        """Block until the worker has started or exited, and discard its start-up output."""
        for line in self._responses:
            if line.endswith(READY_LINE):
                return

    def send_request(self, request: object) -> bytes:
        """Send the shared data or a task, and return the response or raise the worker's exception."""
        message = cloudpickle.dumps(request)
        try:
            send_message(self._requests, message)
            response = pickle.load(self._responses)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(
                "A worker process was killed, most likely for lack of memory. Try --jobs 1."
            ) from error
        if isinstance(response, TaskFailure):
            raise response.restore_error()
        return response

    def close_pipes(self) -> None:
        """Close both pipes, which makes the worker exit."""
        with suppress(OSError):  # Closing flushes, which fails if the worker has exited.
            self._requests.close()
        self._responses.close()

    def kill_process_group(self) -> None:
        """Kill the worker and any process that a task has started, and reap the worker."""
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):  # The group has no live process.
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()


def run_in_processes[K, S](
    process_count: int, tasks: Mapping[K, Task[S]], shared: S
) -> Generator[tuple[K, bytes]]:
    """Yield the key and the serialized result of each task as it completes.

    This process counts towards `process_count` and runs tasks too, because it already has the data.
    """
    pending = deque(tasks.items())
    completed: SimpleQueue[tuple[K, bytes] | BaseException] = SimpleQueue()

    def feed_worker(worker: _WorkerProcess) -> None:
        try:
            worker.wait_until_ready()
            worker.send_request(shared)
            for key, task in _drain_queue(pending):
                completed.put((key, worker.send_request(task)))
        except Exception as error:  # The calling thread raises it.
            completed.put(error)
        finally:
            worker.close_pipes()

    with ExitStack() as cleanup:
        for _ in range(process_count - 1):
            worker = _WorkerProcess()
            feeder = threading.Thread(target=feed_worker, args=(worker,), daemon=True)
            feeder.start()
            # Callbacks run in reverse order: killing the worker unblocks its feeder.
            cleanup.callback(feeder.join, _JOIN_TIMEOUT_SECONDS)
            cleanup.callback(worker.kill_process_group)
        cleanup.callback(pending.clear)
        local_tasks = _drain_queue(pending)
        for _ in tasks:
            if completed.empty() and (next_task := next(local_tasks, None)):
                key, task = next_task
                yield key, execute_task(task, shared)
                continue
            completion = completed.get()
            if isinstance(completion, BaseException):
                raise completion
            yield completion


def _drain_queue[T](queue: deque[T]) -> Iterator[T]:
    """Pop items until `queue` is empty. Several threads may drain one queue."""
    while True:
        try:
            item = queue.popleft()
        except IndexError:
            return
        yield item
