"""The fitting and scoring code that the classifier and the regressor share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from cervirisk.learners.network import full_batch, minibatch
from cervirisk.learners.network.history import (
    BEST_EPOCH,
    FAILURE_COUNT,
    GRADIENT_NORM,
    LOSS,
    MONITOR_LOSS,
    VALIDATION_LOSS,
    TrainingHistory,
    make_history,
)
from cervirisk.learners.network.layout import (
    NetworkLayout,
    allocate_aligned,
    initialize_weights,
    make_layout,
    split_weights,
)
from cervirisk.learners.network.parameters import NetworkParameters
from cervirisk.learners.network.rows import NO_ROWS, OriginalRows, PackedRows, pack_rows

_ACTIVATION_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda z: z,
    "logistic": lambda z: 0.5 + 0.5 * np.tanh(0.5 * z),
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
}
_FULL_BATCH_SOLVERS = {"lbfgs": full_batch.train_lbfgs, "scg": full_batch.train_scg}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _is_finite_array(array: Any, ndim: int) -> bool:
    """Return whether `array` is a finite numeric array, which scikit-learn's slower checks would accept."""
    return bool(
        type(array) is np.ndarray
        and array.ndim == ndim
        and array.size
        and array.dtype.kind in "fiub"
        and np.isfinite(array).all()
    )


