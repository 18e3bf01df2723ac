"""The honest protocol has no leakage, and each ladder removes the leakage of a published one."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from papers.helpers import FAST_REPRODUCE_SETTINGS, parametrize_papers, run_published_protocol
from sklearn import metrics
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

import cervirisk
from cervirisk.learners.splitting import make_splits
from cervirisk.methods.papers import PAPERS
from cervirisk.papers.protocol import HONEST_PROTOCOL
from cervirisk.papers.reproduce.experiment import Experiment, ExperimentInputs
from cervirisk.papers.reproduce.plan import ExperimentPlan
from cervirisk.papers.reproduce.scoring import ClassPredictions, compute_metrics
from cervirisk.papers.reproduce.targets import read_targets
from cervirisk.papers.results import METRICS

BALANCED_VARIANTS = [
    ("ccpm", "dbscan-smote-forest"),
    ("boosted", "mlp-gradient-all"),
    ("pca-ga-mlp", "all-forest"),
]


@pytest.fixture(scope="module")
def shuffled_inputs():
    """Random outcomes. Half the rows are duplicated, so that a split that separates duplicates also leaks."""
    table = cervirisk.read_cohort("example:240", target="biopsy").table
    outcome = np.random.default_rng(0).permutation(np.arange(240) < 60).astype(int)
    table = table.with_columns(biopsy=outcome)[np.r_[np.arange(240), np.arange(120)]]
    return ExperimentInputs(read_targets(table, ["biopsy"]), 0, FAST_REPRODUCE_SETTINGS | {"n_estimators": 3})


def compute_honest_aurocs(paper_name, target, inputs):
    experiment = Experiment(paper_name, target, HONEST_PROTOCOL)
    return {
        variant_name: estimates["auroc"].value
        for family in ExperimentPlan([PAPERS[paper_name]], inputs).families[paper_name, target]
        for variant_name, estimates in experiment.evaluate_variants(family, inputs).metrics.items()
    }


def test_honest_metrics_match_scikit_learn_cross_validation(uci_inputs):
    data = uci_inputs.targets["biopsy"]
    X = data.cohort.table.drop("stds_years_since_first", "stds_years_since_last").to_numpy()
    y = data.labels
    pipeline = make_pipeline(
        SimpleImputer(strategy="median"),
        StandardScaler(),
        RandomOverSampler(random_state=0),
        LogisticRegression(max_iter=1000),
    )
    splits = make_splits(y, data.fold_groups, 5, 0)
    risks = cross_val_predict(pipeline, X, y, cv=splits, method="predict_proba")[:, 1]
    predicted = risks > 0.5
    expected = {
        "accuracy": metrics.accuracy_score(y, predicted),
        "sensitivity": metrics.recall_score(y, predicted),
        "specificity": metrics.recall_score(y, predicted, pos_label=0),
        "precision": metrics.precision_score(y, predicted),
        "f1": metrics.f1_score(y, predicted),
        "auroc": metrics.roc_auc_score(y, risks),
    }
    result = Experiment("pca-ga-mlp", "biopsy", HONEST_PROTOCOL).evaluate_variants(
        ["all-logistic"], uci_inputs
    )
    actual = {metric: result.metrics["all-logistic"][metric].value for metric in METRICS}
    assert actual == pytest.approx(expected, abs=1e-4)


def test_multiclass_metrics_match_scikit_learn_macro_averages():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(3, size=200), rng.dirichlet(np.ones(3), size=200)
    predicted = scores.argmax(axis=1)
    estimates = compute_metrics(y, np.arange(200), ClassPredictions(predicted, scores))
    expected = metrics.precision_recall_fscore_support(y, predicted, average="macro")[:3]
    assert [estimates[metric].value for metric in ("precision", "sensitivity", "f1")] == pytest.approx(
        expected
    )
    assert estimates["auroc"].value == pytest.approx(metrics.roc_auc_score(y, scores, multi_class="ovr"))


@parametrize_papers
def test_honest_auroc_of_every_variant_is_at_chance_on_shuffled_outcomes(paper_name, shuffled_inputs):
    aurocs = compute_honest_aurocs(paper_name, "biopsy", shuffled_inputs)
    # The standard error is about 0.045.
    assert aurocs == pytest.approx(dict.fromkeys(PAPERS[paper_name].variants, 0.5), abs=0.14)


def test_honest_auroc_of_both_multiclass_strategies_is_at_chance_on_random_classes(shuffled_inputs):
    data = shuffled_inputs.targets["biopsy"]
    labels = np.random.default_rng(0).integers(3, size=len(data.labels))[data.patient_ids]
    inputs = replace(shuffled_inputs, targets={"tests_positive": replace(data, labels=labels)})
    aurocs = compute_honest_aurocs("boosted", "tests_positive", inputs)
    assert list(aurocs.values()) == pytest.approx([0.5] * 24, abs=0.1)


@pytest.mark.parametrize(("paper_name", "variant_name"), BALANCED_VARIANTS)
def test_published_protocol_has_a_high_auroc_on_shuffled_outcomes(paper_name, variant_name, shuffled_inputs):
    result = run_published_protocol(paper_name, variant_name, shuffled_inputs, n_estimators=8)
    assert result.metrics[variant_name]["auroc"].value > 0.7


@parametrize_papers
def test_test_fold_affects_scores_only_under_a_leaking_protocol(paper_name, monkeypatch):
    """The inputs of the first 30 test rows are fixed. The other test inputs and all test labels change."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(160, 14)), (rng.random(160) < 0.3).astype(int)
    X[::7, ::2] = np.nan
    modified_X, modified_y = X.copy(), np.r_[1 - y[:60], y[60:]]
    modified_X[30:60] = 3 * X[30:60] + 1
    monkeypatch.setattr(Experiment, "make_splits", lambda *_: [(np.arange(60, 160), np.arange(60))])

    def compute_fixed_row_scores(protocol, features, labels):
        scores = []
        monkeypatch.setattr(
            f"{Experiment.__module__}.compute_metrics",
            lambda labels, patient_ids, predictions: scores.append(predictions.scores[:30]),
        )
        table = pl.DataFrame(features).fill_nan(None).with_columns(ill=labels)
        inputs = ExperimentInputs(
            read_targets(table, ["ill"]), 0, FAST_REPRODUCE_SETTINGS | {"n_estimators": 8}
        )
        Experiment(paper_name, "ill", protocol).evaluate_variants([PAPERS[paper_name].headline], inputs)
        return scores[0]

    np.testing.assert_array_equal(
        compute_fixed_row_scores(HONEST_PROTOCOL, X, y),
        compute_fixed_row_scores(HONEST_PROTOCOL, modified_X, modified_y),
    )
    leaking_protocol = replace(HONEST_PROTOCOL, steps_before_split=("encode", "drop", "impute"))
    assert not np.array_equal(
        compute_fixed_row_scores(leaking_protocol, X, y),
        compute_fixed_row_scores(leaking_protocol, modified_X, modified_y),
    )


