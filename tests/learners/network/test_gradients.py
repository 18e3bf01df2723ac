"""The compiled loss and gradient, against float64 arithmetic."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_softmax
from sklearn.base import clone

from cervirisk.learners.network import NeuralNetwork, NeuralNetworkRegressor

ACTIVATIONS = {"identity": lambda z: z, "logistic": expit, "tanh": np.tanh, "relu": lambda z: z.clip(0)}
TASKS = ["binary", "multiclass", "regression", "multioutput"]


def make_problem(task, row_count, column_count, hidden_layer_sizes, activation, seed=0):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(row_count, column_count)), rng.uniform(0.2, 3, row_count)
    if task in ("binary", "multiclass"):
        model_class, y = NeuralNetwork, np.arange(row_count) % (2 if task == "binary" else 3)
    else:
        model_class = NeuralNetworkRegressor
        y = rng.normal(size=(row_count, 1 if task == "regression" else 5))
    model = model_class(
        hidden_layer_sizes, activation, solver="sgd", alpha=0.5, momentum=0, batch_size=row_count, max_iter=1
    )
    return model.set_params(random_state=seed), X, y, weights


def flatten_weights(model):
    layers = [np.vstack(layer).ravel() for layer in zip(model.coefs_, model.intercepts_, strict=True)]
    return np.concatenate(layers, dtype=float)


def compute_initial_gradient(model, X, y, weights):
    """A negligible learning rate gives the initial weights, and one step at rate 1 gives the gradient."""
    initial_model, updated_model = (
        clone(model).set_params(learning_rate_init=rate).fit(X, y, weights) for rate in (1e-30, 1)
    )
    return initial_model, flatten_weights(initial_model) - flatten_weights(updated_model)


def compute_reference_loss(model, parameters, X, y, weights):
    penalty = 0
    for layer_index, coefficients in enumerate(model.coefs_):
        layer, parameters = np.split(parameters, [coefficients.size + coefficients.shape[1]])
        layer = layer.reshape(-1, coefficients.shape[1])
        X = (ACTIVATIONS[model.activation](X) if layer_index else X) @ layer[:-1] + layer[-1]
        penalty += model.alpha * (layer[:-1] ** 2).sum() / 2
    if isinstance(model, NeuralNetworkRegressor):
        losses = ((X - y) ** 2).sum(axis=1) / 2
    else:
        scores = np.hstack([0 * X, X]) if X.shape[1] == 1 else X
        losses = -log_softmax(scores, axis=1)[np.arange(len(y)), y]
    return (losses @ weights + penalty) / weights.sum()


def compute_finite_differences(model, directions, *data):
    start, step = flatten_weights(model), 1e-8
    loss_changes = [
        compute_reference_loss(model, start + step * direction, *data)
        - compute_reference_loss(model, start - step * direction, *data)
        for direction in directions
    ]
    return np.array(loss_changes) / (2 * step)


def assert_directional_derivatives_match(model, *data):
    initial_model, gradient = compute_initial_gradient(model, *data)
    directions = np.random.default_rng(0).normal(size=(4, len(gradient))) / np.sqrt(len(gradient))
    assert initial_model.loss_ == pytest.approx(
        compute_reference_loss(initial_model, flatten_weights(initial_model), *data), rel=1e-5
    )
    np.testing.assert_allclose(
        directions @ gradient, compute_finite_differences(initial_model, directions, *data), 1e-4, 2e-6
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("task", TASKS)
def test_every_entry_of_the_gradient_agrees_with_finite_differences(task, activation):
    model, *data = make_problem(task, 300, 6, (7, 5), activation)
    initial_model, gradient = compute_initial_gradient(model, *data)
    np.testing.assert_allclose(
        gradient, compute_finite_differences(initial_model, np.eye(len(gradient)), *data), atol=2e-6
    )
    assert initial_model.gradient_curve_ == pytest.approx([np.linalg.norm(gradient)], rel=1e-4)


@given(
    task=st.sampled_from(TASKS),
    row_count=st.integers(3, 600),
    column_count=st.integers(1, 33),
    hidden_layer_sizes=st.lists(st.integers(1, 50), max_size=4),
    activation=st.sampled_from(list(ACTIVATIONS)),
    seed=st.integers(0, 999),
)
def test_loss_and_gradient_are_correct_for_any_shape(**shape):
    assert_directional_derivatives_match(*make_problem(**shape))


@pytest.mark.parametrize("task", TASKS)
def test_loss_and_gradient_are_correct_in_layers_large_enough_for_blas(task):
    assert_directional_derivatives_match(*make_problem(task, 300, 270, (290, 260), "tanh"))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("scale", [1e-3, 10, 1e4])
def test_loss_stays_accurate_when_units_saturate(task, activation, scale):
    model, X, y, weights = make_problem(task, 200, 4, (6,), activation)
    initial_model, _ = compute_initial_gradient(model, scale * X, y, weights)
    assert initial_model.loss_ == pytest.approx(
        compute_reference_loss(initial_model, flatten_weights(initial_model), scale * X, y, weights), rel=2e-6
    )


def run_reference_scg(model, data, iteration_count, branches):
    """Return the losses of Møller's algorithm, in its published notation. Add rare branches to `branches`."""
    initial_model, _ = compute_initial_gradient(model, *data)

    def compute_loss(w):
        return compute_reference_loss(initial_model, w, *data)

    def compute_gradient(w):
        return np.array([compute_loss(w + h) - compute_loss(w - h) for h in 1e-4 * np.eye(len(w))]) / 2e-4

    w, lambda_, lambda_bar, success, losses = flatten_weights(initial_model), 1e-6, 0, True, []
    p = r = -compute_gradient(w)
    for k in range(1, iteration_count + 1):
        if success:
            sigma = 3e-3 / np.linalg.norm(p)
            delta = p @ (compute_gradient(w + sigma * p) - compute_gradient(w)) / sigma
        delta += (lambda_ - lambda_bar) * (p @ p)
        if delta <= 0:
            lambda_bar = 2 * (lambda_ - delta / (p @ p))
            delta, lambda_ = -delta + lambda_ * (p @ p), lambda_bar
            branches.add("indefinite")
        mu, squared_norm = p @ r, p @ p
        comparison = 2 * delta * (compute_loss(w) - compute_loss(w + mu / delta * p)) / mu**2
        if success := comparison >= 0:
            w = w + mu / delta * p
            r, previous_r, lambda_bar = -compute_gradient(w), r, 0
            p = r + (r @ r - r @ previous_r) / mu * p if k % len(w) else r
            lambda_ /= 4 if comparison >= 0.75 else 1
        else:
            lambda_bar = lambda_
            branches.add("rejected")
        lambda_ += delta * (1 - comparison) / squared_norm if comparison < 0.25 else 0
        losses.append(compute_loss(w))
    return losses


def test_scg_matches_the_published_algorithm():
    branches = set()
    for column_count, seed in product([1, 2], range(8)):
        model, *data = make_problem("binary", 60, column_count, (column_count + 1,), "tanh", seed)
        losses = run_reference_scg(model, data, 9, branches)
        assert model.set_params(solver="scg", max_iter=9).fit(*data).loss_curve_ == pytest.approx(
            losses, rel=1e-3
        )
    assert branches == {"indefinite", "rejected"}
