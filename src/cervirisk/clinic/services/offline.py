"""Saves entries that were made offline, and holds those that cannot be saved until staff resolve them."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from operator import attrgetter
from typing import Any, Literal

from pydantic import Field, ValidationError

from cervirisk.clinic.domain.ages import compute_latest_birth_date
from cervirisk.clinic.domain.errors import (
    ApiError,
    build_field_error,
    build_validation_error,
)
from cervirisk.clinic.domain.forms import NewAssessment
from cervirisk.clinic.domain.identity import build_identity
from cervirisk.clinic.domain.offline import (
    HeldEntry,
    OfflineEntry,
    SealedEntry,
    decrypt_entry,
    derive_public_key,
    has_reset_clock,
    resolve_entry_date,
)
from cervirisk.clinic.domain.stored import RECORD_ID_LENGTH
from cervirisk.clinic.domain.visits import NewVisit
from cervirisk.clinic.i18n.language import N_, _, use_language
from cervirisk.clinic.services.accounts.users import User
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.idempotency import compute_idempotency_id
from cervirisk.clinic.services.redirects import find_patient, require_patient
from cervirisk.clinic.services.visits import save_visit
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.records import IdempotencyRecord
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

_LIKELY_DUPLICATE_MESSAGE = N_("She may already be registered.")
_UNREGISTERED_MESSAGE = N_("Her first entry has not been saved yet. This one will be saved with it.")


class NamedHeldEntry(HeldEntry):
    patient_name: str | None = Field(description="The name in the record that the entry refers to, if any.")


def get_public_key(vault: Vault) -> str:
    """Return the public key to which phones encrypt offline entries, in Base64."""
    return derive_public_key(vault.secrets.outbox)


def deliver_entry(clinic: Clinic, sender: Actor, sealed: SealedEntry) -> Literal["saved", "held"]:
    """Save or hold an entry exactly once, regardless of who sends it and how often."""
    vault = clinic.vault
    vault.refresh()  # the phone may have a newer public key from another server process
    entry = decrypt_entry(sealed, [vault.secrets.outbox, *vault.secrets.retired_outboxes])
    actor = replace(
        sender,
        name=_format_author(vault, entry.author, sender),
        idempotency_id=compute_idempotency_id(vault, entry.author, entry.key),
        request_hash=None,
    )
    assert actor.idempotency_id
    registration_id = None
    if entry.registration:
        registration_id = compute_idempotency_id(vault, entry.registration.author, entry.registration.key)
        entry.patient_id = _find_registered_patient_id(vault, registration_id)
    held_entry = HeldEntry(
        id=_get_held_id(actor.idempotency_id),
        received=vault.get_local_time(),
        by=actor.name,
        problem=_UNREGISTERED_MESSAGE,
        entry=_dump_entry(entry),
        registration_id=None if entry.patient_id else registration_id,
    )
    saved_ids = None if held_entry.registration_id else _try_save_entry(clinic, actor, entry, held_entry)
    saved_ids = saved_ids or _hold_entry(vault, actor, held_entry)
    if saved_ids and entry.assessment and not entry.patient_id:
        _release_dependent_entries(clinic, actor, _get_held_id(actor.idempotency_id), saved_ids[0])
    # A repeat returns the first delivery's ids from either branch, so only they show which status applies.
    return "saved" if saved_ids else "held"


def list_held_entries(
    clinic: Clinic, actor: Actor, *, before: str | None, limit: int
) -> list[NamedHeldEntry]:
    """Return up to `limit + 1` held entries, with `problem` translated. Audit the first `limit`, and their patients.

    The extra entry only tells the caller that another page exists.
    """
    named_entries, audited_ids = [], []
    for index, held_entry in enumerate(clinic.vault.list_records(HeldEntry, before=before, limit=limit + 1)):
        patient_id = held_entry.get_patient_id()
        patient = find_patient(clinic.vault, patient_id) if patient_id else None
        held_entry.problem = _(held_entry.problem)
        named_entries.append(
            NamedHeldEntry(**vars(held_entry), patient_name=patient.details.name if patient else None)
        )
        if index < limit:
            audited_ids += [patient.id, held_entry.id] if patient else [held_entry.id]
    if audited_ids:
        clinic.vault.audit_read(actor, "outbox.read", *dict.fromkeys(audited_ids))
    return named_entries


def save_held_entry(clinic: Clinic, actor: Actor, held_id: str, form: NewVisit) -> str:
    """Save a held entry as corrected in `form`, and return the patient's id. An assessment keeps its date."""
    vault = clinic.vault
    held_entry = vault.require(HeldEntry, held_id)
    day = resolve_entry_date(date.fromisoformat(held_entry.entry["date"]), held_entry.received.date())
    patient_id, *_entry_ids = save_visit(clinic, _build_held_actor(vault, actor, held_id), form, day)
    # Released first, so that a retry after a failure still finds `held_entry` and finishes the job.
    _release_dependent_entries(clinic, actor, held_id, patient_id)
    with suppress(ApiError):  # a concurrent request may already have dismissed it
        dismiss_held_entry(clinic, actor.without_idempotency(), held_id)
    return patient_id


def dismiss_held_entry(clinic: Clinic, actor: Actor, held_id: str) -> None:
    """Delete a held entry."""

    def delete_entry(transaction: Transaction) -> None:
        patient_id = transaction.require(HeldEntry, held_id).get_patient_id()
        patient = find_patient(clinic.vault, patient_id) if patient_id else None
        transaction.delete(HeldEntry, held_id)
        transaction.add_audit_entry("outbox.dismiss", *([patient.id] if patient else []), held_id)

    clinic.vault.run_transaction(actor, delete_entry)


