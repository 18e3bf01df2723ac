"""Apply a register's mapping to its columns. Each distinct cell is parsed once, and each invalid one is reported."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, tzinfo
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from cervirisk.clinic.domain.fields import normalize_line
from cervirisk.clinic.domain.names import normalize_digits
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing import cells as cell_parsers
from cervirisk.clinic.services.importing.dates import DateReader, DateReading
from cervirisk.clinic.services.importing.issues import IssueLog
from cervirisk.clinic.services.importing.mapping import ANSWER_ITEMS, NAME_FIELDS
from cervirisk.cohort.columns import describe_invalid_cell
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.errors import quote_text
from cervirisk.tables.applying import apply_labels, parse_column
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec
from cervirisk.tables.table import Table
from cervirisk.vocabulary import register
from cervirisk.vocabulary.answers import get_invalid_mask
from cervirisk.vocabulary.results import RESULT_VALUES, ResultKind

_AMBIGUOUS_MINUS = ("-", "\u2013", "\u2212")
_MAX_LISTED_ROWS = 20
_MAX_REMARK_CELL_LENGTH = 2000
_NON_ASCII_DIGIT_PATTERN = r"[\d&&[^0-9]]"
_REFERRED_PATTERN = r"^(refer|référ|deriv|encaminh)"


def _is_treatment_date(text: str) -> bool:
    return len(re.findall(r"\d", text)) >= 3


def _parse_remark(text: str) -> str:
    if len(text) > _MAX_REMARK_CELL_LENGTH:
        raise ValueError(_("This may have 2,000 characters."))
    return normalize_line(text)


def _get_parser(spec: ColumnSpec) -> Callable[[str], Any]:
    field = spec.name
    kind, _separator, detail = field.partition(":")
    if detail:
        is_genotype = kind == "hpv" and detail not in RESULT_VALUES
        return cell_parsers.parse_type_result if is_genotype else cell_parsers.parse_yes_or_no
    if field in register.RESULT_ALIASES:
        return partial(
            cell_parsers.parse_result,
            cast(ResultKind, "treatment" if field in register.TREATMENT_FIELDS else field),
        )
    if field in register.CLOSURE_ALIASES:
        return cell_parsers.parse_closure
    if field.endswith("remark"):
        return _parse_remark
    parsers: dict[str, Callable[[str], Any]] = {
        "number": cell_parsers.parse_identifier,
        "phone": cell_parsers.parse_identifier,
        "hpv_types": cell_parsers.parse_genotype,
        "symptoms": cell_parsers.parse_symptoms,
        "closed_reason": cell_parsers.parse_status,
    }
    return parsers.get(
        field, cell_parsers.parse_line if spec.type == "text" else cell_parsers.parse_yes_or_no
    )


class ColumnReader:
    """Parses the columns of `table` that `mapping` uses. A missing or invalid cell gives None."""

    def __init__(
        self, table: Table, mapping: ColumnMapping, log: IssueLog, today: date, time_zone: tzinfo | None
    ) -> None:
        self._table, self._log, self._today = table, log, today
        self.row_numbers: list[int] = table.row_numbers.tolist()
        self.specs = [spec for spec in mapping if spec.item]
        date_specs = [
            spec for spec in self.specs if spec.type == "date" or spec.item in register.TREATMENT_FIELDS
        ]
        spellings = {
            spec.column: [
                text
                for text in self._read_text(spec).drop_nulls().unique(maintain_order=True)
                if spec.type == "date" or _is_treatment_date(text)
            ]
            for spec in date_specs
        }
        names = [table.cells[spec.column].cast(pl.String) for spec in self.specs if spec.item in NAME_FIELDS]
        has_ethiopic_names = any(column.str.contains(r"\p{Ethiopic}").any() for column in names)
        self.dates = DateReader(
            spellings, date_specs, log, today, time_zone, has_ethiopic_names=has_ethiopic_names
        )

    def _read_text(self, spec: ColumnSpec) -> pl.Series:
        return cell_parsers.read_text(self._table.cells[spec.column], spec)

    def find_referred_rows(self) -> set[int]:
        """Return the indices of the rows in which a treatment column says that she was referred."""
        specs = [spec for spec in self.specs if spec.item in register.TREATMENT_FIELDS]
        return {
            index
            for spec in specs
            for index in self._read_text(spec).str.contains(_REFERRED_PATTERN).arg_true()
        }

    def read_column(self, spec: ColumnSpec) -> list[Any]:
        if spec.item in ANSWER_ITEMS:
            return self._read_answers(spec)
        cells = apply_labels(self._table.cells[spec.column], spec).cast(pl.String)
        if spec.type == "text":  # kept as written. A name may be a word for a missing value, as "Na" is.
            text = cells.str.replace(r"^(\d+)\.0$", "$1")
            text = text if spec.item in NAME_FIELDS else text.set(self._read_text(spec).is_null(), None)
        else:
            text = self._read_text(spec)
        if spec.item in register.TEST_KINDS and (cells.str.strip_chars() == "+").any():
            for index in cells.str.strip_chars().is_in(_AMBIGUOUS_MINUS).arg_true():
                problem = _('"-" may mean negative or not done. Write "negative", or leave it empty.')
                self._log.add_problem(self.row_numbers[index], problem, spec.column)
        date_readings = self.dates.read_column(spec.column) if spec.column in self.dates.specs else {}
        values: dict[str | None, Any] = {None: None}
        failures: dict[str, DateReading] = {}
        parse_cell = _get_parser(spec)
        for spelling in text.drop_nulls().unique():
            try:
                reading = date_readings.get(spelling)
                values[spelling] = reading.value if reading else parse_cell(spelling)
            except ValueError as error:
                values[spelling], reading = None, DateReading(None, str(error))
            if reading and reading.problem:
                failures[spelling] = reading
        column = [values[spelling] for spelling in text.to_list()]
        for index in text.is_in(list(failures)).arg_true() if failures else ():
            column[index] = self._report_cell(
                self.row_numbers[index], spec, text[index], failures[text[index]]
            )
        return column

    def _report_cell(self, row: int, spec: ColumnSpec, text: str, reading: DateReading) -> date | None:
        """Record the issue of a cell, or return the date that the admin has chosen for it."""
        problem = f"{quote_text(text)}: {reading.problem}"
        if spec.type == "date" or reading.alternatives:
            with suppress(ValueError):
                day = date.fromisoformat(self._log.decisions.get(f"{row}.{spec.name}", ""))
                if day.year > 1900 and day <= self._today:
                    return day
        if reading.alternatives:
            choices = {day.isoformat(): day.isoformat() for day in reading.alternatives}
            decision = self._log.ask_about_row(row, spec.name, problem, choices, column=spec.column)
            return date.fromisoformat(decision) if decision else None
        self._log.add_problem(row, problem, spec.column)
        return None

    def _read_answers(self, spec: ColumnSpec) -> list[float | None]:
        item, cells = ANSWER_ITEMS[spec.name], self._table.cells[spec.column]
        if cells.dtype == pl.String and cells.str.contains(_NON_ASCII_DIGIT_PATTERN).any():
            cells = cells.replace({text: normalize_digits(text) for text in cells.drop_nulls().unique()})
        parsed = parse_column(cells, spec, self._table.decimal_mark, SCREENING_LEXICON)
        values = parsed.columns[0]
        out_of_range_indices = np.flatnonzero(get_invalid_mask(item, values.to_numpy()))
        for index in np.union1d(parsed.invalid_indices, out_of_range_indices).astype(int).tolist():
            self._log.add_problem(
                self.row_numbers[index], describe_invalid_cell(cells[index], item), spec.column
            )
        for code, indices in parsed.rows_by_missing_code.items():
            rows = ", ".join(str(self.row_numbers[index]) for index in indices[:_MAX_LISTED_ROWS])
            rows += ", …" if len(indices) > _MAX_LISTED_ROWS else ""
            self._log.notes.append(
                _(
                    "{column}: {code} is read as no answer. Rows: {rows}.",
                    column=quote_text(spec.column),
                    code=code,
                    rows=rows,
                )
            )
        shared_values: dict[float | None, float | None] = {}  # one object for each value, to save memory
        return [shared_values.setdefault(value, value) for value in values.to_list()]
