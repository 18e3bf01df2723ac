"""Parsing of dates. The order of day and month is never guessed."""

import polars as pl

from cervirisk.tables.mapping import DateOrder
from cervirisk.tables.spellings import MONTH_PREFIXES
from cervirisk.tables.text import normalize_text

COMPACT_DATE_PATTERN = r"^(19\d\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
_YEAR_FIRST_PATTERN = r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[ t].*)?$"
_NUMERIC_PATTERN = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})(?:[ t].*)?$"
_DAY_FIRST_NAME_PATTERN = r"^(\d{1,2})[- /]?(\p{L}{3,})\.?[- /,]*(\d{4}|\d{2})(?:[ t].*)?$"
_MONTH_FIRST_NAME_PATTERN = r"^(\p{L}{3,})\.? (\d{1,2}),? (\d{4})(?:[ t].*)?$"
_FILLER_PATTERN = r"^\p{L}+,? (\d\d? \p{L}|\p{L}{3,} )|\b(?:de|del|of) "
"""A leading weekday, and the particles in "1 de junio de 2024"."""
_SERIAL_PATTERN = r"^(\d{5})(?:\.\d+)?$"
_SERIAL_EPOCH = pl.date(1899, 12, 30)


def detect_date_order(cells: pl.Series) -> DateOrder | None:
    """Return the order of the dates in `cells`, or None if day and month could be either way round."""
    text = normalize_text(cells.unique())
    first, second = (
        text.str.extract(_NUMERIC_PATTERN, group).cast(pl.Int32, strict=False) for group in (1, 2)
    )
    if not first.count():
        return "ymd"
    is_day_first, is_month_first = (first > 12).any(), (second > 12).any()
    if is_day_first == is_month_first:
        return None
    return "dmy" if is_day_first else "mdy"


def split_dates(cells: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    """Return the year, month and day of each cell, as written: no calendar or century is assumed."""
    text = pl.col("text")

    def extract_parts(
        pattern: str, groups: tuple[int, int, int], *, has_month_name: bool = False
    ) -> list[pl.Expr]:
        year, month, day = (text.str.extract(pattern, group) for group in groups)
        if has_month_name:
            month = pl.coalesce(
                pl.when(month.str.contains(f"^({'|'.join(prefixes)})")).then(number)
                for number, prefixes in enumerate(MONTH_PREFIXES, start=1)
            )
        return [part.cast(pl.Int32, strict=False) for part in (year, month, day)]

    serial = _SERIAL_EPOCH + pl.duration(days=text.str.extract(_SERIAL_PATTERN).cast(pl.Int32, strict=False))
    readings = [
        extract_parts(_YEAR_FIRST_PATTERN, (1, 2, 3)),
        extract_parts(COMPACT_DATE_PATTERN, (1, 2, 3)),
        extract_parts(_DAY_FIRST_NAME_PATTERN, (3, 2, 1), has_month_name=True),
        extract_parts(_MONTH_FIRST_NAME_PATTERN, (3, 1, 2), has_month_name=True),
        [serial.dt.year(), serial.dt.month(), serial.dt.day()],
    ]
    if order:
        groups_by_order = {"dmy": (3, 2, 1), "mdy": (3, 1, 2), "ymd": (1, 2, 3)}
        readings.append(extract_parts(_NUMERIC_PATTERN, groups_by_order[order]))
    parts = zip(("year", "month", "day"), zip(*readings, strict=True), strict=True)
    return (
        normalize_text(cells)
        .str.replace_all(_FILLER_PATTERN, "${1}")
        .str.replace(r"(\d)(st|nd|rd|th|er)\b", "${1}")
        .str.replace(r"^(\d+)[-/. ]+(\d\d?)[-/. ]+(\d+)\.?( |$)", "${1}/${2}/${3}${4}")
        .str.replace(r"^(\d{4})[-/. ]+(\p{L}{3,})\.?[-/. ]+(\d\d?)\b", "${3} ${2} ${1}")
        .to_frame("text")
        .select(pl.coalesce(options).alias(name) for name, options in parts)
    )


def parse_dates(cells: pl.Series, order: DateOrder | None) -> pl.Series:
    """Parse `cells` as Gregorian dates, with null for other text. A two-digit year is from 1969 to 2068."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.date()
    spellings = cells.cast(pl.Float64 if cells.dtype.is_float() else pl.String)
    distinct_spellings = spellings.unique()
    year = pl.col("year")
    full_year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    iso_text = pl.format("{}-{}-{}", full_year, "month", "day")
    dates = split_dates(distinct_spellings, order).select(iso_text.str.to_date("%Y-%m-%d", strict=False))
    return spellings.replace_strict(distinct_spellings, dates.to_series(), return_dtype=pl.Date)
