"""Sign-up, sign-in and sign-out."""

from datetime import datetime

from fastapi import Request, Response
from pydantic import BaseModel, Field

from cervirisk.clinic.domain.contact import ClinicContact
from cervirisk.clinic.services import key_copy, offline
from cervirisk.clinic.services.accounts import sessions
from cervirisk.clinic.services.accounts.users import User, add_user
from cervirisk.clinic.services.contact import read_contact
from cervirisk.clinic.web.access import OptionalCaller, clear_cookie, get_cookie, set_cookie
from cervirisk.clinic.web.account_schemas import (
    AccountView,
    CredentialsRequest,
    SecretText,
    build_account_view,
)
from cervirisk.clinic.web.middleware import get_client_address
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router, get_clinic, get_options
from cervirisk.guidance import Programme

router = create_api_router("Account")
_DEVICE_COOKIE_MAX_AGE = 365 * 86_400


class SignInRequest(CredentialsRequest):
    code: SecretText | None = Field(default=None, description="A TOTP code or a recovery code.")


class SessionView(BaseModel):
    user: AccountView | None
    idle_seconds: float
    contact: ClinicContact
    clinic_time: datetime = Field(description="The server's time, in the clinic's time zone.")
    outbox_key: str | None = Field(
        default=None, description="For staff: the public key that encrypts offline entries."
    )
    programme: Programme = Field(description="The algorithms and intervals, for advice with no network.")
    needs_key_copy: bool = Field(
        default=False, description="For an admin: whether no copy of the current encryption key is confirmed."
    )
    token: str | None = Field(
        default=None, description="Returned only on sign-in, and never to the app, which uses a cookie."
    )


def _build_session_view(request: Request, user: User | None, token: str | None = None) -> SessionView:
    is_active_staff = user is not None and user.role != "woman" and not user.pending_setup
    is_active_admin = user is not None and user.role == "admin" and not user.pending_setup
    vault = get_clinic(request).vault
    return SessionView(
        user=build_account_view(user) if user else None,
        contact=read_contact(get_clinic(request)),
        idle_seconds=get_options(request).idle_timeout,
        clinic_time=vault.get_local_time(),
        outbox_key=offline.get_public_key(vault) if is_active_staff else None,
        programme=get_clinic(request).programme,
        needs_key_copy=is_active_admin and key_copy.get_uncopied_key_id(vault) is not None,
        token=token,
    )


@router.post("/session")
def sign_in(
    form: SignInRequest,
    request: Request,
    response: Response,
    clinic: CurrentClinic,
    previous_caller: OptionalCaller,
) -> SessionView:
    """Send the returned token as `Authorization: Bearer`. It expires after the idle timeout."""
    session = sessions.sign_in(
        clinic.vault,
        form.username,
        form.password,
        form.code,
        address=get_client_address(request.scope),
        device_cookie=get_cookie(request, "device"),
    )
    set_cookie(request, response, "device", session.device_cookie, max_age=_DEVICE_COOKIE_MAX_AGE)
    if "x-requested-with" not in request.headers:
        return _build_session_view(request, session.user, session.token_secret)
    if previous_caller:
        sessions.end_replaced_session(clinic.vault, previous_caller)
    set_cookie(request, response, "token", session.token_secret)
    return _build_session_view(request, session.user)


@router.post("/account", status_code=201)
def sign_up(
    form: CredentialsRequest,
    request: Request,
    response: Response,
    clinic: CurrentClinic,
    previous_caller: OptionalCaller,
) -> SessionView:
    """Creates a woman's own account, and signs in to it."""
    add_user(clinic.vault, None, form.username, form.password, "woman")
    return sign_in(SignInRequest(**vars(form)), request, response, clinic, previous_caller)


@router.get("/session")
def get_session(request: Request, caller: OptionalCaller) -> SessionView:
    """`user` is null if the request is not authenticated."""
    return _build_session_view(request, caller.user if caller else None)


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, clinic: CurrentClinic, caller: OptionalCaller) -> None:
    if caller:
        sessions.sign_out(clinic.vault, caller)
    clear_cookie(request, response, "token")
