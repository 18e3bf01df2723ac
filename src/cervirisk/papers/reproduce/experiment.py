"""Validation of pipelines under a protocol. An experiment returns metrics and choices, never a model."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl
from imblearn.pipeline import Pipeline
from sklearn.base import clone

from cervirisk.errors import InputError, format_count
from cervirisk.execution.checkpoints import compute_fingerprint
from cervirisk.learners.search import GeneticSearch
from cervirisk.learners.splitting import Split
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.papers.catalogue import load_paper
from cervirisk.papers.pipelines.fitting import Dataset, NamedStep, clone_without_search, fit_step
from cervirisk.papers.protocol import ValidationProtocol
from cervirisk.papers.reproduce.recorder import StepRecorder
from cervirisk.papers.reproduce.scoring import (
    UNDEFINED_METRICS,
    ClassPredictions,
    compute_metrics,
    pool_predictions,
    predict_classes,
)
from cervirisk.papers.reproduce.targets import TargetData


@dataclass(frozen=True)
class ExperimentInputs:
    """The data and settings that all tasks of a reproduction share."""

    targets: Mapping[str, TargetData]
    seed: int
    settings: Mapping[str, Any]

    def compute_fingerprint(self) -> str:
        """Return a hash of everything on which the result of a task depends."""
        parts: list[Any] = [self.seed, self.settings]
        for name, data in self.targets.items():
            parts += [name, data.raw_inputs, data.labels, data.patient_ids]
            parts += [data.cohort.table, data.cohort.questionnaire, data.cohort.other_tests.to_numpy()]
        return compute_fingerprint(*parts)


@dataclass(frozen=True)
class ExperimentResult:
    """The result of a family of variants. The choices are those of the first variant."""

    metrics: dict[str, dict[str, IntervalEstimate]]
    """By variant name, then by metric."""
    failures: dict[str, str]
    """The error message of each variant that could not be fitted."""
    choices_before_split: dict[str, Any]
    choices_by_split: list[dict[str, Any]]
    cpu_seconds: float


@dataclass(frozen=True)
class DetailsResult:
    """The output of `Paper.compute_details`."""

    details: dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    """The pipelines of one paper on one target under one protocol."""

    paper_name: str
    target: str
    protocol: ValidationProtocol

    def build_pipeline(self, variant_name: str, inputs: ExperimentInputs) -> Pipeline:
        """Return the unfitted pipeline of a variant. `inputs.settings` override those of the paper."""
        paper = load_paper(self.paper_name)
        data = inputs.targets[self.target]
        variant = paper.get_variants(self.target)[variant_name]
        if "balance" in self.protocol.steps_before_split:
            variant = paper.presampled_variants.get(variant_name, variant)
        settings = dict(paper.target_settings.get(self.target, {}))
        if self.protocol.searches_before_split:
            settings["folds"] = self.protocol.split_count
        settings |= inputs.settings
        return variant.build_pipeline(
            row_count=len(data.labels), questionnaire=data.cohort.questionnaire, seed=inputs.seed, **settings
        )

    def build_dataset(self, inputs: ExperimentInputs) -> Dataset:
        """Return the rows and columns that the protocol uses."""
        data = inputs.targets[self.target]
        if self.protocol.is_honest:
            return Dataset(data.cohort.table, data.labels, data.patient_ids)
        table = data.cohort.table if self.protocol.clears_contradictions else data.raw_inputs
        if self.protocol.uses_other_tests:
            table = pl.DataFrame([*table, *data.cohort.other_tests])
        dataset = Dataset(table, data.labels)
        return self._select_complete_rows(dataset) if self.protocol.requires_complete_rows else dataset

    def make_splits(self, dataset: Dataset, inputs: ExperimentInputs) -> list[Split]:
        """Return the train and test indices of each split of `dataset`."""
        groups = inputs.targets[self.target].fold_groups if self.protocol.is_honest else None
        return self.protocol.make_splits(dataset.y, groups, inputs.seed)

    def compute_details(self, inputs: ExperimentInputs) -> DetailsResult:
        """Return the data of the paper's own charts, which is empty if it has none."""
        paper = load_paper(self.paper_name)
        if paper.compute_details is None:
            return DetailsResult({})
        pipeline = self.build_pipeline(paper.headline, inputs)
        details = paper.compute_details(pipeline, self.build_dataset(inputs), self.target, inputs.seed)
        return DetailsResult(dict(details))

    def evaluate_variants(self, variant_names: Sequence[str], inputs: ExperimentInputs) -> ExperimentResult:
        """Validate variants that differ only in their last step, fitting the other steps once for all.

        An error in the first variant propagates. An `InputError` in another is recorded in `failures`,
        and the remaining variants continue.
        """
        start_time = time.process_time()
        pipelines = {name: self.build_pipeline(name, inputs) for name in variant_names}
        classifiers = {name: pipeline[-1] for name, pipeline in pipelines.items()}
        first_name = variant_names[0]
        steps = pipelines[first_name].steps[:-1]
        leading_steps = list(takewhile(lambda step: step[0] in self.protocol.steps_before_split, steps))

        recorder = StepRecorder()
        dataset = recorder.fit_steps(leading_steps, self.build_dataset(inputs))
        if self.protocol.searches_before_split and isinstance(classifiers[first_name], GeneticSearch):
            recorder.fit_steps([("classify", classifiers[first_name])], dataset)
            classifiers[first_name] = clone_without_search(classifiers[first_name])
        patient_ids = np.arange(dataset.row_count) if dataset.groups is None else dataset.groups
        dataset = Dataset(dataset.X, dataset.y, patient_ids)

        evaluator = _SplitEvaluator(steps[len(leading_steps) :], classifiers, recorder.column_names)
        scored_indices = []
        for train_indices, test_indices in self.make_splits(dataset, inputs):
            indices = np.arange(dataset.row_count) if self.protocol.scores_training_rows else test_indices
            evaluator.evaluate_split(dataset.select_rows(train_indices), dataset.X[indices])
            scored_indices.append(indices)
        pooled_indices = np.concatenate(scored_indices)
        return ExperimentResult(
            metrics=evaluator.compute_pooled_metrics(dataset.y[pooled_indices], patient_ids[pooled_indices]),
            failures=evaluator.failures,
            choices_before_split=recorder.choices,
            choices_by_split=evaluator.choices_by_split,
            cpu_seconds=time.process_time() - start_time,
        )

    def _select_complete_rows(self, dataset: Dataset) -> Dataset:
        required_columns = [
            column for column in dataset.X if column.name not in self.protocol.optional_columns
        ]
        is_incomplete = np.any([column.is_null().to_numpy() for column in required_columns], axis=0)
        complete = dataset.select_rows(np.flatnonzero(~is_incomplete))
        minority_count = int(np.bincount(complete.y, minlength=2).min())
        if minority_count < self.protocol.split_count:
            raise InputError(
                f"{self.paper_name} uses only rows with no missing value, and the minority class of "
                f"{self.target} has {format_count(minority_count, 'such row')}; expected at least "
                f"{self.protocol.split_count}. Exclude the columns with the most missing values with --drop."
            )
        return complete


