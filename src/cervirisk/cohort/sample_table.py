"""The columns of a whole sample, including the rows that a cohort omits because they have no outcome."""

import re

import numpy as np
import polars as pl

from cervirisk.cohort.ages import AGE, compute_ages
from cervirisk.cohort.cohort import SCREENING_RESULTS, Cohort
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.cohort.outcome import is_histology_name
from cervirisk.tables.applying import parse_column
from cervirisk.tables.mapping import ColumnSpec
from cervirisk.tables.table import Table
from cervirisk.tables.text import normalize_text
from cervirisk.vocabulary.names import normalize_name

_MIN_UNVERIFIED_ROWS = 10
"""With fewer, no column can predict verification significantly."""
_MAX_TEXT_LEVELS = 64
_SCREENING_TEST_PATTERN = re.compile(
    r"(c[iy]tolog(y|ia|ie)|(pap)?smear|pap|via|(hr)?(hpv|vph)\d*|(hpv)?genotype|dualstain)(test|result|status|grade|type)*"
)
_COLPOSCOPY_PATTERN = re.compile("[ck]olpo|hinselmann|schiller")
_VERIFICATION_PATTERN = re.compile(f"biops|histol|patholog|verif|{_COLPOSCOPY_PATTERN.pattern}")
_PERFORMED_PATTERN = re.compile("done|taken|performed|attended|^had")
_MIN_FLAGGED_FRACTION = 0.95


def read_sample(cohort: Cohort, table: Table, has_outcome: np.ndarray) -> pl.DataFrame:
    """Return the cohort's columns, followed by the rows of `table` that have no outcome if they can matter."""
    is_counted = bool(cohort.mapping.get_columns("count"))
    if np.count_nonzero(~has_outcome) < (1 if is_counted else _MIN_UNVERIFIED_ROWS):
        return pl.DataFrame([*cohort.table, *cohort.excluded_table])
    specs = [spec for spec in cohort.mapping if spec.role != "outcome"]
    columns = [column for spec in specs for column in _parse_all_rows(table, spec)]
    spec_by_role = {spec.role: spec for spec in specs}
    is_age_derived = cohort.has_input(AGE) and all(column.name != AGE for column in columns)
    if is_age_derived:
        columns.append(compute_ages(table, spec_by_role["birth_date"], spec_by_role["date"]))
    order = np.argsort(~has_outcome, kind="stable")
    return pl.DataFrame([column[order] for column in columns])


def _parse_all_rows(table: Table, spec: ColumnSpec) -> list[pl.Series]:
    """Apply a `spec` that was inferred from the rows with an outcome. The other rows never cause an error.

    If they have levels of their own, as when no negative test was verified, the column is read as text.
    """
    cells = table.cells[spec.column]
    if spec.type != "date":
        parsed = parse_column(cells, spec, table.decimal_mark, SCREENING_LEXICON)
        may_be_text = spec.role in ("input", "ignored") and spec.type != "several"
        if not (may_be_text and len(parsed.invalid_indices) and cells.n_unique() <= _MAX_TEXT_LEVELS):
            return parsed.columns
    return [normalize_text(cells).rename(spec.name)]


def list_covariates(cohort: Cohort, sample: pl.DataFrame) -> tuple[str, ...]:
    """Return the columns of `sample` that are known before the outcome is verified or follow-up ends.

    A screening test precedes verification even if it is no input. Any other dropped column may follow it.
    """
    row_count = cohort.observations.row_count
    names = [*cohort.inputs, *cohort.mapping.get_columns("risk")]
    is_histology = cohort.target in ("biopsy", "biopsy_grade") or is_histology_name(cohort.target)
    if is_histology or (sample.height > row_count and not _is_screening_test(cohort.target)):
        tests = [spec for spec in cohort.mapping if spec.role == "ignored" and _is_screening_test(spec.name)]
        names += [*SCREENING_RESULTS, *(name for spec in tests for name in spec.output_names)]
    return tuple(
        name
        for name in dict.fromkeys(names)
        if name in sample.columns and not _is_part_of_verification(sample[name], row_count)
    )


def _is_screening_test(name: str) -> bool:
    return name in SCREENING_RESULTS or bool(_SCREENING_TEST_PATTERN.fullmatch(normalize_name(name)))


def _is_part_of_verification(cells: pl.Series, verified_count: int) -> bool:
    """Return whether the column records the verification itself, and so cannot explain it.

    It is a finding that only the verified rows have, or a flag such as "biopsy taken".
    """
    verified, unverified = cells.head(verified_count), cells.slice(verified_count)
    name = normalize_name(cells.name)
    if not len(unverified) or not _VERIFICATION_PATTERN.search(name):
        return False
    if unverified.count() < min(_MIN_UNVERIFIED_ROWS, len(unverified)):
        return True
    # If only abnormal colposcopies were biopsied, the column is as uniform as a flag, but does explain it.
    if _COLPOSCOPY_PATTERN.search(name) and not _PERFORMED_PATTERN.search(name):
        return False
    usual_value = verified.mode().sort().first()
    is_flagged = cells.eq_missing(usual_value).to_numpy()
    return bool(
        is_flagged[:verified_count].mean() >= _MIN_FLAGGED_FRACTION
        and is_flagged[verified_count:].mean() < 0.5
    )
