"""Add one row's results and answers to a patient record, skipping what it already holds."""

from typing import Any

from cervirisk.clinic.domain.corrections import apply_amendment
from cervirisk.clinic.domain.entries import Assessment, ResultEntry, Visit
from cervirisk.clinic.domain.errors import build_field_error
from cervirisk.clinic.domain.forms import Amendment
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recording import add_result, add_visit
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.importing.rows import RegisterRow
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.stores.vault import Vault
from cervirisk.vocabulary.results import ScreeningResult

_UNDATED_PREFIX = "undated "


def compute_visit_origin(row: RegisterRow, vault: Vault) -> str:
    """Return the `origin` of the row's assessment. Version 0.1.0 stored the same value."""
    # With a birth date and no visit date, her age is computed on the day of the import.
    answers = sorted(pair for pair in row.answers.items() if pair[0] != "age" or not row.birth_date)
    origin = vault.compute_keyed_hash("row", str(row.day), str(answers), str(sorted(row.flags.items())))
    return origin if row.day else _UNDATED_PREFIX + origin


def get_visit_flags(row: RegisterRow) -> dict[str, Any]:
    return {
        "has_cervix": not row.flags["hysterectomy"] if "hysterectomy" in row.flags else None,
        "pregnant": row.flags.get("pregnant"),
        "in_cancer_care": row.flags.get("in_cancer_care"),
    }


def is_repeat(row: RegisterRow, earlier: Visit) -> bool:
    """Return whether the answers of `row` hold no information beyond `earlier`."""
    return (
        all(earlier.answers.get(name) == value for name, value in row.answers.items() if name != "age")
        and set(row.symptoms) <= set(earlier.symptoms)
        and all(value in (None, getattr(earlier, name)) for name, value in get_visit_flags(row).items())
    )


def holds_legacy_row(patient: Patient, row: RegisterRow, vault: Vault) -> bool:
    """Return whether version 0.1.0, which kept no grade and no trace of its rows, imported `row` for `patient`."""
    if row.closed_reason or row.remark or any(result.remark for result in row.results):
        return False
    # Only 0.1.0 stored entries without an order.
    results = [entry for entry in patient.results if entry.order is None]
    visits = [visit for visit in patient.assessments if visit.order is None and visit.origin]
    origins = {entry.origin for entry in results} | {
        f"{entry.kind} {entry.date} {entry.result}" for entry in results
    }
    if not all(f"{result.kind} {result.date} {result.result}" in origins for result in row.results):
        return False
    if row.results and not row.has_answers:
        return True
    return any(
        visit.origin == compute_visit_origin(row, vault)
        or (row.has_answers and visit.date == row.day and is_repeat(row, visit))
        for visit in visits
    )


