"""The steps for tests whose result is pending, unknown or inadequate. None of those counts as a negative."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from cervirisk.guidance.algorithms import Algorithm, StaffAction
from cervirisk.guidance.ordering import can_resolve, has_interval_elapsed
from cervirisk.guidance.steps import FOLLOW_UP_REASONS, NextStep, StepReason
from cervirisk.vocabulary.results import SCREENING_TESTS, ScreeningResult

RESULT_TIMEOUT = timedelta(days=30)
_CONCLUSIVE = ("positive", "negative")
_INCONCLUSIVE = ("pending", "unknown", "inadequate")


def _is_result_of(result: ScreeningResult, test: ScreeningResult) -> bool:
    """Return whether `result` is the outcome of `test` itself, or of a repeat of it."""
    outcomes = _CONCLUSIVE if test.result == "inadequate" else (*_CONCLUSIVE, "inadequate")
    if result.kind != test.kind or result.result not in outcomes:
        return False
    if test.is_dated and (test.result == "pending" or test.kind == "biopsy" or result.date == test.date):
        return result.earliest >= test.earliest
    return can_resolve(result, test)


def _supersedes(result: ScreeningResult, test: ScreeningResult) -> bool:
    """Return whether `result` is later care that makes the missing result of `test` irrelevant."""
    if result.earliest < test.latest or not can_resolve(result, test):
        return False
    is_later_day = result.earliest > test.latest
    # A test of the same day may still be positive, unless it is known to have failed.
    is_informative = is_later_day or test.result == "inadequate"
    if test.kind == "biopsy":
        if result.kind == "treatment":
            return test.result != "pending" and is_informative
        return (
            test.result != "pending"
            and is_later_day
            and (result.kind, result.result) == ("colposcopy", "negative")
        )
    if result.kind == "treatment":
        return True
    if result.result not in _CONCLUSIVE:
        return False
    if result.kind in ("biopsy", "colposcopy"):
        return result.kind == "biopsy" or is_informative
    if test.kind == "colposcopy":
        return result.kind == "hpv" and has_interval_elapsed(result, test, 12)
    return result.kind in SCREENING_TESTS and (is_informative or not test.is_dated)


def find_inconclusive_results(results: Sequence[ScreeningResult]) -> list[ScreeningResult]:
    """Return the tests with no conclusive result that later results have not closed."""
    return [
        test
        for test in results
        if test.result in _INCONCLUSIVE
        and not any(_is_result_of(result, test) or _supersedes(result, test) for result in results)
    ]


def _get_deadline(test: ScreeningResult) -> date:
    """Return the day from which staff must act on `test`."""
    return test.earliest + RESULT_TIMEOUT if test.result == "pending" else test.earliest


def _is_awaited(test: ScreeningResult, today: date) -> bool:
    return test.result == "pending" and _get_deadline(test) > today


def _get_overdue_since(tests: Sequence[ScreeningResult], today: date) -> date | None:
    deadlines = (_get_deadline(test) for test in tests if test.is_dated)
    return min((deadline for deadline in deadlines if deadline < today), default=None)


def _get_action(tests: Sequence[ScreeningResult], repeat: StaffAction | None) -> StaffAction | None:
    return repeat if all(test.result == "inadequate" for test in tests) else "get_result"


def get_diagnostic_step(tests: Sequence[ScreeningResult], today: date) -> NextStep | None:
    """Return the step for the biopsies and overdue colposcopies among the inconclusive `tests`, or None."""
    reasons: dict[StaffAction, StepReason] = {
        "biopsy": "biopsy_inconclusive",
        "colposcopy": "colposcopy_inconclusive",
    }
    for kind, reason in reasons.items():
        if overdue := [test for test in tests if test.kind == kind and not _is_awaited(test, today)]:
            since = _get_overdue_since(overdue, today)
            return NextStep("see_clinician", reason, today, since, action=_get_action(overdue, kind))
    if deadlines := [_get_deadline(test) for test in tests if test.kind == "biopsy"]:
        return NextStep("await_result", "biopsy_pending", min(deadlines), action="get_result")
    return None


def apply_inconclusive_tests(
    step: NextStep, tests: Sequence[ScreeningResult], algorithm: Algorithm, today: date
) -> NextStep:
    """Return the screening `step` as the inconclusive `tests` change it. They have no diagnostic step."""
    awaited = [test for test in tests if _is_awaited(test, today)]
    accepted_kinds = algorithm.retests if step.reason in FOLLOW_UP_REASONS else SCREENING_TESTS
    replacements = [_get_deadline(test) for test in awaited if test.kind in accepted_kinds]
    overdue = [test for test in tests if test not in awaited]
    if step.code == "not_yet":
        overdue = [test for test in overdue if test.result != "inadequate"]
    if step.code == "no_screening":
        return step
    if replacements:
        return NextStep("await_result", "result_pending", max(replacements), action="get_result")
    if overdue:
        action = _get_action(overdue, algorithm.first_test)
        if step.code == "screen_now":
            reason = "result_unknown" if step.reason == "routine" else step.reason
            return replace(step, reason=reason, action=action)
        return NextStep(
            "screen_now", "result_unknown", today, _get_overdue_since(overdue, today), action=action
        )
    if awaited and step.code != "screen_now":
        due = min(filter(None, (step.due, *map(_get_deadline, awaited))))
        return NextStep("await_result", "result_pending", due, action="get_result")
    return step
