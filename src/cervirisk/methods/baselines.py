"""The baselines that the recommended model is compared with."""

from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from cervirisk.learners.one_hot import OneHot
from cervirisk.learners.splines import SplineExpansion
from cervirisk.methods.method import Method, Training, fit_classifier

_TREE_COUNT = 200
# In a cohort larger than the minimum, each tree samples a fifth of the rows, clipped to these bounds.
_MIN_ROWS_PER_TREE, _MAX_ROWS_PER_TREE = 3_000, 10_000


def _fit_logistic_regression(training: Training) -> Pipeline:
    # As in the recommended model, a blank has its own effect only outside the questionnaire.
    imputer = SimpleImputer(keep_empty_features=True, copy=False, add_indicator=not training.questionnaire)
    regression = LogisticRegression(solver="newton-cholesky")
    pipeline = make_pipeline(OneHot(), SplineExpansion(), imputer, StandardScaler(copy=False), regression)
    return fit_classifier(pipeline, training)


def _fit_random_forest(training: Training) -> Pipeline:
    row_count = training.observations.row_count
    max_samples = None
    if row_count > _MIN_ROWS_PER_TREE:
        max_samples = min(max(row_count // 5, _MIN_ROWS_PER_TREE), _MAX_ROWS_PER_TREE)
    forest = RandomForestClassifier(_TREE_COUNT, max_samples=max_samples, random_state=training.seed)
    imputer = SimpleImputer(keep_empty_features=True, copy=False)
    return fit_classifier(make_pipeline(OneHot(), imputer, forest), training)


def _fit_event_rate(training: Training) -> DummyClassifier:
    return fit_classifier(DummyClassifier(), training)


BASELINES = (
    Method("logistic", "Logistic regression", _fit_logistic_regression, supports_weights=True),
    Method("forest", "Random forest", _fit_random_forest, supports_weights=True),
    Method("average", "Everyone gets the average", _fit_event_rate, supports_weights=True),
)
