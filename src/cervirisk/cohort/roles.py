"""The stated part of a cohort's mapping: what the options, the user's mapping and a model's card say."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from cervirisk.cohort.answer_codes import adapt_stored_labels
from cervirisk.cohort.cohort import EXPORTED_OUTCOMES, SCREEN_POSITIVE
from cervirisk.cohort.column_names import map_columns_to_items, match_column, require_column
from cervirisk.cohort.design_options import HorizonDescription
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec, Role
from cervirisk.tables.table import Table
from cervirisk.vocabulary.aliases import get_item_name, is_questionnaire
from cervirisk.vocabulary.questionnaire import TESTS

_SINGLE_ROLES: tuple[Role, ...] = ("outcome", "id", "weight", "count", "time", "stratum", "psu", "birth_date")


class ModelDescription(HorizonDescription, Protocol):
    """The fields of a model card that say how its training table was read."""

    @property
    def target(self) -> str: ...
    @property
    def positive(self) -> str: ...
    @property
    def input_names(self) -> list[str]: ...
    @property
    def column_mapping(self) -> ColumnMapping: ...
    @property
    def labelled_columns(self) -> list[str]: ...


@dataclass(frozen=True)
class RoleOptions:
    """The arguments of `read_cohort` that assign roles. They take precedence over a mapping."""

    target: str | None
    positive: tuple[str, ...]
    drop: Sequence[str]
    keep: Sequence[str]
    roles: Mapping[str, Role]


def convert_to_list(values: Iterable[str] | str | None) -> list[str]:
    """Return the values of an argument that takes one value or several."""
    if values is None:
        return []
    return (
        list(map(str, values))
        if isinstance(values, Iterable) and not isinstance(values, str)
        else [str(values)]
    )


def match_specs(
    mapping: ColumnMapping, columns: Sequence[str], *, optional_roles: Collection[Role]
) -> dict[str, ColumnSpec]:
    """Return each spec by its column's name in `columns`. Only a column with an optional role may be absent."""
    specs = {}
    for spec in mapping:
        if spec.role not in optional_roles or match_column(spec.column, columns):
            column = require_column(spec.column, columns, "The mapping")
            specs[column] = replace(spec, column=column)
    return specs


def match_stored_specs(
    card: ModelDescription, table: Table, stated: Mapping[str, ColumnSpec]
) -> dict[str, ColumnSpec]:
    """Return the card's specs by their columns in `table`, with any `stated` field in place of the card's."""
    columns = table.cells.columns
    specs = {}
    for stored in card.column_mapping:
        renamed = [
            column for column, spec in stated.items() if spec.item and match_column(spec.item, [stored.name])
        ]
        unclaimed = [column for column in columns if not (column in stated and stated[column].item)]
        column = (
            renamed[0]
            if renamed
            else match_column(stored.column, unclaimed) or match_column(stored.name, unclaimed)
        )
        if column is None:
            continue
        stated_spec = stated.get(column, ColumnSpec(column))
        spec = replace(stored, column=column, item=stored.name)
        if stated_spec.labels is None:
            spec = adapt_stored_labels(spec, table, card.labelled_columns)
        specs[column] = replace(stated_spec, item=None).fill_unstated(spec)
    return specs


def build_stated_mapping(
    table: Table, mapping: ColumnMapping, options: RoleOptions, card: ModelDescription | None
) -> tuple[ColumnMapping, dict[str, str]]:
    """Return a spec for each column with the fields that are stated, and each recognized column's item."""
    columns = table.cells.columns
    stated = match_specs(mapping, columns, optional_roles=["ignored"])
    stored = match_stored_specs(card, table, stated) if card else {}
    renamed = {spec.column for spec in card.column_mapping if spec.item} if card else set()
    items = {column: spec.item for column, spec in stored.items() if spec.item and column in renamed}
    items |= {column: spec.item for column, spec in stated.items() if spec.item}
    model_names = card.input_names if card else []
    item_aliases = {
        column: item
        for column, item in items.items()
        if get_item_name(item) or not (column in stored or item in model_names)
    }
    has_items = bool(item_aliases) or is_questionnaire(columns)
    item_by_column = map_columns_to_items(columns, item_aliases) if has_items else {}
    specs = {}
    for column in columns:
        spec = stated.get(column, ColumnSpec(column))
        if column in stored and stored[column].role != "outcome":
            is_date = stored[column].type == "date"
            spec = replace(stored[column], role=stored[column].role if is_date else spec.role)
            spec = _reopen_stored_fields(spec, stated.get(column, ColumnSpec(column)))
        item = item_by_column.get(column) or items.get(column)
        # An unused test is still a label for the checks and the model; any other ignored column is only text.
        is_dropped = spec.role == "ignored" and not (column in items and item in TESTS)
        specs[column] = replace(spec, item=None if is_dropped else item)
    _apply_options(specs, item_by_column, options, table, card.target if card else "biopsy")
    outcome = next(spec for spec in specs.values() if spec.role == "outcome")
    if card and outcome.column in stored and stored[outcome.column].role == "outcome":
        stored_outcome = stored[outcome.column]
        defaults = ColumnSpec(outcome.column, labels=stored_outcome.labels, positive=stored_outcome.positive)
        specs[outcome.column] = outcome.fill_unstated(replace(defaults, blank=stored_outcome.blank))
    elif (
        card and not outcome.positive and card.positive != "1" and match_column(card.target, [outcome.column])
    ):
        specs[outcome.column] = replace(outcome, positive=(card.positive,))
    return ColumnMapping(tuple(specs.values())), item_by_column


