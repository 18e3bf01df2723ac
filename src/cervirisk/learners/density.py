"""DBSCAN's noise points and the k-distance curve, in memory that is linear in the number of rows.

Clustering needs every row's whole neighbourhood, which on dense data is most of the table. Finding noise does
not: a row is a core point if its k-th nearest row is within eps, and noise if no core point is within eps.
"""

import math
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from cervirisk.learners.duplicates import find_unique_rows

_MAX_CURVE_ROWS = 5_000
_APPROXIMATE_SEARCH_TOLERANCE = 4.0


class _NeighborIndex:
    """A k-d tree of the unique rows. Questionnaire rows repeat so often that a tree of all rows is slow."""

    def __init__(self, X: np.ndarray) -> None:
        unique_rows = find_unique_rows(X)
        self.points = X[unique_rows.first_indices]
        self.point_indices = unique_rows.inverse_indices
        self.tree = KDTree(self.points)
        # The extra entry is for index len(points), which the tree returns for a missing neighbour.
        self.counts = np.r_[unique_rows.counts, len(X)]

    def query_distances(self, points: np.ndarray, k: int, **query_options: Any) -> np.ndarray:
        """Return each point's distances to its `k` nearest rows, itself and duplicates included.

        The distance to a missing neighbour is infinite.
        """
        distances, neighbor_indices = self.tree.query(points, np.arange(1, k + 1), **query_options)
        cumulative_counts = self.counts[neighbor_indices].cumsum(axis=1)
        ranks = np.column_stack([(cumulative_counts <= rank).sum(axis=1) for rank in range(k)])
        return np.take_along_axis(distances, ranks.clip(max=k - 1), axis=1)


def find_noise(X: np.ndarray, eps: float, min_samples: int) -> np.ndarray:
    """Return a mask of the rows that DBSCAN assigns to no cluster.

    >>> find_noise(np.array([[0.0], [1.0], [2.0], [9.0]]), eps=1, min_samples=3).tolist()
    [False, False, False, True]
    """
    index = _NeighborIndex(X)
    upper_bound = eps * (1 + 1e-9) + 1e-100
    is_core = np.zeros(len(index.points), dtype=bool)
    # Any min_samples rows within eps prove a core point, so an approximate search resolves most rows.
    # An exact search resolves the rest.
    for tolerance in (_APPROXIMATE_SEARCH_TOLERANCE, 0.0):
        distances = index.query_distances(
            index.points[~is_core], min_samples, eps=tolerance, distance_upper_bound=upper_bound
        )
        is_core[~is_core] = distances[:, -1] <= eps
    is_noise = ~is_core
    if is_core.any():
        core_tree = KDTree(index.points[is_core])
        core_distances, _ = core_tree.query(index.points[~is_core], distance_upper_bound=upper_bound)
        is_noise[~is_core] = core_distances > eps
    return is_noise[index.point_indices]


def compute_k_distances(X: np.ndarray, k: int) -> np.ndarray:
    """Return each row's mean distance to its `k` nearest other rows, sorted.

    For a table of more than 5,000 rows, use an evenly spaced sample of the rows.
    """
    sampled_rows = X[:: math.ceil(len(X) / _MAX_CURVE_ROWS)]
    distances = _NeighborIndex(X).query_distances(sampled_rows, min(k, len(X) - 1) + 1)
    return np.sort(distances[:, 1:].mean(axis=1))


def find_knee(curve: np.ndarray) -> float:
    """Return the value at which an increasing `curve` is farthest below the chord between its ends.

    >>> find_knee(np.array([0.0, 0.1, 0.2, 0.3, 5.0, 10.0]))
    0.3
    """
    chord = np.linspace(curve[0], curve[-1], len(curve))
    return float(curve[np.argmax(chord - curve)])
