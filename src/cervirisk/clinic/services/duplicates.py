"""The admin's list of likely duplicates. Each page searches a bounded part of the register."""

from datetime import timedelta

import polars as pl
from pydantic import BaseModel

from cervirisk.clinic.domain.ages import SIMILAR_AGE_DAYS
from cervirisk.clinic.domain.matcher import IdentityMatcher
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.matching import CandidateView
from cervirisk.clinic.services.patient_index import IDENTITY_COLUMNS, identities_from_table
from cervirisk.clinic.services.redirects import require_patient
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction

_PATIENTS_PER_PAGE = 10_000
_KEY_COLUMNS = ("name_key", "number_key", "phone_key")


class DuplicatePair(BaseModel):
    first: CandidateView
    second: CandidateView


def list_duplicates(
    clinic: Clinic, actor: Actor, *, offset: int, limit: int
) -> tuple[list[DuplicatePair], int | None]:
    """Search from the patient at `offset`, youngest first, until about `limit` pairs are found.

    Return the pairs, and the offset at which to continue or None.
    """
    table = clinic.patient_index.load_table().select(*IDENTITY_COLUMNS, *_KEY_COLUMNS)
    table = table.sort("born", "id", descending=True).with_row_index("position")
    page = table.slice(min(offset, table.height), _PATIENTS_PER_PAGE)
    if page.is_empty():
        return [], None
    neighbours = _select_neighbours(table, page)
    matcher = IdentityMatcher(identities_from_table(neighbours), register_size=table.height)
    positions = dict(neighbours.select("id", "position").iter_rows())
    reasons_by_pair: dict[tuple[str, str], tuple[str, ...]] = {}
    next_offset = offset
    for identity in identities_from_table(page):
        position = positions[identity.patient_id]
        if len(reasons_by_pair) >= limit and position >= next_offset:
            break
        next_offset = position + 1
        for candidate in matcher.match(identity).candidates:
            pair = identity.patient_id, candidate.patient_id
            if positions[candidate.patient_id] > position and not _is_dismissed(clinic, *pair):
                reasons_by_pair.setdefault(pair, candidate.reasons)
    rows = clinic.patient_index.get_rows([patient_id for pair in reasons_by_pair for patient_id in pair])
    if rows:
        clinic.vault.audit_read(actor, "patient.duplicates", *rows)
    today = clinic.vault.get_current_date()
    pairs = [
        DuplicatePair(
            first=CandidateView.from_summary(rows[first_id], today, reasons),
            second=CandidateView.from_summary(rows[second_id], today, reasons),
        )
        for (first_id, second_id), reasons in reasons_by_pair.items()
        if first_id in rows and second_id in rows
    ]
    return pairs, next_offset if next_offset < table.height else None


def _select_neighbours(table: pl.DataFrame, page: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that are of a similar age to one in `page`, or share a name, number or phone with one."""
    margin = timedelta(days=SIMILAR_AGE_DAYS)
    is_neighbour = pl.col("born").is_between(page["born"][-1] - margin, page["born"][0] + margin)
    is_neighbour |= pl.col("name_key").is_in(page["name_key"].implode())
    for column in ("number_key", "phone_key"):
        keys = pl.col(column).str.extract_all("[^ ]+")
        page_keys = page.select(keys.explode().drop_nulls()).to_series()
        is_neighbour |= keys.list.eval(pl.element().is_in(page_keys.implode())).list.any()
    return table.filter(is_neighbour)


def _is_dismissed(clinic: Clinic, patient_id: str, other_id: str) -> bool:
    patient = clinic.vault.get(Patient, patient_id)
    return not patient or other_id in patient.distinct_ids


def mark_distinct(clinic: Clinic, actor: Actor, patient_id: str, other_id: str) -> None:
    """Record that two similar patients are different women, which removes the pair from the list."""

    def write_patients(transaction: Transaction) -> None:
        patient, other = require_patient(transaction, patient_id), require_patient(transaction, other_id)
        for record, distinct_id in ((patient, other.id), (other, patient.id)):
            if distinct_id not in (record.id, *record.distinct_ids):
                record.distinct_ids.append(distinct_id)
                transaction.put(record)
                transaction.add_audit_entry("patient.distinct", record.id)

    clinic.vault.run_transaction(actor, write_patients)
