"""Stored assessments: a woman's own or, for staff, a patient's."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel

from cervirisk.clinic.domain.entries import Assessment
from cervirisk.clinic.domain.fields import RecordId
from cervirisk.clinic.domain.forms import NewAssessment
from cervirisk.clinic.domain.patient import SavedAssessments
from cervirisk.clinic.domain.saved_checks import reassess_saved_check
from cervirisk.clinic.services import assessments
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.web.access import AnyActor, AnyWriter, RequiredCaller, WomanActor, WomanWriter
from cervirisk.clinic.web.pagination import CursorQuery, LimitQuery, Page, compute_next_cursor, parse_offset
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router
from cervirisk.clinic.web.step_advice import build_step_advice_view
from cervirisk.clinic.web.views import AssessmentView, build_assessment_view

router = create_api_router("Assessments")


class AccountDataView(BaseModel):
    username: str
    assessments: list[AssessmentView]


def _build_view(
    clinic: Clinic, record: assessments.AssessmentRecord, assessment: Assessment
) -> AssessmentView:
    view = build_assessment_view(record, assessment)
    if isinstance(record, SavedAssessments):
        verdict = reassess_saved_check(assessment, clinic.vault.get_current_date(), clinic.programme)
        view.current_advice = build_step_advice_view(verdict)
    return view


@router.post("/assessments", status_code=201)
def create_assessment(form: NewAssessment, clinic: CurrentClinic, actor: AnyWriter) -> AssessmentView:
    """A woman saves her own check. Staff assess a patient, and get 409 if a new one may be a duplicate."""
    record, assessment = assessments.create_assessment(clinic, actor, form)
    return _build_view(clinic, record, assessment)


@router.get("/assessments")
def list_assessments(
    clinic: CurrentClinic,
    actor: AnyActor,
    patient_id: Annotated[RecordId | None, Query(description="Required for staff.")] = None,
    cursor: CursorQuery = None,
    limit: LimitQuery = 50,
) -> Page[AssessmentView]:
    """Newest first."""
    record = assessments.read_assessment_record(clinic, actor, patient_id)
    newest_first = record.assessments[::-1]
    total = len(newest_first)
    offset = parse_offset(cursor)
    items = [_build_view(clinic, record, assessment) for assessment in newest_first[offset : offset + limit]]
    return Page(items=items, next=compute_next_cursor(offset, limit, total), total=total)


@router.get("/assessments/{assessment_id}")
def read_assessment(assessment_id: RecordId, clinic: CurrentClinic, actor: AnyActor) -> AssessmentView:
    record, assessment = assessments.read_assessment(clinic, actor, assessment_id)
    return _build_view(clinic, record, assessment)


@router.delete("/assessments/{assessment_id}", status_code=204)
def delete_assessment(assessment_id: RecordId, clinic: CurrentClinic, actor: WomanWriter) -> None:
    """Deletes one of a woman's own assessments."""
    assessments.delete_assessment(clinic, actor, assessment_id)


@router.get("/account/download")
def download_account_data(
    response: Response, clinic: CurrentClinic, caller: RequiredCaller, actor: WomanActor
) -> AccountDataView:
    """Returns everything that a woman has saved."""
    response.headers["Content-Disposition"] = 'attachment; filename="my-data.json"'
    record = assessments.read_assessment_record(clinic, actor, None)
    views = [_build_view(clinic, record, assessment) for assessment in record.assessments]
    return AccountDataView(username=caller.user.name, assessments=views)
