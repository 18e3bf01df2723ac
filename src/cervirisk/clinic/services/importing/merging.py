"""Apply a patient's rows to her record in memory, and leave the trace by which they can be undone."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from cervirisk.clinic.domain.corrections import update_details
from cervirisk.clinic.domain.details import PatientDetails, build_phone_fields, compare_details
from cervirisk.clinic.domain.entries import Assessment, Correction, ResultEntry
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.imports import ImportedRow, ImportTrace
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recording import validate_capacity
from cervirisk.clinic.domain.unimporting import compare_snapshots, list_initial_changes, take_snapshot
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing.entries import EntryWriter, holds_legacy_row
from cervirisk.clinic.services.importing.issues import IssueLog
from cervirisk.clinic.services.importing.matching import RowMatch
from cervirisk.clinic.services.importing.revisions import (
    EarlierRow,
    compare_row,
    list_earlier_rows,
    pair_rows,
)
from cervirisk.clinic.services.importing.rows import RegisterRow

type RowStatus = Literal["new", "added", "known", "changed"]
type MatchedRow = tuple[RegisterRow, RowMatch]


@dataclass(slots=True)
class MergeOutcome:
    """What the rows of one patient do to her record."""

    is_known: bool
    is_changed: bool = False
    assessment_count: int = 0
    result_count: int = 0
    statuses: list[tuple[int, RowStatus, str]] = field(default_factory=list)
    """Each row's number, its status, and a description of what it corrects."""


@dataclass(frozen=True)
class FileContext:
    """What a row's meaning depends on in the rest of its file."""

    keys: Collection[str]
    kinds: Collection[str]
    """The kinds of result that the file has columns for."""
    revised_import_ids: Collection[str]


def _apply_staff_corrections(typed: PatientDetails, patient: Patient) -> PatientDetails:
    """Return `typed` without the values that staff have replaced or removed, which an old spreadsheet still has."""
    values: dict[str, Any] = {}
    replaced_phones = set()
    for correction in patient.corrections:
        if correction.entry != "details" or correction.import_id:
            continue
        was = correction.was
        for name in ("name", "number", "birth_date", "address"):
            if name in was and was[name] == getattr(typed, name):
                values[name] = getattr(patient.details, name)
        replaced_phones |= {was.get("phone"), *(phone["number"] for phone in was.get("other_phones", ()))}
    if replaced_phones:
        values |= build_phone_fields(
            [phone for phone in typed.get_phones() if phone.number not in replaced_phones]
        )
    return typed.model_copy(update=values) if values else typed


class RowMerger:
    def __init__(self, writer: EntryWriter, context: FileContext, log: IssueLog) -> None:
        self._writer, self._context, self._log = writer, context, log
        self._today = writer.now.date()

    def merge_rows(
        self, patient_id: str, known: Patient | None, rows: list[MatchedRow], displaced_keys: Collection[str]
    ) -> tuple[Patient | None, MergeOutcome]:
        """Return her record if `rows` change it, and the outcome. `displaced_keys` were another woman's rows."""
        rows = sorted(rows, key=lambda pair: pair[0].day or self._today)
        while rows or (known and displaced_keys):
            # A row that fails may be half applied, so the others are applied again to a fresh copy.
            merge = _RecordMerge(self._writer, self._context, self._log, patient_id, known, rows)
            if merge.apply_rows(displaced_keys):
                return (merge.patient if merge.outcome.is_changed else None), merge.outcome
            rows = [pair for pair in rows if not self._log.is_excluded(pair[0].row_number)]
        return None, MergeOutcome(is_known=known is not None)


