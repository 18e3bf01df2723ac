"""Validation of the labelled rows that a classifier, a selector or a sampler is fitted on."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from cervirisk.errors import InputError, format_names


def get_classes(y: np.ndarray) -> np.ndarray:
    """Return the sorted classes of `y`. Raise `InputError` if there are fewer than two."""
    classes = np.unique(y)
    if len(classes) < 2:
        raise InputError(f"The outcome y has only one class, {format_names(classes)}; expected 2 or more.")
    return classes


def validate_weights(
    sample_weight: Any, patient_counts: Any, outcome: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight and the patient count of each row. Integer weights are counts by default."""
    counts = None if patient_counts is None else _check_row_totals(patient_counts, "patient_counts", outcome)
    if sample_weight is not None:
        weights = _check_row_totals(sample_weight, "sample_weight", outcome)
    else:
        weights = np.ones(len(outcome)) if counts is None else counts
    if counts is None:
        counts = np.ones(len(outcome)) if (weights % 1).any() else weights
    weights = np.where(counts > 0, weights, 0)
    if not weights.any():
        raise InputError("sample_weight must contain at least one non-zero weight; all are zero.")
    if np.ptp(outcome[weights > 0]) == 0:
        raise InputError("The rows with a positive sample_weight have only one class; expected 2.")
    return weights, counts


def _check_row_totals(values: Any, name: str, outcome: np.ndarray) -> np.ndarray:
    totals = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    if totals.shape != outcome.shape:
        raise InputError(f"{name} must have the shape of y, {outcome.shape}; got {totals.shape}.")
    if totals.min() < 0:
        raise InputError(f"{name} must not be negative; got {totals.min():g} at index {totals.argmin()}.")
    return totals


def validate_training_data(estimator: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Validate `X` and `y`, set `estimator.classes_`, and return both as arrays."""
    X, y = validate_data(estimator, X, y)
    check_classification_targets(y)
    estimator.classes_ = get_classes(y)
    return X, y
