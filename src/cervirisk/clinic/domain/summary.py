"""A patient's summary, which is rewritten with every change to her record. Lists and counts read only summaries."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from itertools import takewhile
from typing import Any

from pydantic_core import to_json

from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.estimates import get_clinical_exclusion, has_enough_answers
from cervirisk.clinic.domain.history import build_history_and_answers, get_pregnancy_end
from cervirisk.clinic.domain.identity import build_identity
from cervirisk.clinic.domain.imports import encode_rows
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recall import compute_recall_status
from cervirisk.clinic.domain.rounds import ScreeningRound, find_first_round, get_conclusive_results
from cervirisk.clinic.domain.samples import PendingSample, get_first_day, list_pending_samples
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.cohort.cohort import SCREEN_POSITIVE
from cervirisk.guidance import (
    History,
    NextStep,
    PrecancerRisk,
    Programme,
    compute_next_step,
    estimate_precancer_risk,
    get_step_without_symptoms,
)
from cervirisk.guidance.course import trace_course
from cervirisk.guidance.queue import rank_step
from cervirisk.guidance.referrals import TREAT_WITHIN_MONTHS
from cervirisk.guidance.steps import FOLLOW_UP_REASONS

_SUMMARY_REVISION = 5
"""Incremented whenever a field is added or computed differently, so that stored summaries are rebuilt."""


class PatientSummary(StoredRecord):
    """One row of the patient index. No field depends on the day on which it is read."""

    KIND = "summary"
    name: str
    number: str
    phone: str
    phone_note: str = ""
    other_phones: str | None = None
    """As JSON, or None if she has no others."""
    address: str = ""
    birth_date: str | None = None
    birth_date_estimated: bool = False
    born: date
    """`birth_date` if it is recorded, else an estimate from the reported ages."""
    closed: bool
    closed_reason: str | None = None
    aliases: str | None = None
    """The details of the records that were merged into hers as JSON, or None."""
    imported_rows: str | None = None
    """The result of `encode_rows`, by which an import recognizes her rows without loading her record."""
    name_key: str
    """This and the next three hold the match keys of her details and aliases, each key between spaces."""
    sound_key: str = ""
    number_key: str
    phone_key: str
    reason: str
    is_referred: bool
    due: date | None = None
    last_contact: date
    action: str | None = None
    later_action: str | None = None
    later_action_from: date | None = None
    """The day on which `later_action` replaces a treatment, because its result has become too old."""
    deferred: bool
    """Whether `action` waits until `pregnant_until`."""
    pregnant_until: date | None = None
    tier: int
    weight: float
    """With `tier`, the `QueueRank` of her next step."""
    precancer_risk: float | None = None
    precancer_table: str | None = None
    precancer_row: str | None = None
    precancer_approximations: str | None = None
    """Separated by spaces."""
    answers: str | None = None
    """The model's inputs as JSON, or None if no model's estimate applies. The index scores them as they are read."""
    screened: date | None = None
    positive: date | None = None
    """The first day of the latest episode of positive results."""
    treated: date | None = None
    """The day of the first treatment in that episode."""
    model: str | None = None
    outcome: str | None = None
    predicted: float | None = None
    observed: int | None = None
    also: str | None = None
    """If symptoms or cancer take priority, the reason for another step that is due as well."""
    awaited: date | None = None
    """The day until which a result is pending. `reason`, `is_referred` and `due` apply from that day."""
    awaited_reason: str | None = None
    call_phone: str | None = None
    recall: str | None = None
    """Her `RecallStatus` as JSON, or None if she has no recall entry. The next three repeat parts of it."""
    appointment: date | None = None
    next_call: date | None = None
    last_call_day: date | None = None
    samples: str | None = None
    """Her `PendingSample`s as JSON, or None."""
    oldest_sample_day: date | None = None

    def encode_json(self) -> bytes:
        """Omit null values, which the patient index restores from its schema."""
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


def read_details(row: Mapping[str, Any]) -> PatientDetails:
    """Return the details in one row of the table of summaries."""
    return PatientDetails.model_validate({**row, "other_phones": json.loads(row["other_phones"] or "[]")})


def get_summary_version(programme: Programme, precancer_model_id: str | None = None) -> str:
    """Return an id of everything besides the record on which a summary depends."""
    version = f"{programme.id}; summary {_SUMMARY_REVISION}"
    return f"{version}; model {precancer_model_id}" if precancer_model_id else version


def summarize_patient(
    patient: Patient,
    today: date,
    programme: Programme,
    estimate_precancer: Callable[[History], PrecancerRisk | None] = estimate_precancer_risk,
) -> PatientSummary:
    """Compute the summary of `patient` under the rules of `programme`."""
    assessments = patient.get_active_assessments()
    history, answers = build_history_and_answers(patient, today)
    step = compute_next_step(history, today, programme)
    has_estimate = has_enough_answers(answers) and not get_clinical_exclusion(answers, history, step)

    pending_step = step if step.code == "await_result" and step.due else None
    step = get_listed_step(history, step, programme)
    due = _compute_due_date(patient, step)
    secondary_reason = None
    underlying_step = get_step_without_symptoms(history, today, programme)
    if history.symptoms and step.reason != "symptoms":
        secondary_reason = "symptoms"
    elif underlying_step and _is_referral_or_follow_up(underlying_step):
        due = min(filter(None, (due, _compute_due_date(patient, underlying_step))))
        secondary_reason = underlying_step.reason

    contact_days = [assessment.date for assessment in assessments]
    contact_days += [day for entry in patient.get_active_results() if (day := entry.exact_day)]
    screening_days = [day for day, entry in get_conclusive_results(patient) if entry.kind != "biopsy"]
    episode_start, episode_treatment = _get_episode_dates(patient, programme, hiv=bool(history.hiv))
    precancer = estimate_precancer(history)
    rank = rank_step(step, precancer.risk if precancer else None)
    summary = PatientSummary(
        id=patient.id,
        **_summarize_identity(patient),
        **_summarize_recall(patient, step),
        **_summarize_samples(patient),
        **_summarize_precancer(precancer),
        **_summarize_prediction(patient),
        born=history.birth_date,
        reason=step.reason,
        is_referred=step.code == "see_clinician",
        due=due,
        also=secondary_reason,
        awaited=pending_step.due if pending_step else None,
        awaited_reason=pending_step.reason if pending_step else None,
        last_contact=max(contact_days, default=patient.registered),
        action=step.action,
        deferred=step.deferred,
        pregnant_until=get_pregnancy_end(assessments),
        tier=rank.tier,
        weight=rank.weight,
        answers=to_json(answers).decode() if has_estimate else None,
        screened=max(screening_days, default=None),
        positive=episode_start,
        treated=episode_treatment,
    )
    if step.action in ("ablation", "excision"):
        summary.later_action_from, summary.later_action = _find_later_action(history, step, today, programme)
    return summary


def get_listed_step(history: History, step: NextStep, programme: Programme) -> NextStep:
    """Return `step` or, if it is to await a result, the step that applies should that result never come."""
    return (
        compute_next_step(history, step.due, programme) if step.code == "await_result" and step.due else step
    )


def _summarize_identity(patient: Patient) -> dict[str, Any]:
    details = patient.details
    aliases = [record.details for record in patient.list_merged_records()]
    identities = [build_identity(known) for known in (details, *aliases)]
    return vars(details) | {
        "other_phones": to_json(details.other_phones).decode() if details.other_phones else None,
        "aliases": to_json(aliases).decode() if aliases else None,
        "imported_rows": encode_rows(patient.list_import_traces()),
        "name_key": _join_keys(identity.name_key for identity in identities),
        "sound_key": _join_keys(code for identity in identities for code in identity.name_codes),
        "number_key": _join_keys(identity.number_key for identity in identities),
        "phone_key": _join_keys(key for identity in identities for key in identity.phone_keys),
    }


def _summarize_recall(patient: Patient, step: NextStep) -> dict[str, Any]:
    status = compute_recall_status(patient, step)
    return {
        "call_phone": status.call_phone,
        "recall": status.model_dump_json() if patient.recall_entries else None,
        "appointment": status.appointment,
        "next_call": status.next_call,
        "last_call_day": status.last_call.recorded.date() if status.last_call else None,
    }


def _summarize_samples(patient: Patient) -> dict[str, Any]:
    if not (entries := list_pending_samples(patient)):
        return {}
    samples = [PendingSample.model_validate(entry, from_attributes=True) for entry in entries]
    return {"samples": to_json(samples).decode(), "oldest_sample_day": get_first_day(entries[0])}


def _summarize_precancer(precancer: PrecancerRisk | None) -> dict[str, Any]:
    if not precancer:
        return {}
    return {
        "precancer_risk": precancer.risk,
        "precancer_table": precancer.table,
        "precancer_row": precancer.row,
        "precancer_approximations": " ".join(precancer.approximations),
    }


def _summarize_prediction(patient: Patient) -> dict[str, Any]:
    first_round = find_first_round(patient)
    if not first_round or not first_round.outcomes:
        return {}
    prediction = first_round.assessment.verdict.estimate
    # One round of screening does not show the status at a horizon.
    observed = _get_observed_outcome(first_round, prediction.outcome) if prediction.horizon is None else None
    return {
        "model": prediction.model,
        "outcome": prediction.outcome,
        "predicted": prediction.risk,
        "observed": observed,
    }


def _join_keys(keys: Iterable[str]) -> str:
    return f" {' '.join(keys)} "


def _find_later_action(
    history: History, step: NextStep, today: date, programme: Programme
) -> tuple[date | None, str | None]:
    """Return the first day on which the action is no longer that of `step`, and the new action, or two Nones."""

    def compute_action(day_count: int) -> str | None:
        return compute_next_step(history, today + timedelta(days=day_count), programme).action

    day_counts = range(31 * (TREAT_WITHIN_MONTHS + 1))
    later_action = compute_action(day_counts[-1])
    if later_action == step.action:
        return None, None
    day_count = bisect_left(day_counts, True, key=lambda count: compute_action(count) != step.action)
    return today + timedelta(days=day_count), later_action


def _is_referral_or_follow_up(step: NextStep) -> bool:
    return step.code == "see_clinician" or (step.code == "screen_now" and step.reason in FOLLOW_UP_REASONS)


def _compute_due_date(patient: Patient, step: NextStep) -> date | None:
    """Return the day from which the waiting time for `step` is counted. It may be in the future."""
    if step.reason == "symptoms":
        return min(visit.date for visit in patient.get_unexamined_visits() if visit.symptoms)
    if step.reason == "cancer_care":
        return None
    if step.code not in ("see_clinician", "screen_now") or step.since:
        return step.since or step.due
    # The rules give no date, so count from the first of the latest consecutive assessments with this reason.
    assessments = patient.get_active_assessments()
    same_reason = list(
        takewhile(
            lambda assessment: (assessment.verdict.referral or assessment.verdict.step).reason == step.reason,
            reversed(assessments),
        )
    )
    if same_reason:
        return same_reason[-1].date
    if step.reason != "never_screened":
        return step.due
    previous_due = assessments[-1].verdict.step.due if assessments else patient.registered
    return min(day for day in (previous_due, step.due) if day)


def _get_episode_dates(
    patient: Patient, programme: Programme, *, hiv: bool
) -> tuple[date | None, date | None]:
    """Return the days on which the latest episode of positive results began and was treated."""
    if not any(entry.result == "positive" for entry in patient.results):
        return None, None
    entries = [entry for _day, entry in get_conclusive_results(patient)]
    entries += [
        entry for entry in patient.get_active_results() if entry.kind == "treatment" and entry.exact_day
    ]
    course = trace_course(
        [entry.screening_result for entry in entries], hiv=hiv, algorithm=programme.get_algorithm(hiv=hiv)
    )
    return (
        course.episode_start.earliest if course.episode_start else None,
        course.episode_treatment.earliest if course.episode_treatment else None,
    )


def _get_observed_outcome(screening_round: ScreeningRound, outcome: str) -> int | None:
    if outcome in screening_round.outcomes:
        return screening_round.outcomes[outcome]
    if outcome == "hpv" and (hpv_result := screening_round.details.get("hpv_result")):
        return int(hpv_result == "positive")
    # A negative screen leads to no biopsy. Treating that as missing would count only referred patients.
    if outcome in ("biopsy", "cin2_plus", "cin3_plus") and screening_round.outcomes.get(SCREEN_POSITIVE) == 0:
        return 0
    return None
