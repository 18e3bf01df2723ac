"""A nearest-neighbour classifier that uses centroid displacement instead of a majority vote."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from cervirisk.learners.validation import validate_training_data


class CentroidDisplacementKNN(ClassifierMixin, BaseEstimator):
    """Among a row's nearest neighbours, choose the class whose centroid moves least when the row is added.

    The rule defines no probabilities. Those of `predict_proba` are inversely proportional to the
    displacements, and 0 for a class with no neighbour.

    Examples
    --------
    One close neighbour outweighs two distant ones.

    >>> CentroidDisplacementKNN(3).fit([[0], [9], [10]], ["near", "far", "far"]).predict([[1]]).tolist()
    ['near']
    """

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any) -> Self:
        X, self.labels_ = validate_training_data(self, X, y)
        self.rows_ = X.astype(float)
        self.index_ = NearestNeighbors(n_neighbors=min(self.n_neighbors, len(X))).fit(self.rows_)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        neighbor_indices = self.index_.kneighbors(X, return_distance=False)
        is_class_member = self.labels_[neighbor_indices][:, :, None] == self.classes_
        member_counts = is_class_member.sum(axis=1)
        offset_sums = np.einsum("nkc,nkd->ncd", is_class_member, self.rows_[neighbor_indices] - X[:, None])
        centroid_distances = np.linalg.norm(offset_sums, axis=2) / np.maximum(member_counts, 1)
        # Adding a row to n rows moves their centroid by 1 / (n + 1) of its distance from that row.
        # Among classes at distance 0, the one with more members wins.
        scores = np.where(member_counts > 0, (member_counts + 1) / (centroid_distances + 1e-12), 0.0)
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]
