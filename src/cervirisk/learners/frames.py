"""Conversion of pandas, polars or NumPy input, with missing values and categories, to a float matrix."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import validate_data

from cervirisk.errors import InputError, quote_text
from cervirisk.tables.frames import convert_to_frame
from cervirisk.tables.levels import encode_levels, get_common_levels, has_ordered_levels, is_categorical
from cervirisk.tables.numbers import parse_numbers


def encode_features(
    estimator: Any,
    X: Any,
    *,
    reset: bool,
    unknown_level: float = np.nan,
    row_counts: np.ndarray | None = None,
) -> np.ndarray:
    """Validate `X` and return a float matrix: NaN for a missing value, the level's index for a category.

    If `reset` is true, set `estimator.levels_` to the levels of each categorical column, by column index,
    and `estimator.ordered_columns_` to the indices of those whose dtype declares an order. A level that is
    not in `levels_` is encoded as `unknown_level`. A row stands for `row_counts` rows.
    """
    if reset:
        estimator.levels_, estimator.ordered_columns_ = {}, []
    is_text_array = _is_text_array(X)
    is_nonempty_frame = hasattr(X, "columns") and min(X.shape) > 0
    if not is_nonempty_frame and not is_text_array:
        return validate_data(
            estimator, X, reset=reset, dtype=np.float64, order="F", copy=True, ensure_all_finite="allow-nan"
        )
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    frame = convert_to_frame(dict(enumerate(X.T)) if is_text_array else X)
    features = np.empty(frame.shape, order="F")
    for index, column in enumerate(frame):
        if reset and column.dtype in (pl.Categorical, pl.Enum):
            estimator.levels_[index] = get_common_levels(column, row_counts)
            if has_ordered_levels(column):
                estimator.ordered_columns_.append(index)
        if index not in estimator.levels_:
            numbers = parse_numbers(column, ".")
            if not len(numbers.invalid_indices):
                features[:, index] = numbers.values
                continue
            if not reset or not is_categorical(column, numbers):
                row_index = int(numbers.invalid_indices[0])
                raise InputError(
                    f"Row {row_index + 1}, {quote_text(column.name)}: "
                    f"expected a number, found {quote_text(column[row_index])}."
                )
            estimator.levels_[index] = get_common_levels(column, row_counts)
        features[:, index] = encode_levels(column, estimator.levels_[index], unknown=unknown_level)
    return features


def _is_text_array(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU" and str in map(type, X.flat)


def get_feature_names(estimator: Any) -> list[str]:
    """Return the input names of a fitted estimator, or x0, x1, ... if it was fitted without names."""
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    return [f"x{index}" for index in range(estimator.n_features_in_)]
