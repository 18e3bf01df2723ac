"""Infrastructure shared by the routes: strict JSON parsing and access to the application's state."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, override

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json

from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.web.errors import ErrorResponse
from cervirisk.clinic.web.options import ServerOptions


class _StrictJsonRequest(Request):
    @override
    async def json(self) -> Any:
        """Parse the body, rejecting NaN, invalid Unicode and nesting beyond 200 levels."""
        return from_json(await self.body(), allow_inf_nan=False)


class StrictJsonRoute(APIRoute):
    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        default_handler = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            return await default_handler(_StrictJsonRequest(request.scope, request.receive))

        return handle_request


def create_api_router(tag: str) -> APIRouter:
    error_responses: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": ErrorResponse, "description": "The request was rejected."},
        "503": {"model": ErrorResponse, "description": "The store is temporarily unavailable."},
    }
    return APIRouter(prefix="/api/v1", tags=[tag], route_class=StrictJsonRoute, responses=error_responses)


def get_clinic(request: Request) -> Clinic:
    return request.app.state.clinic


def get_options(request: Request) -> ServerOptions:
    return request.app.state.options


async def _inject_clinic(request: Request) -> Clinic:
    # FastAPI would run a synchronous dependency in its thread pool.
    return get_clinic(request)


type CurrentClinic = Annotated[Clinic, Depends(_inject_clinic)]
