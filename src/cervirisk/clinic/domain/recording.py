"""Adds a visit or a result to a patient record in memory, and validates it against the record."""

from collections.abc import Collection, Sized
from datetime import date, timedelta

from cervirisk.clinic.domain.ages import (
    compute_earliest_birth_date,
    estimate_birth_date,
    get_birth_range,
    is_age_consistent,
)
from cervirisk.clinic.domain.closing import reopen_record
from cervirisk.clinic.domain.entries import Assessment, ResultEntry, Visit
from cervirisk.clinic.domain.errors import ApiError, build_field_error
from cervirisk.clinic.domain.estimates import RiskEstimator
from cervirisk.clinic.domain.history import build_history_and_answers
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.verdicts import assess_history
from cervirisk.clinic.i18n.language import _
from cervirisk.guidance import Programme
from cervirisk.vocabulary.dates import PartialDate

MAX_ENTRIES = 1000


def validate_capacity(entries: Sized) -> None:
    """Raise `ApiError` if `entries` has reached `MAX_ENTRIES`."""
    if len(entries) >= MAX_ENTRIES:
        raise ApiError(409, "record_full", _("This record has reached its limit of 1,000 entries."))


def validate_age(birth_date: str | None, visit: Visit, field: str) -> None:
    """Raise `ApiError` for `field` if the age reported at `visit` contradicts `birth_date`."""
    if birth_date and not is_age_consistent(
        visit.answers["age"], estimate_birth_date(birth_date), visit.date
    ):
        raise build_field_error(field, _("Her age does not match her date of birth."))


def validate_result_date(
    patient: Patient, result_date: PartialDate | None, field: str, *new_visits: Visit
) -> None:
    """Raise `ApiError` for `field` if `result_date` precedes the earliest possible birth date of `patient`."""
    if result_date is None:
        return
    if patient.details.birth_date:
        birth_dates = [get_birth_range(patient.details.birth_date)[0]]
    else:
        visits = patient.get_visits(*new_visits)
        birth_dates = [compute_earliest_birth_date(visit.answers["age"], visit.date) for visit in visits]
    if birth_dates and result_date.ends_before(min(birth_dates)):
        raise build_field_error(field, _("That date is before she was born."))


def add_result(patient: Patient, entry: ResultEntry, matched_ids: Collection[str] = ()) -> ResultEntry:
    """Append `entry` and return it, or merge it into the entry that it duplicates and return that one.

    `matched_ids` are the entries that other results of the same form have already been matched to.
    """
    entry_day = entry.recorded.date()
    if entry.exact_day == entry_day + timedelta(days=1):  # the client's calendar is ahead of the clinic's
        entry.date = PartialDate.from_date(entry_day)
    if entry.order is None:
        patient.assign_order(entry)
    entry.origin = entry.compute_fingerprint()
    if existing := _find_duplicate(patient, entry, matched_ids):
        if entry.told_at:
            existing.import_id = None  # it now has another source, so undoing the import must keep it
        elif not entry.import_id:
            patient.confirm_result(existing)
        if not entry.reported and existing.date == entry.date:
            existing.reported = False
        if existing.told_at and entry.told_at:
            existing.told_at = list(dict.fromkeys(existing.told_at + entry.told_at))
        else:
            existing.told_at = []
        return existing
    validate_result_date(patient, entry.date, "date")
    validate_capacity(patient.results)
    patient.results.append(entry)
    if entry.is_abnormal:
        reopen_record(patient, entry)
    return entry


def add_visit(
    patient: Patient, visit: Visit, estimator: RiskEstimator, programme: Programme, *, today: date
) -> Assessment:
    """Assess `visit` as of its own date, against the record as it was then, and append the assessment."""
    validate_capacity(patient.assessments)
    validate_age(patient.details.birth_date, visit, "answers.age")
    if not patient.assessments:
        for entry in patient.get_active_results():  # until now there may have been no age to validate against
            validate_result_date(patient, entry.date, "date", visit)
    patient.assign_order(visit)
    reported_ids = _add_reported_results(patient, visit)
    snapshot = patient if visit.date >= today else _build_snapshot(patient, visit.date, reported_ids)
    history, answers = build_history_and_answers(snapshot, visit.date, visit)
    verdict = assess_history(history, answers, visit.date, estimator, programme)
    assessment = Assessment(**vars(visit), verdict=verdict)
    patient.assessments.append(assessment)
    reopen_record(patient, assessment)
    return assessment


def _find_duplicate(patient: Patient, entry: ResultEntry, matched_ids: Collection[str]) -> ResultEntry | None:
    others = patient.get_active_results()
    if entry.import_id:  # an imported date is exact and not in the future, so no other exact day can match
        day = entry.exact_day
        others = [other for other in others if other.exact_day in (None, day)]
    candidates = [other for other in others if _adds_no_information(entry, other)]
    if not candidates:
        return None
    earliest, latest = entry.date_range
    # Ranges are compared, not dates: two undated positives that are reported years apart may be two tests.
    matches = [other for other in candidates if other.date_range == (earliest, latest)]
    if not matches and entry.date:
        # A result reported by its month or year may already be recorded with a more precise date.
        matches = [
            other
            for other in candidates
            if other.id not in matched_ids
            and earliest <= other.date_range[0]
            and other.date_range[1] <= latest
        ]
    if not matches:
        return None
    # A second examination on one day is not a duplicate if a visit was recorded after the first.
    if any(entry.is_examination_after(visit) for visit in patient.get_unexamined_visits()):
        return None
    return matches[0]


def _adds_no_information(entry: ResultEntry, other: ResultEntry) -> bool:
    """Return whether `entry` says only what `other` says. A woman may report a graded result without its grade."""
    if (entry.kind, entry.result) != (other.kind, other.result) or entry.remark not in ("", other.remark):
        return False
    details = entry.get_details()
    return details == other.get_details() or (not details and bool(entry.told_at))


def _add_reported_results(patient: Patient, visit: Visit) -> set[str]:
    """Add `visit.history` to the patient's results, and return the ids of the corresponding entries."""
    entry_ids: set[str] = set()
    for index, test in enumerate(visit.history):
        validate_result_date(patient, test.date, f"history.{index}.date", visit)
        entry = ResultEntry(
            **vars(test),
            recorded=visit.recorded,
            order=visit.order,
            by=visit.by,
            told_at=[visit.id],
            reported=_may_precede(test.date, visit.date),
        )
        entry_ids.add(add_result(patient, entry, entry_ids).id)
    return entry_ids


def _build_snapshot(patient: Patient, day: date, reported_ids: Collection[str]) -> Patient:
    """Return a read-only view of `patient` with the entries known on `day`, and the results in `reported_ids`."""
    assessments = [assessment for assessment in patient.assessments if assessment.date <= day]
    results = [
        entry for entry in patient.results if _may_precede(entry.date, day) or entry.id in reported_ids
    ]
    if len(assessments) == len(patient.assessments) and len(results) == len(patient.results):
        return patient
    return patient.model_copy(update={"assessments": assessments, "results": results})


def _may_precede(result_date: PartialDate | None, day: date) -> bool:
    """Return whether `result_date` is unknown, is before `day`, or is the month or year that contains it."""
    return result_date is None or result_date < PartialDate.from_date(day)
