"""Find what a row changes in an earlier version of itself, and whether that is certainly a correction."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from cervirisk.clinic.domain.entries import Assessment, ResultEntry
from cervirisk.clinic.domain.imports import list_current_rows
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.results import DETAIL_FIELDS
from cervirisk.clinic.services.importing.entries import get_visit_flags, is_repeat
from cervirisk.clinic.services.importing.rows import RegisterRow
from cervirisk.vocabulary.results import ScreeningResult

_NEARBY_DAYS = 45


@dataclass(slots=True, eq=False)
class EarlierRow:
    """A row that was imported for her and that this file lacks, or her results of one day from another source."""

    key: str | None
    day: date | None
    content: str | None
    is_revised: bool
    """This file is a later version of the row's file."""
    results: list[ResultEntry]
    assessment: Assessment | None = None
    closed_reason: str | None = None
    """The closure that the row stated, unless an unchanged row states it too."""


@dataclass(slots=True)
class Revision:
    """The corrections that make the entries of `earlier` say what a row says."""

    earlier: EarlierRow
    amendments: list[tuple[ResultEntry | Assessment, dict[str, Any]]] = field(default_factory=list)
    lifts_closure: bool = False
    """The row no longer states the closure of `earlier`, which her record still has."""
    is_certain: bool = True

    def describe(self) -> str:
        parts = [f"{self.earlier.closed_reason} → ∅"] if self.lifts_closure else []
        for entry, values in self.amendments:
            if isinstance(entry, Assessment):
                parts.append(
                    f"{entry.date} ({', '.join(name for name in entry.answers if name != 'age') or 'age'})"
                )
                continue
            old = " ".join(
                map(str, filter(None, (entry.kind, entry.date, entry.result, entry.grade, *entry.types)))
            )
            new = " ".join(
                " ".join(value) if isinstance(value, list) else str(value)
                for value in values.values()
                if value
            )
            parts.append(f"{old} → {'∅' if values.get('withdrawn') else new}")
        return "; ".join(parts)


def list_earlier_rows(
    patient: Patient, file_keys: Collection[str], revised_import_ids: Collection[str]
) -> list[EarlierRow]:
    results = {entry.id: entry for entry in patient.get_active_results()}
    assessments = {assessment.id: assessment for assessment in patient.get_active_assessments()}
    rows = list_current_rows(patient.list_import_traces())
    # An entry that an unchanged row also states is not corrected by another row.
    stated_ids = {entry_id for _import_id, row in rows if row.key in file_keys for entry_id in row.entry_ids}
    stated_closures = {row.closed_reason for _import_id, row in rows if row.key in file_keys}
    earlier_rows = []
    for import_id, row in rows:
        if row.key not in file_keys:
            entry_ids = [entry_id for entry_id in row.entry_ids if entry_id not in stated_ids]
            earlier_rows.append(
                EarlierRow(
                    row.key,
                    date.fromisoformat(row.day) if row.day else None,
                    row.content,
                    import_id in revised_import_ids,
                    [results[entry_id] for entry_id in entry_ids if entry_id in results],
                    next((assessments[entry_id] for entry_id in entry_ids if entry_id in assessments), None),
                    None if row.closed_reason in stated_closures else row.closed_reason,
                )
            )
    traced_ids = {entry_id for _import_id, row in rows for entry_id in row.entry_ids}
    results_by_day = defaultdict(list)
    for entry in results.values():
        if entry.id not in traced_ids and entry.exact_day and not entry.told_at:
            results_by_day[entry.exact_day].append(entry)
    return earlier_rows + [
        EarlierRow(None, day, None, False, entries) for day, entries in results_by_day.items()
    ]


def pair_rows(rows: list[RegisterRow], earlier_rows: list[EarlierRow]) -> dict[RegisterRow, EarlierRow]:
    """Return the earlier version of each of `rows` that may have one: of the same day, or else the nearest alike."""
    by_day = defaultdict(list)
    for earlier in earlier_rows:
        by_day[earlier.day].append(earlier)
    pairs = {}
    for row in rows:
        if same_day := by_day[row.day]:
            kinds = {result.kind for result in row.results}
            pairs[row] = max(
                same_day,
                key=lambda earlier: (
                    earlier.content == row.content,
                    len(kinds & {entry.kind for entry in earlier.results}),
                ),
            )
            same_day.remove(pairs[row])
    stated_tests = {(result.kind, result.date) for row in rows for result in row.results}
    remaining = [
        earlier
        for same_day in by_day.values()
        for earlier in same_day
        if earlier.day
        and not (
            earlier.results and all((entry.kind, entry.date) in stated_tests for entry in earlier.results)
        )
    ]
    for row in rows:
        if (
            row not in pairs
            and (day := row.day)
            and (similar := [earlier for earlier in remaining if _may_be_redated(row, earlier)])
        ):
            pairs[row] = min(similar, key=lambda earlier: abs((earlier.day or day) - day))
            remaining.remove(pairs[row])
    return pairs


def _is_mistyped(day: date, other: date, *, includes_any_part: bool) -> bool:
    """Return whether the days are near, have day and month swapped or, optionally, differ in only one part."""
    differences = (day.year != other.year) + (day.month != other.month) + (day.day != other.day)
    is_swapped = (day.year, day.month, day.day) == (other.year, other.day, other.month)
    return abs(day - other).days <= _NEARBY_DAYS or is_swapped or (includes_any_part and differences == 1)


