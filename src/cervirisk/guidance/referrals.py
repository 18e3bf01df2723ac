"""The steps for open findings of cancer and other open positives, with the specific action for staff."""

from collections.abc import Sequence
from datetime import date

from cervirisk.guidance.algorithms import StaffAction
from cervirisk.guidance.course import Course
from cervirisk.guidance.history import CARE_STAGES, History
from cervirisk.guidance.inconclusive import find_inconclusive_results
from cervirisk.guidance.ordering import can_resolve
from cervirisk.guidance.steps import NextStep, StepReason
from cervirisk.vocabulary.dates import add_months
from cervirisk.vocabulary.results import ScreeningResult

TREAT_WITHIN_MONTHS = 6
_TREATMENTS = ("ablation", "excision")
_ACTION_PRECEDENCE: tuple[StaffAction, ...] = (
    "excision",
    "review",
    "biopsy",
    "colposcopy",
    "ablation",
    "genotyping",
    "cytology",
    "via",
    "hpv",
)
"""If open positives of one stage need different actions, the first of these applies."""


def _is_confirmed_cancer(result: ScreeningResult) -> bool:
    return (result.kind, result.grade) == ("biopsy", "cancer")


def _rules_out_cancer(result: ScreeningResult) -> bool:
    """Return whether `result` is a dated biopsy that is known not to be cancer. An ungraded positive may be."""
    is_benign_or_precancer = result.result == "negative" or result.grade not in (None, "cancer")
    return result.kind == "biopsy" and result.is_dated and is_benign_or_precancer


def _is_closed_by_cancer_care(finding: ScreeningResult, history: History) -> bool:
    """Return whether cancer care covers `finding`. A report of care does not cover a finding that follows it."""
    if history.last_in_cancer_care is None:
        return history.in_cancer_care
    return (finding.earliest if history.in_cancer_care else finding.latest) <= history.last_in_cancer_care


def find_open_cancers(history: History) -> list[ScreeningResult]:
    """Return the findings of cancer that are open. Cancer care closes any, and a biopsy a suspected one."""
    biopsies = [result for result in history.results if _rules_out_cancer(result)]
    return [
        finding
        for finding in history.results
        if finding.indicates_cancer
        and not _is_closed_by_cancer_care(finding, history)
        and (_is_confirmed_cancer(finding) or not any(can_resolve(biopsy, finding) for biopsy in biopsies))
    ]


def _get_first_day(results: Sequence[ScreeningResult], today: date) -> date:
    return min((result.earliest for result in results if result.is_dated), default=today)


def _awaits_result(history: History, kind: str, findings: Sequence[ScreeningResult]) -> bool:
    """Return whether a test of `kind` followed all `findings`, and its result is still to be fetched."""
    return any(
        test.kind == kind
        and test.result != "inadequate"
        and all(can_resolve(test, finding) for finding in findings)
        for test in find_inconclusive_results(history.results)
    )


def get_cancer_step(history: History, today: date) -> NextStep | None:
    """Return the step for suspected or confirmed cancer, or None if there is no open finding of it."""
    cancers = find_open_cancers(history)
    if not cancers:
        return None
    action: StaffAction = "refer_for_biopsy"
    if any(map(_is_confirmed_cancer, cancers)):
        action = "refer_to_cancer_care"
    elif _awaits_result(history, "biopsy", cancers):
        action = "get_result"
    first_day = _get_first_day(cancers, today)
    since = first_day if first_day < today else None
    return NextStep("see_clinician", "suspected_cancer", today, since, action=action, high_grade=True)


def _get_result_action(positive: ScreeningResult, course: Course) -> StaffAction:
    """Return the action that `positive` needs if it is the most advanced open result."""
    match positive.kind, positive.grade:
        case "hpv", _:
            return course.get_hpv_action(positive)
        case "via", None:
            return course.algorithm.after_via
        case "cytology", "asc_us" if course.algorithm.first_test == "hpv" and len(course.open_positives) == 1:
            return "hpv"
        case "colposcopy", "low":
            return "biopsy"
        case ("colposcopy", None | "high") | ("biopsy", "cin2" | "cin3"):
            return "ablation"
        case "biopsy", "ais":
            return "excision"
        case "biopsy" | "unknown", _:
            return "review"
    return "colposcopy"


def _get_positive_action(course: Course, history: History, today: date) -> StaffAction:
    positives = course.open_positives
    stage = max(CARE_STAGES[positive.kind] for positive in positives)
    deciding = [positive for positive in positives if CARE_STAGES[positive.kind] == stage]
    action = min(
        (_get_result_action(positive, course) for positive in deciding), key=_ACTION_PRECEDENCE.index
    )
    if _awaits_result(history, action, deciding) or _awaits_result(history, "biopsy", deciding):
        return "get_result"
    if action != "ablation":
        return action
    is_stale = all(add_months(positive.earliest, TREAT_WITHIN_MONTHS) < today for positive in deciding)
    if is_stale and stage < CARE_STAGES["biopsy"]:
        return "review"
    is_glandular = any(positive.grade in ("agc", "ais") for positive in positives)
    return "excision" if is_glandular or course.last_treatment else "ablation"


def get_positive_step(course: Course, history: History, today: date) -> NextStep:
    """Return the step for `course.open_positives`, which must not be empty."""
    positives = course.open_positives
    highest_kind = max((positive.kind for positive in positives), key=CARE_STAGES.__getitem__)
    reasons: dict[str, StepReason] = {"hpv": "positive_hpv", "biopsy": "positive_biopsy"}
    first_day = _get_first_day(positives, today)
    action = _get_positive_action(course, history, today)
    return NextStep(
        "see_clinician",
        reasons.get(highest_kind, "positive_test"),
        today,
        since=first_day if first_day < today else None,
        treat_by=None if history.pregnant else add_months(first_day, TREAT_WITHIN_MONTHS),
        action=action,
        deferred=history.pregnant and action in _TREATMENTS,
        high_grade=any(positive.is_high_grade for positive in positives),
    )
