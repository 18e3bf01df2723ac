"""One-hot encoding, the first step of any method that needs a numeric matrix."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cervirisk.learners.frames import encode_features, get_feature_names


class OneHot(TransformerMixin, BaseEstimator):
    """Encode each level of a text column as a 0/1 column, and pass numbers and missing values through.

    A level that was rare or unseen in training becomes a missing value in each of those columns.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.DataFrame({"age": [30] * 10, "site": ["north", "south"] * 5})
    >>> OneHot().fit(table).get_feature_names_out().tolist()
    ['age', 'site: north', 'site: south']
    """

    levels_: dict[int, list[str]]

    def fit(self, X: Any, y: Any = None) -> Self:
        column_count = encode_features(self, X, reset=True).shape[1]
        self.sources_: list[tuple[int, int | None]] = []
        """For each output, its input column's index and its level's index, which is None for a number."""
        for column_index in range(column_count):
            if column_index in self.levels_:
                level_count = len(self.levels_[column_index])
                self.sources_.extend((column_index, level_index) for level_index in range(level_count))
            else:
                self.sources_.append((column_index, None))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        matrix = encode_features(self, X, reset=False)[:, [column_index for column_index, _ in self.sources_]]
        for output_index, (_, level_index) in enumerate(self.sources_):
            if level_index is not None:
                # Unlike ==, this arithmetic propagates NaN.
                matrix[:, output_index] = np.clip(1 - abs(matrix[:, output_index] - level_index), 0, 1)
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        input_names = get_feature_names(self) if input_features is None else input_features
        output_names = []
        for column_index, level_index in self.sources_:
            name = input_names[column_index]
            if level_index is not None:
                name = f"{name}: {self.levels_[column_index][level_index]}"
            output_names.append(name)
        return np.array(output_names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
