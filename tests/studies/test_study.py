from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from cervirisk import InputError, RiskModel, read_cohort, simulate, study
from cervirisk.methods.method import Method

FAST_OPTIONS = {"repeats": 1, "refits": 0, "jobs": 1}


class RecordingTransformer(TransformerMixin, BaseEstimator):
    """Records the training patients and the test patients of each fit."""

    calls = None

    def fit(self, X, y):
        self.training_tags_ = set(X["tag"])
        return self

    def fit_transform(self, X, y):
        self.fit(X, y)
        return X

    def transform(self, X):
        RecordingTransformer.calls.append((self.training_tags_, list(X["tag"])))
        return X


def make_visit_cohort():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 2)
    x = rng.normal(size=300)
    table = {
        "tag": patient + 0.5,
        "patient": patient,
        "x": x,
        "site": rng.choice(["north", "south", "east"], 300),
    }
    dates = [f"{day % 28 + 1}/06/{2020 + day % 3}" for day in range(300)]
    return read_cohort(table | {"visit_date": dates, "y": rng.random(300) < expit(x - 1)}, target="y")


def record_training_tables(monkeypatch):
    """Return a list to which every later `RiskModel.fit` appends its training table."""
    tables = []
    original_fit = RiskModel.fit

    def record_and_fit(self, X, y, **options):
        tables.append(X)
        return original_fit(self, X, y, **options)

    monkeypatch.setattr(RiskModel, "fit", record_and_fit)
    return tables


@pytest.mark.parametrize("design", [{"repeats": 2}, {"split_by": "site"}, {"split_by": "visit_date"}])
def test_no_test_patient_is_in_a_training_set(monkeypatch, design):
    monkeypatch.setattr(RecordingTransformer, "calls", [])
    training_tables = record_training_tables(monkeypatch)
    spy = Method.of("spy", make_pipeline(RecordingTransformer(), DummyClassifier()))
    result = study(make_visit_cohort(), methods=[spy], group="patient", **FAST_OPTIONS | design)
    assert len(RecordingTransformer.calls) == (10 if "repeats" in design else 3)
    assert all(
        training_tags and training_tags.isdisjoint(test_tags)
        for training_tags, test_tags in RecordingTransformer.calls
    )
    assert sum(len(test_tags) for _, test_tags in RecordingTransformer.calls) == 300 * result.design.repeats
    fold_tags = [set(table["tag"]) for table in training_tables[1:]]  # The first fit is the final model.
    assert fold_tags == [training_tags for training_tags, _ in RecordingTransformer.calls]


def test_shuffled_outcomes_give_chance_auroc_with_triplicated_rows():
    aurocs = []
    for seed in range(3):
        table = simulate(500, seed=seed).with_columns(
            biopsy=pl.Series(np.random.default_rng(seed).random(500) < 0.3)
        )
        result = study(read_cohort(pl.concat([table] * 3)), **FAST_OPTIONS)
        aurocs.append([method.metrics["auroc"].value for method in result.methods.values()])
        assert abs(result.methods["recommended"].metrics["brier_skill"].value) < 0.02
    assert np.mean(aurocs, axis=0) == pytest.approx(0.5, abs=0.05)


