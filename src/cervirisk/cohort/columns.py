"""Parsing of a table's columns as inputs, with a record of every cell that is set to missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from cervirisk.cohort.ages import AGE
from cervirisk.cohort.answer_codes import ask_yes_no_codes
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.cohort.specs import InferredColumn, get_spec_item
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.applying import clear_missing_codes, parse_column
from cervirisk.tables.mapping import ColumnSpec, Question
from cervirisk.tables.numbers import ParsedNumbers, is_ambiguous_number, parse_numbers
from cervirisk.tables.table import Table
from cervirisk.tables.text import normalize_text
from cervirisk.vocabulary.answers import AnswerRules, describe_valid_answer, get_invalid_mask
from cervirisk.vocabulary.questionnaire import ITEMS, QuestionnaireItem

_MAX_ERRORS = 10
_MAX_ERRORS_PER_COLUMN = 3


@dataclass(frozen=True)
class ClearedCells:
    """Non-empty cells that were set to missing."""

    code: Literal["gap-code", "impossible-value", "contradiction", "unknown-levels"]
    """The code of the finding that reports them."""
    columns: tuple[str, ...]
    row_numbers: np.ndarray
    reason: str
    original_values: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For "contradiction": each column's values in these rows before they were cleared."""


def describe_invalid_cell(cell: object, item: QuestionnaireItem | None, *, yes_no: bool = False) -> str:
    """Describe why `cell` is invalid as an answer to `item` or, without one, as a number or a yes/no."""
    if is_ambiguous_number(cell):
        return f"{quote_text(cell)} may have a decimal mark or a thousands mark; write it in one clear way"
    if item:
        expected = describe_valid_answer(item)
    elif yes_no:
        expected = describe_valid_answer(ITEMS["smokes"])
    else:
        expected = "a number"
    text = f"{cell:g}" if isinstance(cell, float) else cell
    return f"expected {expected}, found {quote_text(text)}"


@dataclass(frozen=True)
class ParsedColumns:
    """The columns of a table after their specs are applied."""

    frame: pl.DataFrame
    cleared_cells: list[ClearedCells]
    questions: list[Question]


def parse_columns(
    table: Table,
    columns: Sequence[InferredColumn],
    item_by_column: Mapping[str, str],
    derived_age: pl.Series | None,
) -> ParsedColumns:
    """Apply each column's spec, and the questionnaire's rules to the items. Raise `InputError` for invalid cells."""
    parsed: dict[str, pl.Series | np.ndarray] = {}
    answers: dict[str, np.ndarray] = {}
    errors: list[str] = []
    cleared_cells: list[ClearedCells] = []
    questions: list[Question] = []
    if derived_age is not None:
        parsed[AGE] = ages = derived_age.to_numpy(writable=True)
        answers |= {AGE: ages} if item_by_column else {}
    for column in columns:
        spec, item = column.spec, get_spec_item(column.spec, item_by_column)
        cells = table.cells[spec.column]
        if column.numbers is None:
            rows_by_code = _parse_levels(table, spec, parsed, cleared_cells)
        else:
            parsed[spec.name] = values = column.numbers.values
            errors += _describe_parse_errors(table, cells, column.numbers, item)
            rows_by_code = clear_missing_codes(values, spec)
            is_yes_no = spec.type == "yes_no" and not len(column.numbers.invalid_indices)
            if is_yes_no and (question := ask_yes_no_codes(spec.name, values)):
                questions.append(question)
                parsed[spec.name] = normalize_text(cells)
            elif item:
                answers[spec.name] = values
        cleared_cells += [
            ClearedCells("gap-code", (spec.name,), table.row_numbers[indices], f"{code} stands for a gap")
            for code, indices in rows_by_code.items()
            if len(indices)
        ]
    if errors:
        raise InputError(
            "\n".join(errors[:_MAX_ERRORS])
            + " Correct the cell (without any unit) or leave it empty, or leave out the column with --drop."
            " With --mapping, give a word its value in labels, or give the column the type category."
        )
    cleared_cells += _clear_invalid_answers(answers, table.row_numbers)
    cleared_cells += _clear_contradictions(answers, table.row_numbers)
    frame = pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in parsed.items()])
    return ParsedColumns(frame, cleared_cells, questions)


def _parse_levels(
    table: Table,
    spec: ColumnSpec,
    parsed: dict[str, pl.Series | np.ndarray],
    cleared_cells: list[ClearedCells],
) -> dict[str, np.ndarray]:
    """Add a column that is not numeric to `parsed`, and return the indices of each missing-value code."""
    cells = table.cells[spec.column]
    if spec.type == "date":
        # A date is an input only with --keep, and is then the number or the text that the file has.
        numbers = parse_numbers(cells, table.decimal_mark)
        parsed[spec.name] = normalize_text(cells) if len(numbers.invalid_indices) else numbers.values
        return {}
    column = parse_column(cells, spec, table.decimal_mark, SCREENING_LEXICON)
    if spec.type == "several":
        parsed[spec.name] = normalize_text(cells)
    parsed |= {series.name: series for series in column.columns}
    if len(column.invalid_indices):
        reason = f"expected one of {format_names(spec.levels or ())}"
        row_numbers = table.row_numbers[column.invalid_indices]
        cleared_cells.append(ClearedCells("unknown-levels", tuple(spec.output_names), row_numbers, reason))
    return column.rows_by_missing_code


def _describe_parse_errors(
    table: Table, cells: pl.Series, numbers: ParsedNumbers, item: QuestionnaireItem | None
) -> list[str]:
    if not len(numbers.invalid_indices):
        return []
    is_binary = set(np.unique(np.nan_to_num(numbers.values))) == {0, 1}
    return [
        f"{table.describe_cell(index, cells.name)}: {describe_invalid_cell(cells[index], item, yes_no=is_binary)}."
        for index in numbers.invalid_indices[:_MAX_ERRORS_PER_COLUMN].tolist()
    ]


def _clear_invalid_answers(answers: Mapping[str, np.ndarray], row_numbers: np.ndarray) -> list[ClearedCells]:
    """Set the out-of-range `answers` to NaN in place."""
    cleared_cells = []
    for name, values in answers.items():
        is_invalid = get_invalid_mask(ITEMS[name], values)
        if is_invalid.any():
            reason = f"expected {describe_valid_answer(ITEMS[name])}"
            cleared_cells.append(ClearedCells("impossible-value", (name,), row_numbers[is_invalid], reason))
            values[is_invalid] = np.nan
    return cleared_cells


def _clear_contradictions(answers: Mapping[str, np.ndarray], row_numbers: np.ndarray) -> list[ClearedCells]:
    """Set the contradictory `answers` to NaN in place."""
    contradictions = AnswerRules(list(answers)).find_contradictions(list(answers.values()))
    # Contradictions may overlap, so copy all original values before clearing any.
    cleared_cells = [
        ClearedCells(
            "contradiction",
            contradiction.columns,
            row_numbers[contradiction.row_indices],
            contradiction.message,
            original_values={
                name: answers[name][contradiction.row_indices] for name in contradiction.columns
            },
        )
        for contradiction in contradictions
    ]
    for contradiction in contradictions:
        for name in contradiction.columns:
            answers[name][contradiction.row_indices] = np.nan
    return cleared_cells
