"""Spline expansion of numeric inputs, for the logistic baseline."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from cervirisk.metrics.regression import compute_spline_terms, select_knots

_MIN_DISTINCT_VALUES = 8
_MAX_SAMPLE_ROWS = 20_000


class SplineExpansion(TransformerMixin, BaseEstimator):
    """Append restricted cubic spline terms for each column with many values. NaN gives NaN terms.

    Nothing is appended if the terms would outnumber half the rows of the rarer outcome.
    """

    def fit(self, X: np.ndarray, y: Any) -> Self:
        minority_count = int(np.unique(y, return_counts=True)[1].min())
        self.knots_: dict[int, np.ndarray] = {}
        for column_index, column in enumerate(X[:: 1 + len(X) // _MAX_SAMPLE_ROWS].T):
            values = column[~np.isnan(column)]
            if len(np.unique(values)) >= _MIN_DISTINCT_VALUES:
                self.knots_[column_index] = select_knots(values, minority_count)
        if 2 * sum(len(knots) - 2 for knots in self.knots_.values()) > minority_count:
            self.knots_ = {}
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        terms = [compute_spline_terms(X[:, index], knots) for index, knots in self.knots_.items()]
        return np.hstack([X, *terms]) if terms else X
