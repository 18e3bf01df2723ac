"""Cross-validation of the recommended model and of other methods on one cohort."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import numpy as np
import polars as pl

from cervirisk.checks import check
from cervirisk.checks.weighting import refuse_unweighted_methods
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.spec_validation import validate_references
from cervirisk.errors import InputError
from cervirisk.execution.checkpoints import compute_fingerprint
from cervirisk.execution.runner import Runner
from cervirisk.methods.catalogue import select_methods
from cervirisk.methods.method import Method, Training
from cervirisk.studies.aggregation import aggregate_results
from cervirisk.studies.columns import require_cohort
from cervirisk.studies.design import (
    MAX_SEED,
    StudyDesign,
    assign_random_folds,
    assign_site_folds,
    check_range,
    count_multisite_patients,
)
from cervirisk.studies.referrals import parse_thresholds
from cervirisk.studies.results import StudyResult
from cervirisk.studies.strata import MAX_STRATA, stratify_column
from cervirisk.studies.subgroups import define_subgroups, label_strata
from cervirisk.studies.tasks import StudyData, plan_tasks
from cervirisk.studies.unverified_folds import assign_unverified_folds
from cervirisk.tables.text import fold_text
from cervirisk.vocabulary.outcomes import is_cervical_outcome
from cervirisk.vocabulary.questionnaire import Stage


class StudyEffort(NamedTuple):
    repeats: int
    refits: int


_EFFORT_BY_MAX_ROWS = {
    3_000: StudyEffort(repeats=5, refits=20),
    20_000: StudyEffort(repeats=2, refits=10),
    200_000: StudyEffort(repeats=1, refits=5),
    np.inf: StudyEffort(repeats=1, refits=3),
}


def study(
    cohort: Cohort,
    *,
    stage: Stage | None = None,
    methods: Iterable[str | Method] | str = (),
    directions: Mapping[str, int] | None = None,
    references: Mapping[str, str] | None = None,
    thresholds: Iterable[float] | float = (),
    group: str | None = None,
    by: Sequence[str] | str = (),
    split_by: str | None = None,
    folds: int = 5,
    repeats: int | None = None,
    refits: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    resume: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> StudyResult:
    """Check a cohort, cross-validate models on it, and fit the final models.

    Parameters
    ----------
    stage
        ``"examined"`` adds the three examinations to the inputs, to predict the biopsy. ``"screened"``
        predicts CIN2+ or CIN3+ in a clinic's export from the HPV test, its genotype, cytology and HIV.
    methods
        Methods to validate in addition to the recommended model and its three baselines: names, or
        ``Method.of(name, classifier)`` for your own.
    directions
        The known direction of each column's effect, as in `RiskModel`.
    references
        The level of each categorical column with which the odds ratios compare its other levels.
    thresholds
        Risks, between 0 and 1, at which to give the figures of referral.
    group
        The column that identifies patients.
    by
        Columns whose strata are reported as subgroups.
    split_by
        A column of sites or periods. Each is held out in turn, instead of random folds.
    folds, repeats, refits
        The numbers of folds, of repeats of the cross-validation, and of bootstrap refits, which measure
        the stability of risks. The defaults of `repeats` and `refits` are lower for large cohorts.
    seed
        The same seed gives the same result for any `jobs` or `cluster`.
    jobs, cluster
        The number of local processes (by default, one per core), or the address of a Dask scheduler.
    resume
        A checkpoint directory, from which an interrupted study resumes.
    progress
        A callback that receives the number of completed tasks and the total number of tasks.

    Examples
    --------
    >>> import cervirisk
    >>> result = study(cervirisk.read_cohort("example"), repeats=1, refits=0, jobs=1)
    >>> auroc = result.methods["recommended"].metrics["auroc"]
    >>> 0.5 < auroc.low < auroc.value < auroc.high
    True
    """
    require_cohort(cohort)
    cutoffs = parse_thresholds(thresholds)
    cohort = _set_references(cohort, references or {})
    runner = Runner(jobs=jobs, cluster=cluster, resume=resume, progress=progress)
    selected_methods = select_methods(methods)
    split_by = split_by and cohort.resolve_column(split_by, "--split-by")
    cohort = cohort.select_stage(stage or cohort.stage).exclude_inputs([split_by] if split_by else [])
    review = check(cohort, group=group)
    review.raise_for_errors()
    cohort, observations = review.cohort, review.observations
    _check_row_limits(selected_methods, observations.row_count)
    refuse_unweighted_methods(
        [method.name for method in selected_methods if not method.supports_weights], cohort
    )

    if cohort.follow_up and repeats is None:
        # This baseline ignores the follow-up times, and on every repeat would take most of the study's time.
        selected_methods = [
            replace(method, max_repeats=1) if method.name == "forest" else method
            for method in selected_methods
        ]
    default_effort = get_default_effort(observations.row_count)
    repeats = default_effort.repeats if repeats is None else repeats
    refits = default_effort.refits if refits is None else refits
    check_range("folds", folds, 2, 20)
    check_range("repeats", repeats, 1, 100)
    check_range("refits", refits, 0, 1000)
    check_range("seed", seed, 0, MAX_SEED)

    subgroup_masks = define_subgroups(cohort, by)
    if split_by:
        sites = stratify_column(cohort.get_column(split_by), bin_count=folds, max_integer_levels=MAX_STRATA)
        subgroup_masks |= label_strata(cohort, split_by, sites)
        fold_indices = assign_site_folds(split_by, sites)
    else:
        fold_indices = assign_random_folds(review, folds, repeats, seed)
    design = StudyDesign(
        folds=len(np.unique(fold_indices)),
        repeats=len(fold_indices),
        seed=seed,
        split_by=split_by,
        directions=cohort.directions
        | {cohort.resolve_column(name, "A direction"): sign for name, sign in (directions or {}).items()},
        multisite_patient_count=count_multisite_patients(observations.patient_ids, fold_indices[0]),
    )

    unverified_fold_indices = assign_unverified_folds(cohort.design, fold_indices, seed, split_by)
    data = StudyData(_build_training(cohort, design), fold_indices, unverified_fold_indices)
    task_results = runner.run_tasks(
        plan_tasks(selected_methods, cohort, design, refits),
        data,
        fingerprint=_compute_study_fingerprint(cohort, data, design, selected_methods) if resume else "",
    )
    return aggregate_results(
        task_results,
        review=review,
        design=design,
        methods=selected_methods,
        fold_indices=fold_indices,
        subgroup_masks=subgroup_masks,
        refit_count=refits,
        cutoffs=cutoffs,
    )


def get_default_effort(row_count: int) -> StudyEffort:
    """Return the default numbers of repeats and bootstrap refits. Larger cohorts need fewer."""
    return next(effort for max_rows, effort in _EFFORT_BY_MAX_ROWS.items() if row_count <= max_rows)


def _set_references(cohort: Cohort, references: Mapping[str, str]) -> Cohort:
    for spelling, reference in references.items():
        name = cohort.resolve_column(spelling, "--reference")
        level = fold_text(pl.Series([str(reference)]))[0]
        cohort = replace(cohort, mapping=cohort.mapping.update_spec(name, reference=level))
    validate_references(cohort)
    return cohort


def _check_row_limits(methods: Sequence[Method], row_count: int) -> None:
    for method in methods:
        if method.max_rows is not None and row_count > method.max_rows:
            raise InputError(
                f"{method.name} cannot fit more than {method.max_rows:,} rows in reasonable time, and this "
                f"cohort has {row_count:,}. Remove it from --methods: the recommended model and the forest "
                "have no row limit."
            )


def _build_training(cohort: Cohort, design: StudyDesign) -> Training:
    return Training(
        # The dtype keeps a column categorical in a fold where all of its levels look like numbers.
        table=cohort.table.cast({pl.String: pl.Categorical}),
        observations=cohort.observations,
        other_tests=cohort.other_tests.to_numpy() if cohort.other_tests.width else None,
        questionnaire=cohort.questionnaire,
        directions=design.directions,
        seed=design.seed,
        cervical_outcome=is_cervical_outcome(cohort.target),
    )


def _compute_study_fingerprint(
    cohort: Cohort, data: StudyData, design: StudyDesign, methods: Sequence[Method]
) -> str:
    return compute_fingerprint(
        cohort.table,
        cohort.observations,
        data.all_rows.other_tests,
        data.fold_indices,
        *(cohort.design.list_contents() if cohort.design else ()),
        (design, cohort.name, cohort.target, cohort.positive),
        cloudpickle.dumps(methods),  # Only hashed: two methods with one name can have different settings.
    )
