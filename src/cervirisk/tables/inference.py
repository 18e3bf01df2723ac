"""Inference of the fields of a `ColumnSpec` that its author did not state."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cervirisk.tables.applying import apply_labels, get_cell_keys, parse_spec_numbers, recode_cells
from cervirisk.tables.dates import COMPACT_DATE_PATTERN, detect_date_order
from cervirisk.tables.levels import MAX_LEVELS, MIN_LEVEL_ROWS, is_categorical
from cervirisk.tables.lexicon import EMPTY_LEXICON, Lexicon
from cervirisk.tables.mapping import MISSING, NO, YES, ColumnSpec
from cervirisk.tables.missing_codes import detect_missing_codes
from cervirisk.tables.numbers import ParsedNumbers, parse_numbers
from cervirisk.tables.spellings import (
    NO_WORDS,
    NONE_WORD,
    ORDERED_SCALES,
    TICK_MARKS,
    YES_WORDS,
    ZERO_WORDS,
    get_limit_patterns,
    is_cycle_threshold_name,
)
from cervirisk.tables.table import Table
from cervirisk.tables.text import is_date_column, normalize_text
from cervirisk.tables.value_lists import are_value_lists, split_values

_MAX_SPELLINGS = 400
"""A column with more distinct cells is not a list of values, a scale or a lexicon's column."""
_SAMPLE_SIZE = 2000
_MIN_TICK_COUNT = 3
_MAX_PCR_CYCLES = 45.0
_CATEGORY_MISSING_CODES = {"-1", "99", "999"}


@dataclass(frozen=True)
class _Column:
    """A column with its labels applied, and the summaries that the inference rules share."""

    cells: pl.Series
    spellings: list[str]
    """The distinct normalized cells that are not missing, or none if there are over `_MAX_SPELLINGS`."""
    numbers: ParsedNumbers
    decimal_mark: str | None


def infer_spec(table: Table, given: ColumnSpec, lexicon: Lexicon = EMPTY_LEXICON) -> ColumnSpec:
    """Return `given` with its type, labels, levels, codes, blank and limits inferred where they are None."""
    return infer_spec_and_numbers(table, given, lexicon)[0]


def infer_spec_and_numbers(
    table: Table, given: ColumnSpec, lexicon: Lexicon = EMPTY_LEXICON, *, infer_limits: bool = True
) -> tuple[ColumnSpec, ParsedNumbers | None]:
    """Return the result of `infer_spec` and, for a numeric column, that of `parse_spec_numbers`."""
    source_cells = table.cells[given.column]
    spec = _add_declared_labels(given, table)
    if spec.type == "text":
        return spec, None
    if given.type is None and given.role != "outcome" and _has_yes_no_codes(given):
        spec = replace(spec, type="yes_no")
    cells = apply_labels(source_cells, spec)
    numbers = parse_numbers(cells, table.decimal_mark)
    # If the type is stated and the cells fit it, only a tick box, which has no 0, is left to recognize.
    is_settled = spec.type == "number" or (
        spec.type == "yes_no" and not len(numbers.invalid_indices) and (numbers.values == 0).any()
    )
    column = _Column(cells, [] if is_settled else _get_spellings(cells), numbers, table.decimal_mark)
    inferred = _infer_type(column, spec, lexicon)
    if spec.levels:
        spec = replace(spec, type=spec.type or ("several" if inferred.type == "several" else "ordered"))
        inferred = replace(inferred, labels=None)
    if spec.type == "ordered":
        spec = replace(spec, levels=_normalize_levels(spec.levels), positive=_normalize_levels(spec.positive))
    if spec.type in (None, inferred.type):
        spec = spec.fill_unstated(inferred)
    if spec.type in ("number", "yes_no"):
        number_fields = _infer_number_fields(column, spec)
        if not infer_limits:
            number_fields = replace(number_fields, lower_limit=None, upper_limit=None)
        # Labels that a file declares for missing values leave the other cells to be inferred.
        if number_fields.labels and given.labels is None:
            spec = replace(spec, labels={**number_fields.labels, **(spec.labels or {})})
        spec = spec.fill_unstated(number_fields)
        if len(numbers.invalid_indices) or (spec.labels, spec.blank) != (given.labels, given.blank):
            numbers = parse_spec_numbers(source_cells, spec, table.decimal_mark, lexicon)
        return _complete_number_spec(spec, numbers.values, is_type_stated=given.type is not None), numbers
    if spec.type == "date":
        return replace(spec, date_order=spec.date_order or detect_date_order(cells)), None
    if spec.type in ("ordered", "several") and spec.levels is None:
        spec = replace(spec, levels=_list_levels(source_cells, spec, lexicon))
    return spec.fill_unstated(ColumnSpec(spec.column, missing_codes=(), blank=MISSING)), None


def _has_yes_no_codes(spec: ColumnSpec) -> bool:
    """Return whether the labels give the meanings yes or no to numbers, and no other meaning to any cell."""
    meanings = {text.lower() for text in (spec.labels or {}).values()} - {MISSING}
    return bool(meanings) and meanings <= YES_WORDS | NO_WORDS and any(map(str.isdecimal, spec.labels or ()))


