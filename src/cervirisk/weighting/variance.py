"""The variance of a total under stratified cluster sampling with replacement, as in R's survey package."""

import numpy as np


class SamplingUnits:
    """The independent units of a sample, and the stratum of each.

    A unit that is alone in its stratum is centred at 0, which is conservative.

    Examples
    --------
    >>> units = SamplingUnits(np.array([0, 0, 1, 2, 3]), strata=np.array([0, 0, 0, 1, 1]))
    >>> units.compute_variance(np.array([1.0, 2.0, 1.0, -2.0, -2.0])), units.degrees_of_freedom
    (4.0, 2)
    """

    def __init__(self, unit_ids: np.ndarray, strata: np.ndarray | None) -> None:
        _, first_rows, self._unit_ids = np.unique(unit_ids, return_index=True, return_inverse=True)
        self._strata = None if strata is None else np.unique(strata[first_rows], return_inverse=True)[1]
        stratum_count = 1 if self._strata is None else int(self._strata.max()) + 1
        self.degrees_of_freedom = max(len(first_rows) - stratum_count, 1)

    def compute_variance(self, contributions: np.ndarray) -> float:
        """Return the variance of the sum of `contributions`, which has one element per row."""
        totals = np.bincount(self._unit_ids, contributions)
        if self._strata is None:
            return float(totals @ totals)
        unit_counts = np.bincount(self._strata)
        means = np.bincount(self._strata, totals) / unit_counts * (unit_counts > 1)
        corrections = unit_counts / np.maximum(unit_counts - 1, 1)
        return float(corrections[self._strata] @ (totals - means[self._strata]) ** 2)
