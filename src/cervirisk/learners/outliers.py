"""Samplers that remove outlying rows from a training set."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from sklearn.ensemble import IsolationForest

from cervirisk.errors import InputError
from cervirisk.learners.density import compute_k_distances, find_knee, find_noise
from cervirisk.learners.samplers import Sampler
from cervirisk.learners.validation import get_classes

_MIN_ROWS_PER_CLASS = 2


class OutlierFilter(Sampler):
    """Remove the rows that `_find_outliers` marks, unless that leaves their class fewer than two rows."""

    @abstractmethod
    def _find_outliers(self, X: np.ndarray) -> np.ndarray:
        """Return a mask of the outlying rows of `X`."""

    def _fit_resample(self, X: Any, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes = get_classes(y)
        class_indices = np.searchsorted(classes, y)
        is_inlier = ~self._find_outliers(X if isinstance(X, np.ndarray) else X.toarray())
        min_row_counts = np.minimum(np.bincount(class_indices), _MIN_ROWS_PER_CLASS)
        is_exempt_class = np.bincount(class_indices, is_inlier) < min_row_counts
        self.spared_ = classes[is_exempt_class]
        self.sample_indices_ = np.flatnonzero(is_inlier | is_exempt_class[class_indices])
        return X[self.sample_indices_], y[self.sample_indices_]


class DBSCANFilter(OutlierFilter):
    """Remove the rows that DBSCAN labels as noise, without holding their neighbourhoods in memory.

    Parameters
    ----------
    eps
        The radius of a neighbourhood, or ``"knee"`` for the knee of the k-distance curve.
    min_samples
        The minimum number of rows within `eps` of a core point, itself included.

    Attributes
    ----------
    eps_, sample_indices_
        The radius that was used, and the indices of the rows that were kept.
    spared_
        Classes that would have been left with fewer than two rows, and were therefore not filtered.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [50]], [0, 0, 0, 1, 1, 1]
    >>> DBSCANFilter(eps=1, min_samples=2).fit_resample(X, y)[1]
    [0, 0, 0, 1, 1]
    """

    def __init__(self, eps: float | Literal["knee"] = "knee", *, min_samples: int = 5) -> None:
        self.eps = eps
        self.min_samples = min_samples

    def _find_outliers(self, X: np.ndarray) -> np.ndarray:
        is_valid_eps = self.eps == "knee" if isinstance(self.eps, str) else self.eps > 0
        if not is_valid_eps:
            raise InputError(f'eps must be above 0, or "knee"; got {self.eps!r}.')
        if self.min_samples < 1:
            raise InputError(f"min_samples must be at least 1; got {self.min_samples}.")
        X = X.astype(float)
        if self.eps == "knee":
            self.eps_ = find_knee(compute_k_distances(X, self.min_samples))
        else:
            self.eps_ = float(self.eps)
        return find_noise(X, self.eps_, self.min_samples)


class IsolationFilter(OutlierFilter):
    """Remove the rows with the shortest paths in an isolation forest. `spared_` is as in `DBSCANFilter`.

    Parameters
    ----------
    contamination
        The fraction of the rows to remove.
    n_estimators, subsample
        The number of trees, and the fraction of the rows that each is fitted on.

    Examples
    --------
    >>> X = np.r_[np.linspace(0, 1, 99), 50][:, None]
    >>> inliers, _ = IsolationFilter(random_state=0).fit_resample(X, np.arange(100) % 2)
    >>> len(inliers), bool(inliers.max() < 50)
    (90, True)
    """

    def __init__(
        self,
        contamination: float = 0.1,
        *,
        n_estimators: int = 100,
        subsample: float = 0.1,
        random_state: Any = None,
    ) -> None:
        self.contamination = contamination
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.random_state = random_state

    def _find_outliers(self, X: np.ndarray) -> np.ndarray:
        forest = IsolationForest(
            n_estimators=self.n_estimators,
            max_samples=max(int(self.subsample * len(X)), 2),
            contamination=self.contamination,
            random_state=self.random_state,
        )
        return forest.fit_predict(X) == -1
