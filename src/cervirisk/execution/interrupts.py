"""Reliable delivery of Ctrl-C.

Python prints and discards a `KeyboardInterrupt` that is raised in a finalizer or in a callback from C.
Numba's compiler and threadpoolctl spend much of their time in calls that make such callbacks.
"""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

_CALLBACK_PACKAGES = frozenset({"llvmlite", "threadpoolctl"})
_POLL_INTERVAL_SECONDS = 0.02
_MAX_DEFERRAL_SECONDS = 5.0
_RETRY_DELAY_SECONDS = 0.5


@contextmanager
def ensure_interrupt() -> Iterator[None]:
    """Make Ctrl-C end the block with `KeyboardInterrupt`, even if the first one raised is discarded.

    `SystemExit` passes through, because it means that the program has chosen its exit status. Outside the
    main thread, or if another SIGINT handler is installed, this context manager has no effect.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    handler = _InterruptHandler()
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    except Exception:
        # After Ctrl-C, an error is usually the consequence of an aborted callback.
        if not handler.is_interrupted:
            raise
    finally:
        handler.stop_retrying()
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if handler.is_interrupted:
        raise KeyboardInterrupt


class _InterruptHandler:
    """A SIGINT handler that defers its exception during callbacks, and repeats it until it propagates."""

    def __init__(self) -> None:
        self.is_interrupted = False
        self._is_retry = False
        self._is_stopped = False
        self._next_attempt_time = 0.0
        self._deferral_deadline = 0.0
        self._retry_thread = threading.Thread(target=self._resend_signal, daemon=True)

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        was_interrupted, is_retry = self.is_interrupted, self._is_retry
        self.is_interrupted, self._is_retry = True, False
        if self._is_stopped:
            return
        now = time.monotonic()
        if not was_interrupted:
            self._deferral_deadline = now + _MAX_DEFERRAL_SECONDS
            self._next_attempt_time = now + _RETRY_DELAY_SECONDS
            self._retry_thread.start()
        elif not is_retry:  # The user has pressed Ctrl-C again.
            raise KeyboardInterrupt
        if is_retry and _is_handling_interrupt():
            self._next_attempt_time = now + _RETRY_DELAY_SECONDS
        elif now < self._deferral_deadline and frame and _may_discard_exception(frame):
            self._next_attempt_time = now
        else:
            self._next_attempt_time = now + _RETRY_DELAY_SECONDS
            raise KeyboardInterrupt

    def stop_retrying(self) -> None:
        """Stop raising exceptions, and wait for the retry thread to exit."""
        self._is_stopped = True
        if self._retry_thread.is_alive():
            self._retry_thread.join()

    def _resend_signal(self) -> None:
        while not self._is_stopped:
            time.sleep(_POLL_INTERVAL_SECONDS)
            if self._is_stopped or time.monotonic() < self._next_attempt_time:
                continue
            self._next_attempt_time = float("inf")  # The handler schedules the next attempt.
            self._is_retry = True
            _signal_main_thread()


def _signal_main_thread() -> None:
    main_thread_id = threading.main_thread().ident
    if hasattr(signal, "pthread_kill") and main_thread_id:
        signal.pthread_kill(main_thread_id, signal.SIGINT)  # This also interrupts a blocking system call.
    else:
        signal.raise_signal(signal.SIGINT)


def _is_handling_interrupt() -> bool:
    """Return whether the main thread is cleaning up after a `KeyboardInterrupt` or a closed generator."""
    error = sys.exception()
    while error is not None:
        if isinstance(error, KeyboardInterrupt | GeneratorExit):
            return True
        error = error.__context__
    return False


def _may_discard_exception(frame: FrameType) -> bool:
    """Return whether `frame` is likely to be part of a finalizer or of a callback from C."""
    # A signal that arrives during a C call is handled on entry to the next Python function: the callback.
    if frame.f_lineno == frame.f_code.co_firstlineno:
        return True
    for caller, _ in walk_stack(frame):
        package_name = caller.f_globals.get("__name__", "").partition(".")[0]
        if caller.f_code.co_name == "__del__" or package_name in _CALLBACK_PACKAGES:
            return True
    return False
