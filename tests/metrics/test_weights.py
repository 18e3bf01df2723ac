"""Weighted metrics are compared with scikit-learn, with expanded rows and with numerical derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from cervirisk.cohort.observations import Observations
from cervirisk.metrics.performance import compute_curves, compute_statistics

ROW_COUNT = 400
rng = np.random.default_rng(0)
RISK = expit(rng.normal(-1, 1, ROW_COUNT)).round(2)
OUTCOME = (rng.random(ROW_COUNT) < RISK).astype(int)
WEIGHTS = rng.integers(0, 5, ROW_COUNT).astype(float)
WEIGHTED = Observations(OUTCOME, np.arange(ROW_COUNT), WEIGHTS)
FRACTIONAL = replace(WEIGHTED, event_probabilities=np.where(rng.random(ROW_COUNT) < 0.3, RISK, OUTCOME))


def evaluate_risk(observations, risk=RISK):
    return compute_statistics(observations, risk[None], np.full((1, len(risk)), 0.25))


def get_values(statistics):
    return {name: statistic.value for name, statistic in statistics.items()}


def test_weighted_metrics_match_scikit_learn():
    values = get_values(evaluate_risk(WEIGHTED))
    references = {
        "auroc": metrics.roc_auc_score,
        "auprc": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
    }
    for name, compute_reference in references.items():
        assert values[name] == pytest.approx(compute_reference(OUTCOME, RISK, sample_weight=WEIGHTS))


def test_integer_weights_give_the_values_and_curves_of_repeated_rows():
    indices = np.repeat(np.arange(ROW_COUNT), WEIGHTS.astype(int))
    repeated = Observations.from_outcome(OUTCOME[indices])
    expected = get_values(evaluate_risk(repeated, RISK[indices]))
    assert get_values(evaluate_risk(WEIGHTED)) == pytest.approx(expected)
    curves, expected_curves = (
        compute_curves(WEIGHTED, RISK[None]),
        compute_curves(repeated, RISK[None, indices]),
    )
    for name in ("roc", "precision", "cumulative_gain", "net_benefit"):
        assert getattr(curves, name) == pytest.approx(getattr(expected_curves, name)), name


def test_event_probabilities_give_the_intervals_of_split_rows():
    indices, binary = FRACTIONAL.expand_to_binary()
    expected = evaluate_risk(binary, RISK[indices])
    for name, statistic in evaluate_risk(FRACTIONAL).items():
        interval, expected_interval = (
            statistic.compute_interval(FRACTIONAL),
            expected[name].compute_interval(binary),
        )
        assert (interval.low, interval.high) == pytest.approx((expected_interval.low, expected_interval.high))


def test_influence_is_the_derivative_with_respect_to_a_weight():
    step = 1e-5 * WEIGHTS * np.random.default_rng(1).normal(size=ROW_COUNT)
    perturbed = evaluate_risk(replace(WEIGHTED, weights=WEIGHTS + step))
    for name, statistic in evaluate_risk(WEIGHTED).items():
        if name != "top_fifth":  # Its influence is smoothed around the cutoff.
            change = perturbed[name].value - statistic.value
            assert change == pytest.approx(statistic.influence @ step, rel=1e-2), name
