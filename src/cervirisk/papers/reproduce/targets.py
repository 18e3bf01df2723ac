"""Reading and checking the data of each target of a reproduction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cervirisk.checks import check
from cervirisk.checks.size import MIN_EVENTS
from cervirisk.checks.weighting import refuse_unweighted_methods
from cervirisk.cohort import public
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.loading import read_cohort
from cervirisk.errors import InputError
from cervirisk.papers.results import MULTICLASS_TARGET
from cervirisk.vocabulary.aliases import get_item_name
from cervirisk.vocabulary.questionnaire import TESTS


@dataclass(frozen=True, eq=False)
class TargetData:
    """A checked cohort and the class labels of one target."""

    cohort: Cohort
    labels: np.ndarray
    """The outcome of `cohort`, or the three classes of `MULTICLASS_TARGET`."""
    fold_groups: np.ndarray
    raw_inputs: pl.DataFrame
    """The inputs with contradictory cells restored to their values in the file. The papers clear none."""

    @property
    def patient_ids(self) -> np.ndarray:
        return self.cohort.observations.patient_ids

    @property
    def is_published_experiment(self) -> bool:
        """Whether this is the public cohort with all its columns, and the outcome is a positive test."""
        cohort = self.cohort
        return (
            cohort.credit == public.CREDIT
            and cohort.is_test(cohort.target)
            and cohort.positive == "1"
            and cohort.excluded_table.width == cohort.other_tests.width == len(TESTS) - 1
        )


def read_targets(
    source: Any,
    targets: Sequence[str],
    *,
    group: str | None = None,
    drop: Sequence[str] = (),
    **read_options: Any,
) -> dict[str, TargetData]:
    """Return the data of `targets` by name; by default, of each test in `source` or of its default target."""
    binary_targets = [target for target in targets if target != MULTICLASS_TARGET]

    def read_target(target: str | None) -> TargetData:
        # One target must not be an input for another. `read_cohort` already excludes the four tests.
        other_targets = [
            name for name in binary_targets if name != target and get_item_name(name) not in TESTS
        ]
        return _check_cohort(
            _load_cohort(source, target, drop=[*drop, *other_targets], **read_options), group
        )

    loaded = [read_target(target) for target in binary_targets] or [read_target(None)]
    first_cohort = loaded[0].cohort
    if not targets and first_cohort.is_test(first_cohort.target) and not isinstance(source, Cohort):
        for test in first_cohort.other_tests:
            if _has_enough_rows_per_class(test.drop_nulls().to_numpy(), classes=(0, 1)):
                loaded.append(read_target(test.name))

    data_by_target = {}
    if binary_targets or not targets:
        data_by_target = {data.cohort.target: data for data in loaded}
    multiclass_data = _build_multiclass_target(loaded[0])
    if MULTICLASS_TARGET in targets and multiclass_data is None:
        raise InputError(
            f"The target {MULTICLASS_TARGET} requires two or more of the four tests, with no missing values, "
            f"and {MIN_EVENTS} or more patients each with no, one and several positive results."
        )
    if multiclass_data is not None and (MULTICLASS_TARGET in targets or not targets):
        data_by_target[MULTICLASS_TARGET] = multiclass_data
    return data_by_target


def _load_cohort(source: Any, target: str | None, **read_options: Any) -> Cohort:
    if not isinstance(source, Cohort):
        return read_cohort(source, target=target, **read_options)
    if target and source.target not in (target, get_item_name(target)):
        raise InputError(
            f"cohort was read for the target {source.target}, but targets includes {target}. "
            "Pass its file as cohort instead."
        )
    return source


def _check_cohort(cohort: Cohort, group: str | None) -> TargetData:
    review = check(cohort.select_stage("questionnaire"), group=group)
    review.raise_for_errors()
    design = review.cohort.design
    if design and design.option_names:
        raise InputError(
            f"reproduce cannot honour {' or '.join(design.option_names)}: "
            "the papers' protocols split unweighted rows at random."
        )
    refuse_unweighted_methods(["reproduce"], review.cohort)
    raw_inputs = _restore_contradictory_cells(review.cohort)
    return TargetData(review.cohort, review.observations.outcome, review.fold_groups, raw_inputs)


def _has_enough_rows_per_class(labels: np.ndarray, classes: Iterable[int]) -> bool:
    return all(np.count_nonzero(labels == label) >= MIN_EVENTS for label in classes)


def _build_multiclass_target(data: TargetData) -> TargetData | None:
    """Return `data` labelled with the number of positive tests, capped at 2, or None if that is unusable."""
    cohort = data.cohort
    if not (cohort.is_test(cohort.target) and cohort.other_tests.width):
        return None
    labels = np.minimum(data.labels + cohort.other_tests.to_numpy().sum(axis=1), 2)
    if np.isnan(labels).any() or not _has_enough_rows_per_class(labels, classes=(0, 1, 2)):
        return None
    return replace(data, labels=labels.astype(np.int8))


def _restore_contradictory_cells(cohort: Cohort) -> pl.DataFrame:
    inputs = cohort.table
    for cleared in cohort.cleared_cells:
        row_indices = np.flatnonzero(np.isin(cohort.row_numbers, cleared.row_numbers))
        is_in_cohort = np.isin(cleared.row_numbers, cohort.row_numbers)
        for name in filter(cohort.has_input, cleared.original_values):
            values = cleared.original_values[name][is_in_cohort]
            inputs = inputs.with_columns(inputs[name].clone().scatter(row_indices, values))
    return inputs