class EntryWriter:
    """Writes the entries of the import `import_id`, and counts them."""

    def __init__(self, clinic: Clinic, scorer: RiskScorer, import_id: str, author: str | None) -> None:
        self.vault, self.import_id, self.author = clinic.vault, import_id, author
        self.now = clinic.vault.get_local_time()
        self._scorer, self._programme, self._today = scorer, clinic.programme, self.now.date()
        self.result_count = self.assessment_count = 0

    def build_entry(self, result: ScreeningResult) -> ResultEntry:
        entry = ResultEntry.from_result(result, recorded=self.now, by=self.author)
        entry.import_id = self.import_id
        return entry

    def amend_entry(self, patient: Patient, entry: ResultEntry | Assessment, values: dict[str, Any]) -> None:
        amendment = Amendment(
            was=entry.model_dump(mode="json", include=set(values)), now=values, why=_("Imported")
        )
        apply_amendment(patient, entry, amendment, author=self.author, now=self.now)

    def write_result(self, patient: Patient, result: ResultEntry) -> str | None:
        """Add `result`, or complete its pending or ungraded test. Return the id of the entry that holds it."""
        moved_origins = patient.list_moved_origins()
        if patient.results or moved_origins:
            fingerprint = result.compute_fingerprint()
            if fingerprint in moved_origins:
                return None
            if entry := self._merge_result(patient, result, fingerprint):
                return entry.id
        entry = add_result(patient, result)
        self.result_count += entry is result
        return entry.id

    def _merge_result(self, patient: Patient, result: ResultEntry, fingerprint: str) -> ResultEntry | None:
        """Return the entry that already holds `result`, after completing it, or None."""
        entries = [
            entry
            for entry in patient.results
            if entry.origin == fingerprint or (entry.kind == result.kind and entry.date == result.date)
        ]
        for entry in entries:
            if entry.origin == fingerprint:
                return self._complete_entry(patient, entry, result, {})
        details = result.model_dump(mode="json", include=set(result.get_details())) if entries else {}
        for entry in entries:  # staff may have corrected the entry since an import completed it
            for correction in patient.corrections:
                values = {name: value for name, value in correction.now.items() if name != "remark"}
                if correction.entry == entry.id and values in (
                    {"result": result.result} | details,
                    details or None,
                ):
                    return entry
        active_entries = [entry for entry in entries if not entry.withdrawn]
        active_values = {entry.result for entry in active_entries}
        if result.result == "pending" and active_entries:
            return active_entries[0]
        if result.result not in active_values and {"positive", "negative"} <= {result.result, *active_values}:
            problem = _(
                "Her {test} test of {date} would be both positive and negative. Correct the file or her record.",
                test=result.kind,
                date=result.date,
            )
            raise build_field_error("file", problem)
        for entry in active_entries:
            if (
                entry.result == result.result
                and not entry.told_at
                and (
                    not details or details == entry.model_dump(mode="json", include=set(entry.get_details()))
                )
            ):
                return self._complete_entry(patient, entry, result, {})
            if entry.result == result.result and bool(details) != bool(entry.get_details()):
                return self._complete_entry(patient, entry, result, details)
            if entry.result == "pending" and result.result not in active_values:
                return self._complete_entry(patient, entry, result, {"result": result.result} | details)
        return None

    def _complete_entry(
        self, patient: Patient, entry: ResultEntry, result: ResultEntry, values: dict[str, Any]
    ) -> ResultEntry:
        """Correct `entry` to `values`, and append the remark of `result` unless the entry has ever had it."""
        if (
            result.remark
            and result.remark not in entry.remark
            and not any(
                correction.entry == entry.id and result.remark in correction.was.get("remark", "")
                for correction in patient.corrections
            )
        ):
            remark = result.remark if entry.remark in result.remark else f"{entry.remark} {result.remark}"
            values = values | {"remark": remark}
        if values:
            self.amend_entry(patient, entry, values)
            entry.reported = False
            self.result_count += 1
        return entry

    def write_answers(self, patient: Patient, row: RegisterRow) -> str | None:
        """Add the row's assessment unless the record has it. Return the id of the entry that holds it."""
        origin = compute_visit_origin(row, self.vault)
        if origin in patient.list_moved_origins():
            return None
        for assessment in patient.assessments:
            if assessment.origin == origin:
                return assessment.id
        active_assessments = [assessment for assessment in patient.assessments if not assessment.withdrawn]
        if row.day is None and active_assessments:
            if not any(is_repeat(row, assessment) for assessment in active_assessments):
                problem = _(
                    'This row has no date, and differs from the answers in her record. Fill in a column headed "Date".'
                )
                raise build_field_error("file", problem)
            return None
        visit = Visit(
            recorded=self.now,
            by=self.author,
            origin=origin,
            import_id=self.import_id,
            date=row.day or self._today,
            answers=row.answers,
            symptoms=row.symptoms,
            history=[],
            **get_visit_flags(row),
        )
        if any(_would_override(assessment, visit) for assessment in active_assessments):
            problem = _(
                "Undated answers from an earlier import would override this row. Withdraw that assessment first."
            )
            raise build_field_error("file", problem)
        self.assessment_count += 1
        return add_visit(patient, visit, self._scorer, self._programme, today=self._today).id


def _would_override(other: Visit, visit: Visit) -> bool:
    """Return whether `other`, dated only by its import, would override a positive answer in `visit`."""
    if other.date <= visit.date or not (other.origin or "").startswith(_UNDATED_PREFIX):
        return False
    return (
        any(value and other.answers.get(name) == 0 for name, value in visit.answers.items())
        or (visit.in_cancer_care, other.in_cancer_care) == (True, False)
        or (visit.has_cervix, other.has_cervix) == (False, True)
    )
