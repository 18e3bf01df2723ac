"""Execution of all checks, and exclusion of the columns that they reject."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from cervirisk.checks.codes import detect_category_codes
from cervirisk.checks.columns import detect_anomalies, detect_non_input
from cervirisk.checks.design import detect_case_control, detect_design_columns
from cervirisk.checks.findings import FINDING_KINDS, QUESTION_FIELDS, Finding, create_finding
from cervirisk.checks.leaks import detect_combination_leaks, detect_leak, detect_strong_predictor
from cervirisk.checks.patients import clear_identifying_levels, find_patient_column, find_repeated_identifier
from cervirisk.checks.preprocessing import detect_duplicate_rows, detect_imputation, detect_interpolation
from cervirisk.checks.profile import ColumnProfile
from cervirisk.checks.reading import report_reading
from cervirisk.checks.size import check_sample_size, count_parameters
from cervirisk.checks.weighting import apply_design
from cervirisk.cohort.cohort import SCREENING_RESULTS, Cohort
from cervirisk.cohort.duplicates import assign_fold_groups, assign_patient_ids
from cervirisk.cohort.identifiers import is_identifier_column
from cervirisk.cohort.observations import Observations
from cervirisk.display import Reportable
from cervirisk.errors import InputError, format_count, quote_text
from cervirisk.metrics.intervals import IntervalEstimate, compute_observed_risk
from cervirisk.tables.mapping import ColumnMapping, Question
from cervirisk.tables.mapping_file import write_mapping
from cervirisk.vocabulary.questionnaire import ITEMS


@dataclass(frozen=True, eq=False)
class Review(Reportable):
    """A cohort as it will be modelled, and the findings of its checks."""

    REPORT_BUILDER = "cervirisk.report.review:build_review_report"

    cohort: Cohort
    findings: tuple[Finding, ...]
    group_column: str | None
    """The column that identifies patients, if there is one."""
    patient_count: int
    fold_groups: np.ndarray
    """A group id per row. Rows with the same id must share a fold."""
    required_row_count: int | None
    """The minimum sample size by Riley's criteria, or None if no model can be fitted."""

    @property
    def observations(self) -> Observations:
        """The cohort's observations. Rows share a patient id if they share an identifier or are duplicates."""
        return self.cohort.observations

    @property
    def observed_risk(self) -> IntervalEstimate:
        """The event rate: weighted, corrected for verification and at the horizon, as the design requires."""
        return compute_observed_risk(self.observations).compute_interval(self.observations)

    @property
    def size_description(self) -> str:
        """The cohort's size, as in "858 patients" or "600 rows from 200 patients"."""
        patients = format_count(self.patient_count, "patient")
        if self.observations.row_count == self.patient_count:
            return patients
        return f"{self.observations.row_count:,} rows from {patients}"

    @property
    def questions(self) -> list[Question]:
        """The findings that name two plausible readings. No model is fitted until each is settled."""
        return [
            Question(
                finding.code, finding.columns, finding.message, finding.remedy, QUESTION_FIELDS[finding.code]
            )
            for finding in self.findings
            if finding.code in QUESTION_FIELDS
        ]

    def write_mapping(self, path: str | PathLike[str]) -> None:
        """Write how each column was read, as a table that `read_cohort` accepts as `mapping`."""
        write_mapping(self.cohort.mapping, path, self.questions)

    def raise_for_errors(self) -> None:
        """Raise `InputError` if any finding has the severity "error"."""
        errors = [finding for finding in self.findings if finding.severity == "error"]
        if errors:
            details = "\n".join(f"{error.message} {error.remedy}" for error in errors)
            raise InputError(f"{self.cohort.name}: {details}")

    def to_dict(self) -> dict[str, Any]:
        """Return the review as JSON-serializable data."""
        cohort = self.cohort
        return {
            "cohort": cohort.name,
            "simulated": cohort.simulated,
            "read_as": list(cohort.notes),
            "target": cohort.target,
            "positive": cohort.positive,
            "stage": cohort.stage,
            "rows": self.observations.row_count,
            "patients": self.patient_count,
            "positives": self.observations.event_count,
            "observed_risk": asdict(self.observed_risk),
            "horizon": cohort.follow_up.horizon if cohort.follow_up else None,
            "rows_without_outcome": len(cohort.rows_without_outcome),
            "missing_cells": cohort.missing_cell_count,
            "inputs": cohort.inputs,
            "not_inputs": cohort.excluded_table.columns,
            "mapping": cohort.mapping.to_records(),
            "findings": [asdict(finding) for finding in self.findings],
        }


