"""The order of results whose dates may be partial, unknown or wrong."""

from collections.abc import Sequence
from datetime import date

from cervirisk.guidance.history import CARE_STAGES
from cervirisk.vocabulary.dates import add_months
from cervirisk.vocabulary.results import ScreeningResult

EARLY_TOLERANCE_MONTHS = 2
"""A follow-up test counts even if it is this many months early."""


def has_interval_elapsed(test: ScreeningResult, after: ScreeningResult, months: int) -> bool:
    return test.earliest >= add_months(after.latest, months - EARLY_TOLERANCE_MONTHS)


def _is_assumed_to_follow(result: ScreeningResult, positive: ScreeningResult) -> bool:
    """Return whether `result` is a later stage with the same date range, and `positive` no test of cure."""
    may_be_test_of_cure = (result.kind, positive.kind) == ("treatment", "hpv") and (
        positive.latest >= add_months(result.earliest, 12 - EARLY_TOLERANCE_MONTHS)
    )
    return (
        (positive.earliest, positive.latest) == (result.earliest, result.latest)
        and CARE_STAGES.get(positive.kind, 0) < CARE_STAGES.get(result.kind, 0)
        and not may_be_test_of_cure
    )


def _is_misdated(result: ScreeningResult, problem: ScreeningResult) -> bool:
    """Return whether `result` is dated after `problem`, although it was entered before `problem` took place."""
    is_entered_on_its_day = problem.earliest >= problem.reported_on
    return (
        is_entered_on_its_day
        and 0 < result.entry_order < problem.entry_order
        and result.earliest > problem.latest
    )


def can_resolve(result: ScreeningResult, problem: ScreeningResult) -> bool:
    """Return whether `result` certainly took place with or after `problem`."""
    if _is_misdated(result, problem):
        return False
    return problem.latest <= result.earliest or _is_assumed_to_follow(result, problem)


def sort_results(results: Sequence[ScreeningResult]) -> list[ScreeningResult]:
    """Sort `results` by date. A positive with a partial date sorts at its latest possible day.

    A result that is assumed to follow such a positive moves with it, but resolves no other that it passes.
    """
    if len(results) < 2:
        return [*results]
    positives = [result for result in results if result.result == "positive"]

    def get_sort_key(result: ScreeningResult) -> tuple[date, int, bool, str, date, date, tuple[object, ...]]:
        is_positive = result.result == "positive"
        earliest, latest = result.earliest, result.latest
        sorts_late = earliest != latest and (
            is_positive or any(_is_assumed_to_follow(result, positive) for positive in positives)
        )
        day = latest if sorts_late else earliest
        stage = CARE_STAGES.get(result.kind, 0)
        return day, stage, is_positive, result.kind, earliest, latest, result.details

    return sorted(results, key=get_sort_key)
