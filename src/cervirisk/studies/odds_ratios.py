"""Crude and adjusted odds ratios from ordinary logistic regression, with intervals that follow the design."""

from dataclasses import dataclass
from math import floor, log10

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import find_suppressed_groups
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.metrics.regression import LogisticFit, fit_logistic_regression
from cervirisk.studies.referrals import UNDEFINED_ESTIMATE, exponentiate_interval
from cervirisk.tables.levels import get_common_levels

MAX_ADJUSTED_PARAMETERS = 150
_MIN_UNIT_SD, _MAX_UNIT_SD = 0.3, 50.0
_MISSING = object()


@dataclass(frozen=True)
class OddsRatio:
    """One contrast of one input. The field names are keys of results.json."""

    input: str
    level: str | None
    reference: str | None
    """With `level`, None for a number."""
    unit: float | None
    """For a number, the increase to which the odds ratios refer."""
    crude: IntervalEstimate
    adjusted: IntervalEstimate
    """Adjusted for all other inputs. Undefined if they determine this one, or there are too few events."""
    suppressed: bool


@dataclass(frozen=True)
class _Contrast:
    level: str | None
    reference: str | None
    unit: float | None
    column_index: int | None
    """The index of its term in `_InputTerms.design`, or None if it is suppressed."""
    multiplier: float = 1.0


@dataclass(frozen=True, eq=False)
class _InputTerms:
    """The regression terms of one input. Row i has the terms `design[codes[i]]`."""

    name: str
    design: np.ndarray
    codes: np.ndarray
    contrasts: list[_Contrast]


def compute_odds_ratios(cohort: Cohort) -> list[OddsRatio]:
    """Return the odds ratios of each input of a checked `cohort`. A blank has its own term in each regression."""
    observations = cohort.observations
    inputs = [_build_terms(cohort, column) for column in cohort.table if column.drop_nulls().n_unique() > 1]
    offsets = np.cumsum([1, *(terms.design.shape[1] for terms in inputs)])
    adjusted_fit = None
    if offsets[-1] <= min(observations.event_count, observations.non_event_count, MAX_ADJUSTED_PARAMETERS):
        design = np.ones((observations.row_count, offsets[-1]), order="F")
        for terms, start in zip(inputs, offsets, strict=False):
            for index, values in enumerate(terms.design.T):
                design[:, start + index] = values[terms.codes]
        adjusted_fit = fit_logistic_regression(observations, design)
    odds_ratios = []
    for terms, start in zip(inputs, offsets, strict=False):
        crude_design = np.column_stack([np.ones(len(terms.design)), terms.design])
        crude_fit = fit_logistic_regression(observations, crude_design, terms.codes)
        odds_ratios += [
            OddsRatio(
                input=terms.name,
                level=contrast.level,
                reference=contrast.reference,
                unit=contrast.unit,
                crude=_estimate_odds_ratio(crude_fit, 1, contrast),
                adjusted=_estimate_odds_ratio(adjusted_fit, start, contrast),
                suppressed=contrast.column_index is None,
            )
            for contrast in terms.contrasts
        ]
    return odds_ratios


def _estimate_odds_ratio(fit: LogisticFit | None, offset: int, contrast: _Contrast) -> IntervalEstimate:
    if fit is None or contrast.column_index is None:
        return UNDEFINED_ESTIMATE
    selector = np.arange(len(fit.coefficients)) == offset + contrast.column_index
    estimate = fit.compute_contrast(selector.astype(float)).compute_interval(fit.observations)
    bounds = (estimate.value, estimate.low, estimate.high)
    return exponentiate_interval(
        IntervalEstimate(*(None if bound is None else bound * contrast.multiplier for bound in bounds))
    )


def _build_terms(cohort: Cohort, column: pl.Series) -> _InputTerms:
    if not column.dtype.is_numeric():
        levels = get_common_levels(column)
        masks = {level: (column == level).fill_null(False).to_numpy() for level in levels}
        reference = cohort.mapping.get_references().get(column.name)
        weights = cohort.observations.row_weights
        is_ordered = isinstance(column.dtype, pl.Enum)
        order = levels if is_ordered else sorted(levels, key=lambda level: -weights @ masks[level])
        return _build_level_terms(cohort, column, masks, [reference] if reference in masks else order)
    values = column.drop_nulls().unique().sort()
    if len(values) > 2:
        return _build_number_terms(column)
    labels = ["no", "yes"] if values.to_list() == [0, 1] else [f"{value:g}" for value in values]
    masks = {
        label: (column == value).fill_null(False).to_numpy()
        for label, value in zip(labels, values, strict=True)
    }
    return _build_level_terms(cohort, column, masks, labels[:1])


def _build_level_terms(
    cohort: Cohort, column: pl.Series, masks: dict[str, np.ndarray], reference_candidates: list[str]
) -> _InputTerms:
    """Compare each level with the first of `reference_candidates` that may be published."""
    masks = {level: mask for level, mask in masks.items() if mask.any()}
    is_missing = column.is_null().to_numpy()
    suppressed = _find_suppressed_levels(cohort.observations, masks, is_missing)
    candidates = [level for level in reference_candidates if level in masks]
    reference = next((level for level in (*candidates, *masks) if level not in suppressed), None)
    if len(reference_candidates) == 1 or reference is None:
        reference = next(iter(candidates), None)
    compared = [level for level in masks if level != reference]
    # Code 0 is the reference. Then come the other levels, the rare levels and the blanks.
    codes = np.full(len(column), len(compared) + 1)
    for code, level in enumerate([reference, *compared] if reference else ()):
        codes[masks[level]] = code
    codes[is_missing] = len(compared) + 2
    used_codes = np.flatnonzero(np.bincount(codes))
    design = np.eye(len(compared) + 3)[:, used_codes[1:]]
    contrasts = [
        _Contrast(
            cohort.get_level_spelling(column.name, level),
            cohort.get_level_spelling(column.name, reference),
            None,
            None if suppressed & {level, reference} else index,
        )
        for index, level in enumerate(compared)
        if reference
    ]
    return _InputTerms(column.name, design, codes, contrasts)


def _find_suppressed_levels(
    observations: Observations, masks: dict[str, np.ndarray], is_missing: np.ndarray
) -> frozenset[object]:
    groups: dict[object, np.ndarray] = {**masks, _MISSING: is_missing}  # type: ignore[dict-item]
    return find_suppressed_groups(observations, groups, missing_key=_MISSING).outcomes


def _build_number_terms(column: pl.Series) -> _InputTerms:
    distinct_values = column.drop_nulls().unique().sort().to_numpy()
    codes = np.searchsorted(distinct_values, column.to_numpy())  # NaN sorts last.
    values = column.drop_nulls().to_numpy()
    sd = float(values.std())
    design = np.append((distinct_values - values.mean()) / sd, 0)[:, None]
    if column.null_count():
        design = np.column_stack([design, np.arange(len(design)) == len(distinct_values)])
    is_whole = not (distinct_values % 1).any()
    unit = 10.0 ** floor(log10(sd)) if sd > _MAX_UNIT_SD or (sd < _MIN_UNIT_SD and not is_whole) else 1.0
    return _InputTerms(column.name, design, codes, [_Contrast(None, None, unit, 0, unit / sd)])
