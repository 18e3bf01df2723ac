"""The classifier and the regressor."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from cervirisk.learners.network.training import BasePerceptron
from cervirisk.learners.validation import get_classes


class NeuralNetwork(ClassifierMixin, BasePerceptron):
    """A compiled multi-layer perceptron classifier, with the parameters of scikit-learn's `MLPClassifier`.

    It minimises cross-entropy in float32. Reaching `max_iter` raises no warning: compare it with `n_iter_`.

    Parameters
    ----------
    hidden_layer_sizes
        The number of units in each hidden layer.
    activation
        "identity", "logistic", "tanh" or "relu".
    solver
        "sgd" or "adam" on minibatches; "lbfgs" or "scg" (scaled conjugate gradient) on all rows at once.
    alpha
        The strength of the L2 penalty, which is divided by the batch's total weight.
    batch_size, shuffle, learning_rate_init
        For "sgd" and "adam": the number of rows in a batch ("auto" is 200), whether they are shuffled before
        each epoch, and the step size.
    learning_rate, power_t, momentum, nesterovs_momentum
        For "sgd": the schedule ("constant", "invscaling" with exponent `power_t`, or "adaptive"),
        and the momentum.
    beta_1, beta_2, epsilon
        For "adam": the decay rates of its two moments, and the constant added to its denominator.
    max_iter
        The maximum number of epochs. For "lbfgs" and "scg" an epoch is one iteration.
    tol, n_iter_no_change
        "sgd" and "adam" stop after more than `n_iter_no_change` consecutive epochs that lower the loss
        by less than `tol`. "lbfgs" and "scg" stop when no entry of the gradient exceeds `tol`.
    early_stopping, validation_fraction
        Whether to hold out that fraction of the rows as `validation`, if `fit` receives none.
    random_state
        Seeds the initial weights, the validation split and the shuffles.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, inputs by units, and its intercepts.
    out_activation_ : str
        "logistic" for two classes, else "softmax".
    n_iter_, best_iter_ : int
        The number of epochs run, and the epoch, counted from 1, whose weights were kept.
    loss_ : float
        The training loss at `best_iter_`, with the penalty.
    loss_curve_, gradient_curve_ : list of float
        The training loss in each epoch, and the norm of its last gradient.
    validation_loss_curve_, monitor_loss_curve_ : list of float, or None
        The loss on those rows after each epoch, without the penalty.
    validation_failures_ : list of int, or None
        For each epoch, the number of epochs since the best one that had a higher validation loss.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> NeuralNetwork((8,), "tanh", solver="scg", random_state=0).fit(X, y).predict(X).tolist()
    ['same', 'differ', 'differ', 'same']
    """

    def _encode_targets(self, y: np.ndarray, *, reset: bool) -> np.ndarray:
        if reset:
            if y.dtype.kind not in "iub":
                check_classification_targets(y)
            self.classes_ = get_classes(y)
            self.out_activation_ = "logistic" if len(self.classes_) == 2 else "softmax"
        elif len(unknown_labels := y[~np.isin(y, self.classes_)]):
            raise ValueError(
                f"y: class {unknown_labels.tolist()[0]!r} is not among the training classes, "
                f"{self.classes_.tolist()}."
            )
        return y[:, None] == (self.classes_[1:] if len(self.classes_) == 2 else self.classes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class."""
        scores = self._compute_scores(X)
        return expit(scores * [-1, 1]) if self.n_outputs_ == 1 else softmax(scores, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]


class NeuralNetworkRegressor(MultiOutputMixin, RegressorMixin, BasePerceptron):
    """A multi-layer perceptron regressor, with the parameters and attributes of `NeuralNetwork`.

    Its loss is half the squared error, summed over the outputs, and its `out_activation_` is "identity".

    Examples
    --------
    >>> x = np.linspace(-1, 1, 50)
    >>> model = NeuralNetworkRegressor((8,), "tanh", solver="lbfgs", random_state=0).fit(x[:, None], x**2)
    >>> model.predict([[0.7]]).round(1)
    array([0.5])
    """

    def _encode_targets(self, y: np.ndarray, *, reset: bool) -> np.ndarray:
        targets = np.asarray(y, dtype=np.float64).reshape(len(y), -1)
        if reset:
            self.out_activation_, self.n_outputs_ = "identity", targets.shape[1]
        elif targets.shape[1] != self.n_outputs_:
            raise ValueError(
                f"y: expected {self.n_outputs_} outputs as in training, found {targets.shape[1]}."
            )
        return targets

    def predict(self, X: Any) -> np.ndarray:
        """Return the predictions, with a column for each output if there are several."""
        scores = self._compute_scores(X)
        return scores[:, 0] if self.n_outputs_ == 1 else scores
