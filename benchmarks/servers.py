"""Server helpers for the clinic benchmarks. Importing this module adds the test harness to `sys.path`."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

# The benchmarks' clinics, and those of their subprocesses, must not add keys to the user's configuration.
_KEY_DIRECTORY = tempfile.TemporaryDirectory()
os.environ["CERVIRISK_KEY_DIR"] = _KEY_DIRECTORY.name

BENCHMARKS_DIRECTORY = Path(__file__).parent
sys.path.insert(0, str(BENCHMARKS_DIRECTORY.parent / "tests"))

from clinic.harness import find_free_port, is_listening, run_mongod, wait_until  # noqa: E402


def read_peak_megabytes(process):
    """Return the peak resident memory of a running `process`, as Linux records it."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def run_peer_server(*arguments):
    """Run Python with `arguments` followed by a free port, and yield the process once it listens there."""
    port = find_free_port()
    command = [sys.executable, *map(str, arguments), str(port)]
    with subprocess.Popen(command, cwd=BENCHMARKS_DIRECTORY) as process:
        process.url = f"http://127.0.0.1:{port}"
        process.port = port
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, f"{command} exited with code {process.returncode}."
            yield process
        finally:
            process.terminate()


@contextmanager
def run_mongodb(data_directory):
    port = find_free_port()
    with run_mongod(data_directory, port) as process:
        process.url = f"mongodb://127.0.0.1:{port}"
        yield process


def require_mongod():
    if "CERVIRISK_TEST_MONGOD" not in os.environ:
        sys.exit("To benchmark MongoDB, set CERVIRISK_TEST_MONGOD to the path of mongod.")
