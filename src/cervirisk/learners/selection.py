"""Feature selection and dimensionality reduction that accept any number of input columns."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectorMixin, chi2
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cervirisk.errors import InputError, format_names
from cervirisk.learners.frames import get_feature_names
from cervirisk.learners.validation import validate_training_data


def compute_chi_square(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return scikit-learn's chi2 scores. They assume counts, so shift any negative column minimum to 0."""
    return np.nan_to_num(chi2(X - np.minimum(X.min(axis=0), 0), y)[0])


class _MaskSelector(SelectorMixin, BaseEstimator):
    support_: np.ndarray

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class SupervisedSelector(_MaskSelector):
    """A selector whose `fit` requires `y` to compute the `support_` mask."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class BestColumns(SupervisedSelector):
    """Select the `k` columns with the highest `scores_`, or all columns if there are at most `k`.

    Parameters
    ----------
    by
        A function of X and y that scores the columns, or a classifier with `feature_importances_`.

    Examples
    --------
    >>> X, y = [[-3, 1, 0], [-3, 2, 0], [4, 1, 0], [5, 2, 0]], [0, 0, 1, 1]
    >>> BestColumns(compute_chi_square, k=1).fit(X, y).get_support().tolist()
    [True, False, False]
    """

    def __init__(self, by: Any = compute_chi_square, *, k: int = 10) -> None:
        self.by = by
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_training_data(self, X, y)
        self.scores_ = self.by(X, y) if callable(self.by) else clone(self.by).fit(X, y).feature_importances_
        ranks = np.argsort(np.argsort(-self.scores_, kind="stable"))
        self.support_ = ranks < self.k
        return self


class DropColumns(_MaskSelector):
    """Drop the columns in `names`, ignoring any that the table lacks. Missing values pass through.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.DataFrame({"age": [30.0], "aids": [0.0]})
    >>> DropColumns(("aids", "genital_herpes")).fit(table).get_feature_names_out().tolist()
    ['age']
    """

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = names

    def fit(self, X: Any, y: Any = None) -> Self:
        validate_data(self, X, ensure_all_finite="allow-nan")
        self.support_ = np.array([name not in self.names for name in get_feature_names(self)])
        if not self.support_.any():
            raise InputError(
                f"The method leaves out {format_names(self.names)}, and there is no other input."
            )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class PrincipalComponents(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Apply scikit-learn's PCA, stored in `pca_`, with `n_components` capped at the number available.

    Examples
    --------
    >>> PrincipalComponents(20).fit_transform(np.random.default_rng(0).normal(size=(50, 3))).shape
    (50, 3)
    """

    def __init__(self, n_components: int = 2) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        self._n_features_out = min(self.n_components, *X.shape)
        with np.errstate(invalid="ignore"):  # A constant table's explained variance ratio is 0 / 0.
            self.pca_ = PCA(self._n_features_out, svd_solver="full").fit(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.pca_.transform(validate_data(self, X, reset=False, dtype=np.float64))
