"""One parsed row of a register, and the validation that spans its cells."""

from dataclasses import dataclass, field
from datetime import date
from hashlib import blake2b
from typing import Any

from cervirisk.clinic.domain.ages import (
    compute_age,
    compute_latest_birth_date,
    estimate_birth_date,
    is_age_consistent,
)
from cervirisk.clinic.domain.details import ClosedReason, PatientDetails, Phone, build_phone_fields
from cervirisk.clinic.domain.identifiers import normalize_record_number
from cervirisk.clinic.domain.identity import Identity, create_identity
from cervirisk.clinic.i18n.language import _
from cervirisk.vocabulary.questionnaire import ITEMS
from cervirisk.vocabulary.register import SYMPTOM_ALIASES
from cervirisk.vocabulary.results import ScreeningResult, Symptom


def _compute_digest(*values: Any) -> str:
    """Hash `values`. The digests are stored, encrypted, so their format must not change."""
    return blake2b("\0".join(map(str, values)).encode(), digest_size=8).hexdigest()


@dataclass(slots=True, eq=False)
class RegisterRow:
    row_number: int
    name: str
    number: str
    phones: list[str]
    address: str
    birth_date: str | None
    is_birth_date_estimated: bool
    closed_reason: ClosedReason | None
    day: date | None
    answers: dict[str, float]
    flags: dict[str, bool]
    results: list[ScreeningResult]
    remark: str
    """The remarks that belong to none of `results`."""
    origin: str = field(init=False)
    """The digest of who the row is about."""
    content: str = field(init=False)
    """The digest of what the row says about her."""

    def __post_init__(self) -> None:
        birth = self.birth_date or self.answers["age"]
        number_key = normalize_record_number(self.number)
        self.origin = _compute_digest(self.name.casefold(), number_key, birth, self.address, *self.phones)
        self.content = _compute_digest(
            self.day,
            self.closed_reason,
            self.remark,
            sorted(pair for pair in self.answers.items() if pair[0] != "age"),
            sorted(self.flags.items()),
            *(
                (result.kind, str(result.date), result.result, result.details, result.remark)
                for result in self.results
            ),
        )

    def set_variant(self, index: int) -> None:
        """Distinguish this row from `index` earlier ones that differ from it only in columns that are not read."""
        self.origin = _compute_digest(self.origin, index)

    @property
    def key(self) -> str:
        return self.origin + self.content

    @property
    def symptoms(self) -> list[Symptom]:
        if not self.flags:
            return []
        symptoms = [symptom for symptom in SYMPTOM_ALIASES if self.flags.get(symptom)]
        return symptoms or (["other"] if self.flags.get("symptoms") else [])

    @property
    def has_answers(self) -> bool:
        return bool(self.flags) or len(self.answers) > 1

    def build_details(self) -> PatientDetails:
        phones = (
            build_phone_fields([Phone(number=number) for number in self.phones])
            if len(self.phones) > 1
            else {"phone": "".join(self.phones)}
        )
        return PatientDetails(
            name=self.name,
            birth_date=self.birth_date,
            birth_date_estimated=self.is_birth_date_estimated,
            number=self.number,
            address=self.address,
            **phones,
        )

    def build_identity(self, today: date) -> Identity:
        born = None if self.birth_date else compute_latest_birth_date(self.answers["age"], self.day or today)
        return create_identity(
            "",
            self.name,
            self.number,
            self.phones,
            self.birth_date,
            self.is_birth_date_estimated,
            born,
            self.address,
        )

    def describe_person(self) -> dict[str, Any]:
        return self.build_details().model_dump(mode="json") | {"age": int(self.answers["age"])}


def compute_age_at_visit(
    stated_age: float | None, birth_date: str | None, day: date | None, today: date
) -> float:
    born = estimate_birth_date(birth_date) if birth_date else None
    age = compute_age(born, day or today) if born else stated_age
    if age is None or not ITEMS["age"].low <= age <= ITEMS["age"].high:
        raise ValueError(_("She needs a date of birth or an age, from 10 to 110 years."))
    if stated_age is not None and born and day and not is_age_consistent(stated_age, born, day):
        raise ValueError(_("Her age does not match her date of birth."))
    if day and age + today.year - day.year > ITEMS["age"].high + 1:
        raise ValueError(_("She would be over 110 years old today. Check her age and the date."))
    return float(age if stated_age is None or not day else stated_age)


def validate_referral(row: RegisterRow) -> None:
    """Raise ValueError if `row`, which says that she was referred, has nothing that keeps her on the lists."""
    if not row.symptoms and not any(
        result.result == "positive" or result.indicates_cancer for result in row.results
    ):
        raise ValueError(
            _("She was referred, but the row has no positive result or symptom. Add the reason.")
        )
