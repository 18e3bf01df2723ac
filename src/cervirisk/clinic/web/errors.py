"""Convert every exception to one error response format."""

import logging
import traceback
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from cervirisk.clinic.domain.errors import ApiError, build_validation_error
from cervirisk.clinic.i18n.language import N_, _
from cervirisk.clinic.stores.contract import StoreUnavailableError
from cervirisk.clinic.web.fhir.resources import FHIR_MEDIA_TYPE, build_operation_outcome

logger = logging.getLogger("uvicorn.error")
_CODE_AND_MESSAGE_BY_STATUS = {
    400: ("bad_request", N_("The request is not valid JSON, or is nested too deeply.")),
    404: ("not_found", N_("There is no such page.")),
    405: ("wrong_method", N_("This address does not take that method.")),
    413: ("too_large", N_("The request is too large.")),
}


class ErrorBody(BaseModel):
    code: str = Field(description="A stable, machine-readable code.")
    message: str = Field(description="A human-readable message, in the request's language.")
    details: list[dict[str, Any]]


class ErrorResponse(BaseModel):
    error: ErrorBody


def _convert_to_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case RequestValidationError(body=bytes()):  # FastAPI does not parse other content types
            return ApiError(415, "not_json", _("Send JSON, with the header Content-Type: application/json."))
        case RequestValidationError():
            return build_validation_error(error.errors())
        case HTTPException(status_code=status):
            code, message = _CODE_AND_MESSAGE_BY_STATUS.get(status, _CODE_AND_MESSAGE_BY_STATUS[400])
            return ApiError(status, code, _(message))
        case OSError():
            logger.error("%s", error if isinstance(error, StoreUnavailableError) else error.strerror)
            message = _("The records cannot be reached just now. Try again soon.")
            return ApiError(503, "unavailable", message, retry_after=5)
        case _:
            # The exception's message may quote the request, so log only its type and traceback.
            logger.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            return ApiError(500, "server_error", _("Something went wrong on the server."))


def build_error_response(path: str, error: Exception) -> JSONResponse:
    """Return an OperationOutcome if `path` is a FHIR endpoint, or else an `ErrorResponse`."""
    api_error = _convert_to_api_error(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if api_error.retry_after:
        headers["Retry-After"] = str(api_error.retry_after)
    if api_error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if path.startswith("/fhir/"):
        outcome = build_operation_outcome(api_error.status, str(api_error), api_error.details)
        return JSONResponse(outcome, api_error.status, headers, FHIR_MEDIA_TYPE)
    body = {"code": api_error.code, "message": str(api_error), "details": api_error.details}
    return JSONResponse({"error": body}, api_error.status, headers)


async def handle_error(request: Request, error: Exception) -> JSONResponse:
    return build_error_response(request.scope["path"], error)
