"""Confidence intervals from influence functions.

Every statistic carries the influence of each row: the derivative of the statistic with respect to that
row's weight. Influences are averaged over repeats and subtracted between methods in the same way as the
statistics, and `Observations.compute_variance` applies the design to them. Without a design, rows are
clustered by patient: for the AUROC this is DeLong's method in Obuchowski's clustered form, and for a
regression it is the sandwich estimator.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cervirisk.cohort.observations import Observations

Z_95 = 1.959963984540054
"""The 97.5th percentile of the standard normal distribution."""
_BOUNDARY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class IntervalEstimate:
    """A point estimate and its 95% confidence interval. All fields are None if the metric is undefined."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Statistic:
    """The value of a metric for one set of predictions, and the influence of each row on it."""

    value: float
    influence: np.ndarray
    """The derivative of `value` with respect to each of `Observations.masses`."""
    sample_size: float | None = None
    """For a proportion, the count that limits its precision. None for an unbounded metric."""

    def __sub__(self, other: Statistic) -> Statistic:
        return Statistic(self.value - other.value, self.influence - other.influence)

    def compute_interval(self, observations: Observations | None = None) -> IntervalEstimate:
        """Return the 95% interval under the design. Without `observations`, rows are independent."""
        if not np.isfinite(self.value):
            return IntervalEstimate(None, None, None)
        if observations is None:
            variance = float(self.influence @ self.influence)
        else:
            variance = observations.compute_variance(self.influence)
        value, critical_value = float(self.value), get_critical_value(observations)
        if self.sample_size is not None:
            return _compute_wilson_interval(value, variance, self.sample_size, critical_value)
        margin = critical_value * variance**0.5
        return IntervalEstimate(value, value - margin, value + margin)


def get_critical_value(observations: Observations | None) -> float:
    """Return the 97.5th percentile of Student's t for a design with sampling units, and `Z_95` otherwise."""
    estimator = observations.variance_estimator if observations else None
    if estimator is None or estimator.degrees_of_freedom is None:
        return Z_95
    from scipy.special import stdtrit  # Imported lazily, because `check` needs this module but not SciPy.

    return float(stdtrit(estimator.degrees_of_freedom, 0.975))


def _compute_wilson_interval(
    proportion: float, variance: float, sample_size: float, critical_value: float
) -> IntervalEstimate:
    """Return Wilson's interval, which stays within [0, 1] and has a positive width at both bounds."""
    if _BOUNDARY_TOLERANCE < proportion < 1 - _BOUNDARY_TOLERANCE:
        # z² / n, where n is the effective sample size that `variance` implies.
        correction = critical_value**2 * variance / (proportion * (1 - proportion))
    else:
        correction = critical_value**2 / sample_size
    margin = max(correction * proportion * (1 - proportion) + correction**2 / 4, 0) ** 0.5
    center = proportion + correction / 2
    low = (center - margin) / (1 + correction)
    high = (center + margin) / (1 + correction)
    return IntervalEstimate(proportion, min(max(low, 0.0), proportion), max(min(high, 1.0), proportion))


def create_undefined_statistic(observations: Observations) -> Statistic:
    """Return a statistic whose value is NaN and on which no row has any influence."""
    return Statistic(np.nan, np.zeros(observations.masses.shape))


def compute_ratio(observations: Observations, numerator: np.ndarray, denominator: np.ndarray) -> Statistic:
    """Return the ratio of two weighted sums as a proportion; undefined if the denominator sums to 0.

    An argument that depends on the outcome must be an expression in `observations.events`.
    """
    total = observations.compute_sum(denominator)
    if not total:
        return create_undefined_statistic(observations)
    ratio = observations.compute_sum(numerator) / total
    influence = np.broadcast_to((numerator - ratio * denominator) / total, observations.masses.shape)
    return Statistic(ratio, influence, observations.compute_effective_count(denominator))


def compute_observed_risk(observations: Observations, mask: np.ndarray | None = None) -> Statistic:
    """Return the event rate under the design, in the rows of `mask` or in all rows."""
    mask = np.ones(observations.row_count) if mask is None else mask
    return compute_ratio(observations, observations.events * mask, mask)


def compute_mean_statistic(observations: Observations, values: np.ndarray) -> Statistic:
    """Return the mean of `values` as an unbounded statistic."""
    return replace(compute_ratio(observations, values, np.ones(observations.row_count)), sample_size=None)


def average_statistics(repeats: Sequence[Statistic]) -> Statistic:
    """Average a statistic over cross-validation repeats, which reduce noise but not the sampling error."""
    value = float(np.mean([statistic.value for statistic in repeats]))
    influence = np.mean([statistic.influence for statistic in repeats], axis=0)
    return Statistic(value, influence, repeats[0].sample_size)
