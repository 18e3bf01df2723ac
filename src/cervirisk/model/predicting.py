"""Batch scoring: appending risks, notes, reasons and a priority flag to a table."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from numbers import Integral
from threading import Lock

import numpy as np
import polars as pl
import polars.selectors as cs

from cervirisk.cohort.duplicates import find_distinct_rows
from cervirisk.errors import InputError
from cervirisk.model.explain import select_top_reasons
from cervirisk.model.file_format import OUTPUT_NAMES
from cervirisk.model.inputs import parse_inputs
from cervirisk.model.runtime import ModelRuntime
from cervirisk.model.sources import InputSources, resolve_sources
from cervirisk.tables.mapping import ColumnMapping
from cervirisk.tables.table import BatchReader, Table
from cervirisk.tables.text import sample_spellings

_RISK_DECIMALS = 8
_WORKER_COUNT = 2


def score_batches(
    runtime: ModelRuntime,
    read_batches: BatchReader,
    mapping: ColumnMapping,
    *,
    explain: bool,
    capacity: int | None,
) -> Iterator[pl.DataFrame]:
    """Yield each batch with the output columns appended.

    Ranking needs every risk before the first batch can be yielded, so with `capacity` the table is read twice.
    """
    if capacity is not None and not (isinstance(capacity, Integral) and capacity >= 0):
        raise InputError(f"capacity must be a non-negative integer; got {capacity!r}.")
    spellings = _SpellingCache(read_batches)
    batches = iter(read_batches())
    first_batch = next(batches)
    sources = resolve_sources(runtime.card, first_batch, mapping)

    def score_batch(batch: Table) -> tuple[Table, pl.DataFrame]:
        return batch, _compute_outputs(runtime, batch, sources, spellings, explain=explain)

    scored_batches = _map_concurrently(score_batch, chain([first_batch], batches))
    if capacity is not None:
        flagged_outputs = _flag_highest_risks([outputs for _, outputs in scored_batches], capacity)
        scored_batches = zip(read_batches(), flagged_outputs, strict=True)
    for batch, outputs in scored_batches:
        if runtime.card.simulated:
            outputs = outputs.with_columns(risk_model=pl.lit("fitted on simulated data"))
        yield batch.cells.rename(resolve_name_conflicts(batch.cells.columns, outputs.columns)).hstack(outputs)


def resolve_name_conflicts(input_columns: Iterable[str], output_columns: Iterable[str]) -> dict[str, str]:
    """Map each input column that has the name of an output column to an unused name ending in `_input`."""
    input_names = set(input_columns)
    new_names = {}
    for name in input_names.intersection(output_columns):
        new_name = f"{name}_input"
        while new_name in input_names:
            new_name += "_input"
        new_names[name] = new_name
    return new_names


class _SpellingCache:
    """Samples of the spellings in each whole text column. They cost a pass over the table, so load lazily."""

    def __init__(self, read_batches: BatchReader) -> None:
        self._read_batches = read_batches
        self._spellings: dict[str, pl.Series] = {}
        self._lock = Lock()

    def get_spellings(self, column_name: str) -> pl.Series:
        with self._lock:
            if not self._spellings:
                self._load_spellings()
        return self._spellings.get(column_name, pl.Series(dtype=pl.String))

    def _load_spellings(self) -> None:
        text_columns = cs.string(include_categorical=True) | cs.enum()
        for batch in self._read_batches():
            for cells in batch.cells.select(text_columns).cast(pl.String):
                previous = self._spellings.get(cells.name, cells.clear())
                self._spellings[cells.name] = sample_spellings(pl.concat([previous, cells]))


def _map_concurrently[Result](
    function: Callable[[Table], Result], batches: Iterable[Table]
) -> Iterator[Result]:
    """Yield `function(batch)` in order, overlapping it with reading and writing, with a bounded queue."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_WORKER_COUNT) as executor:
        for batch in batches:
            pending.append(executor.submit(function, batch))
            if len(pending) > _WORKER_COUNT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _flag_highest_risks(batch_outputs: list[pl.DataFrame], capacity: int) -> list[pl.DataFrame]:
    """Add `see_first`, true for the `capacity` scored rows with the highest risks across all batches."""
    risk = np.concatenate([outputs["risk"].to_numpy() for outputs in batch_outputs])
    is_selected = np.zeros(len(risk), dtype=bool)
    is_selected[np.argsort(-risk, kind="stable")[:capacity]] = True
    is_selected &= ~np.isnan(risk)
    batch_ends = np.cumsum([outputs.height for outputs in batch_outputs])
    batch_flags = np.split(is_selected, batch_ends[:-1])
    return [
        outputs.with_columns(see_first=flags)
        for outputs, flags in zip(batch_outputs, batch_flags, strict=True)
    ]


def _compute_outputs(
    runtime: ModelRuntime,
    batch: Table,
    sources: InputSources,
    spellings: _SpellingCache,
    *,
    explain: bool,
) -> pl.DataFrame:
    inputs = parse_inputs(
        sources.add_derived_columns(batch),
        runtime.card,
        runtime.rules,
        sources.column_by_input,
        spellings.get_spellings,
        sources.spec_by_column,
    )
    risks = runtime.compute_risks(inputs.answers).round(_RISK_DECIMALS)
    risks[:, inputs.is_rejected] = np.nan
    outputs = pl.DataFrame(dict(zip(OUTPUT_NAMES, risks, strict=True)), nan_to_null=True)
    outputs = outputs.with_columns(risk_note=inputs.notes)
    if explain:
        outputs = outputs.with_columns(reasons=_format_reasons(runtime, inputs.answers))
    return outputs


def _format_reasons(runtime: ModelRuntime, answers: np.ndarray) -> pl.Series:
    """Return, per row, the labels of the answers that raise the risk most, or null if there are none."""
    card = runtime.card
    items = [card.get_item(name) for name in card.input_names]
    is_eligible = [item is None or item.is_reason for item in items]
    top_columns = select_top_reasons(runtime.compute_contributions(answers), is_eligible)
    # The final null is the label of the padding index, -1.
    labels = pl.Series([*map(card.get_label, card.input_names), None], dtype=pl.String)
    unique_indices, inverse = find_distinct_rows(top_columns)
    labels_by_rank = [labels.gather(columns) for columns in top_columns[unique_indices].T]
    reasons = pl.concat_str(labels_by_rank, separator="; ", ignore_nulls=True).replace("", None)
    return pl.select(reasons).to_series().gather(inverse)