class _RecordMerge:
    """One attempt to apply `rows` to a copy of `known`, or to a new record."""

    def __init__(
        self,
        writer: EntryWriter,
        context: FileContext,
        log: IssueLog,
        patient_id: str,
        known: Patient | None,
        rows: list[MatchedRow],
    ) -> None:
        self._writer, self._context, self._log, self._known, self._rows = writer, context, log, known, rows
        self.outcome = MergeOutcome(is_known=known is not None)
        self._imported_rows: list[ImportedRow] = []
        self._replaced_keys: list[str] = []
        self._marked_count = len(known.corrections) if known else 0
        if known:
            self.patient = Patient.model_validate_json(known.model_dump_json())
        else:
            row, match = rows[0]
            details = row.build_details()
            details.number = "" if match.is_number_taken else details.number
            self.patient = Patient(id=patient_id, details=details, registered=row.day or writer.now.date())

    def apply_rows(self, displaced_keys: Collection[str]) -> bool:
        """Return False if a row has failed."""
        patient, writer, known = self.patient, self._writer, self._known
        writer.result_count = writer.assessment_count = 0
        pairs = self._pair_rows(displaced_keys) if known else {}
        self._mark_corrections()
        has_failed = False
        for index, (row, match) in enumerate(self._rows):
            try:
                self._apply_row(row, match, pairs.get(row), is_first=index == 0)
            except ApiError as error:
                self._log.add_problem(row.row_number, str(error))
                has_failed = True
            self._mark_corrections()
        if has_failed:
            return False
        self.outcome.result_count, self.outcome.assessment_count = (
            writer.result_count,
            writer.assessment_count,
        )
        if self._imported_rows or self._replaced_keys:
            self.outcome.is_changed = True
            trace = ImportTrace(
                import_id=writer.import_id,
                is_registration=not known,
                rows=self._imported_rows,
                replaced_keys=tuple(self._replaced_keys),
                changes=compare_snapshots(take_snapshot(known), take_snapshot(patient))
                if known
                else list_initial_changes(patient),
            )
            patient.imports.append(trace)
        return True

    def _mark_corrections(self) -> None:
        """Attribute the new corrections to the import, so that the next row does not take them for staff's."""
        for correction in self.patient.corrections[self._marked_count :]:
            correction.import_id = self._writer.import_id
        self._marked_count = len(self.patient.corrections)

    def _pair_rows(self, displaced_keys: Collection[str]) -> dict[RegisterRow, EarlierRow]:
        earlier_rows = list_earlier_rows(self.patient, self._context.keys, self._context.revised_import_ids)
        for earlier in [earlier for earlier in earlier_rows if earlier.key and earlier.key in displaced_keys]:
            earlier_rows.remove(earlier)
            self._replaced_keys.append(earlier.key or "")
            entries: list[ResultEntry | Assessment | None] = [*earlier.results, earlier.assessment]
            for entry in filter(None, entries):
                self._writer.amend_entry(self.patient, entry, {"withdrawn": True})
        return pair_rows([row for row, _match in self._rows], earlier_rows)

    def _apply_row(
        self, row: RegisterRow, match: RowMatch, earlier: EarlierRow | None, *, is_first: bool
    ) -> None:
        patient, writer = self.patient, self._writer
        if self._known and holds_legacy_row(patient, row, writer.vault) and not match.is_decided:
            self.outcome.statuses.append((row.row_number, "known", ""))
            return
        size_before = (len(patient.corrections), len(patient.results), len(patient.assessments))
        change = self._correct_entries(row, earlier) if earlier else ""
        if change is None:
            return
        if self._known or not is_first:
            change = "; ".join(filter(None, (self._update_details(row, match), change)))
        entry_ids = [writer.write_result(patient, writer.build_entry(result)) for result in row.results]
        # Without a birth date, only an assessment stores her age.
        if row.has_answers or not (
            patient.details.birth_date or any(not visit.withdrawn for visit in patient.assessments)
        ):
            entry_ids.append(writer.write_answers(patient, row))
        elif earlier and earlier.assessment and not earlier.assessment.withdrawn and row.day == earlier.day:
            entry_ids.append(earlier.assessment.id)
        if row.remark and not any(correction.why == row.remark for correction in patient.corrections):
            validate_capacity(patient.corrections)
            patient.corrections.append(
                Correction(at=writer.now, by=writer.author, entry="details", was={}, now={}, why=row.remark)
            )
        # A closure that the row's earlier version stated has been applied, and staff may have reversed it.
        if row.closed_reason and not (earlier and earlier.closed_reason == row.closed_reason):
            self._close_record(row)
        if match.distinct_ids:
            patient.distinct_ids = list(dict.fromkeys([*patient.distinct_ids, *match.distinct_ids]))
        has_grown = size_before != (len(patient.corrections), len(patient.results), len(patient.assessments))
        status: RowStatus = (
            "new" if not self._known else "changed" if change else "added" if has_grown else "known"
        )
        self.outcome.statuses.append((row.row_number, status, change))
        is_closure_kept = (
            earlier and earlier.closed_reason and self._log.get_decision(row.row_number, "change")
        )
        if status != "known" or match.is_decided or is_closure_kept:
            self._imported_rows.append(
                ImportedRow(
                    row.origin,
                    row.content,
                    str(row.day or ""),
                    tuple(filter(None, entry_ids)),
                    row.closed_reason,
                )
            )
            is_superseded = earlier and all(
                entry.withdrawn or entry.id in entry_ids for entry in earlier.results
            )
            if earlier and earlier.key and is_superseded and (change or row.day == earlier.day):
                self._replaced_keys.append(earlier.key)

    def _close_record(self, row: RegisterRow) -> None:
        """Apply the row's closure, unless she has died or, being alive, has returned since the row's date."""
        if self.patient.details.closed_reason == "died":
            return
        entry_days = [
            entry.date if isinstance(entry, Assessment) else entry.date_range[0]
            for entry in self.patient.list_reopening_entries()
            if entry.import_id != self._writer.import_id
        ]
        if row.closed_reason == "died" or not row.day or max(entry_days, default=row.day) <= row.day:
            self._set_details({"closed_reason": row.closed_reason})
        elif not self.patient.details.closed:
            note = _(
                "{where}: she has a later visit or positive result, so she stays on the lists.",
                where=self._log.describe_location(row.row_number),
            )
            self._log.notes.append(note)

    def _correct_entries(self, row: RegisterRow, earlier: EarlierRow) -> str | None:
        """Apply what `row` changes in `earlier`, and describe it. Return None if the admin has yet to decide."""
        revision = compare_row(self.patient, row, earlier, self._context.kinds)
        if not (revision.amendments or revision.lifts_closure):
            return ""
        change = revision.describe()
        decision = (
            "correct"
            if revision.is_certain and not self._log.get_decision(row.row_number, "change")
            else None
        )
        problem = _("This differs from her record: {change}. Is it a correction?", change=change)
        choices = {"correct": _("Correct the record"), "add": _("Keep both")}
        decision = decision or self._log.ask_about_row(
            row.row_number, "change", problem, choices, person=row.describe_person()
        )
        if decision != "correct":
            return "" if decision else None
        if revision.lifts_closure:
            self._set_details({"closed_reason": None})
        for entry, values in revision.amendments:
            self._writer.amend_entry(self.patient, entry, values)
            # `origin` blocks the same values from being imported again, which only staff's corrections should do.
            entry.origin = (
                entry.compute_fingerprint()
                if isinstance(entry, ResultEntry) and not entry.withdrawn
                else f"replaced {entry.origin}"
            )
            self._writer.result_count += isinstance(entry, ResultEntry)
        return change

    def _update_details(self, row: RegisterRow, match: RowMatch) -> str:
        """Fill her blanks from `row` and, if it corrects her details, describe what it replaces."""
        details, typed = self.patient.details, row.build_details()
        typed.number = "" if match.is_number_taken else typed.number
        if not (match.is_decided and match.corrects_details):
            typed = _apply_staff_corrections(typed, self.patient)
        fills, changes = compare_details(details, typed)
        if details.name == details.number and typed.name != typed.number:
            fills["name"] = typed.name
        if not match.corrects_details:
            self._set_details(fills)
            return ""
        if typed.name not in (details.name, typed.number):
            changes["name"] = typed.name
        elif "name" in changes:
            del changes["name"]
        if "phone" in changes:
            fills = {name: value for name, value in fills.items() if name != "other_phones"}
        if "birth_date" in changes:
            fills["birth_date_estimated"] = typed.birth_date_estimated
        description = "; ".join(f"{getattr(details, name)} → {value}" for name, value in changes.items())
        self._set_details(fills | changes)
        return description

    def _set_details(self, values: dict[str, Any]) -> None:
        if values:
            update_details(
                self.patient, values, author=self._writer.author, now=self._writer.now, why=_("Imported")
            )
