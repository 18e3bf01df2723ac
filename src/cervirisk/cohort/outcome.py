"""Parsing of the outcome column. The event label is never guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.applying import apply_labels, parse_spec_numbers, recode_cells
from cervirisk.tables.inference import infer_spec
from cervirisk.tables.mapping import NO, YES, ColumnSpec
from cervirisk.tables.spellings import MISSING_CODES
from cervirisk.tables.table import Table
from cervirisk.tables.text import normalize_text
from cervirisk.vocabulary.names import normalize_name

CASE_LABELS = frozenset({"case", "cases", "caso", "casos", "cas"})
CONTROL_LABELS = frozenset({"control", "controls", "controle", "controles", "témoin", "témoins", "temoin"})
_MISSING_CODE_LABELS = frozenset(f"{code:g}" for code in MISSING_CODES)
_MAX_LABELS = 20
_HISTOLOGY_PATTERN = re.compile(r"^(cin|nic)[123i]|histol|precancer|^hsil")


@dataclass(frozen=True)
class ParsedOutcome:
    """The outcome column of every row of a table."""

    values: np.ndarray
    """1 for an event, 0 for a non-event and NaN for a missing value."""
    labels: pl.Series
    """The normalized label of each row."""
    event_labels: tuple[str, ...]
    spec: ColumnSpec
    competing_labels: tuple[str, ...]


def parse_outcome(
    table: Table,
    given: ColumnSpec,
    *,
    allow_absent_labels: bool = False,
    competing: Sequence[str] = (),
    allow_absent_competing: bool = False,
) -> ParsedOutcome:
    """Parse the outcome, whose event labels are `given.positive` unless the labels have only one reading.

    If `allow_absent_labels` is true, one of the event labels must occur, instead of all.
    `competing` are the labels of competing events, which must occur unless `allow_absent_competing` is true.
    """
    spec = infer_spec(table, given, SCREENING_LEXICON)
    cells = table.cells[spec.column]
    # A guessed code may be the event's label, as 9 is in a column of 1 and 9.
    labels = _normalize_labels(cells, replace(spec, missing_codes=given.missing_codes), table.decimal_mark)
    label_counts = _count_labels(
        labels, spec.missing_codes or (), are_codes_stated=given.missing_codes is not None
    )
    summary = ", ".join(
        f"{quote_text(label)} ({count:,} rows)" for label, count in list(label_counts.items())[:8]
    )
    location = f"{table.source}, {quote_text(spec.column)}"
    if not label_counts:
        raise InputError(f"{location}: the outcome is empty in every row.")
    competing_labels = {_find_label(text, cells, labels, spec): text for text in competing}
    for label, text in competing_labels.items():
        if label not in label_counts and not allow_absent_competing:
            raise InputError(f"{location} has no label {quote_text(text)}. Its labels are {summary}.")
    other_labels = set(label_counts) - set(competing_labels)
    positive = spec.positive or _get_conventional_event(other_labels)
    has_stray_label = (
        not spec.levels and {"0", "1"} < other_labels and not all(map(str.isdecimal, other_labels))
    )
    if len(other_labels) > (_MAX_LABELS if positive and not has_stray_label else 2):
        rarest_location = table.describe_cell(labels.index_of(list(label_counts)[-1]) or 0, spec.column)
        raise InputError(
            f"{rarest_location}: an outcome has two labels, but this one has {len(label_counts):,}: {summary}. "
            "Correct the stray cells or, if the outcome has several levels, name each that is an event: "
            "--positive LABEL --positive LABEL."
        )
    if not positive:
        raise InputError(
            f"{location} has the labels {summary}. Say which is the event with --positive LABEL."
        )
    event_labels = []
    for text in positive:
        label = _find_label(text, cells, labels, spec) if given.positive else text
        if label in label_counts or not given.positive:
            event_labels.append(label)
        elif not allow_absent_labels or (text == positive[-1] and not event_labels):
            raise InputError(f"{location} has no label {quote_text(text)}. Its labels are {summary}.")
    if conflicts := set(event_labels) & set(competing_labels):
        raise InputError(f"{location}: {format_names(conflicts)} cannot be both the event and --competing.")
    order = [*(spec.levels or ()), *sorted(label_counts), *event_labels]
    event_labels = sorted(set(event_labels), key=order.index)
    outcome_by_label = {label: float(label in event_labels) for label in label_counts}
    # In a mapping, yes and no cannot be mistaken for the file's own codes, as 1 and 0 could.
    if spec.type == "category" and set(label_counts) == {"0", "1"}:
        spec = replace(spec, type="yes_no")
    words = {"1": YES, "0": NO} if spec.type == "yes_no" else {}
    spec = replace(
        spec,
        type=spec.type if spec.type in ("yes_no", "ordered") else "category",
        positive=tuple(words.get(label, label) for label in event_labels),
        missing_codes=given.missing_codes
        or tuple(sorted(set(labels.drop_nulls().unique()) - set(label_counts))),
    )
    values = labels.replace_strict(outcome_by_label, default=None, return_dtype=pl.Float64).to_numpy()
    return ParsedOutcome(values, labels, tuple(event_labels), spec, tuple(competing_labels))


def is_histology_name(name: str) -> bool:
    """Return whether `name` is that of an outcome which is established after the examinations."""
    return bool(_HISTOLOGY_PATTERN.search(normalize_name(name)))


def _get_conventional_event(labels: set[str]) -> tuple[str, ...]:
    if labels <= {"0", "1"}:
        return ("1",)
    if len(labels) == 2 and labels & CASE_LABELS and labels & CONTROL_LABELS:
        return tuple(labels & CASE_LABELS)
    return ()


def _find_label(text: str, cells: pl.Series, labels: pl.Series, spec: ColumnSpec) -> str:
    """Return the normalized label that the user's `text` names: by its spelling in the file, or by its meaning."""
    cell = pl.Series([text])
    label = str(_normalize_labels(cell, replace(spec, missing_codes=None), ".").item())
    if label in labels:
        return label
    # A label may normalize differently alone than in its column, so match its original text.
    is_match = normalize_text(cells) == normalize_text(cell).item()
    return str(labels.filter(is_match.fill_null(False)).first() or label)


