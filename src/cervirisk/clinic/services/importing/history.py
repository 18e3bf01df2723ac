"""The list of imports: their remembered mappings, and undoing one."""

import secrets
import time
from datetime import datetime
from itertools import batched
from typing import Any

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.domain.summary import PatientSummary
from cervirisk.clinic.domain.unimporting import remove_import
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import IDENTITIES_LOCK, Clinic
from cervirisk.clinic.services.erasure import revoke_readmissions
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault
from cervirisk.tables.mapping import ColumnMapping

_MAX_REMEMBERED_IMPORTS = 100
_MIN_SHARED_COLUMN_FRACTION = 0.8
_BATCH_SIZE = 1000


class ImportCounts(BaseModel):
    new_patients: int = 0
    known_patients: int = 0
    assessments: int = Field(default=0, description="The number added.")
    results: int = Field(default=0, description="The number added, completed or corrected.")


class ImportRecord(StoredRecord, ImportCounts):
    """One saved import. Ids sort by time."""

    KIND = "upload"
    at: datetime
    by: str | None
    file: str
    columns: list[str]
    stated_mapping: list[dict[str, Any]] = Field(description="What the admin said about the columns.")
    undone: bool = False


class UndoReport(BaseModel):
    removed_patients: int
    restored_patients: int = Field(description="Those who were registered before, or have other entries.")
    kept_entries: int = Field(
        description="Imported entries that stay, because staff have corrected them since."
    )


def generate_import_id() -> str:
    return f"{time.time_ns():016x}{secrets.token_hex(4)}"


def list_imports(vault: Vault, *, before: str | None = None, limit: int) -> list[ImportRecord]:
    """Return imports, newest first."""
    return vault.list_records(ImportRecord, before=before, limit=limit)


def recall_mapping(vault: Vault, columns: list[str]) -> ColumnMapping:
    """Return what was stated in the latest import, not undone, whose file had nearly the same `columns`."""
    for record in list_imports(vault, limit=_MAX_REMEMBERED_IMPORTS):
        shared_count = len(set(columns) & set(record.columns))
        if not record.undone and shared_count >= _MIN_SHARED_COLUMN_FRACTION * len(
            {*columns, *record.columns}
        ):
            return ColumnMapping.from_records(record.stated_mapping)
    return ColumnMapping()


def undo_import(clinic: Clinic, actor: Actor, import_id: str) -> UndoReport:
    """Remove what the import added and restore what it changed, in one transaction."""
    vault = clinic.vault

    def remove_from_patients(transaction: Transaction) -> dict[str, int]:
        record = transaction.require(ImportRecord, import_id)
        if record.undone:
            raise ApiError(409, "already_undone", _("This import has already been undone."))
        transaction.claim_lock(IDENTITIES_LOCK)
        # Staff may have moved an entry to any record, so every one is searched.
        marker = import_id.encode()
        patient_ids = [
            stored.id
            for stored in vault.store.read_snapshot(Patient.KIND)
            if marker in vault.decrypt_body(stored)
        ]
        report = UndoReport(removed_patients=0, restored_patients=0, kept_entries=0)
        for batch in batched(patient_ids, _BATCH_SIZE, strict=False):
            for patient in transaction.get_many(Patient, batch):
                if remove_import(patient, import_id):
                    transaction.delete(Patient, patient.id)
                    transaction.delete(PatientSummary, patient.id)
                    report.removed_patients += 1
                else:
                    clinic.save_patient(transaction, patient)
                    report.restored_patients += 1
                    report.kept_entries += sum(
                        entry.import_id == import_id for entry in (*patient.results, *patient.assessments)
                    )
        revoke_readmissions(vault, transaction, import_id)
        record.undone = True
        transaction.put(record)
        transaction.add_audit_entry("patient.import_undo", *patient_ids)
        return report.model_dump()

    clinic.models.refresh()
    return UndoReport(**vault.run_transaction(actor, remove_from_patients))
