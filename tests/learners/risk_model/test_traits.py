"""Tables with known risks, each with one trait of real programme data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from cervirisk import RiskModel

ROW_COUNT = 4000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def predict_risks(model, **columns):
    return model.predict_proba(pl.DataFrame(columns, strict=False))[:, 1]


def fit_model(rng, risk, directions=None, **columns):
    table = pl.DataFrame(columns, nan_to_null=True)
    return RiskModel(directions=directions).fit(table, rng.random(table.height) < risk)


def test_blank_has_its_own_effect_and_an_unseen_level_is_not_a_blank(rng):
    codes = rng.choice(3, ROW_COUNT, p=[0.7, 0.15, 0.15])
    strain = pl.Series([None, "a", "b"]).gather(codes)
    model = fit_model(rng, np.array([0.005, 0.4, 0.1])[codes], strain=strain)
    blank, high, low, unseen = predict_risks(model, strain=[None, "a", "b", "c"])
    assert (blank, high, low) == pytest.approx((0.005, 0.4, 0.1), rel=0.2, abs=0.003)
    assert low < unseen < high
    contributions = model.contributions(pl.DataFrame({"strain": [None, "b"]}))[:, 0]
    assert contributions[0] < 0 < contributions[1]


def test_unticked_box_is_a_no(rng):
    is_ticked = rng.random(ROW_COUNT) < 0.2
    model = fit_model(rng, np.where(is_ticked, 0.3, 0.05), box=np.where(is_ticked, 1, np.nan))
    ticked, blank, zero = predict_risks(model, box=[1, None, 0])
    assert (ticked, blank) == pytest.approx((0.3, 0.05), rel=0.15)
    assert zero == blank


@pytest.mark.parametrize("skipped_risk", [0.0, 0.5])
def test_skipped_item_neither_lowers_a_risk_nor_bends_the_others(rng, skipped_risk):
    smokes = rng.integers(2, size=ROW_COUNT).astype(float)
    is_skipped = rng.random(ROW_COUNT) < 0.4
    risk = np.where(is_skipped, skipped_risk, 0.1 + 0.1 * smokes)
    partners = rng.integers(1, 5, ROW_COUNT)
    model = fit_model(rng, risk, smokes=np.where(is_skipped, np.nan, smokes), partners=partners)
    no, yes, skipped = predict_risks(model, smokes=[0, 1, None], partners=[2] * 3)
    assert (no, yes) == pytest.approx((0.1, 0.2), abs=0.025)
    assert skipped == pytest.approx(max(skipped_risk, 0.143), abs=0.025)


@pytest.mark.parametrize("limit", [0.0, 45.0, 99999.0])
def test_detection_limit_gets_a_step(rng, limit):
    is_tied = rng.random(ROW_COUNT) < 0.75
    values = np.where(is_tied, limit, rng.uniform(0.2, 44.8, ROW_COUNT).round(1))
    model = fit_model(rng, np.where(is_tied, 0.01, 0.3), assay=values)
    tied, *measured = predict_risks(model, assay=[limit, 0.1, 20.0, 44.9])
    assert tied == pytest.approx(0.01, abs=0.004)
    assert measured == pytest.approx([0.3] * 3, abs=0.06)


@pytest.mark.parametrize("library", ["polars", "pandas"])
@pytest.mark.parametrize("top_count", [0, 3])
def test_rare_ordered_level_is_shrunk_toward_its_neighbour(rng, library, top_count):
    levels = ["mild", "moderate", "severe", "extreme"]
    codes = np.repeat(np.arange(4), [1500, 400, 150, top_count])
    outcome = rng.random(len(codes)) < np.array([0.02, 0.1, 0.4, 1])[codes]
    if library == "polars":
        table = pl.DataFrame({"grade": pl.Series(levels, dtype=pl.Enum(levels)).gather(codes)})
    else:
        table = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, levels, ordered=True)})
    risks = predict_risks(RiskModel().fit(table, outcome), grade=levels)
    assert (np.diff(risks) > 0).all()
    assert risks[-1] < 0.95


def test_rare_unordered_levels_are_pooled_without_being_named(rng):
    levels = pl.Series(["a"] * 900 + ["b"] * 900 + ["c"] * 4 + [None] * 200)
    model = fit_model(rng, np.repeat([0.05, 0.1, 1, 0.05], [900, 900, 4, 200]), kind=levels)
    common, rare = predict_risks(model, kind=["b", "c"])
    assert model.levels_ == {0: ["a", "b"]}
    assert 2 * common < rare < 0.95


def test_interaction_of_categories_is_found(rng):
    left, right = rng.integers(3, size=(2, 2 * ROW_COUNT))
    cell_risks = np.array([[0.05, 0.05, 0.4], [0.05, 0.3, 0.05], [0.1, 0.1, 0.1]])
    names = np.array(["a", "b", "c"])
    model = fit_model(rng, cell_risks[left, right], left=names[left], right=names[right])
    risks = predict_risks(model, left=names.repeat(3), right=np.tile(names, 3))
    assert risks == pytest.approx(cell_risks.ravel(), abs=0.035)


@pytest.mark.parametrize("directions", [{"a": 1}, {"a": 1, "b": -1}, {"a": 1, "b": 1}, {"a": -1, "b": -1}])
def test_interaction_keeps_the_directions(rng, directions):
    a, b = rng.integers(2, size=(2, ROW_COUNT))
    cell_risks = np.array([[0.05, 0.05], [0.4, 0.02]])
    model = fit_model(rng, cell_risks[a, b], directions, a=a, b=b)
    risks = predict_risks(model, a=[0, 0, 1, 1], b=[0, 1, 0, 1]).reshape(2, 2)
    for axis, name in enumerate("ab"):
        assert (directions.get(name, 0) * np.diff(risks, axis=axis) >= -1e-12).all()
    if directions["a"] == 1 and directions.get("b") != 1:
        assert risks == pytest.approx(np.array([[0.05, 0.035], [0.4, 0.035]]), abs=0.025)


def test_noise_gets_no_interactions(rng):
    pair_counts = []
    for _ in range(8):
        numbers = {f"x{index}": rng.normal(size=400) for index in range(5)}
        levels = {f"c{index}": rng.choice(list("abcd"), 400) for index in range(2)}
        pair_counts.append(len(fit_model(rng, expit(numbers["x0"] - 2), **numbers, **levels).interactions_))
    assert pair_counts == [0] * 8


def test_large_table_with_merged_rows_gets_only_its_true_interaction(rng):
    a, b = rng.integers(2, size=(2, 30_000))
    is_blank = rng.random(30_000) < 0.2
    marker = np.where(is_blank, np.nan, rng.normal(size=30_000))
    model = fit_model(rng, expit(1.5 * a * b + is_blank - 4), a=a, b=b, marker=marker)
    assert model.interactions_ == [[0, 1]]


def test_wide_table_with_one_signal_ranks_almost_as_well_as_the_signal(rng):
    X = rng.normal(size=(2150, 200))
    y = rng.random(len(X)) < expit(1.8 * X[:, 77])
    model = RiskModel().fit(X[:150], y[:150])
    auroc = roc_auc_score(y[150:], model.decision_function(X[150:]))
    assert auroc > roc_auc_score(y[150:], X[150:, 77]) - 0.03
    assert not model.interactions_


@pytest.mark.parametrize(("outcome_name", "is_constrained"), [("CIN2+", True), ("missed_visit", False)])
def test_directions_apply_only_to_a_cervical_outcome(rng, outcome_name, is_constrained):
    table = pl.DataFrame({"smokes": rng.integers(2, size=ROW_COUNT), "partners": rng.poisson(3, ROW_COUNT)})
    outcome = pl.Series(outcome_name, rng.random(ROW_COUNT) < 0.25 - 0.15 * table["smokes"].to_numpy())
    model = RiskModel().fit(table, outcome)
    no, yes = predict_risks(model, smokes=[0, 1], partners=[3, 3])
    assert model.contradicted_directions_ == ({"smokes": 1} if is_constrained else {})
    assert no <= yes if is_constrained else (no, yes) == pytest.approx((0.25, 0.1), abs=0.025)
