"""Checking a cohort for an analysis that uses only some of its columns, and fits no model."""

from collections.abc import Iterable
from dataclasses import replace

from cervirisk.checks import Review, check
from cervirisk.cohort.cohort import Cohort
from cervirisk.errors import InputError

_FITTING_FINDING_CODES = {"small-sample", "strong-predictor", "rare-levels", "no-inputs", "too-wide"}


def require_cohort(cohort: object) -> None:
    """Raise `InputError` unless `cohort` is a `Cohort`."""
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"cohort must be a Cohort; got {type(cohort).__name__}. Create one with read_cohort(table, target=...)."
        )


def check_columns(cohort: Cohort, column_names: Iterable[str], group: str | None) -> Review:
    """Check the inputs among `column_names`, and keep all of them, because the analysis uses them regardless."""
    names = tuple(column_names)
    review = check(replace(cohort.exclude_inputs(set(cohort.inputs) - set(names)), keep=names), group=group)
    findings = tuple(finding for finding in review.findings if finding.code not in _FITTING_FINDING_CODES)
    review = replace(review, findings=findings)
    review.raise_for_errors()
    return review
