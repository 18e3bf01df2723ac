"""Audited pages of the lists of patients, and of search results."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import polars as pl
from pydantic import TypeAdapter

from cervirisk.clinic.domain import worklists
from cervirisk.clinic.domain.ages import compute_age
from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.errors import build_field_error
from cervirisk.clinic.domain.recall import RecallStatus
from cervirisk.clinic.domain.samples import PendingSample
from cervirisk.clinic.domain.search import search_summaries
from cervirisk.clinic.domain.summary import read_details
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.scoring import score_summaries
from cervirisk.clinic.stores.actor import Actor
from cervirisk.guidance import PrecancerRisk

type ListName = Literal[
    "worklist",
    "recalls",
    "postponed-calls",
    "home-visits",
    "recent-calls",
    "appointments",
    "missed-appointments",
    "samples",
]

_LISTS: dict[ListName, tuple[Callable[[pl.DataFrame, date], pl.LazyFrame], str]] = {
    "worklist": (worklists.build_worklist, "worklist.read"),
    "recalls": (worklists.build_recall_list, "recalls.read"),
    "postponed-calls": (worklists.build_postponed_call_list, "recalls.read"),
    "home-visits": (worklists.build_home_visit_list, "recalls.read"),
    "recent-calls": (worklists.build_recent_call_list, "recalls.read"),
    "appointments": (worklists.build_appointment_list, "appointments.read"),
    "missed-appointments": (worklists.build_missed_appointment_list, "appointments.read"),
    "samples": (worklists.build_sample_list, "samples.read"),
}
"""The query and the audit action of each list."""
_SAMPLES_ADAPTER = TypeAdapter(list[PendingSample])


@dataclass(frozen=True)
class ListFilter:
    """The conditions that a row must meet. None matches every row."""

    group: str | None = None
    action: str | None = None
    text: str | None = None
    """Anything that a search finds, or a part of her address."""


@dataclass(frozen=True)
class PatientListRow:
    """A patient in a list. `group` and `days_waiting` are None in search results."""

    id: str
    details: PatientDetails
    age: int
    reason: str
    also: str | None
    """If symptoms or cancer take priority, the reason for another step that is due as well."""
    action: str | None
    deferred: bool
    pregnant: bool
    precancer: PrecancerRisk | None
    due: date | None
    risk: float | None
    group: str | None
    days_waiting: int | None
    recall: RecallStatus
    samples: list[PendingSample]


@dataclass(frozen=True)
class PatientListPage:
    """One page of a list. `total`, `group_counts` and `actions` cover all pages."""

    rows: list[PatientListRow]
    total: int
    group_counts: dict[str, int]
    actions: set[str]


def read_list(
    clinic: Clinic, actor: Actor, name: ListName, list_filter: ListFilter, *, offset: int, limit: int
) -> PatientListPage:
    """Return a page of the list `name`, highest priority first."""
    build_query, audit_action = _LISTS[name]
    summaries = clinic.load_scored_summaries() if name == "worklist" else clinic.patient_index.load_table()
    if list_filter.text:
        is_found = pl.col("id").is_in(search_summaries(summaries, list_filter.text)["id"].implode())
        address_part = _fold_text(pl.lit(list_filter.text))
        summaries = summaries.filter(
            is_found | _fold_text(pl.col("address")).str.contains(address_part, literal=True)
        )
    query = build_query(summaries, clinic.vault.get_current_date())
    if list_filter.action:
        query = query.filter(pl.col("action") == list_filter.action)
    if list_filter.group:
        if "group" not in query.collect_schema():
            raise build_field_error("group", _("This list has no groups."))
        query = query.filter(pl.col("group").cast(pl.String) == list_filter.group)
    return _read_page(clinic, actor, audit_action, query, offset, limit)


def _fold_text(text: pl.Expr) -> pl.Expr:
    """Remove case and Latin accents."""
    return text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()


def read_recall_list(
    clinic: Clinic, actor: Actor, *, days_ahead: int, offset: int, limit: int
) -> PatientListPage:
    """Return a page of the patients to contact, including tests that fall due within `days_ahead` days."""
    query = worklists.build_recall_list(
        clinic.patient_index.load_table(), clinic.vault.get_current_date(), days_ahead
    )
    return _read_page(clinic, actor, "recalls.read", query, offset, limit)


def search_patients(clinic: Clinic, actor: Actor, text: str, *, offset: int, limit: int) -> PatientListPage:
    """Return a page of the patients that match `text`, exact matches first."""
    matches = search_summaries(clinic.patient_index.load_table(), text)
    query = worklists.apply_pending_results(matches, clinic.vault.get_current_date()).sort(
        "search_rank", "name", "id"
    )
    return _read_page(clinic, actor, "patient.search", query, offset, limit)


def _read_page(
    clinic: Clinic, actor: Actor, action: str, query: pl.LazyFrame, offset: int, limit: int
) -> PatientListPage:
    """Collect one page and audit its ids as `action`. `query` is lazy, so polars sorts only as far as the page."""
    has_groups = "group" in query.collect_schema()
    counts = query.group_by(["group", "action"] if has_groups else "action").len().collect()
    group_counts = dict(counts.group_by("group").agg(pl.sum("len")).iter_rows()) if has_groups else {}
    total = sum(counts["len"])
    page = query.slice(min(offset, total), limit).collect()
    clinic.vault.audit_read(actor, action, *page["id"])
    clinic.models.refresh()
    today = clinic.vault.get_current_date()
    page = score_summaries(page, clinic.model, today)
    return PatientListPage(
        [_build_row(row, today) for row in page.iter_rows(named=True)],
        total,
        group_counts,
        set(counts["action"].drop_nulls()),
    )


def _build_row(summary: dict[str, Any], today: date) -> PatientListRow:
    is_pregnant = today < (summary["pregnant_until"] or today)
    precancer = None
    if summary["precancer_risk"] is not None:
        precancer = PrecancerRisk(
            risk=summary["precancer_risk"],
            table=summary["precancer_table"],
            row=summary["precancer_row"],
            approximations=tuple(summary["precancer_approximations"].split()),
        )
    return PatientListRow(
        id=summary["id"],
        details=read_details(summary),
        age=compute_age(summary["born"], today),
        reason=summary["reason"],
        also=summary["also"],
        due=summary["due"],
        risk=None if summary["is_referred"] else summary["risk"],  # an overdue result becomes a referral
        action=summary["action"],
        deferred=is_pregnant and summary["deferred"] and summary["action"] != summary["later_action"],
        pregnant=is_pregnant,
        precancer=precancer,
        group=summary.get("group"),
        days_waiting=summary.get("days_waiting"),
        recall=RecallStatus.model_validate_json(summary["recall"])
        if summary["recall"]
        else RecallStatus(call_phone=summary["call_phone"]),
        samples=_SAMPLES_ADAPTER.validate_json(summary["samples"] or "[]"),
    )
