"""/rules.js: the server's own next-step code, compiled to JavaScript for use with no network."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.entries import Assessment, ResultEntry
from cervirisk.clinic.domain.history import build_patient_history
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.verdicts import compute_advised_steps
from cervirisk.clinic.i18n.advice_texts import REASON_TEXTS, STEP_TITLES
from cervirisk.clinic.i18n.staff_texts import ABLATION_CHECKLIST, ACTIONS
from cervirisk.clinic.web.rules_script.modules import compile_module
from cervirisk.guidance import ALGORITHMS, Programme
from cervirisk.vocabulary.dates import PartialDate

RUNTIME_URL = "/static/staff/python-runtime.js"
STEP_TEXTS: dict[str, Mapping[Any, str]] = {
    "titles": STEP_TITLES,
    "reasons": {reason: texts.label for reason, texts in REASON_TEXTS.items()},
    "actions": ACTIONS,
    "checklist": ABLATION_CHECKLIST,
}
"""The untranslated wording of a step. The staff manifest has its translations."""


@cache
def render_rules_script() -> str:
    """Return the ES module. It has no clinic's settings, so the service worker may cache it."""
    exports = {
        "ALGORITHMS": ALGORITHMS,
        "Assessment": Assessment,
        "PartialDate": PartialDate,
        "Patient": Patient,
        "PatientDetails": PatientDetails,
        "Programme": Programme,
        "ResultEntry": ResultEntry,
        "STEP_TEXTS": STEP_TEXTS,
        "buildPatientHistory": build_patient_history,
        "computeAdvisedSteps": compute_advised_steps,
    }
    return compile_module(exports, RUNTIME_URL)
