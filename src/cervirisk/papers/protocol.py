"""Validation protocols, and the sequence of changes from a published protocol to the honest one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cervirisk.learners.splitting import Split, make_holdout_split, make_splits

PUBLISHED_TITLE = "As published"
PREPROCESSING_STEPS = ("encode", "drop", "impute", "scale")


@dataclass(frozen=True)
class ValidationProtocol:
    """How a pipeline is validated. With the defaults, every step is fitted on the training fold only."""

    title: str
    steps_before_split: tuple[str, ...] = ()
    """The names of the leading steps that are fitted on all rows. Their output is what is split."""
    split_count: int = 5
    test_fraction: float | None = None
    """If set, use `split_count` random holdout sets of this size instead of `split_count` folds."""
    uses_other_tests: bool = False
    """Whether the results of the other tests are inputs."""
    requires_complete_rows: bool = False
    """Whether rows with a missing value outside `optional_columns` are excluded."""
    optional_columns: tuple[str, ...] = ()
    scores_training_rows: bool = False
    searches_before_split: bool = False
    """Whether the search is fitted on all rows, with the reported folds as its fitness folds."""
    clears_contradictions: bool = False
    """Whether, as in a study, answers that contradict each other are missing values."""
    is_honest: bool = False
    """Whether, as in a study, duplicates and a patient's rows share a fold."""

    def make_splits(self, y: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Split]:
        """Return stratified train and test indices that keep each of `groups` on one side."""
        if not self.test_fraction:
            return make_splits(y, groups, self.split_count, seed)
        return [
            make_holdout_split(y, groups, self.test_fraction, [seed, split_index])
            for split_index in range(self.split_count)
        ]


HONEST_PROTOCOL = ValidationProtocol(
    "Repeated rows share a fold (honest)", clears_contradictions=True, is_honest=True
)


def build_protocol_ladder(
    published: ValidationProtocol, changes_by_title: Mapping[str, Mapping[str, Any]]
) -> list[ValidationProtocol]:
    """Return `published`, one protocol for each cumulative change, and `HONEST_PROTOCOL`.

    Each change should remove one source of leakage, so that its effect can be read from the report.
    """
    protocols = [published]
    for title, changes in changes_by_title.items():
        protocols.append(replace(protocols[-1], title=title, **changes))
    folds: dict[str, Any] = {"split_count": HONEST_PROTOCOL.split_count, "test_fraction": None}
    if replace(protocols[-1], **folds) != protocols[-1]:
        protocols.append(replace(protocols[-1], title="Split into 5 folds", **folds))
    protocols.append(replace(protocols[-1], title="Blank contradictory answers", clears_contradictions=True))
    return [*protocols, HONEST_PROTOCOL]
