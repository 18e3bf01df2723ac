"""Weights and variances are compared with other libraries, numerical derivatives and a known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from design_simulations import (
    DRAW_BY_DESIGN,
    HORIZON,
    METRICS,
    censor_population,
    compute_truth,
    draw_population,
    evaluate_risk,
    simulate_estimates,
    weight_sample,
)
from lifelines import AalenJohansenFitter, CoxPHFitter, KaplanMeierFitter
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv
from statsmodels.duration.survfunc import CumIncidenceRight

from cervirisk.cohort.design import ExitCause, FollowUpTimes, SampleDesign
from cervirisk.cohort.observations import Observations
from cervirisk.metrics.intervals import compute_observed_risk
from cervirisk.weighting.cox import RiskSets, fit_cox_model
from cervirisk.weighting.estimation import Weighting

ROW_COUNT = 800
POPULATION = draw_population(np.random.default_rng(3), ROW_COUNT)
FOLLOW_UP = censor_population(POPULATION, np.random.default_rng(4).uniform(0, 10, ROW_COUNT))
IS_EVENT = FOLLOW_UP.causes == ExitCause.EVENT


def weight_follow_up(follow_up):
    design = SampleDesign(pl.DataFrame(height=len(follow_up.times)), follow_up=follow_up)
    return weight_sample(design, follow_up.has_exit(ExitCause.EVENT).astype(np.int8))


@pytest.mark.parametrize("decimals", [8, 0], ids=["distinct times", "tied times"])
def test_observed_risk_is_kaplan_meier(decimals):
    times = FOLLOW_UP.times.round(decimals)
    expected = 1 - KaplanMeierFitter().fit(times, IS_EVENT).predict(HORIZON)
    observations = weight_follow_up(FollowUpTimes(times, IS_EVENT.astype(int), HORIZON))
    assert observations.observed_risk == pytest.approx(expected)


def test_observed_risk_with_competing_events_is_aalen_johansen():
    observations = weight_follow_up(FOLLOW_UP)
    fitter = AalenJohansenFitter(calculate_variance=False).fit(FOLLOW_UP.times, FOLLOW_UP.causes, 1)
    assert observations.observed_risk == pytest.approx(fitter.predict(HORIZON))
    reference = CumIncidenceRight(FOLLOW_UP.times, FOLLOW_UP.causes)
    expected_error = reference.cinc_se[0][np.searchsorted(reference.times, HORIZON) - 1]
    variance = observations.compute_variance(compute_observed_risk(observations).influence)
    assert variance**0.5 == pytest.approx(expected_error, rel=0.01)


def test_auroc_and_brier_score_match_scikit_survival():
    observations = weight_follow_up(replace(FOLLOW_UP, causes=IS_EVENT.astype(int)))
    statistics = evaluate_risk(observations, POPULATION.risk)
    survival = Surv.from_arrays(IS_EVENT, FOLLOW_UP.times)
    (auroc,), _ = cumulative_dynamic_auc(survival, survival, POPULATION.risk, HORIZON)
    _, (brier,) = brier_score(survival, survival, 1 - POPULATION.risk, HORIZON)
    assert (statistics["auroc"].value, statistics["brier"].value) == pytest.approx((auroc, brier))


@pytest.mark.filterwarnings("ignore:::lifelines")
def test_stratified_cox_model_matches_lifelines():
    terms, strata = (
        POPULATION.table.select("marker", "hiv"),
        POPULATION.table["cytology"].to_numpy().astype(int),
    )
    is_event = FOLLOW_UP.has_exit(ExitCause.EVENT)
    fit, _ = fit_cox_model(RiskSets(FOLLOW_UP, strata), is_event, np.ones(ROW_COUNT), terms.to_numpy())
    frame = pd.DataFrame(terms.to_dict()).assign(
        time=FOLLOW_UP.times.clip(max=HORIZON), event=is_event, stratum=strata
    )
    reference = CoxPHFitter().fit(frame, "time", "event", strata=["stratum"])
    assert np.log(fit.relative_hazards) == pytest.approx(terms.to_numpy() @ reference.params_, abs=0.01)


def test_verification_weights_are_begg_and_greenes():
    # 100 of 100 positive tests and 90 of 900 negative tests are verified, with 40 and 3 events.
    test = np.repeat([1.0, 0.0], [100, 900])
    outcome = np.repeat([1, 0, 1, 0], [40, 60, 3, 87])
    observations = weight_sample(SampleDesign(pl.DataFrame({"test": test}), 810), outcome)
    statistics = evaluate_risk(observations, test[:190])
    assert observations.observed_risk == pytest.approx(0.07)
    assert statistics["sensitivity"].value == pytest.approx(40 / 70)
    assert statistics["specificity"].value == pytest.approx(870 / 930)


@pytest.mark.parametrize("design_name", DRAW_BY_DESIGN)
def test_variance_includes_the_estimation_of_the_weights(design_name, monkeypatch):
    """A row's contribution must be the derivative of the whole procedure with respect to its log weight."""
    rng = np.random.default_rng(5)
    observations, risk = DRAW_BY_DESIGN[design_name](rng, 1500, {"observed_risk": 0.2})
    design = observations.variance_estimator.design
    captured = []
    monkeypatch.setattr(
        "cervirisk.weighting.variance.SamplingUnits.compute_variance",
        lambda _, values: captured.append(values),
    )
    step = 1e-4 * rng.normal(size=design.table.height)
    weights = np.exp(step) * (1 if design.weights is None else design.weights)
    perturbed = evaluate_risk(weight_sample(replace(design, weights=weights), observations.outcome), risk)
    for name, statistic in evaluate_risk(observations, risk).items():
        if name in METRICS:
            observations.compute_variance(statistic.influence)
            tolerance = 0.02 * 1e-4 * np.linalg.norm(captured[-1]) + 1e-14
            assert perturbed[name].value - statistic.value == pytest.approx(
                captured[-1] @ step, abs=tolerance
            ), name


@pytest.mark.parametrize("design_name", DRAW_BY_DESIGN)
def test_estimates_are_unbiased_and_intervals_cover_the_truth(design_name):
    truth, replicate_count = compute_truth(200_000), 40
    coverages = []
    for name, (values, lows, highs) in simulate_estimates(design_name, 1500, replicate_count, truth).items():
        assert abs(values.mean() - truth[name]) <= 3.5 * values.std() / replicate_count**0.5 + 1e-9, name
        coverages.append(np.mean((lows - 1e-9 <= truth[name]) & (truth[name] <= highs + 1e-9)))
    assert np.mean(coverages) > 0.88


def test_a_subset_is_a_domain_of_the_whole_design():
    observations, _ = DRAW_BY_DESIGN["survey"](np.random.default_rng(6), 600, None)
    mask = observations.variance_estimator.design.psus % 3 > 0
    subset = observations.select_rows(mask)
    actual = compute_observed_risk(subset).compute_interval(subset)
    expected = compute_observed_risk(observations, mask).compute_interval(observations)
    assert (actual.low, actual.high) == pytest.approx((expected.low, expected.high))


def test_a_group_that_is_never_verified_is_named_and_not_represented():
    table = pl.DataFrame({"hpv": np.repeat(["positive", "negative"], [200, 400])})
    outcome = (np.arange(100) < 20).astype(int)
    weighting = Weighting(SampleDesign(table, 500), Observations.from_outcome(outcome))
    assert weighting.verification.unrepresented_cells == [('"hpv" is negative', 400)]
    assert weighting.observations.observed_risk == pytest.approx(0.2)
