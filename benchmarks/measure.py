"""The time and peak memory of a process and its children."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import astuple, dataclass

import psutil

POLL_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class ProcessCost:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """The peak of the resident memory summed over the process tree."""
    timed_out: bool


def measure_command(command, *, timeout=None):
    """Run `command` and return its `ProcessCost`. Kill it after `timeout` seconds."""
    # A child inherits its parent's peak memory, so a small intermediate process launches it.
    arguments = json.dumps([list(map(str, command)), timeout])
    return ProcessCost(*json.loads(subprocess.check_output([sys.executable, __file__, arguments])))


def _get_resident_bytes(process):
    return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])


def _run_command(command, timeout):
    start_time = time.perf_counter()
    peak_bytes = 0
    finished = threading.Event()
    process = psutil.Popen(
        command, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )

    def monitor_process():
        nonlocal peak_bytes
        while not finished.wait(POLL_INTERVAL_SECONDS):
            with contextlib.suppress(psutil.Error):
                peak_bytes = max(peak_bytes, _get_resident_bytes(process))
            if timeout and time.perf_counter() - start_time > timeout:
                os.killpg(process.pid, signal.SIGKILL)
                return

    monitor_thread = threading.Thread(target=monitor_process)
    monitor_thread.start()
    _, wait_status, usage = os.wait4(process.pid, 0)
    wall_seconds = time.perf_counter() - start_time
    finished.set()
    monitor_thread.join()
    timed_out = bool(timeout) and wall_seconds > timeout
    if wait_status and not timed_out:
        raise RuntimeError(f"{command} failed with exit code {os.waitstatus_to_exitcode(wait_status)}.")
    peak_megabytes = max(peak_bytes, usage.ru_maxrss * 1024) / 1e6
    return ProcessCost(wall_seconds, usage.ru_utime + usage.ru_stime, peak_megabytes, timed_out)


if __name__ == "__main__":
    print(json.dumps(astuple(_run_command(*json.loads(sys.argv[1])))))