class _SplitEvaluator:
    """Fit the shared steps and each classifier on one split at a time, and accumulate the predictions."""

    def __init__(
        self, steps: Sequence[NamedStep], classifiers: Mapping[str, Any], column_names: list[str] | None
    ) -> None:
        self._steps = steps
        self._classifiers = classifiers
        self._column_names = column_names
        self._predictions: dict[str, list[ClassPredictions]] = {name: [] for name in classifiers}
        self.failures: dict[str, str] = {}
        self.choices_by_split: list[dict[str, Any]] = []

    def evaluate_split(self, training: Dataset, X_test: Any) -> None:
        steps = [(name, clone(step)) for name, step in self._steps]
        classifiers = {name: clone(classifier) for name, classifier in self._classifiers.items()}
        first_name = next(iter(classifiers))
        recorder = StepRecorder(self._column_names)
        training = recorder.fit_steps([*steps, ("classify", classifiers[first_name])], training)
        self.choices_by_split.append(recorder.get_summary())
        for _, step in steps:
            if hasattr(step, "transform"):
                X_test = step.transform(X_test)
        for name, classifier in classifiers.items():
            if name in self.failures:
                continue
            try:
                if name != first_name:
                    fit_step(classifier, training)
                self._predictions[name].append(predict_classes(classifier, X_test))
            except InputError as error:
                self.failures[name] = str(error)

    def compute_pooled_metrics(
        self, labels: np.ndarray, patient_ids: np.ndarray
    ) -> dict[str, dict[str, IntervalEstimate]]:
        metrics = dict.fromkeys(self._classifiers, UNDEFINED_METRICS)
        for name, split_predictions in self._predictions.items():
            if name not in self.failures:
                metrics[name] = compute_metrics(labels, patient_ids, pool_predictions(split_predictions))
        return metrics
