import ctypes
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import pytest

from cervirisk.execution.interrupts import ensure_interrupt
from cervirisk.execution.runner import Runner
from cervirisk.execution.tasks import TaskKey


@dataclass(frozen=True)
class EmptyResult:
    pass


@dataclass(frozen=True)
class EmptyKey(TaskKey[EmptyResult]):
    pass


@pytest.fixture(autouse=True)
def default_handler():
    """A shell starts a background job with SIGINT ignored."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous_handler) is signal.default_int_handler


def interrupt_in_c_callback():
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()


def interrupt_in_finalizer():
    class Resource:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    Resource()


def interrupt_and_suppress():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


# pytest also fails the test if Python prints and discards an exception.
@pytest.mark.parametrize(
    "interrupt", [interrupt_in_c_callback, interrupt_in_finalizer, interrupt_and_suppress]
)
def test_ctrl_c_that_would_be_discarded_stops_the_running_task(interrupt):
    def run_slow_task(_):
        interrupt()
        time.sleep(30)
        return EmptyResult()

    completed_counts = []
    runner = Runner(jobs=1, progress=lambda count, _: completed_counts.append(count))
    with pytest.raises(KeyboardInterrupt):
        runner.run_tasks({EmptyKey(): run_slow_task}, None, fingerprint="")
    assert completed_counts == [0]


def test_deferred_interrupt_is_raised_when_the_block_ends():
    with pytest.raises(KeyboardInterrupt), ensure_interrupt():
        interrupt_in_finalizer()


def test_interrupt_replaces_a_later_error():
    with pytest.raises(KeyboardInterrupt), ensure_interrupt():
        interrupt_and_suppress()
        raise RuntimeError("caused by the aborted callback")


def test_slow_cleanup_is_not_interrupted_again():
    is_cleaned_up = False
    with pytest.raises(KeyboardInterrupt), ensure_interrupt():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            time.sleep(1.2)
            is_cleaned_up = True
    assert is_cleaned_up


def test_system_exit_passes_through():
    with pytest.raises(SystemExit), ensure_interrupt():
        interrupt_and_suppress()
        sys.exit(130)


def test_runner_works_outside_the_main_thread():
    tasks = {EmptyKey(): lambda _: EmptyResult()}
    with ThreadPoolExecutor(1) as executor:
        results = executor.submit(Runner(jobs=1).run_tasks, tasks, None, fingerprint="").result()
    assert results[EmptyKey()] == EmptyResult()
