"""Request forms for checks, patients, results and corrections."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, create_model, field_validator, model_validator

from cervirisk.clinic.domain.ages import compute_earliest_birth_date
from cervirisk.clinic.domain.details import MAX_OTHER_PHONES, ClosedReason, PatientDetails, Phone
from cervirisk.clinic.domain.fields import (
    BirthDate,
    Form,
    NonEmptyLine,
    PastExactDate,
    PastPartialDate,
    RecordId,
    SingleLine,
)
from cervirisk.clinic.domain.results import ResultFields, infer_positive_result, normalize_result_fields
from cervirisk.clinic.i18n.language import _
from cervirisk.vocabulary.questionnaire import RISK_FACTORS, QuestionnaireItem
from cervirisk.vocabulary.results import ReportedKind, Symptom

type ConflictChoice = Literal["ask", "keep_both", "replace"]

MAX_HISTORY_LENGTH = 100
MAIN_QUESTIONS = (
    "age",
    "partners",
    "first_intercourse",
    "pregnancies",
    "smokes",
    "hormonal_contraceptives",
    "iud",
    "stds",
    "hiv",
)
"""A risk estimate requires answers to at least half of these items."""
_FOLLOW_UP_QUESTIONS = ("smokes_years", "hormonal_contraceptives_years", "iud_years", "stds_number")
_DIAGNOSIS_QUESTIONS = ("dx_hpv", "dx_cin", "dx_cancer")
ASKED_ITEMS = tuple(
    item for item in RISK_FACTORS if item.name in MAIN_QUESTIONS + _FOLLOW_UP_QUESTIONS + _DIAGNOSIS_QUESTIONS
)
"""The items that the app displays. The API accepts every risk factor."""


def _build_answer_field(item: QuestionnaireItem) -> Any:
    """Return the type and the field definition of `item`, as `create_model` takes them."""
    if item.kind == "yes_no":
        return bool | None, Field(None, description=item.wording)
    step = 1 if item.kind == "count" else None
    number_type = Annotated[float, Field(strict=True, ge=item.low, le=item.high, multiple_of=step)]
    if item.name == "age":
        return number_type, Field(description=item.wording)
    return number_type | None, Field(None, description=item.wording)


if TYPE_CHECKING:
    Answers = Form
else:
    Answers = create_model(
        "Answers",
        __base__=Form,
        __doc__="Omit a skipped question, or send null.",
        **{item.name: _build_answer_field(item) for item in RISK_FACTORS},
    )


class EarlierTest(ResultFields, Form):
    """A self-reported test or treatment. A treatment has no result."""

    kind: ReportedKind
    date: PastPartialDate | None = Field(None, description="A day, a month, a year, or null if unknown.")

    @model_validator(mode="after")
    def _validate_result(self) -> Self:
        infer_positive_result(self)
        normalize_result_fields(self, requires_result=False)  # she may not remember the result
        return self


class CheckForm(Form):
    """One woman's answers and screening history. Only `answers.age` is required."""

    answers: Answers = Field(
        examples=[{"age": 34, "partners": 2, "pregnancies": 1, "smokes": False, "hiv": False}]
    )
    symptoms: list[Symptom] = Field(default_factory=list, max_length=20)
    has_cervix: bool | None = None
    pregnant: bool | None = None
    in_cancer_care: bool | None = None
    history: list[EarlierTest] = Field(default_factory=list, max_length=MAX_HISTORY_LENGTH)

    @field_validator("history")
    @classmethod
    def _validate_history_dates(cls, history: list[EarlierTest], info: ValidationInfo) -> list[EarlierTest]:
        if not history or "answers" not in info.data:
            return history
        earliest_birth_date = compute_earliest_birth_date(info.data["answers"].age, date.today())
        for index, test in enumerate(history):
            if test.date and test.date.ends_before(earliest_birth_date):
                context = {"error": ValueError(_("That date is before she was born."))}
                raise ValidationError.from_exception_data(
                    "history",
                    [{"type": "value_error", "loc": (index, "date"), "input": None, "ctx": context}],
                )
        return history

    def get_answers(self) -> dict[str, float]:
        """Return the non-null answers, with yes as 1.0 and no as 0.0."""
        return {name: float(value) for name, value in vars(self.answers).items() if value is not None}


class Person(Form):
    """A patient's identifying details."""

    name: NonEmptyLine
    birth_date: BirthDate | None = Field(default=None, description="A day, a month or a year.")
    birth_date_estimated: bool = False
    number: SingleLine = Field(default="", description="The clinic's own record number. One woman has it.")
    phone: SingleLine = Field(default="", description="The phone to try first.")
    phone_note: SingleLine = Field(default="", description="Whose phone it is.")
    other_phones: list[Phone] = Field(default_factory=list, max_length=MAX_OTHER_PHONES)
    address: SingleLine = Field(default="", description="Her address or village.")
    closed: bool = Field(default=False, description="She is excluded from all lists.")
    closed_reason: ClosedReason | None = Field(default=None, description="A reason implies `closed`.")

    @model_validator(mode="after")
    def _apply_closed_reason(self) -> Self:
        if self.closed_reason:
            self.closed = True
        return self

    def to_details(self) -> PatientDetails:
        return PatientDetails.model_validate(vars(self))


class MatchQuery(Person):
    """What is known of a woman so far. The beginning of a name is enough."""

    age: float | None = Field(default=None, gt=0, le=120)


class TypedDetails(Form):
    """The details that were typed for a woman who turns out to be registered."""

    typed: Person
    accept: list[Literal["name", "birth_date", "number", "phone", "address"]] | None = Field(
        default=None,
        max_length=5,
        description="The differing fields to replace. If it is omitted, a difference is an error that lists them.",
    )


class PatientReference(Form):
    patient_id: RecordId


class NewResult(ResultFields, Form):
    """A test, a treatment, or a clinician's examination for symptoms or an earlier diagnosis."""

    date: PastExactDate
    in_clinic_time: bool = Field(
        default=False,
        description="`date` is in the clinic's time zone. Otherwise yesterday may be the sender's today.",
    )
    on_conflict: ConflictChoice = Field(
        default="keep_both",
        description="If the test has the opposite result on that day: respond with 409, keep both, or withdraw it.",
    )

    @model_validator(mode="after")
    def _validate_result(self) -> Self:
        infer_positive_result(self)
        normalize_result_fields(self)
        return self


class NewAssessment(CheckForm):
    """A check to be stored. Staff send `patient_id`, or `patient` to register a new patient with it.

    With both, `patient` fills the blanks of her record.
    """

    patient_id: RecordId | None = None
    patient: Person | None = None
    not_a_duplicate: bool = Field(
        default=False, description="Register the patient even if a similar patient exists."
    )
    replaces_history: bool = Field(
        default=False, description="For a woman's own check: do not add the `history` of her last check."
    )


class NewPatient(Person):
    """A patient to be registered without an assessment, so `birth_date` is required."""

    birth_date: BirthDate
    not_a_duplicate: bool = False


class Amendment(Form):
    """A correction. It conflicts if another user has changed one of its fields since `was` was read."""

    was: dict[str, str | bool | list[str] | list[dict[str, str]] | None] = Field(max_length=20)
    now: dict[str, str | bool | list[str] | list[dict[str, str]] | None] = Field(max_length=20)
    why: SingleLine = ""