def _validate_sample_weight(sample_weight: Any, row_count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(row_count)
    if not _is_finite_array(sample_weight, 1):
        sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (row_count,):
        raise ValueError(
            f"sample_weight: expected one weight for each of {row_count} rows, found shape {weights.shape}."
        )
    if weights.min() < 0 or not weights.any():
        raise ValueError(
            "sample_weight: expected non-negative weights with at least one above zero, "
            f"found values from {weights.min():g} to {weights.max():g}."
        )
    return weights


class BasePerceptron(NetworkParameters, ABC):
    """A multi-layer perceptron. A subclass defines how its outputs encode `y`."""

    out_activation_: str
    n_features_in_: int

    @abstractmethod
    def _encode_targets(self, y: np.ndarray, *, reset: bool) -> np.ndarray:
        """Return `y` with a column for each output. If `reset`, fit the encoding and `out_activation_`."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
        monitor: tuple[Any, Any] | None = None,
    ) -> Self:
        """Train the network from new random weights.

        Parameters
        ----------
        X, y
            The inputs, preferably on a common scale and with no missing values, and the outcome.
        sample_weight
            The frequency weight of each row.
        validation
            Rows `(X, y)` whose loss is checked after each epoch. Training stops once that loss has been
            above its minimum for `n_iter_no_change` epochs, and the best epoch's weights are kept.
        monitor
            Rows `(X, y)` whose loss after each epoch is only recorded.
        """
        self._check_parameters()
        X, targets = self._validate_rows(X, y, reset=True)
        row_weights = _validate_sample_weight(sample_weight, len(X))
        rng = check_random_state(self.random_state)
        layer_sizes = [X.shape[1], *self._get_hidden_layer_sizes(), targets.shape[1]]
        weights = initialize_weights(layer_sizes, self.activation, rng)
        validation_rows = self._pack_evaluation_rows(validation)
        if self.early_stopping and validation is None:
            train, test = self._split_validation_rows(targets, row_weights, rng)
            validation_rows, _ = pack_rows(X[test], targets[test], row_weights[test])
            X, targets, row_weights = X[train], targets[train], row_weights[train]
        rows, original_rows = pack_rows(X, targets, row_weights)
        history = make_history(
            max_iter=self.max_iter,
            weight_count=len(weights),
            row_count=len(X),
            validation_rows=validation_rows,
            monitor_rows=self._pack_evaluation_rows(monitor),
            n_iter_no_change=int(min(self.n_iter_no_change, self.max_iter)),
        )
        network = make_layout(layer_sizes, self.activation, self.out_activation_, self.alpha)
        epoch_count = self._run_solver(network, weights, rows, original_rows, history, rng)
        if validation_rows.row_count:
            weights = history.best_weights
        self._store_curves(history, epoch_count)
        if not (np.isfinite(self.loss_) and np.isfinite(weights).all()):
            raise ValueError(
                "Training overflowed: the loss or a weight is not finite. "
                f"Scale X, or lower learning_rate_init from {self.learning_rate_init:g}."
            )
        self.coefs_, self.intercepts_ = split_weights(weights, layer_sizes)
        self.n_layers_ = len(layer_sizes)
        self.n_outputs_ = layer_sizes[-1]
        return self

    def _can_skip_validation(self, X: Any, *, reset: bool) -> bool:
        return (
            _is_finite_array(X, 2)
            and not hasattr(self, "feature_names_in_")
            and (reset or X.shape[1] == self.n_features_in_)
        )

    def _validate_rows(self, X: Any, y: Any, *, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        if self._can_skip_validation(X, reset=reset) and _is_finite_array(y, 1) and len(X) == len(y):
            self.n_features_in_ = X.shape[1]
        else:
            is_regression = not is_classifier(self)
            X, y = validate_data(self, X, y, reset=reset, multi_output=is_regression, y_numeric=is_regression)
        targets = self._encode_targets(y, reset=reset)
        magnitude = float(max(np.abs(X).max(), np.abs(targets).max()))
        if magnitude > _FLOAT32_MAX:
            raise ValueError(
                f"X or y has a value of magnitude {magnitude:g}, too large for float32. Scale the data."
            )
        return X, targets

    def _pack_evaluation_rows(self, data: tuple[Any, Any] | None) -> PackedRows:
        if data is None:
            return NO_ROWS
        X, targets = self._validate_rows(*data, reset=False)
        rows, _ = pack_rows(X, targets, np.ones(len(X)))
        return rows

    def _split_validation_rows(
        self, targets: np.ndarray, row_weights: np.ndarray, rng: np.random.RandomState
    ) -> list[np.ndarray]:
        row_indices = np.flatnonzero(row_weights)
        strata = targets[row_indices] @ np.arange(1, targets.shape[1] + 1) if is_classifier(self) else None
        return train_test_split(
            row_indices, test_size=self.validation_fraction, stratify=strata, random_state=rng
        )

    def _run_solver(
        self,
        network: NetworkLayout,
        weights: np.ndarray,
        rows: PackedRows,
        original_rows: OriginalRows,
        history: TrainingHistory,
        rng: np.random.RandomState,
    ) -> int:
        """Train `weights` in place, and return the number of epochs."""
        tol = float(self.tol)
        if self.solver in _FULL_BATCH_SOLVERS:
            workspace = allocate_aligned(full_batch.WORKSPACE_VECTOR_COUNT, network.weight_count)
            return _FULL_BATCH_SOLVERS[self.solver](network, weights, rows, history, workspace, tol)
        workspace = allocate_aligned(minibatch.WORKSPACE_VECTOR_COUNT, network.weight_count)
        options = self._make_minibatch_options(len(original_rows.packed_indices), rng)
        buffers = minibatch.make_batch_buffers(rows, original_rows, options.batch_size)
        return minibatch.train_minibatch(
            network, weights, rows, history, workspace, tol, options, original_rows, buffers
        )

    def _store_curves(self, history: TrainingHistory, epoch_count: int) -> None:
        curves = history.statistics[:epoch_count].T
        has_validation = history.validation_rows.row_count > 0
        self.n_iter_ = epoch_count
        self.best_iter_ = int(curves[BEST_EPOCH, -1]) + 1
        self.loss_curve_ = curves[LOSS].tolist()
        self.loss_ = self.loss_curve_[self.best_iter_ - 1]
        self.gradient_curve_ = curves[GRADIENT_NORM].tolist()
        self.validation_loss_curve_ = curves[VALIDATION_LOSS].tolist() if has_validation else None
        self.validation_failures_ = curves[FAILURE_COUNT].astype(int).tolist() if has_validation else None
        self.monitor_loss_curve_ = curves[MONITOR_LOSS].tolist() if history.monitor_rows.row_count else None

    def _compute_scores(self, X: Any) -> np.ndarray:
        """Return the outputs before their activation. In float64, a row's barely depend on its batch."""
        if not hasattr(self, "coefs_"):
            check_is_fitted(self, "coefs_")
        if not self._can_skip_validation(X, reset=False):
            X = validate_data(self, X, reset=False)
        values = np.asarray(X, dtype=np.float64)
        for layer, (coefficients, intercepts) in enumerate(zip(self.coefs_, self.intercepts_, strict=True)):
            if layer > 0:
                values = _ACTIVATION_FUNCTIONS[self.activation](values)
            values = values @ coefficients + intercepts
        return values
