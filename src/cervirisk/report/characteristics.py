"""The table of baseline characteristics by outcome."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.suppression import (
    MIN_PATIENT_COUNT,
    SUPPRESSED_TEXT,
    count_patients,
    find_suppressed_groups,
)
from cervirisk.report.parts import UNDEFINED_TEXT, ReportTable
from cervirisk.tables.levels import get_common_levels
from cervirisk.vocabulary.questionnaire import get_column_label

_MISSING = object()
_MIN_QUARTILE_PATIENTS = 2 * MIN_PATIENT_COUNT  # the quartiles of five patients are three patients' values


def build_characteristics_table(cohort: Cohort) -> ReportTable:
    """Summarize each input for all rows, non-events and events, and count its missing values."""
    observations = cohort.observations
    masks = [
        np.ones(observations.row_count, dtype=bool),
        observations.outcome == 0,
        observations.outcome == 1,
    ]
    row_counts = (observations.row_count, observations.non_event_count, observations.event_count)
    rows = [["Number", *(f"{count:,}" for count in row_counts), ""]]
    for column in cohort.table:
        rows += _build_input_rows(cohort, column, masks)
    caption = (
        "Patients by outcome: the median (quartiles), or the number (share of those who answered). "
        "Counts of under five patients are not shown, nor are those from which they could be worked out."
    )
    if cohort.design:
        caption += " The table is unweighted, and describes the rows with an outcome."
    classes = ("Without the outcome", "With the outcome")
    if cohort.follow_up:
        classes = ("No event seen", "Event by the horizon")
    header = ("Characteristic", "All", *classes, "Gaps")
    return ReportTable("characteristics", caption, header, rows)


def _build_input_rows(cohort: Cohort, column: pl.Series, masks: Sequence[np.ndarray]) -> list[list[str]]:
    label = get_column_label(column.name, questionnaire=cohort.questionnaire)
    missing_text = f"{column.null_count():,} ({column.null_count() / len(column):.0%})"
    is_present = column.is_not_null().to_numpy()
    levels: list[Any] = [1.0, 0.0]
    if not column.dtype.is_numeric():
        levels = get_common_levels(column.cast(pl.String))
    elif not column.drop_nulls().is_in(levels).all():
        return [
            [label, *(_format_quartiles(cohort, column, mask & is_present) for mask in masks), missing_text]
        ]
    groups = {level: (column == level).fill_null(False).to_numpy() for level in levels}
    suppressed = find_suppressed_groups(
        cohort.observations, groups | {_MISSING: ~is_present}, missing_key=_MISSING
    )

    def format_level(level: Any) -> list[str]:
        total, *by_outcome = (groups[level][mask & is_present] for mask in masks)
        if level in suppressed.outcomes:
            total_text = SUPPRESSED_TEXT if level in suppressed.sizes else _format_frequency(total)
            return [total_text, SUPPRESSED_TEXT, SUPPRESSED_TEXT]
        if (
            _MISSING in suppressed.outcomes
        ):  # a share's denominator would give the outcomes of the missing rows
            return [_format_frequency(total), *(f"{is_match.sum():,}" for is_match in by_outcome)]
        return [_format_frequency(is_match) for is_match in (total, *by_outcome)]

    if column.dtype.is_numeric():
        if 1.0 in suppressed.outcomes and 0.0 not in suppressed.outcomes and groups[0.0].any():
            return [[f"{label}: no", *format_level(0.0), missing_text]]
        return [[label, *format_level(1.0), missing_text]]
    return [[label, "", "", "", missing_text]] + [
        [f"{label}: {cohort.get_level_spelling(column.name, level)}", *format_level(level), ""]
        for level in levels
    ]


def _format_frequency(is_match: np.ndarray) -> str:
    if not len(is_match):
        return UNDEFINED_TEXT
    return f"{is_match.sum():,} ({is_match.sum() / len(is_match):.1%})"


def _format_quartiles(cohort: Cohort, column: pl.Series, mask: np.ndarray) -> str:
    if not mask.any():
        return UNDEFINED_TEXT
    if count_patients(cohort.observations, mask) < _MIN_QUARTILE_PATIENTS:
        return SUPPRESSED_TEXT
    values = column.filter(mask)
    lower, median, upper = (
        f"{quartile:,.0f}" if abs(quartile) >= 1000 else f"{quartile:.4g}"
        for quartile in np.quantile(values, [0.25, 0.5, 0.75])
    )
    return f"{median} ({lower} to {upper})"
