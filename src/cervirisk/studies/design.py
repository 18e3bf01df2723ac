"""The resampling design of a study, and the assignment of rows to folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cervirisk.checks import Review
from cervirisk.errors import InputError, quote_text
from cervirisk.metrics.folds import assign_folds

MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class StudyDesign:
    """How a cohort was split for cross-validation."""

    folds: int
    repeats: int
    seed: int
    split_by: str | None
    directions: dict[str, int]
    multisite_patient_count: int
    """The number of patients with rows at several sites. None is trained on while one of hers is held out."""

    def to_dict(self) -> dict[str, Any]:
        """Return the `design` object of results.json."""
        return {
            "folds": self.folds,
            "repeats": self.repeats,
            "seed": self.seed,
            "split_by": self.split_by,
            "directions": dict(self.directions),
            "straddling": self.multisite_patient_count,
        }


def check_range(name: str, value: int, minimum: int, maximum: int) -> None:
    """Raise `InputError` unless the parameter `name` is between `minimum` and `maximum`, inclusive."""
    if not minimum <= value <= maximum:
        raise InputError(f"{name} must be between {minimum} and {maximum}; got {value}.")


def assign_random_folds(review: Review, fold_count: int, repeat_count: int, seed: int) -> np.ndarray:
    """Return the fold index of each row, with shape (repeat_count, row_count)."""
    fold_indices = np.array(
        [
            assign_folds(review.observations, fold_count, [seed, repeat], fold_groups=review.fold_groups)
            for repeat in range(repeat_count)
        ]
    )
    unit_column = next(iter(review.cohort.mapping.get_columns("psu")), review.group_column)
    _check_fold_count(unit_column or "The cohort", fold_indices, fold_count)
    return fold_indices


def assign_site_folds(column_name: str, site_masks: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the site index of each row as a single repeat, with shape (1, row_count)."""
    fold_indices = np.argmax(list(site_masks.values()), axis=0)[None]
    _check_fold_count(column_name, fold_indices, 2)
    return fold_indices


def _check_fold_count(source_name: str, fold_indices: np.ndarray, min_count: int) -> None:
    fold_count = len(np.unique(fold_indices))
    if fold_count < min_count:
        raise InputError(
            f"{quote_text(source_name)} divides into too few groups: expected at least {min_count}; "
            f"got {fold_count}.{f' Give --folds {fold_count}.' if fold_count > 1 else ''}"
        )


def count_multisite_patients(patient_ids: np.ndarray, fold_indices: np.ndarray) -> int:
    """Count the patients who have rows in more than one fold."""
    fold_count = fold_indices.max() + 1
    patient_fold_codes = np.unique(patient_ids * fold_count + fold_indices)
    folds_per_patient = np.bincount(patient_fold_codes // fold_count)
    return int(np.count_nonzero(folds_per_patient > 1))
