"""Genetic searches: over a classifier's parameters, and over its input columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from cervirisk.learners.duplicates import fit_and_predict
from cervirisk.learners.genetic import Genome, maximize_fitness
from cervirisk.learners.selection import SupervisedSelector
from cervirisk.learners.splitting import Split, get_integer_seed, make_splits
from cervirisk.learners.validation import validate_training_data


def _compute_accuracy(estimator: Any, X: np.ndarray, y: np.ndarray, splits: list[Split]) -> float:
    """Return the accuracy over the pooled folds. Refitting `estimator` in place avoids a clone per fold."""
    correct_count = sum(
        np.count_nonzero(fit_and_predict(estimator, X[train], y[train], X[test]) == y[test])
        for train, test in splits
    )
    return float(correct_count / len(y))


class _BaseGeneticSearch(MetaEstimatorMixin, BaseEstimator):
    estimator: Any
    population: int
    generations: int
    tournament: int
    folds: int
    n_jobs: int | None
    random_state: Any

    def _find_best_genome(
        self,
        score_genome: Callable[[Genome, list[Split]], float],
        allele_counts: Sequence[int],
        mutation: float,
        y: np.ndarray,
        groups: Any,
    ) -> Genome:
        """Run the search, and set `best_score_`, `history_` and `n_genomes_`."""
        seed = get_integer_seed(self.random_state)
        splits = make_splits(y, groups, self.folds, seed)
        result = maximize_fitness(
            lambda genome: score_genome(genome, splits),
            allele_counts,
            population=self.population,
            generations=self.generations,
            tournament=self.tournament,
            mutation=mutation,
            seed=seed,
            n_jobs=self.n_jobs,
        )
        self.best_score_ = result.fitness_by_genome[result.best_genome]
        self.history_ = result.history
        self.n_genomes_ = len(result.fitness_by_genome)
        return result.best_genome


class GeneticSearch(ClassifierMixin, _BaseGeneticSearch):
    """Choose a classifier's parameters by genetic algorithm, then fit it on all the rows.

    Fitness is cross-validated accuracy. The defaults are those of Dweekat and Lam (2022).

    Parameters
    ----------
    estimator
        The classifier. Give it a `random_state`, so that fitness is deterministic.
    space
        For each parameter, the values to choose from. A tuple of sequences makes a parameter that is a
        tuple, such as the sizes of two layers, with a gene for each element.
    population, generations, tournament, mutation
        The population size, the number of generations, the tournament size and the mutation rate per gene.
    folds
        The number of cross-validation folds. Rows with the same value in `fit`'s `groups` share a fold.
    n_jobs
        The number of threads; -1 means one per core. The result does not depend on it.

    Attributes
    ----------
    best_params_, best_score_, best_estimator_
        The fittest parameters, their accuracy, and the classifier fitted with them.
    history_, n_genomes_
        Each generation's maximum and mean fitness, and the number of distinct genomes that were evaluated.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 10, [0, 1, 1, 0] * 10
    >>> search = GeneticSearch(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2]}, random_state=0)
    >>> search.fit(X, y).best_params_
    {'max_depth': 2}
    """

    def __init__(
        self,
        estimator: Any,
        space: Mapping[str, Any],
        *,
        population: int = 50,
        generations: int = 200,
        tournament: int = 4,
        mutation: float = 0.001,
        folds: int = 5,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.population = population
        self.generations = generations
        self.tournament = tournament
        self.mutation = mutation
        self.folds = folds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_training_data(self, X, y)
        allele_counts = [len(alleles) for values in self.space.values() for alleles in _get_genes(values)]

        def score_genome(genome: Genome, splits: list[Split]) -> float:
            candidate = clone(self.estimator).set_params(**self._decode_genome(genome))
            return _compute_accuracy(candidate, X, y, splits)

        best_genome = self._find_best_genome(score_genome, allele_counts, self.mutation, y, groups)
        self.best_params_ = self._decode_genome(best_genome)
        self.best_estimator_ = clone(self.estimator).set_params(**self.best_params_).fit(X, y)
        return self

    def _decode_genome(self, genome: Genome) -> dict[str, Any]:
        allele_indices = iter(genome)
        parameters = {}
        for name, values in self.space.items():
            selected_values = tuple(alleles[next(allele_indices)] for alleles in _get_genes(values))
            parameters[name] = selected_values if _is_tuple_parameter(values) else selected_values[0]
        return parameters

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.best_estimator_.predict(validate_data(self, X, reset=False))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(validate_data(self, X, reset=False))


def _is_tuple_parameter(values: Any) -> bool:
    return isinstance(values, tuple) and all(isinstance(element, list | range) for element in values)


def _get_genes(values: Any) -> Sequence[Sequence[Any]]:
    """Return the possible values of each gene that encodes one entry of `space`."""
    return values if _is_tuple_parameter(values) else [values]


class GeneticSelector(SupervisedSelector, _BaseGeneticSearch):
    """Select the columns that maximise a classifier's accuracy, by genetic algorithm.

    There is a gene for each column, and a child has one mutation on average. The other parameters, and
    `best_score_`, `history_` and `n_genomes_`, are those of `GeneticSearch`.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [100, 1, 100, 100]
    >>> GeneticSelector(KNeighborsClassifier(), random_state=0).fit(X, X[:, 1] > 0).get_support().tolist()
    [False, True, False, False]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        population: int = 20,
        generations: int = 10,
        tournament: int = 4,
        folds: int = 3,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.population = population
        self.generations = generations
        self.tournament = tournament
        self.folds = folds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_training_data(self, X, y)
        column_count = X.shape[1]

        def score_genome(genome: Genome, splits: list[Split]) -> float:
            return _compute_accuracy(clone(self.estimator), X[:, _decode_column_mask(genome)], y, splits)

        best_genome = self._find_best_genome(score_genome, [2] * column_count, 1 / column_count, y, groups)
        self.support_ = _decode_column_mask(best_genome)
        return self


def _decode_column_mask(genome: Genome) -> np.ndarray:
    """Return the columns that `genome` selects. A classifier needs a column, so all zeros selects all."""
    return np.array(genome, dtype=bool) if any(genome) else np.ones(len(genome), dtype=bool)