def test_result_depends_on_seed_and_not_on_jobs():
    serial, parallel, reseeded = (
        study(make_visit_cohort(), repeats=1, refits=2, jobs=jobs, seed=seed)
        for jobs, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert serial.to_dict() == parallel.to_dict() != reseeded.to_dict()
    assert serial.predictions.equals(parallel.predictions) and serial.model.content == parallel.model.content


def test_results_agree_with_the_out_of_fold_predictions():
    result = study(make_visit_cohort(), by=["site", "x"], **FAST_OPTIONS)
    table, sites = result.predictions, make_visit_cohort().table["site"]
    assert result.methods["forest"].metrics["auroc"].value == pytest.approx(
        roc_auc_score(table["outcome"], table["risk_forest"])
    )
    north = next(subgroup for subgroup in result.subgroups if subgroup.level == "north")
    assert north.metrics["auroc"].value == pytest.approx(
        roc_auc_score(*table.filter(sites == "north")["outcome", "risk"])
    )
    assert [subgroup.rows for subgroup in result.subgroups if subgroup.column == "x"] == [100, 100, 100]


def test_coincidental_duplicates_are_different_patients_and_auroc_is_within_site(monkeypatch):
    rng = np.random.default_rng(0)
    X, site = rng.integers(2, size=(5, 3000)), np.arange(3000) % 15
    y = rng.random(3000) < expit(X.sum(axis=0) * 0.7 - 4 + site / 4)
    cohort = read_cohort(dict(zip("abcde", X, strict=True)) | {"site": site, "y": y}, target="y")
    training_tables = record_training_tables(monkeypatch)
    methods = study(cohort, split_by="site", **FAST_OPTIONS).methods
    assert [len(table) for table in training_tables] == [3000] + [2800] * 15
    expected_auroc = np.mean(
        [roc_auc_score(y[site == index], X.sum(axis=0)[site == index]) for index in range(15)]
    )
    auroc = methods["recommended"].metrics["auroc"]
    assert auroc.value == pytest.approx(expected_auroc, abs=0.02) and auroc.high - auroc.low < 0.05
    assert methods["average"].metrics["auroc"].value == pytest.approx(0.5)


def test_column_stays_categorical_in_a_fold_with_only_numeric_levels():
    rng = np.random.default_rng(0)
    site, stage = np.arange(300) % 3, rng.choice(["1", "2", "10"], 300)
    stage = np.where((site == 0) & (stage == "2"), "3a", stage)
    table = {
        "site": site,
        "Stage": stage,
        "sample_code": rng.integers(1, 13, 300) * 10,
        "y": rng.random(300) < 0.4,
    }
    result = study(read_cohort(table, target="y"), split_by="site", **FAST_OPTIONS)
    assert [summary.levels for summary in result.model.card.inputs] == [["1", "10", "2", "3a"], None]


def test_study_accepts_a_single_binary_input():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=400)
    result = study(
        read_cohort({"exposed": x, "y": rng.random(400) < 0.1 + 0.4 * x}, target="y"), **FAST_OPTIONS
    )
    assert result.methods["recommended"].metrics["auroc"].low > 0.55


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stage": "examined"}, "needs --target biopsy"),
        ({"methods": "magic"}, 'no method "magic"'),
        ({"group": "site"}, "3 events and 3 non-events"),
        ({"by": ["cite"]}, 'Did you mean "site"'),
        ({"folds": 1}, "folds must be between 2 and 20; got 1"),
        ({"repeats": 0}, "repeats must be between 1 and 100; got 0"),
        ({"refits": 1001}, "refits must be between 0 and 1000; got 1001"),
        ({"seed": -1}, "seed must be between 0 and 4294967295; got -1"),
        (
            {"methods": [replace(Method.of("slow", DummyClassifier()), max_rows=100)]},
            "slow cannot fit more than 100 rows",
        ),
    ],
)
def test_invalid_option_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        study(make_visit_cohort(), **FAST_OPTIONS | options)


def test_performance_on_the_public_cohort(uci):
    metrics = study(uci, **FAST_OPTIONS).methods["recommended"].metrics
    assert 0.6 < metrics["auroc"].value < 0.72 and metrics["brier_skill"].value > 0
    examined = study(uci, stage="examined", **FAST_OPTIONS)
    assert examined.single_tests["schiller"]["auroc"].value == pytest.approx((48 / 55 + 777 / 803) / 2)
    assert examined.methods["recommended"].metrics["auroc"].value > 0.92


def test_checkpoints_are_reused_only_for_identical_methods(tmp_path):
    def get_initial_progress(strategy):
        reports, method = [], Method.of("custom", DummyClassifier(strategy=strategy))
        study(
            make_visit_cohort(),
            methods=[method],
            folds=2,
            resume=tmp_path,
            progress=lambda *counts: reports.append(counts),
            **FAST_OPTIONS,
        )
        return reports[0]

    assert [get_initial_progress(strategy) for strategy in ("prior", "prior", "uniform")] == [
        (0, 11),
        (11, 11),
        (0, 11),
    ]
