"""Each metric is compared with another library, and each interval with the bootstrap."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.decisions import compute_net_benefit
from cervirisk.metrics.discrimination import Ranking
from cervirisk.metrics.performance import compute_intervals, compute_statistics

ROW_COUNT = 1500
THRESHOLD = 0.2
rng = np.random.default_rng(0)
SCORE = rng.normal(-1.5, 1, ROW_COUNT)
OUTCOME = (rng.random(ROW_COUNT) < expit(0.8 * SCORE)).astype(int)
OBSERVATIONS = Observations.from_outcome(OUTCOME)
RISK = expit(SCORE).round(2).clip(0.01)


def evaluate_risk(observations=OBSERVATIONS, risk=RISK, repeat_count=1):
    risks = np.tile(risk, (repeat_count, 1))
    return compute_statistics(observations, risks, np.full(risks.shape, THRESHOLD))


def has_both_classes(rows):
    return len({is_event for is_event, _ in rows}) == 2


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=4).filter(has_both_classes))
def test_metrics_match_scikit_learn(rows):
    outcome = np.array([is_event for is_event, _ in rows], dtype=int)
    risk = np.array([decile / 10 + 0.01 for _, decile in rows])
    observations = Observations.from_outcome(outcome)
    statistics = evaluate_risk(observations, risk)
    is_referred = risk >= THRESHOLD
    assert statistics["auroc"].value == pytest.approx(metrics.roc_auc_score(outcome, risk))
    assert statistics["auprc"].value == pytest.approx(metrics.average_precision_score(outcome, risk))
    assert statistics["brier_skill"].value == pytest.approx(metrics.d2_brier_score(outcome, risk))
    assert statistics["sensitivity"].value == pytest.approx(metrics.recall_score(outcome, is_referred))
    assert statistics["specificity"].value == pytest.approx(metrics.recall_score(1 - outcome, ~is_referred))
    for name, label in (("ppv", 1), ("npv", 0)):
        expected = metrics.precision_score(outcome, is_referred, pos_label=label, zero_division=np.nan)
        assert statistics[name].value == pytest.approx(expected, nan_ok=True)
    for interval in compute_intervals(statistics, observations).values():
        assert interval.value is None or interval.low <= interval.value <= interval.high


def test_clustered_calibration_intervals_match_statsmodels():
    observations = OBSERVATIONS.with_patient_ids(np.arange(ROW_COUNT) // 3)
    binomial = sm.families.Binomial()
    reference_models = {
        "calibration_slope": sm.GLM(OUTCOME, sm.add_constant(logit(RISK)), binomial),
        "calibration_intercept": sm.GLM(OUTCOME, np.ones(ROW_COUNT), binomial, offset=logit(RISK)),
    }
    intervals = compute_intervals(evaluate_risk(observations), observations)
    for name, reference_model in reference_models.items():
        reference = reference_model.fit(
            cov_type="cluster", cov_kwds={"groups": observations.patient_ids, "use_correction": False}
        )
        actual = (intervals[name].value, intervals[name].low, intervals[name].high)
        assert actual == pytest.approx((reference.params[-1], *reference.conf_int()[-1]), abs=1e-6)


def test_proportions_have_wilson_intervals():
    interval = evaluate_risk()["sensitivity"].compute_interval()
    true_positive_count = OBSERVATIONS.select_rows(RISK >= THRESHOLD).event_count
    expected = proportion_confint(true_positive_count, OBSERVATIONS.event_count, method="wilson")
    assert (interval.low, interval.high) == pytest.approx(expected)


def test_net_benefit_matches_dcurves():
    dcurves = pytest.importorskip("dcurves", reason="needs dcurves, which `make test` installs")
    thresholds = np.array([0.055, 0.125, 0.305, 0.505])
    reference = dcurves.dca(pd.DataFrame({"y": OUTCOME, "risk": RISK}), "y", ["risk"], thresholds.tolist())
    expected = reference.query("model == 'risk'").net_benefit.to_numpy()
    assert compute_net_benefit(OBSERVATIONS, RISK, thresholds) == pytest.approx(expected)
    (curve_value,) = compute_net_benefit(OBSERVATIONS, RISK, np.array([THRESHOLD]))
    assert evaluate_risk()["net_benefit"].value == pytest.approx(curve_value)


def test_standard_errors_match_the_bootstrap():
    resamples = np.random.default_rng(1).integers(ROW_COUNT, size=(400, ROW_COUNT))
    replicates = [evaluate_risk(OBSERVATIONS.select_rows(indices), RISK[indices]) for indices in resamples]
    for name, statistic in evaluate_risk().items():
        bootstrap_sd = np.std([replicate[name].value for replicate in replicates])
        assert np.linalg.norm(statistic.influence) == pytest.approx(bootstrap_sd, rel=0.12), name


def test_repeats_and_duplicated_rows_do_not_narrow_intervals():
    indices = np.repeat(np.arange(ROW_COUNT), 3)
    duplicated = OBSERVATIONS.select_rows(indices)
    actual = compute_intervals(evaluate_risk(duplicated, RISK[indices], repeat_count=4), duplicated)
    for name, expected in compute_intervals(evaluate_risk(), OBSERVATIONS).items():
        assert (actual[name].low, actual[name].high) == pytest.approx((expected.low, expected.high)), name


def test_ties_at_the_cutoff_are_included_pro_rata():
    ranking = Ranking(
        Observations.from_outcome(np.array([1, 1, 0, 0, 1])), np.array([0.9, 0.5, 0.5, 0.1, 0.1])
    )
    assert ranking.compute_recall_at_fraction(0.4).value == 0.5
