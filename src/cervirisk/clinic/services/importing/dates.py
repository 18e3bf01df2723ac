"""Turn a register's date cells into days. An ambiguous or implausible date is a question, never a guess."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

import polars as pl

from cervirisk.clinic.domain.names import normalize_digits
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing.calendars import CALENDARS, convert_date, expand_year
from cervirisk.clinic.services.importing.issues import IssueLog
from cervirisk.errors import quote_text
from cervirisk.tables.dates import split_dates
from cervirisk.tables.mapping import ColumnSpec, DateOrder

DATE_ORDER_BY_NAME: dict[str, DateOrder] = {"day-first": "dmy", "month-first": "mdy"}
_MAX_YEARS_AGO = 40
_MAX_YEARS_AGO_OF_SHORT_YEAR = 25
_MIN_MAJORITY_RATIO = 2
_PARTIAL_DATE_PATTERN = re.compile(
    r"(?:(?:~|ca?|circa|about|app?rox|est|vers)\.? ?)?(?:(\d\d?)[-/.])?(\d{4})(?:[-/.](\d\d?))?(?: ?\?)?"
)
_UTC_PATTERN = re.compile(r"(\d{4}-\d\d-\d\d[ t]\d\d:\d\d[\d:.]*) ?(?:z|utc|\+00:?(?:00)?)")
_DATE_CELL_PATTERN = re.compile(r"\d{4}-\d\d-\d\d 00:00:00|\d{5}")
"""How the table reader renders a spreadsheet's date cell, with or without its format."""

type DateParts = tuple[int, int, int]


class DateReading(NamedTuple):
    """What one spelling means. With `problem`, it is a question if it has `alternatives`."""

    value: date | str | None
    """Text for a birth date that is only a year or a month."""
    problem: str | None = None
    alternatives: tuple[date, ...] = ()


def _split_spellings(spellings: list[str], order: DateOrder) -> dict[str, DateParts]:
    parts = split_dates(pl.Series(map(normalize_digits, spellings), dtype=pl.String), order).iter_rows()
    return {text: row for text, row in zip(spellings, parts, strict=True) if None not in row}


