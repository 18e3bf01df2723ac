"""The tasks of a study. Each fits one model on the training rows that it selects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cervirisk.cohort.cohort import Cohort
from cervirisk.errors import InputError
from cervirisk.execution.tasks import TaskKey, TaskPlan
from cervirisk.methods.method import Method, Training
from cervirisk.metrics.calibration import compute_log_odds
from cervirisk.model.card import FLAT_RISK_PREFIX, ModelCard, build_card
from cervirisk.studies.design import StudyDesign
from cervirisk.studies.equation import ModelEquation, extract_equation
from cervirisk.studies.results import RECOMMENDED_NAME
from cervirisk.studies.stability import compute_bootstrap_risks, select_tracked_inputs

_FLAT_ODDS_RATIO = 1.25
_EXPORT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class StudyData:
    """The data that all tasks of a study share."""

    all_rows: Training
    fold_indices: np.ndarray
    """The fold of each row, with shape (repeats, rows)."""
    unverified_fold_indices: np.ndarray
    """The same for the design's rows without an outcome."""


@dataclass(frozen=True)
class FoldResult:
    risk: np.ndarray
    """The risk of each test row."""
    threshold: float


@dataclass(frozen=True)
class FoldKey(TaskKey[FoldResult]):
    method_name: str
    repeat_index: int
    fold_index: int


@dataclass(frozen=True)
class FinalFitResult:
    model_content: bytes
    tracked_risk: np.ndarray
    equation: ModelEquation | None
    """Present only for the recommended model."""


@dataclass(frozen=True)
class FinalFitKey(TaskKey[FinalFitResult]):
    method_name: str


@dataclass(frozen=True)
class RefitResult:
    tracked_risk: np.ndarray


@dataclass(frozen=True)
class RefitKey(TaskKey[RefitResult]):
    refit_index: int


def get_repeat_count(method: Method, design: StudyDesign) -> int:
    """Return the number of repeats on which `method` is validated."""
    return min(design.repeats, method.max_repeats or design.repeats)


def plan_tasks(
    methods: Sequence[Method], cohort: Cohort, design: StudyDesign, refit_count: int
) -> TaskPlan[StudyData]:
    """Plan the tasks. Final fits are first: they take longest, and expose an invalid option soonest."""
    plan: TaskPlan[StudyData] = {}
    base_card = build_card(cohort, "")
    for method in methods:
        if method.export:
            card = replace(base_card, method=method.name, lacks=list(method.lacks))
            plan[FinalFitKey(method.name)] = partial(fit_final_model, method, card)
    for method in reversed(methods):
        for repeat_index in range(get_repeat_count(method, design)):
            for fold_index in range(design.folds):
                key = FoldKey(method.name, repeat_index, fold_index)
                plan[key] = partial(score_fold, method, repeat_index, fold_index)
    for refit_index in range(refit_count):
        plan[RefitKey(refit_index)] = partial(refit_model, refit_index)
    return plan


def score_fold(method: Method, repeat_index: int, fold_index: int, data: StudyData) -> FoldResult:
    """Fit `method` on the other folds, and predict the risks of this fold."""
    patient_ids = data.all_rows.observations.patient_ids
    is_test = data.fold_indices[repeat_index] == fold_index
    # If folds are sites or periods, a patient can be in several. All her rows are then excluded from training.
    indices = np.flatnonzero(~np.isin(patient_ids, patient_ids[is_test]))
    if not data.all_rows.observations.select_rows(indices).has_both_classes:
        raise InputError(
            f"With fold {fold_index + 1} held out, the training rows all have the same outcome. "
            "Choose a --group, --psu or --split-by with more levels."
        )
    unverified_indices = np.flatnonzero(data.unverified_fold_indices[repeat_index] != fold_index)
    training = data.all_rows.select_rows(indices, unverified_indices)
    risk = method.fit(training).predict_proba(data.all_rows.table.filter(is_test))[:, 1]
    # For calibrated risks, the event rate is the threshold that maximizes sensitivity plus specificity.
    return FoldResult(np.asarray(risk, dtype=float), threshold=training.observations.observed_risk)


def fit_final_model(method: Method, card: ModelCard, data: StudyData) -> FinalFitResult:
    """Fit `method` on all rows, and export it."""
    assert method.export
    classifier = method.fit(data.all_rows)
    tracked_inputs = select_tracked_inputs(data.all_rows)
    risk = classifier.predict_proba(tracked_inputs)[:, 1]
    model = method.export(classifier, replace(card, lacks=[*card.lacks, *_describe_flat_risks(risk)]))
    if method.name != RECOMMENDED_NAME:
        return FinalFitResult(model.content, risk, equation=None)
    exported_risk = model.compute_risks(model.card.encode_inputs(tracked_inputs))[0]
    if not np.allclose(exported_risk, risk, rtol=0, atol=_EXPORT_TOLERANCE):
        raise RuntimeError(
            f"The exported model's risks differ from the fitted model's by more than {_EXPORT_TOLERANCE}. "
            "Please report this."
        )
    return FinalFitResult(
        model.content, risk, extract_equation(classifier, card.column_mapping.get_references())
    )


def refit_model(refit_index: int, data: StudyData) -> RefitResult:
    """Fit the recommended model on one bootstrap sample."""
    return RefitResult(compute_bootstrap_risks(data.all_rows, refit_index))


def _describe_flat_risks(risk: np.ndarray) -> list[str]:
    """Return the card's limitation if `risk` is nearly constant.

    Calibration flattens a score that did not rank its own held-out rows, whatever the outer folds show.
    """
    if np.ptp(compute_log_odds(risk, risk.mean())) >= np.log(_FLAT_ODDS_RATIO):
        return []
    low, high = f"{risk.min():.1%}", f"{risk.max():.1%}"
    risk_range = low if low == high else f"{low} to {high}"
    return [
        f"{FLAT_RISK_PREFIX}: it gives all but the same risk, {risk_range}, to the patients that it was fitted on"
    ]
