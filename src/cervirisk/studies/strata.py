"""Stratification of a cohort's rows by the values of a column."""

from itertools import pairwise

import numpy as np
import polars as pl

from cervirisk.cohort.suppression import POOLED_LABEL
from cervirisk.errors import InputError, quote_text
from cervirisk.tables.levels import MIN_LEVEL_ROWS
from cervirisk.tables.numbers import parse_numbers
from cervirisk.tables.text import is_date_column

MAX_STRATA = 50
MISSING_LABEL = "not recorded"
_MAX_UNBINNED_VALUES = 12


def stratify_column(
    column: pl.Series, *, bin_count: int, max_integer_levels: int = _MAX_UNBINNED_VALUES
) -> dict[str, np.ndarray]:
    """Return a row mask for each stratum of `column`.

    Dates are stratified by year, and measurements into `bin_count` quantile bins. Integers with at most
    `max_integer_levels` distinct values are codes, and are not binned. Rare levels are pooled.
    """
    labels = _label_rows(column, bin_count, max_integer_levels).fill_null(MISSING_LABEL).rename("level")
    levels = labels.value_counts().filter(pl.col("count") >= MIN_LEVEL_ROWS)["level"]
    if not 1 <= len(levels) <= MAX_STRATA:
        raise InputError(
            f"{quote_text(column.name)} divides the patients too finely: it must have 1 to {MAX_STRATA} levels "
            f"with at least {MIN_LEVEL_ROWS} rows; got {len(levels):,}."
        )
    masks = {level: (labels == level).to_numpy() for level in sorted(levels, key=_get_sort_key)}
    is_rare = ~labels.is_in(levels.to_list()).to_numpy()
    if is_rare.any():
        masks[POOLED_LABEL] = is_rare
    return masks


def _label_rows(column: pl.Series, bin_count: int, max_integer_levels: int) -> pl.Series:
    if column.dtype == pl.String and is_date_column(column):
        years = column.str.extract(r"\b((?:19|20)\d\d)\b")
        if years.count() < column.count():
            raise InputError(
                f"{quote_text(column.name)} has dates without a four-digit year. Write them as 2026-03-01."
            )
        return years
    numbers = parse_numbers(column, ".")
    if len(numbers.invalid_indices):
        return column.cast(pl.String)
    return _label_numbers(numbers.values, bin_count, max_integer_levels)


def _label_numbers(values: np.ndarray, bin_count: int, max_integer_levels: int) -> pl.Series:
    present_values = values[~np.isnan(values)]
    distinct_values = np.unique(present_values)
    are_years = len(distinct_values) and distinct_values[0] > 1900 and distinct_values[-1] < 2100
    if are_years:
        max_levels = MAX_STRATA
    elif (distinct_values % 1).any():
        max_levels = _MAX_UNBINNED_VALUES
    else:
        max_levels = max_integer_levels
    if len(distinct_values) <= max_levels:
        return pl.Series(values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    edges = np.unique(np.quantile(present_values, np.arange(1, bin_count) / bin_count, method="lower"))
    inner_labels = [f"{low:g} < x \u2264 {high:g}" for low, high in pairwise(edges)]
    labels = pl.Series([f"up to {edges[0]:g}", *inner_labels, f"above {edges[-1]:g}", None], dtype=pl.String)
    return labels.gather(np.where(np.isnan(values), -1, np.searchsorted(edges, values)))


def _get_sort_key(level: str) -> tuple[float, str]:
    """Order numbers and bins numerically, and other levels alphabetically after them."""
    try:
        return float(level.split()[0]), level
    except ValueError:
        return -np.inf if level.startswith("up to ") else np.inf, level
