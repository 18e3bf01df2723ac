"""Delivery of offline entries, and resolution of those that could not be saved."""

from pydantic import model_validator

from cervirisk.clinic.domain.fields import RecordId
from cervirisk.clinic.domain.offline import SealedEntry
from cervirisk.clinic.domain.visits import NewVisit
from cervirisk.clinic.services import offline
from cervirisk.clinic.web.access import StaffActor, StaffWriter
from cervirisk.clinic.web.pagination import CursorQuery, LimitQuery, Page, build_record_page
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router

router = create_api_router("Staff")


class CorrectedVisit(NewVisit):
    """A visit. A body with `answers` is read as its `assessment`."""

    @model_validator(mode="before")
    @classmethod
    def _wrap_assessment(cls, body: object) -> object:
        return {"assessment": body} if isinstance(body, dict) and "answers" in body else body


@router.post("/outbox")
def deliver_offline_entry(entry: SealedEntry, clinic: CurrentClinic, actor: StaffActor) -> dict[str, str]:
    """`status` is saved, or held if the entry could not be saved. In both cases the client may delete it."""
    return {"status": offline.deliver_entry(clinic, actor, entry)}


@router.get("/outbox")
def list_held_entries(
    clinic: CurrentClinic, actor: StaffActor, cursor: CursorQuery = None, limit: LimitQuery = 50
) -> Page[offline.NamedHeldEntry]:
    return build_record_page(offline.list_held_entries(clinic, actor, before=cursor, limit=limit), limit)


@router.post("/outbox/{held_id}", status_code=201)
def save_held_entry(
    held_id: RecordId, form: CorrectedVisit, clinic: CurrentClinic, actor: StaffActor
) -> dict[str, str]:
    """The body is the corrected visit, or an assessment alone. An assessment keeps its date. It is saved only once."""
    return {"patient_id": offline.save_held_entry(clinic, actor, held_id, form)}


@router.delete("/outbox/{held_id}", status_code=204)
def dismiss_held_entry(held_id: RecordId, clinic: CurrentClinic, actor: StaffWriter) -> None:
    offline.dismiss_held_entry(clinic, actor, held_id)
