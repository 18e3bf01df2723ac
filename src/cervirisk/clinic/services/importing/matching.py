"""Assign a register's rows to patients. Only certainty, an earlier import or the admin's decision joins two."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from cervirisk.clinic.domain.ages import compute_age
from cervirisk.clinic.domain.identifiers import is_same_number, normalize_record_number
from cervirisk.clinic.domain.identity import Identity
from cervirisk.clinic.domain.imports import ImportedRow, decode_rows
from cervirisk.clinic.domain.matcher import IdentityMatcher, MatchResult
from cervirisk.clinic.domain.names import normalize_name
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.stored import generate_id
from cervirisk.clinic.domain.summary import read_details
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.erasure import ErasedPatients
from cervirisk.clinic.services.importing.entries import holds_legacy_row
from cervirisk.clinic.services.importing.issues import IssueLog
from cervirisk.clinic.services.importing.rows import RegisterRow
from cervirisk.clinic.services.legacy import compute_legacy_ids
from cervirisk.clinic.services.patient_index import identities_from_table
from cervirisk.clinic.stores.vault import Vault

_MAX_CANDIDATES = 3


@dataclass(slots=True)
class RowMatch:
    patient_id: str
    is_imported: bool = False
    """An earlier import has added the same row."""
    is_decided: bool = False
    corrects_details: bool = False
    is_number_taken: bool = False
    """Another patient has the row's record number."""
    distinct_ids: tuple[str, ...] = ()
    """The candidates whom the admin has said that she is not."""
    displaced: tuple[str, str] | None = None
    """The patient for whom the row was imported by mistake, and its key there."""
    erasure_id: str | None = None


class _AbsentRow(NamedTuple):
    """A row of an earlier import that this file lacks, and that one of its rows may correct."""

    patient_id: str
    import_id: str
    row: ImportedRow


def _has_had_name(patient: Patient, row: RegisterRow) -> bool:
    """Return whether `patient` has ever had the row's name. Without that, an equal result may be her sister's."""
    records = (patient, *patient.list_merged_records())
    return any(
        normalize_name(details.name) == normalize_name(row.name)
        or (is_same_number(details.number, row.number) and row.number in (row.name, details.name))
        for record in records
        for details in record.list_detail_versions()
    )


