"""The error raised for a rejected request, and builders for its common cases."""

from collections.abc import Mapping, Sequence
from typing import Any

from cervirisk.clinic.i18n.language import _
from cervirisk.errors import InputError

_MAX_REPORTED_ERRORS = 20
_MAX_FIELD_NAME_LENGTH = 60


class ApiError(InputError):
    """A rejected request, with an HTTP status, a stable code and a message for the user.

    The command line prints it like any other `InputError`.
    """

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        details: Sequence[Mapping[str, Any]] = (),
        *,
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.details = list(details)
        self.retry_after = retry_after


def build_not_found_error() -> ApiError:
    """Build the 404 error. It is also used for another user's record, to hide that the record exists."""
    return ApiError(404, "not_found", _("There is no such record."))


def build_field_error(field: str, problem: str) -> ApiError:
    """Build the 422 error for one invalid `field`."""
    return ApiError(422, "invalid", problem, [{"field": field, "problem": problem}])


def build_validation_error(errors: Sequence[Mapping[str, Any]]) -> ApiError:
    """Build a 422 error from pydantic's `errors`, omitting the input values, which may be health data."""
    details = []
    validator_messages = []
    for error in errors[:_MAX_REPORTED_ERRORS]:
        field = ".".join(str(part)[:_MAX_FIELD_NAME_LENGTH] for part in error["loc"] if part != "body")
        problem = error["msg"].removeprefix("Value error, ")
        details.append({"field": field, "problem": problem})
        if error["type"] == "value_error":  # raised by one of our validators, so it is translated
            validator_messages.append(problem)
    message = validator_messages[0] if validator_messages else _("Some of the entries cannot be used.")
    return ApiError(422, "invalid", message, details)
