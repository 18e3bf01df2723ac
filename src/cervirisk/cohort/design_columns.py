"""Construction of a cohort's `SampleDesign` from the columns that have a design role."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.design import ExitCause, FollowUpTimes, SampleDesign
from cervirisk.cohort.design_options import DesignOptions
from cervirisk.cohort.observations import Observations
from cervirisk.cohort.outcome import ParsedOutcome
from cervirisk.cohort.sample_table import list_covariates, read_sample
from cervirisk.errors import InputError, quote_text
from cervirisk.tables.limits import WHOLE_TABLE_LIMITS
from cervirisk.tables.mapping import Role
from cervirisk.tables.table import Table

_DESIGN_ROLES: tuple[Role, ...] = ("weight", "stratum", "psu", "time")


def attach_design(cohort: Cohort, table: Table, outcome: ParsedOutcome, options: DesignOptions) -> Cohort:
    """Return `cohort` with one row for each counted patient, and with its design if it has one.

    `table` and `outcome` include the rows without an outcome.
    """
    sample = read_sample(cohort, table, ~np.isnan(outcome.values))
    if count_names := cohort.mapping.get_columns("count"):
        cohort, sample = _expand_counts(cohort, sample, count_names[0])
    column_by_role: dict[str, str] = {
        role: names[0] for role in _DESIGN_ROLES if (names := cohort.mapping.get_columns(role))
    }
    _check_combination(options, has_time="time" in column_by_role)
    row_count = cohort.observations.row_count
    # A case-control sample's rows were selected by their outcome, so its blanks say nothing of verification.
    if options.prevalence is not None:
        sample = sample.head(row_count)
    # A row with neither an outcome nor a weight or a unit is not in the sample.
    if sampling_names := [name for role, name in column_by_role.items() if role != "time"]:
        is_sampled = pl.all_horizontal(pl.col(sampling_names).is_not_null())
        sample = sample.filter((pl.int_range(pl.len()) < row_count) | is_sampled)
    if not column_by_role and options.prevalence is None and sample.height <= row_count:
        return cohort

    columns = {role: sample[name] for role, name in column_by_role.items()}
    follow_up = None
    if "time" in columns:
        assert options.horizon
        follow_up = _build_follow_up(
            cohort, columns["time"].head(row_count), options.horizon, outcome.competing_labels
        )
        _check_blank_outcomes(cohort, follow_up, columns["time"].slice(row_count))
        events = follow_up.has_exit(ExitCause.EVENT).astype(np.int8)
        cohort = replace(cohort, observations=Observations.from_outcome(events))
    strata = _encode_units(cohort, columns["stratum"]) if "stratum" in columns else None
    psus = _nest_units(_encode_units(cohort, columns["psu"]), strata) if "psu" in columns else None
    design = SampleDesign(
        table=sample,
        covariate_names=list_covariates(cohort, sample),
        unverified_count=max(sample.height - row_count, 0),
        weights=_read_weights(cohort, columns["weight"]) if "weight" in columns else None,
        strata=strata,
        psus=psus,
        prevalence=options.prevalence,
        follow_up=follow_up,
        column_by_role=column_by_role,
    )
    return replace(cohort, design=design)


def _check_combination(options: DesignOptions, *, has_time: bool) -> None:
    if has_time and options.horizon is None:
        raise InputError(
            "--time needs --horizon N: the risk is that of an event within N, in that column's units."
        )
    if not has_time and (options.horizon is not None or options.competing):
        option_name = "--competing" if options.horizon is None else "--horizon"
        raise InputError(f"{option_name} needs --time COL, the column of each patient's follow-up time.")
    if has_time and options.prevalence is not None:
        raise InputError(
            "--prevalence cannot be combined with --time. Give each row's inverse sampling probability with --weight."
        )


def _read_numbers(
    cohort: Cohort, column: pl.Series, expectation: str, is_valid: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    values = column.cast(pl.Float64, strict=False).to_numpy()
    is_invalid = ~(np.isfinite(values) & is_valid(np.nan_to_num(values)))
    if is_invalid.any():
        index = int(is_invalid.argmax())
        found = "an empty cell" if np.isnan(values[index]) else f"{values[index]:g}"
        raise InputError(f"{_describe_cell(cohort, column, index)}: expected {expectation}, found {found}.")
    return values


def _describe_cell(cohort: Cohort, column: pl.Series, index: int) -> str:
    row_numbers = [*cohort.row_numbers[: index + 1], *cohort.rows_without_outcome]
    return f"{cohort.name}, row {row_numbers[index]}, {quote_text(column.name)}"


def _read_weights(cohort: Cohort, column: pl.Series) -> np.ndarray:
    return _read_numbers(cohort, column, "a weight of 0 or more", lambda values: values >= 0)


def _encode_units(cohort: Cohort, column: pl.Series) -> np.ndarray:
    if (index := column.index_of(None)) is not None:
        raise InputError(f"{_describe_cell(cohort, column, index)}: expected a label, found an empty cell.")
    return column.rank("dense").to_numpy().astype(np.int64) - 1


def _nest_units(psus: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """Number the units across strata: surveys reuse the labels 1 and 2 in each stratum."""
    strata = np.zeros_like(psus) if strata is None else strata
    unit_ids = np.unique(strata * (psus.max() + 1) + psus, return_inverse=True)[1]
    if unit_ids.max() == strata.max():
        raise InputError("--psu must give at least two sampling units in a stratum; every stratum has one.")
    return unit_ids


def _build_follow_up(
    cohort: Cohort, column: pl.Series, horizon: float, competing_labels: tuple[str, ...]
) -> FollowUpTimes:
    times = _read_numbers(cohort, column, "a follow-up time of 0 or more", lambda values: values >= 0)
    if times.max() < horizon:
        raise InputError(
            f"--horizon {horizon:g} is beyond the longest follow-up in {quote_text(column.name)}, "
            f"{times.max():g}. Give a shorter one, in that column's units."
        )
    assert cohort.outcome_labels is not None
    is_competing = cohort.outcome_labels.is_in(list(competing_labels)).to_numpy()
    causes = np.where(is_competing, ExitCause.COMPETING, cohort.outcome)
    return FollowUpTimes(times, causes, float(horizon), competing_labels)


def _check_blank_outcomes(cohort: Cohort, follow_up: FollowUpTimes, unverified_times: pl.Series) -> None:
    """Raise `InputError` if a blank outcome is the only way in which the table could record censoring."""
    if unverified_times.count() and (follow_up.causes != ExitCause.CENSORED).all():
        raise InputError(
            f"{cohort.name}, {quote_text(cohort.target)}: {unverified_times.count():,} rows have a follow-up time "
            "and no outcome, and no label means censored. If a blank means no event so far, give those rows a "
            "label such as censored. If their outcome is unknown, remove them."
        )


def _expand_counts(cohort: Cohort, sample: pl.DataFrame, name: str) -> tuple[Cohort, pl.DataFrame]:
    """Repeat each row, so that folds can divide its patients, and every later step sees ordinary rows."""
    expectation = "a whole number of patients (for a sampling weight, use --weight)"
    counts = _read_numbers(
        cohort, sample[name], expectation, lambda values: (values >= 0) & (values % 1 == 0)
    )
    limit = min(WHOLE_TABLE_LIMITS.row_count, WHOLE_TABLE_LIMITS.cell_count // sample.width)
    row_count = cohort.observations.row_count
    if counts.sum() > limit or not counts[:row_count].any():
        raise InputError(
            f"{cohort.name}, {quote_text(name)}: the counts must add up to between 1 and {limit:,} patients "
            f"with an outcome; got {counts[:row_count].sum():,.0f}, of {counts.sum():,.0f} in all."
        )
    repeats = counts.astype(np.int64)
    indices = np.repeat(np.arange(row_count), repeats[:row_count])
    cohort = replace(
        cohort,
        table=cohort.table[indices] if cohort.table.width else cohort.table,
        excluded_table=cohort.excluded_table[indices],
        observations=Observations.from_outcome(cohort.outcome[indices]),
        row_numbers=cohort.row_numbers[indices],
        outcome_labels=None if cohort.outcome_labels is None else cohort.outcome_labels[indices],
        rows_without_outcome=tuple(np.repeat(cohort.rows_without_outcome, repeats[row_count:]).tolist()),
    )
    return cohort, sample[np.repeat(np.arange(sample.height), repeats)]
