"""The main loop of a local worker process, and the protocol on its standard input and output.

The parent sends the shared data and then one task at a time. The worker sends `READY_LINE`, and answers
every message with a serialized result (empty for the shared data) or with a `TaskFailure`.
"""

import os
import pickle
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import IO, Self

import cloudpickle

from cervirisk.execution.tasks import execute_task

READY_LINE = b"cervirisk worker ready\n"
"""Separates the protocol from anything that the interpreter printed during start-up."""


class WorkerError(Exception):
    """Carries the traceback of an exception that was raised in a worker process."""


@dataclass(frozen=True)
class TaskFailure:
    """An exception in transit from a worker process to its parent."""

    pickled_error: bytes
    traceback_text: str

    @classmethod
    def from_error(cls, error: BaseException) -> Self:
        """Capture `error`. If it cannot be pickled, only its traceback is sent."""
        pickled_error = b""
        with suppress(Exception):
            pickled_error = cloudpickle.dumps(error)
        return cls(pickled_error, "".join(traceback.format_exception(error)))

    def restore_error(self) -> BaseException:
        """Return the exception with a `WorkerError` as its cause, or only that if unpickling fails."""
        cause = WorkerError(self.traceback_text)
        try:
            error = pickle.loads(self.pickled_error)
        except Exception:
            return cause
        error.__cause__ = cause
        return error


def send_message(stream: IO[bytes], message: bytes | TaskFailure) -> None:
    """Write one message, which the other process reads with `pickle.load`."""
    pickle.dump(message, stream)
    stream.flush()


def serve_tasks() -> None:
    """Run the parent's tasks until one fails, or the parent kills this process or closes the pipe."""
    request_stream, response_stream = _detach_standard_streams()
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(request_stream, requests), daemon=True).start()
    with suppress(BrokenPipeError):  # The parent has exited.
        response_stream.write(READY_LINE)
        response_stream.flush()
        _answer_requests(requests, response_stream)
    os._exit(0)  # Interpreter shutdown would contend with the reader thread for the pipe's lock.


def _detach_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes to private descriptors, so that a task that prints cannot corrupt the protocol."""
    sys.stdout.flush()
    request_stream = os.fdopen(os.dup(0), "rb")
    response_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return request_stream, response_stream


def _read_requests(stream: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    """Queue the requests. Exit when the pipe closes, even during a task, so that no worker is orphaned."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)


def _answer_requests(requests: SimpleQueue[bytes], stream: IO[bytes]) -> None:
    try:
        shared = pickle.loads(requests.get())
        send_message(stream, b"")
        while True:
            payload = execute_task(pickle.loads(requests.get()), shared)
            sys.stdout.flush()
            send_message(stream, payload)
    except Exception as error:  # The first failure ends the run, so no further task is read.
        send_message(stream, TaskFailure.from_error(error))