def _reopen_stored_fields(spec: ColumnSpec, stated: ColumnSpec) -> ColumnSpec:
    """Let the new table add what the training table happened not to have: codes, limits, a date order."""
    return replace(
        spec,
        missing_codes=spec.missing_codes or stated.missing_codes,
        date_order=stated.date_order,
        reference=stated.reference,
        type=stated.type if spec.type == "yes_no" and get_item_name(spec.name) in TESTS else spec.type,
    )


def _apply_options(
    specs: dict[str, ColumnSpec],
    item_by_column: Mapping[str, str],
    options: RoleOptions,
    table: Table,
    model_target: str,
) -> None:
    """Set the roles that `options` give in `specs`, in place, and select the outcome."""
    column_by_item = {item: column for column, item in item_by_column.items()}

    def resolve_name(name: str, option_name: str) -> str:
        return column_by_item.get(name) or require_column(name, list(specs), option_name)

    stated_outcomes = [column for column, spec in specs.items() if spec.role == "outcome"]
    target = options.target or (
        stated_outcomes[0] if stated_outcomes else _find_default_target(table, specs, model_target)
    )
    assignments: list[tuple[str, str, Role]] = [(target, "--target", "outcome")]
    assignments += [(name, "--drop", "ignored") for name in options.drop]
    assignments += [(name, "--keep", "input") for name in options.keep]
    assignments += [(name, f"--{role}", role) for name, role in options.roles.items()]
    option_by_column: dict[str, str] = {}
    for name, option_name, role in assignments:
        column = resolve_name(name, option_name)
        if option_by_column.setdefault(column, option_name) != option_name:
            raise InputError(
                f"{quote_text(column)} can be only one of {option_by_column[column]} and {option_name}."
            )
        if role in _SINGLE_ROLES and (role != "outcome" or options.target):
            specs |= {
                other: replace(spec, role="ignored")
                for other, spec in specs.items()
                if spec.role == role and other != column
            }
        spec = replace(
            specs[column],
            role=role,
            item=None if role == "ignored" else item_by_column.get(column, specs[column].item),
        )
        if role == "outcome" and options.positive:
            spec = replace(spec, positive=options.positive)
        if role == "input" and spec.item is None and spec.missing_codes is None:
            spec = replace(spec, missing_codes=())
        specs[column] = spec
    for role in _SINGLE_ROLES:
        if len(names := [column for column, spec in specs.items() if spec.role == role]) > 1:
            raise InputError(
                f"Only one column can have the role {role}; the mapping gives it to {format_names(names)}."
            )


def _find_default_target(table: Table, specs: Mapping[str, ColumnSpec], model_target: str) -> str:
    names = [spec.name for spec in specs.values()]
    # A clinic's export has a biopsy only for referred patients, so its screening outcome takes precedence.
    exported_target = {"hpv": "hpv_result"}.get(model_target) or (
        model_target if model_target in EXPORTED_OUTCOMES else SCREEN_POSITIVE
    )
    for candidate in (exported_target, SCREEN_POSITIVE, model_target):
        if match_column(candidate, names):
            return candidate
    column_list = format_names(table.cells.columns, max_count=40)
    raise InputError(f"Name the outcome with --target. {table.source} has {column_list}.")
