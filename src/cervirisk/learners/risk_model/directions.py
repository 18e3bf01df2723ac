"""Validation of the inputs' directions, and detection of those that the data contradict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from cervirisk.cohort.column_names import require_column
from cervirisk.errors import InputError, quote_text
from cervirisk.learners.risk_model.basis import Basis
from cervirisk.learners.risk_model.sample import Sample

_SIGNIFICANCE_LEVEL = 0.01


def resolve_directions(
    directions: Mapping[Any, int],
    feature_names: list[str],
    *,
    unordered_columns: Sequence[int],
    examination_columns: Sequence[int],
) -> dict[int, int]:
    """Key `directions` by column index. Raise `InputError` for one that its column cannot have."""
    direction_by_index = {}
    for column, direction in directions.items():
        if isinstance(column, str):
            index = feature_names.index(require_column(column, feature_names, "A direction"))
        else:
            index = column
        if index not in range(len(feature_names)):
            raise InputError(
                f"A direction must name an input, or its index from 0 to {len(feature_names) - 1}; "
                f"got {column!r}."
            )
        if direction not in (-1, 0, 1):
            raise InputError(f"The direction of {quote_text(column)} must be 1, -1 or 0; got {direction!r}.")
        if direction and index in unordered_columns:
            raise InputError(
                f"{quote_text(column)} holds text, so its direction must be 0; got {direction}. "
                "Make it an ordered category, or recode it as numbers."
            )
        if index in examination_columns and direction != 1:
            raise InputError(
                f"{quote_text(column)} is an examination, so its direction must be 1; got {direction}. "
                "An abnormal finding never lowers a risk."
            )
        direction_by_index[index] = direction
    return direction_by_index


def find_contradicted_columns(basis: Basis, sample: Sample, scores: np.ndarray) -> list[int]:
    """Return the columns whose residuals have a significant trend against their direction.

    Each is a one-sided score test, Bonferroni-corrected, of the constrained model's `scores`.
    """
    terms = [term for term in basis.terms if term.direction and not term.is_auxiliary]
    if not terms:
        return []
    risk = expit(scores)
    variances = sample.weights * risk * (1 - risk)
    critical_value = ndtri(_SIGNIFICANCE_LEVEL / len(terms))
    columns = []
    for term in terms:
        trend = term.compute_effect(sample.answers[:, term.column], np.diff(term.ranks))
        trend -= variances @ trend / variances.sum()
        row_scores = trend * (sample.outcome - risk)
        z_score = sample.weights @ row_scores / np.sqrt(variances @ trend**2 + 1e-12)
        if z_score < critical_value:
            design_effect = sample.compute_design_effects(row_scores[:, None])[0]
            if z_score < critical_value * np.sqrt(design_effect):
                columns.append(term.column)
    return columns
