"""Merges two patient records in memory, separates them again, and moves an entry between them."""

import heapq
from collections.abc import Collection, Iterable
from datetime import date, datetime
from operator import attrgetter

from cervirisk.clinic.domain.closing import reopen_record, restore_closure
from cervirisk.clinic.domain.details import PatientDetails, build_phone_fields, compare_details
from cervirisk.clinic.domain.entries import Assessment, Correction, RecordEntry, ResultEntry
from cervirisk.clinic.domain.errors import ApiError, build_field_error, build_not_found_error
from cervirisk.clinic.domain.identifiers import is_same_number
from cervirisk.clinic.domain.patient import Merge, Patient
from cervirisk.clinic.domain.recall import revert_closure
from cervirisk.clinic.domain.recording import validate_age, validate_capacity, validate_result_date
from cervirisk.clinic.i18n.language import _

MAX_MERGED_RECORDS = 20
_FIELD_GROUPS = (
    ("birth_date", "birth_date_estimated"),
    ("number",),
    ("address",),
    ("closed", "closed_reason"),
)
"""The fields that a merge can change, besides phones. Each group is restored as a whole."""


def merge_records(target: Patient, source: Patient, *, author: str | None, now: datetime) -> None:
    """Add everything in `source` to `target`. Where their details differ, those of `target` are shown."""
    _validate_distinct(target, source)
    if len(target.list_merged_records()) + len(source.list_merged_records()) >= MAX_MERGED_RECORDS:
        raise ApiError(409, "record_full", _("No more than 20 records can be merged into one."))
    entry_ids = _list_entry_ids(source)
    details = target.details.model_copy(update=compare_details(target.details, source.details)[0])
    if source.details.closed_reason == "died":
        details.closed, details.closed_reason = True, "died"
    elif not source.details.closed and details.closed_reason != "died":
        details.closed, details.closed_reason = False, None
    ids_by_key = {entry.comparison_key: entry.id for entry in target.results}
    target.merges.append(
        Merge(
            at=now,
            by=author,
            source=source.model_copy(update={"assessments": [], "results": [], "recall_entries": []}),
            entry_ids=entry_ids,
            details_before=target.details,
            details_after=details.model_copy(),
            reopening_before=target.reopening,
            duplicate_ids={
                entry.id: equal_id
                for entry in source.results
                if (equal_id := ids_by_key.get(entry.comparison_key))
            },
        )
    )
    target.details, target.reopening = details, None
    target.assessments = _interleave(target.assessments, source.assessments)
    target.results = _interleave(target.results, source.results)
    target.recall_entries = _interleave(target.recall_entries, source.recall_entries)
    target.corrections += [correction for correction in source.corrections if correction.entry in entry_ids]


def separate_record(target: Patient, source_id: str) -> Patient:
    """Undo the merge of `source_id` into `target`, and return that record.

    Its entries return with their later corrections. Entries and details that were added since stay in `target`.
    """
    source_ids = [merge.source.id for merge in target.merges]
    if source_id not in source_ids:
        raise build_not_found_error()
    # Each merge's details build on the previous one's, so later merges are undone first and then redone.
    later_merges = target.merges[source_ids.index(source_id) + 1 :]
    later_records = [_undo_last_merge(target) for _merge in later_merges]
    source = _undo_last_merge(target)
    for merge, record in zip(later_merges, reversed(later_records), strict=True):
        merge_records(target, record, author=merge.by, now=merge.at)
    return source


def _undo_last_merge(target: Patient) -> Patient:
    birth_date = target.estimate_birth_date()
    merge = target.merges.pop()
    source = merge.source
    _transfer_entries(target, source, merge.entry_ids)
    is_closure_unchanged = (target.details.closed, target.details.closed_reason, target.reopening) == (
        merge.details_after.closed,
        merge.details_after.closed_reason,
        None,
    )
    target.details = _restore_details(target.details, merge)
    if is_closure_unchanged:
        target.reopening = merge.reopening_before
    for visit in target.assessments:
        if visit.recorded > merge.at:
            _copy_reported_results(visit, source, target)
    copies = [
        ResultEntry(**entry.model_dump(exclude={"id"}))
        for entry in source.get_active_results()
        if entry.id in merge.confirmed_ids
    ]
    target.results = _interleave(target.results, copies)
    # A closure that staff have set since the merge is their latest decision about `target`.
    if not target.details.closed or is_closure_unchanged:
        _reopen_after_merge(target, merge, {entry.id for entry in copies})
    _reopen_after_merge(source, merge, set(merge.confirmed_ids))
    for record in (target, source):
        for call in record.recall_entries:
            if (
                call.withdrawn_at and call.withdrawn_at > merge.at
            ):  # the restored details may have its closure
                revert_closure(record, call)
        _finish_removal(record, birth_date)
    return source


def _reopen_after_merge(patient: Patient, merge: Merge, confirmed_ids: set[str]) -> None:
    """Apply to the restored closure of `patient` the entries that were added or corrected since `merge`."""
    changed_ids = confirmed_ids | {
        correction.entry
        for correction in patient.corrections
        if correction.at > merge.at and correction.now.keys() != {"remark"}
    }
    for entry in patient.list_reopening_entries():
        if entry.recorded > merge.at or entry.id in changed_ids:
            reopen_record(patient, entry)


