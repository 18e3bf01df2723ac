"""The pipeline of the boosted models, and its variants."""

from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from imblearn.pipeline import Pipeline
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cervirisk.learners.balancing import Balancer
from cervirisk.learners.boosting import GradientBoosting
from cervirisk.learners.network import NeuralNetwork, NeuralNetworkRegressor
from cervirisk.learners.search import GeneticSelector
from cervirisk.learners.selection import DropColumns
from cervirisk.papers.pipelines.variant import MAX_KERNEL_ROWS, MAX_NEIGHBOUR_ROWS, Variant, assemble_pipeline
from cervirisk.papers.results import MULTICLASS_TARGET

DROPPED_COLUMNS = ("aids", "genital_herpes", "stds_years_since_first", "stds_years_since_last")
OVERSAMPLING_RATIOS = {
    "hinselmann": 320 / 823,
    "schiller": 486 / 784,
    "cytology": 167 / 814,
    "biopsy": 533 / 803,
    MULTICLASS_TARGET: 1.0,
}
"""The positives "after sampling" in section 4.2, divided by the negatives in the public cohort."""


def compute_mean_or_mode(values: np.ndarray) -> float:
    """Return the mode of a binary column, and the mean of any other."""
    mean = float(values.mean()) if len(values) else 0.0
    return float(mean > 0.5) if np.isin(values, (0, 1)).all() else mean


def build_boosted_pipeline(selector: Any, classifier: Any) -> Pipeline:
    """Build the pipeline of sections 3.2 to 4.2."""
    return assemble_pipeline(
        drop=DropColumns(DROPPED_COLUMNS),
        impute=SimpleImputer(strategy=compute_mean_or_mode, keep_empty_features=True),
        scale=StandardScaler(),
        balance=Balancer("random", ratio=OVERSAMPLING_RATIOS["biopsy"]),
        select=selector,
        classify=classifier,
    )


class _WeightNormalizer(ClassifierMixin, BaseEstimator):
    """Fit `estimator` with `sample_weight` scaled to a mean of 1.

    AdaBoost's weights sum to 1, which would multiply the penalty of `estimator` by the row count.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: np.ndarray) -> Self:
        self.estimator_ = clone(self.estimator).fit(X, y, sample_weight=sample_weight / sample_weight.mean())
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X)


CLASSIFIERS = {
    "mlp": {
        "plain": NeuralNetwork((32,)),
        "gradient": GradientBoosting(NeuralNetworkRegressor((32,))),
        "adaboost": AdaBoostClassifier(_WeightNormalizer(NeuralNetwork((32,))), n_estimators=20),
    },
    "svm": {
        "plain": SVC(gamma="auto"),
        "gradient": GradientBoosting(SVR(gamma="auto")),
        "adaboost": AdaBoostClassifier(_WeightNormalizer(SVC(gamma="auto")), n_estimators=20),
    },
    "cart": {
        "plain": DecisionTreeClassifier(max_depth=3),
        "gradient": GradientBoosting(DecisionTreeRegressor(max_depth=3)),
        "adaboost": AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=20),
    },
}
"""By base learner, then by kind of boosting."""

_TITLE_PREFIXES = {"plain": "", "gradient": "gradient-boosted ", "adaboost": "AdaBoosted "}
_MAX_ROWS = {"mlp": MAX_NEIGHBOUR_ROWS, "svm": MAX_KERNEL_ROWS // 2, "cart": 4 * MAX_NEIGHBOUR_ROWS}
_MULTICLASS_STRATEGIES = {
    "ova": ("one versus all", OneVsRestClassifier),
    "ovo": ("one versus one", OneVsOneClassifier),
}


def _build_variant(learner: str, boosting: str, columns: str, strategy: str | None = None) -> Variant:
    selector = GeneticSelector(CLASSIFIERS[learner]["plain"], n_jobs=1) if columns == "selected" else None
    classifier = CLASSIFIERS[learner][boosting]
    title = f"{_TITLE_PREFIXES[boosting]}{learner.upper()}, {columns} columns"
    if strategy:
        strategy_title, wrapper_class = _MULTICLASS_STRATEGIES[strategy]
        classifier = wrapper_class(classifier)
        title = f"{title}, {strategy_title}"
    return Variant(
        title,
        partial(build_boosted_pipeline, selector, classifier),
        max_rows=_MAX_ROWS[learner],
        is_slow=True,
        is_exportable=learner == "mlp" and boosting == "gradient" and not strategy,
    )


_MAIN_OPTIONS = (CLASSIFIERS, ("gradient", "plain"), ("selected", "all"))
VARIANTS = {
    "-".join(names): _build_variant(*names)
    for names in (*product(*_MAIN_OPTIONS), *product(CLASSIFIERS, ["adaboost"], ["selected"]))
}
MULTICLASS_VARIANTS = {
    "-".join(names): _build_variant(*names) for names in product(*_MAIN_OPTIONS, _MULTICLASS_STRATEGIES)
}
"""Not run on binary targets, for which both strategies are equal to the classifier that they wrap."""
