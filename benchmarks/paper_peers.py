"""The pipelines of the papers in plain scikit-learn and imbalanced-learn, with the settings of cervirisk."""

from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectFromModel, SelectKBest, chi2
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler


def _build_forest(row_count):
    return RandomForestClassifier(max_samples=10_000 if row_count > 10_000 else None, random_state=0)


def _remove_dbscan_noise(X, y):
    is_inlier = DBSCAN(eps=3, min_samples=5).fit_predict(X) >= 0
    return X[is_inlier], y[is_inlier]


def build_ccpm_pipeline(row_count):
    return make_pipeline(
        SimpleImputer(),
        SelectKBest(chi2, k=10),
        FunctionSampler(func=_remove_dbscan_noise),
        SMOTE(random_state=0),
        _build_forest(row_count),
    )


def build_cervdetect_pipeline(row_count):
    """Substitute median imputation and Adam for the imputation rules and solver that scikit-learn lacks."""
    stopping_parameters = {"early_stopping": True, "validation_fraction": 15 / 85, "n_iter_no_change": 6}
    return make_pipeline(
        SimpleImputer(strategy="median"),
        SelectFromModel(_build_forest(row_count), threshold=0, max_features=12),
        MinMaxScaler((-1, 1)),
        MLPClassifier((50,), "logistic", alpha=0, max_iter=1000, random_state=0, **stopping_parameters),
    )


def build_boosted_trees_pipeline(row_count):
    return make_pipeline(
        SimpleImputer(),
        StandardScaler(),
        RandomOverSampler(sampling_strategy=533 / 803, random_state=0),
        GradientBoostingClassifier(n_estimators=20, learning_rate=0.5, random_state=0),
    )


def build_pca_ga_mlp_pipeline(row_count):
    """Substitute a random search that evaluates about as many networks as the genetic search does."""
    search_space = {
        "hidden_layer_sizes": [(first, second) for first in range(1, 51) for second in range(1, 51)],
        "activation": ["identity", "logistic", "tanh", "relu"],
        "solver": ["lbfgs", "sgd", "adam"],
    }
    return make_pipeline(
        SimpleImputer(strategy="median"),
        StandardScaler(),
        RandomOverSampler(random_state=0),
        PCA(2),
        RandomizedSearchCV(MLPClassifier(random_state=0), search_space, n_iter=150, cv=3, random_state=0),
    )


PIPELINE_BUILDERS = {
    "ccpm": build_ccpm_pipeline,
    "cervdetect": build_cervdetect_pipeline,
    "boosted-cart-gradient-all": build_boosted_trees_pipeline,
    "pca-ga-mlp": build_pca_ga_mlp_pipeline,
}
