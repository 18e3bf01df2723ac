"""Oversampling that also works when a fold has very few events."""

from typing import Any, Literal

import numpy as np
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE, RandomOverSampler

from cervirisk.errors import InputError, quote_text
from cervirisk.learners.samplers import Sampler

_METHODS = ("smote", "smote-tomek", "random")
_MAX_NEIGHBOR_COUNT = 5


class Balancer(Sampler):
    """Oversample the minority classes with imbalanced-learn's samplers.

    SMOTE needs six rows of a class. With fewer, it uses fewer neighbours; a single row is duplicated.

    Parameters
    ----------
    method
        ``"smote"``, ``"smote-tomek"``, or ``"random"`` for duplicates, which also sets `sample_indices_`.
    ratio
        The target size of each class, as a fraction of the largest. A larger class is left unchanged.

    Examples
    --------
    >>> X, y = np.arange(10.0)[:, None], np.array([0] * 7 + [1] * 3)
    >>> np.bincount(Balancer("smote", random_state=0).fit_resample(X, y)[1]).tolist()
    [7, 7]
    """

    def __init__(
        self,
        method: Literal["smote", "smote-tomek", "random"] = "smote",
        *,
        ratio: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.ratio = ratio
        self.random_state = random_state

    def _has_sample_indices(self) -> bool:
        return self.method == "random"

    def _fit_resample(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.method not in _METHODS:
            raise InputError(f"method must be one of {', '.join(_METHODS)}; got {quote_text(self.method)}.")
        if not 0 < self.ratio <= 1:
            raise InputError(f"ratio must be above 0 and at most 1; got {self.ratio}.")
        classes, counts = np.unique(y, return_counts=True)
        target_counts = np.maximum(counts, round(self.ratio * counts.max()))
        options = {
            "sampling_strategy": dict(zip(classes, target_counts, strict=True)),
            "random_state": self.random_state,
        }
        if self.method == "random" or counts.min() == 1:
            sampler = RandomOverSampler(**options)
        else:
            sampler = SMOTE(k_neighbors=min(_MAX_NEIGHBOR_COUNT, counts.min() - 1), **options)
            if self.method == "smote-tomek":
                sampler = SMOTETomek(smote=sampler)
        resampled = sampler.fit_resample(X, y)
        if self._has_sample_indices():
            self.sample_indices_ = sampler.sample_indices_
        return resampled
