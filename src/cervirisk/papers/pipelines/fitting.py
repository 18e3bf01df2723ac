"""Fitting a pipeline step by step, so that the patient id of each row is preserved through resampling."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.validation import has_fit_parameter

from cervirisk.cohort.observations import Observations
from cervirisk.errors import InputError
from cervirisk.learners.search import GeneticSearch, GeneticSelector

INNER_FOLD_COUNT = 3

type NamedStep = tuple[str, Any]


@dataclass(frozen=True)
class Dataset:
    """The arguments of a step's `fit`. Rows may be resampled or synthetic, and `y` may be multiclass."""

    X: Any
    y: np.ndarray
    groups: np.ndarray | None = None
    """Rows with the same id must stay on one side of a split. None means that rows are independent."""

    @property
    def row_count(self) -> int:
        return len(self.y)

    def select_rows(self, indices: np.ndarray) -> Self:
        """Return the rows at `indices`."""
        groups = None if self.groups is None else self.groups[indices]
        return type(self)(self.X[indices], self.y[indices], groups)

    def to_observations(self) -> Observations:
        """Return `y` and `groups` in the form that metrics accept."""
        if self.groups is None:
            return Observations.from_outcome(self.y)
        return Observations(self.y, self.groups)


def fit_steps(steps: Iterable[NamedStep], dataset: Dataset) -> Dataset:
    """Fit `steps` in place and in order, and return the output of the last one."""
    for _, step in steps:
        dataset = fit_step(step, dataset)
    return dataset


def fit_step(step: Any, dataset: Dataset) -> Dataset:
    """Fit `step` in place, and return the dataset on which the next step is fitted."""
    prefix = f"{type(step).__name__} cannot be fitted on these {dataset.row_count:,} rows"
    if _has_zero_variance(step, dataset):
        raise InputError(
            f"{prefix}: no input varies among those with the same outcome. "
            "Use more patients or inputs, or another method."
        )
    try:
        if hasattr(step, "fit_resample"):
            return _fit_sampler(step, dataset)
        return _fit_estimator(step, dataset)
    except InputError:
        raise
    except ValueError as error:  # scikit-learn raises ValueError for invalid data
        raise InputError(f"{prefix}: {error}") from error


def require_finite_scores(scores: np.ndarray, classifier: Any) -> np.ndarray:
    """Return `scores`, or raise an `InputError` that names `classifier` if any is NaN or infinite."""
    if not np.isfinite(scores).all():
        raise InputError(
            f"{type(classifier).__name__} returned NaN or infinite scores; expected finite numbers. "
            "Check the inputs for extreme values, or use another method."
        )
    return scores


def clone_without_search(step: Any) -> Any:
    """Return an unfitted copy of `step`, except that a fitted genetic search keeps its result."""
    if isinstance(step, GeneticSearch):
        return clone(step.best_estimator_)
    if isinstance(step, GeneticSelector):
        return FrozenEstimator(step)
    return clone(step)


def _has_zero_variance(step: Any, dataset: Dataset) -> bool:
    """Return whether `step` would divide by a variance of zero, which scikit-learn does not check."""
    if isinstance(step, LinearDiscriminantAnalysis):
        return not any(np.ptp(dataset.X[dataset.y == label], axis=0).any() for label in np.unique(dataset.y))
    return isinstance(step, GaussianNB) and not np.ptp(dataset.X, axis=0).any()


def _fit_sampler(sampler: Any, dataset: Dataset) -> Dataset:
    X, y = sampler.fit_resample(dataset.X, dataset.y)
    # A copy keeps the group of its source row. Synthetic rows have no group, and no pipeline splits them.
    if dataset.groups is None or not hasattr(sampler, "sample_indices_"):
        return Dataset(X, y)
    return Dataset(X, y, dataset.groups[sampler.sample_indices_])


def _fit_estimator(estimator: Any, dataset: Dataset) -> Dataset:
    fit_parameters = {"groups": dataset.groups} if has_fit_parameter(estimator, "groups") else {}
    # The iteration limits are part of the published methods.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(dataset.X, dataset.y, **fit_parameters)
    if hasattr(estimator, "predict"):
        return dataset
    return Dataset(estimator.transform(dataset.X), dataset.y, dataset.groups)
