"""Dates that are known to the day, the month or the year."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache, total_ordering
from typing import Self

_ISO_PATTERN = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")
_CACHE_SIZE = 16_384
"""Records repeat the same few thousand dates, so instances and their derived values are shared."""


@lru_cache(maxsize=_CACHE_SIZE)
def add_months(day: date, months: int) -> date:
    """Return `day` shifted by `months`, clamped to the last day of the resulting month.

    >>> add_months(date(2024, 2, 29), 12)
    datetime.date(2025, 2, 28)
    """
    year, month_index = divmod(day.year * 12 + day.month - 1 + months, 12)
    last_day = monthrange(year, month_index + 1)[1] if day.day > 28 else day.day
    return date(year, month_index + 1, min(day.day, last_day))


@total_ordering
@dataclass(frozen=True)
class PartialDate:
    """A year, a month or a day. Instances sort as their ISO 8601 text does.

    >>> month = PartialDate.parse("2024-02")
    >>> str(month), month.last_day, month.exact_day
    ('2024-02', datetime.date(2024, 2, 29), None)
    """

    year: int
    month: int | None = None
    day: int | None = None

    @classmethod
    @lru_cache(maxsize=_CACHE_SIZE)
    def parse(cls, text: str) -> Self:
        """Parse YYYY, YYYY-MM or YYYY-MM-DD. Raise ValueError for other text, or a date that does not exist."""
        if not (match := _ISO_PATTERN.fullmatch(text)):
            raise ValueError(f"date must be YYYY, YYYY-MM or YYYY-MM-DD; got {text!r}.")
        year, month, day = match.groups()
        date(int(year), int(month or 1), int(day or 1))
        return cls(int(year), int(month) if month else None, int(day) if day else None)

    @classmethod
    @lru_cache(maxsize=_CACHE_SIZE)
    def from_date(cls, day: date) -> Self:
        return cls(day.year, day.month, day.day)

    @cached_property
    def first_day(self) -> date:
        return date(self.year, self.month or 1, self.day or 1)

    @cached_property
    def last_day(self) -> date:
        month = self.month or 12
        return date(self.year, month, self.day or monthrange(self.year, month)[1])

    @cached_property
    def exact_day(self) -> date | None:
        """The date if it is known to the day, else None."""
        return self.first_day if self.day else None

    def ends_before(self, day: date) -> bool:
        """Return whether the whole period precedes `day`."""
        return self.last_day < day

    def __lt__(self, other: PartialDate) -> bool:
        return (self.year, self.month or 0, self.day or 0) < (other.year, other.month or 0, other.day or 0)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return "-".join([f"{self.year:04}", *(f"{part:02}" for part in (self.month, self.day) if part)])
