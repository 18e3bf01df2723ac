"""Deduplication of rows before a fit. A kernel SVM's time is quadratic in the number of rows."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC, SVR


class UniqueRows(NamedTuple):
    """Each unique row's first index, each row's index among the unique rows, and each unique row's count."""

    first_indices: np.ndarray
    inverse_indices: np.ndarray
    counts: np.ndarray


def find_unique_rows(matrix: np.ndarray) -> UniqueRows:
    """Find the unique rows of `matrix`, sorted by their bytes.

    Their order affects a fit. `cohort.duplicates.find_distinct_rows` is faster, but its order comes from a
    hash that may change with the version of polars.
    """
    matrix = np.ascontiguousarray(matrix)
    row_bytes = matrix.view(np.dtype((np.void, matrix.itemsize * matrix.shape[1]))).ravel()
    unique = np.unique_all(row_bytes)
    return UniqueRows(unique.indices, unique.inverse_indices, unique.counts)


def fit_and_predict(estimator: Any, X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Fit `estimator` in place, and predict `X_test`.

    An SVM is fitted on the unique rows, weighted by their counts. That is an equivalent problem unless the
    kernel width or the class weights are computed from the rows, so those cases use every row.
    """
    is_svm = isinstance(estimator, SVC | SVR) and estimator.kernel != "precomputed"
    if not is_svm or estimator.gamma == "scale" or getattr(estimator, "class_weight", None):
        return estimator.fit(X, y).predict(X_test)
    _, target_indices = np.unique(y, return_inverse=True)
    train = find_unique_rows(np.column_stack([X, target_indices]))
    estimator.fit(X[train.first_indices], y[train.first_indices], sample_weight=train.counts)
    test = find_unique_rows(X_test)
    return estimator.predict(X_test[test.first_indices])[test.inverse_indices]
