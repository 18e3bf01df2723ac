"""Each solver against scikit-learn's, which starts from the same weights for the same seed."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

from cervirisk.learners.network import NeuralNetwork, NeuralNetworkRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
parametrize_activation = pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
parametrize_task = pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])


def fit_model_and_reference(task, solver, weighted=False, **options):
    class_count = 3 if task == "multiclass" else 2
    X, y = make_classification(450, 8, n_informative=4, n_classes=class_count, flip_y=0.1, random_state=0)
    X, weights = scale(X), np.linspace(0.5, 2, len(y)) if weighted else None
    model_class, reference_class = NeuralNetwork, MLPClassifier
    if task == "regression":
        model_class, reference_class, y = NeuralNetworkRegressor, MLPRegressor, y + np.sin(X[:, 0])
    options = {"hidden_layer_sizes": (9, 6), "random_state": 0} | options
    return (
        model_class(solver=solver, **options).fit(X, y, weights),
        reference_class(solver=solver.replace("scg", "lbfgs"), **options).fit(X, y, weights),
        X,
    )


@parametrize_task
@parametrize_activation
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_unshuffled_descent_follows_scikit_learn_epoch_by_epoch(solver, activation, task):
    model, reference, X = fit_model_and_reference(
        task, solver, weighted=True, activation=activation, shuffle=False, max_iter=30
    )
    assert model.loss_curve_ == pytest.approx(reference.loss_curve_, rel=1e-4)
    assert model.out_activation_ == reference.out_activation_
    for actual, expected in zip(
        model.coefs_ + model.intercepts_, reference.coefs_ + reference.intercepts_, strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-3)
    method = "predict" if task == "regression" else "predict_proba"
    np.testing.assert_allclose(getattr(model, method)(X), getattr(reference, method)(X), atol=1e-3)


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        ("sgd", {"nesterovs_momentum": False, "momentum": 0.5}),
        ("sgd", {"learning_rate": "invscaling", "power_t": 0.2, "learning_rate_init": 0.1}),
        ("sgd", {"learning_rate": "adaptive", "tol": 0.01, "n_iter_no_change": 2}),
        ("sgd", {"batch_size": 7, "alpha": 0.1, "max_iter": 5}),
        ("adam", {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-2}),
        ("adam", {"tol": 0.01, "n_iter_no_change": 3}),
        ("adam", {"batch_size": 450}),
    ],
    ids=str,
)
def test_each_option_matches_scikit_learn(solver, options):
    model, reference, _ = fit_model_and_reference(
        "binary", solver, activation="tanh", shuffle=False, **{"max_iter": 60} | options
    )
    assert model.loss_curve_ == pytest.approx(reference.loss_curve_, rel=1e-4)


@parametrize_task
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_shuffled_descent_reaches_the_loss_of_scikit_learn(solver, task):
    model, reference, _ = fit_model_and_reference(task, solver, activation="tanh", batch_size=50, max_iter=60)
    assert model.loss_ == pytest.approx(reference.loss_, rel=0.02)


@parametrize_task
@pytest.mark.parametrize("max_iter", [1, 2, 5])
def test_lbfgs_matches_scipy_steps_on_a_convex_loss(max_iter, task):
    model, reference, _ = fit_model_and_reference(task, "lbfgs", hidden_layer_sizes=(), max_iter=max_iter)
    assert model.loss_ == pytest.approx(reference.loss_, rel=1e-5)


@parametrize_task
@parametrize_activation
@pytest.mark.parametrize("solver", ["lbfgs", "scg"])
def test_full_batch_solvers_reach_the_minimum_of_scipy(solver, activation, task):
    # A strong penalty leaves few local minima, so that the two solvers should converge to the same one.
    options = {"activation": activation, "hidden_layer_sizes": (12,), "alpha": 8, "max_iter": 1000}
    model, reference, _ = fit_model_and_reference(task, solver, weighted=True, **options)
    assert model.loss_ == pytest.approx(reference.loss_, rel=0.02 if activation == "relu" else 0.005)
    assert (np.diff(model.loss_curve_) <= 0).all()
