"""Parsing and row-level validation of a table's columns against a model's card."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from cervirisk.cohort.answer_codes import MIN_SURVEY_CODE, ask_yes_no_codes, find_item_missing_codes
from cervirisk.cohort.column_names import map_columns_to_items, match_column, require_column
from cervirisk.cohort.columns import describe_invalid_cell
from cervirisk.cohort.duplicates import find_distinct_rows
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.model.card import InputSummary, ModelCard
from cervirisk.tables.applying import clear_missing_codes, parse_spec_numbers, recode_cells
from cervirisk.tables.levels import encode_levels
from cervirisk.tables.mapping import ColumnSpec
from cervirisk.tables.table import Table
from cervirisk.tables.text import normalize_text
from cervirisk.vocabulary.aliases import get_item_name, is_questionnaire
from cervirisk.vocabulary.answers import AnswerRules, get_invalid_mask
from cervirisk.vocabulary.questionnaire import QuestionnaireItem

_MAX_NAMES_IN_NOTE = 4


@dataclass(frozen=True)
class ParsedInputs:
    """The graph's input matrix, with the status of each row."""

    answers: np.ndarray
    is_rejected: np.ndarray
    """Marks the rows with an invalid value. All their answers are NaN."""
    notes: pl.Series
    """The `risk_note` of each row, or null."""


def locate_inputs(
    card: ModelCard, columns: Sequence[str], mapping: Mapping[str, str], source: str
) -> dict[str, str]:
    """Map each input name to the column that holds it.

    Only a questionnaire item may have no column; it is treated as unanswered. `mapping` maps the user's
    column names to input names, and `source` names the table in error messages.
    """
    if not columns:
        raise InputError(f"{source} is empty: it has no columns.")
    input_names = card.input_names
    column_by_input = {}
    for column_name, mapped_name in mapping.items():
        mapped_column = require_column(column_name, columns, "The mapping")
        if input_name := match_column(mapped_name, input_names):
            column_by_input[input_name] = mapped_column
    if card.questionnaire:
        item_mapping = {column: name for column, name in mapping.items() if get_item_name(name)}
        item_by_column = map_columns_to_items(columns, item_mapping)
        column_by_input |= {item: column for column, item in item_by_column.items() if item in input_names}
        # A table about another disease often has one matching column, such as age.
        is_unrelated = len(column_by_input) == 1 and len(columns) > 2 and not is_questionnaire(columns)
        if not column_by_input or is_unrelated:
            raise InputError(
                f"{source} does not have this model's inputs ({format_names(input_names)}). "
                "Rename its columns, give --mapping, or choose another --model."
            )
    absent_names = []
    for name in input_names:
        if name in column_by_input or card.get_item(name):
            continue
        matched_column = match_column(name, columns)
        if matched_column is None:
            absent_names.append(name)
        else:
            column_by_input[name] = matched_column
    if absent_names:
        raise InputError(
            f"{source} lacks {format_names(absent_names)}, which the model needs. Add each, empty if unknown."
        )
    return column_by_input


def parse_inputs(
    table: Table,
    card: ModelCard,
    rules: AnswerRules,
    column_by_input: Mapping[str, str],
    get_column_spellings: Callable[[str], pl.Series] | None = None,
    spec_by_column: Mapping[str, ColumnSpec] | None = None,
) -> ParsedInputs:
    """Parse a table's answers. An invalid value rejects its row; a contradiction or unknown level becomes NaN.

    If `table` is one batch of several, `get_column_spellings` returns a sample of the spellings in a whole
    column, given its name. `spec_by_column` holds the specs that are not yet applied to the cells.
    """
    row_count = table.cells.height
    answers = np.full((row_count, len(card.inputs)), np.nan, order="F")
    errors_by_row: dict[int, list[str]] = {}
    rows_by_warning: dict[str, np.ndarray] = {}
    for input_index, summary in enumerate(card.inputs):
        if summary.name not in column_by_input:
            continue
        cells = table.cells[column_by_input[summary.name]]
        spelling_sampler = partial(get_column_spellings, cells.name) if get_column_spellings else None
        spec = _get_input_spec(card, summary, (spec_by_column or {}).get(cells.name))
        if summary.levels is not None:
            if (
                spec.type == "ordered"
                or spec.labels
                or spec.missing_codes
                or spec.blank not in (None, "missing")
            ):
                cells = recode_cells(cells, spec, SCREENING_LEXICON)
            if spec.type == "ordered":
                # An unknown grade may be above all that the model knows, so it must not be scored as a blank.
                for row_index in (~cells.is_in(summary.levels)).arg_true():
                    error = f"expected one of {format_names(summary.levels)}, found {quote_text(cells[row_index])}"
                    errors_by_row.setdefault(row_index, []).append(f"{cells.name}: {error}")
            answers[:, input_index] = encode_levels(
                cells, summary.levels, spelling_sampler, unknown=card.get_unknown_level_code(summary.name)
            )
            warning = f"{summary.name} has a level that the model does not know"
            rows_by_warning[warning] = _find_unknown_levels(cells, answers[:, input_index])
            continue
        numbers = parse_spec_numbers(cells, spec, table.decimal_mark, SCREENING_LEXICON, spelling_sampler)
        values, invalid_indices = numbers.values, numbers.invalid_indices
        clear_missing_codes(values, spec)
        item = card.get_item(summary.name)
        if item is not None:
            invalid_indices = np.union1d(invalid_indices, _validate_item_values(item, values))
        else:
            values[np.isin(values, summary.gap_codes)] = np.nan
            if summary.yes_no:
                is_binary = np.isin(np.nan_to_num(values), (0, 1))
                invalid_indices = np.union1d(invalid_indices, np.flatnonzero(~is_binary))
            else:
                warning = f"{summary.name} is far outside the model's range"
                rows_by_warning[warning] = _find_extreme_values(summary, values)
        if (
            spec.type == "yes_no"
            and len(invalid_indices)
            and (question := ask_yes_no_codes(cells.name, values))
        ):
            raise InputError(f"{table.source}: {question.message} {question.remedy}")
        for row_index in invalid_indices.tolist():
            error = describe_invalid_cell(cells[row_index], item, yes_no=summary.yes_no)
            errors_by_row.setdefault(row_index, []).append(f"{cells.name}: {error}")
        answers[:, input_index] = values

    rejected_indices = list(errors_by_row)
    is_rejected = np.zeros(row_count, dtype=bool)
    is_rejected[rejected_indices] = True
    answers[is_rejected] = np.nan
    for contradiction in rules.clear_contradictions(answers):
        rows_by_warning[f"not believed: {contradiction.message}"] = contradiction.row_indices
    completed_answers = answers.copy(order="F")
    rules.fill_implied_answers(completed_answers)
    notes = _build_notes(card.input_names, np.isnan(completed_answers), rows_by_warning)
    if errors_by_row:
        rejection_notes = ["not scored: " + "; ".join(errors) for errors in errors_by_row.values()]
        notes = notes.scatter(rejected_indices, rejection_notes)
    return ParsedInputs(answers, is_rejected, notes)


