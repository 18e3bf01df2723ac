"""Gradient boosting, and centroid-displacement KNN."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_classification, make_moons
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from cervirisk.learners import CentroidDisplacementKNN, GradientBoosting, NeuralNetworkRegressor


def fit_booster_and_reference(X, y, depth, **options):
    booster = GradientBoosting(DecisionTreeRegressor(max_depth=depth), **options)
    return booster.fit(X, y), GradientBoostingClassifier(max_depth=depth, **options).fit(X, y)


def test_boosted_cart_agrees_with_scikit_learn():
    X, y = make_classification(1000, 6, n_redundant=0, weights=[0.8], flip_y=0.1, random_state=0)
    booster, reference = fit_booster_and_reference(
        X[:800], y[:800], 2, n_estimators=30, learning_rate=0.1, random_state=0
    )
    np.testing.assert_allclose(booster.predict_proba(X), reference.predict_proba(X), atol=1e-9)


@settings(max_examples=25)
@given(st.integers(1, 4), st.sampled_from([0.1, 0.5]), st.integers(0, 99))
def test_boosted_cart_differs_from_scikit_learn_only_where_two_splits_tie(depth, learning_rate, seed):
    X, y = make_classification(200, 6, weights=[0.8], flip_y=0.1, random_state=seed)
    booster, reference = fit_booster_and_reference(
        X, y, depth, n_estimators=12, learning_rate=learning_rate, random_state=seed
    )
    log_odds, expected_stages = booster.intercept_, reference.staged_decision_function(X)
    for tree, step, (reference_tree,) in zip(
        booster.estimators_, booster.steps_, reference.estimators_, strict=True
    ):
        log_odds = log_odds + step[tree.apply(X)]
        if not np.allclose(log_odds, next(expected_stages).ravel(), rtol=0, atol=1e-9):
            # Rounding chose between splits of equal gain: the leaves differ, but the error is equal.
            assert not np.array_equal(tree.apply(X), reference_tree.apply(X))
            errors = [model.tree_.impurity * model.tree_.n_node_samples for model in (tree, reference_tree)]
            leaf_masks = [model.tree_.children_left < 0 for model in (tree, reference_tree)]
            assert errors[0] @ leaf_masks[0] == pytest.approx(errors[1] @ leaf_masks[1])
            break


def test_boosted_linear_models_converge_to_logistic_regression():
    X, y = make_classification(300, 4, n_redundant=0, flip_y=0.3, random_state=0)
    boosted = GradientBoosting(LinearRegression(), n_estimators=60, learning_rate=1).fit(X, y)
    reference = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(boosted.predict_proba(X), reference.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("regressor", [SVR(), NeuralNetworkRegressor((16,), solver="lbfgs", max_iter=30)])
def test_every_stage_lowers_the_loss_over_any_regressor(regressor):
    X, y = make_moons(300, noise=0.25, random_state=0)
    models = [
        GradientBoosting(regressor, n_estimators=count, random_state=0).fit(X[:200], y[:200])
        for count in (1, 2, 3, 8)
    ]
    assert np.all(np.diff([log_loss(y[:200], model.predict_proba(X[:200])) for model in models]) < 0)
    assert models[-1].score(X[200:], y[200:]) > LogisticRegression().fit(X[:200], y[:200]).score(
        X[200:], y[200:]
    )


@pytest.mark.parametrize(("class_count", "expected_equal"), [(2, True), (3, False)])
def test_one_vs_rest_and_one_vs_one_differ_only_for_multiclass(class_count, expected_equal):
    X, y = make_classification(400, 6, n_informative=4, n_classes=class_count, flip_y=0.2, random_state=0)
    model = GradientBoosting(n_estimators=5, random_state=0)
    one_vs_rest, one_vs_one = (
        wrapper(clone(model)).fit(X[:200], y[:200]) for wrapper in (OneVsRestClassifier, OneVsOneClassifier)
    )
    assert np.array_equal(one_vs_rest.predict(X[200:]), one_vs_one.predict(X[200:])) == expected_equal


@given(st.integers(1, 9), st.integers(2, 4), st.integers(0, 999))
def test_centroid_displacement_follows_its_definition(k, class_count, seed):
    rng = np.random.default_rng(seed)
    X, y, row = rng.normal(size=(30, 3)), np.arange(30) % class_count, rng.normal(size=3)
    neighbor_indices = np.argsort(np.linalg.norm(X - row, axis=1))[:k]
    members = {label: X[neighbor_indices][y[neighbor_indices] == label] for label in set(y[neighbor_indices])}
    displacements = {
        label: np.linalg.norm(np.vstack([points, row]).mean(axis=0) - points.mean(axis=0))
        for label, points in members.items()
    }
    assert CentroidDisplacementKNN(k).fit(X, y).predict([row])[0] == min(displacements, key=displacements.get)
