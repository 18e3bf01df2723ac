"""One piecewise-linear function of one input, and its prior.

A term is a sum of ramps, each of which rises from 0 to 1 between two adjacent knots. It is therefore
piecewise linear, constant outside the training range, and monotonic if no ramp has a negative coefficient.
The levels of a categorical input are numbered, and its ramps are the steps between consecutive levels.
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from cervirisk.model.explain import MASKED_VALUE, UNKNOWN_LEVEL

PRIOR_MEAN_Z = 1.645
"""The prior mean of an effect with a known direction, in prior standard deviations."""
# Effects are scaled per standard deviation of the input. These floors on the input's variance prevent
# a rare value, such as three positive answers, from being scaled into a very large effect.
_PRIOR_VARIANCE_FLOOR = 0.01
_PRIOR_MEAN_VARIANCE_FLOOR = 0.06
_LEVEL_VARIANCE_FLOOR = 0.03
# Most blanks and ties mean nothing. Those that do are selected, and get a prior scale of their own.
_AUXILIARY_PRIOR_VARIANCE = 0.25


class TermKind(Enum):
    """What a term represents. One input may have several terms."""

    NUMBER = auto()
    CATEGORY = auto()
    POOLED_CATEGORY = auto()
    """A category whose last knot stands for all levels that are too rare to be listed."""
    ORDERED_CATEGORY = auto()
    STEP = auto()
    """The difference between a mass of ties at one end of a number's range and all other values."""
    BLANK = auto()
    """The difference between a missing value and a recorded one."""
    TICK_BOX = auto()
    """An input that is 1 or missing, in which a missing value is 0."""


@dataclass(frozen=True)
class ShapeMixture:
    """The weights of four shapes in the prior covariance of a numeric input's effect."""

    linear: float
    """Linear in the input."""
    rank_linear: float
    """Linear in the input's rank."""
    rank_quadratic: float
    """Quadratic in the input's rank."""
    random_walk: float
    """Independent ramps, which allow any shape."""


