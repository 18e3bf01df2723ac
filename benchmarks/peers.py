"""The tools that the recommended model is compared with, with default settings and one core."""

import logging
import tempfile
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cervirisk.learners import OneHot


def _convert_to_pandas(table):
    return pd.DataFrame({f"x{index}": column.to_numpy() for index, column in enumerate(table)})


class PeerClassifier:
    """An adapter that fits the peer `name` on a polars table, like a study's methods."""

    def __init__(self, name):
        self.name = name

    def fit(self, table, outcome):
        warnings.simplefilter("ignore")
        self.model = getattr(self, f"_fit_{self.name}")(table, outcome)
        return self

    def predict_proba(self, table):
        requires_pandas = self.name in ("ebm", "autogluon")
        return np.asarray(self.model.predict_proba(_convert_to_pandas(table) if requires_pandas else table))

    def _fit_ridge(self, table, outcome):
        ridge = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
        return make_pipeline(OneHot(), SimpleImputer(), StandardScaler(), ridge).fit(table, outcome)

    def _fit_forest(self, table, outcome):
        forest = RandomForestClassifier(500, random_state=0)
        return make_pipeline(OneHot(), SimpleImputer(), forest).fit(table, outcome)

    def _fit_lightgbm(self, table, outcome):
        from lightgbm import LGBMClassifier

        return make_pipeline(OneHot(), LGBMClassifier(n_jobs=1, verbose=-1)).fit(table, outcome)

    def _fit_ebm(self, table, outcome):
        from interpret.glassbox import ExplainableBoostingClassifier

        return ExplainableBoostingClassifier(n_jobs=1).fit(_convert_to_pandas(table), outcome)

    def _fit_autogluon(self, table, outcome):
        """Fit AutoGluon's tree and linear models, bagged over 5 folds."""
        from autogluon.tabular import TabularPredictor

        self._model_directory = tempfile.TemporaryDirectory()
        return TabularPredictor(
            "outcome", eval_metric="log_loss", path=self._model_directory.name, verbosity=0
        ).fit(
            _convert_to_pandas(table).assign(outcome=outcome),
            hyperparameters={name: {} for name in ("GBM", "CAT", "XGB", "RF", "XT", "LR")},
            num_bag_folds=5,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )


def preload_peer_libraries():
    """Import every peer library, so that import time is excluded from fit time."""
    logging.disable(logging.WARNING)
    import autogluon.tabular  # noqa: F401
    import catboost  # noqa: F401
    import interpret.glassbox  # noqa: F401
    import lightgbm  # noqa: F401
    import xgboost  # noqa: F401
