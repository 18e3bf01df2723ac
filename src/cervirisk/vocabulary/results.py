"""Tests, treatments, their results, and symptoms."""

import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from cervirisk.vocabulary.dates import PartialDate

ReportedKind = Literal[
    "hpv", "via", "cytology", "dual_stain", "schiller", "colposcopy", "biopsy", "unknown", "treatment"
]
"""The kinds that a woman can report in her own history. "unknown" is a test that she cannot name."""
ResultKind = Literal[ReportedKind, "examination"]
ResultValue = Literal["positive", "negative", "inadequate", "pending", "unknown"]
CytologyGrade = Literal["asc_us", "lsil", "asc_h", "agc", "hsil", "ais", "cancer"]
ColposcopyGrade = Literal["low", "high", "suspected_cancer"]
BiopsyGrade = Literal["cin1", "cin2", "cin3", "ais", "cancer"]
Grade = Literal[CytologyGrade, ColposcopyGrade, BiopsyGrade]
TreatmentMethod = Literal["cryotherapy", "thermal_ablation", "excision", "hysterectomy", "other"]
ExaminationFinding = Literal["normal", "other_condition", "suspected_cancer"]
"""With "other_condition", she was treated for something other than precancer."""
Symptom = Literal[
    "bleeding_after_sex",
    "bleeding_between_periods",
    "bleeding_after_menopause",
    "unusual_discharge",
    "pelvic_pain",
    "weight_loss",
    "other",
]

REPORTED_KINDS: tuple[ReportedKind, ...] = get_args(ReportedKind)
RESULT_KINDS: tuple[ResultKind, ...] = get_args(ResultKind)
RESULT_VALUES: tuple[ResultValue, ...] = get_args(ResultValue)
SYMPTOMS: tuple[Symptom, ...] = get_args(Symptom)
TREATMENT_METHODS: tuple[TreatmentMethod, ...] = get_args(TreatmentMethod)
EXAMINATION_FINDINGS: tuple[ExaminationFinding, ...] = get_args(ExaminationFinding)
GRADES: dict[str, tuple[Grade, ...]] = {
    "cytology": get_args(CytologyGrade),
    "via": ("suspected_cancer",),
    "colposcopy": get_args(ColposcopyGrade),
    "biopsy": get_args(BiopsyGrade),
}
"""The grades of each kind that has any, in ascending severity."""
CANCER_GRADES = ("suspected_cancer", "cancer")
LOW_GRADES = ("asc_us", "lsil", "low", "cin1")
HIGH_RISK_TYPES = ("16", "18", "31", "33", "35", "39", "45", "51", "52", "56", "58", "59", "66", "68")
HPV_TYPES = ("16", "18", "18/45", *HIGH_RISK_TYPES[2:], "other")
"""The choices that a form offers. Any type number, or group of numbers joined by "/", is valid."""
MAX_TYPE_COUNT = 40
MAX_REMARK_LENGTH = 500
SCREENING_TESTS = ("hpv", "via", "cytology")
KINDS_WITHOUT_RESULT = ("treatment", "examination")
EARLIEST_DATE = datetime.date(1900, 1, 1)
"""The lower bound of an undated result."""
_TYPE_PATTERN = re.compile(r"other|[1-9][0-9]?(/[1-9][0-9]?){0,13}")


