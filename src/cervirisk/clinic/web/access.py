"""Authentication and authorization, as FastAPI dependencies."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Header, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.accounts.tokens import (
    AuthenticatedUser,
    authenticate_token,
    build_signed_out_error,
)
from cervirisk.clinic.services.accounts.users import Role
from cervirisk.clinic.services.idempotency import attach_idempotency_key
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.web.middleware import build_cross_site_error
from cervirisk.clinic.web.routing import get_clinic, get_options

type _ActorDependency = Callable[..., Awaitable[Actor]]

_BEARER = HTTPBearer(auto_error=False, description="From POST /api/v1/session or POST /api/v1/tokens.")


def _get_cookie_name(request: Request, name: str) -> str:
    # Browsers share cookies between the ports of a host, so two servers there need different names.
    if port := request.headers.get("host", "").rpartition("]")[2].partition(":")[2]:
        name = f"{name}-{port}" if port.isascii() and port.isdecimal() else name
    return f"__Host-{name}" if get_options(request).is_secure else f"cervirisk-{name}"


def get_cookie(request: Request, name: str) -> str:
    """Return the value of the cookie `name`, or an empty string."""
    return request.cookies.get(_get_cookie_name(request, name), "")


def set_cookie(
    request: Request, response: Response, name: str, value: str, *, max_age: int | None = None
) -> None:
    response.set_cookie(
        _get_cookie_name(request, name),
        value,
        max_age,
        httponly=True,
        samesite="strict",
        secure=get_options(request).is_secure,
    )


def clear_cookie(request: Request, response: Response, name: str) -> None:
    set_cookie(request, response, name, "", max_age=0)


def _authenticate_request(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
) -> AuthenticatedUser | None:
    secret = bearer.credentials if bearer else get_cookie(request, "token")
    if not secret:
        return None
    # A form or another origin cannot add a header, so this prevents CSRF even without an Origin header.
    if not bearer and request.method != "GET" and "x-requested-with" not in request.headers:
        raise build_cross_site_error()
    clinic = get_clinic(request)
    caller = authenticate_token(clinic.vault, secret, get_options(request).idle_timeout)
    clinic.models.refresh()  # before any date is computed: another process may have changed the time zone
    return caller


type OptionalCaller = Annotated[AuthenticatedUser | None, Depends(_authenticate_request)]


async def _require_caller(caller: OptionalCaller) -> AuthenticatedUser:
    if not caller:
        raise build_signed_out_error()
    return caller


type RequiredCaller = Annotated[AuthenticatedUser, Depends(_require_caller)]
"""Any authenticated user, including one whose password or second factor is not yet set up."""


def _create_role_dependency(*roles: Role) -> _ActorDependency:
    """Return a dependency that requires a fully set-up account with one of `roles`."""

    async def authorize_caller(caller: RequiredCaller) -> Actor:
        user = caller.user
        if user.role not in roles:
            raise ApiError(403, "forbidden", _("Your account may not do that."))
        if user.pending_setup:
            raise ApiError(403, f"needs_{user.pending_setup}", _("Finish setting up your account first."))
        return user.to_actor()

    return authorize_caller


def _create_write_dependency(role_dependency: _ActorDependency) -> _ActorDependency:
    """Return a dependency that adds the request's Idempotency-Key to the actor of `role_dependency`."""

    async def authorize_write(
        request: Request,
        actor: Annotated[Actor, Depends(role_dependency)],
        idempotency_key: Annotated[
            str | None, Header(max_length=200, description="A retry with the same key writes nothing more.")
        ] = None,
    ) -> Actor:
        if not idempotency_key:
            return actor
        query = sorted((name, value) for name, value in request.query_params.multi_items() if name != "lang")
        request_parts = (request.method, request.url.path, str(query), await request.body())
        return attach_idempotency_key(get_clinic(request).vault, actor, idempotency_key, *request_parts)

    return authorize_write


_require_any_role = _create_role_dependency("woman", "staff", "admin")
_require_woman = _create_role_dependency("woman")
_require_staff = _create_role_dependency("staff", "admin")
_require_admin = _create_role_dependency("admin")

type AnyActor = Annotated[Actor, Depends(_require_any_role)]
type WomanActor = Annotated[Actor, Depends(_require_woman)]
type StaffActor = Annotated[Actor, Depends(_require_staff)]
type AdminActor = Annotated[Actor, Depends(_require_admin)]
type AnyWriter = Annotated[Actor, Depends(_create_write_dependency(_require_any_role))]
type WomanWriter = Annotated[Actor, Depends(_create_write_dependency(_require_woman))]
type StaffWriter = Annotated[Actor, Depends(_create_write_dependency(_require_staff))]
type AdminWriter = Annotated[Actor, Depends(_create_write_dependency(_require_admin))]