def _normalize_levels(levels: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """Spell stated `levels` as normalized cells are spelled."""
    return levels and tuple(dict.fromkeys(get_cell_keys(pl.Series(levels))))


def _add_declared_labels(spec: ColumnSpec, table: Table) -> ColumnSpec:
    """Add the file's value labels. The cells already hold them, so a stated label replaces the file's."""
    declared = table.value_labels.get(spec.column)
    if not declared:
        return spec
    if spec.labels is None:
        return replace(spec, labels=declared)
    overrides = {
        declared[code]: text for code, text in spec.labels.items() if declared.get(code, text) != text
    }
    return replace(spec, labels=overrides | dict(spec.labels))


def _get_spellings(cells: pl.Series) -> list[str]:
    if (
        cells.head(_SAMPLE_SIZE).n_unique() > _MAX_SPELLINGS
        or len(distinct := cells.unique()) > _MAX_SPELLINGS
    ):
        return []
    return sorted(get_cell_keys(normalize_text(distinct)).drop_nulls().unique())


def _infer_type(column: _Column, spec: ColumnSpec, lexicon: Lexicon) -> ColumnSpec:
    cells, spellings, name = column.cells, column.spellings, spec.column
    if spec.type != "number" and spec.blank is None and _is_tick_box(column):
        labels = {mark: YES for mark in spellings if mark in TICK_MARKS}
        return ColumnSpec(name, type="yes_no", labels=labels or None, blank=NO)
    if spellings and set(spellings) <= YES_WORDS | NO_WORDS and not len(column.numbers.invalid_indices):
        return ColumnSpec(name, type="yes_no")
    if spec.type == "number" or (spec.type == "yes_no" and not len(column.numbers.invalid_indices)):
        return ColumnSpec(name, type=spec.type)
    if isinstance(cells.dtype, pl.Enum):
        levels = (
            get_cell_keys(normalize_text(cells.dtype.categories)).drop_nulls().unique(maintain_order=True)
        )
        return ColumnSpec(name, type="ordered", levels=tuple(levels))
    if spellings and (recognized := lexicon.recognize_column(spec.name, spellings)):
        return replace(recognized, column=name)
    if _holds_dates(column):
        return ColumnSpec(name, type="date")
    if cells.dtype != pl.Categorical and are_value_lists(spellings):
        return ColumnSpec(name, type="several")
    if cells.dtype == pl.Categorical or _has_none_among_codes(column):
        return ColumnSpec(name, type="category")
    if (
        _has_only_limits_as_text(column)
        or _is_measurement(column)
        or not is_categorical(cells, column.numbers)
    ):
        return ColumnSpec(name, type="number")
    numeric_spellings = {text for text in spellings if re.fullmatch(r"-?[\d.]+", text)}
    missing_codes = tuple(sorted(numeric_spellings)) if numeric_spellings <= _CATEGORY_MISSING_CODES else ()
    levels_present = set(spellings) - set(missing_codes)
    for scale in ORDERED_SCALES:
        if len(levels_present) >= 3 and levels_present <= set(scale):
            ordered_levels = tuple(level for level in scale if level in levels_present)
            return ColumnSpec(name, type="ordered", levels=ordered_levels, missing_codes=missing_codes)
    return ColumnSpec(name, type="category", missing_codes=missing_codes)


def _is_tick_box(column: _Column) -> bool:
    """Return whether every cell is a tick or empty, so that an empty cell is a no."""
    if not column.spellings or not set(column.spellings) <= TICK_MARKS | YES_WORDS | {"1"}:
        return False
    tick_count = normalize_text(column.cells).count()
    empty_count = get_cell_keys(column.cells).fill_null("").is_in(["", "nan"]).sum()
    return tick_count >= _MIN_TICK_COUNT and empty_count >= max(0.1 * len(column.cells), _MIN_TICK_COUNT)


def _holds_dates(column: _Column) -> bool:
    if column.cells.dtype in (pl.Date, pl.Datetime):
        return True
    sample = normalize_text(column.cells.drop_nulls().head(1000)).drop_nulls()
    is_compact = len(sample) > 0 and sample.str.contains(COMPACT_DATE_PATTERN).sum() > 0.95 * len(sample)
    return is_compact or is_date_column(sample)


def _get_distinct_numbers(column: _Column) -> np.ndarray:
    values = column.numbers.values
    return np.unique(values[~np.isnan(values)])


def _has_none_among_codes(column: _Column) -> bool:
    """Return whether "none" accompanies a few scattered integers, which are then codes and not counts."""
    if not ZERO_WORDS & set(column.spellings):
        return False
    values = _get_distinct_numbers(column)
    if not 2 <= len(values) <= 20 or (values % 1).any() or values[0] <= 2 or np.ptp(values) < 3 * len(values):
        return False
    is_repeated = np.count_nonzero(~np.isnan(column.numbers.values)) >= 5 * len(values)
    return bool(
        is_repeated and normalize_text(column.cells).is_in(ZERO_WORDS).sum() >= 0.2 * len(column.cells)
    )


def _get_invalid_text(column: _Column) -> pl.Series:
    return normalize_text(column.cells.gather(column.numbers.invalid_indices).unique()).drop_nulls()


def _has_only_limits_as_text(column: _Column) -> bool:
    """Return whether the column has measured values, and all its other cells are like "<50" or "none"."""
    text = _get_invalid_text(column)
    is_limit = text.str.contains(f"^({'|'.join(get_limit_patterns(column.cells.name))})$")
    return (
        len(text) > 0
        and (is_limit | text.is_in(ZERO_WORDS)).all()
        and len(_get_distinct_numbers(column)) >= 3
    )


def _is_measurement(column: _Column) -> bool:
    """Return whether a few words accompany numbers that seldom repeat, and that no model could learn as levels."""
    values = column.numbers.values
    _, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    rare_count = int(np.count_nonzero(counts < MIN_LEVEL_ROWS))
    return rare_count >= max(20, len(counts) / 2) and _get_invalid_text(column).n_unique() <= 5


def _infer_number_fields(column: _Column, spec: ColumnSpec) -> ColumnSpec:
    """Infer the detection limits, and whether a word such as "none" is 0."""
    inferred = ColumnSpec(spec.column)
    if column.cells.dtype.is_numeric() or spec.type == "yes_no":
        return inferred
    if zero_words := _find_zero_words(column):
        inferred = replace(inferred, labels=dict.fromkeys(zero_words, "0"))
    if not len(column.numbers.invalid_indices) or not len(values := _get_distinct_numbers(column)):
        return inferred
    text = _get_invalid_text(column)

    def parse_limits(pattern: str) -> list[float] | None:
        matches = text.filter(text.str.contains(f"^({pattern})$"))
        limits = parse_numbers(matches.str.extract(r"(-?\d[\d.,]*)"), column.decimal_mark).values
        return limits[~np.isnan(limits)].tolist() if len(matches) else None

    below_pattern, above_pattern = get_limit_patterns(spec.name)
    if (limits := parse_limits(below_pattern)) is not None:
        inferred = replace(inferred, lower_limit=min(limits, default=float(values[0])))
    if (limits := parse_limits(above_pattern)) is not None:
        # A new row's weak positive may exceed every cycle threshold in this table, and is not undetected.
        highest = max(values[-1], _MAX_PCR_CYCLES) if is_cycle_threshold_name(spec.name) else values[-1]
        inferred = replace(inferred, upper_limit=max(limits, default=float(highest)))
    return inferred


def _find_zero_words(column: _Column) -> list[str]:
    """Return the spellings that mean 0: words such as "none" in a column of counts or amounts."""
    is_unparsed = np.isnan(column.numbers.values) & column.cells.is_not_null().to_numpy()
    unparsed = column.cells.filter(is_unparsed).unique().cast(pl.String)
    words = ZERO_WORDS & {text.strip().lower() for text in unparsed}
    if not words or not len(values := _get_distinct_numbers(column)):
        return []
    is_amount = values[0] >= 0 and values[0] <= max(2, values[-1] / 20) and not np.isin(values, (0, 1)).all()
    # Python writes a missing value as "None", and a program that writes 0 as a digit does so everywhere.
    if values[0] == 0 and "None" in unparsed:
        words -= {NONE_WORD}
    return sorted(words) if is_amount else []


def _complete_number_spec(spec: ColumnSpec, values: np.ndarray, *, is_type_stated: bool) -> ColumnSpec:
    if is_type_stated and spec.missing_codes is not None:
        return replace(spec, blank=spec.blank or MISSING)
    distinct_values = np.unique(values[~np.isnan(values)])
    if spec.missing_codes is None:
        codes = [code for code in detect_missing_codes(values) if code in distinct_values]
        limits = (spec.lower_limit, spec.upper_limit)
        spec = replace(spec, missing_codes=tuple(f"{code:g}" for code in codes if code not in limits))
    if not is_type_stated and len(distinct_values) <= MAX_LEVELS:
        data_values = {f"{value:g}" for value in distinct_values + 0} - set(spec.missing_codes or ())
        spec = replace(spec, type="yes_no") if data_values == {"0", "1"} else spec
    return replace(spec, blank=spec.blank or MISSING)


def _list_levels(cells: pl.Series, spec: ColumnSpec, lexicon: Lexicon) -> tuple[str, ...]:
    """Return the values of a several-values or ordered column: numbers by size, then text alphabetically."""
    counts: Counter[str] = Counter()
    for text, count in (
        recode_cells(cells, spec, lexicon).drop_nulls().rename("text").value_counts().iter_rows()
    ):
        counts.update(dict.fromkeys(split_values(text) if spec.type == "several" else [text], count))
    # A rare word in a list may be a remark or a name, which must not become the name of a model's input.
    values = [
        value
        for value, count in counts.items()
        if spec.type == "ordered" or count >= MIN_LEVEL_ROWS or value.isdecimal()
    ]
    return tuple(
        sorted(
            values, key=lambda text: (float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else np.inf, text)
        )
    )
