"""A patient's identifying details, and what newly typed details add to them."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.ages import SIMILAR_AGE_DAYS, estimate_birth_date, is_exact_birth_date
from cervirisk.clinic.domain.fields import Form, NonEmptyLine, SingleLine
from cervirisk.clinic.domain.identifiers import (
    compute_phone_keys,
    is_same_number,
    is_same_phone,
    normalize_record_number,
)
from cervirisk.clinic.domain.names import has_conflicting_accents, normalize_name

MAX_OTHER_PHONES = 20

type ClosedReason = Literal["died", "moved", "transferred", "declined"]


class Phone(Form):
    number: NonEmptyLine
    note: SingleLine = Field(default="", description="Whose phone it is.")


class PatientDetails(BaseModel):
    """A patient's identifying details, as stored."""

    name: str
    birth_date: str | None = Field(default=None, description="A day, a month or a year.")
    birth_date_estimated: bool = False
    number: str = ""
    phone: str = ""
    phone_note: str = ""
    other_phones: list[Phone] = Field(default_factory=list)
    address: str = ""
    closed: bool = False
    closed_reason: ClosedReason | None = None

    def get_phones(self) -> list[Phone]:
        """Return all her phones, the preferred one first."""
        first = [Phone.model_construct(number=self.phone, note=self.phone_note)] if self.phone else []
        return first + self.other_phones

    @property
    def has_exact_birth_date(self) -> bool:
        return is_exact_birth_date(self.birth_date, is_estimated=self.birth_date_estimated)


def compare_details(stored: PatientDetails, typed: PatientDetails) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the field values with which `typed` fills the blanks of `stored`, and those that contradict it.

    A new phone is added to her others. It is also a contradiction of `phone`, since it may be her preferred one now.
    """
    fills: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    if normalize_name(typed.name) != normalize_name(stored.name) or has_conflicting_accents(
        typed.name, stored.name
    ):
        changes["name"] = typed.name
    if normalize_record_number(typed.number) and not is_same_number(typed.number, stored.number):
        (changes if normalize_record_number(stored.number) else fills)["number"] = typed.number
    if typed.address and normalize_name(typed.address) != normalize_name(stored.address):
        (changes if stored.address else fills)["address"] = typed.address
    if typed.birth_date and typed.birth_date != stored.birth_date:
        if not stored.birth_date or _refines_birth_date(typed, stored):
            fills |= {"birth_date": typed.birth_date, "birth_date_estimated": typed.birth_date_estimated}
        elif not _refines_birth_date(stored, typed):
            changes["birth_date"] = typed.birth_date
    phones = _combine_phones(stored.get_phones(), typed.get_phones())
    if phones != stored.get_phones():
        fills |= build_phone_fields(phones)
    if typed.phone and stored.phone and not any(_is_listed(typed.phone, old) for old in stored.get_phones()):
        changes["phone"] = typed.phone
    return {name: value for name, value in fills.items() if value != getattr(stored, name)}, changes


def build_phone_fields(phones: list[Phone]) -> dict[str, Any]:
    """Return the fields of `PatientDetails` that hold `phones`."""
    number, note = (phones[0].number, phones[0].note) if phones else ("", "")
    return {"phone": number, "phone_note": note, "other_phones": phones[1 : MAX_OTHER_PHONES + 1]}


def _refines_birth_date(precise: PatientDetails, vague: PatientDetails) -> bool:
    """Return whether `precise` gives a day or month for the approximate birth date of `vague`."""
    if not precise.birth_date or not vague.birth_date or vague.has_exact_birth_date:
        return False
    if precise.birth_date.startswith(vague.birth_date):
        return True
    if not precise.has_exact_birth_date:
        return False
    if vague.birth_date_estimated:
        gap = estimate_birth_date(precise.birth_date) - estimate_birth_date(vague.birth_date)
        return abs(gap.days) <= SIMILAR_AGE_DAYS
    return vague.birth_date == f"{precise.birth_date[:4]}-01-01"


def _is_listed(number: str, phone: Phone) -> bool:
    keys, listed_keys = compute_phone_keys(number), compute_phone_keys(phone.number)
    if not keys:
        return number == phone.number
    return all(any(is_same_phone(key, listed_key) for listed_key in listed_keys) for key in keys)


def _combine_phones(phones: list[Phone], new_phones: list[Phone]) -> list[Phone]:
    combined = list(phones)
    for new_phone in new_phones:
        index = next((i for i, phone in enumerate(combined) if _is_listed(new_phone.number, phone)), None)
        if index is None:
            combined.append(new_phone)
        elif not combined[index].note:
            combined[index] = combined[index].model_copy(update={"note": new_phone.note})
    return combined
