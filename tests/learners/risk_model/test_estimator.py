import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from cervirisk import InputError, RiskModel, read_cohort, simulate
from cervirisk.learners import OneHot
from cervirisk.vocabulary.questionnaire import EXAMINATIONS, RISK_FACTORS


@parametrize_with_checks([RiskModel(), OneHot()])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def cohort():
    return read_cohort(simulate(1500, seed=3))


@pytest.fixture(scope="module")
def model(cohort):
    return RiskModel().fit(cohort.table, cohort.outcome, other_tests=cohort.other_tests)


@pytest.fixture(scope="module")
def inverted_model(cohort):
    """A model fitted to the inverted outcome, which every known risk factor makes less likely."""
    return RiskModel().fit(cohort.table, 1 - cohort.outcome)


@given(
    item=st.sampled_from([item for item in RISK_FACTORS if item.direction]),
    fractions=st.tuples(st.floats(0, 1), st.floats(0, 1)),
)
def test_known_directions_hold_even_if_the_data_contradict_them(
    model, inverted_model, cohort, item, fractions
):
    low, high = (item.low + (min(item.high, 40) - item.low) * fraction for fraction in sorted(fractions))
    low_table = cohort.table[:80].with_columns(pl.lit(low).alias(item.name))
    high_table = cohort.table[:80].with_columns(pl.lit(high).alias(item.name))
    for estimator in (model, inverted_model):
        difference = estimator.decision_function(high_table) - estimator.decision_function(low_table)
        assert (item.direction * difference >= -1e-12).all()


def test_skip_logic_fills_implied_answers(model, cohort):
    def predict_risk(**answers):
        return model.predict_proba(pl.DataFrame([dict.fromkeys(cohort.inputs) | answers]))[0, 1]

    assert (
        predict_risk(smokes=0) == predict_risk(smokes=0, smokes_years=0, smokes_pack_years=0) < predict_risk()
    )
    assert predict_risk(smokes_years=10) == predict_risk(smokes=1, smokes_years=10)


def test_contributions_sum_to_the_difference_from_an_all_missing_row(model, cohort):
    assert not model.basis_.pairs
    baseline_logit = model.decision_function(cohort.table.clear(1))
    total = model.contributions(cohort.table).sum(axis=1) + baseline_logit
    assert total == pytest.approx(model.decision_function(cohort.table))


def test_pandas_polars_and_numpy_inputs_give_equal_risks(cohort):
    polars_frame = cohort.table.select("age", "partners", "iud_years")
    pandas_frame = pd.DataFrame(polars_frame.to_dict(as_series=False)).convert_dtypes()
    polars_risk, numpy_risk, pandas_risk = (
        RiskModel(questionnaire=False).fit(X, cohort.outcome).predict_proba(X)
        for X in (polars_frame, polars_frame.to_numpy(), pandas_frame)
    )
    assert np.array_equal(polars_risk, numpy_risk)
    assert np.array_equal(polars_risk, pandas_risk)


def test_risks_are_calibrated_and_intervals_cover_the_true_risk():
    coverages, mean_risk_ratios, slopes = [], [], []
    for seed in range(12):
        training = read_cohort(simulate(1500, seed=seed))
        estimator = RiskModel().fit(training.table, training.outcome, other_tests=training.other_tests)
        test_data = simulate(2000, seed=100 + seed)
        table, true_risk = read_cohort(test_data).table, test_data["true_risk"].to_numpy()
        low, high = estimator.predict_interval(table).T
        coverages.append(np.mean((low < true_risk) & (true_risk < high)))
        mean_risk_ratios.append(estimator.predict_proba(table)[:, 1].mean() / true_risk.mean())
        slopes.append(np.polyfit(estimator.decision_function(table), logit(true_risk), 1)[0])
    assert 0.92 < np.mean(coverages) < 0.985
    assert np.mean(mean_risk_ratios) == pytest.approx(1, abs=0.08)
    assert np.mean(slopes) == pytest.approx(1, abs=0.15)


def test_large_cohort_recovers_the_true_risks():
    table = simulate(40_000, gaps=False)
    large_cohort = read_cohort(table)
    estimator = RiskModel().fit(large_cohort.table, large_cohort.outcome)
    error = estimator.decision_function(large_cohort.table) - logit(table["true_risk"].to_numpy())
    assert np.sqrt(np.mean(error**2)) < 0.17


def test_duplicated_rows_do_not_cause_overfitting():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(200, 20)), 4, axis=0)
    y = np.repeat(rng.random(200) < 0.3, 4)
    assert RiskModel().fit(X, y).predict_proba(rng.normal(size=(500, 20)))[:, 1].std() < 0.07


def test_nonlinear_categorical_and_interaction_effects_are_learned():
    rng = np.random.default_rng(1)
    numeric_columns = {name: rng.normal(size=4000) for name in "uab"}
    table = pl.DataFrame(numeric_columns | {"site": rng.choice(["x", "y", "z"], 4000)})
    true_logit = (table["u"] ** 2 - 2 + 1.2 * table["a"] * table["b"] + (table["site"] == "y")).to_numpy()
    y = rng.random(4000) < expit(true_logit)
    estimator = RiskModel().fit(table[:3000], y[:3000])
    assert estimator.basis_.pairs
    auroc = roc_auc_score(y[3000:], estimator.decision_function(table[3000:]))
    assert auroc > roc_auc_score(y[3000:], true_logit[3000:]) - 0.015
    level_variants = table[[0] * 4].with_columns(site=pl.Series(["new", None, " Y", "y"]))
    unseen, missing, uppercase, lowercase = estimator.decision_function(level_variants)
    assert unseen == missing < uppercase == lowercase


def test_declared_direction_makes_the_effect_monotonic():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"Dose": np.linspace(0, 5, 400), "kind": ["a", "b"] * 200})
    y = rng.random(400) < expit(np.sin(2 * table["Dose"].to_numpy()) * 2)
    estimator = RiskModel(directions={"dose": -1}).fit(table, y)
    assert (np.diff(estimator.decision_function(table[::2])) <= 0).all()


@pytest.mark.parametrize(
    ("directions", "expected_message"),
    [
        ({"site": 1}, '"site" holds text, so its direction must be 0; got 1'),
        ({"age": 2}, 'direction of "age" must be 1, -1 or 0; got 2'),
        ({3: 1}, "index from 0 to 2; got 3"),
        ({"schiller": -1}, '"schiller" is an examination, so its direction must be 1; got -1'),
    ],
)
def test_invalid_directions_are_rejected(directions, expected_message):
    table = pl.DataFrame({"age": np.linspace(20, 60, 40), "site": ["a", "b"] * 20, "schiller": [0, 1] * 20})
    with pytest.raises(InputError, match=expected_message):
        RiskModel(directions=directions, questionnaire=True).fit(table, np.arange(40) % 4 == 0)


@pytest.mark.parametrize(
    "available", [["cytology"], ["hinselmann"], ["schiller"], ["cytology", "hinselmann"]]
)
def test_examined_model_is_calibrated_for_a_subset_of_examinations(uci, available):
    examined = uci.select_stage("examined")
    estimator = RiskModel().fit(examined.table, examined.outcome, other_tests=examined.other_tests)
    null_columns = [pl.lit(None, pl.Float64).alias(name) for name in EXAMINATIONS if name not in available]
    risk = estimator.predict_proba(examined.table.with_columns(null_columns))[:, 1]
    for finding in (0, 1):
        mask = (examined.table[available[0]] == finding).to_numpy()
        assert risk[mask].mean() == pytest.approx(
            examined.observations.select_rows(mask).observed_risk, abs=0.02
        )
