import os
import shutil
import subprocess
import sys
from pathlib import Path

# Before NumPy and SciPy load: test processes share the cores, and scikit-learn skips a check without this.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", SCIPY_ARRAY_API="1")

import hypothesis
import pytest

import cervirisk

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def isolate_key_directory(tmp_path_factory):
    """Keep every clinic's key, in this process and in its subprocesses, out of the user's configuration."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CERVIRISK_KEY_DIR", str(tmp_path_factory.mktemp("keys")))
        yield


@pytest.fixture(scope="session")
def uci_path():
    if not os.environ.get("CERVIRISK_UCI"):
        pytest.skip("needs the public cohort: set CERVIRISK_UCI to its path")
    return Path(os.environ["CERVIRISK_UCI"])


@pytest.fixture(scope="session")
def uci(uci_path):
    return cervirisk.read_cohort(uci_path)


@pytest.fixture(scope="session")
def samples_directory(uci_path):
    """The directory of third-party sample files, with resaved/ and cohorts/."""
    if not (uci_path.parent / "cohorts").is_dir():
        pytest.skip("needs the sample cohorts in the directory of CERVIRISK_UCI")
    return uci_path.parent


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        instance = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield instance
        instance.close()


@pytest.fixture(scope="session")
def run_cli():
    """Return a function that runs the real command line in a subprocess."""

    def run_command(*arguments, exit_code=0, **options):
        command = [sys.executable, "-m", "cervirisk", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert "Traceback" not in process.stderr, process.stderr
        assert process.returncode == exit_code, process.stderr
        return process

    return run_command
