"""Parse a FHIR QuestionnaireResponse into a check."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, ValidationError

from cervirisk.clinic.domain.errors import build_field_error, build_validation_error
from cervirisk.clinic.domain.forms import CheckForm
from cervirisk.clinic.i18n import labels
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.web.fhir.elements import FhirCoding, FhirDomainResource, FhirElement, FhirReference
from cervirisk.errors import quote_text
from cervirisk.vocabulary.questionnaire import RISK_FACTORS

_RISK_FACTOR_NAMES = {item.name for item in RISK_FACTORS}


class FhirAnswer(FhirElement):
    valueBoolean: bool | None = None
    valueInteger: int | None = None
    valueDecimal: float | None = None
    valueDate: str | None = None
    valueString: str | None = None
    valueCoding: FhirCoding | None = None
    item: list[FhirResponseItem] = Field(default_factory=list)

    def get_value(self, link_id: str) -> Any:
        """Return the one value that is set. `link_id` names the question in the error."""
        code = self.valueCoding.code if self.valueCoding else None
        candidates = (
            self.valueBoolean,
            self.valueInteger,
            self.valueDecimal,
            self.valueDate,
            self.valueString,
            code,
        )
        values = [value for value in candidates if value is not None]
        if len(values) != 1:
            raise build_field_error(
                link_id, _("An answer needs one value, of the type that the questionnaire gives.")
            )
        return values[0]


class FhirResponseItem(FhirElement):
    IGNORED_KEYS = ("definition", "text")
    linkId: str
    answer: list[FhirAnswer] = Field(default_factory=list)
    item: list[FhirResponseItem] = Field(default_factory=list)


class QuestionnaireResponse(FhirDomainResource):
    IGNORED_KEYS = (
        *("meta", "language", "text", "identifier", "basedOn", "partOf", "questionnaire"),
        *("encounter", "authored", "author", "source"),
    )
    resourceType: Literal["QuestionnaireResponse"]
    status: Literal["in-progress", "completed", "amended"]
    subject: FhirReference | None = None
    item: list[FhirResponseItem] = Field(examples=[[{"linkId": "age", "answer": [{"valueDecimal": 34}]}]])


class FhirParameter(FhirElement):
    name: Literal["response"]
    resource: QuestionnaireResponse


class Parameters(FhirElement):
    """The standard body of an operation. R4 also allows its only resource to be sent bare."""

    IGNORED_KEYS = ("meta", "language")
    resourceType: Literal["Parameters"]
    parameter: list[FhirParameter] = Field(min_length=1, max_length=1)


def build_subject_fields(response: QuestionnaireResponse) -> dict[str, Any]:
    """Return the `subject` of a resource about the same patient, and the `contained` resources that it needs."""
    subject = response.subject.model_dump(exclude_none=True) if response.subject else {}
    try:
        contained = response.collect_contained(subject)
    except KeyError:
        raise build_field_error("subject", _("The resource that this refers to is not contained.")) from None
    return {"subject": subject or {"display": _("Anonymous")}} | (
        {"contained": contained} if contained else {}
    )


def _flatten_items(items: list[FhirResponseItem]) -> Iterator[FhirResponseItem]:
    """Yield the answered items at any depth, and each history group without descending into it."""
    for item in items:
        if item.linkId == "history":
            yield item
            continue
        if item.answer:
            yield item
        yield from _flatten_items(item.item)
        for answer in item.answer:
            yield from _flatten_items(answer.item)


def _set_single_answer(fields: dict[str, Any], name: str, item: FhirResponseItem) -> None:
    if len(item.answer) != 1 or name in fields:
        raise build_field_error(quote_text(item.linkId), _("This question takes one answer."))
    fields[name] = item.answer[0].get_value(item.linkId)


def _parse_history_group(group: FhirResponseItem) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if group.answer:
        raise build_field_error('"history"', _("A group has items, and no answer."))
    for item in _flatten_items(group.item):
        if item.linkId == "history.types":
            fields.setdefault("types", []).extend(answer.get_value(item.linkId) for answer in item.answer)
        else:
            _set_single_answer(fields, item.linkId.removeprefix("history."), item)
    return fields


def parse_response(response: QuestionnaireResponse) -> CheckForm:
    """Convert `response` to a check. An unknown linkId is rejected, because it might be a symptom."""
    fields: dict[str, Any] = {"answers": {}, "symptoms": [], "history": []}
    for item in _flatten_items(response.item):
        if item.linkId == "symptoms":
            fields["symptoms"] += [answer.get_value("symptoms") for answer in item.answer]
        elif item.linkId == "history":
            if result_fields := _parse_history_group(item):
                fields["history"].append(result_fields)
        elif item.linkId in _RISK_FACTOR_NAMES:
            _set_single_answer(fields["answers"], item.linkId, item)
        elif item.linkId in labels.CIRCUMSTANCES:
            _set_single_answer(fields, item.linkId, item)
        else:
            raise build_field_error(quote_text(item.linkId), _("The questionnaire has no such question."))
    if "hysterectomy" in fields:
        hysterectomy = fields.pop("hysterectomy")
        # A value of another type is replaced by one that fails validation, so that it is not coerced.
        fields["has_cervix"] = not hysterectomy if isinstance(hysterectomy, bool) else "?"
    try:
        return CheckForm.model_validate(fields)
    except ValidationError as error:
        raise build_validation_error(error.errors()) from None
