"""The instability of individual risks under bootstrap resampling of the cohort (Riley and Collins, 2023)."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import MIN_PATIENT_COUNT
from cervirisk.methods.method import Training
from cervirisk.methods.recommended import RECOMMENDED
from cervirisk.weighting.estimation import get_weighting

_MAX_TRACKED_ROWS = 5000


@dataclass(frozen=True)
class StabilityBand:
    """One risk decile: its mean `risk`, and the range that contains 95% of its refitted risks."""

    risk: float
    low: float
    high: float


@dataclass(frozen=True)
class RiskStability:
    """How much risks change when the model is refitted. The field names are keys of results.json."""

    refits: int
    mean_change: float
    """The mean absolute difference between a patient's risk from the final model and from a refit."""
    crossing: float
    """The fraction of refitted risks that are on the other side of the threshold."""
    bands: list[StabilityBand]


def select_tracked_inputs(training: Training) -> pl.DataFrame:
    """Return the inputs of the evenly spaced rows whose risks are compared across refits."""
    return training.table[_select_tracked_indices(training.observations)]


def _select_tracked_indices(observations: Observations) -> np.ndarray:
    return np.arange(0, observations.row_count, math.ceil(observations.row_count / _MAX_TRACKED_ROWS))


def compute_bootstrap_risks(training: Training, refit_index: int) -> np.ndarray:
    """Fit the recommended model on a bootstrap sample of patients or PSUs, and return the tracked rows' risks."""
    observations = training.observations
    rng = np.random.default_rng([training.seed, 1, refit_index])
    unit_ids = training.weighting.unit_ids if training.weighting else observations.patient_ids
    unit_count, row_count = unit_ids.max() + 1, observations.row_count
    unit_strata = np.zeros(unit_count, dtype=int)
    if training.weighting and training.weighting.design.strata is not None:
        unit_strata[unit_ids] = training.weighting.design.strata
    while True:
        draw_counts = draw_units(unit_strata, rng)
        sample_indices = np.repeat(np.arange(len(unit_ids)), draw_counts[unit_ids])
        indices, unverified_indices = np.split(sample_indices, [np.searchsorted(sample_indices, row_count)])
        if observations.select_rows(indices).has_both_classes:
            classifier = RECOMMENDED.fit(training.select_rows(indices, unverified_indices - row_count))
            return classifier.predict_proba(select_tracked_inputs(training))[:, 1]


def draw_units(unit_strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Resample the units with replacement within each stratum, and return how often each is drawn."""
    order = np.argsort(unit_strata, kind="stable")
    starts, stops = (np.searchsorted(unit_strata[order], unit_strata, side) for side in ("left", "right"))
    return np.bincount(order[rng.integers(starts, stops)], minlength=len(order))


def summarize_stability(
    observations: Observations, risk: np.ndarray, refitted_risks: np.ndarray
) -> RiskStability:
    """Compare the final model's `risk` of the tracked rows with `refitted_risks`, one row per refit."""
    threshold, weighting = observations.observed_risk, get_weighting(observations)
    # Stability does not depend on the outcome, so a censored patient counts in full.
    weights = weighting.baseline_weights if weighting else observations.row_weights
    weights = weights[_select_tracked_indices(observations)]
    order = np.argsort(risk, kind="stable")
    order = order[weights[order] > 0]
    band_count = int(np.clip(len(order) // 10, 1, 10))
    midpoints = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    bands = []
    for indices in np.split(order, np.searchsorted(midpoints, np.arange(1, band_count) / band_count)):
        if len(indices) >= MIN_PATIENT_COUNT:
            risks = refitted_risks[:, indices]
            band_weights = np.broadcast_to(weights[indices], risks.shape)
            low, high = np.quantile(risks, [0.025, 0.975], weights=band_weights, method="inverted_cdf")
            mean_risk = np.average(risk[indices], weights=weights[indices])
            bands.append(StabilityBand(float(mean_risk), float(low), float(high)))
    is_crossing = (refitted_risks >= threshold) != (risk >= threshold)
    return RiskStability(
        refits=len(refitted_risks),
        mean_change=float(np.average(np.abs(refitted_risks - risk).mean(axis=0), weights=weights)),
        crossing=float(np.average(is_crossing.mean(axis=0), weights=weights)),
        bands=bands,
    )
