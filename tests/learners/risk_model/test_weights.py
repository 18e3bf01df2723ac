import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from cervirisk import InputError, RiskModel


@pytest.mark.parametrize(("row_count", "max_weight", "is_discrete"), [(200, 4, False), (30, 300, True)])
def test_integer_weights_give_the_model_of_repeated_rows(row_count, max_weight, is_discrete):
    rng = np.random.default_rng(0)
    dose = rng.integers(3, size=row_count) if is_discrete else rng.normal(size=row_count)
    kinds = ["rare", *rng.choice(["a", "b"], row_count - 1)]
    table = pl.DataFrame({"dose": dose, "kind": kinds})
    outcome = rng.random(row_count) < expit(dose - 1)
    weights = rng.integers(max_weight, size=row_count)
    indices = np.repeat(np.arange(row_count), weights)
    weighted = RiskModel().fit(table, outcome, sample_weight=weights)
    repeated = RiskModel().fit(table[indices], outcome[indices])
    assert weighted.predict_proba(table) == pytest.approx(repeated.predict_proba(table), abs=1e-9)
    assert weighted.predict_interval(table) == pytest.approx(repeated.predict_interval(table), abs=1e-9)


def test_case_control_weights_recover_population_risks_on_any_scale():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 2))
    risk = expit(X[:, 0] - 5)
    outcome = rng.random(len(X)) < risk
    is_sampled = outcome | (rng.random(len(X)) < 1 / 100)
    X, outcome, risk = X[is_sampled], outcome[is_sampled], risk[is_sampled]
    weights = np.where(outcome, 1, 100)
    model = RiskModel().fit(X, outcome, weights, patient_counts=np.ones(len(X)))
    rescaled = RiskModel().fit(X, outcome, weights * 0.37)
    assert model.predict_interval(X) == pytest.approx(rescaled.predict_interval(X), rel=1e-6)
    assert np.abs(np.log(model.predict_proba(X)[:, 1] / risk)).mean() < 0.12
    low, high = model.predict_interval(X).T
    assert np.mean((low < risk) & (risk < high)) > 0.8


@pytest.mark.parametrize(
    ("weights", "expected_message"),
    [
        ([1, -2, 1, 1], "must not be negative; got -2 at index 1"),
        ([1, 1], r"must have the shape of y, \(4,\)"),
        ([1, 0, 1, 0], "only one class"),
    ],
)
def test_invalid_weights_are_rejected(weights, expected_message):
    with pytest.raises(InputError, match=expected_message):
        RiskModel().fit(np.eye(4), [0, 1, 0, 1], sample_weight=weights)
