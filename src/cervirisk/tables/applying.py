"""Application of a `ColumnSpec` to the cells of a column."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cervirisk.tables.dates import parse_dates
from cervirisk.tables.lexicon import EMPTY_LEXICON, Lexicon
from cervirisk.tables.mapping import MISSING, ColumnSpec
from cervirisk.tables.numbers import ParsedNumbers, parse_numbers
from cervirisk.tables.spellings import get_limit_patterns
from cervirisk.tables.text import SpellingSampler, fold_text, normalize_text, transform_spellings
from cervirisk.tables.value_lists import split_values

_NO_INDICES = np.empty(0, dtype=int)
_INTEGER_SUFFIX_PATTERN = r"^(-?\d+)[.,]0{1,2}$"


@dataclass(frozen=True)
class ParsedColumn:
    """A column after its spec is applied."""

    columns: list[pl.Series]
    """One series for each of the spec's `output_names`. An invalid cell is null."""
    invalid_indices: np.ndarray
    rows_by_missing_code: dict[str, np.ndarray] = field(default_factory=dict)
    """The indices of the cells that hold each of the spec's `missing_codes`."""


def get_cell_keys(cells: pl.Series) -> pl.Series:
    """Return the text by which `cells` are matched with labels and codes: "1", "1.0" and " 1" have one key."""
    return transform_spellings(
        cells, lambda distinct: fold_text(distinct).str.replace(_INTEGER_SUFFIX_PATTERN, "$1")
    )


def _get_keys(texts: list[str]) -> list[str]:
    return get_cell_keys(pl.Series(texts, dtype=pl.String)).to_list() if texts else []


def apply_labels(cells: pl.Series, spec: ColumnSpec) -> pl.Series:
    """Replace the labelled and the empty `cells` by their meanings. Without either, return `cells` itself."""
    meanings = dict(zip(_get_keys(list(spec.labels or {})), (spec.labels or {}).values(), strict=True))
    if spec.blank is not None and spec.blank.lower() != MISSING:
        meanings[""] = spec.blank
    if not meanings:
        return cells
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    return get_cell_keys(cells).fill_null("").replace_strict(meanings, default=cells.cast(pl.String))


def recode_cells(cells: pl.Series, spec: ColumnSpec, lexicon: Lexicon = EMPTY_LEXICON) -> pl.Series:
    """Return `cells` as normalized text, with the labels, blank, missing-value codes and `lexicon` applied."""
    text = normalize_text(apply_labels(cells, spec))
    if spec.missing_codes:
        text = text.set(
            get_cell_keys(cells).is_in(_get_keys(list(spec.missing_codes))).fill_null(False), None
        )
    if spec.type == "text":
        return text
    if spec.type in ("category", "ordered", "several"):
        text = transform_spellings(text, lambda distinct: distinct.str.replace(_INTEGER_SUFFIX_PATTERN, "$1"))
    translations = {
        spelling: lexicon.translate_cell(spelling, spec) for spelling in text.drop_nulls().unique()
    }
    changes = {old: None if new == MISSING else new for old, new in translations.items() if new != old}
    return text.replace(changes) if changes else text