@dataclass(frozen=True, eq=False)
class Term:
    """The ramps of one function of one input column."""

    column: int
    kind: TermKind
    knots: np.ndarray
    direction: int
    means: np.ndarray
    """The mean of each ramp over the non-missing training values."""
    covariance: np.ndarray
    """The covariance of the ramps over the same values."""
    ranks: np.ndarray
    """The fraction of training values below each knot; ties count as 1/2."""

    @property
    def ramp_count(self) -> int:
        return len(self.means)

    @property
    def has_blank_effect(self) -> bool:
        """Whether the term distinguishes a missing value from `MASKED_VALUE` or from `UNKNOWN_LEVEL`."""
        return self.kind in (TermKind.BLANK, TermKind.TICK_BOX, TermKind.POOLED_CATEGORY)

    @property
    def is_auxiliary(self) -> bool:
        return self.kind in (TermKind.BLANK, TermKind.STEP)

    @cached_property
    def design_at_knots(self) -> np.ndarray:
        """This term's columns of the design matrix, with one row per knot."""
        return (evaluate_ramps(self.knots, self.knots) - self.means) * (self.direction or 1)

    def _transform_values(self, values: np.ndarray) -> np.ndarray:
        """Return the argument of the ramps. Where it is not finite, the term has its mean effect of 0."""
        if self.kind is TermKind.BLANK:
            return np.where(values == MASKED_VALUE, np.nan, np.isnan(values))
        if self.kind is TermKind.TICK_BOX:
            return np.where(np.isnan(values), 0, values)
        if self.kind is TermKind.POOLED_CATEGORY:
            return np.where(values == UNKNOWN_LEVEL, self.knots[-1], values)
        return values

    def build_design(self, values: np.ndarray) -> np.ndarray:
        """Return the centered ramps at the input's `values`, negated if the direction is -1."""
        values = self._transform_values(values)
        design = evaluate_ramps(values, self.knots) - self.means
        design[~np.isfinite(values)] = 0
        return -design if self.direction < 0 else design

    def compute_effect(self, values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return `build_design(values) @ coefficients` without building the matrix."""
        values = self._transform_values(values)
        knot_effects = self.design_at_knots @ coefficients
        if len(knot_effects) > 2 or self.kind is TermKind.STEP:
            effect = np.interp(values, self.knots, knot_effects)
        else:
            # Equivalent to np.interp for one ramp, and several times faster.
            slope = (knot_effects[1] - knot_effects[0]) / (self.knots[1] - self.knots[0])
            effect = values.clip(*self.knots)
            effect *= slope
            effect += knot_effects[0] - slope * self.knots[0]
        effect[~np.isfinite(values)] = 0
        return effect

    def compute_effect_sd(self, coefficients: np.ndarray) -> float:
        """Return the standard deviation of the effect over the training rows."""
        return float(np.sqrt(max(coefficients @ self.covariance @ coefficients, 0)))

    def compute_prior_mean(self) -> np.ndarray:
        """Return the prior mean of the coefficients: 0, or enough to give a known direction 95% probability."""
        if not self.direction or self.is_auxiliary:
            return np.zeros(self.ramp_count)
        line = np.diff(self.knots) / (self.knots[-1] - self.knots[0])
        line_sd = np.sqrt(line @ self.covariance @ line + _PRIOR_MEAN_VARIANCE_FLOOR)
        return PRIOR_MEAN_Z * line / line_sd

    def compute_prior_covariance(self, mixture: ShapeMixture) -> np.ndarray:
        """Return the prior covariance of the coefficients, as a mixture of shapes with unit effect variance."""
        if self.ramp_count == 1:
            variance = _AUXILIARY_PRIOR_VARIANCE if self.is_auxiliary else 1
            return variance / (self.covariance + _PRIOR_VARIANCE_FLOOR)
        if self.kind in (TermKind.CATEGORY, TermKind.POOLED_CATEGORY):
            return self._level_shape * np.sqrt(self.ramp_count)
        if self.kind is TermKind.ORDERED_CATEGORY:
            return self._ordered_level_shape
        linear, rank_linear, rank_quadratic, random_walk = self._number_shapes
        return (
            mixture.linear * linear
            + mixture.rank_linear * rank_linear
            + mixture.rank_quadratic * rank_quadratic
            + mixture.random_walk * random_walk
        )

    @cached_property
    def _level_shape(self) -> np.ndarray:
        """Independent level effects, which shrink a rare level toward the mean of the levels."""
        differences = np.diff(np.eye(len(self.knots)), axis=0)
        frequencies = -np.diff(np.r_[1, self.means, 0])
        level_variances = frequencies * (1 - frequencies) + _LEVEL_VARIANCE_FLOOR
        return self._normalize_shape(differences / level_variances @ differences.T)

    @cached_property
    def _ordered_level_shape(self) -> np.ndarray:
        """A trend and a random walk over the levels, which shrink a rare level toward its neighbours."""
        trend, random_walk = np.ones((self.ramp_count, self.ramp_count)), np.eye(self.ramp_count)
        return (self._normalize_shape(trend) + self._normalize_shape(random_walk)) / 2

    @cached_property
    def _number_shapes(self) -> list[np.ndarray]:
        trends = (np.diff(self.knots) / np.ptp(self.knots), *self.compute_rank_trends())
        shapes = [*(np.outer(trend, trend) for trend in trends), np.diag(trends[1])]
        return [self._normalize_shape(shape) for shape in shapes]

    def compute_rank_trends(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients of a linear and of a quadratic trend in the input's rank."""
        return np.diff(self.ranks), np.diff((self.ranks - 0.5) ** 2)

    def _normalize_shape(self, shape: np.ndarray) -> np.ndarray:
        """Scale a covariance matrix so that the effect it describes has unit variance."""
        return shape / (np.sum(shape * self.covariance) + _PRIOR_VARIANCE_FLOOR * shape.sum())


def evaluate_ramps(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the value of each ramp, with shape (values, knots - 1)."""
    return ((values[:, None] - knots[:-1]) / (knots[1:] - knots[:-1])).clip(0, 1)
