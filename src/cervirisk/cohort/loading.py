"""Construction of a cohort from a table: its outcome, its inputs and its excluded columns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from cervirisk.cohort import public, simulated
from cervirisk.cohort.ages import ask_date_order, compute_ages, has_age_column, select_age_dates
from cervirisk.cohort.cohort import EXPORTED_GRADES, EXPORTED_OUTCOMES, SCREEN_POSITIVE, Cohort
from cervirisk.cohort.column_names import build_column_matcher, match_column
from cervirisk.cohort.columns import parse_columns
from cervirisk.cohort.design_columns import attach_design
from cervirisk.cohort.design_options import DesignOptions
from cervirisk.cohort.identifiers import is_identifier_column
from cervirisk.cohort.observations import Observations
from cervirisk.cohort.outcome import ParsedOutcome, is_histology_name, parse_outcome
from cervirisk.cohort.roles import (
    ModelDescription,
    RoleOptions,
    build_stated_mapping,
    convert_to_list,
    match_specs,
)
from cervirisk.cohort.spec_validation import validate_references, validate_specs
from cervirisk.cohort.specs import InferredColumn, infer_columns
from cervirisk.errors import InputError, format_names
from cervirisk.tables.levels import get_level_spellings
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec, Question, Role
from cervirisk.tables.mapping_file import MappingSource, read_mapping
from cervirisk.tables.reading import read_table
from cervirisk.tables.table import Table
from cervirisk.tables.text import sample_accented_words
from cervirisk.vocabulary.questionnaire import EXAMINATIONS, ITEMS, TESTS


def read_cohort(
    source: Any,
    *,
    target: str | None = None,
    positive: str | Iterable[str] | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    mapping: MappingSource = None,
    roles: Mapping[str, Role] | None = None,
    like: ModelDescription | None = None,
    weight: str | None = None,
    stratum: str | None = None,
    psu: str | None = None,
    count: str | None = None,
    prevalence: float | None = None,
    time: str | None = None,
    horizon: float | None = None,
    competing: str | Iterable[str] | None = None,
) -> Cohort:
    """Read a cohort.

    Parameters
    ----------
    source
        A file, a pandas or polars frame, ``"uci"`` for the public cohort, or ``"example"`` for a
        simulated one (``"example:50000"`` sets its row count).
    target
        The outcome column. By default ``screen_positive`` if it exists, otherwise ``biopsy``.
    positive
        The label of the event, or several. Required unless the labels are 0/1, yes/no, true/false or positive/negative.
    drop, keep
        Columns to exclude, and columns to use as inputs even if the checks would exclude them.
    sheet
        The name of the sheet, if `source` is a workbook.
    encoding
        The encoding of a text file. By default UTF-8, UTF-16 or Windows-1252.
    mapping
        How columns are read: a `ColumnMapping`, the path of one, or a dict from column names to
        questionnaire items. Whatever it does not state is inferred.
    roles
        The role of each named column, as in ``{"w": "weight"}``.
    like
        A model card. The table is read as the model's training table was.
    weight, stratum, psu
        The columns of a survey's sampling weights, strata and primary sampling units.
    count
        The column that gives the number of patients in each row.
    prevalence
        The population's event rate, if the table is a case-control sample.
    time, horizon, competing
        The column of follow-up times, the time within which the event counts, and the labels of the
        outcomes that prevent the event.

    Examples
    --------
    >>> cohort = read_cohort("example", target="cytology")
    >>> len(cohort.outcome), len(cohort.inputs), cohort.simulated
    (2000, 32, True)
    """
    stated_mapping = read_mapping(mapping)
    positive, drop, keep, competing = map(convert_to_list, (positive, drop, keep, competing))
    read_again = partial(
        read_cohort, source, positive=positive, drop=drop, keep=keep, sheet=sheet, encoding=encoding,
        mapping=stated_mapping, roles=roles, weight=weight, stratum=stratum, psu=psu, count=count,
        prevalence=prevalence, time=time, horizon=horizon, competing=competing,
    )  # fmt: skip
    expected_names = [
        target or (like.target if like else "biopsy"),
        *ITEMS,
        *(spec.column for spec in stated_mapping),
    ]
    expected_names += like.input_names if like else []
    table, credit = _read_source(source, sheet, encoding, expected_names)
    if not table.cells.height:
        raise InputError(f"{table.source} has a header but no rows.")
    simulator_columns = (simulated.MARKER_COLUMN, simulated.TRUE_RISK_COLUMN)
    is_simulated = all(name in table.cells.columns for name in simulator_columns)
    if is_simulated:
        table = replace(table, cells=table.cells.drop(simulator_columns))
    named_columns: dict[Role, str | None] = {
        "weight": weight, "stratum": stratum, "psu": psu, "count": count, "time": time,
    }  # fmt: skip
    column_by_role = {role: column for role, column in named_columns.items() if column is not None}
    design_options = DesignOptions(column_by_role, prevalence, horizon, tuple(convert_to_list(competing)))
    if like:
        other_columns = [
            name for name in table.cells.columns if not match_column(name, convert_to_list(drop))
        ]
        design_options = design_options.inherit_horizon(like, other_columns)
    roles = {**(roles or {}), **{column: role for role, column in design_options.column_by_role.items()}}
    options = RoleOptions(
        target, tuple(convert_to_list(positive)), convert_to_list(drop), convert_to_list(keep), roles
    )
    user_specs = match_specs(stated_mapping, table.cells.columns, optional_roles=["ignored"])
    stated_mapping, item_by_column = build_stated_mapping(table, stated_mapping, options, like)
    outcome_spec = next(spec for spec in stated_mapping if spec.role == "outcome")
    outcome = parse_outcome(
        table,
        outcome_spec,
        allow_absent_labels=not options.positive,
        competing=design_options.competing,
        allow_absent_competing=design_options.are_labels_inherited,
    )
    cohort = _build_cohort(table, stated_mapping, user_specs, item_by_column, outcome)
    cohort = attach_design(cohort, table, outcome, design_options)
    validate_references(cohort)
    is_text_file = any(" text separated by " in note for note in table.notes)
    accented_words = tuple(sample_accented_words(table.cells)) if is_text_file else ()
    return replace(
        cohort,
        simulated=is_simulated,
        credit=credit,
        accented_words=accented_words,
        read_again=None if like else partial(read_again, target=outcome.spec.column),
    )


def apply_model_mapping(cohort: Cohort, card: ModelDescription) -> Cohort:
    """Return `cohort` as `read_cohort` gives it with `like=card`. Its source is read again only if that differs."""
    if cohort.read_again is None or all(
        _is_applied(stored, cohort.mapping) for stored in card.column_mapping
    ):
        return cohort
    reread_cohort = cohort.read_again(like=card)
    if len(reread_cohort.outcome) + len(reread_cohort.rows_without_outcome) != len(cohort.outcome) + len(
        cohort.rows_without_outcome
    ):
        raise InputError(
            f"{cohort.name} has changed since it was read. Call read_cohort with like=model.card."
        )
    return reread_cohort


def _is_applied(stored: ColumnSpec, mapping: ColumnMapping) -> bool:
    spec = mapping.get_spec(stored.name) or mapping.get_spec(stored.column)
    fields = ("type", "labels", "levels", "missing_codes", "blank", "lower_limit", "upper_limit")
    return spec is None or (
        spec.name == stored.name
        and all(getattr(stored, name) in (None, (), getattr(spec, name)) for name in fields)
    )


def _read_source(
    source: Any, sheet: str | None, encoding: str | None, expected_names: list[str]
) -> tuple[Table, str | None]:
    """Return the table that `source` refers to, and its attribution if it is the public cohort."""
    if isinstance(source, str):
        if source == "uci":
            return read_table(public.locate_public_cohort()), public.CREDIT
        if row_count := simulated.parse_example_row_count(source):
            return replace(read_table(simulated.simulate(row_count)), source="example (simulated)"), None
    matcher = build_column_matcher(expected_names)
    table = read_table(source, sheet=sheet, encoding=encoding, is_expected_column=matcher)
    return table, public.find_credit(source) if isinstance(source, str | PathLike) else None


def _build_cohort(
    table: Table,
    stated_mapping: ColumnMapping,
    user_specs: dict[str, ColumnSpec],
    item_by_column: Mapping[str, str],
    outcome: ParsedOutcome,
) -> Cohort:
    has_outcome = ~np.isnan(outcome.values)
    rows_without_outcome = table.row_numbers[~has_outcome]
    table = table.filter_rows(has_outcome)
    events = outcome.values[has_outcome].astype(np.int8)
    columns = infer_columns(table, stated_mapping, item_by_column, events)
    columns, derived_age, date_question = _derive_age(table, columns)
    parsed = parse_columns(table, columns, item_by_column, derived_age)
    questions = [*parsed.questions, *([date_question] if date_question else [])]
    later_results = _select_later_results(
        stated_mapping, outcome.spec.name, questionnaire=bool(item_by_column)
    )
    specs = {}
    for column in columns:
        default_role: Role = "ignored" if column.spec.name in later_results else "input"
        specs[column.spec.column] = replace(column.spec, role=column.spec.role or default_role)
    specs[outcome.spec.column] = outcome.spec
    mapping = ColumnMapping(tuple(specs[column] for column in table.cells.columns))
    validate_specs(table, user_specs, mapping, parsed)
    # Use the questionnaire's order, so that results do not depend on the order of a file's columns.
    ordered_names = [name for name in ITEMS if item_by_column and name in parsed.frame.columns]
    ordered_names += [name for name in parsed.frame.columns if name not in ordered_names]
    cohort = Cohort(
        name=table.source,
        table=pl.DataFrame([parsed.frame[name] for name in ordered_names]),
        observations=Observations.from_outcome(events),
        target=outcome.spec.name,
        positive=" or ".join(outcome.event_labels),
        row_numbers=table.row_numbers,
        excluded_table=pl.DataFrame(),
        questionnaire=bool(item_by_column),
        notes=table.notes,
        cleared_cells=tuple(parsed.cleared_cells),
        rows_without_outcome=tuple(rows_without_outcome.tolist()),
        keep=tuple(
            sorted(
                name
                for spec in stated_mapping
                if spec.role == "input"
                for name in specs[spec.column].output_names
            )
        ),
        item_by_column=item_by_column,
        spellings={
            spec.name: get_level_spellings(table.cells[spec.column])
            for spec in mapping
            if _has_levels(spec, table)
        },
        mapping=mapping,
        stated_mapping=stated_mapping,
        questions=tuple(questions),
        outcome_labels=outcome.labels.filter(has_outcome),
        labelled_columns=tuple(specs[column].name for column in table.value_labels if column in specs),
    )
    excluded_names = [name for question in parsed.questions for name in question.columns]
    for spec in mapping:
        if spec.role not in ("input", "site"):
            excluded_names += [spec.name, *spec.output_names]
        elif spec.type == "several":
            excluded_names.append(spec.name)
    return cohort.exclude_inputs(excluded_names)


def _has_levels(spec: ColumnSpec, table: Table) -> bool:
    if spec.role == "outcome" or spec.type in ("number", "yes_no"):
        return False
    return spec.type != "text" or not is_identifier_column(table.cells[spec.column])


def _select_later_results(stated_mapping: ColumnMapping, target: str, *, questionnaire: bool) -> set[str]:
    """Return the names of the results that are not known before `target` is."""
    is_export = stated_mapping.get_spec(SCREEN_POSITIVE) is not None
    tests = {*TESTS, SCREEN_POSITIVE} if questionnaire else set()
    if is_histology_name(target) and not is_export:
        tests -= set(EXAMINATIONS)
    if kept_tests := [spec.column for spec in stated_mapping if spec.role == "input" and spec.name in tests]:
        raise InputError(
            f"{format_names(kept_tests)} is a test result. To use the examinations, give --stage examined."
        )
    return tests | {*EXPORTED_GRADES, *EXPORTED_OUTCOMES} if is_export else tests


def _derive_age(
    table: Table, columns: list[InferredColumn]
) -> tuple[list[InferredColumn], pl.Series | None, Question | None]:
    """If the table has no age, compute it from two dates. Return the columns with the roles of those dates."""
    date_specs = [column.spec for column in columns if column.spec.type == "date"]
    if has_age_column([column.spec.name for column in columns]) or not (
        pair := select_age_dates(table, date_specs)
    ):
        return columns, None, None
    spec_by_column = {spec.column: spec for spec in pair}
    columns = [
        replace(column, spec=spec_by_column.get(column.spec.column, column.spec)) for column in columns
    ]
    question = ask_date_order(pair)
    return columns, None if question else compute_ages(table, *pair), question
