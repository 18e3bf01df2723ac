"""Inference of each column's spec in a cohort: the general rules, and those that need names or the outcome."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cervirisk.cohort.ages import is_birth_date_name, is_date_name
from cervirisk.cohort.answer_codes import find_item_missing_codes
from cervirisk.cohort.identifiers import is_identifier_column
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.tables.inference import infer_spec_and_numbers
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec
from cervirisk.tables.numbers import ParsedNumbers
from cervirisk.tables.table import Table
from cervirisk.vocabulary.names import split_words
from cervirisk.vocabulary.questionnaire import ITEMS, TESTS, QuestionnaireItem

NUMERIC_ROLES = ("weight", "count", "time", "risk")
_TEXT_ROLES = ("ignored", "id", "stratum", "psu")
_SITE_PATTERN = re.compile(
    r"((id|cod|code|codigo)( d[eou])? ?)?((study|health|screening) )?"
    r"(clinic|clinica|clinique|site|sitio|cent(er|re|ro)|facility|hospital"
    r"|district|distrito|region|province|provincia|county|village|ward|lab|laboratory|provider|nurse|examiner|zip|postcode"
    r"|municipio|municipality|commune|departamento|departement|establecimiento|etablissement|unidade? de sa(lud|ude))"
    r"( de (salud|sante|saude))?( ?(id|code|codigo|no|nr|num|number))?"
)
_MIN_CEILING_Z = 3.5


@dataclass(frozen=True)
class InferredColumn:
    """A column's complete spec and, if it is numeric, its numbers with the missing-value codes still in them."""

    spec: ColumnSpec
    numbers: ParsedNumbers | None


def get_spec_item(spec: ColumnSpec, item_by_column: Mapping[str, str]) -> QuestionnaireItem | None:
    """Return the questionnaire item that the column of `spec` answers, or None."""
    return ITEMS[spec.item] if spec.item and spec.column in item_by_column else None


def infer_columns(
    table: Table, stated: ColumnMapping, item_by_column: Mapping[str, str], outcome: np.ndarray
) -> list[InferredColumn]:
    """Infer the spec of every column but the outcome."""

    def infer_column(given: ColumnSpec) -> InferredColumn:
        if item := get_spec_item(given, item_by_column):
            return _infer_item(table, given, item)
        return _infer_other_column(table, given, outcome)

    with ThreadPoolExecutor(pl.thread_pool_size()) as executor:
        columns = list(executor.map(infer_column, [spec for spec in stated if spec.role != "outcome"]))
    return _spread_minus_one(columns, stated)


def _infer_item(table: Table, given: ColumnSpec, item: QuestionnaireItem) -> InferredColumn:
    typed = replace(given, missing_codes=given.missing_codes or ())
    if item.name in TESTS and not table.cells[given.column].dtype.is_numeric():
        spec, _ = infer_spec_and_numbers(table, given, SCREENING_LEXICON)
        if spec.type == "ordered":
            return InferredColumn(spec, None)
    typed = replace(typed, type=given.type or ("yes_no" if item.kind == "yes_no" else "number"))
    spec, numbers = infer_spec_and_numbers(table, typed, SCREENING_LEXICON, infer_limits=False)
    if numbers is not None and given.missing_codes is None:
        spec = replace(
            spec, missing_codes=tuple(f"{code:g}" for code in find_item_missing_codes(item, numbers.values))
        )
    return InferredColumn(spec, numbers)


def _infer_other_column(table: Table, given: ColumnSpec, outcome: np.ndarray) -> InferredColumn:
    cells = table.cells[given.column]
    is_site_name = bool(_SITE_PATTERN.fullmatch(" ".join(split_words(given.column))))
    if given.role in NUMERIC_ROLES:
        given = replace(
            given, type="number", missing_codes=given.missing_codes or (), blank=given.blank or "missing"
        )
    elif given.role in _TEXT_ROLES or (given.role is None and not given.type and is_identifier_column(cells)):
        return InferredColumn(ColumnSpec(given.column, role=given.role, type="text"), None)
    elif given.role in ("date", "birth_date"):
        given = replace(given, type="date")
    elif given.role == "site":
        given = replace(given, type=given.type or "category")
    spec, numbers = infer_spec_and_numbers(table, given, SCREENING_LEXICON)
    if numbers is not None and given.role == "risk" and cells.dtype == pl.String:
        is_percentage = cells.str.contains("%", literal=True).fill_null(False).to_numpy()
        numbers.values[is_percentage] = (numbers.values[is_percentage] / 100).round(12)
    if numbers is None:
        is_site = is_site_name and spec.type == "category" and spec.role is None
        return InferredColumn(replace(spec, role="site") if is_site else spec, None)
    if given.type is None and spec.type == "number" and not len(numbers.invalid_indices):
        values = numbers.values[~np.isnan(numbers.values)]
        if _are_serial_dates(given.column, values):
            return InferredColumn(replace(given, type="date", date_order="ymd"), None)
        if is_site_name and not (values % 1).any() and 3 <= len(np.unique(values)) <= len(values) / 3:
            spec, _ = infer_spec_and_numbers(
                table, replace(given, role=given.role or "site", type="category")
            )
            return InferredColumn(spec, None)
    if given.missing_codes is None and given.upper_limit is None and spec.missing_codes:
        spec = _restore_ceiling(spec, numbers.values, outcome)
    return InferredColumn(spec, numbers)


def _are_serial_dates(name: str, values: np.ndarray) -> bool:
    """Return whether `values` are a spreadsheet's day numbers, in a column that is named as a date."""
    return bool((is_date_name(name) or is_birth_date_name(name)) and len(values) and values.min() > 5000)


def _restore_ceiling(spec: ColumnSpec, values: np.ndarray, outcome: np.ndarray) -> ColumnSpec:
    """Read the highest code of a skewed measurement as the assay's ceiling if its rows have another risk.

    The value then gets its own step in the model, which is right for an informative gap too.
    """
    codes = [float(code) for code in spec.missing_codes or ()]
    is_code = values == max(codes)
    is_measured = ~np.isnan(values) & ~np.isin(values, codes)
    measured = values[is_measured]
    if len(np.unique(measured)) < 20 or not max(codes) > measured.max() > 3 * np.median(measured):
        return spec
    event_rate = outcome[is_code | is_measured].mean()
    standard_error = np.sqrt(event_rate * (1 - event_rate) * (1 / is_code.sum() + 1 / len(measured)))
    if abs(outcome[is_code].mean() - outcome[is_measured].mean()) <= _MIN_CEILING_Z * standard_error:
        return spec
    other_codes = tuple(f"{code:g}" for code in codes if code != max(codes))
    return replace(spec, missing_codes=other_codes, upper_limit=max(codes))


def _spread_minus_one(columns: list[InferredColumn], stated: ColumnMapping) -> list[InferredColumn]:
    """If -1 is unambiguously a code in at least two columns, make it one in the yes/no columns too."""
    if (
        sum("-1" in (column.spec.missing_codes or ()) and column.numbers is not None for column in columns)
        < 2
    ):
        return columns
    stated_columns = {spec.column for spec in stated if spec.missing_codes is not None}

    def add_code(column: InferredColumn) -> InferredColumn:
        spec, codes = column.spec, column.spec.missing_codes or ()
        if column.numbers is None or spec.column in stated_columns or "-1" in codes:
            return column
        values = column.numbers.values
        if np.fmin.reduce(values, initial=np.inf) == -1 and (values == 0).any():
            return replace(column, spec=replace(spec, missing_codes=("-1", *codes)))
        return column

    return list(map(add_code, columns))
