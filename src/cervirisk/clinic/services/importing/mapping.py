"""Infer a register's `ColumnMapping`, and ask about each column that has two plausible readings."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing.calendars import CALENDARS
from cervirisk.clinic.services.importing.cells import parse_boolean, read_text
from cervirisk.clinic.services.importing.issues import IssueLog
from cervirisk.cohort.answer_codes import MIN_SURVEY_CODE, ask_yes_no_codes, get_item_missing_codes
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.errors import format_names, quote_text
from cervirisk.tables.applying import parse_spec_numbers
from cervirisk.tables.mapping import NO, YES, ColumnMapping, ColumnSpec, ColumnType, Role
from cervirisk.tables.missing_codes import SURVEY_CODES
from cervirisk.tables.spellings import NO_WORDS, YES_WORDS
from cervirisk.tables.table import Table
from cervirisk.vocabulary import register
from cervirisk.vocabulary.questionnaire import RISK_FACTORS
from cervirisk.vocabulary.result_terms import AmbiguousResultError, parse_result_text

ANSWER_ITEMS = {item.name: item for item in RISK_FACTORS}
FLAG_FIELDS = ("pregnant", "hysterectomy", "in_cancer_care", *register.SYMPTOM_ALIASES)
NAME_FIELDS = ("name", "given_name", "middle_name", "family_name")
_REPEATABLE_FIELDS = ("phone", "address", "remark")
_ROLE_BY_FIELD: dict[str, Role] = {"number": "id", "date": "date", "birth_date": "birth_date"}
_MAX_INSPECTED_SPELLINGS = 2000


def _get_column_type(field: str) -> ColumnType:
    if field.endswith("date"):
        return "date"
    if field in ANSWER_ITEMS:
        return "yes_no" if ANSWER_ITEMS[field].kind == "yes_no" else "number"
    if field in (*FLAG_FIELDS, "on_art", "birth_date_estimated") or field.endswith("_done"):
        return "yes_no"
    return (
        "text"
        if field in (*NAME_FIELDS, *_REPEATABLE_FIELDS, "number") or field.endswith("_remark")
        else "category"
    )


class RegisterMapper:
    """Completes the `stated` mapping of `table`. A decision on a column becomes a part of `stated`."""

    def __init__(self, table: Table, stated: ColumnMapping, log: IssueLog) -> None:
        self._table, self._log = table, log
        self.stated = {spec.column: spec for spec in stated if spec.column in table.cells.columns}
        self.open_columns: set[str] = set()
        """The columns whose labels are provisional, so that their other cells can be checked meanwhile."""

    def state_fields(self, column: str, **fields: Any) -> None:
        self.stated[column] = replace(self.stated.get(column, ColumnSpec(column)), **fields)

    def infer_mapping(self) -> ColumnMapping:
        specs = [self._infer_spec(column) for column in self._table.cells.columns]
        column_by_field: dict[str, str] = {}
        for spec in specs:
            if (
                spec.item
                and spec.item not in _REPEATABLE_FIELDS
                and (column_by_field.setdefault(spec.item, spec.column) != spec.column)
            ):
                names = {"one": quote_text(column_by_field[spec.item]), "other": quote_text(spec.column)}
                self._log.add_problem(
                    None, _("Columns {one} and {other} mean the same. Rename or remove one.", **names)
                )
        if not column_by_field.keys() & {*NAME_FIELDS, "number"}:
            self._log.add_problem(
                None, _('No column says who each patient is. Add one headed "Name" or "Record number".')
            )
        if not column_by_field.keys() & {"age", "birth_date"}:
            self._log.add_problem(None, _('Add a column headed "Date of birth" or "Age".'))
        return ColumnMapping(tuple(self._settle_codes(spec, column_by_field) for spec in specs))

    def _infer_spec(self, column: str) -> ColumnSpec:
        spec = self.stated.get(column, ColumnSpec(column))
        if spec.role == "ignored" or (not spec.item and register.is_marked_ignored(column)):
            return ColumnSpec(column, role="ignored")
        if spec.calendar and (calendar := spec.calendar.lower()) != spec.calendar:
            spec = replace(spec, calendar=calendar)
        if spec.calendar not in (None, *CALENDARS):
            self._log.add_problem(
                None, _("The calendar must be one of these: {names}.", names=", ".join(CALENDARS)), column
            )
            spec = replace(spec, calendar=None)
        field_by_role = {role: field for field, role in _ROLE_BY_FIELD.items()}
        name = spec.item or field_by_role.get(spec.role or "input") or column
        field = name if spec.item and register.is_register_field(name) else register.get_register_field(name)
        if spec.item and not field:
            self._log.add_problem(
                None, _("A register has no field {name}.", name=quote_text(spec.item)), column
            )
            return ColumnSpec(column)
        if not field:
            return self._settle_unknown_column(column)
        return replace(
            spec, item=field, role=_ROLE_BY_FIELD.get(field, "input"), type=_get_column_type(field)
        )

    def _list_spellings(self, spec: ColumnSpec) -> pl.Series:
        return (
            read_text(self._table.cells[spec.column].unique(maintain_order=True), spec)
            .drop_nulls()
            .unique(maintain_order=True)
        )

    def _settle_unknown_column(self, column: str) -> ColumnSpec:
        """Ask about a column that is neither clerical nor a plain measurement: ignoring it could lose a result."""
        cells = self._list_spellings(ColumnSpec(column))
        numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
        is_measurement = not numbers.has_nulls() and (numbers > 2).any()  # 0, 1 and 2 may be codes
        words = cells.filter(numbers.is_null()).head(_MAX_INSPECTED_SPELLINGS)
        if any(map(register.mentions_abnormal_result, words)):
            problem = _(
                '{column} seems to hold results. Give it a name such as "HPV result", or remove it.',
                column=quote_text(column),
            )
        elif (
            cells.is_empty()
            or register.is_clerical(column)
            or (is_measurement and not register.has_clinical_name(column))
        ):
            return ColumnSpec(column)
        else:
            problem = _(
                "{column} is not understood, and may be clinical: it holds {cells}. Choose how to read it.",
                column=quote_text(column),
                cells=format_names(cells.head(3)),
            )
        choices = {"remark": _("Keep it as a remark"), "ignore": _("Leave this column out")}
        question_id = f"column{self._table.cells.get_column_index(column) + 1}.use"
        if not (decision := self._log.ask_about_file(question_id, problem, choices)):
            return ColumnSpec(column)
        self.state_fields(column, **({"item": "remark"} if decision == "remark" else {"role": "ignored"}))
        return self._infer_spec(column)

    def _settle_codes(self, spec: ColumnSpec, column_by_field: dict[str, str]) -> ColumnSpec:
        if spec.item in ANSWER_ITEMS:
            return self._settle_answer_codes(spec)
        if spec.item not in register.TEST_KINDS:
            return spec
        meanings = {
            text: parse_boolean(text)
            for text in self._list_spellings(spec)
            if not _is_result(spec.item, text)
        }
        answers = {
            text: meaning
            for text, meaning in meanings.items()
            if meaning is not None and _is_yes_or_no_word(text)
        }
        if not answers or any(text.isdecimal() for text in meanings.keys() - answers.keys()):
            return (
                spec  # Other codes, such as 1 and 2, are each reported as a problem until they have labels.
            )
        is_stated = register.is_result_heading(spec.column) or f"{spec.item}_done" in column_by_field
        choices = {
            "done": _("Yes means that the test was done"),
            "result": _("Yes means that it was positive"),
        }
        problem = _(
            "It holds {cells}. Does that say whether the test was done, or whether it was positive?",
            cells=format_names(list(answers)),
        )
        decision = (
            "result"
            if is_stated
            else self._log.ask_about_file(f"{spec.item}.meaning", problem, choices, spec.column)
        )
        if not decision:
            self.open_columns.add(spec.column)
        values = ("negative", "positive") if decision == "result" else ("not done", "pending")
        # Both answers are labelled, so that next month's file is read alike even if this one has only one.
        answers = (
            {YES: True, NO: False} | answers
            if answers.keys() & (YES_WORDS | NO_WORDS)
            else {"1": True, "0": False} | answers
        )
        labels = {text: values[meaning] for text, meaning in answers.items()} | dict(spec.labels or {})
        if decision and not is_stated:
            self.state_fields(spec.column, labels=labels)
        return replace(spec, labels=labels)

    def _settle_answer_codes(self, spec: ColumnSpec) -> ColumnSpec:
        item, cells = ANSWER_ITEMS[spec.name], self._table.cells[spec.column]
        values = parse_spec_numbers(cells, spec, self._table.decimal_mark, SCREENING_LEXICON).values
        if spec.missing_codes is None:
            # A register is too short to show that 98 is far from the other answers, so it is always a code.
            survey_codes = [
                code for code in (*SURVEY_CODES, 99) if code >= MIN_SURVEY_CODE and item.name != "age"
            ]
            codes = np.intersect1d(values, [*get_item_missing_codes(item), *survey_codes])
            spec = replace(spec, missing_codes=tuple(f"{code:g}" for code in codes) or None)
        answers = values[~np.isin(values, list(spec.numeric_missing_codes.values()))]
        if item.kind == "yes_no" and not spec.labels and ask_yes_no_codes(spec.column, answers):
            problem = _("It is a yes or no, but is coded 1 and 2. Choose what 1 means.")
            decision = self._log.ask_about_file(
                f"{item.name}.codes", problem, {YES: _("Yes"), NO: _("No")}, spec.column
            )
            spec = replace(spec, labels={"1": decision or YES, "2": YES if decision == NO else NO})
            if decision:
                self.state_fields(spec.column, labels=spec.labels)
            else:
                self.open_columns.add(spec.column)
        return spec


def _is_yes_or_no_word(text: str) -> bool:
    """Exclude the results of other tests, such as "reactive", which the lexicon also reads as yes or no."""
    return len(text) == 1 or text in YES_WORDS or text in NO_WORDS


def _is_result(kind: Any, text: str) -> bool:
    try:
        return parse_result_text(kind, text) is not None
    except AmbiguousResultError:
        return True
