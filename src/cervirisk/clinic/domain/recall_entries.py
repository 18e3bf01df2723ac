"""Calls, appointments and consent to text messages: their request forms and their stored entry."""

import datetime
from typing import Literal

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.details import ClosedReason
from cervirisk.clinic.domain.entries import RecordEntry
from cervirisk.clinic.domain.fields import ExactDate, Form, SingleLine

type CallOutcome = Literal[
    "will_come", "no_answer", "call_later", "wrong_number", "moved", "died", "declined"
]


class NewCall(Form):
    """A call or a home visit."""

    outcome: CallOutcome
    date: ExactDate | None = Field(
        default=None, description="For will_come, her appointment. For call_later, by default tomorrow."
    )
    phone: SingleLine | None = Field(
        default=None, description="The phone that was called; by default `recall.call_phone`."
    )
    note: SingleLine = ""


class NewAppointment(Form):
    """An appointment, which replaces any earlier one."""

    date: ExactDate
    note: SingleLine = ""


class NewTextConsent(Form):
    """Her answer to whether the clinic may send text messages to one phone."""

    is_given: bool = Field(strict=True)
    phone: SingleLine | None = Field(default=None, description="By default `recall.call_phone`.")


class Closure(BaseModel):
    closed: bool
    closed_reason: ClosedReason | None


class RecallEntry(RecordEntry):
    """A call, an appointment or a consent. The screening rules never read it."""

    kind: Literal["call", "appointment", "text_consent"]
    outcome: CallOutcome | None = None
    date: datetime.date | None = None
    """The day of the appointment, or of the next call."""
    phone: str = ""
    note: str = ""
    is_given: bool | None = None
    reason: str | None = None
    """The reason for her next step at the time. The entry postpones calls only while that reason stands."""
    closure_before: Closure | None = None
    """Set if this call closed the record."""
    withdrawn_at: datetime.datetime | None = None
    withdrawn_by: str | None = None

    @property
    def is_booking(self) -> bool:
        return self.kind == "appointment" or self.outcome == "will_come"
