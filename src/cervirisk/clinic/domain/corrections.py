"""Applies a correction to a patient record in memory. The previous values stay in the record."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Self

from pydantic import ValidationError, model_validator
from pydantic_core import to_jsonable_python

from cervirisk.clinic.domain.closing import reopen_record, restore_closure
from cervirisk.clinic.domain.details import PatientDetails, Phone, build_phone_fields, compare_details
from cervirisk.clinic.domain.entries import Assessment, Correction, ResultEntry
from cervirisk.clinic.domain.errors import (
    ApiError,
    build_field_error,
    build_not_found_error,
    build_validation_error,
)
from cervirisk.clinic.domain.fields import Form, PastPartialDate
from cervirisk.clinic.domain.forms import Amendment, Person
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recording import (
    validate_age,
    validate_capacity,
    validate_result_date,
)
from cervirisk.clinic.domain.results import ResultFields, normalize_result_fields
from cervirisk.clinic.domain.stored import RECORD_ID_LENGTH
from cervirisk.clinic.i18n.language import _

type Correctable = PatientDetails | ResultEntry | Assessment


class _WithdrawalForm(Form):
    withdrawn: bool


class _ResultCorrectionForm(ResultFields, _WithdrawalForm):
    date: PastPartialDate | None

    @model_validator(mode="after")
    def _validate_result(self) -> Self:
        if not self.withdrawn:
            normalize_result_fields(self)
        return self


_FORM_TYPES: dict[type, type[Form]] = {
    PatientDetails: Person,
    ResultEntry: _ResultCorrectionForm,
    Assessment: _WithdrawalForm,
}
"""For each correctable type, the form that lists and validates its correctable fields."""


def find_entry(patient: Patient, entry_id: str) -> ResultEntry | Assessment:
    """Return the entry, or raise the 404 error. `entry_id` may follow a patient's id, as in the API's assessments."""
    local_id = entry_id[RECORD_ID_LENGTH:] or entry_id
    entries: list[ResultEntry | Assessment] = [*patient.results, *patient.assessments]
    for entry in entries:
        if entry.id == local_id:
            return entry
    raise build_not_found_error()


def apply_amendment(
    patient: Patient, entry: Correctable, amendment: Amendment, *, author: str | None, now: datetime
) -> None:
    """Apply `amendment` to `entry` field by field, so that concurrent changes to different fields both persist."""
    form_type = _FORM_TYPES[type(entry)]
    current_values = _dump_fields(entry, list(form_type.model_fields))
    requested_values = _get_requested_values(amendment, current_values)
    if isinstance(entry, PatientDetails):
        requested_values = _get_implied_values(requested_values) | requested_values
    try:
        form = form_type.model_validate(current_values | requested_values)
    except ValidationError as error:
        raise build_validation_error(error.errors()) from None
    if isinstance(form, Person) and form.birth_date is None and not patient.assessments:
        raise build_field_error("birth_date", _("This cannot be empty."))
    changes = {
        name: getattr(form, name) for name in requested_values if getattr(form, name) != getattr(entry, name)
    }
    if not changes:
        return
    validate_capacity(patient.corrections)

    def update_fields(target: Correctable, values: dict[str, Any]) -> None:
        previous_values = _dump_fields(target, list(values))
        for name, value in values.items():
            setattr(target, name, value)
        correction = Correction(
            at=now,
            by=author,
            entry="details" if isinstance(target, PatientDetails) else target.id,
            was=previous_values,
            now=_dump_fields(target, list(values)),
            why=amendment.why,
        )
        patient.corrections.append(correction)

    update_fields(entry, changes)
    match entry:
        case Assessment():
            for result in _get_dependent_results(patient, entry):
                update_fields(result, {"withdrawn": entry.withdrawn})
                result.lapsed = entry.withdrawn
            if not entry.withdrawn:
                validate_age(patient.details.birth_date, entry, "withdrawn")
                reopen_record(patient, entry)
        case ResultEntry():
            _reconcile_result(patient, entry, changes)
        case PatientDetails():
            if "birth_date" in changes:
                _validate_birth_date(patient)
            if "closed" in changes:
                patient.reopening = None
    restore_closure(patient)


def update_details(
    patient: Patient, values: dict[str, Any], *, author: str | None, now: datetime, why: str = ""
) -> None:
    """Set the fields of her details in `values`, as a correction."""
    amendment = Amendment(
        was=_dump_fields(patient.details, list(values)), now=to_jsonable_python(values), why=why
    )
    apply_amendment(patient, patient.details, amendment, author=author, now=now)


def apply_typed_details(
    patient: Patient,
    typed: PatientDetails,
    accepted_fields: Collection[str],
    *,
    author: str | None,
    now: datetime,
) -> None:
    """Fill her blanks from `typed`, and replace the differing fields in `accepted_fields`. No phone is dropped."""
    fills, changes = compare_details(patient.details, typed)
    values = fills | {name: value for name, value in changes.items() if name in accepted_fields}
    if "birth_date" in values:
        values["birth_date_estimated"] = typed.birth_date_estimated
    if "phone" in changes and "phone" in accepted_fields:
        phones: list[Phone] = patient.details.model_copy(update=fills).get_phones()
        values |= build_phone_fields(sorted(phones, key=lambda phone: phone.number != typed.phone))
    update_details(patient, values, author=author, now=now)


def _get_implied_values(values: dict[str, Any]) -> dict[str, Any]:
    """Return the values that keep `closed` and `closed_reason` consistent when only one is corrected."""
    if "closed_reason" in values:
        return {"closed": values["closed_reason"] is not None}
    return {"closed_reason": None} if values.get("closed") is False else {}


def _dump_fields(entry: Correctable, names: list[str]) -> dict[str, Any]:
    """Return the JSON values of the fields in `names`, in that order."""
    values = entry.model_dump(mode="json", include=set(names))
    return {name: values[name] for name in names}


def _get_requested_values(amendment: Amendment, current_values: dict[str, Any]) -> dict[str, Any]:
    """Return the values that `amendment` changes. Raise `ApiError` for an unknown field or an edit conflict."""
    if not amendment.now.keys() <= current_values.keys() & amendment.was.keys():
        names = ", ".join(current_values)
        raise build_field_error(
            "now", _("Only these can be corrected, each with its earlier value: {names}.", names=names)
        )
    requested_values = {name: value for name, value in amendment.now.items() if value != amendment.was[name]}
    conflicts = [
        name
        for name, value in requested_values.items()
        if current_values[name] not in (amendment.was[name], value)
    ]
    if conflicts:
        message = _("Someone else has just changed this. Check what it says now, and try again.")
        details = [{"field": name, "problem": message, "current": current_values[name]} for name in conflicts]
        raise ApiError(409, "edit_conflict", message, details)
    return requested_values


def _get_dependent_results(patient: Patient, assessment: Assessment) -> list[ResultEntry]:
    """Return the results that are withdrawn or restored with `assessment`, because they have no other source."""
    linked_results = [entry for entry in patient.results if assessment.id in entry.told_at]
    if not assessment.withdrawn:
        return [entry for entry in linked_results if entry.lapsed]
    active_ids = {active.id for active in patient.get_active_assessments()}
    return [entry for entry in linked_results if not entry.withdrawn and active_ids.isdisjoint(entry.told_at)]


def _reconcile_result(patient: Patient, entry: ResultEntry, changes: dict[str, Any]) -> None:
    """Update the provenance of a corrected result, validate its date, and reopen the record if it is positive."""
    if "withdrawn" in changes:
        entry.lapsed = False
    if entry.is_abnormal and changes.keys() & {"result", "types", "grade"}:
        entry.told_at = []  # no assessment reported this value, so withdrawing one must not withdraw it
    if not entry.withdrawn:
        validate_result_date(patient, entry.date, "date")
        if entry.is_abnormal and changes.keys() != {"remark"}:
            reopen_record(patient, entry)


def _validate_birth_date(patient: Patient) -> None:
    for assessment in patient.get_active_assessments():
        validate_age(patient.details.birth_date, assessment, "birth_date")
    for entry in patient.get_active_results():
        validate_result_date(patient, entry.date, "birth_date")
