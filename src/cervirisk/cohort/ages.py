"""Derivation of the age at a visit from a birth date and the visit's date."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cervirisk.errors import format_names
from cervirisk.tables.applying import parse_column
from cervirisk.tables.dates import detect_date_order
from cervirisk.tables.mapping import ColumnSpec, Question
from cervirisk.tables.table import Table
from cervirisk.vocabulary.aliases import get_item_name
from cervirisk.vocabulary.names import split_words

AGE = "age"
_BIRTH_PATTERN = re.compile(
    r"\b(dob|born|birth\w*|bdate|bday|dateofbirth|nac|nacimiento|naissance|ddn|nasc|nascimento)\b"
)
_OTHER_BIRTH_PATTERN = re.compile(
    r"\b(first|last|child\w*|baby|infant|partner|husband|mother|weight|place|control)\b"
)
_DATE_PATTERN = re.compile(r"\b(date|dt|dob|fecha|data|born)\b|date$")
_LATER_DATE_PATTERN = re.compile(
    r"\b(exit|end|last|next|death|died|dod|censor\w*|follow\w*|fu|event|outcome|export\w*|due|salida|fin|sortie"
    r"|previous|prior|lmp|art|vaccin\w*|marri\w*|diagnos\w*|treat\w*)\b"
)
_VISIT_PATTERN = re.compile(
    r"visit|sampl|screen|test|exam|enrol|entry|baseline|collect|consult|muestra|^(date|fecha|data)$"
)


def _get_phrase(name: str) -> str:
    return " ".join(split_words(name))


def is_date_name(name: str) -> bool:
    """Return whether `name` says that its column holds dates."""
    return bool(_DATE_PATTERN.search(_get_phrase(name)))


def is_birth_date_name(name: str) -> bool:
    """Return whether `name` is a conventional name for the patient's own date of birth."""
    return bool(_BIRTH_PATTERN.search(_get_phrase(name))) and not _OTHER_BIRTH_PATTERN.search(
        _get_phrase(name)
    )


def has_age_column(names: Sequence[str]) -> bool:
    """Return whether one of `names` is the age."""
    return any(get_item_name(name) == AGE for name in names)


def select_age_dates(table: Table, date_specs: Sequence[ColumnSpec]) -> tuple[ColumnSpec, ColumnSpec] | None:
    """Return the specs of the birth date and of the visit's date, or None if either is absent.

    Of several dates that could be the visit's, the earliest is chosen: a later one may depend on the outcome.
    """
    births = [spec for spec in date_specs if spec.role == "birth_date"]
    births = births or [spec for spec in date_specs if spec.role is None and is_birth_date_name(spec.column)]
    candidates = [
        spec
        for spec in date_specs
        if spec.role is None
        and not _BIRTH_PATTERN.search(_get_phrase(spec.column))
        and not _LATER_DATE_PATTERN.search(_get_phrase(spec.column))
        and spec not in births
    ]
    visits = [spec for spec in date_specs if spec.role == "date"]
    visits = (
        visits
        or [spec for spec in candidates if _VISIT_PATTERN.search(_get_phrase(spec.column))]
        or candidates
    )
    if not births or not visits:
        return None
    # One column's order of day and month settles the other's.
    all_dates = pl.concat([table.cells[spec.column].cast(pl.String) for spec in date_specs])
    table_order = (
        detect_date_order(all_dates) if any(spec.date_order is None for spec in date_specs) else None
    )

    def get_mean_day(spec: ColumnSpec) -> float:
        days = _parse_dates(table, replace(spec, date_order=spec.date_order or "dmy")).cast(pl.Int32)
        return float(days.to_frame().mean().item() or 0)

    birth, visit = births[0], min(visits, key=get_mean_day)
    return (
        replace(birth, role="birth_date", date_order=birth.date_order or table_order),
        replace(visit, role="date", date_order=visit.date_order or table_order),
    )


def ask_date_order(specs: Sequence[ColumnSpec]) -> Question | None:
    """Return a question if the order of day and month is unknown in one of `specs`."""
    names = tuple(spec.column for spec in specs if spec.date_order is None)
    if not names:
        return None
    return Question(
        "ambiguous-dates",
        names,
        f"The dates in {format_names(names)} may have the day first or the month first, which changes the ages.",
        "Give --mapping a file in which their date_order is dmy or mdy.",
        field="date_order",
    )


def compute_ages(table: Table, birth_spec: ColumnSpec, visit_spec: ColumnSpec) -> pl.Series:
    """Return the age in completed years, or null if a date is missing or invalid."""
    birth, visit = pl.col("birth"), pl.col("visit")
    dates = pl.DataFrame({"birth": _parse_dates(table, birth_spec), "visit": _parse_dates(table, visit_spec)})
    birthday_ahead = (visit.dt.month().cast(pl.Int32) * 32 + visit.dt.day()) < (
        birth.dt.month().cast(pl.Int32) * 32 + birth.dt.day()
    )
    age = visit.dt.year() - birth.dt.year() - birthday_ahead.cast(pl.Int32)
    # A two-digit year of birth that falls after the visit is in the previous century.
    has_short_year = ~table.cells[birth_spec.column].cast(pl.String).str.contains(r"\d{4}")
    corrected_age = pl.when(age >= 0).then(age).when(has_short_year).then(age + 100)
    return dates.select(corrected_age.cast(pl.Float64).alias(AGE)).to_series()


def _parse_dates(table: Table, spec: ColumnSpec) -> pl.Series:
    return parse_column(table.cells[spec.column], replace(spec, type="date"), table.decimal_mark).columns[0]
