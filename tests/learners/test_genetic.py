"""The genetic algorithm, and the two searches that are built on it."""

import threading
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR

from cervirisk import InputError
from cervirisk.learners import GeneticSearch, GeneticSelector, NeuralNetwork, ValidationStopping
from cervirisk.learners.duplicates import fit_and_predict
from cervirisk.learners.genetic import maximize_fitness
from cervirisk.learners.splitting import make_holdout_split, make_splits

X, y = make_classification(150, 6, n_informative=3, flip_y=0.2, random_state=0)
DEFAULT_OPTIONS = {
    "population": 20,
    "generations": 15,
    "tournament": 4,
    "mutation": 0.05,
    "seed": 0,
    "n_jobs": 1,
}


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(2, 9), st.integers(0, 99))
def test_each_genome_is_valid_and_evaluated_once_and_the_fittest_is_returned(allele_counts, population, seed):
    call_counts = Counter()

    def compute_fitness(genome):
        call_counts[genome] += 1
        return hash(genome) % 101

    result = maximize_fitness(
        compute_fitness,
        allele_counts,
        **DEFAULT_OPTIONS | {"population": population, "seed": seed, "mutation": 0.3},
    )
    assert set(call_counts.values()) == {1}
    assert all(
        0 <= gene < count for genome in call_counts for gene, count in zip(genome, allele_counts, strict=True)
    )
    assert (
        hash(result.best_genome) % 101
        == max(hash(genome) % 101 for genome in call_counts)
        == result.history[:, 0].max()
    )
    assert len(result.history) == 16


def test_search_outperforms_random_search_with_the_same_budget():
    result = maximize_fitness(sum, [2] * 40, **DEFAULT_OPTIONS | {"generations": 40, "mutation": 1 / 40})
    random_genomes = np.random.default_rng(0).integers(2, size=(len(result.fitness_by_genome), 40))
    assert sum(result.best_genome) >= 38 > random_genomes.sum(axis=1).max() + 5


def test_crossover_joins_one_parents_prefix_to_anothers_suffix():
    result = maximize_fitness(
        lambda genome: 0, [10**6] * 5, **DEFAULT_OPTIONS | {"generations": 1, "mutation": 0}
    )
    parents, children = list(result.fitness_by_genome)[:20], list(result.fitness_by_genome)[20:]
    possible_children = {a[:index] + b[index:] for a, b, index in product(parents, parents, range(1, 5))}
    assert len(children) > 10
    assert set(children) <= possible_children


def test_genomes_are_evaluated_concurrently():
    barrier = threading.Barrier(2, timeout=60)
    result = maximize_fitness(
        lambda _: barrier.wait(),
        [10**6],
        **DEFAULT_OPTIONS | {"population": 2, "generations": 0, "n_jobs": 2},
    )
    assert sorted(result.fitness_by_genome.values()) == [0, 1]


def test_result_is_independent_of_n_jobs():
    space = {"hidden_layer_sizes": (range(1, 20), range(1, 20)), "solver": ["lbfgs", "adam", "sgd"]}
    network = NeuralNetwork(max_iter=20, random_state=0)
    serial, parallel = (
        GeneticSearch(network, space, population=8, generations=3, n_jobs=n_jobs, random_state=1).fit(X, y)
        for n_jobs in (1, 3)
    )
    assert serial.best_params_ == parallel.best_params_
    assert len(serial.best_params_["hidden_layer_sizes"]) == 2
    np.testing.assert_array_equal(serial.history_, parallel.history_)
    np.testing.assert_array_equal(serial.predict_proba(X), parallel.predict_proba(X))


def test_search_of_a_small_space_matches_grid_search():
    space = {"n_neighbors": [1, 5, 15], "p": [1, 2]}
    search = GeneticSearch(KNeighborsClassifier(), space, random_state=0).fit(X, y)
    grid = GridSearchCV(KNeighborsClassifier(), space, cv=make_splits(y, None, 5, 0)).fit(X, y)
    assert search.n_genomes_ == 6
    assert search.best_score_ == pytest.approx(grid.best_score_)


def test_selector_score_is_the_accuracy_of_its_columns():
    selector = GeneticSelector(SVC(), population=6, generations=2, random_state=0).fit(X, y)
    predictions = cross_val_predict(SVC(), selector.transform(X), y, cv=make_splits(y, None, 3, 0))
    assert selector.best_score_ == pytest.approx(np.mean(predictions == y))


def test_groups_prevent_leakage_between_folds():
    rng = np.random.default_rng(0)
    patient_ids = np.tile(np.arange(100), 4)
    random_inputs = rng.normal(size=(100, 3))[patient_ids]
    random_labels = rng.integers(2, size=100)[patient_ids]
    search = GeneticSearch(KNeighborsClassifier(), {"n_neighbors": [1]}, generations=0, random_state=0)
    assert search.fit(random_inputs, random_labels).best_score_ > 0.95
    assert search.fit(random_inputs, random_labels, groups=patient_ids).best_score_ < 0.65


def test_validation_rows_share_no_patient_with_training_rows():
    patient_ids = np.arange(150) // 3
    model = ValidationStopping(NeuralNetwork((3,), solver="scg"), share=0.2, random_state=0)
    is_validation = np.isin(np.arange(150), model.fit(X, y, groups=patient_ids).validation_rows_)
    assert is_validation.sum() == 30
    assert not set(patient_ids[is_validation]) & set(patient_ids[~is_validation])


@given(st.integers(2, 60), st.integers(2, 200), st.floats(0.1, 0.5), st.integers(0, 99))
def test_holdout_split_is_stratified(event_count, non_event_count, test_fraction, seed):
    labels = np.r_[np.ones(event_count, int), np.zeros(non_event_count, int)]
    train, test = make_holdout_split(labels, None, test_fraction, seed)
    assert sorted([*train, *test]) == list(range(event_count + non_event_count))
    assert set(labels[train]) == {0, 1}
    assert abs(labels[test].sum() - test_fraction * event_count) <= 1
    assert abs(len(test) - test_fraction * len(labels)) <= 2


@pytest.mark.parametrize("svm", [SVC(gamma="auto", tol=1e-8), SVR(gamma="auto", tol=1e-8), SVR(tol=1e-8)])
def test_merging_duplicates_into_weights_preserves_svm_predictions(svm):
    row_indices = np.r_[np.arange(150), np.tile(np.flatnonzero(y)[:10], 8)]
    expected = svm.fit(X[row_indices], y[row_indices]).predict(X[row_indices] + 0.1)
    np.testing.assert_allclose(
        fit_and_predict(svm, X[row_indices], y[row_indices], X[row_indices] + 0.1), expected, atol=1e-5
    )


def test_invalid_searches_are_rejected():
    with pytest.raises(InputError, match="population must be at least 2; got 1"):
        GeneticSelector(DummyClassifier(), population=1).fit(X, y)
    with pytest.raises(InputError, match="rarer outcome is in 1 row of 150"):
        GeneticSelector(DummyClassifier()).fit(X, np.arange(150) == 0)
