"""The lists of patients, the dashboard and patient search."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from cervirisk.clinic.domain.fields import Form, NonEmptyLine
from cervirisk.clinic.domain.indicators import Dashboard
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.i18n.staff_texts import ACTIONS
from cervirisk.clinic.services import indicators, worklists
from cervirisk.clinic.web.access import StaffActor
from cervirisk.clinic.web.pagination import CursorQuery, LimitQuery, Page, compute_next_cursor, parse_offset
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router
from cervirisk.clinic.web.views import PatientRowView, build_patient_row_view

router = create_api_router("Staff")

type GroupQuery = Literal["urgent", "overdue", "due", "referral", "follow_up", "routine"] | None
type ActionQuery = Annotated[
    str | None, Query(pattern=f"^({'|'.join(ACTIONS)})$", description="An `action.code`.")
]


class SearchRequest(Form):
    text: NonEmptyLine = Field(
        description="A record number, a phone, a name (prefixes or a near spelling), a birth date, or both."
    )


class PatientListView(Page[PatientRowView]):
    groups: dict[str, int] = Field(description="The number of patients in each group, across all pages.")
    actions: dict[str, str] = Field(description="The text of each `action.code` that occurs on any page.")


def _build_list_view(page: worklists.PatientListPage, offset: int, limit: int) -> PatientListView:
    return PatientListView(
        items=[build_patient_row_view(row) for row in page.rows],
        next=compute_next_cursor(offset, limit, page.total),
        total=page.total,
        groups=page.group_counts,
        actions={code: _(text) for code, text in ACTIONS.items() if code in page.actions},
    )


@router.get("/worklist")
def read_worklist(
    clinic: CurrentClinic,
    actor: StaffActor,
    slots: Annotated[int, Query(ge=1, le=500, description="The number of appointments available.")] = 20,
    cursor: CursorQuery = None,
) -> PatientListView:
    """Cancer; symptoms and high grades; other referrals; overdue; due. Each is ordered by risk and waiting time."""
    offset = parse_offset(cursor)
    page = worklists.read_list(clinic, actor, "worklist", worklists.ListFilter(), offset=offset, limit=slots)
    return _build_list_view(page, offset, slots)


@router.get("/recalls")
def read_recall_list(
    clinic: CurrentClinic,
    actor: StaffActor,
    days: Annotated[int, Query(ge=0, le=3660, description="Include tests due within this many days.")] = 30,
    cursor: CursorQuery = None,
    limit: LimitQuery = 50,
) -> PatientListView:
    """Cancer, referrals not completed in 30 days, follow-up tests, routine tests. Postponed calls are omitted."""
    offset = parse_offset(cursor)
    page = worklists.read_recall_list(clinic, actor, days_ahead=days, offset=offset, limit=limit)
    return _build_list_view(page, offset, limit)


@router.get("/lists/{list_name}")
def read_list(
    list_name: worklists.ListName,
    clinic: CurrentClinic,
    actor: StaffActor,
    group: GroupQuery = None,
    action: ActionQuery = None,
    cursor: CursorQuery = None,
    limit: LimitQuery = 50,
) -> PatientListView:
    offset = parse_offset(cursor)
    list_filter = worklists.ListFilter(group, action)
    page = worklists.read_list(clinic, actor, list_name, list_filter, offset=offset, limit=limit)
    return _build_list_view(page, offset, limit)


@router.post("/lists/{list_name}/search")
def search_list(
    list_name: worklists.ListName,
    form: SearchRequest,
    clinic: CurrentClinic,
    actor: StaffActor,
    group: GroupQuery = None,
    action: ActionQuery = None,
    cursor: CursorQuery = None,
    limit: LimitQuery = 50,
) -> PatientListView:
    """`text` may also be a part of an address. Uses POST, so that a name never appears in a URL."""
    offset = parse_offset(cursor)
    list_filter = worklists.ListFilter(group, action, form.text)
    page = worklists.read_list(clinic, actor, list_name, list_filter, offset=offset, limit=limit)
    return _build_list_view(page, offset, limit)


@router.get("/dashboard")
def read_dashboard(clinic: CurrentClinic, _actor: StaffActor) -> Dashboard:
    return indicators.read_dashboard(clinic)


@router.post("/patients/search")
def search_patients(
    form: SearchRequest,
    clinic: CurrentClinic,
    actor: StaffActor,
    cursor: CursorQuery = None,
    limit: LimitQuery = 20,
) -> PatientListView:
    """Uses POST, so that a name never appears in a URL."""
    offset = parse_offset(cursor)
    page = worklists.search_patients(clinic, actor, form.text, offset=offset, limit=limit)
    return _build_list_view(page, offset, limit)
