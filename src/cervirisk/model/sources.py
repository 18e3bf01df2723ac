"""The columns of a new table that hold a model's inputs, and how each is read."""

from dataclasses import dataclass, replace
from typing import get_args

from cervirisk.cohort.ages import AGE, ask_date_order, compute_ages, is_birth_date_name, select_age_dates
from cervirisk.cohort.column_names import match_column
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.cohort.roles import match_specs, match_stored_specs
from cervirisk.errors import InputError
from cervirisk.model.card import ModelCard
from cervirisk.model.inputs import locate_inputs
from cervirisk.tables.applying import parse_column
from cervirisk.tables.inference import infer_spec
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec, Role
from cervirisk.tables.table import Table


@dataclass(frozen=True)
class InputSources:
    """The reading of a table for one model. It is decided once, so that every batch is read alike."""

    column_by_input: dict[str, str]
    spec_by_column: dict[str, ColumnSpec]
    age_dates: tuple[ColumnSpec, ColumnSpec] | None
    """The birth date and the visit's date, if the age is derived from them."""

    def add_derived_columns(self, batch: Table) -> Table:
        """Return `batch` with the age and the indicators of its several-values columns."""
        derived = [compute_ages(batch, *self.age_dates)] if self.age_dates else []
        for column, spec in self.spec_by_column.items():
            if spec.type == "several":
                derived += parse_column(
                    batch.cells[column], spec, batch.decimal_mark, SCREENING_LEXICON
                ).columns
        return replace(batch, cells=batch.cells.with_columns(derived)) if derived else batch


def resolve_sources(card: ModelCard, first_batch: Table, mapping: ColumnMapping) -> InputSources:
    """Combine the card's mapping with the user's `mapping`, which takes precedence, and locate each input."""
    columns = first_batch.cells.columns
    stated = match_specs(mapping, columns, optional_roles=get_args(Role)) if columns else {}
    specs = stated | match_stored_specs(card, first_batch, stated)
    specs = {
        column: spec for column, spec in specs.items() if spec.role != "outcome" or column in card.input_names
    }
    renames = {column: spec.item for column, spec in specs.items() if spec.item and spec.type != "several"}
    derived_names = [name for spec in specs.values() if spec.type == "several" for name in spec.output_names]
    age_dates = None
    if match_column(AGE, card.input_names) and not match_column(
        AGE, [*{renames.get(name, name) for name in columns}]
    ):
        age_dates = _locate_age_dates(first_batch, specs, stated)
    available_columns = list(dict.fromkeys([*columns, *derived_names, *([AGE] if age_dates else [])]))
    return InputSources(locate_inputs(card, available_columns, renames, first_batch.source), specs, age_dates)


def _locate_age_dates(
    table: Table, specs: dict[str, ColumnSpec], stated: dict[str, ColumnSpec]
) -> tuple[ColumnSpec, ColumnSpec] | None:
    """Return the two dates that give the age. The table's own order of day and month precedes the card's."""
    has_role = any(spec.role == "birth_date" for spec in specs.values())
    if not has_role and not any(map(is_birth_date_name, table.cells.columns)):
        return None
    sample = replace(table, cells=table.cells.head(5000))
    date_specs = []
    for column in table.cells.columns:
        stored = specs.get(column, ColumnSpec(column))
        is_date = stored.role in ("date", "birth_date")
        given = stated.get(column, ColumnSpec(column))
        spec = infer_spec(sample, replace(given, role=stored.role, type="date" if is_date else given.type))
        if spec.type == "date":
            date_specs.append(spec)
    if not (pair := select_age_dates(sample, date_specs)):
        return None
    birth, visit = (spec.fill_unstated(specs.get(spec.column, spec)) for spec in pair)
    if question := ask_date_order((birth, visit)):
        raise InputError(f"{table.source}: {question.message} {question.remedy}")
    return birth, visit
