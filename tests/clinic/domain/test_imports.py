"""The domain package can be imported without a store, a model runtime or a web framework."""

import json
import subprocess
import sys

IMPORT_SCRIPT = """
import importlib, json, pkgutil, sys
from cervirisk.clinic import domain

for module in pkgutil.walk_packages(domain.__path__, f"{domain.__name__}."):
    importlib.import_module(module.name)
print(json.dumps(list(sys.modules)))
"""
FORBIDDEN_PACKAGES = {
    "cervirisk.clinic.services",
    "cervirisk.clinic.stores",
    "cervirisk.clinic.web",
    "cervirisk.model",
    "fastapi",
    "onnxruntime",
    "pymongo",
    "sklearn",
    "sqlite3",
    "starlette",
}


def test_importing_the_domain_loads_no_store_runtime_or_framework():
    process = subprocess.run(
        [sys.executable, "-c", IMPORT_SCRIPT], capture_output=True, text=True, check=False
    )
    assert process.returncode == 0, process.stderr
    loaded_modules = set(json.loads(process.stdout))
    assert "cervirisk.clinic.domain.patient" in loaded_modules
    assert loaded_modules & FORBIDDEN_PACKAGES == set()
