"""Early stopping on validation rows that share no patient with the training rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from cervirisk.learners.splitting import get_integer_seed, make_holdout_split
from cervirisk.learners.validation import validate_training_data


class ValidationStopping(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Train a `NeuralNetwork` until its loss on held-out rows stops decreasing.

    Unlike the network's own `early_stopping`, it never splits one of `fit`'s `groups`.

    Parameters
    ----------
    estimator
        The network. Its `n_iter_no_change` is the number of worse epochs that stops it.
    share
        The fraction of the rows to validate on.

    Attributes
    ----------
    estimator_, validation_rows_
        The trained network, and the indices of the validation rows.

    Examples
    --------
    >>> from cervirisk.learners import NeuralNetwork
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> network = NeuralNetwork(solver="scg", n_iter_no_change=6, random_state=0)
    >>> model = ValidationStopping(network, share=0.2, random_state=0).fit(X, np.arange(200) % 2)
    >>> len(model.validation_rows_), model.estimator_.validation_failures_[-1]
    (40, 6)
    """

    def __init__(self, estimator: Any, *, share: float = 0.15, random_state: Any = None) -> None:
        self.estimator = estimator
        self.share = share
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, monitor: tuple[Any, Any] | None = None) -> Self:
        """Fit the network. `monitor` holds rows `(X, y)` whose loss is recorded without affecting the fit."""
        X, y = validate_training_data(self, X, y)
        train, test = make_holdout_split(y, groups, self.share, get_integer_seed(self.random_state))
        # Return to the training set any class that is absent from it, such as one with a single patient.
        test = test[np.isin(y[test], y[train])]
        train = np.setdiff1d(np.arange(len(y)), test)
        validation = (X[test], y[test]) if len(test) else None
        self.validation_rows_ = test
        self.estimator_ = clone(self.estimator).fit(
            X[train], y[train], validation=validation, monitor=monitor
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(validate_data(self, X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(validate_data(self, X, reset=False))
