"""Categorical columns: detection, selection of levels, and encoding."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cervirisk.tables.numbers import AMBIGUOUS_NUMBER_PATTERN, ParsedNumbers, parse_numbers
from cervirisk.tables.spellings import MISSING_WORDS, NO_WORDS, YES_WORDS
from cervirisk.tables.text import SpellingSampler, fold_text, get_distinct_spellings, normalize_text

MAX_LEVELS = 100
MIN_LEVEL_ROWS = 5
_MAX_MIXED_LEVELS = 12
_NUMBER_WITH_UNIT_PATTERN = r"^[<>]? ?[-+]?\d[\d.,]* ?[\p{L}°][\p{L}\d°/^]*$"


def is_categorical(cells: pl.Series, numbers: ParsedNumbers) -> bool:
    """Return whether `cells` are levels, as opposed to numbers with a few invalid entries."""
    if cells.dtype.is_numeric() or not len(numbers.invalid_indices):
        return False
    if len(numbers.invalid_indices) == cells.count() and not cells.cast(pl.String).str.contains(r"\d").any():
        return True
    non_numeric = normalize_text(cells.gather(numbers.invalid_indices))
    if _are_codes(non_numeric, cells):
        return True
    has_units = (
        non_numeric.n_unique() > _MAX_MIXED_LEVELS
        and non_numeric.str.contains(_NUMBER_WITH_UNIT_PATTERN).all()
    )
    if has_units or non_numeric.str.contains(AMBIGUOUS_NUMBER_PATTERN).all():
        return False
    text = normalize_text(cells).drop_nulls()
    numeric_count = text.cast(pl.Float64, strict=False).count()
    if 2 * numeric_count < len(text) and len(non_numeric) > 0.05 * len(text):
        return True
    # Stages 1, 2, 3a and 3b are levels; "<5" among a hundred measurements is an error for the user to fix.
    return len(non_numeric) >= 5 and text.n_unique() <= _MAX_MIXED_LEVELS


def _are_codes(non_numeric: pl.Series, cells: pl.Series) -> bool:
    """Return whether the `non_numeric` cells are ordinals such as "6th", or recurring codes such as "3a"."""
    is_ordinal = non_numeric.str.contains(r"^\d+ ?(st|nd|rd|th|er|ère|ème)$").all()
    is_code = non_numeric.str.contains(r"^(\d+[a-e]|[a-z]{1,3}-?\d+)$").all()
    is_recurring = len(non_numeric) >= max(5, 2 * non_numeric.n_unique())
    return (is_ordinal or (is_code and is_recurring)) and cells.n_unique() <= MAX_LEVELS


def has_ordered_levels(cells: pl.Series) -> bool:
    """Return whether the dtype of `cells` declares an order of levels."""
    return isinstance(cells.dtype, pl.Enum) and len(cells.dtype.categories) <= MAX_LEVELS


def get_common_levels(cells: pl.Series, row_counts: np.ndarray | None = None) -> list[str]:
    """Return the levels that a model may name: all declared ones in order, or else the common ones, sorted.

    An undeclared rare level is omitted, because it could identify a row. A cell stands for `row_counts` rows.
    """
    if isinstance(cells.dtype, pl.Enum) and has_ordered_levels(cells):
        return normalize_text(cells.dtype.categories).drop_nulls().unique(maintain_order=True).to_list()
    frame = pl.DataFrame({"level": cells}).with_columns(count=1 if row_counts is None else row_counts)
    spellings = frame.group_by("level").sum()
    counts = spellings.with_columns(normalize_text(spellings["level"])).drop_nulls().group_by("level").sum()
    common_counts = counts.filter(pl.col("count") >= MIN_LEVEL_ROWS)
    return sorted(common_counts.sort("count", "level", descending=True)["level"].head(MAX_LEVELS))


def encode_levels(
    cells: pl.Series,
    levels: Sequence[str],
    spelling_sampler: SpellingSampler | None = None,
    *,
    unknown: float = np.nan,
) -> np.ndarray:
    """Return each cell's index in `levels`, NaN for a missing value, or `unknown` for any other level."""
    cells = cells.cast(pl.Float64 if cells.dtype.is_float() else pl.String)
    spellings = get_distinct_spellings(cells, spelling_sampler)
    names = normalize_text(spellings)
    if not MISSING_WORDS.isdisjoint(levels):
        # A model of an earlier format may have learned a level that is now a spelling of a missing value.
        folded = fold_text(spellings)
        names = folded.zip_with(folded.is_in(levels).fill_null(False), names)
    codes = names.replace_strict(list(levels), range(len(levels)), default=None, return_dtype=pl.Float64)
    if codes.null_count() > names.null_count():
        codes = codes.fill_null(_match_numeric_levels(spellings, levels))
        codes = codes.set(codes.is_null() & names.is_not_null(), unknown)
    return cells.replace_strict(spellings, codes, return_dtype=pl.Float64).to_numpy()


def _match_numeric_levels(spellings: pl.Series, levels: Sequence[str]) -> pl.Series:
    # Fall back to numeric equality: "1.0" is the level "1", and a column that contains only "F" may have
    # been parsed as false before its levels were known.
    level_values = [_parse_level(level) for level in levels]
    code_by_value = {
        value: code
        for code, value in enumerate(level_values)
        if level_values.count(value) == 1 and np.isfinite(value)
    }
    numbers = pl.Series(parse_numbers(spellings, ".").values)
    return numbers.replace_strict(code_by_value, default=None, return_dtype=pl.Float64)


def _parse_level(level: str) -> float:
    """Return the numeric value of `level`, or NaN if it has none."""
    if level in YES_WORDS or level in NO_WORDS:
        return float(level in YES_WORDS)
    try:
        return float(level)
    except ValueError:
        return np.nan


def get_level_spellings(cells: pl.Series) -> dict[str, str]:
    """Map each normalized level of `cells` to its most frequent original spelling."""
    counts = cells.cast(pl.String).rename("text").value_counts()
    # The order is ascending, so that the most frequent spelling overwrites the others.
    spellings = counts.sort("count", "text").tail(10 * MAX_LEVELS)["text"]
    return {
        level: spelling.strip()
        for level, spelling in zip(normalize_text(spellings), spellings, strict=True)
        if level
    }