def _format_author(vault: Vault, author_id: str, sender: Actor) -> str | None:
    """Return "author (sender)" if another staff member made the entry, else the sender's name."""
    author = vault.get(User, author_id)
    # The sender controls `author_id`, and must not be able to look up a woman's user name with it.
    if author and author.role != "woman" and author.id != sender.id:
        return f"{author.name} ({sender.name})"
    return sender.name


def _get_held_id(idempotency_id: str) -> str:
    """Return the id under which the entry with `idempotency_id` is held, so that a later entry can find it."""
    return idempotency_id[:RECORD_ID_LENGTH]


def _build_held_actor(vault: Vault, actor: Actor, held_id: str) -> Actor:
    """Derive the idempotency id from the held entry, so that two concurrent requests save it once."""
    return replace(actor, idempotency_id=compute_idempotency_id(vault, "held", held_id), request_hash=None)


def _find_registered_patient_id(vault: Vault, registration_id: str) -> str | None:
    """Return the id of the patient for whom an entry was saved, on delivery or after it was held."""
    for record_id in (registration_id, compute_idempotency_id(vault, "held", _get_held_id(registration_id))):
        record = vault.get(IdempotencyRecord, record_id)
        if record and isinstance(record.result, list) and record.result:
            return str(record.result[0])
    return None


def _release_dependent_entries(clinic: Clinic, actor: Actor, held_id: str, patient_id: str) -> None:
    """Save, oldest first, the entries that were held until the registration `held_id` gave `patient_id`."""
    vault = clinic.vault
    dependents = [
        held_entry
        for held_entry in vault.iterate_records(HeldEntry)
        if held_entry.registration_id and _get_held_id(held_entry.registration_id) == held_id
    ]
    for held_entry in sorted(dependents, key=attrgetter("received")):
        entry = OfflineEntry(**held_entry.entry, author=actor.id, key=held_entry.id, patient_id=patient_id)
        entry_actor = replace(_build_held_actor(vault, actor, held_entry.id), name=held_entry.by)
        held_entry.registration_id = None
        with suppress(ApiError):  # a concurrent request may already have dismissed it
            if _try_save_entry(clinic, entry_actor, entry, held_entry):
                dismiss_held_entry(clinic, actor.without_idempotency(), held_entry.id)
            else:
                vault.run_transaction(actor.without_idempotency(), partial(_replace_held_entry, held_entry))


def _replace_held_entry(held_entry: HeldEntry, transaction: Transaction) -> None:
    transaction.require(HeldEntry, held_entry.id)
    transaction.put(held_entry)


def _dump_entry(entry: OfflineEntry) -> dict[str, Any]:
    return entry.model_dump(mode="json", exclude={"author", "key", "registration"}, exclude_none=True)


def _try_save_entry(clinic: Clinic, actor: Actor, entry: OfflineEntry, held_entry: HeldEntry) -> list[str]:
    """Return the saved ids. If `entry` is rejected, return none, and set its content and reason in `held_entry`."""
    try:
        with use_language("en"):  # the problem is translated when it is read
            return _save_entry(clinic, actor, entry, held_entry.received.date())
    except ApiError as error:
        if error.code == "wrong_patient":
            entry.patient_id = None  # so that staff are asked who she is
        held_entry.entry = _dump_entry(entry)
        held_entry.problem = _LIKELY_DUPLICATE_MESSAGE if error.code == "likely_duplicate" else str(error)
        return []


def _save_entry(clinic: Clinic, actor: Actor, entry: OfflineEntry, arrival_date: date) -> list[str]:
    fields = {"patient_id": entry.patient_id, "assessment": entry.assessment, "results": entry.list_results()}
    try:
        form = NewVisit.model_validate(fields)
    except ValidationError as error:
        raise build_validation_error(error.errors()) from None
    if form.results and has_reset_clock(entry.date, arrival_date):
        raise build_field_error(
            "date", _("The phone's clock was wrong. Check this result's date, and record it again.")
        )
    day = resolve_entry_date(entry.date, arrival_date)
    if (
        entry.person
        and form.patient_id
        and not entry.person.may_be(require_patient(clinic.vault, form.patient_id), day)
    ):
        raise ApiError(
            409, "wrong_patient", _("This name or age differs from the one under that ticket number.")
        )
    if form.assessment:
        form.assessment = _resolve_patient(clinic, form.assessment, day)
    patient_id = form.assessment.patient_id if form.assessment else form.patient_id
    patient = find_patient(clinic.vault, patient_id) if patient_id else None
    if patient and patient.details.closed_reason == "died":
        # No entry reopens such a record, so a wrongly recorded death would hide this one from every list.
        entry.patient_id = patient.id
        raise ApiError(
            409, "patient_died", _("Her record says that she has died. If that is wrong, edit her details.")
        )
    return save_visit(clinic, actor, form, day)


def _resolve_patient(clinic: Clinic, form: NewAssessment, day: date) -> NewAssessment:
    """Set `patient_id` if `form.patient` is certainly a registered patient, whose blanks it then fills.

    No user is present to answer a duplicate warning, so a likely match is rejected as it is online, and then held.
    """
    if not form.patient or form.patient_id:
        return form
    identity = build_identity(form.patient, compute_latest_birth_date(form.get_answers()["age"], day))
    return form.model_copy(update={"patient_id": clinic.patient_index.match(identity).patient_id})


def _hold_entry(vault: Vault, actor: Actor, held_entry: HeldEntry) -> list[str]:
    """Store `held_entry`. Return no ids, unless another delivery has saved the entry."""

    def write_entry(transaction: Transaction) -> list[str]:
        transaction.put(held_entry)
        transaction.add_audit_entry("outbox.hold", held_entry.id)
        return []

    return vault.run_transaction(actor, write_entry)
