"""The session and API tokens of the caller's account."""

from datetime import UTC, datetime

from fastapi import Request
from pydantic import BaseModel, Field

from cervirisk.clinic.domain.fields import NonEmptyLine, RecordId
from cervirisk.clinic.services.accounts import credentials, tokens
from cervirisk.clinic.web.access import AnyActor, AnyWriter, RequiredCaller
from cervirisk.clinic.web.account_schemas import PasswordRequest
from cervirisk.clinic.web.pagination import Page
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router, get_options

router = create_api_router("Account")


class NewTokenRequest(PasswordRequest):
    label: NonEmptyLine
    days: int = Field(90, ge=1, le=365)


class TokenView(BaseModel):
    id: str
    label: str | None
    created: datetime
    ends: datetime
    is_current: bool


@router.get("/tokens")
def list_tokens(
    request: Request, clinic: CurrentClinic, caller: RequiredCaller, _actor: AnyActor
) -> Page[TokenView]:
    """Returns the account's active session and API tokens."""
    views = [
        TokenView(
            id=token.id,
            label=token.label,
            created=datetime.fromtimestamp(int(token.created), UTC),
            ends=datetime.fromtimestamp(int(token.ends), UTC),
            is_current=token.id == caller.token.id,
        )
        for token in tokens.list_active_tokens(clinic.vault, caller, get_options(request).idle_timeout)
    ]
    return Page(items=views, next=None, total=len(views))


@router.post("/tokens", status_code=201)
def create_token(
    form: NewTokenRequest, clinic: CurrentClinic, caller: RequiredCaller, _actor: AnyActor
) -> dict[str, str]:
    """Returns an API `token`, only this once, and its `id`. It has the account's role and no idle timeout."""
    token_id, secret = credentials.create_api_token(
        clinic.vault, caller, form.password, label=form.label, lifetime_days=form.days
    )
    return {"id": token_id, "token": secret}


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(token_id: RecordId, clinic: CurrentClinic, actor: AnyWriter) -> None:
    tokens.revoke_token(clinic.vault, actor, token_id)