def _may_be_redated(row: RegisterRow, earlier: EarlierRow) -> bool:
    values = {(result.kind, result.result) for result in row.results}
    earlier_values = {(entry.kind, entry.result) for entry in earlier.results}
    if earlier.is_revised:
        shares_kind = {kind for kind, _value in values} & {kind for kind, _value in earlier_values}
        return bool(shares_kind) or (not values and not earlier_values and earlier.assessment is not None)
    # A test is soon repeated after an inadequate one.
    shared = {value for _kind, value in values & earlier_values} - {"inadequate"}
    return bool(
        shared
        and row.day
        and earlier.day
        and _is_mistyped(row.day, earlier.day, includes_any_part="positive" in shared)
    )


def compare_row(
    patient: Patient, row: RegisterRow, earlier: EarlierRow, file_kinds: Collection[str]
) -> Revision:
    """Return what `row` changes in `earlier`. Completing a pending or ungraded test is not a change."""
    revision = Revision(earlier, is_certain=earlier.is_revised)
    entries, results = list(earlier.results), []
    corrected_ids = {correction.entry for correction in patient.corrections if not correction.import_id}
    for result in row.results:
        fingerprint = (
            ResultEntry.from_result(
                result, recorded=patient.results[0].recorded, by=None
            ).compute_fingerprint()
            if entries
            else ""
        )
        same = [
            entry
            for entry in entries
            if (entry.origin == fingerprint and entry.id in corrected_ids)
            or (
                entry.kind == result.kind
                and entry.date == result.date
                and not _get_changed_values(entry, result)
            )
        ]
        if same:
            entries.remove(same[0])
        else:
            results.append(result)
    for result in results:
        same_kind = [entry for entry in entries if entry.kind == result.kind]
        if not same_kind:
            continue
        entry = min(same_kind, key=lambda entry: abs(entry.date_range[0] - result.earliest))
        values = _get_changed_values(entry, result)
        if entry.date != result.date:
            is_mistyped = _is_mistyped(entry.date_range[0], result.earliest, includes_any_part=True)
            if not earlier.is_revised and (values or not is_mistyped):
                continue
            revision.is_certain &= is_mistyped and not values
            values["date"] = str(result.date)
        elif not earlier.is_revised and "result" not in values:
            continue  # two specimens of one day may have two grades
        entries.remove(entry)
        revision.amendments.append((entry, values))
    if earlier.is_revised:  # a cell has been cleared
        revision.amendments += [(entry, {"withdrawn": True}) for entry in entries if entry.kind in file_kinds]
    if (visit := earlier.assessment) and _changes_answers(
        row, visit, earlier, has_new_date=bool(revision.amendments)
    ):
        revision.amendments.append((visit, {"withdrawn": True}))
    if row.day and earlier.day and row.day != earlier.day:
        is_only_redated = all(
            values.keys() == {"date"} for entry, values in revision.amendments if entry is not visit
        )
        has_same_answers = not visit or is_repeat(row, visit)
        revision.is_certain &= (
            is_only_redated
            and has_same_answers
            and _is_mistyped(row.day, earlier.day, includes_any_part=True)
        )
    reason = patient.details.closed_reason
    if (
        reason
        and reason == earlier.closed_reason != row.closed_reason
        and (reason == "died" or not row.closed_reason)
        and (reason in file_kinds or "closed_reason" in file_kinds)
    ):
        revision.lifts_closure, revision.is_certain = True, False
    was_replaced = any(row.key in trace.replaced_keys for trace in patient.list_import_traces())
    if was_replaced or any(entry.id in corrected_ids for entry, _values in revision.amendments):
        revision.is_certain = False  # the file may be older than the record
    return revision


def _get_changed_values(entry: ResultEntry, result: ScreeningResult) -> dict[str, Any]:
    if "pending" in (entry.result, result.result):
        return {}
    details = {name: getattr(result, name) for name in DETAIL_FIELDS}
    stated = {name: value for name, value in details.items() if value}
    if entry.result == result.result and (not stated or entry.get_details() in ({}, stated)):
        return {}
    values: dict[str, Any] = {"result": result.result} | details
    return {
        name: list(value) if name == "types" else value
        for name, value in values.items()
        if value != getattr(entry, name)
    }


def _changes_answers(row: RegisterRow, visit: Assessment, earlier: EarlierRow, *, has_new_date: bool) -> bool:
    if row.day != earlier.day:
        return earlier.is_revised or (has_new_date and is_repeat(row, visit))
    stated = row.answers | {name: value for name, value in get_visit_flags(row).items() if value is not None}
    recorded = visit.answers | {
        name: value for name in get_visit_flags(row) if (value := getattr(visit, name)) is not None
    }
    if row.birth_date:
        del stated["age"], recorded["age"]
    if earlier.is_revised:
        return stated != recorded or row.symptoms != visit.symptoms
    is_symptom_denied = any(row.flags.get(symptom) is False for symptom in visit.symptoms)
    return row.day is not None and (
        is_symptom_denied or any(recorded.get(name, value) != value for name, value in stated.items())
    )
