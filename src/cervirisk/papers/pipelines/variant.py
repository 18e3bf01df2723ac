"""One model of a paper, and the construction of its pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from imblearn.pipeline import Pipeline
from sklearn.base import clone

from cervirisk.learners.one_hot import OneHot
from cervirisk.papers.pipelines.fitting import INNER_FOLD_COUNT

# The largest cohorts that each kind of estimator fits in minutes rather than hours.
MAX_KERNEL_ROWS = 10_000
MAX_SEARCH_ROWS = 20_000
MAX_NEIGHBOUR_ROWS = 50_000
# A fully grown tree, and therefore the model file, grows with its training set.
_MAX_ROWS_PER_TREE = 10_000


def assemble_pipeline(**steps: Any) -> Pipeline:
    """Return a pipeline of a one-hot encoder followed by those `steps` that are not None, in order."""
    named_steps = [(name, step) for name, step in steps.items() if step is not None]
    return Pipeline([("encode", OneHot().set_output(transform="polars")), *named_steps])


@dataclass(frozen=True)
class StepOption:
    """One of the estimators that a paper compares for a step. An `estimator` of None omits the step."""

    title: str
    estimator: Any
    max_rows: int | None = None


@dataclass(frozen=True)
class Variant:
    """One of the models of a paper."""

    title: str
    pipeline_factory: Callable[[], Pipeline]
    max_rows: int | None = None
    is_slow: bool = False
    """Whether a study validates it on the first repeat of the folds only."""
    is_exportable: bool = False
    non_questionnaire_settings: Mapping[str, Any] = field(default_factory=dict)
    """Settings that replace those of the paper for a cohort that does not follow the questionnaire."""

    def build_pipeline(self, *, row_count: int, questionnaire: bool, seed: int, **settings: Any) -> Pipeline:
        """Return an unfitted pipeline for `row_count` rows, with `settings` applied to every step."""
        defaults: dict[str, Any] = {"random_state": seed, "folds": INNER_FOLD_COUNT}
        if row_count > _MAX_ROWS_PER_TREE:
            defaults["max_samples"] = _MAX_ROWS_PER_TREE
        if not questionnaire:
            defaults |= self.non_questionnaire_settings
        return _clone_with_settings(self.pipeline_factory(), defaults | settings)


def _clone_with_settings(pipeline: Pipeline, settings: Mapping[str, Any]) -> Pipeline:
    """Clone `pipeline` and set every nested parameter, at any depth, whose name is a key of `settings`."""
    pipeline = clone(pipeline)
    parameters = {}
    for path in pipeline.get_params():
        step_path, _, name = path.rpartition("__")
        if step_path and name in settings:
            parameters[path] = settings[name]
    return pipeline.set_params(**parameters)