def test_balanced_variants_cover_every_paper_with_a_balance_step():
    paper_names = [
        paper.name
        for paper in PAPERS.values()
        if "balance" in paper.variants[paper.headline].pipeline_factory().named_steps
    ]
    assert paper_names == [paper_name for paper_name, _ in BALANCED_VARIANTS]


@pytest.mark.parametrize(("paper_name", "variant_name"), BALANCED_VARIANTS)
def test_ladder_moves_balancing_after_the_split_once_and_alone(paper_name, variant_name, shuffled_inputs):
    transitions = [
        (previous, current)
        for previous, current in pairwise(PAPERS[paper_name].protocols)
        if ("balance" in previous.steps_before_split) != ("balance" in current.steps_before_split)
    ]
    assert len(transitions) == 1
    previous, current = transitions[0]
    assert previous.steps_before_split == (*current.steps_before_split, "balance")
    assert current == replace(previous, title=current.title, steps_before_split=current.steps_before_split)

    # Only a leading run of steps is fitted before the split, so check where the balancer really ran.
    for protocol, is_before_split in ((previous, True), (current, False)):
        result = Experiment(paper_name, "biopsy", protocol).evaluate_variants([variant_name], shuffled_inputs)
        assert ("balanced" in result.choices_before_split) == is_before_split
        assert {"balanced" in choices for choices in result.choices_by_split} == {not is_before_split}


@pytest.mark.parametrize("paper_name", PAPERS)
def test_the_last_steps_of_a_ladder_change_one_thing_each(paper_name):
    *_, unblanked, blanked, honest = PAPERS[paper_name].protocols
    assert (unblanked.split_count, unblanked.test_fraction) == (5, None)
    assert blanked == replace(unblanked, title=blanked.title, clears_contradictions=True) != unblanked
    assert honest == replace(blanked, title=honest.title, is_honest=True, optional_columns=())
