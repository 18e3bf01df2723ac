"""The pipeline of CCPM, and its variants."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from imblearn.pipeline import Pipeline
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from cervirisk.learners.balancing import Balancer
from cervirisk.learners.network import NeuralNetwork
from cervirisk.learners.outliers import DBSCANFilter, IsolationFilter
from cervirisk.learners.selection import BestColumns, compute_chi_square
from cervirisk.papers.pipelines.variant import (
    MAX_KERNEL_ROWS,
    MAX_NEIGHBOUR_ROWS,
    StepOption,
    Variant,
    assemble_pipeline,
)


def build_ccpm_pipeline(outlier_filter: Any, balancer: Any, classifier: Any) -> Pipeline:
    """Build the pipeline of figure 1."""
    return assemble_pipeline(
        impute=SimpleImputer(strategy="mean", keep_empty_features=True),
        select=BestColumns(compute_chi_square, k=10),
        outliers=outlier_filter,
        balance=balancer,
        classify=classifier,
    )


OUTLIER_FILTERS = {
    "dbscan": StepOption("DBSCAN", DBSCANFilter(eps=3, min_samples=5)),
    "iforest": StepOption("isolation forest", IsolationFilter(0.1, n_estimators=100, subsample=0.1)),
}
BALANCERS = {
    "smote": StepOption("SMOTE", Balancer("smote")),
    # Tomek links require the nearest neighbour of every row.
    "smotetomek": StepOption("SMOTETomek", Balancer("smote-tomek"), MAX_NEIGHBOUR_ROWS),
}
CLASSIFIERS = {
    "forest": StepOption("random forest", RandomForestClassifier()),
    "svm": StepOption("SVM", SVC(), MAX_KERNEL_ROWS),
    "mlp": StepOption("MLP", NeuralNetwork()),
    "logistic": StepOption("logistic regression", LogisticRegression(max_iter=1000)),
    "bayes": StepOption("naive Bayes", GaussianNB()),
    "knn": StepOption("KNN", KNeighborsClassifier(), MAX_NEIGHBOUR_ROWS),
}
# The published radius of 3 is meaningless in the units of another table.
_NON_QUESTIONNAIRE_SETTINGS = {"eps": "knee"}


def _build_ensemble() -> VotingClassifier:
    """Build the model of section 4.5: the mean of the forests of each outlier filter and balancer."""
    members = []
    for filter_name, balancer_name in product(OUTLIER_FILTERS, BALANCERS):
        steps = [
            ("outliers", OUTLIER_FILTERS[filter_name].estimator),
            ("balance", BALANCERS[balancer_name].estimator),
            ("forest", RandomForestClassifier()),
        ]
        members.append((f"{filter_name}-{balancer_name}", Pipeline(steps)))
    return VotingClassifier(members, voting="soft")


def _build_variant(filter_name: str, balancer_name: str, classifier_name: str) -> Variant:
    outlier_filter = OUTLIER_FILTERS[filter_name]
    balancer = BALANCERS[balancer_name]
    classifier = CLASSIFIERS[classifier_name]
    return Variant(
        f"{outlier_filter.title}, {balancer.title}, {classifier.title}",
        partial(build_ccpm_pipeline, outlier_filter.estimator, balancer.estimator, classifier.estimator),
        max_rows=classifier.max_rows or balancer.max_rows,
        is_exportable=classifier_name == "forest",
        non_questionnaire_settings=_NON_QUESTIONNAIRE_SETTINGS,
    )


VARIANTS = {
    "-".join(names): _build_variant(*names) for names in product(OUTLIER_FILTERS, BALANCERS, CLASSIFIERS)
}
VARIANTS["knee-smote-forest"] = Variant(
    "DBSCAN at the knee, SMOTE, random forest",
    partial(build_ccpm_pipeline, DBSCANFilter("knee"), Balancer("smote"), RandomForestClassifier()),
    is_exportable=True,
    non_questionnaire_settings=_NON_QUESTIONNAIRE_SETTINGS,
)
VARIANTS["ensemble"] = Variant(
    "the four forests together",
    partial(build_ccpm_pipeline, None, None, _build_ensemble()),
    max_rows=MAX_NEIGHBOUR_ROWS,
    is_slow=True,
    is_exportable=True,
    non_questionnaire_settings=_NON_QUESTIONNAIRE_SETTINGS,
)

# Each member of the ensemble resamples differently, so they need a common test set: that of the first.
PRESAMPLED_VARIANTS = {
    "ensemble": replace(
        VARIANTS["ensemble"],
        pipeline_factory=partial(
            build_ccpm_pipeline,
            OUTLIER_FILTERS["dbscan"].estimator,
            BALANCERS["smote"].estimator,
            _build_ensemble(),
        ),
    )
}
