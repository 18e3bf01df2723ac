"""Validation of a user's mapping against the parsed columns, so that a typing error cannot change the risks."""

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.columns import ParsedColumns
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.levels import MIN_LEVEL_ROWS, get_common_levels
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec
from cervirisk.tables.table import Table


def validate_specs(
    table: Table, user_specs: dict[str, ColumnSpec], mapping: ColumnMapping, parsed: ParsedColumns
) -> None:
    """Raise `InputError` if a field of `user_specs`, which are keyed by column, does not fit that column."""
    questioned_names = {name for question in parsed.questions for name in question.columns}
    for spec in mapping:
        given = user_specs.get(spec.column)
        if given is None or spec.name not in parsed.frame.columns or spec.name in questioned_names:
            continue
        values = parsed.frame[spec.name]
        if spec.type == "yes_no" and (given.type or given.labels):
            other_indices = (~values.is_in([0.0, 1.0])).arg_true()
            if len(other_indices):
                raise InputError(
                    f"{_describe_cell(table, spec, other_indices[0])} is not a yes or a no. "
                    "In the mapping, add it to labels or missing_codes, or change the type."
                )
        for cleared in parsed.cleared_cells if given.levels and spec.type == "ordered" else ():
            if cleared.code == "unknown-levels" and cleared.columns == (spec.name,):
                row_index = int(table.row_numbers.searchsorted(cleared.row_numbers[0]))
                raise InputError(
                    f"{_describe_cell(table, spec, row_index)} is not one of the mapping's levels "
                    f"({format_names(given.levels or ())}). Add it to levels, separated by |, or to missing_codes."
                )


def _describe_cell(table: Table, spec: ColumnSpec, row_index: int) -> str:
    cell = table.cells[spec.column][row_index]
    text = f"{cell:g}" if isinstance(cell, float) else cell
    return f"{table.describe_cell(row_index, spec.column)}: {quote_text(text)}"


def validate_references(cohort: Cohort) -> None:
    """Raise `InputError` unless each reference of the odds ratios is a common level. Counts must be expanded."""
    for name, reference in cohort.mapping.get_references().items():
        is_categorical = cohort.has_column(name) and not cohort.get_column(name).dtype.is_numeric()
        levels = get_common_levels(cohort.get_column(name)) if is_categorical else []
        if reference not in levels:
            raise InputError(
                f"{quote_text(name)}: reference must be a level with at least {MIN_LEVEL_ROWS} rows "
                f"({format_names(levels) or 'it has none'}); got {quote_text(reference)}."
            )
