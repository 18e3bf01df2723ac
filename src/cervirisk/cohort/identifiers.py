"""Detection of patient identifier columns by name."""

import re

import polars as pl

from cervirisk.vocabulary.names import normalize_name

MIN_DISTINCT_IDENTIFIERS = 20
"""A column with fewer distinct values is not an identifier, regardless of its name."""
_ENTITY_PATTERN = (
    "(patient|paciente|pat|pt|client|subject|subj|usubj|participant|person|woman|respondent|record|rec|case|study"
    "|sample|chart|folder|file|card|historia|p)"
)
_NUMBER_PATTERN = "(id|uid|uuid|no|nr|num|number|numero|code|codigo|ref|identifier|key)"
_IDENTIFIER_NAME_PATTERN = re.compile(
    rf"{_ENTITY_PATTERN}{_NUMBER_PATTERN}+|{_NUMBER_PATTERN}+(de)?{_ENTITY_PATTERN}"
    r"|(hospital|hosp|medicalrecord|registration|reg|nhs)(no|nr|num|number)"
    r"|(unique|national|)(id|uid|uuid|identifier)(no|number|code)?|mrn|nhs|ssn|dni|cedula|patient|paciente|subject"
    r"|(patient|client|first|last|full|family|given|sur)?name|nombres?|apellidos?|initials"
    r"|(tele)?phone(no|number)?|telefono|email"
)


def is_identifier_name(column: str) -> bool:
    """Return whether `column` is a conventional name for a patient identifier.

    >>> [is_identifier_name(name) for name in ("patientid", "Hosp No.", "Surname", "site_id", "lipid")]
    [True, True, True, False, False]
    """
    return bool(_IDENTIFIER_NAME_PATTERN.fullmatch(normalize_name(column)))


def is_identifier_column(cells: pl.Series) -> bool:
    """Return whether `cells` has an identifier's name and at least `MIN_DISTINCT_IDENTIFIERS` values."""
    return is_identifier_name(cells.name) and cells.drop_nulls().n_unique() >= MIN_DISTINCT_IDENTIFIERS
