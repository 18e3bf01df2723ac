"""Imputation of missing values from related answers (Mehmood, Rizwan, Gregus ml and Abbas, 2021, section 4.1)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cervirisk.learners.frames import get_feature_names

_ABOVE, _BELOW = 1, -1
_BINARY_COLUMNS = (
    "condylomatosis",
    "vulvo_perineal_condylomatosis",
    "stds",
    "iud",
    "hormonal_contraceptives",
)


@dataclass(frozen=True)
class _ImputationRule:
    """Impute `column` with 0, unless at least `min_condition_count` of the `conditions` hold."""

    column: str
    conditions: dict[str, int] = field(default_factory=dict)
    """A direction for each source column. The threshold is 0.5 for a binary column, and else its mean."""
    min_condition_count: int = 1
    statistic: Callable[[np.ndarray], Any] | None = None
    """Computes the fill value from the observed values of the matching rows. If None, the value is 1."""


# The order matters, because later rules read what earlier ones imputed.
# Everything else in the paper's nine steps is median imputation.
_RULES = (
    _ImputationRule("hormonal_contraceptives", {"age": _ABOVE, "pregnancies": _BELOW}),
    _ImputationRule(
        "hormonal_contraceptives_years", {"hormonal_contraceptives": _ABOVE}, statistic=np.median
    ),
    _ImputationRule("iud", {"age": _ABOVE, "pregnancies": _ABOVE}, min_condition_count=2),
    _ImputationRule("iud_years", {"iud": _ABOVE}, statistic=np.mean),
    _ImputationRule("stds", {"condylomatosis": _ABOVE, "vulvo_perineal_condylomatosis": _ABOVE}),
    _ImputationRule("stds_number", {"stds": _ABOVE}, statistic=np.mean),
    _ImputationRule("hepatitis_b"),
    _ImputationRule("stds_hpv"),
    _ImputationRule("stds_years_since_first", {"stds": _ABOVE}, statistic=np.median),
    _ImputationRule("stds_years_since_last", {"stds": _ABOVE}, statistic=np.median),
)


@dataclass(frozen=True)
class FittedRule:
    """A fitted rule. Condition i holds where ``X[:, source_indices[i]] * directions[i] > thresholds[i]``."""

    column_index: int
    source_indices: np.ndarray
    directions: np.ndarray
    thresholds: np.ndarray
    min_condition_count: int
    fill_value: float

    def match_rows(self, X: np.ndarray) -> np.ndarray:
        """Return a mask of the rows of `X` in which at least `min_condition_count` conditions hold."""
        is_satisfied = X[:, self.source_indices] * self.directions > self.thresholds
        return is_satisfied.sum(axis=1) >= self.min_condition_count

    def fill_missing(self, X: np.ndarray) -> None:
        """Impute the rule's column of `X` in place: `fill_value` in matching rows, and 0 in the others."""
        is_missing = np.isnan(X[:, self.column_index])
        X[is_missing, self.column_index] = np.where(self.match_rows(X[is_missing]), self.fill_value, 0.0)


def _summarize_observed(statistic: Callable[[np.ndarray], Any], values: np.ndarray) -> float:
    """Return `statistic` of the non-missing `values`, or 0 if there are none."""
    observed_values = values[~np.isnan(values)]
    return float(statistic(observed_values)) if len(observed_values) else 0.0


def _fit_rule(
    rule: _ImputationRule, X: np.ndarray, index_by_name: dict[str, int], means: list[float]
) -> FittedRule:
    directions = np.array(list(rule.conditions.values()), dtype=float)
    thresholds = [0.5 if name in _BINARY_COLUMNS else means[index_by_name[name]] for name in rule.conditions]
    fitted_rule = FittedRule(
        column_index=index_by_name[rule.column],
        source_indices=np.array([index_by_name[name] for name in rule.conditions], dtype=int),
        directions=directions,
        thresholds=directions * thresholds,
        min_condition_count=rule.min_condition_count,
        fill_value=1.0,
    )
    if rule.statistic is None:
        return fitted_rule
    matching_values = X[fitted_rule.match_rows(X), fitted_rule.column_index]
    return replace(fitted_rule, fill_value=_summarize_observed(rule.statistic, matching_values))


class RuleImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Impute by the rules of Mehmood et al. (2021) where their columns exist, and by the median elsewhere.

    Columns are recognised by the questionnaire's names. A column with no observed value is filled with 0.

    Attributes
    ----------
    medians_
        The fill value of each column, applied before the rules; NaN for a column that a rule imputes.
    fills_
        The applicable rules, with thresholds and fill values computed from the training rows.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.DataFrame({"iud": [1, 1, 1, 0], "iud_years": [2, 4, None, None]})
    >>> RuleImputer().fit_transform(table)[:, 1].tolist()
    [2.0, 4.0, 3.0, 0.0]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._validate_input(X, reset=True)
        index_by_name = {name: index for index, name in enumerate(get_feature_names(self))}
        rules = [rule for rule in _RULES if {rule.column, *rule.conditions} <= index_by_name.keys()]
        means = [_summarize_observed(np.mean, values) for values in X.T]
        self.medians_ = np.array([_summarize_observed(np.median, values) for values in X.T])
        self.medians_[[index_by_name[rule.column] for rule in rules]] = np.nan
        X = np.where(np.isnan(X), self.medians_, X)
        self.fills_ = []
        for rule in rules:
            fitted_rule = _fit_rule(rule, X, index_by_name, means)
            fitted_rule.fill_missing(X)
            self.fills_.append(fitted_rule)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = self._validate_input(X, reset=False)
        X = np.where(np.isnan(X), self.medians_, X)
        for fitted_rule in self.fills_:
            fitted_rule.fill_missing(X)
        return X

    def _validate_input(self, X: Any, *, reset: bool) -> np.ndarray:
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