class InvalidResultError(ValueError):
    """The value of `field` is invalid, or does not apply to the result's kind."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True, slots=True)
class ScreeningResult:
    """A test, a treatment or an examination, with its result."""

    kind: ResultKind
    result: ResultValue | None
    date: PartialDate | None
    reported_on: datetime.date
    """The day on which it was entered, which is the upper bound of a partial or unknown `date`."""
    _: KW_ONLY
    types: tuple[str, ...] = ()
    """The genotypes of a positive HPV test. "18/45" is an assay's pooled channel, and "other" excludes 16 and 18."""
    grade: Grade | None = None
    method: TreatmentMethod | None = None
    finding: ExaminationFinding | None = None
    remark: str = ""
    entry_order: int = 0
    """Increases with each entry in one patient's record, whatever any clock says. 0 if it is unknown."""

    @property
    def details(self) -> tuple[tuple[str, ...], str, str, str]:
        """The fields that distinguish two results of the same kind, value and date, as a sortable key."""
        types = normalize_types(self.types) if self.types else ()
        return types, self.grade or "", self.method or "", self.finding or ""

    @property
    def indicates_cancer(self) -> bool:
        """Whether cancer is suspected or confirmed."""
        return self.grade in CANCER_GRADES or self.finding == "suspected_cancer"

    @property
    def is_high_grade(self) -> bool:
        return self.grade is not None and self.grade not in LOW_GRADES

    @property
    def is_dated(self) -> bool:
        return self.date is not None

    @property
    def earliest(self) -> datetime.date:
        """The first day on which it can have taken place."""
        return self.date.first_day if self.date else EARLIEST_DATE

    @property
    def latest(self) -> datetime.date:
        """The last day on which it can have taken place."""
        if self.date is None:
            return self.reported_on
        return self.date.exact_day or max(self.date.first_day, min(self.date.last_day, self.reported_on))


def normalize_types(types: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct `types` in numeric order, with "other" last.

    >>> normalize_types(["other", "18/45", "6", "16", "16"])
    ('6', '16', '18/45', 'other')
    """
    return tuple(sorted(set(types), key=lambda name: (name.partition("/")[0].zfill(2), name)))


def validate_result(
    kind: ResultKind,
    result: ResultValue | None,
    *,
    types: Sequence[str] = (),
    grade: str | None = None,
    method: str | None = None,
    finding: str | None = None,
    remark: str = "",
) -> None:
    """Raise `InvalidResultError` unless the fields are consistent with `kind` and with each other.

    >>> validate_result("biopsy", "positive", grade="cin3")
    >>> validate_result("via", "positive", grade="cin3")
    Traceback (most recent call last):
    cervirisk.vocabulary.results.InvalidResultError: grade of kind 'via' must be one of suspected_cancer; got 'cin3'.
    """
    has_result = kind not in KINDS_WITHOUT_RESULT
    if has_result and result is None:
        raise InvalidResultError("result", f"kind {kind!r} needs a result.")
    choices_by_field: dict[str, tuple[str | None, Sequence[str]]] = {
        "result": (result, RESULT_VALUES if has_result else ()),
        "grade": (grade, GRADES.get(kind, ())),
        "method": (method, TREATMENT_METHODS if kind == "treatment" else ()),
        "finding": (finding, EXAMINATION_FINDINGS if kind == "examination" else ()),
    }
    for field, (value, choices) in choices_by_field.items():
        if value is not None and value not in choices:
            expected = f"one of {', '.join(choices)}" if choices else "omitted"
            raise InvalidResultError(field, f"{field} of kind {kind!r} must be {expected}; got {value!r}.")
    if grade and result != "positive":
        raise InvalidResultError("grade", f"grade needs result 'positive'; got {result!r}.")
    if types and (kind, result) != ("hpv", "positive"):
        raise InvalidResultError("types", f"types need a positive HPV test; got {kind!r}, {result!r}.")
    if len(types) > MAX_TYPE_COUNT:
        raise InvalidResultError(
            "types", f"types must have at most {MAX_TYPE_COUNT} items; got {len(types)}."
        )
    for name in types:
        if not _TYPE_PATTERN.fullmatch(name):
            raise InvalidResultError(
                "types", f"types must be like '16', '18/45' or 'other'; got {name[:40]!r}."
            )
    if len(remark) > MAX_REMARK_LENGTH:
        raise InvalidResultError(
            "remark", f"remark must have at most {MAX_REMARK_LENGTH} characters; got {len(remark)}."
        )
