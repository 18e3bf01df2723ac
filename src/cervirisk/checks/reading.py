"""Findings about what `read_cohort` did, or could not decide."""

from collections.abc import Iterator

import numpy as np

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.cohort.cohort import SCREEN_POSITIVE, Cohort
from cervirisk.cohort.columns import ClearedCells
from cervirisk.errors import format_count, format_names, quote_text
from cervirisk.vocabulary.questionnaire import TESTS


def report_reading(cohort: Cohort) -> Iterator[Finding]:
    """Yield the reader's questions, and findings for the rows, cells and columns that it did not use."""
    for question in cohort.questions:
        yield create_finding(question.code, question.message, question.columns, remedy=question.remedy)
    yield from _report_reading_changes(cohort)
    yield from _report_outcome_levels(cohort)
    # With a test as the outcome, the stage says that the other tests are not inputs.
    if cohort.target not in (*TESTS, SCREEN_POSITIVE):
        names = [name for name in cohort.other_tests.columns if not cohort.has_input(name)]
        if names:
            message = f"{format_names(names)} may not be known before {quote_text(cohort.target)}. Left out."
            yield create_finding("unused-test", message, names, left_out=True)


def _report_outcome_levels(cohort: Cohort) -> Iterator[Finding]:
    """Yield a finding if the outcome has several levels and a non-event is rare, unordered or above an event."""
    spec = cohort.mapping.get_spec(cohort.target)
    if (
        spec is None
        or cohort.outcome_labels is None
        or cohort.follow_up
        or cohort.outcome_labels.n_unique() <= 2
    ):
        return
    counts = dict(cohort.outcome_labels.filter(cohort.outcome == 0).value_counts().iter_rows())
    if spec.levels:
        lowest_event = min(
            (index for index, level in enumerate(spec.levels) if level in (spec.positive or ())), default=0
        )
        labels = [level for level in spec.levels[lowest_event:] if level in counts]
    else:
        # Of several unordered levels, any may be an event or an unknown outcome, as "lost to follow-up" is.
        word_count = sum(not label.isdecimal() for label in counts)
        labels = sorted(label for label, count in counts.items() if count < 5 or word_count > 1)
    if labels:
        message = f"{format_names(labels)} in {quote_text(cohort.target)} counts as no event."
        row_numbers = cohort.row_numbers[cohort.outcome_labels.is_in(labels).to_numpy()]
        yield create_finding("outcome-levels", message, [cohort.target], row_numbers)


def _report_reading_changes(cohort: Cohort) -> Iterator[Finding]:
    """Yield findings for the rows that `read_cohort` dropped and the cells that it cleared."""
    if cohort.rows_without_outcome:
        message = (
            f"{format_count(len(cohort.rows_without_outcome), 'row')} had no outcome, and cannot be scored."
        )
        yield create_finding("no-outcome", message, [cohort.target], cohort.rows_without_outcome)
    missing_codes_by_reason: dict[str, list[ClearedCells]] = {}
    for cleared in cohort.cleared_cells:
        if cleared.code == "gap-code":
            missing_codes_by_reason.setdefault(cleared.reason, []).append(cleared)
        else:
            rows = format_count(len(cleared.row_numbers), "row")
            message = f"{format_names(cleared.columns)} was blanked in {rows}: {cleared.reason}."
            yield create_finding(cleared.code, message, cleared.columns, cleared.row_numbers)
    for reason, records in missing_codes_by_reason.items():
        names = [cleared.columns[0] for cleared in records]
        row_numbers = np.concatenate([cleared.row_numbers for cleared in records])
        message = (
            f"{reason} in {format_count(len(row_numbers), 'cell')} of {format_names(names, max_count=3)}."
        )
        yield create_finding("gap-code", message, names, np.unique(row_numbers))
