"""The full-size genetic search over the compiled network and scikit-learn's, with the same fitness cache.

Usage: python benchmarks/search.py [COHORT [POPULATION]]
This is the search in one honest pca-ga-mlp fit on all columns: 50 genomes, 200 generations and 3 inner folds.
The networks round differently, so the searches can evaluate different genomes: also compare time per genome.
"""

import sys
import time
import warnings

from isolation import run_in_subprocess
from output import print_header, print_row

# The values are (use_compiled, n_jobs).
SEARCHES = {
    "`NeuralNetwork`, all cores": (True, -1),
    "`NeuralNetwork`, one thread": (True, 1),
    "`MLPClassifier`, one thread": (False, 1),
}


def run_search(use_compiled, n_jobs, source="uci", population=50):
    """Return the wall seconds, the CPU seconds, the number of genomes and the best fitness."""
    from sklearn.base import clone
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    import cervirisk
    from cervirisk.methods.papers import PAPERS
    from cervirisk.papers.pipelines.fitting import Dataset, fit_steps

    warnings.simplefilter("ignore", ConvergenceWarning)
    review = cervirisk.check(cervirisk.read_cohort(source))
    cohort, observations = review.cohort, review.observations
    variant = PAPERS["pca-ga-mlp"].variants["all-ga-mlp"]
    pipeline = variant.build_pipeline(
        row_count=observations.row_count, questionnaire=cohort.questionnaire, seed=0
    )
    data = fit_steps(
        pipeline.steps[:-1], Dataset(cohort.table, observations.outcome, observations.patient_ids)
    )
    search = pipeline[-1].set_params(n_jobs=n_jobs, population=int(population))
    if not use_compiled:
        search.set_params(estimator=MLPClassifier(**search.estimator.get_params()))
    for solver in search.space["solver"]:  # Exclude compilation from the timings.
        clone(search.estimator).set_params(solver=solver, max_iter=1).fit(data.X, data.y)
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    search.fit(data.X, data.y, groups=data.groups)
    wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    return wall_seconds, cpu_seconds, search.n_genomes_, search.best_score_


def main():
    if {"-h", "--help"} & set(sys.argv):
        sys.exit(__doc__)
    print_header("Search over", "Seconds", "CPU seconds", "MB", "Genomes", "CPU ms a genome", "Fitness")
    for title, options in SEARCHES.items():
        result, cost = run_in_subprocess(run_search, *options, *sys.argv[1:])
        wall_seconds, cpu_seconds, genome_count, fitness = result
        print_row(
            title,
            f"{wall_seconds:.1f}",
            f"{cpu_seconds:.1f}",
            f"{cost.peak_megabytes:,.0f}",
            str(genome_count),
            f"{1000 * cpu_seconds / genome_count:.0f}",
            f"{fitness:.3f}",
        )


if __name__ == "__main__":
    main()