def parse_column(
    cells: pl.Series,
    spec: ColumnSpec,
    decimal_mark: str | None,
    lexicon: Lexicon = EMPTY_LEXICON,
    spelling_sampler: SpellingSampler | None = None,
) -> ParsedColumn:
    """Parse `cells` as `spec.type`: Float64 for numbers and yes/no, Enum if ordered, Date, or String."""
    if spec.type in ("number", "yes_no"):
        numbers = parse_spec_numbers(cells, spec, decimal_mark, lexicon, spelling_sampler)
        rows_by_code = clear_missing_codes(numbers.values, spec)
        series = pl.Series(spec.name, numbers.values, nan_to_null=True)
        return ParsedColumn([series], numbers.invalid_indices, rows_by_code)
    text = recode_cells(cells, spec, lexicon).rename(spec.name)
    rows_by_code = {}
    if spec.missing_codes:
        keys = get_cell_keys(cells)
        for code in _get_keys(list(spec.missing_codes)):
            rows_by_code[code] = (keys == code).arg_true().to_numpy()
    if spec.type == "several":
        indicators = _build_indicators(text, spec)
        # A cell with only unknown values must not be read as having none.
        has_values = text.is_in(
            [spelling for spelling in text.drop_nulls().unique() if split_values(spelling)]
        )
        is_unknown = (has_values & (sum(indicators, start=pl.zeros(len(text), eager=True)) == 0)).fill_null(
            False
        )
        indicators = [indicator.set(is_unknown, None) for indicator in indicators]
        return ParsedColumn(indicators, is_unknown.arg_true().to_numpy(), rows_by_code)
    if spec.type == "ordered":
        levels = recode_cells(pl.Series(spec.levels or (), dtype=pl.String), ColumnSpec("", type="category"))
        parsed = text.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)), strict=False)
    elif spec.type == "date":
        parsed = parse_dates(text, spec.date_order)
    else:
        return ParsedColumn([text], _NO_INDICES, rows_by_code)
    return ParsedColumn([parsed], (parsed.is_null() & text.is_not_null()).arg_true().to_numpy(), rows_by_code)


def parse_spec_numbers(
    cells: pl.Series,
    spec: ColumnSpec,
    decimal_mark: str | None,
    lexicon: Lexicon = EMPTY_LEXICON,
    spelling_sampler: SpellingSampler | None = None,
) -> ParsedNumbers:
    """Parse `cells` as numbers, with the labels, blank and limits of `spec`. Numeric codes are not cleared."""
    cells = apply_labels(cells, spec)
    numbers = parse_numbers(cells, decimal_mark, spelling_sampler)
    if not len(numbers.invalid_indices):
        return numbers
    text = fold_text(cells.gather(numbers.invalid_indices))
    missing_keys = _get_keys(list(spec.missing_codes or ()))
    translations = {
        spelling: MISSING if spelling in missing_keys else _translate_number(spelling, spec, lexicon)
        for spelling in text.unique()
    }
    translated = parse_numbers(text.replace(translations), None if decimal_mark is None else ".")
    is_unchanged = text.is_in([old for old, new in translations.items() if old == new]).to_numpy()
    numbers.values[numbers.invalid_indices] = np.where(is_unchanged, np.nan, translated.values)
    is_unchanged = is_unchanged | np.isin(np.arange(len(text)), translated.invalid_indices)
    return ParsedNumbers(numbers.values, numbers.invalid_indices[is_unchanged])


def _translate_number(spelling: str, spec: ColumnSpec, lexicon: Lexicon) -> str:
    # Every cell beyond a limit gets one value outside the measured range, for which a model fits a step.
    below_pattern, above_pattern = get_limit_patterns(spec.name)
    if spec.lower_limit is not None and re.fullmatch(below_pattern, spelling):
        return f"{spec.lower_limit - (abs(spec.lower_limit) / 2 or 1):e}"
    if spec.upper_limit is not None and re.fullmatch(above_pattern, spelling):
        return f"{spec.upper_limit + (abs(spec.upper_limit) / 100 or 1):e}"
    return lexicon.translate_cell(spelling, spec)


def clear_missing_codes(values: np.ndarray, spec: ColumnSpec) -> dict[str, np.ndarray]:
    """Set the spec's missing-value codes to NaN in place, and return the indices of each one that occurs."""
    rows_by_code = {}
    for code, value in spec.numeric_missing_codes.items():
        if len(indices := np.flatnonzero(values == value)):
            rows_by_code[code] = indices
            values[indices] = np.nan
    return rows_by_code


def _build_indicators(text: pl.Series, spec: ColumnSpec) -> list[pl.Series]:
    """Return a 0/1 series for each level of a several-values column."""
    values_by_spelling = {spelling: split_values(spelling) for spelling in text.drop_nulls().unique()}
    return [
        text.is_in([spelling for spelling, values in values_by_spelling.items() if key in values])
        .cast(pl.Float64)
        .rename(name)
        for key, name in zip(_get_keys(list(spec.levels or ())), spec.output_names, strict=True)
    ]
