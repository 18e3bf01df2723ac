"""Fitting and calibrating the pipelines of the papers, as a study does."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from papers.helpers import (
    VARIANT_NAMES,
    build_generic_cohort,
    build_method,
    build_training,
    parametrize_papers,
)
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import cervirisk
from cervirisk import InputError
from cervirisk.cohort.observations import Observations
from cervirisk.learners import splitting, validation
from cervirisk.methods.method import Training
from cervirisk.methods.papers import PAPERS
from cervirisk.papers.boosted.pipeline import CLASSIFIERS
from cervirisk.papers.pipelines.fitting import Dataset, fit_step, fit_steps, require_finite_scores


def build_methods_without_export():
    return [replace(build_method(paper_name), export=None) for paper_name in PAPERS]


@pytest.mark.parametrize(
    ("paper_name", "variant_name"),
    [("ccpm", "dbscan-smote-bayes"), ("pca-ga-mlp", "pca2-lda"), ("pca-ga-mlp", "all-lda")],
)
def test_classifier_that_needs_a_variance_rejects_constant_inputs(paper_name, variant_name):
    observations = Observations.from_outcome((np.arange(60) < 15).astype(int))
    with pytest.raises(InputError, match="no input varies"):
        build_method(paper_name, variant_name).fit(Training(pl.DataFrame({"x": np.zeros(60)}), observations))


def test_lda_rejects_an_input_that_varies_only_between_classes():
    y = np.arange(20) % 2
    with pytest.raises(InputError, match="no input varies"):
        fit_step(LinearDiscriminantAnalysis(), Dataset(y[:, None].astype(float), y))


def test_non_finite_scores_are_rejected():
    with pytest.raises(InputError, match="LinearDiscriminantAnalysis returned NaN or infinite scores"):
        require_finite_scores(np.array([0.5, np.nan]), LinearDiscriminantAnalysis())


@pytest.mark.parametrize(("learner", "method_name"), [("svm", "decision_function"), ("mlp", "predict_proba")])
def test_first_adaboost_stage_equals_the_plain_learner(learner, method_name):
    X = np.random.default_rng(0).normal(size=(150, 3))
    dataset = Dataset(X, (X[:, 0] > X[:, 2] ** 2 - 1).astype(int))
    ensemble = clone(CLASSIFIERS[learner]["adaboost"]).set_params(n_estimators=1, random_state=0)
    fit_step(ensemble, dataset)
    first_stage = ensemble.estimators_[0].estimator_
    plain = clone(CLASSIFIERS[learner]["plain"]).set_params(random_state=first_stage.random_state)
    fit_step(plain, dataset)
    np.testing.assert_allclose(
        getattr(first_stage, method_name)(X), getattr(plain, method_name)(X), atol=1e-6
    )


def test_boosted_imputes_the_mean_or_mode_and_drops_four_columns(uci):
    pipeline = PAPERS["boosted"].variants["svm-plain-all"].pipeline_factory()
    assert fit_steps(pipeline.steps[:3], Dataset(uci.table, uci.outcome)).X.shape == (858, 28)
    fill_values = dict(
        zip(pipeline["drop"].get_feature_names_out(), pipeline["impute"].statistics_, strict=True)
    )
    assert (fill_values["smokes"], fill_values["hormonal_contraceptives"]) == (0, 1)
    assert fill_values["partners"] == pytest.approx(uci.table["partners"].mean())


@pytest.mark.parametrize("paper_name", ["ccpm", "boosted", "pca-ga-mlp"])
def test_calibration_removes_the_bias_of_class_balancing(paper_name, uci):
    fitted = build_method(paper_name, n_estimators=10).fit(build_training(uci))
    observed_risk = uci.observations.observed_risk
    assert fitted.pipeline.predict_proba(uci.table)[:, 1].mean() > 2 * observed_risk
    assert fitted.predict_proba(uci.table)[:, 1].mean() == pytest.approx(observed_risk, abs=0.015)


def test_study_validates_exports_and_compares_every_paper():
    methods = [build_method(paper_name) for paper_name in PAPERS]
    result = cervirisk.study(build_generic_cohort(), methods=methods, folds=3, repeats=2, refits=0, jobs=1)
    assert [result.methods[paper_name].repeats for paper_name in PAPERS] == [2, 2, 1, 1]
    for paper_name in PAPERS:
        assert result.methods[paper_name].metrics["auroc"].low > 0.5
        difference = result.methods[paper_name].difference["auroc"]
        assert difference.low < difference.value < difference.high
        model = result.models[paper_name]
        assert model.card.method == paper_name
        assert "interval" in model.card.lacks[0]
        predictions = model.predict(
            {"marker": [-150, 150], "site": ["south", "North"], "constant": [1, None]}
        )
        assert predictions["risk"][0] < predictions["risk"][1]
        assert predictions["risk_low"].is_null().all()


def test_every_variant_fits_a_generic_cohort_with_three_events():
    training = build_training(build_generic_cohort())
    outcome = training.observations.outcome
    subset = training.select_rows(np.r_[np.flatnonzero(outcome)[:3], np.flatnonzero(outcome == 0)[:40]])
    for paper_name, variant_name in VARIANT_NAMES:
        fitted = build_method(paper_name, variant_name, n_estimators=2).fit(subset)
        probabilities = fitted.predict_proba(training.table)
        assert np.all((probabilities >= 0) & (probabilities <= 1)), variant_name
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@parametrize_papers
def test_single_event_raises_an_input_error(paper_name):
    training = build_training(build_generic_cohort())
    observations = replace(training.observations, outcome=(np.arange(300) == 0).astype(int))
    with pytest.raises(InputError, match="rarer outcome is in 1 row of 300"):
        build_method(paper_name).fit(replace(training, observations=observations))


@parametrize_papers
def test_inner_splits_keep_the_rows_and_copies_of_a_patient_together(paper_name, monkeypatch):
    """Each patient has a unique input value, so a value on both sides of a split reveals leakage."""
    patient_ids = np.tile(np.arange(60), 3)
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=60)[patient_ids]})
    input_columns = [table["x"].to_numpy()]
    overlap_counts = []
    validate_data = validation.validate_data

    def record_input_column(estimator, X, y):
        input_columns.append(np.asarray(X)[:, 0])
        return validate_data(estimator, X, y)

    def wrap_splitter(splitter):
        def split_and_count_overlaps(y, *arguments):
            splits = splitter(y, *arguments)
            values = input_columns[-1]
            for train_indices, test_indices in splits if isinstance(splits, list) else [splits]:
                overlap_counts.append(len(set(values[train_indices]) & set(values[test_indices])))
            return splits

        return split_and_count_overlaps

    monkeypatch.setattr(validation, "validate_data", record_input_column)
    for target, splitter in (
        ("cervirisk.learners.search.make_splits", splitting.make_splits),
        ("cervirisk.papers.pipelines.calibration.make_splits", splitting.make_splits),
        ("cervirisk.learners.stopping.make_holdout_split", splitting.make_holdout_split),
    ):
        monkeypatch.setattr(target, wrap_splitter(splitter))
    build_method(paper_name).fit(Training(table, Observations((patient_ids < 15).astype(int), patient_ids)))
    assert len(overlap_counts) >= (3 if paper_name == "ccpm" else 6)
    assert not any(overlap_counts)


def test_study_auroc_is_at_chance_on_shuffled_outcomes():
    outcome = np.random.default_rng(0).permutation(np.arange(600) < 150).astype(np.int8)
    cohort = cervirisk.read_cohort("example:600", target="biopsy")
    cohort = replace(cohort, observations=Observations.from_outcome(outcome))
    result = cervirisk.study(
        cohort, methods=build_methods_without_export(), folds=3, repeats=1, refits=0, jobs=1
    )
    aurocs = {paper_name: result.methods[paper_name].metrics["auroc"].value for paper_name in PAPERS}
    assert aurocs == pytest.approx(dict.fromkeys(PAPERS, 0.5), abs=0.08)  # three standard errors


def test_out_of_fold_risk_is_independent_of_the_other_rows_in_its_fold():
    """A step fitted on the test fold would propagate the modifications to its unmodified rows."""
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(160, 14)), np.repeat(["north", "south"], 80)
    outcome = X[:, 0] + rng.logistic(size=160) > 1
    X[rng.random(X.shape) < 0.05] = np.nan

    def compute_risks():
        table = pl.DataFrame(X).fill_nan(None).with_columns(ill=outcome, site=site)
        cohort = cervirisk.read_cohort(table, target="ill")
        result = cervirisk.study(
            cohort, methods=build_methods_without_export(), split_by="site", refits=0, jobs=1
        )
        return np.array([result.methods[paper_name].risk for paper_name in PAPERS])

    original_risks = compute_risks()
    X[40:80] = 3 * X[40:80] + 1
    outcome[:80] = ~outcome[:80]
    modified_risks = compute_risks()
    np.testing.assert_allclose(modified_risks[:, :40], original_risks[:, :40], rtol=0, atol=1e-12)
    assert (modified_risks[:, 80:] != original_risks[:, 80:]).any(axis=1).all()