class DateReader:
    """Reads the distinct `spellings` of each date column. Creating it asks the questions about the whole file."""

    def __init__(
        self,
        spellings: dict[str, list[str]],
        specs: list[ColumnSpec],
        log: IssueLog,
        today: date,
        time_zone: tzinfo | None,
        *,
        has_ethiopic_names: bool,
    ) -> None:
        self._spellings, self._log, self._today, self._time_zone = spellings, log, today, time_zone
        self._parts = {
            order: _split_spellings(list({text for texts in spellings.values() for text in texts}), order)
            for order in DATE_ORDER_BY_NAME.values()
        }
        self.specs = {spec.column: spec for spec in specs}
        self.decided_fields: dict[str, str] = {}
        """The fields of every date column's spec that a decision has set."""
        self._utc_decision: str | None = ""
        self._settle_order()
        self._settle_calendar(has_ethiopic_names=has_ethiopic_names)

    def _fill_specs(self, **fields: str) -> None:
        defaults = ColumnSpec.from_record({"column": "", **fields})
        self.specs = {column: spec.fill_unstated(defaults) for column, spec in self.specs.items()}

    def _infer_order(self, spellings: list[str]) -> DateOrder | None:
        """Return the order that a clear majority of the unambiguous `spellings` have."""
        day_first, month_first = self._parts["dmy"], self._parts["mdy"]
        pairs = [day_first[text][1:] for text in spellings if day_first.get(text) != month_first.get(text)]
        # Ethiopia has a 13th month, of at most 6 days.
        max_month = 13 if any(spec.calendar == "ethiopian" for spec in self.specs.values()) else 12
        day_first_count = sum(second <= max_month < first for second, first in pairs)
        month_first_count = sum(first <= max_month < second for second, first in pairs)
        if max(day_first_count, month_first_count) < max(
            _MIN_MAJORITY_RATIO * min(day_first_count, month_first_count), 1
        ):
            return None
        return "dmy" if day_first_count > month_first_count else "mdy"

    def _settle_order(self) -> None:
        ambiguous = [
            text
            for column, spec in self.specs.items()
            for text in self._spellings[column]
            if not spec.date_order and self._parts["dmy"].get(text) != self._parts["mdy"].get(text)
        ]
        if not ambiguous:
            return
        if not (order := self._infer_order([text for texts in self._spellings.values() for text in texts])):
            problem = _(
                "The file does not show whether the day or the month comes first. Choose the date order."
            )
            choices = {"day-first": _("Day first"), "month-first": _("Month first")}
            decision = self._log.ask_about_file(
                "dates.order", f"{quote_text(ambiguous[0])}: {problem}", choices
            )
            if not decision:
                return
            order = self.decided_fields["date_order"] = DATE_ORDER_BY_NAME[decision]
        self._fill_specs(date_order=order)

    def _settle_calendar(self, *, has_ethiopic_names: bool) -> None:
        events = [
            parts
            for column, spec in self.specs.items()
            for text in self._spellings[column][:200]
            if not spec.calendar and spec.name != "birth_date" and (parts := self._get_parts(text, spec))
        ]

        def is_plausible(calendar: str) -> bool:
            return 2 * sum(self._is_plausible(parts, calendar) for parts in events) > len(events)

        if not events or (is_plausible("gregorian") and not has_ethiopic_names):
            return
        calendars = [name for name in CALENDARS[1:] if is_plausible(name)]
        if not calendars or (len(events) == 1 and events[0][0] < 100 and "nepali" not in calendars):
            return
        labels = get_calendar_labels()
        example = "/".join(map(str, reversed(events[0])))
        choices = {
            name: f"{labels[name]}: {self._convert(events[0], name) or '?'}"
            for name in ("gregorian", *calendars)
        }
        problem = _(
            "Dates such as {date} may be in another calendar. Choose the calendar.",
            date=example,
        )
        if decision := self._log.ask_about_file("dates.calendar", problem, choices):
            self.decided_fields["calendar"] = decision
            self._fill_specs(calendar=decision)

    def _get_parts(self, text: str, spec: ColumnSpec) -> DateParts | None:
        if spec.date_order == "ymd" and "ymd" not in self._parts:
            self._parts["ymd"] = _split_spellings(list(self._parts["dmy"]), "ymd")
        return self._parts[spec.date_order or "dmy"].get(text)

    def _convert(self, parts: DateParts, calendar: str) -> date | None:
        return convert_date(expand_year(parts[0], calendar, self._today), parts[1], parts[2], calendar)

    def _is_plausible(self, parts: DateParts, calendar: str) -> bool:
        day = self._convert(parts, calendar)
        max_years_ago = _MAX_YEARS_AGO_OF_SHORT_YEAR if parts[0] < 100 else _MAX_YEARS_AGO
        return day is not None and self._today.year - max_years_ago <= day.year and day <= self._today

    def read_column(self, column: str) -> dict[str, DateReading]:
        """Return the reading of each spelling in `column`."""
        spec, spellings = self.specs[column], self._spellings[column]
        is_swapped = self._ask_if_swapped(spec)
        has_open_question = any(
            issue.id in ("dates.order", "dates.calendar") for issue in self._log.file_issues
        )
        readings = {}
        for text in spellings:
            parts = self._get_parts(text, spec)
            if parts and is_swapped and _DATE_CELL_PATTERN.fullmatch(text):
                parts = (parts[0], parts[2], parts[1])
            if parts and has_open_question:
                readings[text] = DateReading(None)
            else:
                readings[text] = (
                    self._read_parts(text, parts, spec) if parts else self._read_period(text, spec)
                )
        return readings

    def _ask_if_swapped(self, spec: ColumnSpec) -> bool:
        """A spreadsheet with the other date order converts the days up to 12, swapped, and leaves the rest as text."""
        spellings, day_first = self._spellings[spec.column], self._parts["dmy"]
        cells = [
            day_first[text] for text in spellings if _DATE_CELL_PATTERN.fullmatch(text) and text in day_first
        ]
        swappable = [parts for parts in cells if parts[1] != parts[2]]
        has_text_dates = any(day_first.get(text) != self._parts["mdy"].get(text) for text in spellings)
        if not swappable or not has_text_dates or any(parts[2] > 12 for parts in cells):
            return False
        year, month, day = swappable[0]
        kept, swapped = f"{year}-{month:02}-{day:02}", f"{year}-{day:02}-{month:02}"
        problem = _(
            "Some dates are text and others are date cells, in which Excel may have swapped day and month."
        )
        choices = {
            "keep": _("Keep them: {date}", date=kept),
            "swap": _("Swap day and month: {date}", date=swapped),
        }
        return self._log.ask_about_file(f"{spec.name}.cells", problem, choices, spec.column) == "swap"

    def _read_period(self, text: str, spec: ColumnSpec) -> DateReading:
        """Read a birth date that is a year or a month. Any other text is a problem."""
        match = _PARTIAL_DATE_PATTERN.fullmatch(normalize_digits(text))
        if match and spec.name == "birth_date":
            month = match[1] or match[3]
            middle = convert_date(int(match[2]), int(month or 6), 15, spec.calendar or "gregorian")
            if middle and 1900 < middle.year < self._today.year:
                return DateReading(middle.isoformat()[: 7 if month else 4])
        return DateReading(None, _("Write a whole date, such as 2024-03-31."))

    def _read_parts(self, text: str, parts: DateParts, spec: ColumnSpec) -> DateReading:
        calendar = spec.calendar or "gregorian"
        day = self._convert(parts, calendar)
        if day and (utc_match := _UTC_PATTERN.fullmatch(text)):
            with suppress(ValueError, OverflowError):
                day = self._convert_utc(datetime.fromisoformat(utc_match[1].upper()).replace(tzinfo=UTC))
        is_birth_date = spec.name == "birth_date"
        if (
            day
            and day.year > 1900
            and day <= self._today
            and (is_birth_date or self._is_plausible(parts, calendar))
        ):
            return DateReading(day)
        other_parts = [
            self._get_parts(text, replace(spec, date_order=order)) for order in ("dmy", "mdy", "ymd")
        ]
        alternatives = [
            other_day
            for other in other_parts
            if other
            and (other_day := self._convert(other, calendar))
            and other_day.year > 1900
            and other_day <= self._today
            if other == parts or self._is_plausible(other, calendar) or (is_birth_date and other[0] > 100)
        ]
        if not alternatives:
            is_in_calendar = day is not None
            problem = _("The date must be after 1900, and not in the future.")
            return DateReading(None, problem if is_in_calendar else _("That is not a date in the calendar."))
        if day:
            problem = _("This would be {date}, which is unlikely. Choose the date.", date=day.isoformat())
        else:
            problem = _("Its day and month are not in the order of the other dates. Choose the date.")
        return DateReading(None, problem, tuple(dict.fromkeys(alternatives)))

    def _convert_utc(self, moment: datetime) -> date:
        """Return the clinic's day. A round time late in the day may be the next midnight of an unknown zone."""
        if moment.time() == time():
            return moment.date()
        local_day = moment.astimezone(self._time_zone).date()
        is_round = not (moment.minute % 15 or moment.second or moment.microsecond)
        zone_offset = moment.astimezone(self._time_zone).utcoffset()
        if (
            local_day != moment.date()
            or not is_round
            or moment.hour < 10
            or (self._time_zone and zone_offset)
        ):
            return local_day
        next_day = moment.date() + timedelta(days=1)
        if self._utc_decision == "":
            problem = _(
                "Times such as {time} are in UTC, and may be midnight of the next day here. "
                "Choose the day, or set the clinic's time zone.",
                time=moment.strftime("%Y-%m-%d %H:%M"),
            )
            choices = {"next-day": next_day.isoformat(), "same-day": local_day.isoformat()}
            self._utc_decision = self._log.ask_about_file("dates.utc", problem, choices)
        return next_day if self._utc_decision == "next-day" else local_day


def get_calendar_labels() -> dict[str, str]:
    return {
        "gregorian": _("Gregorian"),
        "ethiopian": _("Ethiopian"),
        "nepali": _("Nepali (Bikram Sambat)"),
        "buddhist": _("Buddhist"),
    }
