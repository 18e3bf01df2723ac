"""Binned covariates, and score tests of the splits and terms that a weighting model may use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np
import polars as pl

_MAX_BINS = 64
_MIN_SPLIT_ROWS = 20
_MAX_TERMS = 15
_THRESHOLD_MARGIN = 4.0
"""Added to 2 log(candidates), it selects a candidate by chance in about 3% of searches."""


@dataclass(frozen=True, eq=False)
class Covariate:
    """One column in bins. The last bin holds the missing values."""

    name: str
    codes: np.ndarray
    """The bin of each row."""
    splits: np.ndarray
    """A 0/1 matrix with one row per bin, and one column per way to divide the bins in two."""
    split_labels: list[tuple[str, str]]
    """For each split, the conditions that select its 1s and its 0s."""
    terms: np.ndarray
    """A matrix with one row per bin, and one column per candidate regression term."""


class CandidateCovariate(NamedTuple):
    """One column of a covariate's `splits` or `terms`."""

    covariate: Covariate
    column_index: int


def bin_covariates(table: pl.DataFrame) -> list[Covariate]:
    """Bin each column of `table` that has a value."""
    return [
        _bin_numbers(column) if column.dtype.is_numeric() else _bin_levels(column)
        for column in table
        if column.count()
    ]


def _bin_levels(column: pl.Series) -> Covariate:
    cells = column.cast(pl.String).rename("level")
    counts = cells.drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    levels = counts["level"].head(_MAX_BINS).to_list()
    codes = cells.cast(pl.Enum(levels), strict=False).to_physical().fill_null(len(levels)).to_numpy()
    indicators = np.eye(len(levels) + 1)
    labels = [(f"is {level}", f"is not {level}") for level in (*levels, "blank")]
    return Covariate(column.name, codes.astype(np.intp), indicators, labels, indicators)


def _bin_numbers(column: pl.Series) -> Covariate:
    values = column.cast(pl.Float64).to_numpy()
    is_present = ~np.isnan(values)
    present = np.sort(values[is_present])
    edges = np.unique(present)
    if len(edges) > _MAX_BINS:
        edges = np.unique(present[np.arange(1, _MAX_BINS + 1) * len(present) // _MAX_BINS - 1])
    codes = np.searchsorted(edges, values)  # NaN sorts last.
    counts = np.bincount(codes[is_present])
    medians = present[np.cumsum(counts) - counts // 2 - 1]
    bin_indices = np.arange(len(edges) + 1)
    is_blank = bin_indices == len(edges)
    splits = np.column_stack([bin_indices[:, None] <= bin_indices[:-2], is_blank])
    labels = [(f"is {edge:g} or less", f"is above {edge:g}") for edge in edges[:-1]]
    if edges.tolist() == [0, 1]:
        labels = [("is no or negative", "is yes or positive")]
    if not is_present.all():
        labels = [(inside, f"{outside} or blank") for inside, outside in labels]
    # Ranks suit a skewed column, and their squares a U-shaped effect.
    ranks = _standardize(np.cumsum(counts) - counts / 2, counts)
    shapes = [medians, ranks, ranks**2] if len(edges) > 2 else [medians]
    terms = np.column_stack([*(np.r_[_standardize(shape, counts), 0] for shape in shapes), is_blank])
    return Covariate(column.name, codes, splits.astype(float), [*labels, ("is blank", "is not blank")], terms)


def _standardize(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    centered = values - np.average(values, weights=counts)
    return centered / (np.sqrt(np.average(centered**2, weights=counts)) or 1)


def find_best_candidate(
    covariates: Sequence[Covariate],
    get_matrix: Callable[[Covariate], np.ndarray],
    rows: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
) -> CandidateCovariate | None:
    """Return the candidate that is most associated with `residuals`, or None if none is significantly so.

    `residuals` and `weights` have one element for each of `rows`. `get_matrix` returns a covariate's
    `splits` or its `terms`.
    """
    if not weights.any():
        return None
    scores = weights * residuals
    row_values = (None, weights, scores, scores**2, weights**2 * np.average(residuals**2, weights=weights))
    best, best_statistic, candidate_count = None, 0.0, 0
    for covariate in covariates:
        matrix, codes = get_matrix(covariate), covariate.codes[rows]
        counts, totals, bin_scores, *variances = (
            np.bincount(codes, values, minlength=len(matrix)) for values in row_values
        )
        centered = matrix - totals @ matrix / totals.sum()
        is_eligible = np.minimum(counts @ (centered > 1e-9), counts @ (centered < -1e-9)) >= _MIN_SPLIT_ROWS
        # The empirical variance alone is too small for a bin without events; the pooled one, for a rare event.
        variance = np.max(np.array(variances) @ centered**2, axis=0) + 1e-12
        statistics = is_eligible * (bin_scores @ centered) ** 2 / variance
        # Neighbouring cuts of one column are nearly the same test.
        candidate_count += min(int(is_eligible.sum()), 10)
        if statistics.max() > best_statistic:
            best, best_statistic = CandidateCovariate(covariate, int(statistics.argmax())), statistics.max()
    return best if best_statistic > 2 * log(candidate_count or 1) + _THRESHOLD_MARGIN else None


def get_trend_terms(covariates: Sequence[Covariate]) -> list[CandidateCovariate]:
    """Return the linear term of each numeric covariate with more than two values."""
    return [
        CandidateCovariate(covariate, 0)
        for covariate in covariates
        if covariate.terms is not covariate.splits and len(covariate.terms) > 3
    ]


def select_terms[Fit](
    covariates: Sequence[Covariate],
    initial_terms: Sequence[CandidateCovariate],
    rows: np.ndarray,
    weights: np.ndarray,
    fit_model: Callable[[np.ndarray], tuple[Fit, np.ndarray]],
) -> tuple[Fit, list[CandidateCovariate]]:
    """Add terms by forward selection, and return the last fit and its terms.

    `fit_model` takes a matrix of terms for `rows`, and returns a fit and its residuals.
    """
    terms = list(initial_terms)
    while True:
        columns = [covariate.terms[covariate.codes[rows], index] for covariate, index in terms]
        fit, residuals = fit_model(np.reshape(columns, (len(terms), len(rows))).T)
        term = find_best_candidate(covariates, lambda covariate: covariate.terms, rows, residuals, weights)
        if term is None or term in terms or len(terms) >= len(initial_terms) + _MAX_TERMS:
            return fit, terms
        terms.append(term)
