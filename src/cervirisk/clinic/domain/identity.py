"""Compares two women's identities: certainly the same, possibly the same, or different.

Each field adds a weight in bits, as in Fellegi and Sunter's model. The weights decide only whether a person is asked.
Certainty is decided by rules, since no sum of weak evidence may join two records.
"""

from datetime import date
from enum import Enum
from math import log2
from typing import TYPE_CHECKING, NamedTuple

from rapidfuzz.distance import OSA

from cervirisk.clinic.domain.ages import SIMILAR_AGE_DAYS, estimate_birth_date, is_exact_birth_date
from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.identifiers import (
    compute_phone_keys,
    has_same_digit_groups,
    is_same_phone,
    normalize_record_number,
    split_digit_groups,
)
from cervirisk.clinic.domain.names import (
    NameAgreement,
    compare_names,
    encode_name,
    has_conflicting_accents,
    has_conflicting_order,
    split_name,
)

if TYPE_CHECKING:
    from cervirisk.clinic.domain.forms import Person


class Identity(NamedTuple):
    """A woman's details, normalized for matching. A patient has one for each record merged into hers."""

    patient_id: str
    name: str
    name_key: str
    name_codes: tuple[str, ...]
    number: str
    number_key: str
    phone_keys: tuple[str, ...]
    birth_date: str | None
    is_birth_exact: bool
    birth_ordinal: int
    """The proleptic Gregorian ordinal of her known or estimated birth date, or 0 if she has neither."""
    address_codes: tuple[str, ...]


class BirthAgreement(Enum):
    SAME_DAY = "same_day"
    SAME_AGE = "same_age"
    """Within a year, and at least one date is approximate."""
    SIMILAR_AGE = "similar_age"
    TYPO = "typo"
    NEARBY_DAY = "nearby_day"
    DISTANT = "distant"
    UNKNOWN = "unknown"


class Frequencies(NamedTuple):
    """How common an identity's values are in the register. A common value is weaker evidence."""

    peer_count: float = 1
    """The women of a similar name and age."""
    namesake_count: int = 1
    """The different birth dates that are known for this name."""
    phone_holder_count: int = 1
    register_size: int = 1


class Candidate(NamedTuple):
    """A patient who is, or may be, the woman in question."""

    patient_id: str
    is_certain: bool
    score: float
    reasons: tuple[str, ...]
    """The fields that agree: name, similar_name, birth_date, age, phone, number and address."""


_NAME_WEIGHTS = {
    NameAgreement.EQUAL: 0,
    NameAgreement.VARIANT: -1,
    NameAgreement.TYPO: -2,
    NameAgreement.DISTANT: -5,
    NameAgreement.PARTIAL: -13,
    NameAgreement.NONE: -18,
}
_BIRTH_WEIGHTS = {
    BirthAgreement.SAME_DAY: 10,
    BirthAgreement.SAME_AGE: 3,
    BirthAgreement.SIMILAR_AGE: 2,
    BirthAgreement.TYPO: 2,
    BirthAgreement.UNKNOWN: 0,
    BirthAgreement.NEARBY_DAY: -2,
    BirthAgreement.DISTANT: -6,
}
_SAME_PHONE_WEIGHT = 10
_OTHER_PHONE_WEIGHT = -2
_SAME_ADDRESS_WEIGHT = 3
_OTHER_ADDRESS_WEIGHT = -3
_OTHER_NUMBER_WEIGHT = -3
_SMALL_REGISTER_SIZE = 5000
_SMALL_REGISTER_WEIGHT = 2
"""Chance namesakes are rare in a small register, so an agreeing name means more there."""
_MAX_SMALL_REGISTER_NAMESAKES = 10
_SIMILAR_AGES = (BirthAgreement.SAME_DAY, BirthAgreement.SAME_AGE, BirthAgreement.SIMILAR_AGE)


def create_identity(
    patient_id: str,
    name: str,
    number: str,
    phones: list[str],
    birth_date: str | None,
    is_estimated: bool,
    born: date | None,
    address: str,
) -> Identity:
    """Normalize a woman's details. `born` is an estimate from her age, which applies without a `birth_date`."""
    words = split_name(name)
    born = estimate_birth_date(birth_date) if birth_date else born
    return Identity(
        patient_id,
        name,
        " ".join(sorted(words)) or name,
        encode_name(words or [name]),
        number,
        normalize_record_number(number) if number else "",
        tuple(key for phone in phones if phone for key in compute_phone_keys(phone)),
        birth_date,
        is_exact_birth_date(birth_date, is_estimated=is_estimated),
        born.toordinal() if born else 0,
        encode_name(split_name(address)) if address else (),
    )


def build_identity(
    details: PatientDetails | Person, born: date | None = None, patient_id: str = ""
) -> Identity:
    """Return the identity of `details`. `born` is an estimate from her age, which applies without a birth date."""
    phones = [details.phone, *(phone.number for phone in details.other_phones)]
    return create_identity(
        patient_id,
        details.name,
        details.number,
        phones,
        details.birth_date,
        details.birth_date_estimated,
        born,
        details.address,
    )


