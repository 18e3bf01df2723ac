"""An in-memory table of every decrypted `PatientSummary`, kept in sync with the store.

The database cannot sort or search ciphertext, and a database index that could would leak names and dates.
"""

import json
import threading
from collections.abc import Iterator
from datetime import date
from typing import Any, get_args

import polars as pl

from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.identifiers import is_same_number, normalize_record_number
from cervirisk.clinic.domain.identity import Identity, build_identity, create_identity
from cervirisk.clinic.domain.matcher import IdentityMatcher, MatchResult
from cervirisk.clinic.domain.search import select_candidate_rows
from cervirisk.clinic.domain.summary import PatientSummary
from cervirisk.clinic.services.scoring import score_summaries
from cervirisk.clinic.stores.contract import ChangeCursor
from cervirisk.clinic.stores.vault import Vault
from cervirisk.model.file import Model

_POLARS_TYPES = {str: pl.String, date: pl.Date, bool: pl.Boolean, float: pl.Float64, int: pl.Int64}
_SCHEMA = {
    name: _POLARS_TYPES[(get_args(field.annotation) or (field.annotation,))[0]]  # `T | None` maps as `T`
    for name, field in PatientSummary.model_fields.items()
}
_SCORE_SCHEMA = {"risk": pl.Float64, "relative": pl.Float64}
"""Derived columns, which are null until `load_scored_table` fills them. They are never stored."""
_DECRYPTION_BATCH_SIZE = 20_000
_MAX_CHUNK_COUNT = 64
IDENTITY_COLUMNS = (
    "id", "name", "number", "phone", "other_phones", "birth_date", "birth_date_estimated", "born", "address", "aliases",
)  # fmt: skip


class PatientIndex:
    """The table of summaries, with search and duplicate detection. It is thread-safe."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._lock = threading.RLock()
        self._cursor = ChangeCursor()
        self._table = pl.DataFrame(schema=_SCHEMA | _SCORE_SCHEMA).with_columns(is_scored=False)
        self._scored_with: tuple[str, date] | None = None

    def load_table(self) -> pl.DataFrame:
        """Apply the changes that any process has committed since the last call, and return the table."""
        with self._lock:
            changed_records, cursor = self._vault.store.read_changes(self._cursor, PatientSummary.KIND)
            table = self._table if cursor.store_id == self._cursor.store_id else self._table.clear()
            if changed_records:
                is_stale = table["id"].is_in([record.id for record in changed_records])
                if is_stale.any():
                    table = table.filter(~is_stale)
                live_records = [record for record in changed_records if record.body]
                for start in range(0, len(live_records), _DECRYPTION_BATCH_SIZE):
                    lines = map(
                        self._vault.decrypt_body, live_records[start : start + _DECRYPTION_BATCH_SIZE]
                    )
                    rows = pl.read_ndjson(b"\n".join(lines), schema=_SCHEMA | _SCORE_SCHEMA)
                    table = table.vstack(rows.with_columns(is_scored=False))
            self._table = table.rechunk() if table.n_chunks() > _MAX_CHUNK_COUNT else table
            self._cursor = cursor
            return self._table

    def load_scored_table(self, model: Model, today: date) -> pl.DataFrame:
        """Return the table with the estimates of `model`. Only new rows are scored, until the model or day changes."""
        with self._lock:
            table = self.load_table()
            if self._scored_with != (model.id, today):
                table = table.with_columns(is_scored=False)
            if not table["is_scored"].all():
                new_rows = score_summaries(table.filter(~pl.col("is_scored")), model, today)
                table = table.filter("is_scored").vstack(new_rows.with_columns(is_scored=True))
            self._table, self._scored_with = table, (model.id, today)
            return table

    def get_rows(self, patient_ids: list[str]) -> dict[str, dict[str, Any]]:
        """Return the rows of the `patient_ids` that exist, by id and in that order."""
        selection = self.load_table().filter(pl.col("id").is_in(patient_ids))
        rows = {row["id"]: row for row in selection.iter_rows(named=True)}
        return {patient_id: rows[patient_id] for patient_id in patient_ids if patient_id in rows}

    def load_identities(self) -> Iterator[Identity]:
        """Return every patient's identities, for an `IdentityMatcher`."""
        return identities_from_table(self.load_table())

    def match(self, identity: Identity) -> MatchResult:
        """Return who one woman is or may be. For many women, build one `IdentityMatcher` instead."""
        table = self.load_table()
        identities = identities_from_table(select_candidate_rows(table, identity))
        matcher = IdentityMatcher(identities, register_size=table.height)
        matcher.expect_identities([identity])
        return matcher.match(identity)

    def find_number_holders(self, number: str) -> list[str]:
        """Return the ids of the patients who have the record number `number`, or a merged record that had it."""
        if not (key := normalize_record_number(number)):
            return []
        rows = self.load_table().filter(pl.col("number_key").str.contains(f" {key} ", literal=True))
        holders = (known for known in identities_from_table(rows) if is_same_number(number, known.number))
        return [holder.patient_id for holder in holders]


def identities_from_table(summaries: pl.DataFrame) -> Iterator[Identity]:
    """Yield the identities in `summaries`, which needs `IDENTITY_COLUMNS`, with those of merged records."""
    for row in summaries.select(IDENTITY_COLUMNS).iter_rows():
        patient_id, name, number, phone, other_phones, birth_date, is_estimated, born, address, aliases = row
        phones = (
            [phone, *(other["number"] for other in json.loads(other_phones))] if other_phones else [phone]
        )
        yield create_identity(patient_id, name, number, phones, birth_date, is_estimated, born, address or "")
        for alias in json.loads(aliases) if aliases else ():
            yield build_identity(PatientDetails.model_validate(alias), born, patient_id)
