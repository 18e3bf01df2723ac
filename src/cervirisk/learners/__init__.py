"""scikit-learn estimators and samplers."""

from importlib import import_module
from typing import Any

from cervirisk.errors import require_extra

# Imported on first use, so that the recommended model never imports Numba.
_MODULE_BY_NAME = {
    "Balancer": "balancing",
    "BestColumns": "selection",
    "CentroidDisplacementKNN": "centroid_knn",
    "DBSCANFilter": "outliers",
    "DropColumns": "selection",
    "GeneticSearch": "search",
    "GeneticSelector": "search",
    "GradientBoosting": "boosting",
    "IsolationFilter": "outliers",
    "NeuralNetwork": "network",
    "NeuralNetworkRegressor": "network",
    "OneHot": "one_hot",
    "PrincipalComponents": "selection",
    "RiskModel": "risk_model.estimator",
    "RuleImputer": "rule_imputer",
    "ValidationStopping": "stopping",
}
__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name in _MODULE_BY_NAME:
        with require_extra("papers", name):
            return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
