"""Normalization of text cells."""

from collections.abc import Callable

import numpy as np
import polars as pl

from cervirisk.tables.spellings import DATE_PATTERN, MISSING_WORDS

SPELLING_SAMPLE_SIZE = 5000
_PLUS_PATTERN = r"^\s*\++\s*$"
_DASH_PATTERN = r"^\s*[-\u2013\u2212]\s*$"

type SpellingSampler = Callable[[], pl.Series]
"""Return `sample_spellings` of the whole column, when the cells being parsed are one batch of it."""


def sample_spellings(cells: pl.Series) -> pl.Series:
    """Return the distinct cells of a text column that disambiguate a dash or "1,234" in it."""
    spellings = cells.drop_nulls().unique(maintain_order=True)
    is_in_sample = pl.Series(np.arange(len(spellings)) < SPELLING_SAMPLE_SIZE)
    return spellings.filter(spellings.str.contains(_PLUS_PATTERN) | is_in_sample)


def get_distinct_spellings(cells: pl.Series, spelling_sampler: SpellingSampler | None) -> pl.Series:
    """Return the distinct `cells` of a batch.

    If one is a dash, include the plus signs of the whole column, since they make the dash mean "no".
    """
    spellings = cells.unique()
    if spelling_sampler and spellings.dtype == pl.String and spellings.str.contains(_DASH_PATTERN).any():
        column_spellings = spelling_sampler()
        plus_signs = column_spellings.filter(column_spellings.str.contains(_PLUS_PATTERN))
        return pl.concat([spellings, plus_signs]).unique()
    return spellings


def transform_spellings(cells: pl.Series, transform: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Return `transform(cells)`, a text series. In a long column, each distinct cell is transformed once."""
    if len(cells) > 10_000:
        spellings = cells.unique()
        if 10 * len(spellings) < len(cells):
            return cells.replace_strict(spellings, transform(spellings), return_dtype=pl.String)
    return transform(cells)


def fold_text(cells: pl.Series) -> pl.Series:
    """Return `cells` as lower-case text with uniform whitespace."""
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_days(fractional=True)
    if cells.dtype.is_float():
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    # One expression is several times faster than a chain of Series methods on a short column.
    text = pl.first().cast(pl.String).str.normalize("NFKC").str.to_lowercase()
    return cells.to_frame().select_seq(text.str.replace_all(r"\s+", " ").str.strip_chars()).to_series()


def normalize_text(cells: pl.Series) -> pl.Series:
    """Return `fold_text(cells)`, with null for missing values."""
    return transform_spellings(cells, _normalize_spellings)


def _normalize_spellings(cells: pl.Series) -> pl.Series:
    text = fold_text(cells)
    # In a column that contains "+", a dash is a negative result and not a missing value.
    if text.str.contains(r"^\++$").any():
        text = text.replace({"+": "positive"} | dict.fromkeys("-\u2013\u2212", "negative"))
    return text.set(text.is_in(MISSING_WORDS).fill_null(False), None)


def sample_accented_words(cells: pl.DataFrame, max_count: int = 3) -> list[str]:
    """Return a few words with characters outside ASCII, from which a wrong encoding can be recognized."""
    text_columns = [pl.Series(cells.columns, dtype=pl.String), *cells.select(pl.col(pl.String))]
    words: dict[str, None] = {}
    for column in text_columns:
        accented = column.filter(column.str.len_bytes() != column.str.len_chars()).head(100)
        words |= dict.fromkeys(accented.str.extract(r"(\S{0,15}[^\x00-\x7f]\S{0,15})").drop_nulls())
        if len(words) >= max_count:
            break
    return list(words)[:max_count]


def is_date_column(normalized_cells: pl.Series) -> bool:
    """Return whether more than 80% of the first 1,000 non-null `normalized_cells` are dates."""
    sample = normalized_cells.drop_nulls().head(1000)
    return len(sample) > 0 and sample.str.contains(DATE_PATTERN).sum() > 0.8 * len(sample)