def _get_input_spec(card: ModelCard, summary: InputSummary, source_spec: ColumnSpec | None) -> ColumnSpec:
    """Return `source_spec`, or a spec that changes no cell, with the type that the model expects."""
    spec = replace(source_spec or ColumnSpec(summary.name), item=summary.name)
    if summary.levels is not None:
        stored = card.column_mapping.get_spec(summary.name)
        is_ordered = stored is not None and stored.type == "ordered"
        return replace(spec, type="ordered" if is_ordered else "category", levels=tuple(summary.levels))
    item = card.get_item(summary.name)
    return replace(spec, type="yes_no" if (item.kind == "yes_no" if item else summary.yes_no) else "number")


def _find_unknown_levels(cells: pl.Series, level_codes: np.ndarray) -> np.ndarray:
    """Return the indices of the cells that are not missing but have no level code."""
    uncoded_indices = np.flatnonzero(~np.isfinite(level_codes))
    return uncoded_indices[normalize_text(cells.gather(uncoded_indices)).is_not_null().to_numpy()]


def _validate_item_values(item: QuestionnaireItem, values: np.ndarray) -> np.ndarray:
    """Replace missing-value codes with NaN in place, and return the indices of the invalid values that remain."""
    suspect_indices = np.flatnonzero(get_invalid_mask(item, values) | (values >= MIN_SURVEY_CODE))
    if not len(suspect_indices):
        return suspect_indices
    is_missing_code = np.isin(values[suspect_indices], find_item_missing_codes(item, values))
    values[suspect_indices[is_missing_code]] = np.nan
    return suspect_indices[get_invalid_mask(item, values[suspect_indices])]


def _find_extreme_values(summary: InputSummary, values: np.ndarray) -> np.ndarray:
    """Return the indices of the values more than one range width below, or two above, the training range."""
    if summary.central:
        low, high = summary.central
        if width := max(high - low, summary.sd or 0):
            return np.flatnonzero((values < low - width) | (values > high + 2 * width))
    return np.empty(0, dtype=int)


def _build_notes(
    input_names: list[str], is_missing: np.ndarray, rows_by_warning: Mapping[str, np.ndarray]
) -> pl.Series:
    """Return the note of each row. Many rows have the same note, so each distinct note is formatted once."""
    warnings = [warning for warning, row_indices in rows_by_warning.items() if len(row_indices)]
    flags = np.zeros((len(is_missing), len(warnings) + len(input_names)), dtype=bool, order="F")
    for warning_index, warning in enumerate(warnings):
        flags[rows_by_warning[warning], warning_index] = True
    flags[:, len(warnings) :] = is_missing
    unique_indices, inverse = find_distinct_rows(flags)
    notes = []
    for row_flags in flags[unique_indices].tolist():
        parts = list(compress(warnings, row_flags))
        if missing_names := list(compress(input_names, row_flags[len(warnings) :])):
            parts.append(_describe_missing_inputs(missing_names, len(input_names)))
        notes.append("; ".join(parts) or None)
    return pl.Series(notes, dtype=pl.String).gather(inverse)


def _describe_missing_inputs(missing_names: list[str], input_count: int) -> str:
    if input_count > 1 and len(missing_names) == input_count:
        return "blank: every answer"
    description = f"blank: {', '.join(missing_names[:_MAX_NAMES_IN_NOTE])}"
    omitted_count = len(missing_names) - _MAX_NAMES_IN_NOTE
    return f"{description} and {omitted_count} more" if omitted_count > 0 else description
