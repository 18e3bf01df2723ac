"""Numba's disk cache of the compiled solvers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cervirisk

FIT_SCRIPT = """
import json
import sys
from numba.core import event
from sklearn.datasets import make_classification
from cervirisk.learners.network import NeuralNetwork

X, y = make_classification(300, 10, random_state=0)
with event.install_recorder("numba:compile") as recorder:
    models = [NeuralNetwork((9, 7), solver=solver, max_iter=5, random_state=0) for solver in sys.argv[1:]]
    losses = [model.fit(X, y).loss_ for model in models]
print(json.dumps({"compile_count": len(recorder.buffer), "losses": losses}))
"""


def fit_in_subprocess(solvers, **environment):
    command = [sys.executable, "-B", "-c", FIT_SCRIPT, *solvers]
    return json.loads(subprocess.check_output(command, env=os.environ | environment, timeout=300))


def test_second_process_compiles_nothing_and_a_generic_processor_agrees(tmp_path):
    solvers = ["adam", "lbfgs", "scg"]
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"}
    first = fit_in_subprocess(solvers, **environment)
    second = fit_in_subprocess(solvers, **environment)
    assert first["compile_count"] > 0
    assert second == {"compile_count": 0, "losses": first["losses"]}
    assert first["losses"] == pytest.approx(fit_in_subprocess(solvers)["losses"], rel=1e-3)


def test_source_changes_invalidate_the_cache(tmp_path):
    package_directory = tmp_path / "cervirisk"
    ignore_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(cervirisk.__file__).parent, package_directory, ignore=ignore_caches)
    network_directory = package_directory / "learners" / "network"
    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    original = fit_in_subprocess(["scg"], **environment)

    # The solver's own file, which is the only one that Numba checks, does not change.
    with (network_directory / "functions.py").open("a") as module_file:
        module_file.write("_LN_2 = float32(0.7)\n")
    modified = fit_in_subprocess(["scg"], **environment)
    assert modified["losses"] != original["losses"]

    # The cache index now refers to an argument class that does not exist.
    for path in network_directory.glob("*.py"):
        path.write_bytes(path.read_bytes().replace(b"PackedRows", b"RenamedRows"))
    renamed = fit_in_subprocess(["scg"], **environment)
    assert renamed["compile_count"] > 0
    assert renamed["losses"] == modified["losses"]
