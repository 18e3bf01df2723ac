"""The network as an estimator."""

import _thread
import threading
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from cervirisk.learners.network import NeuralNetwork, NeuralNetworkRegressor

SOLVERS = ["sgd", "adam", "lbfgs", "scg"]
parametrize_solver = pytest.mark.parametrize("solver", SOLVERS)
_X, _y = make_classification(500, 10, flip_y=0.3, random_state=0)
X, y = _X[:300], _y[:300]
X_TEST, Y_TEST = TEST_DATA = _X[300:], _y[300:]


def make_network(solver, **options):
    return NeuralNetwork((20,), "tanh", solver=solver, **{"random_state": 0} | options)


@parametrize_with_checks(
    [
        model_class(solver=solver)
        for model_class in (NeuralNetwork, NeuralNetworkRegressor)
        for solver in SOLVERS
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_defaults_match_scikit_learn_and_unsupported_parameters_are_rejected():
    defaults, reference_defaults = NeuralNetwork().get_params(), MLPClassifier().get_params()
    assert defaults.items() <= reference_defaults.items()
    assert reference_defaults.keys() - defaults.keys() == {"max_fun", "verbose", "warm_start"}
    with pytest.raises(TypeError, match="warm_start"):
        NeuralNetwork(warm_start=True)


@parametrize_solver
def test_fit_is_deterministic_for_a_seed(solver):
    first, same_seed, other_seed = (
        make_network(solver, random_state=seed).fit(X, y).predict_proba(X) for seed in (1, 1, 2)
    )
    assert (first == same_seed).all()
    assert (first != other_seed).any()


@given(solver=st.sampled_from(SOLVERS), seed=st.integers(0, 999))
def test_sample_weight_equals_repeating_rows_in_any_order(solver, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 4, 50)
    row_indices = rng.permutation(np.repeat(np.arange(50), counts))
    weighted = make_network(solver, max_iter=10).fit(X[:50], y[:50], counts)
    assert (
        weighted.loss_curve_
        == make_network(solver, max_iter=10).fit(X[row_indices], y[row_indices]).loss_curve_
    )


@parametrize_solver
def test_equal_inputs_with_different_outcomes_give_their_weighted_rate(solver):
    model = make_network(solver, alpha=0, tol=0, learning_rate_init=0.02, max_iter=500, n_iter_no_change=500)
    model.fit(np.ones((4, 1)), [0, 0, 1, 1], [1, 2, 3, 4])
    assert model.predict_proba([[1]])[0] == pytest.approx([0.3, 0.7], abs=1e-3)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_merging_duplicates_within_a_batch_preserves_the_loss(solver):
    rng = np.random.default_rng(0)
    row_indices, weights = rng.integers(0, 40, 500), rng.uniform(0.1, 2, 500)
    perturbed = X[row_indices] + rng.normal(scale=1e-5, size=(500, 10))
    merged, unmerged = (
        make_network(solver, max_iter=20).fit(inputs, y[row_indices], weights)
        for inputs in (X[row_indices], perturbed)
    )
    assert merged.loss_curve_ == pytest.approx(unmerged.loss_curve_, rel=1e-4)


def test_shuffled_epoch_uses_each_row_once_with_its_own_outcome():
    model = make_network("sgd", alpha=0, learning_rate_init=1e-30, batch_size=37, max_iter=4).fit(X, y)
    assert model.loss_curve_ == pytest.approx([log_loss(y, model.predict_proba(X))] * 4, rel=1e-5)


@parametrize_solver
def test_validation_stops_training_and_restores_the_best_weights(solver):
    options = {"n_iter_no_change": 6, "learning_rate_init": 0.1, "tol": 0}
    model = make_network(solver, **options).fit(X, y, validation=TEST_DATA)
    curve = model.validation_loss_curve_
    assert model.best_iter_ == np.argmin(curve) + 1
    assert model.validation_failures_[-7:] == [0, 1, 2, 3, 4, 5, 6]
    assert len(curve) == len(model.loss_curve_) == len(model.gradient_curve_) == model.n_iter_ < 200
    assert log_loss(Y_TEST, model.predict_proba(X_TEST)) == pytest.approx(min(curve), rel=1e-5)
    truncated = make_network(solver, max_iter=model.best_iter_, **options).fit(X, y)
    assert (truncated.predict_proba(X) == model.predict_proba(X)).all()
    assert truncated.loss_ == model.loss_


@parametrize_solver
def test_early_stopping_holds_out_validation_rows(solver):
    options = {"learning_rate_init": 0.1, "tol": 0}
    early_stopped = make_network(solver, early_stopping=True, validation_fraction=0.3, **options).fit(X, y)
    overfitted = make_network(solver, **options).fit(X, y)
    assert early_stopped.validation_failures_[-1] == 10
    losses = [log_loss(Y_TEST, model.predict_proba(X_TEST)) for model in (early_stopped, overfitted)]
    assert losses[0] < losses[1]


@parametrize_solver
def test_monitored_rows_are_scored_without_affecting_training(solver):
    unmonitored, monitored = make_network(solver).fit(X, y), make_network(solver).fit(X, y, monitor=TEST_DATA)
    assert monitored.loss_curve_ == unmonitored.loss_curve_
    assert unmonitored.monitor_loss_curve_ is monitored.validation_loss_curve_ is None
    scores = monitored.predict_proba(X_TEST)[np.arange(200), Y_TEST]
    assert monitored.monitor_loss_curve_[-1] == pytest.approx(-np.log(scores).mean(), rel=1e-4)


def test_a_regressor_validates_on_half_the_squared_error():
    model = NeuralNetworkRegressor(solver="scg", random_state=0).fit(X, y, validation=TEST_DATA)
    error = mean_squared_error(Y_TEST, model.predict(X_TEST))
    assert min(model.validation_loss_curve_) == pytest.approx(error / 2, rel=1e-5)


def test_frames_and_text_labels_give_the_same_fit_as_arrays():
    names, labels = list("abcdefghij"), np.array(["no", "yes"])
    validation = pd.DataFrame(X_TEST, columns=names), labels[Y_TEST]
    model = make_network("scg").fit(pd.DataFrame(X, columns=names), labels[y], validation=validation)
    assert model.loss_curve_ == make_network("scg").fit(X, y, validation=TEST_DATA).loss_curve_
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@parametrize_solver
def test_starting_at_the_minimum_gives_finite_weights(solver):
    model = NeuralNetworkRegressor((), solver=solver, alpha=0, tol=0, random_state=0, max_iter=1)
    initial_prediction = (
        model.set_params(solver="sgd", learning_rate_init=1e-30).fit([[0]], [0]).predict([[0]])
    )
    model.set_params(solver=solver, learning_rate_init=1e-3, max_iter=20).fit([[0]], initial_prediction)
    assert model.loss_ == 0
    assert model.predict([[0]]) == initial_prediction


@pytest.mark.parametrize(
    "option",
    [
        {"hidden_layer_sizes": (5, 0)},
        {"hidden_layer_sizes": 2.5},
        {"activation": "sigmoid"},
        {"solver": "newton"},
        {"alpha": float("nan")},
        {"batch_size": 0},
        {"max_iter": 0},
        {"beta_2": 1},
        {"shuffle": "no"},
    ],
    ids=str,
)
def test_error_names_the_invalid_parameter(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}: expected"):
        NeuralNetwork(**option).fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": 0 * y}, "only one class"),
        ({"X": X * 1e300}, "too large for float32"),
        ({"X": np.where(X > 2, np.nan, X)}, "NaN"),
        ({"sample_weight": y - 0.5}, "non-negative"),
        ({"sample_weight": y[:5]}, "each of 300 rows"),
        ({"validation": (X[:, :3], y)}, "3 features"),
        ({"validation": (X, y[:5])}, "inconsistent"),
        ({"monitor": (X, y + 1)}, "class 2 is not among"),
    ],
)
def test_error_describes_invalid_data(arguments, message):
    with pytest.raises(ValueError, match=message):
        NeuralNetwork().fit(**{"X": X, "y": y} | arguments)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="overflowed"):
        NeuralNetworkRegressor(solver="sgd", learning_rate_init=1e3, random_state=0).fit(X, y)


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "scg"])
def test_keyboard_interrupt_stops_the_compiled_loop(solver):
    X = np.random.default_rng(0).normal(size=(20_000, 30))
    y = np.arange(len(X)) % 2
    network = NeuralNetwork((64, 64), solver=solver, tol=0, n_iter_no_change=np.inf, max_iter=1).fit(X, y)
    start_time = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.5, _thread.interrupt_main).start()
        network.set_params(max_iter=5_000).fit(X, y)
    assert time.process_time() - start_time < 3
