import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from functools import partial

import cloudpickle
import pytest

from cervirisk import InputError
from cervirisk.execution.checkpoints import delete_checkpoints
from cervirisk.execution.runner import Runner
from cervirisk.execution.tasks import TaskKey
from cervirisk.execution.worker import WorkerError


@dataclass(frozen=True)
class NumberResult:
    value: int


@dataclass(frozen=True)
class NumberKey(TaskKey[NumberResult]):
    index: int


@pytest.fixture(autouse=True)
def pickled_by_value():
    """Workers cannot import a test module."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


def call_in_worker(action, marker_path, parent_pid):
    """In a worker, call `action`. In the parent, wait until a worker has started a task."""
    if os.getpid() == parent_pid:
        deadline = time.monotonic() + 120
        while not marker_path.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return NumberResult(parent_pid)
    marker_path.touch()
    return NumberResult(action())


def run_with_worker(action, tmp_path):
    tasks = {NumberKey(index): partial(call_in_worker, action, tmp_path / "started") for index in range(3)}
    results = Runner(jobs=2).run_tasks(tasks, os.getpid(), fingerprint="")
    return {results[key].value for key in tasks}


def test_tasks_run_in_two_processes_and_leave_no_worker_or_thread(tmp_path):
    threads_before = set(threading.enumerate())
    (worker_pid,) = run_with_worker(os.getpid, tmp_path) - {os.getpid()}
    with pytest.raises(ProcessLookupError):
        os.kill(worker_pid, 0)
    assert set(threading.enumerate()) <= threads_before


def test_killed_worker_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="lack of memory"):
        run_with_worker(partial(os._exit, 9), tmp_path)


def test_worker_exception_keeps_its_type_and_traceback(tmp_path):
    def raise_input_error():
        raise InputError("invalid fold")

    with pytest.raises(InputError, match=r"^invalid fold$") as error_info:
        run_with_worker(raise_input_error, tmp_path)
    assert "raise_input_error" in str(error_info.value.__cause__)


def test_unpicklable_worker_exception_is_reported_by_its_traceback(tmp_path):
    def raise_unpicklable_error():
        raise ValueError("holds a lock", threading.Lock())

    with pytest.raises(WorkerError, match="holds a lock"):
        run_with_worker(raise_unpicklable_error, tmp_path)


def test_task_output_does_not_corrupt_results(tmp_path):
    assert run_with_worker(partial(os.write, 1, b"text\n"), tmp_path) == {os.getpid(), 5}


SCRIPT_WITHOUT_MAIN_GUARD = """
import os, time
from dataclasses import dataclass
from pathlib import Path
from cervirisk.execution.runner import Runner
from cervirisk.execution.tasks import TaskKey

print("started")

@dataclass
class PidResult:
    pid: int

@dataclass(frozen=True)
class PidKey(TaskKey[PidResult]):
    index: int

def get_pid(parent_pid):
    if os.getpid() != parent_pid:
        Path("worker.tmp").write_text(str(os.getpid()))
        Path("worker.tmp").replace("worker.pid")
        time.sleep(WORKER_SECONDS)
    while not Path("worker.pid").exists():
        time.sleep(0.02)
    return PidResult(os.getpid())

tasks = {PidKey(index): get_pid for index in range(2)}
results = Runner(jobs=2).run_tasks(tasks, os.getpid(), fingerprint="")
print(len({results[key].pid for key in tasks}))
"""


def write_script(directory, *, worker_seconds):
    path = directory / "script.py"
    path.write_text(f"WORKER_SECONDS = {worker_seconds}\n{SCRIPT_WITHOUT_MAIN_GUARD}")
    return [sys.executable, "-W", "error", path]


def test_script_without_main_guard_runs_once(tmp_path):
    command = write_script(tmp_path, worker_seconds=0)
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (process.returncode, process.stdout, process.stderr) == (0, "started\n2\n", "")


def test_busy_worker_exits_when_its_parent_is_killed(tmp_path):
    command = write_script(tmp_path, worker_seconds=300)
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        deadline = time.monotonic() + 120
        while not (tmp_path / "worker.pid").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        process.kill()
        # The worker inherits stderr, so the pipe closes only when the worker has exited too.
        assert process.communicate(timeout=60)[1] == b""
    assert (tmp_path / "worker.pid").exists()


def test_checkpoints_are_reused_only_for_the_same_fingerprint(tmp_path):
    runner = Runner(jobs=1, resume=tmp_path / "checkpoints")

    def run_task(value, fingerprint):
        return runner.run_tasks({NumberKey(0): NumberResult}, value, fingerprint=fingerprint)[NumberKey(0)]

    assert [run_task(1, "a").value, run_task(2, "a").value, run_task(3, "b").value] == [1, 1, 3]
    delete_checkpoints(runner.resume)
    assert run_task(4, "a") == NumberResult(4)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-40], lambda data: data.replace(b'"value": 1', b'"value": 7')],
)
def test_checkpoint_is_private_and_recomputed_if_damaged(tmp_path, damage):
    runner = Runner(jobs=1, resume=tmp_path)
    runner.run_tasks({NumberKey(0): NumberResult}, 1, fingerprint="")
    (path,) = tmp_path.iterdir()
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(damage(path.read_bytes()))
    assert runner.run_tasks({NumberKey(0): NumberResult}, 2, fingerprint="")[NumberKey(0)].value == 2


@pytest.mark.parametrize("jobs", [0, -2])
def test_invalid_job_count_is_rejected(jobs):
    with pytest.raises(InputError, match=f"--jobs must be .*; got {jobs}"):
        Runner(jobs=jobs)
