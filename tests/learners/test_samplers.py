"""Outlier filters and class balancing."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE
from sklearn.cluster import DBSCAN
from sklearn.neighbors import NearestNeighbors

from cervirisk import InputError
from cervirisk.learners import Balancer, DBSCANFilter, IsolationFilter
from cervirisk.learners.density import compute_k_distances, find_noise


def make_points(row_count, column_count, seed, *, rounded):
    """Integer coordinates produce duplicates, and distances of exactly eps."""
    X = np.random.default_rng(seed).normal(size=(row_count, column_count)) * 2
    return X.round() if rounded else X


@given(
    st.integers(2, 300),
    st.integers(1, 6),
    st.sampled_from([0.5, 1, 2, 3]),
    st.integers(1, 8),
    st.booleans(),
    st.integers(0, 999),
)
def test_noise_matches_scikit_learn(row_count, column_count, eps, min_samples, rounded, seed):
    X = make_points(row_count, column_count, seed, rounded=rounded)
    expected = DBSCAN(eps, min_samples=min_samples, algorithm="kd_tree").fit_predict(X) == -1
    np.testing.assert_array_equal(find_noise(X, eps, min_samples), expected)


@given(st.integers(7, 200), st.integers(1, 4), st.booleans(), st.integers(0, 999))
def test_k_distances_match_scikit_learn(row_count, column_count, rounded, seed):
    X = make_points(row_count, column_count, seed, rounded=rounded)
    expected = NearestNeighbors(algorithm="kd_tree").fit(X).kneighbors(n_neighbors=5)[0].mean(axis=1)
    np.testing.assert_allclose(compute_k_distances(X, 5), np.sort(expected))


def test_memory_is_linear_in_the_number_of_dense_rows():
    X = np.random.default_rng(0).random((50_000, 10))  # all within eps of one another: 20 GB of neighbours
    X[:3] += [[10], [20], [30]]
    tracemalloc.start()
    X_resampled = DBSCANFilter(eps=3.2).fit_resample(X, np.arange(len(X)) % 2)[0]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(X_resampled, X[3:])
    assert peak_bytes < 10 * X.nbytes


def test_knee_separates_a_cluster_from_outliers_at_any_scale():
    rng = np.random.default_rng(0)
    X = np.r_[rng.random((300, 2)), 10 * np.arange(1, 7)[:, None] * [1, -1]]
    for scale in (0.001, 1000):
        sampler = DBSCANFilter("knee")
        sampler.fit_resample(X * scale, np.arange(306) % 2)
        assert sampler.sample_indices_.tolist() == list(range(300))


@pytest.mark.parametrize("sampler", [DBSCANFilter(eps=1), IsolationFilter(subsample=1, random_state=0)])
def test_a_class_that_is_all_outliers_is_not_filtered(sampler):
    X = np.r_[np.linspace(0, 1, 96), 50, 100, -200, 400][:, None]
    _, y_resampled = sampler.fit_resample(X, np.r_[np.zeros(96, int), 0, 1, 1, 1])
    assert y_resampled.sum() == 3
    assert sampler.spared_.tolist() == [1]
    assert 96 not in sampler.sample_indices_


@pytest.mark.parametrize(("method", "reference_class"), [("smote", SMOTE), ("smote-tomek", SMOTETomek)])
def test_balancing_matches_imbalanced_learn(method, reference_class):
    X, y = make_points(200, 3, 0, rounded=False), (np.arange(200) < 20).astype(int)
    expected_arrays = reference_class(random_state=3).fit_resample(X, y)
    actual_arrays = Balancer(method, random_state=3).fit_resample(X, y)
    for actual, expected in zip(actual_arrays, expected_arrays, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("positive_count", range(1, 7))
def test_smote_works_with_very_few_positives(positive_count):
    X, y = make_points(40, 2, 0, rounded=False), (np.arange(40) < positive_count).astype(int)
    X_resampled, y_resampled = Balancer("smote", random_state=0).fit_resample(X, y)
    assert y_resampled.sum() == 40 - positive_count
    assert np.all(X_resampled[y_resampled == 1] >= X[:positive_count].min(axis=0))
    assert np.all(X_resampled[y_resampled == 1] <= X[:positive_count].max(axis=0))


@pytest.mark.parametrize(("positive_count", "expected_count"), [(10, 45), (40, 40), (90, 90)])
def test_ratio_adds_duplicates_and_never_removes_a_row(positive_count, expected_count):
    X, y = make_points(100, 2, 0, rounded=False), (np.arange(100) < positive_count).astype(int)
    sampler = Balancer("random", ratio=0.5, random_state=0)
    X_resampled, y_resampled = sampler.fit_resample(X, y)
    assert y_resampled.sum() == expected_count
    assert set(sampler.sample_indices_) == set(range(100))
    np.testing.assert_array_equal(X_resampled, X[sampler.sample_indices_])


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (DBSCANFilter(eps=0), "eps must be above 0.*got 0"),
        (DBSCANFilter("elbow"), "eps must be above 0.*got 'elbow'"),
        (DBSCANFilter(min_samples=0), "min_samples must be at least 1; got 0"),
        (Balancer("x"), 'method must be one of smote, smote-tomek, random; got "x"'),
        (Balancer(ratio=2), "ratio must be above 0 and at most 1; got 2"),
    ],
)
def test_invalid_parameters_are_rejected(sampler, message):
    with pytest.raises(InputError, match=message):
        sampler.fit_resample(make_points(20, 2, 0, rounded=False), np.arange(20) % 2)
