"""Import a spreadsheet in one transaction, and report what it does. A row that was imported before adds nothing."""

from datetime import date
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from cervirisk.clinic.domain.results import ResultFields
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.importing.dates import DATE_ORDER_BY_NAME
from cervirisk.clinic.services.importing.history import ImportCounts
from cervirisk.clinic.services.importing.issues import ImportIssue, IssueLog
from cervirisk.clinic.services.importing.register import ReadingOptions, Register, read_register
from cervirisk.clinic.services.importing.saving import ImportMode, RegisterImport, build_issues_error
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.progress import ProgressCallback, ignore_progress
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.tables.sources import TableFile
from cervirisk.tables.writing import write_csv
from cervirisk.vocabulary.register import PROBLEM_COLUMN

_SAMPLE_SIZE = 5


class ImportReport(ImportCounts):
    """What a file adds, or would add."""

    id: str | None = Field(description="The import's id, by which it is undone. Null if nothing was saved.")
    file: str
    saved: bool
    rows: int
    rows_by_status: dict[str, list[int]] = Field(
        description="Row numbers: new (a new patient), added (to a registered patient), known (adds nothing), "
        "changed (corrects a record), duplicate (may be another patient), rejected (has another issue) and skipped."
    )
    first_date: date | None
    last_date: date | None
    issues: list[ImportIssue] = Field(description="Every problem, and every undecided question.")
    columns: dict[str, str] = Field(description="Each column that is used, and what it was read as.")
    ignored: list[str]
    mapping: list[dict[str, Any]] = Field(description="How each column was read.")
    stated_mapping: list[dict[str, Any]] = Field(
        description="The part of `mapping` that was given or remembered."
    )
    notes: list[str] = Field(
        description="What to check, such as the codes read as no answer, and each correction."
    )
    date_order: str | None
    sample: list[dict[str, Any]] = Field(description="The first rows, as they were read.")
    rejected_csv: str | None = Field(
        description="The rows that are left out, each with its problems, as CSV."
    )


def import_register(
    clinic: Clinic,
    actor: Actor,
    path: TableFile,
    options: ReadingOptions | None = None,
    *,
    save: bool,
    sound_rows: bool = False,
    on_progress: ProgressCallback = ignore_progress,
) -> ImportReport:
    """Import the file at `path` if `save` is true, and return what it adds or would add.

    An issue stops a saved import with an `ApiError`. With `sound_rows`, a row's issue excludes only that row.
    """
    vault = clinic.vault
    clinic.models.refresh()
    clinic.update_summaries()
    register = read_register(vault, path, options or ReadingOptions(), on_progress)
    is_stopped = bool(register.log.file_issues or (register.log.issues_by_row and not sound_rows))
    mode = ImportMode(save=save and not is_stopped, sound_rows=sound_rows)
    attempts: list[RegisterImport] = []

    def merge_rows(transaction: Transaction) -> dict[str, Any]:
        attempts[:] = [RegisterImport(clinic, transaction, register, mode, on_progress)]
        return attempts[0].merge_all_rows()

    try:
        result = vault.run_transaction(actor if mode.save else actor.without_idempotency(), merge_rows)
    finally:
        # The reply reveals who is registered, even if it is a preview or an error, or the import changes nothing.
        revealed_ids = attempts[0].list_revealed_ids() if attempts else []
        if revealed_ids or not save:
            vault.audit_read(actor, "patient.import_preview", *revealed_ids)
    log = attempts[0].log if attempts else register.log
    if save and is_stopped:
        raise build_issues_error(log.list_issues())
    statuses = [
        status
        for attempt in attempts
        for outcome in attempt.outcomes.values()
        for status in outcome.statuses
        if status[2]
    ]
    log.notes += [
        f"{log.describe_location(row_number)}: {change}" for row_number, _status, change in sorted(statuses)
    ]
    return _build_report(register, log, result, is_saved=save)


def _build_report(
    register: Register, log: IssueLog, result: dict[str, Any], *, is_saved: bool
) -> ImportReport:
    duplicates = {
        row
        for row, issues in log.issues_by_row.items()
        if any(issue.id == f"{row}.patient" for issue in issues)
    }
    rows_by_status = result["rows_by_status"] | {
        "duplicate": sorted(duplicates),
        "rejected": sorted(log.issues_by_row.keys() - duplicates),
        "skipped": sorted(log.skipped_rows - log.issues_by_row.keys()),
    }
    days = {row.day for row in register.rows if row.day}
    days |= {result.earliest for row in register.rows for result in row.results}
    orders = {spec.date_order for spec in register.mapping}
    return ImportReport(
        **result | {"rows_by_status": rows_by_status},
        file=register.table.source,
        saved=is_saved,
        rows=register.table.cells.height,
        first_date=min(days, default=None),
        last_date=max(days, default=None),
        issues=log.list_issues(),
        columns={spec.column: spec.item for spec in register.mapping if spec.item},
        ignored=[spec.column for spec in register.mapping if not spec.item],
        mapping=register.mapping.to_records(),
        stated_mapping=register.stated_mapping.to_records(),
        notes=log.notes,
        date_order=next((name for name, order in DATE_ORDER_BY_NAME.items() if order in orders), None),
        sample=[
            {
                "name": row.name,
                "birth_date": row.birth_date,
                "date": row.day.isoformat() if row.day else None,
                "results": [
                    ResultFields.model_validate(entry, from_attributes=True).model_dump(mode="json")
                    for entry in row.results
                ],
            }
            for row in register.rows[:_SAMPLE_SIZE]
        ],
        rejected_csv=_format_rejected_rows(register, log),
    )


def _format_rejected_rows(register: Register, log: IssueLog) -> str | None:
    """Return the excluded rows as a file that can be corrected and imported."""
    table = register.table.filter_rows(
        np.isin(register.table.row_numbers, [*log.issues_by_row, *log.skipped_rows])
    )
    if table.cells.is_empty():
        return None
    problems = [
        " ".join(f"{issue.field}: {issue.problem}" for issue in log.issues_by_row.get(row, ()))
        for row in table.row_numbers.tolist()
    ]
    write_csv([table.cells.with_columns(pl.Series(PROBLEM_COLUMN, problems))], stream := BytesIO())
    return stream.getvalue().decode()
