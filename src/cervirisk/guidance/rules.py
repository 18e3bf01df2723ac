"""Compute the next step from a history. The first rule that applies decides."""

from dataclasses import replace
from datetime import date

from cervirisk.guidance.course import Course, trace_course
from cervirisk.guidance.history import History, Programme
from cervirisk.guidance.inconclusive import (
    apply_inconclusive_tests,
    find_inconclusive_results,
    get_diagnostic_step,
)
from cervirisk.guidance.referrals import (
    find_open_cancers,
    get_cancer_step,
    get_positive_step,
)
from cervirisk.guidance.steps import NextStep, StepReason
from cervirisk.vocabulary.dates import add_months

START_AGE, START_AGE_WITH_HIV, STOP_AGE = 30, 25, 50
_DEFAULT_PROGRAMME = Programme()


def compute_next_step(history: History, today: date, programme: Programme = _DEFAULT_PROGRAMME) -> NextStep:
    """Apply the WHO 2021 rules to `history`. An unknown HIV status gets the general schedule.

    Examples
    --------
    >>> from cervirisk.vocabulary.dates import PartialDate
    >>> from cervirisk.vocabulary.results import ScreeningResult
    >>> today = date(2025, 1, 1)
    >>> test = ScreeningResult("hpv", "negative", PartialDate(2024, 3, 1), reported_on=today)
    >>> step = compute_next_step(History(date(1985, 6, 1), hiv=True, results=(test,)), today)
    >>> step.code, step.due
    ('return_later', datetime.date(2027, 3, 1))
    """
    if cancer_step := get_cancer_step(history, today):
        return cancer_step
    if history.symptoms:
        return NextStep("see_clinician", "symptoms", today, action="examine")
    if history.in_cancer_care:
        return NextStep("see_clinician", "cancer_care", today)
    algorithm = programme.get_algorithm(hiv=bool(history.hiv))
    course = trace_course(history.get_effective_results(), hiv=bool(history.hiv), algorithm=algorithm)
    if course.open_positives:
        return get_positive_step(course, history, today)
    if history.earlier_diagnosis and not _is_diagnosis_followed_up(history):
        return NextStep("see_clinician", "earlier_diagnosis", today, action="review")
    inconclusive_tests = find_inconclusive_results(history.results)
    if diagnostic_step := get_diagnostic_step(inconclusive_tests, today):
        return diagnostic_step
    step = _get_screening_step(history, course, today, programme)
    return apply_inconclusive_tests(step, inconclusive_tests, algorithm, today)


def get_step_without_symptoms(
    history: History, today: date, programme: Programme = _DEFAULT_PROGRAMME
) -> NextStep | None:
    """Return the step that symptoms precede but do not cancel, or None if they precede no step."""
    if not history.symptoms or find_open_cancers(history):
        return None
    return compute_next_step(replace(history, symptoms=()), today, programme)


def _get_screening_step(history: History, course: Course, today: date, programme: Programme) -> NextStep:
    first_test = course.algorithm.first_test

    def schedule_test(due: date, reason: StepReason, months: int) -> NextStep:
        if due > today:
            return NextStep("return_later", reason, due, action=first_test, interval_months=months)
        since = due if due < today else None
        return NextStep("screen_now", reason, today, since, action=first_test, interval_months=months)

    if follow_up := course.follow_up:
        step = schedule_test(follow_up.due, follow_up.reason, follow_up.months)
        return step if follow_up.after.is_dated else replace(step, since=None)
    if not history.has_cervix:
        return NextStep("no_screening", "no_cervix")
    start_age = START_AGE_WITH_HIV if history.hiv else START_AGE
    start_date = add_months(history.birth_date, 12 * start_age)
    months_by_repeat_date = {}
    for test in course.negatives:
        months = programme.get_interval_months(test.kind, hiv=course.hiv)
        months_by_repeat_date[add_months(test.earliest, months)] = months
    due = max([start_date, *months_by_repeat_date])
    if today < start_date:
        step = NextStep("not_yet", "below_start_age", due, action=first_test)
        return (
            replace(step, start_age=start_age)
            if history.is_birth_date_estimated and due == start_date
            else step
        )
    if _meets_stop_rule(history, course, today, programme):
        return NextStep("screening_complete", "two_negatives")
    if not months_by_repeat_date:
        return NextStep("screen_now", "never_screened", today, action=first_test)
    return schedule_test(due, "routine", months_by_repeat_date[max(months_by_repeat_date)])


def _is_diagnosis_followed_up(history: History) -> bool:
    return any(
        result.kind == "treatment"
        or (result.kind in ("colposcopy", "biopsy") and result.result == "negative" and result.is_dated)
        for result in history.results
        if not history.follow_up_after or result.earliest > history.follow_up_after
    )


def _meets_stop_rule(history: History, course: Course, today: date, programme: Programme) -> bool:
    stop_date = add_months(history.birth_date, 12 * STOP_AGE)
    negatives = course.negatives
    if today <= stop_date or len(negatives) < 2:
        return False
    last_test_day = max(test.earliest for test in negatives)
    for index, first in enumerate(negatives):
        interval_months = programme.get_interval_months(first.kind, hiv=course.hiv)
        earliest_second = max(stop_date, add_months(first.latest, interval_months - 6))
        if earliest_second > last_test_day:
            continue
        latest_second = add_months(first.earliest, 120)
        if any(
            second_index > index and second.earliest >= earliest_second and second.latest <= latest_second
            for second_index, second in enumerate(negatives)
        ):
            return True
    return False
