"""Calibrated, honestly validated risk models for cervical screening programmes."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cervirisk._version import __version__
from cervirisk.errors import InputError

if TYPE_CHECKING:
    from cervirisk import learners
    from cervirisk.checks import check
    from cervirisk.cohort.cohort import Cohort
    from cervirisk.cohort.loading import read_cohort
    from cervirisk.cohort.public import fetch
    from cervirisk.cohort.simulated import simulate
    from cervirisk.learners.risk_model.estimator import RiskModel
    from cervirisk.model.file import Model, load_model
    from cervirisk.papers.report import write_reproduction
    from cervirisk.papers.reproduce import reproduce
    from cervirisk.report.study import write_study
    from cervirisk.report.triage import write_triage
    from cervirisk.report.validation import write_validation
    from cervirisk.studies.study import study
    from cervirisk.studies.triage import triage
    from cervirisk.studies.validate import validate
    from cervirisk.tables.mapping import ColumnMapping

# onnxruntime's official builds send telemetry unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Imported on first use, so that `--help` and `predict` do not import scikit-learn.
_MODULE_BY_NAME = {
    "Cohort": "cohort.cohort",
    "ColumnMapping": "tables.mapping",
    "Model": "model.file",
    "RiskModel": "learners.risk_model.estimator",
    "check": "checks",
    "fetch": "cohort.public",
    "load_model": "model.file",
    "read_cohort": "cohort.loading",
    "reproduce": "papers.reproduce",
    "simulate": "cohort.simulated",
    "study": "studies.study",
    "triage": "studies.triage",
    "validate": "studies.validate",
    "write_reproduction": "papers.report",
    "write_study": "report.study",
    "write_triage": "report.triage",
    "write_validation": "report.validation",
}

__all__ = [
    "Cohort",
    "ColumnMapping",
    "InputError",
    "Model",
    "RiskModel",
    "__version__",
    "check",
    "fetch",
    "learners",
    "load_model",
    "read_cohort",
    "reproduce",
    "simulate",
    "study",
    "triage",
    "validate",
    "write_reproduction",
    "write_study",
    "write_triage",
    "write_validation",
]


def __getattr__(name: str) -> Any:
    if name == "learners":
        return import_module("cervirisk.learners")
    if name in _MODULE_BY_NAME:
        return getattr(import_module(f"cervirisk.{_MODULE_BY_NAME[name]}"), name)
    raise AttributeError(f"module 'cervirisk' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
