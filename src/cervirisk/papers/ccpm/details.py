"""The data of figure 2 and table 5 of CCPM."""

from typing import TypedDict

import numpy as np
from imblearn.pipeline import Pipeline
from sklearn.base import clone

from cervirisk.learners.density import compute_k_distances, find_knee
from cervirisk.papers.ccpm.pipeline import BALANCERS
from cervirisk.papers.pipelines.fitting import Dataset, fit_step, fit_steps

_QUANTILE_COUNT = 401


class CcpmDetails(TypedDict):
    """The `details` of this paper in results.json."""

    k_distances: list[float]
    """Evenly spaced quantiles of the k-distance curve."""
    knee: float
    balanced: dict[str, list[int]]
    """The class sizes after each balancer, by its title."""


def compute_details(pipeline: Pipeline, dataset: Dataset, target: str, seed: int) -> CcpmDetails:
    """Compute the k-distance curve, and balance all rows with no outlier removed, as table 5 does."""
    encode_impute_select = pipeline.steps[:3]
    selected = fit_steps(encode_impute_select, dataset)
    distances = compute_k_distances(selected.X, pipeline["outliers"].min_samples)
    class_sizes = {}
    for option in BALANCERS.values():
        balancer = clone(option.estimator).set_params(random_state=seed)
        class_sizes[option.title] = np.bincount(fit_step(balancer, selected).y).tolist()
    return CcpmDetails(
        k_distances=np.quantile(distances, np.linspace(0, 1, _QUANTILE_COUNT)).tolist(),
        knee=find_knee(distances),
        balanced=class_sizes,
    )
