"""The FHIR R4 elements of a request. A key that R4 does not define is rejected, because it might hide a symptom."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field, model_validator

from cervirisk.clinic.i18n.language import _
from cervirisk.errors import quote_text

_MODIFIER_KEYS = ("modifierExtension", "implicitRules")

FhirString = Annotated[str, Field(min_length=1, max_length=500)]


class FhirElement(BaseModel):
    IGNORED_KEYS: ClassVar[tuple[str, ...]] = ()
    """The type's other R4 elements, none of which changes the meaning of an answer."""

    @model_validator(mode="before")
    @classmethod
    def reject_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            _reject_modifiers(data)
            known_keys = {"id", "extension", *cls.model_fields, *cls.IGNORED_KEYS}
            for key, value in data.items():
                # "_name" holds the id and extensions of the primitive element "name".
                is_extension = key.startswith("_") and isinstance(value, dict)
                if (key[1:] if is_extension else key) not in known_keys:
                    raise ValueError(
                        _("{key} is not understood here. Check its spelling.", key=quote_text(key))
                    )
        return data


def _reject_modifiers(data: Any, *, recursive: bool = False) -> None:
    """R4 forbids processing an element whose modifier is not understood, and this server understands none."""
    if isinstance(data, dict):
        for key in _MODIFIER_KEYS:
            if key in data:
                raise ValueError(_("{key} is not supported: it may change what the answers mean.", key=key))
        data = list(data.values())
    if recursive and isinstance(data, list):
        for value in data:
            _reject_modifiers(value, recursive=True)


class FhirCoding(FhirElement):
    IGNORED_KEYS = ("userSelected",)
    system: FhirString | None = None
    version: FhirString | None = None
    code: FhirString | None = None
    display: FhirString | None = None


class FhirCodeableConcept(FhirElement):
    coding: list[FhirCoding] | None = Field(None, min_length=1)
    text: FhirString | None = None


class FhirPeriod(FhirElement):
    start: FhirString | None = None
    end: FhirString | None = None


class FhirIdentifier(FhirElement):
    use: Literal["usual", "official", "temp", "secondary", "old"] | None = None
    type: FhirCodeableConcept | None = None
    system: FhirString | None = None
    value: FhirString | None = None
    period: FhirPeriod | None = None
    assigner: FhirReference | None = None


class FhirReference(FhirElement):
    reference: FhirString | None = None
    type: FhirString | None = None
    identifier: FhirIdentifier | None = None
    display: FhirString | None = None


class FhirDomainResource(FhirElement):
    contained: list[dict[str, Any]] = Field(default_factory=list)

    @model_validator(mode="after")
    def reject_contained_modifiers(self) -> Self:
        _reject_modifiers(self.contained, recursive=True)
        return self

    def collect_contained(self, element: Any) -> list[dict[str, Any]]:
        """Return the contained resources that the JSON `element` refers to, directly or not.

        Raise `KeyError` for a local reference that has no resource.
        """
        resources_by_reference = {f"#{resource.get('id')}": resource for resource in self.contained}
        collected: dict[str, dict[str, Any]] = {}
        pending = [element]
        while pending:
            value = pending.pop()
            if isinstance(value, list):
                pending += value
            elif isinstance(value, dict):
                pending += value.values()
                reference = value.get("reference")
                if isinstance(reference, str) and reference.startswith("#") and reference not in collected:
                    collected[reference] = resources_by_reference[reference]
                    pending.append(collected[reference])
        return list(collected.values())
