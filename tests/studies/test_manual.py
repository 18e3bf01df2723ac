"""The examples of the pages on the papers and on clusters run as they are written."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from manual import Page


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def run_successfully(*command):
    process = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, f"{command[-1]}\n{process.stderr}"
    return process.stdout


@contextmanager
def run_in_background(script, *, ready_message):
    """Run `script` for the duration of the block, which starts once `ready_message` is logged."""
    with Path(f"{ready_message}.log").open("w") as log:
        process = subprocess.Popen(["sh", "-ec", script], stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while ready_message not in (log_text := Path(log.name).read_text()):
            assert process.poll() is None and time.monotonic() < deadline, log_text
            time.sleep(0.1)
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.usefixtures("uci_path")
def test_the_papers_examples_run():
    for code in Page("papers.md").get_examples("sh"):
        run_successfully("sh", "-ec", code)
    for code in Page("papers.md").get_examples("python"):
        run_successfully(sys.executable, "-c", code)


def test_the_cluster_recipe_runs_on_loopback_and_needs_the_certificate(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    page = Page("cluster.md")
    certificate, settings, scheduler, worker, study = map(
        page.get_example, ("openssl req", "export ", "dask scheduler", "dask worker", "cervirisk study")
    )
    assert page.get_unselected_examples() == []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"tls://127.0.0.1:{listener.getsockname()[1]}"
    settings, replacement_count = re.subn(r"tls://\S+", address, settings)
    assert replacement_count == 1
    run_successfully("sh", "-ec", certificate)
    with (
        run_in_background(settings + scheduler, ready_message="Scheduler at"),
        run_in_background(settings + worker, ready_message="Registered to"),
    ):
        assert "AUROC" in run_successfully("sh", "-ec", settings + study)
        rejected = run_cli("study", "example:600", "--out", "refused", "--cluster", address, exit_code=2)
        assert "names no TLS certificate" in rejected.stderr
