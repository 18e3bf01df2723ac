"""Conversion of dates in other calendars to Gregorian ones."""

from datetime import date
from typing import Literal, get_args

type Calendar = Literal["gregorian", "ethiopian", "nepali", "buddhist"]

CALENDARS: tuple[str, ...] = get_args(Calendar.__value__)
_YEARS_AHEAD = {"gregorian": 0, "ethiopian": -7, "nepali": 57, "buddhist": 543}
"""The most by which a calendar's year exceeds the Gregorian year."""
_COPTIC_YEARS_BEHIND_ETHIOPIAN = 276  # The two calendars differ in nothing else.


def expand_year(year: int, calendar: str, today: date) -> int:
    """Return `year`, or for a two-digit year the latest such year that is not in the future."""
    current_year = today.year + _YEARS_AHEAD[calendar]
    return current_year - (current_year - year) % 100 if year < 100 else year


def convert_date(year: int, month: int, day: int, calendar: str) -> date | None:
    """Return the Gregorian date, or None if `calendar` has no such day.

    >>> str(convert_date(2019, 3, 21, "ethiopian")), str(convert_date(2569, 11, 30, "buddhist"))
    ('2026-11-30', '2026-11-30')
    """
    try:
        if calendar == "ethiopian":
            from convertdate import coptic

            coptic_date = (year - _COPTIC_YEARS_BEHIND_ETHIOPIAN, month, day)
            gregorian_date = coptic.to_gregorian(*coptic_date)
            # The library accepts any month and day, so only a round trip validates them.
            return date(*gregorian_date) if coptic.from_gregorian(*gregorian_date) == coptic_date else None
        if calendar == "nepali":
            import nepali_datetime

            return nepali_datetime.date(year, month, day).to_datetime_date()
        return date(year - _YEARS_AHEAD[calendar], month, day)
    except ValueError, OverflowError:
        return None
