"""Conversions between an age and a birth date, either of which may be the only one known."""

from datetime import date, timedelta
from functools import lru_cache

from cervirisk.vocabulary.dates import PartialDate, add_months

SIMILAR_AGE_DAYS = 731
"""Birth dates this close may belong to one patient, if either is derived from an age."""
_AGE_TOLERANCE_YEARS = 2
_DAY_TEXT_LENGTH = len("YYYY-MM-DD")


def estimate_birth_date(birth_date: str) -> date:
    """Return the day that `birth_date` gives, or the middle of its month or year."""
    if len(birth_date) == _DAY_TEXT_LENGTH:
        return date.fromisoformat(birth_date)
    first_day, last_day = get_birth_range(birth_date)
    return first_day + (last_day - first_day) // 2


def get_birth_range(birth_date: str) -> tuple[date, date]:
    """Return the first and last days of `birth_date`, which is a day, a month or a year."""
    period = PartialDate.parse(birth_date)
    return period.first_day, period.last_day


def is_exact_birth_date(birth_date: str | None, *, is_estimated: bool) -> bool:
    """Return whether `birth_date` is known to the day. Registers write 1 January when only the year is."""
    if birth_date is None or is_estimated:
        return False
    return len(birth_date) == _DAY_TEXT_LENGTH and not birth_date.endswith("-01-01")


def compute_age(birth_date: date, day: date) -> int:
    """Return the age on `day`, in completed years."""
    is_before_birthday = (day.month, day.day) < (birth_date.month, birth_date.day)
    return day.year - birth_date.year - int(is_before_birthday)


def compute_earliest_birth_date(age: float, day: date) -> date:
    """Return the lower bound of the birth date of a patient who is `age` years old on `day`."""
    return add_months(day, -12 * (int(age) + 1))


@lru_cache(maxsize=4096)
def compute_latest_birth_date(age: float, day: date) -> date:
    """Return the upper bound of the birth date of a patient who is `age` years old on `day`."""
    return add_months(day, -12 * int(age)) - timedelta(days=int(age % 1 * 365))


def is_age_consistent(age: float, birth_date: date, day: date) -> bool:
    """Return whether `age`, as reported on `day`, is within two years of the age implied by `birth_date`."""
    return abs((day - birth_date).days / 365.25 - age) <= _AGE_TOLERANCE_YEARS
