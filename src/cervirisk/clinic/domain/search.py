"""Queries that find rows in a table of `PatientSummary` rows, by typed text or by likeness to an identity."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

import polars as pl
from babel.dates import get_month_names

from cervirisk.clinic.domain.ages import SIMILAR_AGE_DAYS
from cervirisk.clinic.domain.identifiers import MIN_PHONE_DIGITS, compute_phone_keys, normalize_record_number
from cervirisk.clinic.domain.identity import Identity
from cervirisk.clinic.domain.names import (
    build_typo_pattern,
    encode_word,
    normalize_digits,
    remove_vowels,
    split_name,
)

_MAX_CANDIDATE_ROWS = 300
"""For each kind of evidence. A value that more patients share identifies none of them."""
_MAX_SEARCH_WORDS = 8
_MIN_LONG_CODE_LENGTH = 5
_MONTH_NAME_LOCALES = ("en", "es", "fr", "pt")
_DATE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"\b(\d{1,4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,4})\b",
        r"\b(\d{1,2})(?:st|nd|rd|th|er)?[-/. ]*(?:de |of )?([^\W\d]{3,})[-/., ]*(?:de |del )?(\d{2,4})\b",
        r"\b([^\W\d]{3,})[. ]+(\d{1,2})(?:st|nd|rd|th)?[, ]+(\d{2,4})\b",
        r"\b(\d{2})(\d{2})(\d{4})\b",
        r"\b(\d{4})(\d{2})(\d{2})\b",
    )
]


def search_summaries(summaries: pl.DataFrame, text: str) -> pl.DataFrame:
    """Return the rows that `text` finds, with a column `search_rank` that is 0 for an exact match and higher otherwise.

    `text` is a record number, a phone, or a name and a birth date, either of which may be omitted.
    """
    text = normalize_digits(text)
    identified = _select_by_number(summaries, normalize_record_number(text))
    if not any(map(str.isalpha, text)):
        identified = pl.concat([identified, _select_by_phone(summaries, compute_phone_keys(text))]).unique(
            "id"
        )
    matches = [identified.with_columns(search_rank=pl.lit(0, pl.Int32))]
    birth_dates, name = parse_birth_dates(text)
    if birth_dates:
        periods = [birth_date[:length] for birth_date in birth_dates for length in (4, 7, 10)]
        summaries = summaries.filter(pl.col("birth_date").is_in(periods))
    if words := split_name(name)[:_MAX_SEARCH_WORDS]:
        matches.append(_search_words(summaries, words, is_identified=not matches[0].is_empty()))
    elif birth_dates:
        matches.append(
            summaries.with_columns(search_rank=(~pl.col("birth_date").is_in(birth_dates)).cast(pl.Int32))
        )
    if identified.is_empty():
        return matches[-1]
    return pl.concat(matches).unique("id", keep="first")


def _filter_in_steps(summaries: pl.DataFrame, conditions: list[pl.Expr]) -> pl.DataFrame:
    """Evaluate each condition only on the rows that the earlier ones leave, copying only the columns read."""
    columns = {name for condition in conditions for name in condition.meta.root_names()}
    rows = summaries.select(sorted(columns)).with_row_index()
    for condition in conditions:
        rows = rows.filter(condition)
    return summaries[rows["index"]]


def _search_words(summaries: pl.DataFrame, words: list[str], *, is_identified: bool) -> pl.DataFrame:
    """Find each word as a prefix or a near spelling. Looser spellings count only if nothing else is found."""
    for is_loose in (False,) if is_identified else (False, True):
        longest_first = sorted(
            words, key=len, reverse=True
        )  # the longest word usually leaves the fewest rows
        matches = _filter_in_steps(
            summaries, [_match_word(word, is_loose=is_loose) for word in longest_first]
        )
        if not matches.is_empty():
            break
    rank = pl.sum_horizontal(~_match_prefix(word) for word in words)
    return matches.with_columns(search_rank=rank.cast(pl.Int32))


def _match_word(word: str, *, is_loose: bool = False) -> pl.Expr:
    return _match_prefix(word) | _match_spelling(word, is_loose=is_loose)


def _match_prefix(word: str) -> pl.Expr:
    is_match = pl.col("name_key").str.contains(f" {word}", literal=True)
    if len(word) == 4 and word.isdigit():
        is_match |= pl.col("birth_date").str.starts_with(word).fill_null(False)
    return is_match


def _match_spelling(word: str, *, is_loose: bool) -> pl.Expr:
    code = encode_word(word)
    if not (code.isascii() and code.isalpha()):
        return pl.lit(False)
    pattern = build_typo_pattern(code) if is_loose or len(code) >= _MIN_LONG_CODE_LENGTH else code
    if is_loose and len(consonants := remove_vowels(code)) > 2:
        pattern += "|" + "[aeiouh]*".join(["", *consonants, ""])
    return pl.col("sound_key").str.contains(f" (?:{pattern}) ")


def _select_by_number(summaries: pl.DataFrame, number_key: str) -> pl.DataFrame:
    if not number_key:
        return summaries.clear()
    return summaries.filter(pl.col("number_key").str.contains(f" {number_key} ", literal=True))


def _select_by_phone(summaries: pl.DataFrame, phone_keys: tuple[str, ...]) -> pl.DataFrame:
    """Select as `is_same_phone` does: either key ends with the other."""
    if not phone_keys:
        return summaries.clear()
    column = pl.col("phone_key")
    has_last_digits = column.str.contains("|".join(f"{key[-MIN_PHONE_DIGITS:]} " for key in phone_keys))
    endings = [f"{key} " for key in phone_keys]
    endings += [f" {key[-length:]} " for key in phone_keys for length in range(MIN_PHONE_DIGITS, len(key))]
    return summaries.filter(has_last_digits).filter(column.str.contains_any(endings))


def select_candidate_rows(summaries: pl.DataFrame, identity: Identity) -> pl.DataFrame:
    """Return the rows that `IdentityMatcher` needs in order to match `identity`."""
    selections = [
        _select_by_number(summaries, identity.number_key),
        _select_by_phone(summaries, identity.phone_keys),
        summaries.filter(pl.col("name_key") == f" {identity.name_key} "),
    ]
    if identity.birth_ordinal:
        born, margin = date.fromordinal(identity.birth_ordinal), timedelta(days=SIMILAR_AGE_DAYS)
        word_count = pl.sum_horizontal(
            pl.col("sound_key").str.contains(f" {build_typo_pattern(code)} ") for code in identity.name_codes
        )
        is_same_day = (pl.col("born") == born) & pl.lit(identity.is_birth_exact)
        conditions = [
            pl.col("born").is_between(born - margin, born + margin),
            (word_count >= min(2, len(identity.name_codes))) | is_same_day,
        ]
        peers = _filter_in_steps(summaries, conditions)
        selections.append(peers.top_k(_MAX_CANDIDATE_ROWS, by=word_count + is_same_day))
    return pl.concat(rows.head(_MAX_CANDIDATE_ROWS) for rows in selections).unique("id")


def select_namesakes(summaries: pl.DataFrame, name: str) -> pl.DataFrame:
    """Return the rows that `name` may denote, the closest first. It may be incomplete, or have an extra word."""
    words = split_name(name)[:_MAX_SEARCH_WORDS]
    if not words:
        return summaries.clear()
    word_count = pl.sum_horizontal(map(_match_word, words))
    prefix_count = pl.sum_horizontal(map(_match_prefix, words))
    longest_first = sorted(words, key=len, reverse=True)
    if len(words) <= 2:
        conditions = list(map(_match_word, longest_first))
    else:
        conditions = [pl.any_horizontal(map(_match_word, longest_first[:2])), word_count >= len(words) - 1]
    matches = _filter_in_steps(summaries, conditions)
    order = [word_count, prefix_count, pl.col("last_contact")]
    return matches.top_k(_MAX_CANDIDATE_ROWS, by=order).sort(order, descending=True)


@cache
def _get_month_numbers() -> dict[str, int]:
    """Return the number of each month by every beginning of its name that has at least three letters."""
    names = [
        ("".join(split_name(name)), number)
        for locale in _MONTH_NAME_LOCALES
        for number, name in get_month_names(locale=locale).items()
    ]
    return {name[:length]: number for name, number in names for length in range(3, len(name) + 1)}


def parse_birth_dates(text: str) -> tuple[list[str], str]:
    """Return every reading of the first date in `text` in ISO 8601, and the rest of `text`.

    >>> parse_birth_dates("Ana 4/5/1984")
    (['1984-04-05', '1984-05-04'], 'Ana ')
    """
    for pattern in _DATE_PATTERNS:
        for match in pattern.finditer(text):
            if birth_dates := _list_readings(*match.groups()):
                return birth_dates, text[: match.start()] + text[match.end() :]
    return [], text


def _list_readings(first: str, second: str, third: str) -> list[str]:
    if len(first) == 4 and first.isdigit():
        orders = [(first, second, third)]
    else:
        orders = [(third, second, first), (third, first, second)]
    readings = set()
    for year, month, day in orders:
        month_number = (
            int(month) if month.isdigit() else _get_month_numbers().get("".join(split_name(month)), 0)
        )
        for century in ("19", "20") if len(year) == 2 else ("",):
            with suppress(ValueError):
                if (reading := date(int(century + year), month_number, int(day))).year >= 1900:
                    readings.add(reading.isoformat())
    return sorted(readings)
