"""The genetic algorithm that both searches use (Dweekat and Lam, 2022, algorithm 1)."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from cervirisk.errors import InputError

type Genome = tuple[int, ...]


@dataclass(frozen=True)
class EvolutionResult:
    """The result of a genetic search."""

    best_genome: Genome
    """The fittest genome of any generation. A tie goes to the first that was evaluated."""
    fitness_by_genome: dict[Genome, float]
    """Every distinct genome, in order of evaluation. Each was evaluated once."""
    history: np.ndarray
    """The maximum and the mean fitness of each generation, starting with the random one."""


def maximize_fitness(
    compute_fitness: Callable[[Genome], float],
    allele_counts: Sequence[int],
    *,
    population: int,
    generations: int,
    tournament: int,
    mutation: float,
    seed: int,
    n_jobs: int | None = -1,
) -> EvolutionResult:
    """Search by tournament selection, one-point crossover and mutation. Children replace their parents.

    Parameters
    ----------
    compute_fitness
        A deterministic function of the genome. Threads call it concurrently.
    allele_counts
        For each gene, the number of values that it can take.
    population, generations, tournament
        The population size, the number of generations after the first, and the tournament size.
    mutation
        The probability that a child's gene changes to one of its other values.
    n_jobs
        The number of threads; -1 means one per core. The result does not depend on it.

    Examples
    --------
    >>> options = {"population": 20, "generations": 10, "tournament": 4, "mutation": 0.1, "seed": 0}
    >>> maximize_fitness(sum, [3] * 4, **options).best_genome
    (2, 2, 2, 2)
    """
    _check_options(population, generations, tournament, mutation)
    rng = np.random.default_rng(seed)
    allele_count_array = np.asarray(allele_counts)
    genes = rng.integers(allele_count_array, size=(population, len(allele_counts)))
    fitness_by_genome: dict[Genome, float] = {}
    history = []
    thread_count = joblib.cpu_count() if n_jobs == -1 else n_jobs or 1
    # With one BLAS thread, the order of summation does not depend on how many genomes are evaluated at once.
    with threadpool_limits(1), ThreadPoolExecutor(thread_count) as executor:
        map_genomes = executor.map if thread_count > 1 else map
        for _ in range(generations + 1):
            genomes = [tuple(row) for row in genes.tolist()]
            new_genomes = [genome for genome in dict.fromkeys(genomes) if genome not in fitness_by_genome]
            fitness_by_genome.update(zip(new_genomes, map_genomes(compute_fitness, new_genomes), strict=True))
            scores = np.array([fitness_by_genome[genome] for genome in genomes])
            history.append((scores.max(), scores.mean()))
            parents = genes[_select_parents(scores, tournament, rng)]
            children = _apply_crossover(parents, rng)
            genes = _apply_mutation(children, allele_count_array, mutation, rng)[:population]
    best_genome = max(fitness_by_genome, key=fitness_by_genome.__getitem__)
    return EvolutionResult(best_genome, fitness_by_genome, np.array(history))


def _check_options(population: int, generations: int, tournament: int, mutation: float) -> None:
    minimums = (("population", population, 2), ("generations", generations, 0), ("tournament", tournament, 1))
    for name, value, minimum in minimums:
        if not value >= minimum:
            raise InputError(f"{name} must be at least {minimum}; got {value}.")
    if not 0 <= mutation <= 1:
        raise InputError(f"mutation must be between 0 and 1; got {mutation}.")


def _select_parents(scores: np.ndarray, tournament_size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the indices of the tournament winners: one per genome, rounded up to an even number."""
    parent_count = len(scores) + len(scores) % 2
    candidates = rng.integers(len(scores), size=(parent_count, tournament_size))
    return candidates[np.arange(parent_count), scores[candidates].argmax(axis=1)]


def _apply_crossover(parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    first, second = parents[::2], parents[1::2]
    gene_count = parents.shape[1]
    is_prefix = np.arange(gene_count) < rng.integers(1, max(gene_count, 2), size=(len(first), 1))
    return np.vstack([np.where(is_prefix, first, second), np.where(is_prefix, second, first)])


def _apply_mutation(
    genes: np.ndarray, allele_counts: np.ndarray, rate: float, rng: np.random.Generator
) -> np.ndarray:
    mutated_genes = (genes + rng.integers(1, np.maximum(allele_counts, 2), size=genes.shape)) % allele_counts
    return np.where(rng.random(genes.shape) < rate, mutated_genes, genes)
