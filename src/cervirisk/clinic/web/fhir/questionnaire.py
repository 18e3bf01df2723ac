"""Build the FHIR Questionnaire from the questionnaire's items."""

from collections.abc import Iterable, Mapping

from cervirisk._version import __version__
from cervirisk.clinic.domain.forms import ASKED_ITEMS
from cervirisk.clinic.i18n import labels
from cervirisk.clinic.i18n.language import _, current_language
from cervirisk.clinic.web.fhir.resources import FhirJson
from cervirisk.vocabulary.questionnaire import QuestionnaireItem
from cervirisk.vocabulary.results import MAX_REMARK_LENGTH

_FHIR_TYPE_BY_KIND = {"yes_no": "boolean", "count": "integer", "amount": "decimal"}
_EXTENSION_BASE_URL = "http://hl7.org/fhir/StructureDefinition/"


def _build_question(item: QuestionnaireItem) -> FhirJson:
    fhir_type = _FHIR_TYPE_BY_KIND[item.kind]
    question: FhirJson = {"linkId": item.name, "text": _(item.wording), "type": fhir_type}
    if item.name == "age":
        question["required"] = True
    if item.asked_if:
        question["enableWhen"] = [{"question": item.asked_if, "operator": "=", "answerBoolean": True}]
    if item.kind != "yes_no":
        value_key = f"value{fhir_type.title()}"
        question["extension"] = [
            {"url": f"{_EXTENSION_BASE_URL}minValue", value_key: int(item.low)},
            {"url": f"{_EXTENSION_BASE_URL}maxValue", value_key: int(item.high)},
        ]
    return question


def _build_choice(link_id: str, text: str, options: Mapping[str, str]) -> FhirJson:
    codings = [{"valueCoding": {"code": code, "display": _(label)}} for code, label in options.items()]
    return {"linkId": link_id, "text": text, "type": "choice", "answerOption": codings}


def _enable_for_kinds(kinds: Iterable[str]) -> FhirJson:
    conditions = [
        {"question": "history.kind", "operator": "=", "answerCoding": {"code": kind}} for kind in kinds
    ]
    return {"enableWhen": conditions, "enableBehavior": "any"}


def _build_history_group() -> FhirJson:
    return {
        "linkId": "history",
        "text": _("Earlier screening"),
        "type": "group",
        "repeats": True,
        "item": [
            _build_choice("history.kind", _("Test or treatment"), labels.RESULT_KINDS) | {"required": True},
            {"linkId": "history.date", "text": _("Date"), "type": "date"},
            _build_choice("history.result", _("Result"), labels.RESULT_VALUES),
            _build_choice("history.types", _("HPV types"), labels.HPV_TYPES)
            | {"repeats": True}
            | _enable_for_kinds(["hpv"]),
            _build_choice("history.grade", _("Grade"), labels.GRADE_LABELS)
            | _enable_for_kinds(labels.GRADES),
            _build_choice("history.method", _("Method"), labels.TREATMENT_METHODS)
            | _enable_for_kinds(["treatment"]),
            {
                "linkId": "history.remark",
                "text": _("Remark"),
                "type": "string",
                "maxLength": MAX_REMARK_LENGTH,
            },
        ],
    }


def build_questionnaire(base_url: str) -> FhirJson:
    symptoms = _build_choice("symptoms", _(labels.SYMPTOMS_QUESTION), labels.SYMPTOMS) | {"repeats": True}
    circumstances = [
        {"linkId": link_id, "text": _(text), "type": "boolean"}
        for link_id, text in labels.CIRCUMSTANCES.items()
    ]
    return {
        "resourceType": "Questionnaire",
        "id": "cervirisk",
        "language": current_language.get(),
        "url": f"{base_url}/Questionnaire/cervirisk",
        "version": __version__,
        "name": "Cervirisk",
        "title": _("Cervical screening check"),
        "status": "active",
        "subjectType": ["Patient"],
        "item": [*map(_build_question, ASKED_ITEMS), symptoms, *circumstances, _build_history_group()],
    }
