"""The serialized form of a `ScreeningResult`, shared by request forms and stored records."""

import datetime
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from cervirisk.clinic.domain.fields import StoredPartialDate, normalize_line
from cervirisk.clinic.i18n.language import N_, _
from cervirisk.vocabulary.results import (
    KINDS_WITHOUT_RESULT,
    ExaminationFinding,
    Grade,
    InvalidResultError,
    ResultKind,
    ResultValue,
    ScreeningResult,
    TreatmentMethod,
    normalize_types,
    validate_result,
)

DETAIL_FIELDS = ("types", "grade", "method", "finding")
"""The fields that distinguish two results of the same kind, value and date."""
_MESSAGE_BY_FIELD = {
    "result": N_("A test needs a result, and a treatment or an examination has none."),
    "types": N_("Only a positive HPV test has types, such as 16, 18/45 or other."),
    "grade": N_("That grade does not belong to this test, or the result is not positive."),
    "method": N_("Only a treatment has a method."),
    "finding": N_("Only an examination has a finding."),
    "remark": N_("A remark may have 500 characters."),
}


class ResultFields(BaseModel):
    """A test, a treatment or an examination."""

    kind: ResultKind
    date: StoredPartialDate | None
    result: ResultValue | None = Field(default=None, description="With `types` or `grade`, it is positive.")
    types: tuple[str, ...] = Field(
        default=(), description='The genotypes of a positive HPV test, such as "16", "18/45" or "other".'
    )
    grade: Grade | None = Field(default=None, description="For cytology, VIA, colposcopy or a biopsy.")
    method: TreatmentMethod | None = Field(default=None, description="For a treatment.")
    finding: ExaminationFinding | None = Field(default=None, description="For an examination.")
    remark: str = ""

    @property
    def is_abnormal(self) -> bool:
        """Whether it is a positive test, or an examination that found a suspected cancer."""
        return self.result == "positive" or self.finding == "suspected_cancer"

    def get_details(self) -> dict[str, Any]:
        """Return the non-empty values of `DETAIL_FIELDS`."""
        return {name: value for name in DETAIL_FIELDS if (value := getattr(self, name))}

    def to_result(self, reported_on: datetime.date, entry_order: int = 0) -> ScreeningResult:
        """Convert to the type that the rules take. `reported_on` bounds a partial or unknown date."""
        return ScreeningResult(
            self.kind,
            self.result or (None if self.kind in KINDS_WITHOUT_RESULT else "unknown"),
            self.date,
            reported_on,
            types=self.types,
            grade=self.grade,
            method=self.method,
            finding=self.finding,
            remark=self.remark,
            entry_order=entry_order,
        )


def infer_positive_result(fields: ResultFields) -> None:
    """Set an omitted `result` to positive if `fields` has a grade or a genotype."""
    if fields.result is None and fields.kind not in KINDS_WITHOUT_RESULT and (fields.grade or fields.types):
        fields.result = "positive"


def normalize_result_fields(fields: ResultFields, *, requires_result: bool = True) -> None:
    """Normalize `types` and `remark` in place. Raise `ValidationError` for a field that contradicts another."""
    fields.types = normalize_types(fields.types)
    fields.remark = normalize_line(fields.remark)
    result = fields.result
    if result is None and not requires_result and fields.kind not in KINDS_WITHOUT_RESULT:
        result = "unknown"
    try:
        validate_result(fields.kind, result, remark=fields.remark, **fields.get_details())
    except InvalidResultError as error:
        context = {"error": ValueError(_(_MESSAGE_BY_FIELD[error.field]))}
        raise ValidationError.from_exception_data(
            "result", [{"type": "value_error", "loc": (error.field,), "input": None, "ctx": context}]
        ) from None
