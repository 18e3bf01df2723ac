"""All metrics and curves of one method, from its out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.calibration import (
    CalibrationBin,
    compute_brier_skill,
    compute_calibration_bins,
    compute_calibration_intercept,
    compute_calibration_slope,
)
from cervirisk.metrics.decisions import compute_net_benefit, compute_threshold_metrics
from cervirisk.metrics.discrimination import Ranking
from cervirisk.metrics.intervals import (
    IntervalEstimate,
    Statistic,
    average_statistics,
    compute_mean_statistic,
    create_undefined_statistic,
)

CURVE_GRID = np.linspace(0, 1, 101)
COMPARED_METRICS = ("auroc", "auprc", "brier_skill", "top_fifth", "net_benefit")
"""The metrics for which paired differences between methods are reported."""
_WITHIN_SITE_METRICS = ("auroc", "auprc", "top_fifth", "calibration_slope")
_DECISION_CURVE_POINTS = 61


@dataclass(frozen=True)
class PerformanceCurves:
    """Curves on `CURVE_GRID` or on `thresholds`, averaged over repeats. No point identifies a patient."""

    roc: np.ndarray
    precision: np.ndarray
    cumulative_gain: np.ndarray
    thresholds: np.ndarray
    net_benefit: np.ndarray
    calibration: list[CalibrationBin]


@dataclass(frozen=True)
class _SiteSample:
    """The rows of one site, and the site's weight in an average over sites."""

    mask: np.ndarray
    observations: Observations
    weight: float


def compute_statistics(
    observations: Observations, risks: np.ndarray, thresholds: np.ndarray, sites: np.ndarray | None = None
) -> dict[str, Statistic]:
    """Return every metric by name, averaged over repeats.

    Parameters
    ----------
    risks, thresholds
        Arrays of shape (repeats, rows).
    sites
        The site of each row, if sites were held out in turn. Ranking metrics are then computed within each
        site and averaged. Pooled, they would be dominated by the sites' event rates: the site with the most
        events is scored by the model that was trained on the fewest.
    """
    statistics = _compute_pooled_statistics(observations, risks, thresholds)
    if sites is None:
        return statistics
    site_results = [
        (site, _compute_pooled_statistics(site.observations, risks[:, site.mask], thresholds[:, site.mask]))
        for site in _split_by_site(observations, sites)
    ]
    for name in _WITHIN_SITE_METRICS:
        site_statistics = [(site, results[name]) for site, results in site_results]
        statistics[name] = _average_over_sites(site_statistics, pooled=statistics[name])
    return statistics


def compute_intervals(
    statistics: Mapping[str, Statistic], observations: Observations
) -> dict[str, IntervalEstimate]:
    """Return the 95% interval of each statistic under the design."""
    return {name: statistic.compute_interval(observations) for name, statistic in statistics.items()}


def compute_curves(
    observations: Observations, risks: np.ndarray, sites: np.ndarray | None = None
) -> PerformanceCurves:
    """Return the ranking, decision and calibration curves. Parameters are as in `compute_statistics`."""
    site_samples = _split_by_site(observations, sites)
    ranking_curves, weights = [], []
    for risk in risks:
        for site in site_samples:
            ranking_curves.append(Ranking(site.observations, risk[site.mask]).compute_curves(CURVE_GRID))
            weights.append(site.weight)
    event_rate = observations.observed_risk
    max_threshold = min(max(4 * event_rate, min(20 * event_rate, 0.02)), 0.95)
    thresholds = np.linspace(0, max_threshold, _DECISION_CURVE_POINTS)
    return PerformanceCurves(
        roc=np.average([curves.roc for curves in ranking_curves], axis=0, weights=weights),
        precision=np.average([curves.precision for curves in ranking_curves], axis=0, weights=weights),
        cumulative_gain=np.average(
            [curves.cumulative_gain for curves in ranking_curves], axis=0, weights=weights
        ),
        thresholds=thresholds,
        net_benefit=np.mean([compute_net_benefit(observations, risk, thresholds) for risk in risks], axis=0),
        calibration=compute_calibration_bins(observations, np.mean(risks, axis=0)),
    )


def _compute_repeat_statistics(
    observations: Observations, risk: np.ndarray, threshold: np.ndarray
) -> dict[str, Statistic]:
    # If every fold predicts a constant risk, a slope would only measure rounding differences between folds.
    is_constant = np.allclose(risk, threshold)
    # Weights make the folds' event rates differ enough to pull a constant's pooled AUROC well below 0.5.
    ranking = Ranking(
        observations, np.zeros(len(risk)) if is_constant and observations.weights is not None else risk
    )
    undefined = create_undefined_statistic(observations)
    slope = undefined if is_constant else compute_calibration_slope(observations, risk)
    return {
        "auroc": ranking.compute_auroc(),
        "auprc": ranking.compute_auprc(),
        "top_fifth": ranking.compute_recall_at_fraction(0.2),
        "brier": compute_mean_statistic(observations, (risk - observations.events) ** 2),
        "brier_skill": compute_brier_skill(observations, risk),
        "calibration_slope": slope,
        "calibration_intercept": compute_calibration_intercept(observations, risk),
        "mean_risk": compute_mean_statistic(observations, risk),
        **compute_threshold_metrics(observations, threshold if is_constant else risk, threshold),
    }


def _compute_pooled_statistics(
    observations: Observations, risks: np.ndarray, thresholds: np.ndarray
) -> dict[str, Statistic]:
    repeats = [
        _compute_repeat_statistics(observations, risk, threshold)
        for risk, threshold in zip(risks, thresholds, strict=True)
    ]
    return {name: average_statistics([statistics[name] for statistics in repeats]) for name in repeats[0]}


def _split_by_site(observations: Observations, sites: np.ndarray | None) -> list[_SiteSample]:
    """Return the sites that have both classes or, if there are none, all rows as a single site."""
    masks = [] if sites is None else [sites == site for site in np.unique(sites)]
    subsets = [(mask, observations.select_rows(mask)) for mask in masks]
    subsets = [(mask, subset) for mask, subset in subsets if subset.has_both_classes]
    if not subsets:
        return [_SiteSample(np.ones(observations.row_count, dtype=bool), observations, 1.0)]
    weights = np.array([subset.total_weight * _compute_outcome_variance(subset) for _, subset in subsets])
    weights /= weights.sum()
    return [
        _SiteSample(mask, subset, weight) for (mask, subset), weight in zip(subsets, weights, strict=True)
    ]


def _compute_outcome_variance(observations: Observations) -> float:
    return observations.compute_mean((observations.events - observations.observed_risk) ** 2)


def _average_over_sites(site_statistics: list[tuple[_SiteSample, Statistic]], pooled: Statistic) -> Statistic:
    """Return the weighted mean over the sites at which the statistic is defined."""
    defined = [(site, statistic) for site, statistic in site_statistics if np.isfinite(statistic.value)]
    total_weight = sum(site.weight for site, _ in defined)
    value = 0.0 if defined else np.nan
    influence = np.zeros(pooled.influence.shape)
    for site, statistic in defined:
        value += statistic.value * site.weight / total_weight
        influence[..., site.mask] = statistic.influence * site.weight / total_weight
    return Statistic(value, influence, pooled.sample_size)
