"""Joining the rows of a REDCap export, which has one row for each repeating instrument of a record."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cervirisk.tables.table import Table

_INSTRUMENT = "redcap_repeat_instrument"
_INSTANCE = "redcap_repeat_instance"
_EVENT = "redcap_event_name"
# The names in an export with labels.
_RAW_NAME_BY_LABEL = {"Repeat Instrument": _INSTRUMENT, "Repeat Instance": _INSTANCE, "Event Name": _EVENT}
_ROW_NUMBER = "\0"


def has_repeating_rows(columns: Sequence[str]) -> bool:
    """Return whether `columns` are those of a REDCap export with repeating instruments or several events."""
    names = {_RAW_NAME_BY_LABEL.get(name, name) for name in columns[1:]}
    return {_INSTRUMENT, _INSTANCE} <= names or _EVENT in columns[1:]


def join_repeating_rows(table: Table) -> Table:
    """Join the rows of each record, which the first column identifies.

    A record in which no column has two different values becomes one row. Any other record gets one row for
    each event and instance, completed with the values that the record has only once, outside any instance.
    """
    cells = table.cells.rename(_RAW_NAME_BY_LABEL, strict=False).with_columns(
        pl.Series(_ROW_NUMBER, table.row_numbers)
    )
    record_name = cells.columns[0]
    visit_names = [name for name in (_EVENT, _INSTANCE) if name in cells.columns]
    value_names = [name for name in cells.columns[1:-1] if name not in (_INSTRUMENT, *visit_names)]
    if not value_names or cells[record_name].has_nulls():
        return table
    values = pl.col(value_names)
    has_conflict = pl.any_horizontal(values.drop_nulls().n_unique().over(record_name) > 1)
    is_instance = pl.col(_INSTANCE).is_not_null() if _INSTANCE in visit_names else pl.lit(False)
    is_first_row = pl.col(_ROW_NUMBER) == pl.col(_ROW_NUMBER).min().over(record_name)
    # Only a column that no later visit ever fills is a property of the record. An outcome is never copied.
    is_baseline_row = ~is_instance & (is_first_row if _EVENT in visit_names else True)
    later_counts = cells.filter(~is_baseline_row).select(values.count())
    baseline_names = [count.name for count in later_counts if not count.item()]
    has_instances = is_instance.any().over(record_name, *([_EVENT] if _EVENT in visit_names else []))
    visit_keys = [
        pl.when(has_conflict)
        .then(
            pl.when(has_instances).then(pl.col(name).cast(pl.String).fill_null("1"))
            if name == _INSTANCE
            else name
        )
        .alias(name)
        for name in visit_names
    ]
    joined = (
        cells.with_columns(
            *visit_keys, *(pl.col(name).drop_nulls().first().over(record_name) for name in baseline_names)
        )
        .group_by(record_name, *visit_names, maintain_order=True)
        .agg(values.drop_nulls().first(), pl.col(_ROW_NUMBER).min())
    )
    note = f"{cells.height:,} REDCap rows joined into {joined.height:,}"
    return replace(
        table,
        cells=joined.select(record_name, *value_names),
        row_numbers=joined[_ROW_NUMBER].to_numpy(),
        notes=(*table.notes, note),
    )
