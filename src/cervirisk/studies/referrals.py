"""The consequences of referring a set of patients, by a rule or at a risk threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import exp, log
from numbers import Real

import numpy as np

from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import (
    MIN_PATIENT_COUNT,
    count_patients,
    is_referral_publishable,
    list_differences,
)
from cervirisk.errors import InputError
from cervirisk.metrics.decisions import compute_threshold_metrics
from cervirisk.metrics.intervals import IntervalEstimate, Statistic, average_statistics

UNDEFINED_ESTIMATE = IntervalEstimate(None, None, None)
MAX_THRESHOLDS = 20

type Estimates = dict[str, IntervalEstimate]


@dataclass(frozen=True)
class ReferralResult:
    """The figures of one way to refer patients."""

    metrics: Estimates
    """The figures that may be shared. Those that would describe a small group are undefined."""
    unsuppressed_metrics: Estimates = field(repr=False)
    is_suppressed: bool


def parse_thresholds(thresholds: Iterable[float] | float) -> tuple[float, ...]:
    """Return the distinct `thresholds` in ascending order, or raise `InputError`."""
    values = (
        list(thresholds)
        if isinstance(thresholds, Iterable) and not isinstance(thresholds, str)
        else [thresholds]
    )
    for value in values:
        if not (isinstance(value, Real) and 0 < float(value) < 1):
            raise InputError(f"A threshold must be a risk between 0 and 1, as in 0.04 or 4%; got {value!r}.")
    if len(values) > MAX_THRESHOLDS:
        raise InputError(f"At most {MAX_THRESHOLDS} thresholds may be given; got {len(values)}.")
    # Rounding makes 0.7% equal to a risk of 0.007, which 0.7 / 100 is not.
    return tuple(sorted({round(float(value), 12) for value in values}))


def compute_referral_statistics(
    observations: Observations, risk: np.ndarray, threshold: float
) -> dict[str, Statistic]:
    """Return the threshold metrics, with the referrals for each case and the risk of those not referred."""
    statistics = compute_threshold_metrics(observations, risk, threshold)
    ppv, npv = statistics["ppv"], statistics["npv"]
    referrals_per_case = 1 / ppv.value if ppv.value > 0 else np.nan
    return statistics | {
        "referrals_per_case": Statistic(referrals_per_case, -ppv.influence * referrals_per_case**2),
        "risk_if_negative": Statistic(1 - npv.value, -npv.influence, npv.sample_size),
    }


def summarize_referrals(
    observations: Observations, statistics: Sequence[dict[str, Statistic]], masks: Sequence[np.ndarray]
) -> list[ReferralResult]:
    """Compute the intervals of each of `statistics`, and suppress them if its mask of referred rows is unsafe."""
    results = []
    published_masks: list[np.ndarray] = []
    for by_name, mask in zip(statistics, masks, strict=True):
        exact = {name: statistic.compute_interval(observations) for name, statistic in by_name.items()}
        exact["referrals_per_case"] = _invert_interval(exact["ppv"])
        # Two nearly equal sets could be subtracted from each other.
        has_safe_size = all(
            not 0 < count_patients(observations, rows) < MIN_PATIENT_COUNT
            for rows in (mask, ~mask, *list_differences(mask, published_masks))
        )
        if has_safe_size and is_referral_publishable(observations, mask, published_masks):
            published_masks.append(mask)
            results.append(ReferralResult(exact, exact, is_suppressed=False))
        else:
            shared = dict.fromkeys(exact, UNDEFINED_ESTIMATE)
            shared["referred"] = exact["referred"] if has_safe_size else UNDEFINED_ESTIMATE
            results.append(ReferralResult(shared, exact, is_suppressed=True))
    return results


def evaluate_thresholds(
    observations: Observations, risks: np.ndarray, thresholds: Sequence[float]
) -> dict[float, ReferralResult]:
    """Evaluate referral at or above each of `thresholds`. `risks` has shape (repeats, rows)."""
    statistics = []
    for threshold in thresholds:
        repeats = [compute_referral_statistics(observations, risk, threshold) for risk in risks]
        statistics.append(
            {name: average_statistics([repeat[name] for repeat in repeats]) for name in repeats[0]}
        )
    masks = [risks.mean(axis=0) >= threshold for threshold in thresholds]
    return dict(zip(thresholds, summarize_referrals(observations, statistics, masks), strict=True))


def compute_ratio_interval(
    observations: Observations, numerator: Statistic, denominator: Statistic
) -> IntervalEstimate:
    """Return the ratio of two paired positive statistics, with an interval that is symmetric on the log scale."""
    if not (numerator.value > 0 and denominator.value > 0):
        return UNDEFINED_ESTIMATE
    influence = numerator.influence / numerator.value - denominator.influence / denominator.value
    return exponentiate_interval(
        Statistic(log(numerator.value / denominator.value), influence).compute_interval(observations)
    )


def exponentiate_interval(estimate: IntervalEstimate) -> IntervalEstimate:
    """Convert an estimate from the log scale."""
    bounds = (estimate.value, estimate.low, estimate.high)
    return IntervalEstimate(*(None if bound is None else exp(min(bound, 700)) for bound in bounds))


def _invert_interval(estimate: IntervalEstimate) -> IntervalEstimate:
    if not (estimate.value and estimate.low and estimate.high):
        return UNDEFINED_ESTIMATE
    return IntervalEstimate(1 / estimate.value, 1 / estimate.high, 1 / estimate.low)
