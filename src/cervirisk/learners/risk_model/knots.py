"""Selection of the terms of one input, and of their knots."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cervirisk.learners.risk_model.sample import Sample
from cervirisk.learners.risk_model.terms import Term, TermKind, evaluate_ramps
from cervirisk.model.explain import UNKNOWN_LEVEL
from cervirisk.tables.levels import MIN_LEVEL_ROWS

_TAIL_FRACTION = 0.005
_MIN_TIE_COUNT = 10
_MIN_TIE_FRACTION = 0.01
_MIN_TIE_RATIO = 4
"""How many times as frequent as each of its neighbours an extreme value must be to get a step."""
_TIE_NEIGHBOUR_COUNT = 3
_MAX_SCALE_VALUES = 15
_STEP_WIDTH = 0.01
"""The width of a step's ramp, as a fraction of the distance from the tied value to the next one."""


@dataclass(frozen=True)
class InputSpec:
    """What is known about an input column before its values are read."""

    column: int
    kind: TermKind
    """`NUMBER`, `CATEGORY` or `ORDERED_CATEGORY`."""
    direction: int = 0
    level_count: int = 0
    is_item: bool = False
    """Whether the input is a questionnaire item, whose missing values must not lower a risk."""
    is_follow_up: bool = False
    """Whether another input is the yes/no question that distinguishes this input's zeros."""


class _Distribution(NamedTuple):
    """The sorted distinct values of a column, with the patient count and the total weight of each."""

    values: np.ndarray
    counts: np.ndarray
    weights: np.ndarray


def fit_terms(spec: InputSpec, sample: Sample, max_ramps: int) -> list[Term]:
    """Return the terms of one input. They depend on its values only, never on the outcome."""
    values = sample.answers[:, spec.column]
    if spec.kind is TermKind.CATEGORY and (is_unlisted := values == UNKNOWN_LEVEL).any():
        values = np.where(is_unlisted, spec.level_count, values)
        spec = replace(spec, kind=TermKind.POOLED_CATEGORY, level_count=spec.level_count + 1)
    distribution = _tabulate_values(values, sample)
    recorded_count = distribution.counts.sum()
    # With so few values, the knots would disclose individual patients' data.
    if recorded_count < min(MIN_LEVEL_ROWS, sample.counts.sum()):
        return []
    blank_count = sample.counts @ np.isnan(values)
    if spec.kind is TermKind.NUMBER and distribution.values.tolist() == [1]:
        # An item that nearly everyone answered with a yes was skipped by the others, not left unticked.
        is_tick_box = blank_count >= (recorded_count if spec.is_item else MIN_LEVEL_ROWS)
        if is_tick_box:
            return [_create_indicator_term(spec, TermKind.TICK_BOX, sample.compute_mean(values == 1))]
    terms = _fit_value_terms(spec, distribution, max_ramps) if len(distribution.values) > 1 else []
    if blank_count >= MIN_LEVEL_ROWS and not spec.is_item:
        blank_rate = sample.compute_mean(np.isnan(values))
        terms.append(_create_indicator_term(replace(spec, direction=0), TermKind.BLANK, blank_rate))
    return terms


def create_skip_term(spec: InputSpec, skip_rate: float) -> Term:
    """Return a term that is 0 for an answered item, and can only raise the risk of a skipped one."""
    term = _create_indicator_term(replace(spec, direction=1), TermKind.BLANK, skip_rate)
    return replace(term, means=np.zeros(1))


def _tabulate_values(values: np.ndarray, sample: Sample) -> _Distribution:
    is_recorded = np.isfinite(values)
    distinct_values, row_counts = np.unique(values[is_recorded], return_counts=True)
    # Locating a row's value is slower than sorting, so it is done only for the rows that need it.
    rows = np.flatnonzero(is_recorded & sample.is_weighted)
    indices = distinct_values.searchsorted(values[rows])
    counts, weights = (
        row_counts + np.bincount(indices, row_totals[rows] - 1, len(row_counts))
        for row_totals in (sample.counts, sample.weights)
    )
    return _Distribution(distinct_values, counts, weights)


def _fit_value_terms(spec: InputSpec, distribution: _Distribution, max_ramps: int) -> list[Term]:
    values, counts, _ = distribution
    if spec.kind is not TermKind.NUMBER:
        return [_create_term(spec, spec.kind, np.arange(spec.level_count, dtype=float), distribution)]
    steps = []
    start, stop = 0, len(values)
    if not spec.is_follow_up and _starts_with_ties(values, counts):
        start += 1
        steps.append([values[0], values[0] + _STEP_WIDTH * (values[1] - values[0])])
    if _starts_with_ties(values[::-1], counts[::-1]):
        stop -= 1
        steps.append([values[-1] - _STEP_WIDTH * (values[-1] - values[-2]), values[-1]])
    knots = values[start:stop][_select_knot_indices(counts[start:stop], max_ramps)]
    # A step narrower than the floating-point resolution cannot be represented.
    step_terms = [
        _create_term(spec, TermKind.STEP, np.array(step), distribution) for step in steps if step[0] < step[1]
    ]
    return [_create_term(spec, TermKind.NUMBER, knots, distribution), *step_terms]


def _starts_with_ties(values: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the first value is far more frequent than its neighbours, as a detection limit is."""
    if len(counts) <= _TIE_NEIGHBOUR_COUNT:
        return False
    gaps = np.abs(np.diff(values[: _MAX_SCALE_VALUES + 1]))
    # The end of a short rating scale continues its trend, and is close to a knot in any case.
    if len(values) <= _MAX_SCALE_VALUES and gaps[0] <= gaps[1:].max():
        return False
    neighbour_count = counts[1 : 1 + _TIE_NEIGHBOUR_COUNT].max()
    return counts[0] >= max(
        _MIN_TIE_COUNT, _MIN_TIE_FRACTION * counts.sum(), _MIN_TIE_RATIO * neighbour_count
    )


def _select_knot_indices(counts: np.ndarray, ramp_count: int) -> np.ndarray:
    if len(counts) <= ramp_count + 1:
        return np.arange(len(counts))
    cumulative_frequencies = np.cumsum(counts) / counts.sum()
    # Quantiles are taken above the minimum, which may be most of the values (0 years of smoking).
    minimum_frequency = cumulative_frequencies[0]
    quantiles = np.append(np.arange(1, ramp_count) / ramp_count, 1 - _TAIL_FRACTION)
    probabilities = np.append(_TAIL_FRACTION, minimum_frequency + (1 - minimum_frequency) * quantiles)
    last_index = len(counts) - 1
    # The tolerance makes an exact tie between a quantile and a frequency independent of rounding.
    indices = np.unique(np.searchsorted(cumulative_frequencies, probabilities - 1e-12).clip(0, last_index))
    return indices if len(indices) > 1 else np.array([0, last_index])


def _create_indicator_term(spec: InputSpec, kind: TermKind, rate: float) -> Term:
    values, frequencies = np.array([0.0, 1.0]), np.array([1 - rate, rate])
    return _create_term(spec, kind, values, _Distribution(values, frequencies, frequencies))


def _create_term(spec: InputSpec, kind: TermKind, knots: np.ndarray, distribution: _Distribution) -> Term:
    frequencies = distribution.weights / distribution.weights.sum()
    ramps = evaluate_ramps(distribution.values, knots)
    means = frequencies @ ramps
    ramps -= means
    covariance = ramps.T @ (ramps * frequencies[:, None])
    ranks = np.interp(knots, distribution.values, np.cumsum(frequencies) - frequencies / 2)
    return Term(spec.column, kind, knots, spec.direction, means, covariance, ranks)
