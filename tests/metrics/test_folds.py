import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cervirisk.cohort.duplicates import assign_fold_groups, assign_patient_ids
from cervirisk.cohort.observations import Observations
from cervirisk.metrics.folds import assign_folds


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 3)), min_size=10), st.integers(0, 99))
def test_folds_never_split_a_patient_and_balance_the_events(patients, seed):
    patient_outcomes, row_counts = zip(*patients, strict=True)
    outcome = np.repeat(patient_outcomes, row_counts).astype(int)
    patient_ids = np.repeat(np.arange(len(patients)), row_counts)
    folds = assign_folds(Observations(outcome, patient_ids), 5, seed)
    assert len(set(zip(patient_ids, folds, strict=True))) == len(patients)
    assert set(folds) == set(range(5))
    assert np.ptp(np.bincount(folds, outcome)) <= 3


@pytest.mark.parametrize("column_count", [1, 4])
@pytest.mark.parametrize("tied_fraction", [0.3, 0.7])
def test_mass_of_ties_is_spread_over_even_folds(column_count, tied_fraction):
    rng = np.random.default_rng(0)
    is_measured = rng.random(2000) > tied_fraction
    table = pl.DataFrame(rng.lognormal(size=(2000, column_count)) * is_measured[:, None])
    patient_ids = assign_patient_ids(table)
    observations = Observations(is_measured & (rng.random(2000) < 0.3), patient_ids)
    folds = assign_folds(observations, 5, seed=0, fold_groups=assign_fold_groups(table, patient_ids))
    assert len(np.unique(patient_ids)) == 2000
    assert np.ptp(np.bincount(folds)) <= 2
    assert np.ptp(np.bincount(folds, observations.outcome)) <= 2


def test_equal_rows_do_not_chain_patients_into_one_group():
    table = pl.DataFrame({"size": (np.arange(200) + 1) // 2})
    assert len(np.unique(assign_fold_groups(table, np.arange(200) // 2))) == 100


def test_small_groups_make_up_for_large_ones():
    patient_ids = np.r_[np.repeat([0, 1, 2], [180, 120, 60]), 3 + np.arange(640)]
    outcome = np.random.default_rng(0).random(1000) < 0.2
    folds = assign_folds(Observations(outcome, patient_ids), 5, seed=0)
    assert len(set(zip(patient_ids, folds, strict=True))) == 643
    assert np.ptp(np.bincount(folds)) <= 6
    assert np.ptp(np.bincount(folds, outcome)) <= 3


def test_fold_groups_override_patient_ids():
    observations = Observations.from_outcome(np.arange(40) % 2)
    folds = assign_folds(observations, 5, seed=0, fold_groups=np.arange(40) // 4)
    assert not np.ptp(folds.reshape(10, 4), axis=1).any()
