"""Tests against a real Dask scheduler and worker processes on loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import cloudpickle
import pytest

from cervirisk import InputError, read_cohort, study
from cervirisk.execution.runner import Runner
from cervirisk.execution.tasks import TaskKey

STUDY_OPTIONS = {"repeats": 2, "refits": 2}
WORKER_PATTERN = r"The worker tcp://127\.0\.0\.1:\d+"
OTHER_PACKAGE_VERSION = "import cervirisk; cervirisk.__version__ = '0.0.1'"
MISSING_PACKAGE = "import sys; sys.modules['cervirisk'] = None"


class LoopbackCluster:
    def __init__(self, directory):
        self.directory = directory
        self.scheduler_file = directory / "scheduler.json"
        self.processes = []

    def start_process(self, *arguments, python=sys.executable, setup_code="pass"):
        command = [python, "-c", f"{setup_code}; from dask.__main__ import main; main()", *arguments]
        command += ["--scheduler-file", self.scheduler_file, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def start_scheduler(self):
        self.scheduler = self.start_process("scheduler", "--port", "0")
        wait_until(lambda: self.scheduler_file.exists() and self.scheduler_file.read_text().endswith("}"))
        self.address = json.loads(self.scheduler_file.read_text())["address"]

    def start_worker(self, **options):
        arguments = ("worker", "--nthreads", "1", "--no-nanny", "--local-directory", self.directory)
        return self.start_process(*arguments, **options)


def wait_until(predicate, timeout=90):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def cluster(tmp_path):
    cluster = LoopbackCluster(tmp_path)
    try:
        cluster.start_scheduler()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def other_python():
    """The path and the minor version of a different Python that has `distributed` installed."""
    if not (path := os.environ.get("CERVIRISK_TEST_OTHER_PYTHON")):
        pytest.skip("needs CERVIRISK_TEST_OTHER_PYTHON: another version of Python, with distributed")
    code = "import sys; print(*sys.version_info[:2], sep='.', end='')"
    return path, subprocess.check_output([path, "-c", code], text=True)


def test_results_equal_local_results_after_a_worker_dies(cluster):
    cohort = read_cohort("example:600")
    worker = cluster.start_worker()
    cluster.start_worker()

    def kill_worker(completed_count, task_count):
        if completed_count == task_count // 4:
            worker.kill()

    remote = study(cohort, cluster=cluster.address, progress=kill_worker, **STUDY_OPTIONS)
    assert worker.wait(5) == -9
    local = study(cohort, jobs=1, **STUDY_OPTIONS)
    assert remote.to_dict() == local.to_dict()
    assert remote.model.content == local.model.content


@pytest.mark.parametrize(
    ("setup_code", "message"),
    [(OTHER_PACKAGE_VERSION, r"has cervirisk 0\.0\.1"), (MISSING_PACKAGE, "cannot import cervirisk")],
)
def test_error_names_worker_without_this_package_version(cluster, setup_code, message):
    cluster.start_worker(setup_code=setup_code)
    with pytest.raises(InputError, match=f"{WORKER_PATTERN} {message}"):
        study(read_cohort("example:600"), cluster=cluster.address, **STUDY_OPTIONS)


def test_error_names_worker_on_another_python_version(cluster, other_python, run_cli, tmp_path):
    python, version = other_python
    worker = cluster.start_worker(python=python)
    arguments = ["study", "example:600", "--out", tmp_path / "out", "--cluster", cluster.address]
    stderr = run_cli(*arguments, exit_code=2).stderr
    (error_line,) = remove_progress_lines(stderr)
    assert re.search(f"{WORKER_PATTERN} runs Python {version}, and this machine runs Python", error_line)
    assert worker.poll() is None


@dataclass(frozen=True)
class EmptyResult:
    pass


@dataclass(frozen=True)
class IndexKey(TaskKey[EmptyResult]):
    index: int


def sleep_briefly(_):
    time.sleep(0.1)
    return EmptyResult()


def run_until_worker_joins(cluster, **worker_options):
    """Run many short tasks, and start a second worker once the first task has completed."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    cluster.start_worker()

    def start_late_worker(completed_count, _):
        if completed_count == 1:
            cluster.start_worker(**worker_options)

    runner = Runner(cluster=cluster.address, progress=start_late_worker)
    runner.run_tasks({IndexKey(index): sleep_briefly for index in range(900)}, None, fingerprint="")


def test_error_names_late_worker_with_another_package_version(cluster):
    with pytest.raises(InputError, match=rf"{WORKER_PATTERN} has cervirisk 0\.0\.1"):
        run_until_worker_joins(cluster, setup_code=OTHER_PACKAGE_VERSION)


def test_error_names_late_worker_on_another_python_version(cluster, other_python):
    python, version = other_python
    with pytest.raises(InputError, match=f"{WORKER_PATTERN} runs Python {version}"):
        run_until_worker_joins(cluster, python=python)
    assert all(process.poll() is None for process in cluster.processes)


def remove_progress_lines(stderr):
    return [line for line in stderr.splitlines() if not re.search(r"\[[#.]+\] \d+/\d+$", line)]


def interrupt_command(arguments, interrupt):
    """Call `interrupt` with the process once it has made progress. Return its exit code and error lines."""
    command = [sys.executable, "-m", "cervirisk", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while "#" not in (line := process.stderr.readline()):
            assert line
        interrupt(process)
        stderr = process.communicate(timeout=120)[1]
    return process.returncode, remove_progress_lines(stderr)


def test_reproduce_resumes_after_ctrl_c_with_the_local_results(cluster, run_cli, tmp_path):
    cluster.start_worker()
    arguments = ["reproduce", "cervdetect", "--cohort", "example:600", "--targets", "biopsy", "--out"]
    remote_arguments = [*arguments, tmp_path / "remote", "--cluster", cluster.address]
    assert interrupt_command(remote_arguments, lambda process: os.killpg(process.pid, signal.SIGINT)) == (
        130,
        [],
    )
    assert not (tmp_path / "remote/results.json").exists()
    assert "#" in run_cli(*remote_arguments).stderr.splitlines()[0]
    run_cli(*arguments, tmp_path / "local", "--jobs", 2)
    assert (tmp_path / "remote/results.json").read_bytes() == (tmp_path / "local/results.json").read_bytes()


def test_lost_scheduler_gives_a_one_line_error(cluster, tmp_path):
    cluster.start_worker()
    arguments = ["study", "example:600", "--out", tmp_path / "out", "--cluster", cluster.address]
    exit_code, (error_line,) = interrupt_command(arguments, lambda _: cluster.scheduler.kill())
    assert exit_code == 2
    assert "again to resume" in error_line
