"""Differences between a validation cohort and the cohort that a model was fitted on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import find_suppressed_groups
from cervirisk.errors import format_count, format_names, quote_text
from cervirisk.model.card import InputSummary, ModelCard, summarize_input
from cervirisk.tables.levels import encode_levels


@dataclass(frozen=True)
class InputShift:
    """The distribution shift of one input, or of one of its levels. The field names are keys of results.json."""

    name: str
    level: str | None
    trained: float | None
    """The mean, or the fraction of rows at `level`, in the training cohort."""
    here: float | None
    """The same in the validation cohort."""
    standardised: float | None
    """The difference between the means, divided by the square root of the mean of the two variances."""
    missing_trained: float
    missing_here: float


def compute_input_shifts(
    summary: InputSummary, answers: np.ndarray, observations: Observations
) -> list[InputShift]:
    """Compare `answers` with the training `summary`: once for a numeric input, or once per level.

    A mean that would give the size of a suppressed group is None.
    """
    shifts = _compute_all_shifts(summary, answers)
    is_missing = np.isnan(answers)
    if summary.levels is None and not np.isin(answers[~is_missing], (0, 1)).all():
        return shifts
    code_count = 2 if summary.levels is None else len(summary.levels)
    groups = {code: answers == code for code in range(code_count)} | {-1: is_missing}
    suppressed_codes = find_suppressed_groups(observations, groups, missing_key=-1).sizes
    is_suppressed = [code in suppressed_codes for code in range(code_count)]
    if summary.levels is None:
        is_suppressed = [any(is_suppressed)]
    return [
        replace(shift, here=None, standardised=None) if should_suppress else shift
        for shift, should_suppress in zip(shifts, is_suppressed, strict=True)
    ]


def _compute_all_shifts(summary: InputSummary, answers: np.ndarray) -> list[InputShift]:
    if summary.levels is None:
        return [_compute_shift(summary, None, summary.mean, summary.sd, answers)]
    # In both cohorts, the denominator is the number of rows at a level that the model knows.
    level_fractions = summary.shares or []
    shifts = []
    for code, (level, level_fraction) in enumerate(zip(summary.levels, level_fractions, strict=True)):
        fraction = level_fraction / sum(level_fractions)
        indicator = np.where(np.isnan(answers), np.nan, answers == code)
        shifts.append(_compute_shift(summary, level, fraction, (fraction * (1 - fraction)) ** 0.5, indicator))
    return shifts


def _compute_shift(
    summary: InputSummary,
    level: str | None,
    training_mean: float | None,
    training_sd: float | None,
    values: np.ndarray,
) -> InputShift:
    current = summarize_input(pl.Series(values, nan_to_null=True))
    pooled_sd = np.hypot(training_sd or 0, current.sd or 0) / 2**0.5
    standardized_difference = None
    if training_mean is not None and current.mean is not None and pooled_sd:
        standardized_difference = float((current.mean - training_mean) / pooled_sd)
    return InputShift(
        name=summary.name,
        level=level,
        trained=training_mean,
        here=current.mean,
        standardised=standardized_difference,
        missing_trained=summary.missing,
        missing_here=current.missing,
    )


def update_input_summary(summary: InputSummary, answers: np.ndarray) -> InputSummary:
    """Summarize an input in the validation cohort, or return `summary` if all `answers` are missing."""
    if np.isnan(answers).all():
        return summary
    if summary.levels is None:
        current = summarize_input(pl.Series(summary.name, answers, nan_to_null=True))
        return replace(current, yes_no=summary.yes_no, gap_codes=summary.gap_codes)
    codes = np.nan_to_num(answers, nan=-1).astype(int)
    column = pl.Series(summary.name, [*summary.levels, None]).gather(codes)
    return summarize_input(column, summary.levels)


def find_unknown_levels(
    card: ModelCard, cohort: Cohort, column_by_input: Mapping[str, str]
) -> Iterator[Finding]:
    """Yield a finding for each categorical input that has levels which are not in `card`."""
    for summary in card.inputs:
        if summary.levels is None or summary.name not in column_by_input:
            continue
        column = cohort.get_column(column_by_input[summary.name])
        is_unknown = np.isnan(encode_levels(column, summary.levels)) & column.is_not_null().to_numpy()
        if is_unknown.any():
            message = (
                f"{quote_text(summary.name)} has levels that the model does not know in "
                f"{format_count(is_unknown.sum(), 'row')}, read as blank. It knows {format_names(summary.levels)}."
            )
            yield create_finding("unknown-levels", message, [column.name], cohort.row_numbers[is_unknown])