def _restore_details(details: PatientDetails, merge: Merge) -> PatientDetails:
    """Remove from `details` what `merge` added, except where it has been corrected since."""
    before, after = merge.details_before, merge.details_after
    values = {
        name: getattr(before, name)
        for names in _FIELD_GROUPS
        if all(getattr(details, name) == getattr(after, name) for name in names)
        for name in names
    }
    if is_same_number(details.number, merge.source.details.number):
        values["number"] = before.number
    if details.get_phones() == after.get_phones():
        values |= {name: getattr(before, name) for name in ("phone", "phone_note", "other_phones")}
    else:
        added = {phone.number for phone in after.get_phones()} - {
            phone.number for phone in before.get_phones()
        }
        values |= build_phone_fields([phone for phone in details.get_phones() if phone.number not in added])
    return details.model_copy(update=values)


def move_entry(
    source: Patient, target: Patient, entry: ResultEntry | Assessment, *, author: str | None, now: datetime
) -> None:
    """Move `entry` to `target`, with its corrections and, for an assessment, the results reported at it."""
    _validate_distinct(target, source)
    birth_date = source.estimate_birth_date()
    for entries in (target.assessments, target.results, target.corrections, source.corrections):
        validate_capacity(entries)
    moved_entries: list[RecordEntry] = [entry]
    if isinstance(entry, Assessment):
        validate_age(target.details.birth_date, entry, "patient_id")
        moved_entries += [result for result in source.results if result.told_at == [entry.id]]
    else:
        validate_result_date(target, entry.date, "patient_id")
        duplicates = source.list_duplicates_of(entry)
        moved_entries += duplicates
        for result in (entry, *duplicates):
            result.told_at = []
    entry_ids = [moved.id for moved in moved_entries]
    _transfer_entries(source, target, entry_ids)
    if isinstance(entry, Assessment):
        _copy_reported_results(entry, source, target)
    origins = [moved.origin for moved in moved_entries if moved.origin]
    source.moved_origins += origins
    target.moved_origins = [origin for origin in target.moved_origins if origin not in origins]
    for record in (source, target):
        record.corrections.append(
            Correction(
                at=now,
                by=author,
                entry=entry.id,
                was={"patient_id": source.id},
                now={"patient_id": target.id},
                why="",
            )
        )
    for moved in target.list_reopening_entries():
        if moved.id in entry_ids:
            reopen_record(target, moved)
    _finish_removal(source, birth_date)


def _validate_distinct(target: Patient, source: Patient) -> None:
    if target.id == source.id:
        raise build_field_error("patient_id", _("Choose another patient's record."))


def _list_entry_ids(patient: Patient) -> list[str]:
    return [entry.id for entry in (*patient.assessments, *patient.results, *patient.recall_entries)]


def _interleave[E: RecordEntry](entries: Iterable[E], other_entries: Iterable[E]) -> list[E]:
    return list(heapq.merge(entries, other_entries, key=attrgetter("entry_order")))


def _transfer_entries(source: Patient, target: Patient, entry_ids: Collection[str]) -> None:
    """Move the assessments, results, recall entries and corrections of `entry_ids`."""
    moved_ids = set(entry_ids).intersection(_list_entry_ids(source))
    target.assessments = _interleave(
        target.assessments, [entry for entry in source.assessments if entry.id in moved_ids]
    )
    target.results = _interleave(target.results, [entry for entry in source.results if entry.id in moved_ids])
    target.recall_entries = _interleave(
        target.recall_entries, [entry for entry in source.recall_entries if entry.id in moved_ids]
    )
    source.recall_entries = [entry for entry in source.recall_entries if entry.id not in moved_ids]
    target.corrections += [
        correction
        for correction in source.corrections
        if correction.entry in moved_ids and correction not in target.corrections
    ]
    source.assessments = [entry for entry in source.assessments if entry.id not in moved_ids]
    source.results = [entry for entry in source.results if entry.id not in moved_ids]
    source.corrections = [
        correction for correction in source.corrections if correction.entry not in moved_ids
    ]


def _copy_reported_results(visit: Assessment, other: Patient, owner: Patient) -> None:
    """Give `owner`, who has `visit`, the results that it reported and that were matched to entries of `other`."""
    for result in other.results:
        if visit.id in result.told_at:
            result.told_at = [visit_id for visit_id in result.told_at if visit_id != visit.id]
            values = result.model_dump(exclude={"id", "told_at"})
            owner.results = _interleave(owner.results, [ResultEntry(**values, told_at=[visit.id])])
    for test in visit.history:
        is_reported = [
            [(entry.kind, entry.result) == (test.kind, test.result) for entry in record.results]
            for record in (owner, other)
        ]
        if not any(is_reported[0]) and any(is_reported[1]):
            copy = ResultEntry(
                **vars(test),
                recorded=visit.recorded,
                order=visit.order,
                by=visit.by,
                withdrawn=visit.withdrawn,
                lapsed=visit.withdrawn,
                told_at=[visit.id],
                reported=True,
            )
            owner.results = _interleave(owner.results, [copy])


def _finish_removal(patient: Patient, birth_date: date) -> None:
    """Repair what depended on the entries that `patient` has lost. `birth_date` is the estimate from before."""
    if not patient.details.birth_date and not patient.assessments:
        patient.details.birth_date, patient.details.birth_date_estimated = str(birth_date.year), True
    restore_closure(patient)
