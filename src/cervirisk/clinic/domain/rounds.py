"""Pairs a patient's answers with the screening round that followed them, for the export and the dashboard."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from cervirisk.clinic.domain.entries import Assessment, ResultEntry
from cervirisk.clinic.domain.patient import Patient
from cervirisk.cohort.cohort import SCREEN_POSITIVE
from cervirisk.guidance.course import trace_course
from cervirisk.guidance.history import CARE_STAGES
from cervirisk.vocabulary.dates import add_months
from cervirisk.vocabulary.results import GRADES, LOW_GRADES, SCREENING_TESTS, ScreeningResult, normalize_types

ROUND_MONTHS = 12
_COHORT_COLUMNS = {
    "colposcopy": "hinselmann",
    "schiller": "schiller",
    "cytology": "cytology",
    "biopsy": "biopsy",
}
"""The cohort column of each result kind. VIA is not Hinselmann's test, and has no column."""
_SCREEN_WINDOW = timedelta(days=30)
"""Screening tests within this interval form one screen, which is positive if any of them is."""
_SCALE_BY_KIND = {
    kind: (
        "negative",
        *(grade for grade in GRADES.get(kind, ()) if grade in LOW_GRADES),
        "positive",
        *(grade for grade in GRADES.get(kind, ()) if grade not in LOW_GRADES),
    )
    for kind in ("hpv", "dual_stain", *GRADES)
}
"""In ascending severity. An ungraded positive may be of any grade, so it outranks a low grade and no other."""


@dataclass(frozen=True)
class ScreeningRound:
    """A patient's first screening at this clinic: the preceding assessment, and the outcomes by cohort column."""

    assessment: Assessment
    outcomes: dict[str, int]
    details: dict[str, str] = field(default_factory=dict)
    """The genotypes and the highest grades, by cohort column."""


def get_conclusive_results(patient: Patient) -> list[tuple[date, ResultEntry]]:
    """Return the day and entry of each positive or negative result that this clinic observed, oldest first."""
    dated_entries = [
        (day, entry)
        for entry in patient.get_active_results()
        if (day := entry.exact_day) and not entry.reported and entry.result in ("positive", "negative")
    ]
    return sorted(dated_entries, key=lambda pair: pair[0])


def get_test_outcomes(patient: Patient, start: date, end: date) -> dict[str, int]:
    """Return, by cohort column, 1 if the test was ever positive from `start` to `end` inclusive, else 0."""
    outcomes: dict[str, int] = {}
    for day, entry in get_conclusive_results(patient):
        if start <= day <= end and (column := _COHORT_COLUMNS.get(entry.kind)):
            outcomes[column] = max(outcomes.get(column, 0), int(entry.result == "positive"))
    return outcomes


def get_graded_results(
    entries: Sequence[ResultEntry | ScreeningResult],
) -> tuple[dict[str, int], dict[str, str]]:
    """Return the CIN2+ and CIN3+ outcomes, and the genotypes and grades, of one round's conclusive `entries`."""
    details = {}
    kinds = {entry.kind for entry in entries}
    for kind, scale in _SCALE_BY_KIND.items():
        if kind in kinds:
            values = [str(entry.grade or entry.result) for entry in entries if entry.kind == kind]
            details[f"{kind}_grade" if kind in _COHORT_COLUMNS else f"{kind}_result"] = max(
                values, key=scale.index
            )
    if types := normalize_types(name for entry in entries for name in entry.types):
        details["hpv_genotype"] = ", ".join(name if name == "other" else f"HPV{name}" for name in types)
    if "biopsy" not in kinds:
        return {}, details
    outcomes = {}
    biopsies = {entry.grade or entry.result for entry in entries if entry.kind == "biopsy"}
    for column, lowest_grade in (("cin2_plus", "cin2"), ("cin3_plus", "cin3")):
        if not biopsies.isdisjoint(GRADES["biopsy"][GRADES["biopsy"].index(lowest_grade) :]):
            outcomes[column] = 1
        elif "positive" not in biopsies:
            outcomes[column] = 0
    return outcomes, details


def find_first_round(patient: Patient) -> ScreeningRound | None:
    """Return the patient's first round, or None if she has no assessment.

    Answers given after a result may reflect it, so they are never paired with it.
    """
    assessments = patient.get_active_assessments()
    if not assessments:
        return None
    results = get_conclusive_results(patient)
    for start, first_entry in results:
        preceding = [
            assessment
            for assessment in assessments
            if assessment.date <= start <= add_months(assessment.date, ROUND_MONTHS)
            or first_entry.is_dated_early_by_clock(assessment)
        ]
        if not preceding:
            continue
        first_tests = [entry for day, entry in results if day == start]
        if _is_follow_up(patient, start, first_tests):
            break
        screening_tests = [
            entry
            for day, entry in results
            if start <= day <= start + _SCREEN_WINDOW and entry.kind in SCREENING_TESTS
        ]
        if not any(entry.kind in SCREENING_TESTS for entry in first_tests):
            # Colposcopy and Schiller's test count as screening only if no screening test preceded them.
            screening_tests += [entry for entry in first_tests if entry.kind != "biopsy"]
        end = add_months(start, ROUND_MONTHS)
        outcomes, details = get_graded_results([entry for day, entry in results if start <= day <= end])
        outcomes |= get_test_outcomes(patient, start, end)
        if screening_tests:
            outcomes[SCREEN_POSITIVE] = int(any(entry.result == "positive" for entry in screening_tests))
        return ScreeningRound(_select_assessment(preceding), outcomes, details)
    return ScreeningRound(_select_assessment(assessments), {})


def _is_follow_up(patient: Patient, day: date, tests: list[ResultEntry]) -> bool:
    """Return whether the `tests` of `day` followed a treatment or an open positive, and so were not screening."""
    earlier_results = []
    for entry in patient.get_active_results():
        latest = entry.exact_day or entry.screening_result.latest
        if latest < day or (entry.reported and latest == day):
            earlier_results.append(entry.screening_result)
    if not earlier_results:
        return False
    if any(result.kind == "treatment" for result in earlier_results):
        return True
    stage = min(CARE_STAGES[entry.kind] for entry in tests)
    return any(
        CARE_STAGES[positive.kind] < stage or day <= add_months(positive.latest, ROUND_MONTHS)
        for positive in trace_course(earlier_results, hiv=False).open_positives
    )


def _select_assessment(assessments: list[Assessment]) -> Assessment:
    """Return the latest assessment with an answer besides age, or else the latest."""
    informative = [assessment for assessment in assessments if len(assessment.answers) > 1]
    return (informative or assessments)[-1]
