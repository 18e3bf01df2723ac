"""Routes that need no account and store nothing."""

import asyncio
from datetime import date
from typing import Annotated

from fastapi import Request, Response
from pydantic import Field

from cervirisk.clinic.domain.checks import assess_check
from cervirisk.clinic.domain.fields import Form
from cervirisk.clinic.domain.forms import CheckForm
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.web.advice import AdviceView, build_advice_view
from cervirisk.clinic.web.reminder import build_calendar_file
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router, get_clinic

router = create_api_router("No account")


class ReminderRequest(Form):
    due: Annotated[date, Field(ge=date(2000, 1, 1), le=date(2200, 1, 1))]


async def compute_advice(request: Request, check: CheckForm) -> AdviceView:
    """Assess `check`. Concurrent checks are batched in one scorer, which only the event loop's thread uses."""
    state = request.app.state
    clinic = get_clinic(request)
    if state.scorer.model is not clinic.model:
        state.scorer = RiskScorer(clinic.model)
    with state.scorer as scorer:
        verdict = assess_check(check, clinic.vault.get_current_date(), scorer, clinic.programme)
        await asyncio.sleep(0)  # let other requests join the batch
    return build_advice_view(verdict)


@router.post("/risk")
async def assess_anonymous_check(check: CheckForm, request: Request) -> AdviceView:
    """Returns the next step and the risk estimate, without accessing the database."""
    return await compute_advice(request, check)


@router.post("/reminder", response_class=Response, responses={200: {"content": {"text/calendar": {}}}})
async def create_reminder(reminder: ReminderRequest, clinic: CurrentClinic) -> Response:
    """Returns a calendar file for `due` that does not disclose the purpose of the appointment."""
    content = build_calendar_file(reminder.due, clinic.vault.get_current_time())
    headers = {"Content-Disposition": 'attachment; filename="reminder.ics"'}
    return Response(content, headers=headers, media_type="text/calendar")