def check(cohort: Cohort, *, group: str | None = None) -> Review:
    """Check a cohort, exclude the columns that must not be inputs, and assign patient ids.

    Parameters
    ----------
    group
        The column that identifies patients. By default, it is detected from its name or its distribution.

    Examples
    --------
    >>> import cervirisk
    >>> table = cervirisk.simulate(500)
    >>> review = check(cervirisk.read_cohort(table.with_columns(healthy=1 - table["biopsy"])))
    >>> review.findings[0].code, "healthy" in review.cohort.inputs
    ('leak', False)
    """
    # The checks count rows, so they ignore any weights from an earlier review.
    cohort = replace(cohort, observations=Observations.from_outcome(cohort.outcome))
    group = group or next(iter(cohort.mapping.get_columns("id")), None)
    group_column = cohort.resolve_column(group, "--group") if group else None
    if group_column:
        cohort = cohort.exclude_inputs([group_column])
    # The copies of a counted row are equal by definition, even in a row number, and are different patients.
    is_counted = bool(cohort.mapping.get_columns("count"))
    cohort, profiles, findings, repeated_identifier = _exclude_invalid_inputs(
        cohort, has_group=bool(group_column) or is_counted
    )
    if not group_column and not is_counted:
        group_column = repeated_identifier or find_patient_column(cohort, profiles)
    identifiers = cohort.get_column(group_column) if group_column else None
    findings += report_reading(cohort)
    findings += detect_case_control(cohort)
    findings += detect_anomalies(profiles, cohort)
    findings += detect_interpolation(profiles, cohort)
    findings += detect_imputation(profiles, cohort)

    patient_count = cohort.observations.row_count
    if identifiers is not None and (finding := _detect_repeated_patients(identifiers, cohort)):
        findings.append(finding)
        cohort = replace(cohort, table=clear_identifying_levels(cohort.table, identifiers))
        patient_count = identifiers.drop_nulls().n_unique() + identifiers.null_count()

    parameter_count = count_parameters(profiles)
    patient_ids = fold_groups = np.arange(cohort.observations.row_count)
    if parameter_count and not is_counted:
        patient_ids = assign_patient_ids(cohort.table, identifiers)
        fold_groups = assign_fold_groups(cohort.table, patient_ids)
        findings += detect_duplicate_rows(cohort)
    elif identifiers is not None:
        patient_ids = fold_groups = assign_patient_ids(
            identifiers.to_frame(), identifiers, is_coincidental=np.ones(len(identifiers), dtype=bool)
        )
    cohort = replace(cohort, observations=cohort.observations.with_patient_ids(patient_ids))
    if not any(finding.code in QUESTION_FIELDS for finding in findings):
        findings += detect_category_codes(profiles, cohort)
    cohort = replace(cohort, mapping=_update_roles(cohort, findings, group_column))

    size_check = check_sample_size(cohort, parameter_count, patient_count)
    if cohort.design and cohort.observations.has_both_classes:
        if cohort.design.psus is not None:
            fold_groups = cohort.design.psus[: cohort.observations.row_count]
        cohort, design_findings = apply_design(_exclude_invalid_covariates(cohort, findings, group_column))
        findings += design_findings
    if size_check.finding:
        findings.append(size_check.finding)
    findings.sort(key=lambda finding: list(FINDING_KINDS).index(finding.code))
    return Review(
        cohort, tuple(findings), group_column, patient_count, fold_groups, size_check.required_row_count
    )


def _exclude_invalid_covariates(cohort: Cohort, findings: list[Finding], group_column: str | None) -> Cohort:
    """Apply the inputs' checks to the weights' covariates, which may include columns that a model does not use."""
    assert cohort.design
    invalid_names = _get_flagged_columns([finding for finding in findings if finding.left_out]) | {
        group_column
    }
    results = {*SCREENING_RESULTS, *cohort.mapping.get_columns("risk")}

    def is_valid(name: str) -> bool:
        if name in results or cohort.has_input(name):
            return True
        if name in invalid_names:
            return False
        column = ColumnProfile.from_cells(cohort.get_column(name), cohort.observations)
        return _detect_invalid_input(column, cohort) is None

    names = tuple(filter(is_valid, cohort.design.covariates.columns))
    return replace(cohort, design=replace(cohort.design, covariate_names=names))


