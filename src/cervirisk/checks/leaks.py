"""Checks for target leakage: columns that are derived from the outcome or recorded after it."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.errors import format_names, quote_text
from cervirisk.vocabulary.names import normalize_name

STRONG_PREDICTOR_AUROC = 0.9
_LOG_SIGNIFICANCE_LEVEL = np.log(1e-9)
_MISMATCH_TOLERANCE = 0.02
_SAMPLE_SIZE = 5000


def detect_leak(column: ColumnProfile, cohort: Cohort) -> Finding | None:
    """Return a finding if `column` encodes the outcome, up to a few mismatches."""
    observations = cohort.observations
    if not observations.has_both_classes:
        return None
    names = [column.name]
    if _is_observed_for_one_class(column, observations):
        return _create_leak(names, "is filled in for one outcome only")
    if column.minority_count >= 5:
        mismatch_count = np.minimum(column.event_counts, column.non_event_counts).sum()
        has_few_values = len(column.values) <= max(column.observed_count / 10, 2)
        if has_few_values and mismatch_count <= _MISMATCH_TOLERANCE * column.minority_count:
            return _create_leak(names, "is a copy, complement or recoding of the outcome")
        if not column.is_text and abs(column.auroc - 0.5) > 0.4995:
            return _create_leak(names, "separates the outcomes perfectly, so one was derived from the other")
    if is_named_after_target(column.name, cohort.target) and _has_event_only_value(column, observations):
        return _create_leak(names, "is named after the outcome, and one of its values settles it")
    return None


def detect_strong_predictor(column: ColumnProfile, observations: Observations) -> Finding | None:
    """Return a finding if `column` alone predicts the outcome well enough to suggest leakage."""
    auroc = max(column.auroc, 1 - column.auroc)
    if auroc >= STRONG_PREDICTOR_AUROC and column.minority_count >= 10:
        description = f"alone has an AUROC of {auroc:.2f}"
    elif _has_event_only_value(column, observations):
        description = "has a common value at which every patient has the outcome"
    else:
        return None
    message = f"{quote_text(column.name)} {description}. It was kept."
    return create_finding("strong-predictor", message, [column.name])


def detect_combination_leaks(cohort: Cohort) -> Iterator[Finding]:
    """Yield findings for summaries of the tests, sums that include the outcome, and its components."""
    row_count = cohort.observations.row_count
    strided_indices = np.arange(0, row_count, math.ceil(row_count / _SAMPLE_SIZE))
    row_indices = np.union1d(strided_indices, np.flatnonzero(cohort.outcome)[:_SAMPLE_SIZE])
    sample = cohort.observations.select_rows(row_indices)

    def sample_values(cells: pl.Series) -> np.ndarray:
        return np.nan_to_num(cells.to_numpy()[row_indices])

    inputs = {cells.name: sample_values(cells) for cells in cohort.table if cells.dtype == pl.Float64}
    inputs = {name: values for name, values in inputs.items() if np.ptp(values) and not cohort.is_test(name)}
    tests = [sample_values(test) for test in cohort.other_tests]
    if sample.has_both_classes:
        for name in _find_test_summaries(inputs, tests, sample):
            del inputs[name]
            yield _create_leak([name], "is worked out from the test results")
        while names := _find_exact_sum(inputs, sample):
            inputs = {name: values for name, values in inputs.items() if name not in names}
            yield _create_leak(names, "and the outcome are parts of one exact sum")
    if names := _find_outcome_components(inputs, sample):
        yield _create_leak(names, "make up the outcome: it is positive exactly when one of them is")


def _create_leak(names: list[str], description: str) -> Finding:
    return create_finding("leak", f"{format_names(names)} {description}.", names, left_out=True)


def _is_observed_for_one_class(column: ColumnProfile, observations: Observations) -> bool:
    max_mismatch_count = _MISMATCH_TOLERANCE * min(observations.event_count, observations.non_event_count)
    missing_minority_count = min(
        column.missing_event_count, column.missing_count - column.missing_event_count
    )
    if missing_minority_count + column.minority_count <= max_mismatch_count:
        return True
    return _is_significantly_homogeneous(column.observed_count, column.observed_event_count, observations)


def _is_significantly_homogeneous(row_count: int, event_count: int, observations: Observations) -> bool:
    """Return whether `row_count` rows all have the same outcome, with a chance probability below 1e-9."""
    if event_count not in (0, row_count):
        return False
    probability = observations.observed_risk if event_count else 1 - observations.observed_risk
    return bool(row_count * np.log(probability) < _LOG_SIGNIFICANCE_LEVEL)


def _has_event_only_value(column: ColumnProfile, observations: Observations) -> bool:
    """Return whether every row with some value of `column` is an event, beyond chance."""
    row_counts = column.row_counts[column.non_event_counts == 0]
    if not len(row_counts):
        return False
    return _is_significantly_homogeneous(row_counts.max(), row_counts.max(), observations)


def is_named_after_target(name: str, target: str) -> bool:
    """Return whether `name` starts or ends with `target`, as "edrel" does with "rel"."""
    name, target = normalize_name(name), normalize_name(target)
    return len(target) >= 3 and (name.startswith(target) or name.endswith(target))


def _find_test_summaries(
    inputs: dict[str, np.ndarray], tests: list[np.ndarray], observations: Observations
) -> list[str]:
    """Return the names of the `inputs` that are functions of the outcome and the other `tests`."""
    if not tests:
        return []
    patterns = np.column_stack([observations.outcome, *tests]) @ 2 ** np.arange(len(tests) + 1)
    _, first_indices, inverse_indices = np.unique(patterns, return_index=True, return_inverse=True)
    return [
        name
        for name, values in inputs.items()
        if np.array_equal(values, values[first_indices][inverse_indices])
        and (values != np.median(values)).sum() >= 10
    ]


def _find_exact_sum(inputs: dict[str, np.ndarray], observations: Observations) -> list[str]:
    """If the outcome is exactly linear in `inputs`, return the names of the totals that include it."""
    if not inputs or observations.row_count <= 2 * len(inputs) + 10:
        return []
    design = np.column_stack([(values - values.mean()) / values.std() for values in inputs.values()])
    centered_outcome = observations.outcome - observations.observed_risk
    coefficients = np.linalg.lstsq(design, centered_outcome)[0]
    if np.abs(design @ coefficients - centered_outcome).max() > 1e-4:
        return []
    nonzero_coefficients = {
        name: coefficient
        for name, coefficient in zip(inputs, coefficients, strict=True)
        if abs(coefficient) > 1e-4
    }
    totals = [name for name, coefficient in nonzero_coefficients.items() if coefficient > 0]
    return totals or list(nonzero_coefficients)


def _find_outcome_components(inputs: dict[str, np.ndarray], observations: Observations) -> list[str]:
    """Return the names of the `inputs` whose logical OR equals the outcome."""
    is_event = observations.outcome == 1
    names = [name for name, values in inputs.items() if values.min() == 0 and is_event[values > 0].all()]
    if names and np.array_equal(np.any([inputs[name] > 0 for name in names], axis=0), is_event):
        return names
    return []
