"""One import's transaction. After a conflict, only the affected patients' rows are merged again."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any

import polars as pl

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.matcher import IdentityMatcher
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import IDENTITIES_LOCK, Clinic
from cervirisk.clinic.services.erasure import readmit_patient
from cervirisk.clinic.services.importing.entries import EntryWriter
from cervirisk.clinic.services.importing.history import ImportCounts, ImportRecord, generate_import_id
from cervirisk.clinic.services.importing.issues import ImportIssue
from cervirisk.clinic.services.importing.matching import RowMatch, RowMatcher
from cervirisk.clinic.services.importing.merging import FileContext, MergeOutcome, RowMerger
from cervirisk.clinic.services.importing.register import Register
from cervirisk.clinic.services.importing.rows import RegisterRow
from cervirisk.clinic.services.patient_index import IDENTITY_COLUMNS, identities_from_table
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.stores.progress import ProgressCallback, ignore_progress, track_records
from cervirisk.clinic.stores.records import AuditEntry
from cervirisk.clinic.stores.transaction import Conflicts, Transaction

_BATCH_SIZE = 500


@dataclass(frozen=True)
class ImportMode:
    save: bool = False
    sound_rows: bool = False
    """Leave out the rows that have an issue, where they would otherwise stop the import."""


def build_issues_error(issues: list[ImportIssue]) -> ApiError:
    details = [issue.model_dump(exclude_defaults=True) for issue in issues]
    return ApiError(422, "invalid_file", _("Nothing was imported. Correct these and try again."), details)


class RegisterImport:
    """Adds the rows of `register` to the clinic in `transaction`."""

    def __init__(
        self,
        clinic: Clinic,
        transaction: Transaction,
        register: Register,
        mode: ImportMode,
        on_progress: ProgressCallback,
    ) -> None:
        self._clinic, self._transaction, self._register, self._mode = clinic, transaction, register, mode
        self._on_progress = on_progress
        self._import_id = generate_import_id()
        self.log = register.log.copy()
        self.outcomes: dict[str, MergeOutcome] = {}
        self._matches: dict[RegisterRow, RowMatch] = {}
        self._new_ids: dict[int, str] = {}
        self._revised_import_ids: set[str] = set()
        self._audit_entry_id: str | None = None
        self._index = self._claim_index()

    def merge_all_rows(self) -> dict[str, Any]:
        """Return the fields of `ImportCounts`, the import's id, and the row numbers by status."""
        self._match_rows()
        self._merge_patients(None)
        self._on_progress = ignore_progress
        result = self._write_records()
        if result["id"]:
            self._transaction.conflict_handler = self._redo_conflicts
        else:
            self._transaction.discard_writes()
        return result

    def list_revealed_ids(self) -> list[str]:
        """Return the registered patients who have a row, or who are shown as a row's candidates."""
        patient_ids = {match.patient_id for match in self._matches.values()}
        patient_ids |= {candidate["id"] for issue in self.log.list_issues() for candidate in issue.candidates}
        return [patient_id for patient_id in self._index["id"] if patient_id in patient_ids]

    def _claim_index(self) -> pl.DataFrame:
        self._transaction.claim_lock(IDENTITIES_LOCK)
        return self._clinic.patient_index.load_table()

    def _match_rows(self) -> None:
        rows = self._register.rows
        matcher = RowMatcher(self._index, self._clinic.vault, rows, self.log, self._new_ids)
        self._matches = matcher.match_rows(track_records(rows, "Matching", len(rows), self._on_progress))
        self._revised_import_ids = matcher.revised_import_ids

    def _merge_patients(self, patient_ids: Collection[str] | None) -> None:
        """Merge the rows of `patient_ids`, or of every patient if it is None."""
        rows_by_patient: dict[str, list[RegisterRow]] = defaultdict(list)
        displaced_keys: dict[str, list[str]] = defaultdict(list)
        for row, match in self._matches.items():
            if not match.is_imported:
                rows_by_patient[match.patient_id].append(row)
            if match.displaced:
                displaced_keys[match.displaced[0]].append(match.displaced[1])
        selected_ids = [
            patient_id
            for patient_id in rows_by_patient | displaced_keys
            if patient_ids is None or patient_id in patient_ids
        ]
        registered_ids = set(self._index["id"])
        keys = {row.key for row in self._register.rows} if registered_ids else set()
        context = FileContext(keys, self._register.kinds, self._revised_import_ids)
        tracked_ids = track_records(selected_ids, "Adding", len(selected_ids), self._on_progress)
        for batch in batched(tracked_ids, _BATCH_SIZE, strict=False):
            stored = self._transaction.get_many(
                Patient, [patient_id for patient_id in batch if patient_id in registered_ids]
            )
            known, changed_patients = {patient.id: patient for patient in stored}, []
            with RiskScorer(self._clinic.model, explain=False) as scorer:
                writer = EntryWriter(self._clinic, scorer, self._import_id, self._transaction.actor.name)
                merger = RowMerger(writer, context, self.log)
                for patient_id in batch:
                    rows = [(row, self._matches[row]) for row in rows_by_patient[patient_id]]
                    patient, self.outcomes[patient_id] = merger.merge_rows(
                        patient_id, known.get(patient_id), rows, displaced_keys.get(patient_id, ())
                    )
                    changed_patients += [patient] if patient else []
            if self._mode.save:
                self._clinic.save_patients(self._transaction, changed_patients)
        if self._mode.save and self.log.issues_by_row and not self._mode.sound_rows:
            raise build_issues_error(self.log.list_issues())

    def _write_records(self) -> dict[str, Any]:
        """Write the audit entry and the import's record if it changes anything, and return its result."""
        registered_ids = set(self._index["id"])
        rows_by_status: dict[str, list[int]] = {"new": [], "added": [], "known": [], "changed": []}
        known_ids, erasure_ids = set(), set()
        for row, match in self._matches.items():
            if match.is_imported:
                rows_by_status["known"].append(row.row_number)
            if match.patient_id in registered_ids:
                known_ids.add(match.patient_id)
            if match.erasure_id and not self.log.is_excluded(row.row_number):
                erasure_ids.add(match.erasure_id)
        outcomes = self.outcomes.values()
        for outcome in outcomes:
            for row_number, status, _change in outcome.statuses:
                rows_by_status[status].append(row_number)
        counts = ImportCounts(
            new_patients=sum(outcome.is_changed and not outcome.is_known for outcome in outcomes),
            known_patients=len(known_ids),
            assessments=sum(outcome.assessment_count for outcome in outcomes),
            results=sum(outcome.result_count for outcome in outcomes),
        ).model_dump()
        changed_ids = [patient_id for patient_id, outcome in self.outcomes.items() if outcome.is_changed]
        if self._audit_entry_id:
            self._transaction.discard_write(AuditEntry, self._audit_entry_id)
            self._transaction.discard_write(ImportRecord, self._import_id)
        is_saved = self._mode.save and bool(changed_ids)
        if is_saved:
            self._write_import_record(counts, changed_ids, erasure_ids)
        statuses = {status: sorted(row_numbers) for status, row_numbers in rows_by_status.items()}
        return counts | {"id": self._import_id if is_saved else None, "rows_by_status": statuses}

    def _write_import_record(
        self, counts: dict[str, Any], changed_ids: list[str], erasure_ids: set[str]
    ) -> None:
        vault, transaction, register = self._clinic.vault, self._transaction, self._register
        if erasure_ids and not self._audit_entry_id:
            for erasure_id in erasure_ids:
                readmit_patient(transaction, erasure_id, self._import_id)
        self._audit_entry_id = transaction.add_audit_entry("patient.import", *changed_ids)
        transaction.put(
            ImportRecord(
                id=self._import_id,
                at=vault.get_local_time(),
                by=transaction.actor.name,
                file=register.table.source,
                columns=register.table.cells.columns,
                stated_mapping=register.stated_mapping.to_records(),
                **counts,
            )
        )

    def _redo_conflicts(self, conflicts: Conflicts) -> dict[str, Any]:
        patient_ids = conflicts.get_ids(Patient)
        if conflicts.has_lock(IDENTITIES_LOCK):
            patient_ids |= self._match_changed_identities()
        for patient_id in patient_ids:
            self._clinic.discard_patient(self._transaction, patient_id)
            self.outcomes.pop(patient_id, None)
        self._merge_patients(patient_ids)
        return self._write_records()

    @cached_property
    def _row_matcher(self) -> IdentityMatcher:
        today = self._clinic.vault.get_current_date()
        return IdentityMatcher(
            row.build_identity(today)._replace(patient_id=f"row {row.row_number}")
            for row in self._register.rows
        )

    def _match_changed_identities(self) -> set[str]:
        """Match again if a changed identity resembles a row. Return the patients who gained or lost a row."""
        columns = (*IDENTITY_COLUMNS, "imported_rows")
        before, self._index = self._index.select(columns), self._claim_index()
        after = self._index.select(columns)
        changed = pl.concat(
            [
                after.join(before, on=columns, how="anti", nulls_equal=True),
                before.join(after, on=columns, how="anti", nulls_equal=True),
            ]
        )
        changed_ids = set(changed["id"])
        if not any(match.patient_id in changed_ids for match in self._matches.values()) and not any(
            self._row_matcher.match(identity).candidates for identity in identities_from_table(changed)
        ):
            return set()
        previous, previous_log, self.log = self._matches, self.log, self._register.log.copy()
        self._match_rows()
        affected_ids = set()
        for row in previous.keys() | self._matches.keys():
            old, new = previous.get(row), self._matches.get(row)
            if (
                old != new
                or previous_log.is_excluded(row.row_number)
                or (new and new.patient_id in changed_ids)
            ):
                affected_ids |= {match.patient_id for match in (old, new) if match}
        return affected_ids
