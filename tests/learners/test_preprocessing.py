"""Imputation and feature selection."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import chisquare
from sklearn.impute import SimpleImputer

from cervirisk import InputError
from cervirisk.learners import BestColumns, DropColumns, RuleImputer

# Mean age 35 and mean pregnancies 2.
TRAINING_COLUMNS = {
    "age": [20, 30, 40, 50],
    "pregnancies": [0, 1, 3, 4],
    "hormonal_contraceptives": [1, 1, 1, 0],
    "hormonal_contraceptives_years": [1, 2, 9, 0],
    "iud": [0, 1, 1, 1],
    "iud_years": [0, 1, 2, 9],
    "stds": [0, 1, 1, 1],
    "stds_number": [0, 1, 1, 4],
    "condylomatosis": [0, 1, 0, 0],
    "vulvo_perineal_condylomatosis": [0, 0, 1, 0],
    "hepatitis_b": [0, 1, 1, 1],
    "stds_hpv": [0, 1, 1, 1],
    "stds_years_since_first": [None, 1, 2, 9],
    "partners": [1, 2, 4, 30],
}


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        ({"age": 45, "pregnancies": 5}, {"hormonal_contraceptives": 1, "iud": 1, "iud_years": 4}),
        ({"age": 45, "pregnancies": 0}, {"hormonal_contraceptives_years": 2, "iud": 0, "iud_years": 0}),
        ({"age": 25, "pregnancies": 0}, {"hormonal_contraceptives": 1, "iud": 0}),
        ({"age": 25, "pregnancies": 5}, {"hormonal_contraceptives": 0, "hormonal_contraceptives_years": 0}),
        ({"condylomatosis": 1}, {"stds": 1, "stds_number": 2, "stds_years_since_first": 2}),
        ({"vulvo_perineal_condylomatosis": 1}, {"stds": 1, "hepatitis_b": 0, "stds_hpv": 0}),
        ({}, {"age": 35, "partners": 3, "stds": 0, "stds_number": 0, "stds_years_since_first": 0}),
    ],
)
def test_rules_impute_missing_values(observed, expected):
    imputer = RuleImputer().fit(pl.DataFrame(TRAINING_COLUMNS))
    row = pl.DataFrame({name: [float(observed.get(name, "nan"))] for name in TRAINING_COLUMNS})
    result = dict(zip(TRAINING_COLUMNS, imputer.transform(row)[0], strict=True))
    assert {name: result[name] for name in expected | observed} == expected | observed


def test_rule_without_its_source_columns_falls_back_to_the_median():
    table = pl.DataFrame({"iud": [1, 1, 0, None], "age": [50, 50, 50, 20]})
    assert RuleImputer().fit_transform(table)[3, 0] == 1


@given(arrays(float, (8, len(TRAINING_COLUMNS)), elements=st.sampled_from([np.nan, 0, 1, 2.5, 40])))
def test_observed_values_are_kept_and_unrecognized_columns_get_the_median(X):
    imputed = RuleImputer().fit_transform(pl.DataFrame(X, list(TRAINING_COLUMNS), orient="row"))
    assert not np.isnan(imputed).any()
    np.testing.assert_array_equal(imputed[~np.isnan(X)], X[~np.isnan(X)])
    median_imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    np.testing.assert_allclose(RuleImputer().fit_transform(X), median_imputer.fit_transform(X))


def test_chi_square_accepts_negative_and_constant_columns():
    y = np.arange(60) < 20
    counts = np.random.default_rng(0).poisson(1 + y).astype(float)
    selector = BestColumns(k=2).fit(np.column_stack([0 * counts, counts - 7, 0 * counts + 3, counts]), y)
    expected = chisquare([counts[y].sum(), counts[~y].sum()], counts.sum() * np.array([1, 2]) / 3).statistic
    np.testing.assert_allclose(selector.scores_, [0, expected, 0, expected], atol=1e-9)
    assert selector.get_support().tolist() == [False, True, False, True]


def test_dropping_every_column_is_rejected():
    with pytest.raises(InputError, match="no other input"):
        DropColumns(("aids",)).fit(pl.DataFrame({"aids": [0.0, 1.0]}))
