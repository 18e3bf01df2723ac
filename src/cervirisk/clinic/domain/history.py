"""Builds the `History` that the guidance rules take, from a patient record or a standalone check."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta

from cervirisk.clinic.domain.ages import compute_latest_birth_date
from cervirisk.clinic.domain.entries import SelfReport, Visit
from cervirisk.clinic.domain.forms import CheckForm
from cervirisk.clinic.domain.patient import Patient, merge_answers
from cervirisk.guidance import History
from cervirisk.vocabulary.results import ScreeningResult

_PREGNANCY_DURATION = timedelta(days=280)


def build_patient_history(patient: Patient, today: date, *new_visits: Visit) -> History:
    """Return the history of `patient` as of `today`, including `new_visits` that are about to be added."""
    return build_history_and_answers(patient, today, *new_visits)[0]


def build_history_and_answers(
    patient: Patient, today: date, *new_visits: Visit
) -> tuple[History, dict[str, float]]:
    """Return `build_patient_history` and `patient.get_latest_answers`, which share the sorting of her visits."""
    orderings = patient.get_visit_orderings(*new_visits)
    answers = merge_answers(orderings)
    history = _build_history(
        birth_date=patient.estimate_birth_date(*new_visits),
        is_birth_date_estimated=not patient.details.birth_date,
        orderings=orderings,
        answers=answers,
        unexamined_reports=patient.select_unexamined_visits(orderings[0]),
        results=[entry.screening_result for entry in patient.get_active_results()],
        today=today,
    )
    return history, answers


def build_check_history(check: CheckForm, today: date) -> History:
    """Return the history of a standalone check: one report made `today`, which no clinician has examined."""
    return build_report_history(SelfReport.from_check(check, today), today)


def build_report_history(report: SelfReport, today: date) -> History:
    """Return the history that `report` alone gives, as of `today`."""
    return _build_history(
        birth_date=compute_latest_birth_date(report.answers["age"], report.date),
        is_birth_date_estimated=True,
        orderings=[[report]],
        answers=report.answers,
        unexamined_reports=[report],
        results=(test.to_result(report.date) for test in report.history),
        today=today,
    )


def _build_history(
    *,
    birth_date: date,
    is_birth_date_estimated: bool,
    orderings: Sequence[Sequence[SelfReport]],
    answers: Mapping[str, float],
    unexamined_reports: Sequence[SelfReport],
    results: Iterable[ScreeningResult],
    today: date,
) -> History:
    """Combine the reports with `results`. `orderings` are the possible orders of the reports, by date first."""
    reports, results = orderings[0], tuple(results)
    follow_up_bounds = [
        bound
        for ordering in orderings
        for bound in _get_open_diagnosis_bounds(ordering, unexamined_reports, results)
    ]
    hpv_diagnosis_index = _find_first_positive_answer(reports, "dx_hpv")
    symptoms = [symptom for report in unexamined_reports for symptom in report.symptoms]
    return History(
        birth_date=birth_date,
        is_birth_date_estimated=is_birth_date_estimated,
        hiv=_get_hiv_status(answers),
        symptoms=tuple(dict.fromkeys(symptoms)),
        has_cervix=_get_last_known([report.has_cervix for report in reports]) is not False,
        pregnant=today < (get_pregnancy_end(reports) or today),
        in_cancer_care=bool(_get_last_known([report.in_cancer_care for report in reports])),
        earlier_diagnosis=bool(follow_up_bounds),
        results=results,
        follow_up_after=max(filter(None, follow_up_bounds), default=None),
        hpv_diagnosis_on=None
        if hpv_diagnosis_index is None
        else _get_report_day(reports[hpv_diagnosis_index], results),
        last_in_cancer_care=max((report.date for report in reports if report.in_cancer_care), default=None),
    )


def get_pregnancy_end(reports: Sequence[SelfReport]) -> date | None:
    """Return the day by which a pregnancy in the last of `reports` has ended, or None if it has none."""
    return reports[-1].date + _PREGNANCY_DURATION if reports and reports[-1].pregnant else None


def _get_hiv_status(answers: Mapping[str, float]) -> bool | None:
    if answers.get("aids"):
        return True
    return bool(answers["hiv"]) if "hiv" in answers else None


def _get_last_known(values: Sequence[bool | None]) -> bool | None:
    return next((value for value in reversed(values) if value is not None), None)


def _get_report_day(report: SelfReport, results: Sequence[ScreeningResult]) -> date:
    """Return the date of `report`. If a clock gave it, raise it to that of any result that was entered earlier."""
    if not isinstance(report, Visit) or report.origin is not None:
        return report.date
    earlier_days = (result.earliest for result in results if result.entry_order < report.entry_order)
    return max([report.date, *earlier_days])


def _get_open_diagnosis_bounds(
    reports: Sequence[SelfReport],
    unexamined_reports: Sequence[SelfReport],
    results: Sequence[ScreeningResult],
) -> list[date | None]:
    """Return, for each open diagnosis, the day after which care counts as its follow-up, or None for any day.

    A diagnosis is open until a clinician examines the patient after she first reports it. Care that precedes her
    previous visit is not its follow-up. For cancer, neither is any care that precedes the report itself.
    """
    bounds: list[date | None] = []
    for name in ("dx_cin", "dx_cancer"):
        index = _find_first_positive_answer(reports, name)
        if index is None or reports[index] not in unexamined_reports:
            continue
        if name == "dx_cancer":
            bounds.append(_get_report_day(reports[index], results))
        else:
            bounds.append(reports[index - 1].date if index > 0 else None)
    return bounds


def _find_first_positive_answer(reports: Sequence[SelfReport], name: str) -> int | None:
    """Return the index of the first positive `name` answer after the last negative, or None."""
    first_index = None
    for index, report in enumerate(reports):
        if report.answers.get(name) == 0:
            first_index = None
        elif name in report.answers and first_index is None:
            first_index = index
    return first_index
