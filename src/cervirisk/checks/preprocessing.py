"""Checks for duplication, oversampling and imputation that were applied before the table was read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.duplicates import are_duplicates_coincidental
from cervirisk.errors import format_count, format_names, quote_text


def detect_duplicate_rows(cohort: Cohort) -> Iterator[Finding]:
    """Yield findings for rows that equal an earlier row, and for their concentration in the minority class."""
    outcome = cohort.observations.outcome
    hashes = cohort.table.with_columns(cohort.other_tests).with_columns(pl.Series("\0", outcome)).hash_rows()
    is_duplicate = ~hashes.is_first_distinct().to_numpy()
    if not is_duplicate.any() or not cohort.observations.has_both_classes:
        return
    row_numbers = cohort.row_numbers[is_duplicate]
    message = (
        f"{format_count(len(row_numbers), 'row')} in {cohort.observations.row_count:,} repeat an earlier row. "
        "All were kept."
    )
    finding = create_finding("repeated-rows", message, row_numbers=row_numbers)
    if are_duplicates_coincidental(cohort.table):
        message += " With inputs this coarse, chance explains that."
        finding = replace(finding, severity="info", message=message, remedy="Nothing is needed.")
    yield finding

    has_duplicate = hashes.is_duplicated().to_numpy() & ~is_duplicate
    distinct_counts = np.bincount(outcome[~is_duplicate])
    duplicated_fractions = np.bincount(outcome[has_duplicate], minlength=2) / distinct_counts
    minority_class = int(distinct_counts.argmin())
    # Coincidence duplicates a few frequent rows; oversampling duplicates rows across the minority class.
    threshold = max(0.35, 3 * duplicated_fractions[1 - minority_class])
    if duplicated_fractions[minority_class] > threshold and distinct_counts[minority_class] >= 10:
        message = (
            f"{duplicated_fractions[1]:.0%} of the events have copies, "
            f"against {duplicated_fractions[0]:.0%} of the other rows."
        )
        row_numbers = cohort.row_numbers[is_duplicate & (outcome == minority_class)]
        yield create_finding("oversampled", message, row_numbers=row_numbers)


def detect_interpolation(columns: list[ColumnProfile], cohort: Cohort) -> Iterator[Finding]:
    """Yield a finding if only one class has many values with over two decimals, as SMOTE produces."""
    observations = cohort.observations
    if not observations.has_both_classes:
        return
    names = []
    is_interpolated = np.zeros(observations.row_count, dtype=bool)
    for column in columns:
        if column.is_text:
            continue
        is_unrounded = ~np.isclose(column.values * 100, np.round(column.values * 100), rtol=0, atol=1e-3)
        event_value_count = np.count_nonzero(is_unrounded & (column.event_counts > 0))
        non_event_value_count = np.count_nonzero(is_unrounded & (column.non_event_counts > 0))
        min_fraction, max_fraction = sorted(
            [
                event_value_count / observations.event_count,
                non_event_value_count / observations.non_event_count,
            ]
        )
        is_one_sided = max_fraction > 0.05 and min_fraction < max_fraction / 20
        if max(event_value_count, non_event_value_count) >= 10 and is_one_sided:
            names.append(column.name)
            is_interpolated |= np.isin(column.cells.to_numpy(), column.values[is_unrounded])
    if names:
        message = f"{format_names(names, max_count=3)} hold long fractions for one outcome only, as SMOTE's rows do."
        yield create_finding("oversampled", message, names, cohort.row_numbers[is_interpolated])


def detect_imputation(columns: list[ColumnProfile], cohort: Cohort) -> Iterator[Finding]:
    """Yield findings for columns whose missing values appear to have been imputed."""
    for column in columns:
        value_index = _find_imputed_value_index(column)
        if value_index is not None:
            row_numbers = cohort.row_numbers[column.get_value_mask(value_index)]
            message = (
                f"{quote_text(column.name)} holds its own average in {format_count(len(row_numbers), 'row')}, "
                "as if gaps had been filled."
            )
            yield create_finding("imputed", message, [column.name], row_numbers)
    max_contradiction_count = max(0.25 * cohort.observations.row_count, 10)
    for cleared in cohort.cleared_cells:
        if cleared.code == "contradiction" and len(cleared.row_numbers) > max_contradiction_count:
            message = f"{format_names(cleared.columns)} is filled in where it cannot apply, as if gaps had been filled."
            yield create_finding("imputed", message, cleared.columns, cleared.row_numbers)


def _find_imputed_value_index(column: ColumnProfile) -> int | None:
    """Return the index in `column.values` of a mean or median that appears to be imputed, or None."""
    values, row_counts = column.values, column.row_counts
    if column.is_text or len(values) < 3:
        return None
    mean = np.average(values, weights=row_counts)
    standard_deviation = np.sqrt(np.average((values - mean) ** 2, weights=row_counts))
    mean_index = int(np.abs(values - mean).argmin())
    median_index = int(np.searchsorted(np.cumsum(row_counts), column.observed_count / 2))
    nearest_value = values[mean_index]
    distance = abs(nearest_value - mean)
    is_fractional = values % 1 != 0
    is_only_fraction = (
        is_fractional[mean_index] and is_fractional.sum() == 1 and distance < 0.05 * standard_deviation
    )
    is_exact_mean = distance < 1e-4 * standard_deviation and round(nearest_value, 2) != nearest_value
    if row_counts[mean_index] >= 3 and (is_only_fraction or is_exact_mean):
        return mean_index
    for index in (mean_index, median_index):
        neighbor_counts = np.r_[row_counts[max(index - 5, 0) : index], row_counts[index + 1 : index + 6]]
        if len(neighbor_counts) < 10:
            continue
        # Rounding also produces peaks, so a peak must far exceed every other count, not only its neighbors'.
        if row_counts[index] >= max(10, 6 * neighbor_counts.mean(), 3 * np.delete(row_counts, index).max()):
            return index
    return None
