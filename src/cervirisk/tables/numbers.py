"""Parsing of cells as numbers, and detection of decimal marks and missing-value codes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from cervirisk.tables.spellings import (
    BOOLEAN_LETTER_PAIRS,
    MISSING_WORDS,
    NO_WORDS,
    NONE_WORD,
    YES_WORDS,
)
from cervirisk.tables.text import (
    SPELLING_SAMPLE_SIZE,
    SpellingSampler,
    get_distinct_spellings,
    normalize_text,
    sample_spellings,
)
from cervirisk.tables.value_lists import are_value_lists

AMBIGUOUS_NUMBER_PATTERN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
"""Matches "1,234", in which the comma is a thousands mark or a decimal mark depending on the locale."""
NO_DECIMAL_MARK = ""
_NUMBER_PATTERN_BY_DECIMAL_MARK = {
    decimal_mark: rf"^[-+]?(\d+|[1-9]\d{{0,2}}([{thousands_mark} ']\d{{3}})+)?(\{decimal_mark}\d*)?(e[-+]?\d+)?$"
    for decimal_mark, thousands_mark in ((".", ","), (",", "."))
}
_IGNORED_UNIT_PATTERN = r"(\d) ?(%|y|yrs?|years?|años?)$"
_MAX_MAGNITUDE = 1e30
_SAS_ZERO_RANGE = (5.39e-79, 5.41e-79)
"""Some readers of SAS transport files decode 0 as the smallest IBM floating-point number, 16 ** -65."""


@dataclass(frozen=True)
class ParsedNumbers:
    """A column parsed as numbers."""

    values: np.ndarray
    """NaN for missing and for invalid cells."""
    invalid_indices: np.ndarray
    """The indices of the cells that are neither numbers nor missing values."""


def detect_decimal_mark(cells: Iterable[str], separator: str = ",") -> str | None:
    """Return the decimal mark of a sample of `cells`: "." or ",", or None if the sample is ambiguous.

    Without evidence of either, return `NO_DECIMAL_MARK`: "1.234" is then parsed literally, and "1,234"
    is invalid.
    """
    stripped_cells = {cell.strip() for cell in cells if "," in cell or "." in cell}
    candidates = [text for text in stripped_cells if len(text) > 1]
    unambiguous = [text for text in candidates if not re.match(AMBIGUOUS_NUMBER_PATTERN, text)]
    marks = [
        mark
        for mark, pattern in _NUMBER_PATTERN_BY_DECIMAL_MARK.items()
        if any(re.match(pattern, text) for text in unambiguous)
    ]
    if marks:
        return marks[0] if len(marks) == 1 else None
    # Spreadsheets separate cells with semicolons in locales whose decimal mark is the comma.
    if separator == ";" or any("," in text for text in candidates):
        return None
    return NO_DECIMAL_MARK


def detect_table_decimal_mark(columns: Iterable[Iterable[str | None]], separator: str = ",") -> str | None:
    """Apply `detect_decimal_mark` to a sample of a table, except its columns of lists such as "16,18"."""
    spellings_by_column = [{cell.strip().lower() for cell in cells if cell} for cells in columns]
    evidence = (
        cell
        for spellings in spellings_by_column
        if not (any("," in cell for cell in spellings) and are_value_lists(spellings))
        for cell in spellings
    )
    return detect_decimal_mark(evidence, separator)


def is_ambiguous_number(cell: object) -> bool:
    """Return whether the only mark in `cell` could be a decimal mark or a thousands mark."""
    return bool(re.match(AMBIGUOUS_NUMBER_PATTERN, str(cell).strip()))


def parse_numbers(
    cells: pl.Series, decimal_mark: str | None, spelling_sampler: SpellingSampler | None = None
) -> ParsedNumbers:
    """Parse `cells` as numbers in any supported spelling, with yes as 1 and no as 0."""
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_days(fractional=True)
    is_text = not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null))
    if is_text:
        cells = cells.cast(pl.String)
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    if is_text:
        _parse_remaining_cells(cells, values, decimal_mark, spelling_sampler)
    invalid_indices = np.flatnonzero(np.abs(values) > _MAX_MAGNITUDE)
    values[invalid_indices] = np.nan
    values[(values > _SAS_ZERO_RANGE[0]) & (values < _SAS_ZERO_RANGE[1])] = 0
    return ParsedNumbers(values, invalid_indices)


def _parse_remaining_cells(
    cells: pl.Series, values: np.ndarray, decimal_mark: str | None, spelling_sampler: SpellingSampler | None
) -> None:
    """Overwrite, in place, the `values` of the cells that a cast to float rejects or may misread."""
    needs_parsing = np.isnan(values) & cells.is_not_null().to_numpy()
    if decimal_mark not in (".", NO_DECIMAL_MARK):
        needs_parsing |= cells.str.contains(AMBIGUOUS_NUMBER_PATTERN).fill_null(False).to_numpy()
    indices = np.flatnonzero(needs_parsing)
    if not len(indices):
        return
    remaining_cells = cells.gather(indices)
    spellings = get_distinct_spellings(remaining_cells, spelling_sampler)
    if all(spelling in MISSING_WORDS for spelling in spellings.head(len(MISSING_WORDS) + 1)):
        return
    numbers = _parse_spellings(spellings, spelling_sampler or partial(sample_spellings, cells), decimal_mark)
    values[indices] = remaining_cells.replace_strict(spellings, numbers).to_numpy()


def _parse_spellings(
    spellings: pl.Series, spelling_sampler: SpellingSampler, decimal_mark: str | None
) -> pl.Series:
    """Return the number for each spelling: NaN for a missing value, and infinity for an invalid one."""
    text = pl.col("text")
    normalized = normalize_text(spellings).str.replace("\u2212", "-").str.replace(_IGNORED_UNIT_PATTERN, "$1")
    frame = normalized.to_frame("text")
    letters = set(frame.filter(text.str.contains("^[a-z]$"))["text"])
    unpaired_letters = set() if any(letters <= pair for pair in BOOLEAN_LETTER_PAIRS) else letters
    is_ambiguous = text.str.contains(AMBIGUOUS_NUMBER_PATTERN)
    if frame.select(is_ambiguous.any()).item():
        # The column's own decimal mark takes precedence over the table's.
        column_sample = spelling_sampler().head(SPELLING_SAMPLE_SIZE)
        decimal_mark = detect_decimal_mark(column_sample, ";") or decimal_mark

    def parse_with_mark(mark: str) -> pl.Expr:
        digits = text.str.replace_all(rf"[^-+\de{mark}]", "").str.replace(",", ".", literal=True)
        has_comma = text.str.contains(",", literal=True)
        is_literal = pl.lit(mark == "." and decimal_mark == NO_DECIMAL_MARK) & ~has_comma
        is_resolved = ~is_ambiguous | pl.lit(mark == decimal_mark) | is_literal
        is_match = text.str.contains(_NUMBER_PATTERN_BY_DECIMAL_MARK[mark]) & is_resolved
        return pl.when(is_match).then(digits.cast(pl.Float64, strict=False))

    keyword_value = (
        pl.when(text.is_null() | (text == NONE_WORD))
        .then(np.nan)
        .when(text.is_in(YES_WORDS - unpaired_letters))
        .then(1.0)
        .when(text.is_in(NO_WORDS - unpaired_letters))
        .then(0.0)
    )
    number = pl.coalesce(keyword_value, parse_with_mark("."), parse_with_mark(","), np.inf)
    return frame.select(number).to_series()