def _update_roles(cohort: Cohort, findings: list[Finding], group_column: str | None) -> ColumnMapping:
    """Return the cohort's mapping with the roles that the checks assigned. A questioned role is unstated."""
    questioned = _get_flagged_columns(
        [finding for finding in findings if QUESTION_FIELDS.get(finding.code) == "role"]
    )
    unreadable = {name for question in cohort.questions for name in question.columns}
    specs = []
    for spec in cohort.mapping:
        if spec.name == group_column and spec.role != "outcome":
            spec = replace(spec, role="id", type="text")
        elif spec.name in questioned:
            spec = replace(spec, role=None)
        elif (
            spec.role in ("input", "site")
            and spec.name not in unreadable
            and not any(map(cohort.has_input, spec.output_names))
        ):
            spec = replace(spec, role="ignored")
        specs.append(spec)
    return ColumnMapping(tuple(specs))


def _exclude_invalid_inputs(
    cohort: Cohort, *, has_group: bool
) -> tuple[Cohort, list[ColumnProfile], list[Finding], str | None]:
    """Return the cohort without its invalid inputs, the other inputs' profiles, the findings and any repeated id."""
    compute_profile = partial(ColumnProfile.from_cells, observations=cohort.observations)
    with ThreadPoolExecutor(pl.thread_pool_size()) as executor:
        profiles = list(executor.map(compute_profile, cohort.table))
    findings = list(detect_design_columns(cohort, profiles))
    candidates = [column for column in profiles if column.name not in _get_flagged_columns(findings)]
    findings += [finding for column in candidates if (finding := _detect_invalid_input(column, cohort))]
    has_identifier = has_group or _has_repeated_named_identifier(cohort)
    repeated_identifier = None if has_identifier else find_repeated_identifier(cohort, candidates)
    if repeated_identifier and repeated_identifier not in _get_flagged_columns(findings):
        message = f"{quote_text(repeated_identifier)} identifies patients."
        findings.append(create_finding("identifier", message, [repeated_identifier], left_out=True))
    findings += detect_combination_leaks(cohort.exclude_inputs(_get_flagged_columns(findings)))
    flagged_columns = _get_flagged_columns(findings)
    findings = [_apply_keep_option(finding, cohort.keep) for finding in findings]
    for column in profiles:
        if column.name in flagged_columns or cohort.is_test(column.name):
            continue
        if finding := detect_strong_predictor(column, cohort.observations):
            findings.append(finding)
    cohort = cohort.exclude_inputs(flagged_columns - set(cohort.keep))
    return (
        cohort,
        [column for column in profiles if cohort.has_input(column.name)],
        findings,
        repeated_identifier,
    )


def _has_repeated_named_identifier(cohort: Cohort) -> bool:
    """Return whether a column that is named as a patient's id repeats. One that does not may number the visits."""
    return any(
        is_identifier_column(cells) and cells.drop_nulls().n_unique() < cells.count()
        for cells in (*cohort.table, *cohort.excluded_table)
    )


def _get_flagged_columns(findings: list[Finding]) -> set[str]:
    return {name for finding in findings for name in finding.columns}


def _detect_invalid_input(column: ColumnProfile, cohort: Cohort) -> Finding | None:
    if cohort.is_test(column.name):
        return None
    finding = detect_non_input(column, cohort.mapping.get_spec(column.name)) or detect_leak(column, cohort)
    is_item = cohort.questionnaire and column.name in ITEMS
    if finding and is_item and finding.code not in ("leak", "empty-column"):
        return None
    return finding


def _apply_keep_option(finding: Finding, keep: tuple[str, ...]) -> Finding:
    if finding.code in QUESTION_FIELDS:
        return finding
    if set(finding.columns) <= set(keep):
        return replace(finding, left_out=False, message=f"{finding.message} Kept.")
    return replace(finding, message=f"{finding.message} Left out.")


def _detect_repeated_patients(identifiers: pl.Series, cohort: Cohort) -> Finding | None:
    is_repeated = (identifiers.is_duplicated() & identifiers.is_not_null()).to_numpy()
    row_numbers = cohort.row_numbers[is_repeated]
    if not len(row_numbers):
        return None
    message = (
        f"{format_count(len(row_numbers), 'row')} share their {quote_text(identifiers.name)}. "
        "Each patient stays in one fold."
    )
    return create_finding("repeated-patients", message, [identifiers.name], row_numbers)
