"""Exports a de-identified cohort that `study` and `validate` read without options."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path
from random import SystemRandom

import polars as pl

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.rounds import find_first_round
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.vault import Vault
from cervirisk.cohort.cohort import EXPORTED_GRADES, EXPORTED_OUTCOMES, SCREEN_POSITIVE
from cervirisk.errors import InputError
from cervirisk.tables.reading import read_table
from cervirisk.tables.writing import write_csv, write_table
from cervirisk.vocabulary.questionnaire import ITEMS

_MAX_AGE = 90
"""Higher ages are top-coded, because they are rare enough to identify a patient."""
_NUMERIC_COLUMNS = (*ITEMS, SCREEN_POSITIVE, *EXPORTED_OUTCOMES)
_COLUMNS = dict.fromkeys(_NUMERIC_COLUMNS, pl.Float64) | dict.fromkeys(EXPORTED_GRADES, pl.String)
_REQUIRED_COLUMNS = {"biopsy", SCREEN_POSITIVE}


def build_cohort_table(vault: Vault) -> pl.DataFrame:
    """Return one row per assessed patient, in random order, without names, numbers, ids, dates or remarks."""
    rows = []
    for patient in vault.iterate_records(Patient):
        if first_round := find_first_round(patient):
            answers = first_round.assessment.answers
            age = min(int(answers["age"]), _MAX_AGE)
            rows.append({**answers, "age": age, **first_round.outcomes, **first_round.details})
    if not rows:
        raise ApiError(
            409, "nothing_to_export", _("No patient has been assessed yet, so there is nothing to export.")
        )
    SystemRandom().shuffle(rows)
    used_columns = _REQUIRED_COLUMNS.union(*rows)
    table = pl.DataFrame(
        rows, schema={name: dtype for name, dtype in _COLUMNS.items() if name in used_columns}
    )
    numeric_columns = table.select(pl.col(pl.Float64))
    return table.with_columns(column.cast(pl.Int64) for column in numeric_columns if (column % 1 == 0).all())


def export_cohort(vault: Vault, actor: Actor, path: Path) -> pl.DataFrame:
    """Write the cohort table to `path`, audit the export, and return the table."""
    _validate_output_path(path)
    table = build_cohort_table(vault)
    vault.audit_read(actor, "cohort.export")
    write_table([table], path)
    return table


def export_cohort_csv(vault: Vault, actor: Actor) -> bytes:
    """Audit an export, and return the cohort table as CSV."""
    table = build_cohort_table(vault)
    vault.audit_read(actor, "cohort.export")
    stream = BytesIO()
    write_csv([table], stream)
    return stream.getvalue()


def _validate_output_path(path: Path) -> None:
    """Allow overwriting only an earlier export, so that a mistyped `path` cannot destroy the clinic's register."""
    if not path.is_file() or not path.stat().st_size:
        return
    with suppress(InputError):
        if _REQUIRED_COLUMNS <= set(read_table(path).cells.columns) <= set(_COLUMNS):
            return
    raise InputError(f"{path} exists and is not an earlier export. Choose another name.")