class RowMatcher:
    """Matches `rows` against `index`, the table of summaries.

    `new_ids` holds the id of each new patient by row number, so that matching again gives the same ids.
    """

    def __init__(
        self,
        index: pl.DataFrame,
        vault: Vault,
        rows: list[RegisterRow],
        log: IssueLog,
        new_ids: dict[int, str],
    ) -> None:
        self._index, self._vault, self._rows, self._log, self._new_ids = index, vault, rows, log, new_ids
        self._today = vault.get_current_date()
        self._index_positions = {patient_id: position for position, patient_id in enumerate(index["id"])}
        self._first_rows: dict[str, RegisterRow] = {}
        self._ids_by_key: dict[str, str] = {}
        self._absent_by_origin: dict[str, list[_AbsentRow]] = defaultdict(list)
        self._absent_by_content: dict[str, list[_AbsentRow]] = defaultdict(list)
        self._holders_by_number: dict[str, set[str]] = {}
        """The patients who have each record number that a row has also given to another woman."""
        self._origins = {row.origin for row in rows} if index.height else set()
        self.revised_import_ids = self._compare_with_imports()
        """The imports of which this file is a later version."""
        self._matcher = IdentityMatcher(trust_numbers=True)
        self._erased = ErasedPatients(vault)

    def _compare_with_imports(self) -> set[str]:
        if self._index.is_empty():
            return set()
        keys, contents = {row.key for row in self._rows}, {row.content for row in self._rows}
        totals, absent_counts, removed_counts = Counter[str](), Counter[str](), Counter[str]()
        for patient_id, text in self._index.select("id", "imported_rows").drop_nulls().iter_rows():
            for import_id, row in decode_rows(text):
                totals[import_id] += 1
                if row.key in keys:
                    self._ids_by_key[row.key] = patient_id
                    continue
                absent_counts[import_id] += 1
                if row.origin in self._origins:
                    self._absent_by_origin[row.origin].append(_AbsentRow(patient_id, import_id, row))
                if row.content in contents:
                    self._absent_by_content[row.content].append(_AbsentRow(patient_id, import_id, row))
                removed_counts[import_id] += row.origin not in self._origins and row.content not in contents
        return {
            import_id
            for import_id, total in totals.items()
            if self._ids_by_key
            and absent_counts[import_id] <= max(2, total // 2)
            and removed_counts[import_id] <= max(1, total // 5)
        }

    def match_rows(self, rows: Iterable[RegisterRow]) -> dict[RegisterRow, RowMatch]:
        """Match `rows`, which iterates over the constructor's. A row with an issue has no match."""
        identities = {
            row: row.build_identity(self._today) for row in self._rows if row.key not in self._ids_by_key
        }
        if identities:
            for identity in identities_from_table(self._index):
                self._matcher.add(identity)
            self._matcher.expect_identities(identities.values())
        matches = {}
        for row in rows:
            if patient_id := self._ids_by_key.get(row.key):
                matches[row] = RowMatch(patient_id, is_imported=True)
            elif match := self._match_row(row, identity := identities.pop(row)):
                matches[row] = match
                self._reserve_number(row, identity, match)
                self._ids_by_key[row.key] = match.patient_id
                self._first_rows.setdefault(match.patient_id, row)
                self._matcher.add(identity._replace(patient_id=match.patient_id))
        return matches

    def _reserve_number(self, row: RegisterRow, identity: Identity, match: RowMatch) -> None:
        """Set `match.is_number_taken` if the row's record number belongs to another patient."""
        holder_ids = self._holders_by_number.get(identity.number_key)
        if holder_ids and match.patient_id not in holder_ids:
            match.is_number_taken = True
            location = self._log.describe_location(row.row_number)
            self._log.notes.append(
                _("{where}: the record number is another patient's, and is left out.", where=location)
            )

    def _match_row(self, row: RegisterRow, identity: Identity) -> RowMatch | None:
        result = self._matcher.match(identity)
        same_content = self._absent_by_content.get(row.content, [])
        replaced = [absent for absent in same_content if absent.import_id in self.revised_import_ids]
        if result.patient_id:
            return self._confirm_match(row, result.patient_id, replaced)
        for absent in (same_origin := self._absent_by_origin.get(row.origin, [])):
            if self._is_later_version(row, absent) and all(
                other.patient_id == absent.patient_id for other in same_origin
            ):
                same_origin.remove(absent)
                return RowMatch(absent.patient_id)
        # A row whose woman still has other rows under her old details was given to another woman, not renamed.
        renamed = {absent.patient_id: absent for absent in replaced if absent.row.origin not in self._origins}
        if (
            len(result.candidates) == 1
            and (only := result.candidates[0]).patient_id in renamed
            and {"name", "similar_name"} & set(only.reasons)
        ):
            same_content.remove(renamed[only.patient_id])  # a second row is not the same correction
            return RowMatch(only.patient_id, corrects_details=True)
        candidate_ids = [candidate.patient_id for candidate in result.candidates]
        if self._index_positions:
            legacy_ids = self._find_legacy_ids(row)
            candidate_ids = list(dict.fromkeys([*candidate_ids, *legacy_ids, *renamed]))
            for patient_id in candidate_ids:
                patient = (
                    self._vault.get(Patient, patient_id) if patient_id in self._index_positions else None
                )
                # A row without entries leaves nothing but the id that 0.1.0 derived from it.
                is_empty = not (row.results or row.has_answers or row.remark or row.closed_reason)
                if (
                    patient
                    and _has_had_name(patient, row)
                    and (
                        holds_legacy_row(patient, row, self._vault) or (is_empty and patient_id in legacy_ids)
                    )
                ):
                    return RowMatch(patient_id, is_imported=True)
        if erasure_id := self._erased.find(identity, row.origin):
            problem = _("A patient with these details was erased. She returns only if you say so.")
            choices = {"import": _("Import her again"), "new": _("Another woman")}
            decision = self._log.ask_about_row(
                row.row_number, "erased", problem, choices, person=row.describe_person()
            )
            if not decision:
                return None
            erasure_id = erasure_id if decision == "import" else None
        correctable_ids = {absent.patient_id for absent in same_content}
        match = (
            self._ask_who(row, result, candidate_ids, correctable_ids)
            if candidate_ids
            else RowMatch(self._get_new_id(row))
        )
        if match:
            match.erasure_id = erasure_id
        return match

    def _is_later_version(self, row: RegisterRow, absent: _AbsentRow) -> bool:
        """Return whether `row` revises `absent`, whose details it has. In another file, it must state the same test."""
        if absent.import_id in self.revised_import_ids:
            return True
        patient = self._vault.get(Patient, absent.patient_id) if absent.row.day == str(row.day) else None
        tests = {(result.kind, result.date) for result in row.results}
        return bool(patient and any((entry.kind, entry.date) in tests for entry in patient.results))

    def _get_new_id(self, row: RegisterRow) -> str:
        return self._new_ids.setdefault(row.row_number, generate_id())

    def _find_legacy_ids(self, row: RegisterRow) -> list[str]:
        birth = row.birth_date or f"{row.answers['age']} {row.day}"
        legacy_ids = compute_legacy_ids(self._vault.secrets, row.name, row.number, birth)
        return [patient_id for patient_id in legacy_ids if patient_id in self._index_positions]

    def _confirm_match(
        self, row: RegisterRow, patient_id: str, replaced: list[_AbsentRow]
    ) -> RowMatch | None:
        """Return the certain match of `row`. `replaced` are the rows with its content that the file has lost."""
        if any(absent.patient_id == patient_id for absent in replaced):
            return RowMatch(patient_id, corrects_details=True)
        if len(replaced) != 1 or self._absent_by_origin.get(row.origin):
            return RowMatch(patient_id)
        other = self._describe_candidate(replaced[0].patient_id)
        problem = _("This row was imported before for {name}. Was that a mistake?", name=other["name"])
        choices = {"correct": _("Correct the record"), "add": _("Keep both")}
        decision = self._log.ask_about_row(
            row.row_number, "change", problem, choices, person=row.describe_person(), candidates=[other]
        )
        displaced = (replaced[0].patient_id, replaced[0].row.key) if decision == "correct" else None
        return RowMatch(patient_id, is_decided=True, displaced=displaced) if decision else None

    def _ask_who(
        self, row: RegisterRow, result: MatchResult, candidate_ids: list[str], correctable_ids: set[str]
    ) -> RowMatch | None:
        candidates = {
            patient_id: self._describe_candidate(patient_id) for patient_id in candidate_ids[:_MAX_CANDIDATES]
        }
        holder_ids = {
            candidate.patient_id for candidate in result.candidates if "number" in candidate.reasons
        }
        choices, id_by_choice = {}, {}
        for patient_id, candidate in candidates.items():
            suffix = f":{candidate['id'] or candidate['row']}" if len(candidates) > 1 else ""
            name = candidate["name"]
            if candidate["row"]:
                name = _("{file}, row {row}", file=name, row=candidate["row"])
            choices[f"same{suffix}"] = _("She is {name}", name=name)
            id_by_choice[f"same{suffix}"] = patient_id
            if patient_id in correctable_ids or not candidate["row"]:
                choices[f"correct{suffix}"] = _("She is {name}, and this row corrects her details", name=name)
                id_by_choice[f"correct{suffix}"] = patient_id
        choices["new"] = _("Another woman")
        if holder_ids:
            problem = _("This record number belongs to a patient with another name or date of birth.")
        else:
            problem = _("She may already be registered. Check these patients first.")
        decision = self._log.ask_about_row(
            row.row_number,
            "patient",
            problem,
            choices,
            person=row.describe_person(),
            candidates=list(candidates.values()),
        )
        if not decision:
            return None
        patient_id = id_by_choice.get(decision) or self._get_new_id(row)
        if holder_ids:
            self._holders_by_number.setdefault(normalize_record_number(row.number), holder_ids)
        return RowMatch(
            patient_id,
            is_decided=True,
            corrects_details=decision.startswith("correct"),
            distinct_ids=tuple(other_id for other_id in candidates if other_id != patient_id),
        )

    def _describe_candidate(self, patient_id: str) -> dict[str, Any]:
        """Return her details with her id or, if this file registers her, with her first row's number."""
        if patient_id not in self._index_positions:
            row = self._first_rows[patient_id]
            return row.describe_person() | {
                "id": None,
                "row": row.row_number,
                "last_contact": row.day and str(row.day),
            }
        summary = self._index.row(self._index_positions[patient_id], named=True)
        return read_details(summary).model_dump(mode="json") | {
            "id": patient_id,
            "row": None,
            "age": compute_age(summary["born"], self._today),
            "last_contact": str(summary["last_contact"]),
        }
