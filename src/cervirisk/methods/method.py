"""The interface between a study and a method: a fit function and an optional export function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from cervirisk.cohort.observations import Observations
from cervirisk.learners.risk_model.sample import scale_weights
from cervirisk.model.card import ModelCard
from cervirisk.model.file import Model
from cervirisk.weighting.estimation import Weighting, get_weighting

_NO_INDICES = np.arange(0)


@dataclass(frozen=True)
class Training:
    """The training rows of one fold. A method has no access to any other rows."""

    table: pl.DataFrame
    observations: Observations
    """Rows with the same patient id must stay on one side of any inner split."""
    other_tests: np.ndarray | None = None
    questionnaire: bool = False
    directions: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    cervical_outcome: bool = True
    """Whether the questionnaire's directions apply to the outcome."""

    @property
    def weighting(self) -> Weighting | None:
        """The design and its weights, which are estimated from these rows alone. None without a design."""
        return get_weighting(self.observations)

    def select_rows(self, indices: np.ndarray, unverified_indices: np.ndarray = _NO_INDICES) -> Self:
        """Return the rows at `indices`, which may repeat, with weights that are estimated again.

        `unverified_indices` selects the design's rows without an outcome.
        """
        if self.weighting:
            observations = self.weighting.refit(indices, unverified_indices).observations
        else:
            observations = self.observations.select_rows(indices)
        return self._replace_rows(indices, observations)

    def expand_to_binary(self) -> Self:
        """Return rows with binary outcomes, whose weights are positive or, if they are equal, None."""
        observations = self.observations
        if not observations.has_unequal_weights:
            return replace(self, observations=Observations(observations.outcome, observations.patient_ids))
        indices, binary = observations.expand_to_binary()
        # On this scale, a penalty has the influence that the number of patients justifies.
        weights = scale_weights(binary.row_weights, binary.outcome, np.ones(binary.row_count))
        return self._replace_rows(indices, replace(binary, weights=weights))

    def _replace_rows(self, indices: np.ndarray, observations: Observations) -> Self:
        other_tests = None if self.other_tests is None else self.other_tests[indices]
        return replace(self, table=self.table[indices], observations=observations, other_tests=other_tests)


@dataclass(frozen=True)
class Method:
    """A procedure that fits a risk model. Its functions must be importable by worker processes."""

    name: str
    title: str
    fit: Callable[[Training], Any]
    """Returns a fitted classifier whose `predict_proba` takes a table with the training columns."""
    export: Callable[[Any, ModelCard], Model] | None = None
    """Converts the fitted classifier to a model file. None if the method cannot be saved."""
    lacks: tuple[str, ...] = ()
    """For the card: the features of the recommended model that this method does not have."""
    max_rows: int | None = None
    """The largest row count that the method can fit in reasonable time."""
    max_repeats: int | None = None
    """For a slow method, the maximum number of cross-validation repeats."""
    supports_weights: bool = False
    """Whether `fit` uses `Training.observations.weights`. If not, it is refused for a weighted cohort."""

    @classmethod
    def of(cls, name: str, classifier: Any) -> Self:
        """Wrap any scikit-learn classifier or pipeline that takes a polars frame with missing values.

        A design's weights are passed as `sample_weight` to the classifier, or to the pipeline's last step.
        """
        supports_weights = _find_weight_parameter(classifier) is not None
        return cls(name, name, partial(fit_classifier, classifier), supports_weights=supports_weights)


def fit_classifier(classifier: Any, training: Training) -> Any:
    """Fit a clone of a scikit-learn `classifier`, with the weights of `training` if it has any."""
    training = training.expand_to_binary()
    weights = training.observations.weights
    parameters = {} if weights is None else {_find_weight_parameter(classifier) or "sample_weight": weights}
    return clone(classifier).fit(training.table, training.observations.outcome, **parameters)


def _find_weight_parameter(classifier: Any) -> str | None:
    if not isinstance(classifier, Pipeline):
        return "sample_weight" if has_fit_parameter(classifier, "sample_weight") else None
    step_name, step = classifier.steps[-1]
    parameter = _find_weight_parameter(step)
    return parameter and f"{step_name}__{parameter}"
