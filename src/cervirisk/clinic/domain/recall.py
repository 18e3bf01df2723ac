"""Adds and withdraws recall entries in memory, and derives whom to call, on which phone, and from when."""

from datetime import date, datetime, timedelta

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.corrections import update_details
from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.errors import build_field_error, build_not_found_error
from cervirisk.clinic.domain.identifiers import compute_phone_keys, is_same_phone, split_phones
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recall_entries import Closure, RecallEntry
from cervirisk.clinic.domain.recording import validate_capacity
from cervirisk.clinic.domain.samples import LABORATORY_KINDS
from cervirisk.clinic.i18n.language import _
from cervirisk.guidance import NextStep

MAX_REFERRAL_DELAY_DAYS = 30
"""No entry postpones the next call about a referral by more than this."""
_MAX_DAYS_AHEAD = 731
_CLOSING_OUTCOMES = ("moved", "died", "declined")
_RETRY_DAYS = {"no_answer": 3, "call_later": 1} | dict.fromkeys(_CLOSING_OUTCOMES, MAX_REFERRAL_DELAY_DAYS)


class RecallStatus(BaseModel):
    """What the calls, appointments and consents of a record amount to. No field depends on today's date."""

    call_phone: str | None = Field(description="Her first phone that is not wrong. Null: visit her at home.")
    text_phone: str | None = Field(default=None, description="The phone to which she allows text messages.")
    last_call: RecallEntry | None = None
    call_count: int = Field(default=0, description="The attempts since her last visit or result.")
    appointment: date | None = Field(default=None, description="Her latest appointment, until she attends.")
    next_call: date | None = Field(default=None, description="The recall list omits her before this day.")


def _is_same_phone_text(number: str, other_number: str) -> bool:
    other_keys = compute_phone_keys(other_number)
    return any(
        is_same_phone(key, other_key) for key in compute_phone_keys(number) for other_key in other_keys
    )


def list_phone_numbers(details: PatientDetails) -> list[str]:
    """Return each number that can be dialled, the preferred one first. A placeholder such as "none" is omitted."""
    texts = [details.phone, *(phone.number for phone in details.other_phones)]
    numbers = [number for text in texts for number in split_phones(text)]
    return [number for number in numbers if compute_phone_keys(number)]


def _list_usable_numbers(patient: Patient) -> list[str]:
    wrong_numbers = [
        entry.phone for entry in _list_active_entries(patient) if entry.outcome == "wrong_number"
    ]
    return [
        number
        for number in list_phone_numbers(patient.details)
        if not any(_is_same_phone_text(number, wrong_number) for wrong_number in wrong_numbers)
    ]


def _list_active_entries(patient: Patient) -> list[RecallEntry]:
    return [entry for entry in patient.recall_entries if not entry.withdrawn]


def compute_recall_status(patient: Patient, step: NextStep) -> RecallStatus:
    """Return the status of `patient`, whose next step is `step`."""
    numbers = _list_usable_numbers(patient)
    status = RecallStatus(call_phone=next(iter(numbers), None))
    if not (entries := _list_active_entries(patient)):
        return status
    clinical_entries = (*patient.get_active_assessments(), *patient.get_active_results())
    last_clinical_order = max((entry.entry_order for entry in clinical_entries), default=0)
    calls = [entry for entry in entries if entry.kind == "call"]
    status.last_call = calls[-1] if calls else None
    status.call_count = sum(call.entry_order > last_clinical_order for call in calls)

    consent = next((entry for entry in reversed(entries) if entry.kind == "text_consent"), None)
    if consent and consent.is_given:
        status.text_phone = next(
            (number for number in numbers if _is_same_phone_text(number, consent.phone)), None
        )

    booking = next(
        (entry for entry in reversed(entries) if entry.is_booking or entry.outcome in _CLOSING_OUTCOMES), None
    )
    if booking and booking.is_booking and not _has_attended(patient, booking):
        status.appointment = booking.date

    # A later visit, result or correction may be news that she has not been told, so it ends the delay.
    attempt = next((entry for entry in reversed(entries) if entry.kind != "text_consent"), None)
    if (
        attempt
        and attempt.entry_order > last_clinical_order
        and attempt.reason == step.reason != "suspected_cancer"
    ):
        status.next_call = _compute_next_call(attempt, is_referred=step.code == "see_clinician")
    return status


