"""Staff accounts, models, the export and the audit log."""

from datetime import date
from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response
from pydantic import Field

from cervirisk.clinic.domain.fields import Form, RecordId, SingleLine
from cervirisk.clinic.services import audit, export
from cervirisk.clinic.services.accounts import users
from cervirisk.clinic.services.models import ModelInfo
from cervirisk.clinic.web.access import AdminActor, AdminWriter
from cervirisk.clinic.web.account_schemas import (
    AccountView,
    CredentialsRequest,
    SecretText,
    build_account_view,
)
from cervirisk.clinic.web.pagination import CursorQuery, LimitQuery, Page, build_record_page
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router

router = create_api_router("Admin")
BINARY_BODY_SCHEMA = {
    "requestBody": {
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    }
}


class NewStaffRequest(CredentialsRequest):
    role: Literal["staff", "admin"] = "staff"


class StaffUpdateRequest(Form):
    role: Literal["staff", "admin"] | None = None
    disabled: bool | None = None
    password: SecretText | None = None
    reset_second_factor: bool = False
    version: SecretText | None = None


async def _read_upload(request: Request, _actor: AdminActor) -> bytes:
    """Read the body only after the caller has been authorized as an admin."""
    return await request.body()


type DayQuery = Annotated[date | None, Field(ge=date(1971, 1, 1), lt=date(3000, 1, 1))]
type UploadedBytes = Annotated[bytes, Depends(_read_upload)]


@router.get("/users")
def list_staff(
    clinic: CurrentClinic, _actor: AdminActor, cursor: CursorQuery = None, limit: LimitQuery = 100
) -> Page[AccountView]:
    """Women's own accounts are never listed."""
    staff = users.list_staff(clinic.vault, before=cursor, limit=limit)
    return build_record_page([build_account_view(user) for user in staff], limit)


@router.post("/users", status_code=201)
def add_staff(form: NewStaffRequest, clinic: CurrentClinic, actor: AdminWriter) -> AccountView:
    """The password is temporary: the user must change it, and set up a second factor."""
    return build_account_view(users.add_user(clinic.vault, actor, form.username, form.password, form.role))


@router.patch("/users/{user_id}")
def update_staff(
    user_id: RecordId, form: StaffUpdateRequest, clinic: CurrentClinic, actor: AdminWriter
) -> AccountView:
    """Any change revokes all of the user's tokens. Responds with 409 if `version` is given and is stale."""
    return build_account_view(users.update_user(clinic.vault, actor, user_id, **vars(form)))


@router.get("/models")
def list_models(clinic: CurrentClinic, _actor: AdminActor) -> Page[ModelInfo]:
    models = clinic.models.list_models()
    return Page(items=models, next=None, total=len(models))


@router.post("/models", status_code=201, openapi_extra=BINARY_BODY_SCHEMA)
def add_model(
    content: UploadedBytes, clinic: CurrentClinic, actor: AdminWriter, name: SingleLine = ""
) -> ModelInfo:
    """The body is a model.onnx of up to 10 MB. It is not activated. To rename a model, upload it again."""
    return clinic.models.add_model(actor, content, name)


@router.post("/models/{model_id}/activate")
def activate_model(model_id: RecordId, clinic: CurrentClinic, actor: AdminWriter) -> ModelInfo:
    """To roll back, activate the previous model."""
    info = clinic.models.activate_model(actor, model_id)
    clinic.update_summaries()
    return info


@router.post("/models/{model_id}/deactivate")
def deactivate_model(model_id: RecordId, clinic: CurrentClinic, actor: AdminWriter) -> ModelInfo:
    """Returns to the default model or, for a model of precancer, to NCI's tables."""
    info = clinic.models.deactivate_model(actor, model_id)
    clinic.update_summaries()
    return info


@router.get("/export", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_cohort(clinic: CurrentClinic, actor: AdminActor) -> Response:
    """The de-identified cohort, as `cervirisk clinic export` writes it."""
    headers = {"Content-Disposition": 'attachment; filename="cohort.csv"'}
    return Response(export.export_cohort_csv(clinic.vault, actor), media_type="text/csv", headers=headers)


@router.get("/audit")
def read_audit_log(
    clinic: CurrentClinic,
    actor: AdminActor,
    record: Annotated[RecordId | None, Query(description="Only entries about it, lists included.")] = None,
    user: Annotated[str | None, Query(max_length=32, description='An account id, or "command-line".')] = None,
    first_day: Annotated[DayQuery, Query(alias="from")] = None,
    last_day: Annotated[DayQuery, Query(alias="to")] = None,
    cursor: CursorQuery = None,
    limit: LimitQuery = 50,
) -> Page[audit.NamedAuditEntry]:
    """Newest first. An entry lists at most 500 of its record ids. A filtered page may be short and have a `next`."""
    audit_filter = audit.AuditFilter(record, user, first_day, last_day)
    page = audit.read_audit_log(clinic, actor, audit_filter, before=cursor, limit=limit)
    return Page(items=page.entries, next=page.next_cursor)
