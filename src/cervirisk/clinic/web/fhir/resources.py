"""Build the RiskAssessment, the OperationOutcome and the conformance resources."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from cervirisk._version import __version__
from cervirisk.clinic.i18n.labels import get_outcome_label
from cervirisk.clinic.i18n.language import _, current_language
from cervirisk.clinic.web.advice import AdviceView

type FhirJson = dict[str, Any]

FHIR_MEDIA_TYPE = "application/fhir+json"
_PUBLICATION_DATE = "2027-01-04"
_ISSUE_CODE_BY_STATUS = {404: "not-found", 413: "too-long", 429: "throttled"}


def build_risk_assessment(
    advice: AdviceView, subject_fields: FhirJson, now: datetime, base_url: str
) -> FhirJson:
    step = advice.next_step
    notes = [advice.statement, advice.range, advice.caveat, *advice.notes]
    resource: FhirJson = {
        "resourceType": "RiskAssessment",
        "language": current_language.get(),
        "status": "final",
        **subject_fields,
        "occurrenceDateTime": now.isoformat(),
        "method": {"text": f"cervirisk model {advice.model}; {advice.rules}"},
        "code": {"text": _("Cervical screening check")},
        "extension": [
            {"url": _get_next_step_url(base_url), "valueCoding": {"code": step.code, "display": step.title}}
        ],
        "mitigation": ". ".join(text for text in (step.title, step.when, step.advice) if text),
        "note": [{"text": text} for text in notes if text],
    }
    if advice.risk is not None:
        # FHIR defines probabilityDecimal as a percentage, and does not allow a range beside it.
        outcome = {"text": get_outcome_label(advice.outcome, advice.horizon, advice.time_column)}
        resource["prediction"] = [{"outcome": outcome, "probabilityDecimal": round(100 * advice.risk, 2)}]
    return resource


def _get_next_step_url(base_url: str) -> str:
    return f"{base_url}/StructureDefinition/next-step"


def build_next_step_definition(base_url: str) -> FhirJson:
    """Define the extension that codes `RiskAssessment.mitigation`, which in R4 is only text."""
    url = _get_next_step_url(base_url)
    elements: dict[str, FhirJson] = {
        "Extension": {"short": "The next step that the screening guideline gives", "max": "1"},
        "Extension.extension": {"max": "0"},
        "Extension.url": {"fixedUri": url},
        "Extension.value[x]": {"min": 1, "type": [{"code": "Coding"}]},
    }
    return {
        "resourceType": "StructureDefinition",
        "id": "next-step",
        "url": url,
        "name": "NextStep",
        "status": "active",
        "fhirVersion": "4.0.1",
        "kind": "complex-type",
        "abstract": False,
        "context": [{"type": "element", "expression": "RiskAssessment"}],
        "type": "Extension",
        "baseDefinition": "http://hl7.org/fhir/StructureDefinition/Extension",
        "derivation": "constraint",
        "differential": {"element": [{"id": path, "path": path} | rules for path, rules in elements.items()]},
    }


def build_operation_definition(base_url: str) -> FhirJson:
    cardinality = {"min": 1, "max": "1"}
    return {
        "resourceType": "OperationDefinition",
        "id": "assess",
        "url": f"{base_url}/OperationDefinition/assess",
        "name": "Assess",
        "status": "active",
        "kind": "operation",
        "code": "assess",
        "affectsState": False,
        "resource": ["QuestionnaireResponse"],
        "system": False,
        "type": True,
        "instance": False,
        "parameter": [
            {"name": "response", "use": "in", "type": "QuestionnaireResponse"} | cardinality,
            {"name": "return", "use": "out", "type": "RiskAssessment"} | cardinality,
        ],
    }


def build_capability_statement(base_url: str) -> FhirJson:
    resources = [
        {"type": "Questionnaire", "interaction": [{"code": "read"}]},
        {"type": "StructureDefinition", "interaction": [{"code": "read"}]},
        {"type": "OperationDefinition", "interaction": [{"code": "read"}]},
        {
            "type": "QuestionnaireResponse",
            "operation": [{"name": "assess", "definition": f"{base_url}/OperationDefinition/assess"}],
        },
    ]
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": _PUBLICATION_DATE,
        "kind": "instance",
        "software": {"name": "cervirisk", "version": __version__},
        "implementation": {"description": "cervirisk", "url": base_url},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{"mode": "server", "resource": resources}],
    }


def build_operation_outcome(status: int, message: str, details: Sequence[Mapping[str, Any]]) -> FhirJson:
    issue_code = _ISSUE_CODE_BY_STATUS.get(status, "invalid" if status < 500 else "transient")
    diagnostics = [f"{detail['field']}: {detail['problem']}" for detail in details] or [message]
    issues = [{"severity": "error", "code": issue_code, "diagnostics": text} for text in diagnostics]
    return {"resourceType": "OperationOutcome", "issue": issues}
