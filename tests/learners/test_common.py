"""scikit-learn's and imbalanced-learn's estimator checks, on every general estimator."""

import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from cervirisk import learners

SMALL_SEARCH_OPTIONS = {"population": 2, "generations": 1, "folds": 2, "n_jobs": 1}
TREE = DecisionTreeClassifier(random_state=0)
SAMPLERS = [
    learners.Balancer("smote", random_state=0),
    learners.Balancer("smote-tomek", random_state=0),
    learners.Balancer("random", random_state=0),
    learners.DBSCANFilter(),
    learners.IsolationFilter(n_estimators=3, random_state=0),
]
ESTIMATORS = [
    learners.BestColumns(k=2),
    learners.BestColumns(TREE, k=2),
    learners.CentroidDisplacementKNN(),
    learners.DropColumns(("x1",)),
    learners.GeneticSearch(GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, **SMALL_SEARCH_OPTIONS),
    learners.GeneticSelector(TREE, **SMALL_SEARCH_OPTIONS),
    learners.GradientBoosting(n_estimators=3),
    learners.GradientBoosting(SVR(gamma="auto"), n_estimators=3),
    learners.PrincipalComponents(),
    learners.RuleImputer(),
    learners.ValidationStopping(learners.NeuralNetwork((10,), solver="scg", random_state=0)),
    *SAMPLERS,
]
CHECKED_ELSEWHERE = {"NeuralNetwork", "NeuralNetworkRegressor", "OneHot", "RiskModel"}


def test_every_public_estimator_is_checked():
    checked_names = {type(estimator).__name__ for estimator in ESTIMATORS}
    assert checked_names | CHECKED_ELSEWHERE == set(learners.__all__)


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sampler", SAMPLERS, ids=repr)
def test_imbalanced_learn_checks(sampler):
    checks = list(estimator_checks_generator(sampler))
    assert len(checks) > 10
    for estimator, check in checks:
        check(estimator)