def _normalize_labels(cells: pl.Series, spec: ColumnSpec, decimal_mark: str | None) -> pl.Series:
    """Give each label one spelling, so that "1.0", "1" and "Yes" are equal. "F" beside "M" stays text."""
    if spec.type == "ordered":
        return recode_cells(cells, spec, SCREENING_LEXICON)
    numbers = parse_spec_numbers(cells, replace(spec, type="yes_no"), decimal_mark, SCREENING_LEXICON)
    if len(numbers.invalid_indices) > 0.05 * len(cells):
        return recode_cells(cells, replace(spec, type="category"))
    labels = normalize_text(pl.Series(cells.name, numbers.values, nan_to_null=True))
    if cells.dtype.is_numeric() and not spec.labels:
        return labels
    text = normalize_text(apply_labels(cells, spec))
    is_text = (text == "none").fill_null(False).scatter(numbers.invalid_indices, True)
    return text.zip_with(is_text, labels)


def _count_labels(
    labels: pl.Series, missing_codes: Sequence[str], *, are_codes_stated: bool
) -> dict[str, int]:
    """Count the labels, most frequent first. Omit guessed missing-value codes only if two labels remain."""
    pairs = labels.drop_nulls().value_counts().iter_rows()
    counts = dict(sorted(pairs, key=lambda pair: (-pair[1], pair[0])))
    codes = set(missing_codes) if are_codes_stated else _MISSING_CODE_LABELS.union(missing_codes)
    data_counts = {label: count for label, count in counts.items() if label not in codes}
    return data_counts if are_codes_stated or len(data_counts) >= 2 else counts
