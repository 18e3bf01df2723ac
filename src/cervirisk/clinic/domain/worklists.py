"""Queries over a table of `PatientSummary` rows. The rules assign the group; risk and waiting time order it."""

from datetime import date, timedelta

import polars as pl

from cervirisk.guidance.queue import ROUTINE_TIER, compute_priority
from cervirisk.guidance.steps import FOLLOW_UP_REASONS

OVERDUE_DAYS = 30
RECALL_DAYS_AHEAD = 30
_RECENT_CALL_DAYS = 30
_LOST_TO_FOLLOW_UP_DAYS = 180
_DAYS_PER_RISK_DOUBLING = 30
"""Waiting this many days raises the priority as much as doubling the risk does."""
_MAX_RISK_DOUBLINGS = 3
_WORKLIST_GROUPS = pl.Enum(["urgent", "overdue", "due"])
_RECALL_GROUPS = pl.Enum(["referral", "follow_up", "routine"])


def apply_pending_results(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return `summaries` as of `today`: a patient whose result is still pending is not due for another step."""
    is_pending = (pl.col("awaited") > today).fill_null(False)
    return summaries.lazy().with_columns(
        reason=pl.when(is_pending).then("awaited_reason").otherwise("reason"),
        action=pl.when(is_pending)
        .then(pl.lit("get_result"))
        .when(pl.col("later_action_from") <= today)
        .then("later_action")
        .otherwise("action"),
        due=pl.when(is_pending).then("awaited").otherwise("due"),
        is_referred=pl.col("is_referred") & ~is_pending,
    )


def select_waiting_patients(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Select the open records that have a due date, and add the columns `days_waiting` and `group`."""
    days_waiting = (pl.lit(today) - pl.col("due")).dt.total_days()
    group = (
        pl.when("is_referred")
        .then(pl.lit("urgent"))
        .when(days_waiting > OVERDUE_DAYS)
        .then(pl.lit("overdue"))
        .when(days_waiting >= 0)
        .then(pl.lit("due"))
    )
    return (
        apply_pending_results(summaries, today)
        .filter(~pl.col("closed") & pl.col("due").is_not_null())
        .with_columns(days_waiting=days_waiting, group=group.cast(_WORKLIST_GROUPS))
    )


def is_lost_to_follow_up(today: date) -> pl.Expr:
    """Return the predicate for a referral or follow-up test that is six months overdue, with no contact since."""
    needs_care = pl.col("is_referred") | pl.col("reason").is_in(FOLLOW_UP_REASONS)
    has_no_recent_contact = pl.col("last_contact") < today - timedelta(days=_LOST_TO_FOLLOW_UP_DAYS)
    return needs_care & (pl.col("days_waiting") > _LOST_TO_FOLLOW_UP_DAYS) & has_no_recent_contact


def build_worklist(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return the patients to see, highest priority first. `summaries` needs the column `relative`.

    Referrals are ordered by their results. Others are ordered by the questionnaire's estimate, average if missing.
    """
    risk_doublings = pl.col("relative").fill_null(1).log(2).clip(-_MAX_RISK_DOUBLINGS, _MAX_RISK_DOUBLINGS)
    priority = (
        pl.when(pl.col("tier") < ROUTINE_TIER)
        .then(compute_priority(pl.col("weight"), pl.col("days_waiting")))
        .otherwise(risk_doublings + pl.col("days_waiting") / _DAYS_PER_RISK_DOUBLING)
    )
    return (
        select_waiting_patients(summaries, today)
        .filter(pl.col("group").is_not_null())
        .sort("group", "tier", -priority, "id")
    )


def _select_recall_candidates(
    summaries: pl.DataFrame, today: date, days_ahead: int, referral_days: int = OVERDUE_DAYS
) -> pl.LazyFrame:
    """Select tests due within `days_ahead` days, and referrals open for more than `referral_days` days."""
    days_waiting = pl.col("days_waiting")
    is_cancer = pl.col("reason") == "suspected_cancer"
    group = (
        pl.when("is_referred")
        .then(pl.lit("referral"))
        .when(pl.col("reason").is_in(FOLLOW_UP_REASONS))
        .then(pl.lit("follow_up"))
        .otherwise(pl.lit("routine"))
    )
    is_due = pl.when("is_referred").then(days_waiting > referral_days).otherwise(days_waiting >= -days_ahead)
    # A referral that staff have begun to call about stays listed, however recent it is.
    is_called_referral = pl.col("is_referred") & (pl.col("last_call_day") >= pl.col("due"))
    return (
        select_waiting_patients(summaries, today)
        .filter(is_due | is_cancer | is_called_referral | (pl.col("appointment") < today))
        .with_columns(group=group.cast(_RECALL_GROUPS))
    )


def _is_call_postponed(today: date) -> pl.Expr:
    return (pl.col("next_call") > today).fill_null(False)


def build_recall_list(
    summaries: pl.DataFrame,
    today: date,
    days_ahead: int = RECALL_DAYS_AHEAD,
    referral_days: int = OVERDUE_DAYS,
) -> pl.LazyFrame:
    """Return the patients to contact: cancer, overdue referrals, follow-up tests, routine tests; each by due date."""
    return (
        _select_recall_candidates(summaries, today, days_ahead, referral_days)
        .filter(~_is_call_postponed(today))
        .sort("group", pl.col("reason") != "suspected_cancer", "due", "id")
    )


def build_postponed_call_list(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return the patients whom the recall list omits until their next call is due."""
    candidates = _select_recall_candidates(summaries, today, RECALL_DAYS_AHEAD)
    return candidates.filter(_is_call_postponed(today)).sort("next_call", "group", "id")


def build_home_visit_list(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return the patients to recall who have no usable phone.

    A referral is listed from the next day, because only a visit can deliver a laboratory result to her.
    """
    return build_recall_list(summaries, today, referral_days=0).filter(pl.col("call_phone").is_null())


def build_recent_call_list(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return the patients who were called recently, including those whose record the call closed."""
    is_recent = pl.col("last_call_day") >= today - timedelta(days=_RECENT_CALL_DAYS)
    query = apply_pending_results(summaries, today).filter(is_recent)
    return query.sort("last_call_day", "name", "id", descending=[True, False, False])


def build_appointment_list(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return the patients who are expected today or later."""
    query = apply_pending_results(summaries, today).filter(~pl.col("closed"), pl.col("appointment") >= today)
    return query.sort("appointment", "tier", "name", "id")


def build_missed_appointment_list(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return the patients who have neither attended nor rebooked, the most urgent first."""
    query = apply_pending_results(summaries, today).filter(~pl.col("closed"), pl.col("appointment") < today)
    return query.sort("tier", "appointment", "id")


def build_sample_list(summaries: pl.DataFrame, today: date) -> pl.LazyFrame:
    """Return the patients who have a pending sample, oldest first. A closed record's result must still be entered."""
    query = apply_pending_results(summaries, today).filter(pl.col("samples").is_not_null())
    return query.sort("oldest_sample_day", "number", "name", "id")
