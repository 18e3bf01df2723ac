"""Simulated samples under each design, with a known truth. The tests and the benchmarks share them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from cervirisk.cohort.design import ExitCause, FollowUpTimes, SampleDesign
from cervirisk.cohort.observations import Observations
from cervirisk.metrics.intervals import compute_observed_risk
from cervirisk.metrics.performance import compute_statistics
from cervirisk.weighting.estimation import Weighting

HORIZON = 5.0
THRESHOLD = 0.2
METRICS = ("observed_risk", "auroc", "brier", "calibration_slope", "sensitivity", "net_benefit")


@dataclass(frozen=True)
class Population:
    table: pl.DataFrame
    times: np.ndarray
    causes: np.ndarray

    @property
    def outcome(self):
        return ((self.causes == ExitCause.EVENT) & (self.times <= HORIZON)).astype(np.int8)

    @property
    def risk(self):
        """A miscalibrated prediction that omits one true predictor."""
        return 1 / (1 + np.exp(2 - self.table["marker"].to_numpy() - self.table["cytology"].to_numpy()))

    def select_rows(self, indices):
        return Population(self.table[indices], self.times[indices], self.causes[indices])


def draw_population(rng, row_count, cluster_effects=None):
    """Draw patients with a non-constant hazard, a competing cause, and a useless column with blanks."""
    cluster_effects = rng.normal(0, 0.6, row_count) if cluster_effects is None else cluster_effects
    marker = rng.normal(0, 0.8, row_count) + cluster_effects
    cytology, hiv = (rng.random((2, row_count)) < [[0.3], [0.2]]).astype(float)
    event_times = (
        rng.exponential(size=row_count) / np.exp(-3.2 + 0.7 * marker + 0.8 * cytology + 0.5 * hiv)
    ) ** 1.25
    competing_times = rng.exponential(size=row_count) / np.exp(-3.5 + hiv)
    table = pl.DataFrame(
        {
            "marker": marker,
            "cytology": cytology,
            "hiv": hiv,
            "clinic": rng.choice(["north", "south", "west"], row_count),
            "noise": pl.Series(
                np.where(rng.random(row_count) < 0.1, np.nan, rng.lognormal(size=row_count)), nan_to_null=True
            ),
        }
    )
    causes = np.where(event_times < competing_times, ExitCause.EVENT, ExitCause.COMPETING)
    return Population(table, np.minimum(event_times, competing_times), causes)


def evaluate_risk(observations, risk):
    statistics = compute_statistics(observations, risk[None], np.full((1, len(risk)), THRESHOLD))
    return statistics | {"observed_risk": compute_observed_risk(observations)}


@cache
def compute_truth(row_count):
    population = draw_population(np.random.default_rng(0), row_count)
    statistics = evaluate_risk(Observations.from_outcome(population.outcome), population.risk)
    return {name: statistics[name].value for name in METRICS}


def weight_sample(design, outcome):
    return Weighting(design, Observations.from_outcome(outcome)).observations


def draw_survey(rng, row_count, _truth):
    """Sample 60 clusters that differ in the marker, and keep rows at a rate that depends on the outcome."""
    psus = np.arange(2 * row_count) % 60
    population = draw_population(rng, 2 * row_count, rng.normal(0, 0.6, 60)[psus])
    probabilities = np.where(population.outcome, 0.9, 0.3 + 0.4 * population.table["cytology"].to_numpy())
    rows = np.flatnonzero(rng.random(2 * row_count) < probabilities)
    sample = population.select_rows(rows)
    design = SampleDesign(
        sample.table, weights=1 / probabilities[rows], strata=psus[rows] // 3, psus=psus[rows]
    )
    return weight_sample(design, sample.outcome), sample.risk


def draw_case_control(rng, row_count, truth):
    population = draw_population(rng, 4 * row_count)
    rows = np.concatenate([np.flatnonzero(population.outcome == label)[: row_count // 2] for label in (0, 1)])
    sample = population.select_rows(rows)
    design = SampleDesign(sample.table, prevalence=truth["observed_risk"])
    return weight_sample(design, sample.outcome), sample.risk


def draw_verified(rng, row_count, _truth):
    """Verify 90% of those with abnormal cytology or a high marker, and of the rest 20%, or 50% with HIV."""
    population = draw_population(rng, row_count)
    table = population.table
    is_referred = ((table["cytology"] == 1) | (table["marker"] > 1)).to_numpy()
    is_verified = rng.random(row_count) < np.where(is_referred, 0.9, 0.2 + 0.3 * table["hiv"].to_numpy())
    sample = population.select_rows(np.flatnonzero(is_verified))
    design = SampleDesign(table[np.argsort(~is_verified, kind="stable")], int((~is_verified).sum()))
    return weight_sample(design, sample.outcome), sample.risk


def censor_population(population, censoring_times):
    causes = np.where(population.times <= censoring_times, population.causes, ExitCause.CENSORED)
    return FollowUpTimes(np.minimum(population.times, censoring_times), causes, HORIZON)


def create_censored_draw(draw_censoring_times):
    def draw_censored(rng, row_count, _truth):
        population = draw_population(rng, row_count)
        follow_up = censor_population(population, draw_censoring_times(rng, population.table))
        outcome = follow_up.has_exit(ExitCause.EVENT).astype(np.int8)
        return weight_sample(SampleDesign(population.table, follow_up=follow_up), outcome), population.risk

    return draw_censored


DRAW_BY_DESIGN: dict[str, Callable] = {
    "survey": draw_survey,
    "case-control": draw_case_control,
    "verification": draw_verified,
    "independent censoring": create_censored_draw(lambda rng, table: rng.uniform(0, 10, table.height)),
    "dependent censoring": create_censored_draw(
        lambda rng, table: (
            rng.exponential(size=table.height)
            / np.exp(-2.6 + 0.5 * table["marker"] + 0.7 * table["cytology"]).to_numpy()
        )
    ),
    "a group never followed to the horizon": create_censored_draw(
        lambda rng, table: rng.uniform(0.5, np.where(table["cytology"] == 1, 3, 12))
    ),
}


def simulate_estimates(design_name, row_count, replicate_count, truth):
    """Return, for each metric, an array with the value and the interval's limits in each replicate."""
    estimates = {name: [] for name in METRICS}
    for replicate in range(replicate_count):
        observations, risk = DRAW_BY_DESIGN[design_name](
            np.random.default_rng([1, replicate]), row_count, truth
        )
        statistics = evaluate_risk(observations, risk)
        for name in METRICS:
            interval = statistics[name].compute_interval(observations)
            estimates[name].append((interval.value, interval.low, interval.high))
    return {name: np.array(rows).T for name, rows in estimates.items()}
