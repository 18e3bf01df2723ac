"""The pipeline of PCA-GA-MLP, and its variants."""

from functools import partial
from itertools import product
from typing import Any

from imblearn.pipeline import Pipeline
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cervirisk.learners.balancing import Balancer
from cervirisk.learners.centroid_knn import CentroidDisplacementKNN
from cervirisk.learners.network import NeuralNetwork
from cervirisk.learners.search import GeneticSearch
from cervirisk.learners.selection import BestColumns, DropColumns, PrincipalComponents
from cervirisk.papers.pipelines.variant import (
    MAX_KERNEL_ROWS,
    MAX_NEIGHBOUR_ROWS,
    MAX_SEARCH_ROWS,
    StepOption,
    Variant,
    assemble_pipeline,
)

DROPPED_COLUMNS = ("stds_years_since_first", "stds_years_since_last")


def build_pca_ga_mlp_pipeline(selector: Any, classifier: Any) -> Pipeline:
    """Build the pipeline of figure 2. The paper uses complete rows only; imputation scores every row."""
    return assemble_pipeline(
        drop=DropColumns(DROPPED_COLUMNS),
        impute=SimpleImputer(strategy="median", keep_empty_features=True),
        scale=StandardScaler(),
        balance=Balancer("random"),
        select=selector,
        classify=classifier,
    )


GA_MLP = GeneticSearch(
    NeuralNetwork(learning_rate_init=0.001, momentum=0.9, max_iter=200),
    {
        "hidden_layer_sizes": (range(1, 51), range(1, 51)),
        "activation": ["identity", "logistic", "tanh", "relu"],
        "solver": ["lbfgs", "sgd", "adam"],
    },
    population=50,
    generations=200,
    tournament=4,
    mutation=0.001,
    n_jobs=1,  # a study already runs its folds in parallel
)
"""Section 4.4."""

SELECTORS = {
    "pca2": StepOption("2 components", PrincipalComponents(2)),
    "pca20": StepOption("20 components", PrincipalComponents(20)),
    "all": StepOption("all columns", None),
    "top18": StepOption("best 18 columns", BestColumns(RandomForestClassifier(), k=18)),
    "top10": StepOption("best 10 columns", BestColumns(RandomForestClassifier(), k=10)),
}
CLASSIFIERS = {
    "ga-mlp": StepOption("GA-MLP", GA_MLP, MAX_SEARCH_ROWS),
    "forest": StepOption("random forest", RandomForestClassifier()),
    "lda": StepOption("LDA", LinearDiscriminantAnalysis()),
    "svm": StepOption("SVM", SVC(), MAX_KERNEL_ROWS),
    "logistic": StepOption("logistic regression", LogisticRegression(max_iter=1000)),
    "bayes": StepOption("naive Bayes", GaussianNB()),
    "knn": StepOption("KNN", KNeighborsClassifier(), MAX_NEIGHBOUR_ROWS),
    "tree": StepOption("decision tree", DecisionTreeClassifier()),
    "adaboost": StepOption("AdaBoost", AdaBoostClassifier()),
    "cdknn": StepOption("centroid-displacement KNN", CentroidDisplacementKNN(), MAX_NEIGHBOUR_ROWS),
}


def _build_variant(selector_name: str, classifier_name: str) -> Variant:
    selector, classifier = SELECTORS[selector_name], CLASSIFIERS[classifier_name]
    return Variant(
        f"{selector.title}, {classifier.title}",
        partial(build_pca_ga_mlp_pipeline, selector.estimator, classifier.estimator),
        max_rows=classifier.max_rows,
        is_slow=classifier_name == "ga-mlp",
        is_exportable=classifier_name == "ga-mlp",
    )


VARIANTS = {"-".join(names): _build_variant(*names) for names in product(SELECTORS, CLASSIFIERS)}