def compare_births(identity: Identity, other: Identity) -> BirthAgreement:
    if not identity.birth_ordinal or not other.birth_ordinal:
        return BirthAgreement.UNKNOWN
    gap_days = abs(identity.birth_ordinal - other.birth_ordinal)
    if not (identity.is_birth_exact and other.is_birth_exact):
        if gap_days > SIMILAR_AGE_DAYS:
            return BirthAgreement.DISTANT
        return BirthAgreement.SAME_AGE if gap_days <= 366 else BirthAgreement.SIMILAR_AGE
    if gap_days == 0:
        return BirthAgreement.SAME_DAY
    text, other_text = identity.birth_date or "", other.birth_date or ""
    if OSA.distance(text, other_text, score_cutoff=1) == 1 or swap_day_and_month(text) == other_text:
        return BirthAgreement.TYPO
    return BirthAgreement.NEARBY_DAY if gap_days <= SIMILAR_AGE_DAYS else BirthAgreement.DISTANT


def swap_day_and_month(birth_date: str) -> str:
    return f"{birth_date[:4]}-{birth_date[8:]}-{birth_date[5:7]}"


def compare_identities(
    identity: Identity, other: Identity, frequencies: Frequencies, *, trust_numbers: bool = False
) -> Candidate | None:
    """Return `other` as a candidate for `identity`, or None if they are different women.

    With `trust_numbers`, different record numbers are enough to tell apart namesakes of one age.
    """
    if identity.name_key == other.name_key:
        name = NameAgreement.EQUAL
    else:
        name = compare_names(identity.name_codes, other.name_codes)
    birth = compare_births(identity, other)
    is_same_birth_date = identity.birth_date is not None and identity.birth_date == other.birth_date
    # Each of these is None if either side is blank.
    is_same_number = has_same_phone = is_same_address = None
    score: float = _NAME_WEIGHTS[name] + _BIRTH_WEIGHTS[birth]
    if identity.number_key and other.number_key:
        is_same_number = identity.number_key == other.number_key and has_same_digit_groups(
            identity.number, other.number
        )
        if not is_same_number:
            score += _OTHER_NUMBER_WEIGHT
    if identity.phone_keys and other.phone_keys:
        has_same_phone = any(is_same_phone(a, b) for a in identity.phone_keys for b in other.phone_keys)
        score += (
            _SAME_PHONE_WEIGHT - log2(frequencies.phone_holder_count)
            if has_same_phone
            else _OTHER_PHONE_WEIGHT
        )
    if identity.address_codes and other.address_codes:
        is_same_address = compare_names(identity.address_codes, other.address_codes) >= NameAgreement.TYPO
        if not has_same_phone:  # a household shares both, so the address would count it twice
            score += _SAME_ADDRESS_WEIGHT if is_same_address else _OTHER_ADDRESS_WEIGHT
    is_corroborated = has_same_phone or is_same_address or birth is BirthAgreement.SAME_DAY
    if trust_numbers and is_same_number is False and not is_corroborated:
        return None
    is_small_register = frequencies.register_size <= _SMALL_REGISTER_SIZE
    if name >= NameAgreement.DISTANT:
        score -= log2(frequencies.peer_count)
    if name >= NameAgreement.TYPO and is_small_register:
        score += _SMALL_REGISTER_WEIGHT
    if is_same_number:
        score = max(score, 0) + 20
    elif score < 0 and not (has_same_phone and is_same_birth_date):
        return None

    if is_same_number:
        is_certain = birth in _SIMILAR_AGES and _is_name_confirmed(identity, other, name, birth)
    elif is_same_number is None and name is NameAgreement.EQUAL and is_same_birth_date:
        is_rare = frequencies.namesake_count <= (_MAX_SMALL_REGISTER_NAMESAKES if is_small_register else 1)
        if birth is BirthAgreement.SAME_DAY:
            is_uncontradicted = has_same_phone is None and is_same_address is not False
            is_certain = bool(has_same_phone) or (is_rare and is_uncontradicted)
        else:
            is_certain = bool(has_same_phone) and is_rare
        is_certain = is_certain and not has_conflicting_order(identity.name, other.name)
    else:
        is_certain = False
    agreements = {
        "name": name is NameAgreement.EQUAL,
        "similar_name": NameAgreement.DISTANT <= name < NameAgreement.EQUAL,
        "birth_date": is_same_birth_date,
        "age": not is_same_birth_date and birth in _SIMILAR_AGES,
        "phone": has_same_phone,
        "number": is_same_number,
        "address": is_same_address,
    }
    return Candidate(
        other.patient_id,
        is_certain and not has_conflicting_accents(identity.name, other.name),
        score,
        tuple(reason for reason, agrees in agreements.items() if agrees),
    )


def _is_name_confirmed(
    identity: Identity, other: Identity, name: NameAgreement, birth: BirthAgreement
) -> bool:
    """Return whether the names rule out that a shared record number is a typing error."""
    if name is NameAgreement.EQUAL:
        return True
    if identity.name == identity.number or other.name == other.number:  # a register without names
        return birth is BirthAgreement.SAME_DAY or split_digit_groups(identity.number) == split_digit_groups(
            other.number
        )
    shorter, longer = sorted((set(identity.name_key.split()), set(other.name_key.split())), key=len)
    return birth is BirthAgreement.SAME_DAY and len(shorter) > 1 and shorter < longer
