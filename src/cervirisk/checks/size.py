"""Checks that a cohort has enough events, and a feasible number of parameters, to fit a model."""

from dataclasses import dataclass

import numpy as np

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.suppression import count_patients
from cervirisk.errors import format_count
from cervirisk.metrics.sample_size import compute_max_r_squared, compute_riley_sample_sizes
from cervirisk.tables.levels import MAX_LEVELS

MIN_EVENTS = 10
MAX_PARAMETERS = 2500
ASSUMED_FRACTION_OF_MAX_R_SQUARED = 0.15


@dataclass(frozen=True)
class SampleSizeCheck:
    """The result of `check_sample_size`."""

    required_row_count: int | None
    """The minimum sample size by Riley's criteria, or None if no model can be fitted."""
    finding: Finding | None


def count_parameters(profiles: list[ColumnProfile]) -> int:
    """Count one parameter per non-constant numeric column, and one per non-reference level."""
    return sum(
        min(len(column.values) - 1, MAX_LEVELS if column.is_text else 1)
        for column in profiles
        if len(column.values)
    )


def check_sample_size(cohort: Cohort, parameter_count: int, patient_count: int) -> SampleSizeCheck:
    """Compare `patient_count` with the sample size that `parameter_count` parameters require."""
    observations = cohort.observations
    is_informative, conditions = np.ones(observations.row_count, dtype=bool), []
    if cohort.design and cohort.design.weights is not None:
        is_informative &= cohort.design.weights[: observations.row_count] > 0
        conditions.append("a weight above 0")
    if cohort.follow_up:
        is_informative &= ~cohort.follow_up.is_censored
        conditions.append(f"a known outcome at --horizon {cohort.follow_up.horizon:g}")
    event_patient_count, non_event_patient_count = (
        count_patients(observations, is_informative & (observations.outcome == value)) for value in (1, 0)
    )
    if min(event_patient_count, non_event_patient_count) < MIN_EVENTS:
        qualifier = f" with {' and '.join(conditions)}" if conditions else ""
        message = (
            f"There are {format_count(event_patient_count, 'event')} and "
            f"{format_count(non_event_patient_count, 'non-event')}{qualifier}; "
            f"a model needs at least {MIN_EVENTS} of each, counting a patient's rows once."
        )
        return SampleSizeCheck(None, create_finding("too-few-events", message, [cohort.target]))
    if not parameter_count:
        message = "No input is left that differs between patients."
        return SampleSizeCheck(None, create_finding("no-inputs", message))
    if parameter_count > MAX_PARAMETERS:
        message = f"The inputs have {parameter_count:,} numbers and levels; the limit is {MAX_PARAMETERS:,}."
        return SampleSizeCheck(None, create_finding("too-wide", message))
    event_rate = observations.observed_risk
    r_squared = ASSUMED_FRACTION_OF_MAX_R_SQUARED * compute_max_r_squared(event_rate)
    required_count = max(compute_riley_sample_sizes(parameter_count, event_rate, r_squared))
    if patient_count >= required_count:
        return SampleSizeCheck(required_count, None)
    message = (
        f"By Riley's criteria, {format_count(parameter_count, 'parameter')} at this event rate need "
        f"{required_count:,} patients ({required_count * event_rate:,.0f} events). There are {patient_count:,}."
    )
    return SampleSizeCheck(required_count, create_finding("small-sample", message))
