"""Checks for columns that are not inputs, and for anomalies within input columns."""

import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.checks.patients import has_identifier_distribution
from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.identifiers import MIN_DISTINCT_IDENTIFIERS, is_identifier_column
from cervirisk.cohort.suppression import is_publishable
from cervirisk.errors import format_count, format_names, quote_text
from cervirisk.tables.levels import MAX_LEVELS, MIN_LEVEL_ROWS
from cervirisk.tables.mapping import ColumnSpec
from cervirisk.vocabulary.names import split_words
from cervirisk.vocabulary.questionnaire import ITEMS

_AGE_WORDS = {"age", "edad"}
_UNNAMED_COLUMN_PATTERN = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__")


def detect_non_input(column: ColumnProfile, spec: ColumnSpec | None) -> Finding | None:
    """Return a finding if `column` is empty or unnamed, or holds dates, a row counter or identifiers."""

    def create_exclusion(code: str, description: str) -> Finding:
        return create_finding(code, f"{quote_text(column.name)} {description}.", [column.name], left_out=True)

    distinct_count = len(column.values)
    if not distinct_count:
        return create_exclusion("empty-column", "is empty")
    name_words = set(split_words(column.name))
    if spec and spec.type == "date":
        return create_exclusion("date-column", "holds dates")
    is_nearly_unique = distinct_count >= max(MIN_DISTINCT_IDENTIFIERS, 0.98 * len(column.cells))
    if column.is_integer and is_nearly_unique and not name_words & _AGE_WORDS:
        is_sorted = column.cells.is_sorted() or column.cells.is_sorted(descending=True)
        if (is_sorted and distinct_count >= 100) or np.ptp(column.values) < 1.5 * distinct_count:
            return create_exclusion("row-counter", "counts the rows")
        if column.values[0] >= 1e7 and column.values[-1] < 10 * column.values[0]:
            return create_exclusion("identifier", "is a long number that differs for nearly every row")
    if _UNNAMED_COLUMN_PATTERN.fullmatch(column.name):
        return create_exclusion("unnamed-column", "has no name")
    if is_identifier_column(column.cells) or (column.is_text and has_identifier_distribution(column)):
        return create_exclusion("identifier", "identifies patients")
    if (
        column.is_text
        and distinct_count > column.observed_count / 2
        and column.row_counts.max() < max(column.observed_count / 10, 5)
    ):
        return create_exclusion(
            "identifier", "is text that differs from row to row, such as a name or a note"
        )
    return None


def detect_anomalies(columns: list[ColumnProfile], cohort: Cohort) -> Iterator[Finding]:
    """Yield findings for constant columns, rare levels, repeated outliers and informative missingness."""
    if constant_names := [column.name for column in columns if len(column.values) == 1]:
        message = f"Every answer is the same in {format_names(constant_names)}."
        yield create_finding("constant-column", message, constant_names)
    for column in columns:
        if column.cells.dtype == pl.String:
            yield from _detect_rare_levels(column, cohort)
        elif (
            not column.is_text
            and not _has_limit(column.name, cohort)
            and not (cohort.questionnaire and column.name in ITEMS)
        ):
            yield from _detect_repeated_outlier(column, cohort)
    yield from _detect_informative_missingness(columns, cohort)


def _has_limit(name: str, cohort: Cohort) -> bool:
    spec = cohort.mapping.get_spec(name)
    return spec is not None and (spec.lower_limit is not None or spec.upper_limit is not None)


def _detect_rare_levels(column: ColumnProfile, cohort: Cohort) -> Iterator[Finding]:
    descending_counts = np.sort(column.row_counts)[::-1]
    ranks = np.arange(len(descending_counts))
    rare_counts = descending_counts[(descending_counts < MIN_LEVEL_ROWS) | (ranks >= MAX_LEVELS)]
    if not len(rare_counts):
        return
    rare_levels = column.values[column.row_counts <= rare_counts.max()].tolist()
    is_rare = column.cells.is_in(rare_levels).fill_null(False).to_numpy()
    message = (
        f"{quote_text(column.name)} has {format_count(len(rare_counts), 'level')} too rare to learn from; "
        "they are pooled into one level."
    )
    yield create_finding("rare-levels", message, [column.name], cohort.row_numbers[is_rare])


def _detect_repeated_outlier(column: ColumnProfile, cohort: Cohort) -> Iterator[Finding]:
    """Yield a finding if the minimum or the maximum is repeated and isolated, as a BMI of 0 is."""
    values = column.values
    if len(values) < 20:
        return
    relative_distance_by_index = {
        0: (values[1] - values[0]) / np.ptp(values[1:]),
        -1: (values[-1] - values[-2]) / np.ptp(values[:-1]),
    }
    for index, relative_distance in relative_distance_by_index.items():
        if relative_distance > 0.3 and column.row_counts[index] >= 3:
            message = f"{quote_text(column.name)} holds {values[index]:g} again and again, far from its other values."
            row_numbers = cohort.row_numbers[column.get_value_mask(index)]
            yield create_finding("odd-value", message, [column.name], row_numbers)
            return


def _detect_informative_missingness(columns: list[ColumnProfile], cohort: Cohort) -> Iterator[Finding]:
    """Apply a G-test to each distinct missingness pattern, at 5% with Bonferroni's correction."""
    columns_by_pattern: dict[tuple[int, int], list[ColumnProfile]] = {}
    for column in columns:
        is_missing_by_design = cohort.questionnaire and column.name.startswith("stds_years_since")
        if column.missing_count >= 10 and column.observed_count >= 10 and not is_missing_by_design:
            pattern = (column.missing_count, column.missing_event_count)
            columns_by_pattern.setdefault(pattern, []).append(column)
    for pattern_columns in columns_by_pattern.values():
        column = pattern_columns[0]
        observed = np.array(
            [
                [column.missing_event_count, column.missing_count - column.missing_event_count],
                [column.observed_event_count, column.observed_count - column.observed_event_count],
            ]
        )
        expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
        is_nonzero = observed > 0
        statistic = 2 * observed[is_nonzero] @ np.log(observed[is_nonzero] / expected[is_nonzero])
        p_value = math.erfc(math.sqrt(max(statistic, 0) / 2))
        if p_value < 0.05 / len(columns_by_pattern):
            names = [profile.name for profile in pattern_columns]
            events = "more events than" if observed[0, 0] > expected[0, 0] else "fewer events than"
            if is_publishable(cohort.observations, column.cells.is_null().to_numpy()):
                events = (
                    f"{format_count(column.missing_event_count, 'event')}, where about {expected[0, 0]:,.0f}"
                )
            message = (
                f"The {column.missing_count:,} rows with a gap in {format_names(names, max_count=2)} have "
                f"{events} would be expected."
            )
            if cohort.questionnaire and column.name in ITEMS:
                message += " The recommended model does not learn from a skipped question."
            row_numbers = cohort.row_numbers[column.cells.is_null().to_numpy()]
            yield create_finding("informative-gaps", message, names, row_numbers)
