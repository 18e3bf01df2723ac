"""Gradient boosting over any regressor (Priya, Karthikeyan and Palanikkumar, 2023, equations 3 to 14)."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from cervirisk.errors import InputError
from cervirisk.learners.duplicates import fit_and_predict
from cervirisk.learners.risk_model.posterior import compute_log_loss
from cervirisk.learners.validation import validate_training_data

_MIN_CURVATURE = 1e-150


class GradientBoosting(ClassifierMixin, BaseEstimator):
    """Sum regressors, each fitted to the negative gradient of the log-loss after the previous stages.

    A tree takes a Newton step in each leaf, as in scikit-learn's `GradientBoostingClassifier`. Any other
    regressor takes a single Newton step. For more than two classes, wrap it in
    `OneVsRestClassifier` or `OneVsOneClassifier`.

    Parameters
    ----------
    estimator
        The regressor; by default a tree of depth 3.
    n_estimators, learning_rate
        The number of stages, and the factor that scales each step.
    random_state
        Seeds each stage, overriding the regressor's own `random_state`.

    Attributes
    ----------
    intercept_, estimators_, steps_
        The log-odds are the intercept plus, for each stage, its step times its prediction. For a tree,
        the step is an array with the value of each leaf.

    Examples
    --------
    >>> from sklearn.svm import SVR
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> GradientBoosting(SVR()).fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 20,
        learning_rate: float = 0.5,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_training_data(self, X, y)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes: "
                "wrap the estimator in OneVsRestClassifier."
            )
        if self.n_estimators < 1:
            raise InputError(f"n_estimators must be at least 1; got {self.n_estimators}.")
        if not self.learning_rate > 0:
            raise InputError(f"learning_rate must be above 0; got {self.learning_rate}.")
        labels = (y == self.classes_[1]).astype(float)
        rng = check_random_state(self.random_state)
        regressor = DecisionTreeRegressor(max_depth=3) if self.estimator is None else self.estimator
        seed_parameters = {name: rng for name in regressor.get_params() if name.endswith("random_state")}
        fit_stage = self._fit_tree_stage if _is_tree(regressor) else self._fit_regressor_stage
        self.intercept_ = float(logit(labels.mean()))
        self.estimators_ = []
        self.steps_ = []
        log_odds = np.full(len(y), self.intercept_)
        for _ in range(self.n_estimators):
            stage = clone(regressor).set_params(**seed_parameters)
            step, update = fit_stage(stage, X, labels, log_odds)
            self.estimators_.append(stage)
            self.steps_.append(step)
            log_odds += update
        return self

    def _fit_tree_stage(
        self, stage: Any, X: np.ndarray, labels: np.ndarray, log_odds: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """Fit `stage` in place. Return each leaf's Newton step, and the update to `log_odds`."""
        probabilities = expit(log_odds)
        residuals = labels - probabilities
        leaf_indices = stage.fit(X, residuals).apply(X)
        residual_sums = np.bincount(leaf_indices, residuals)
        curvatures = np.bincount(leaf_indices, probabilities * (1 - probabilities))
        steps = self.learning_rate * residual_sums / np.where(curvatures > _MIN_CURVATURE, curvatures, np.inf)
        return steps, steps[leaf_indices]

    def _fit_regressor_stage(
        self, stage: Any, X: np.ndarray, labels: np.ndarray, log_odds: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """Fit `stage` in place. Return its single Newton step, and the update to `log_odds`."""
        probabilities = expit(log_odds)
        residuals = labels - probabilities
        # Unscaled residuals shrink, and would soon lie within an SVM's margin or a network's tolerance.
        residual_scale = np.sqrt(np.mean(residuals**2)) or 1
        predictions = fit_and_predict(stage, X, residuals / residual_scale, X).astype(float)
        curvature = (probabilities * (1 - probabilities)) @ predictions**2
        step = 0.0
        if curvature > _MIN_CURVATURE:
            step = self.learning_rate * (residuals @ predictions) / curvature
        # Backtrack, because a Newton step overshoots where the loss is nearly flat.
        initial_loss = compute_log_loss(log_odds, labels)
        while compute_log_loss(log_odds + step * predictions, labels) > initial_loss:
            step /= 2
        return step, step * predictions

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second class."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        log_odds = np.full(len(X), self.intercept_)
        for stage, step in zip(self.estimators_, self.steps_, strict=True):
            log_odds += step[stage.apply(X)] if _is_tree(stage) else step * stage.predict(X)
        return log_odds

    def predict_proba(self, X: Any) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _is_tree(stage: Any) -> bool:
    return isinstance(stage, DecisionTreeRegressor)
