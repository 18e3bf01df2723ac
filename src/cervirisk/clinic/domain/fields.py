"""The base class of request forms, and the validated field types that forms and records share."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    PlainSerializer,
    StringConstraints,
)

from cervirisk.clinic.domain.names import normalize_digits
from cervirisk.clinic.i18n.language import _
from cervirisk.vocabulary.dates import PartialDate

_MIN_DATE = date(1901, 1, 1)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DayText = Annotated[str, StringConstraints(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
_PartialDateText = Annotated[str, StringConstraints(pattern=r"^[0-9]{4}(-[0-9]{2}){0,2}$")]


class Form(BaseModel):
    """A request body. Unknown fields are rejected."""

    model_config = ConfigDict(extra="forbid")


def validate_past_date(day: date, today: date) -> None:
    """Raise ValueError unless `day` is after 1900 and not after `today`."""
    if not _MIN_DATE <= day <= today:
        raise ValueError(_("The date must be after 1900, and not in the future."))


def _parse_past_date(text: str) -> PartialDate:
    try:
        parsed = PartialDate.parse(text)
    except ValueError:
        raise ValueError(_("That is not a date in the calendar.")) from None
    # No time zone is more than one day ahead of UTC. A record stores the clinic's tomorrow as today.
    validate_past_date(parsed.first_day, datetime.now(UTC).date() + timedelta(days=1))
    return parsed


def _validate_past_date_text(text: str) -> str:
    _parse_past_date(text)
    return text


def _parse_exact_date(value: object) -> date:
    """Accept only ISO 8601 text. pydantic would read a number as a Unix time."""
    try:
        return datetime.strptime(str(value), "%Y-%m-%d").date()
    except ValueError:
        raise ValueError(_("That is not a date in the calendar.")) from None


def _convert_date_to_text(value: object) -> object:
    return str(value) if isinstance(value, PartialDate) else value


def _convert_year_to_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _convert_digits_to_ascii(value: object) -> object:
    return normalize_digits(value) if isinstance(value, str) else value


def _validate_as(text_type: Any) -> GetPydanticSchema:
    """Return the annotation that validates a `PartialDate` as `text_type`, and serializes it as ISO 8601 text."""
    field_type = Annotated[
        text_type, BeforeValidator(_convert_date_to_text), PlainSerializer(str, return_type=str)
    ]
    return GetPydanticSchema(lambda _source, handler: handler.generate_schema(field_type))


def normalize_line(text: str) -> str:
    """Return `text` in NFC with single spaces. Raise ValueError for a control character."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if _CONTROL_CHARACTERS.search(text):
        raise ValueError(_("Use ordinary letters, numbers and punctuation."))
    return text


def _validate_non_empty(text: str) -> str:
    if not text:
        raise ValueError(_("This cannot be empty."))
    return text


StoredPartialDate = Annotated[PartialDate, _validate_as(Annotated[str, AfterValidator(PartialDate.parse)])]
"""A date in a stored record. It is not compared with the clock, so that a record always loads."""
PastPartialDate = Annotated[
    PartialDate,
    _validate_as(
        Annotated[_PartialDateText, BeforeValidator(_convert_year_to_text), AfterValidator(_parse_past_date)]
    ),
]
"""A day, a month or a year in a request. A year may be an integer."""
PastExactDate = Annotated[PartialDate, _validate_as(Annotated[_DayText, AfterValidator(_parse_past_date)])]
"""A result's date in a request, which must be known to the day."""
ExactDate = Annotated[date, BeforeValidator(_parse_exact_date)]
"""A day in a request, which may be in the future."""
BirthDate = Annotated[
    _PartialDateText,
    BeforeValidator(_convert_digits_to_ascii),
    BeforeValidator(_convert_year_to_text),
    AfterValidator(_validate_past_date_text),
]
"""A day, a month or a year in a request, kept as ISO 8601 text."""
SingleLine = Annotated[str, StringConstraints(max_length=200), AfterValidator(normalize_line)]
NonEmptyLine = Annotated[SingleLine, AfterValidator(_validate_non_empty)]
RecordId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,32}$")]
