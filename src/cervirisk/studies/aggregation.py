"""Aggregation of a study's task results into metrics and final models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from cervirisk.checks import Review
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.observations import Observations
from cervirisk.execution.tasks import TaskResults
from cervirisk.methods.graph import GraphBuilder
from cervirisk.methods.method import Method
from cervirisk.metrics.discrimination import Ranking
from cervirisk.metrics.intervals import IntervalEstimate, Statistic, average_statistics
from cervirisk.metrics.performance import (
    COMPARED_METRICS,
    compute_curves,
    compute_intervals,
    compute_statistics,
)
from cervirisk.model.file import Model
from cervirisk.studies.design import StudyDesign
from cervirisk.studies.referrals import evaluate_thresholds
from cervirisk.studies.results import RECOMMENDED_NAME, MethodResult, StudyResult, serialize_card_metrics
from cervirisk.studies.stability import summarize_stability
from cervirisk.studies.subgroups import SubgroupMasks, evaluate_subgroups
from cervirisk.studies.tasks import FinalFitKey, FoldKey, RefitKey, get_repeat_count


@dataclass(frozen=True)
class _OutOfFoldPredictions:
    """One method's risks and thresholds, both with shape (repeats, rows)."""

    risks: np.ndarray
    thresholds: np.ndarray


def aggregate_results(
    task_results: TaskResults,
    *,
    review: Review,
    design: StudyDesign,
    methods: Sequence[Method],
    fold_indices: np.ndarray,
    subgroup_masks: SubgroupMasks,
    refit_count: int,
    cutoffs: Sequence[float],
) -> StudyResult:
    """Compute the result of a study from the results of its tasks."""
    observations = review.observations
    sites = fold_indices[0] if design.split_by else None
    predictions = {
        method.name: _collect_predictions(task_results, method, design, fold_indices) for method in methods
    }
    recommended = predictions[RECOMMENDED_NAME]
    method_results = _evaluate_methods(methods, predictions, observations, sites, cutoffs)
    models = {}
    for method in methods:
        if method.export:
            model = Model(task_results[FinalFitKey(method.name)].model_content)
            models[method.name] = _add_card_metrics(model, method_results[method.name].metrics)
    final_fit = task_results[FinalFitKey(RECOMMENDED_NAME)]
    assert final_fit.equation
    stability = None
    if refit_count:
        refitted_risks = np.array(
            [task_results[RefitKey(index)].tracked_risk for index in range(refit_count)]
        )
        stability = summarize_stability(observations, final_fit.tracked_risk, refitted_risks)
    return StudyResult(
        review=review,
        design=design,
        methods=method_results,
        subgroups=evaluate_subgroups(
            subgroup_masks, observations, recommended.risks, recommended.thresholds, sites
        ),
        single_tests=_evaluate_single_tests(review.cohort, recommended.risks),
        models=models,
        equation=final_fit.equation.respell_levels(review.cohort.get_level_spelling),
        stability=stability,
        fold=fold_indices[0],
    )


def _collect_predictions(
    task_results: TaskResults, method: Method, design: StudyDesign, fold_indices: np.ndarray
) -> _OutOfFoldPredictions:
    repeat_count = get_repeat_count(method, design)
    risks, thresholds = np.empty((2, repeat_count, fold_indices.shape[1]))
    for repeat_index in range(repeat_count):
        for fold_index in range(design.folds):
            fold_result = task_results[FoldKey(method.name, repeat_index, fold_index)]
            is_test = fold_indices[repeat_index] == fold_index
            risks[repeat_index, is_test] = fold_result.risk
            thresholds[repeat_index, is_test] = fold_result.threshold
    return _OutOfFoldPredictions(risks, thresholds)


def _evaluate_methods(
    methods: Sequence[Method],
    predictions: dict[str, _OutOfFoldPredictions],
    observations: Observations,
    sites: np.ndarray | None,
    cutoffs: Sequence[float],
) -> dict[str, MethodResult]:
    """Compute each method's metrics, and its paired difference from the recommended model."""
    recommended = predictions[RECOMMENDED_NAME]

    @cache
    def compute_recommended_statistics(repeat_count: int) -> dict[str, Statistic]:
        """A method with fewer repeats is compared on those repeats only."""
        return compute_statistics(
            observations, recommended.risks[:repeat_count], recommended.thresholds[:repeat_count], sites
        )

    results = {}
    for method in methods:
        risks = predictions[method.name].risks
        reference = compute_recommended_statistics(len(risks))
        if method.name == RECOMMENDED_NAME:
            statistics, differences = reference, {}
        else:
            statistics = compute_statistics(observations, risks, predictions[method.name].thresholds, sites)
            differences = {name: statistics[name] - reference[name] for name in COMPARED_METRICS}
        results[method.name] = MethodResult(
            title=method.title,
            metrics=compute_intervals(statistics, observations),
            curves=compute_curves(observations, risks, sites),
            risk=risks.mean(axis=0),
            repeats=len(risks),
            difference=compute_intervals(differences, observations),
            thresholds=evaluate_thresholds(observations, risks, cutoffs),
        )
    return results


def _add_card_metrics(model: Model, metrics: dict[str, IntervalEstimate]) -> Model:
    graph, outputs = GraphBuilder.from_model(model)
    return graph.build_model(replace(model.card, validation=serialize_card_metrics(metrics)), **outputs)


def _evaluate_single_tests(cohort: Cohort, risks: np.ndarray) -> dict[str, dict[str, IntervalEstimate]]:
    """Compute each examination's AUROC as a score, and the model's gain, on the rows that have its result."""
    metrics_by_test = {}
    for column in cohort.table:
        if not cohort.is_test(column.name):
            continue
        has_result = column.is_not_null().to_numpy()
        if not has_result.any():
            continue
        examined = cohort.observations.select_rows(has_result)
        test_auroc = Ranking(
            examined, column.to_physical().cast(float).to_numpy()[has_result]
        ).compute_auroc()
        model_auroc = average_statistics(
            [Ranking(examined, risk[has_result]).compute_auroc() for risk in risks]
        )
        statistics = {"auroc": test_auroc, "gain": model_auroc - test_auroc}
        metrics_by_test[column.name] = compute_intervals(statistics, examined)
    return metrics_by_test