def _compute_next_call(attempt: RecallEntry, *, is_referred: bool) -> date | None:
    day = attempt.recorded.date()
    if attempt.date:
        next_call = attempt.date + timedelta(days=1) if attempt.is_booking else attempt.date
    elif attempt.outcome in _RETRY_DAYS:
        next_call = day + timedelta(days=_RETRY_DAYS[attempt.outcome])
    else:
        return None  # after a wrong number, her next phone or a home visit is due at once
    return min(next_call, day + timedelta(days=MAX_REFERRAL_DELAY_DAYS)) if is_referred else next_call


def _has_attended(patient: Patient, booking: RecallEntry) -> bool:
    """Return whether an entry made after `booking` shows that she came, on the day, early or late."""
    booking_day, appointment = booking.recorded.date(), booking.date or date.max
    events = [(visit.entry_order, visit.date, False) for visit in patient.get_active_assessments()]
    events += [
        (entry.entry_order, entry.exact_day, entry.kind in LABORATORY_KINDS and entry.is_abnormal)
        for entry in patient.get_active_results()
        if entry.exact_day and not entry.told_at
    ]
    # An abnormal laboratory result may be dated by its arrival, and is often what the appointment is for.
    return any(
        order > booking.entry_order
        and (day >= appointment or (day > booking_day and not is_laboratory_finding))
        for order, day, is_laboratory_finding in events
    )


def add_recall_entry(patient: Patient, entry: RecallEntry, phone: str | None, *, is_referred: bool) -> None:
    """Validate and append `entry`. A call closes the record only if `is_referred` is false."""
    validate_capacity(patient.recall_entries)
    _validate_date(entry)
    if entry.kind != "appointment":
        entry.phone = _resolve_phone(patient, phone)
    if not entry.phone and (entry.is_given or entry.outcome == "wrong_number"):
        raise build_field_error("phone", _("She has no phone that works. Add one to her details."))
    patient.assign_order(entry)
    patient.recall_entries.append(entry)
    details = patient.details
    if (
        entry.outcome in _CLOSING_OUTCOMES
        and not is_referred
        and details.closed_reason not in ("died", entry.outcome)
    ):
        entry.closure_before = Closure(closed=details.closed, closed_reason=details.closed_reason)
        update_details(patient, {"closed_reason": entry.outcome}, author=entry.by, now=entry.recorded)


def _validate_date(entry: RecallEntry) -> None:
    if entry.date is None:
        if entry.is_booking:
            raise build_field_error("date", _("Give the day on which she will come."))
    elif not entry.is_booking and entry.outcome != "call_later":
        raise build_field_error("date", _("Only an appointment or a later call has a date."))
    elif not 0 <= (entry.date - entry.recorded.date()).days <= _MAX_DAYS_AHEAD:
        raise build_field_error("date", _("Choose today, or a day in the next two years."))


def _resolve_phone(patient: Patient, phone: str | None) -> str:
    if not phone:
        return next(iter(_list_usable_numbers(patient)), "")
    for number in list_phone_numbers(patient.details):
        if _is_same_phone_text(number, phone):
            return number
    raise build_field_error("phone", _("That is not one of her phones."))


def withdraw_recall_entry(patient: Patient, entry_id: str, *, author: str | None, now: datetime) -> None:
    """Withdraw the entry, and undo the closure that it caused. A repeat changes nothing."""
    entry = next((entry for entry in patient.recall_entries if entry.id == entry_id), None)
    if entry is None:
        raise build_not_found_error()
    if not entry.withdrawn:
        entry.withdrawn, entry.withdrawn_at, entry.withdrawn_by = True, now, author
        revert_closure(patient, entry)


def revert_closure(patient: Patient, call: RecallEntry) -> None:
    """Undo the closure that the withdrawn `call` caused, unless something else has replaced it."""
    if not call.closure_before or not call.withdrawn_at:
        return
    for later_call in _list_active_entries(patient):
        if later_call.entry_order <= call.entry_order:
            continue
        if later_call.closure_before and later_call.closure_before.closed_reason == call.outcome:
            later_call.closure_before = call.closure_before
        elif later_call.outcome == call.outcome and not later_call.closure_before:
            later_call.closure_before = call.closure_before  # the closure now depends on the later call
            return
    if patient.details.closed_reason == call.outcome:
        update_details(patient, vars(call.closure_before), author=call.withdrawn_by, now=call.withdrawn_at)
    elif patient.reopening and patient.reopening.closed_reason == call.outcome:
        patient.reopening = None
