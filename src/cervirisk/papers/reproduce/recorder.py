"""Recording what the steps of a pipeline select and count while they are fitted."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cervirisk.learners.balancing import Balancer
from cervirisk.learners.outliers import OutlierFilter
from cervirisk.learners.search import GeneticSearch, GeneticSelector
from cervirisk.learners.selection import BestColumns, PrincipalComponents
from cervirisk.papers.pipelines.fitting import Dataset, NamedStep, fit_step


class StepRecorder:
    """Fit steps, track the column names through them, and record their choices.

    Attributes
    ----------
    column_names
        The names of the output columns of the last transformer.
    choices
        JSON data for `VariantChoices`. Its keys depend on the types of the steps.
    """

    def __init__(self, column_names: list[str] | None = None) -> None:
        self.column_names = column_names
        self.choices: dict[str, Any] = {}

    def fit_steps(self, steps: Iterable[NamedStep], dataset: Dataset) -> Dataset:
        """Fit `steps` in place and in order, and return the output of the last one."""
        for name, step in steps:
            output = fit_step(step, dataset)
            input_names = self.column_names
            if hasattr(step, "transform") and name != "classify":
                self.column_names = step.get_feature_names_out(input_names).tolist()
            if name == "impute":
                self.choices |= {"rows": output.row_count, "columns": output.X.shape[1]}
            self._record_selection(step, input_names or [])
            self._record_resampling(step, dataset, output)
            dataset = output
        return dataset

    def get_summary(self) -> dict[str, Any]:
        """Return `choices` without the entries that are too long to store for every fold."""
        return {key: value for key, value in self.choices.items() if key not in ("scores", "history")}

    def _record_selection(self, step: Any, input_names: list[str]) -> None:
        choices = self.choices
        if isinstance(step, BestColumns):
            ranked_indices = np.argsort(-step.scores_, kind="stable")
            choices["scores"] = {input_names[index]: float(step.scores_[index]) for index in ranked_indices}
            choices["selected"] = list(choices["scores"])[: step.k]
        if isinstance(step, GeneticSelector):
            choices["selected"] = self.column_names
        if isinstance(step, GeneticSearch):
            choices["parameters"] = step.best_params_
        if isinstance(step, GeneticSearch | GeneticSelector):
            choices["fitness"] = step.best_score_
            choices["genomes"] = step.n_genomes_
            choices["history"] = step.history_.tolist()
        if isinstance(step, PrincipalComponents):
            choices["variance"] = float(np.nansum(step.pca_.explained_variance_ratio_))

    def _record_resampling(self, step: Any, before: Dataset, after: Dataset) -> None:
        choices = self.choices
        if isinstance(step, OutlierFilter):
            choices["outliers"] = before.row_count - after.row_count
            choices["outlying_positives"] = (
                before.to_observations().event_count - after.to_observations().event_count
            )
            choices["spared_classes"] = step.spared_.tolist()
        if isinstance(step, Balancer):
            choices["balanced"] = np.bincount(after.y).tolist()
