"""The compiled network against scikit-learn's, on one core, with equal rows, parameters and initial weights.

Usage: python benchmarks/network.py [sizes|problems] [--each] [ROWS ...]
`sizes` trains one network up to an epoch limit. In `problems`, each implementation uses its own stopping
rule; --each adds a row for every combination.
"""

import sys
import time
import warnings
from collections import defaultdict
from itertools import product
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
from isolation import run_in_subprocess
from output import print_header, print_row
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_info, threadpool_limits

SHARED_SOLVERS = ("sgd", "adam", "lbfgs")
ALL_SOLVERS = (*SHARED_SOLVERS, "scg")
ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
SEEDS = (0, 1)
DEFAULT_ROW_COUNTS = (858, 100_000, 1_000_000)
CONVERGENCE_TITLES = ("Epochs", "Its epochs", "Loss", "Its loss")


class Problem(NamedTuple):
    row_count: int
    column_count: int
    hidden_layer_sizes: tuple[int, ...]
    task: str

    def __str__(self):
        return f"{self.row_count} x {self.column_count}, {self.hidden_layer_sizes}, {self.task}"

    def generate_data(self):
        """Return simulated `(X, y)`. "oversampled" duplicates a rare class until it is half of the rows."""
        is_oversampled = self.task == "oversampled"
        X, y = make_classification(
            int(self.row_count * 0.54) if is_oversampled else self.row_count,
            self.column_count,
            n_informative=min(self.column_count, 6),
            n_redundant=0,
            n_classes=3 if self.task == "3 classes" else 2,
            weights=[0.97] if is_oversampled else None,
            flip_y=0.1,
            random_state=0,
        )
        X = scale(X)
        if is_oversampled:
            duplicate_indices = np.random.default_rng(0).choice(np.flatnonzero(y), self.row_count - len(y))
            row_indices = np.concatenate([np.arange(len(y)), duplicate_indices])
            return X[row_indices], y[row_indices]
        if self.task == "regression":
            return X, y + np.sin(X[:, 0])
        return X, y


PROBLEMS = (
    Problem(1000, 2, (5, 3), "oversampled"),
    Problem(1000, 18, (23, 37), "oversampled"),
    Problem(1000, 30, (50, 50), "oversampled"),
    Problem(600, 12, (50,), "binary"),
    Problem(1000, 20, (100,), "3 classes"),
    Problem(3000, 40, (128, 64), "binary"),
    Problem(700, 10, (10,), "regression"),
)


class FitMeasurement(NamedTuple):
    cpu_seconds: float
    epoch_count: int
    loss: float


class FitComparison(NamedTuple):
    problem: Problem
    solver: str
    activation: str
    compiled: FitMeasurement
    reference: FitMeasurement


def load_estimator_class(use_compiled, *, is_regression=False):
    """Return the estimator class, after compiling its solvers."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    threadpool_limits(1)
    if not use_compiled:
        return MLPRegressor if is_regression else MLPClassifier
    from cervirisk.learners import NeuralNetwork, NeuralNetworkRegressor

    for solver in ALL_SOLVERS:
        NeuralNetwork(solver=solver, max_iter=1).fit([[0], [1]], [0, 1])
    return NeuralNetworkRegressor if is_regression else NeuralNetwork


def measure_fit(model, X, y):
    start_time = time.process_time()
    model.fit(X, y)
    return FitMeasurement(time.process_time() - start_time, model.n_iter_, float(model.loss_))


def measure_size(use_compiled, solver, row_count):
    X, y = make_classification(row_count, 24, n_informative=9, flip_y=0.15, random_state=row_count)
    max_iter = min(max(4_000_000 // row_count, 5), 200)
    model = load_estimator_class(use_compiled)(
        (40, 25), solver=solver, max_iter=max_iter, tol=0, n_iter_no_change=max_iter, random_state=0
    )
    return measure_fit(model, scale(X, copy=False), y)


def format_convergence(*fit_lists):
    """Format the mean epoch count of each list of fits, then the mean loss of each."""
    epoch_cells = [f"{fmean(fit.epoch_count for fit in fits):.0f}" for fits in fit_lists]
    loss_cells = [f"{fmean(fit.loss for fit in fits):.4f}" for fits in fit_lists]
    return epoch_cells + loss_cells


def compare_sizes(row_counts):
    cost_titles = ("CPU seconds", "MB", "Its CPU seconds", "Its MB")
    print_header("Solver", "Rows", *cost_titles, "Ratio", *CONVERGENCE_TITLES)
    for solver, row_count in product(("adam", "lbfgs"), row_counts):
        compiled_result, compiled_cost = run_in_subprocess(measure_size, True, solver, row_count)
        reference_result, reference_cost = run_in_subprocess(measure_size, False, solver, row_count)
        compiled, reference = FitMeasurement(*compiled_result), FitMeasurement(*reference_result)
        print_row(
            solver,
            f"{row_count:,}",
            f"{compiled.cpu_seconds:.3f}",
            f"{compiled_cost.peak_megabytes:,.0f}",
            f"{reference.cpu_seconds:.3f}",
            f"{reference_cost.peak_megabytes:,.0f}",
            f"{reference.cpu_seconds / compiled.cpu_seconds:.1f}x",
            *format_convergence([compiled], [reference]),
        )


def measure_problems(use_compiled):
    """Return a mapping from solver to measurement for each problem, activation and seed."""
    solvers = ALL_SOLVERS if use_compiled else SHARED_SOLVERS
    results = []
    for problem in PROBLEMS:
        X, y = problem.generate_data()
        estimator_class = load_estimator_class(use_compiled, is_regression=problem.task == "regression")
        for activation, seed in product(ACTIVATIONS, SEEDS):
            options = {
                "hidden_layer_sizes": problem.hidden_layer_sizes,
                "activation": activation,
                "random_state": seed,
            }
            results.append(
                {solver: measure_fit(estimator_class(solver=solver, **options), X, y) for solver in solvers}
            )
    return results


def print_groups(comparisons, get_label):
    """Print a row for each label: geometric means of the times, and arithmetic means of the rest."""
    groups = defaultdict(list)
    for comparison in comparisons:
        groups[get_label(comparison)].append(comparison)
    for label, group in groups.items():
        compiled_fits = [comparison.compiled for comparison in group]
        reference_fits = [comparison.reference for comparison in group]
        compiled_ms = 1000 * geometric_mean(fit.cpu_seconds for fit in compiled_fits)
        reference_ms = 1000 * geometric_mean(fit.cpu_seconds for fit in reference_fits)
        print_row(
            label,
            f"{compiled_ms:.1f}",
            f"{reference_ms:.0f}",
            f"{reference_ms / compiled_ms:.1f}x",
            *format_convergence(compiled_fits, reference_fits),
        )


def compare_problems(*, show_all):
    compiled_results, compiled_cost = run_in_subprocess(measure_problems, True)
    reference_results, reference_cost = run_in_subprocess(measure_problems, False)
    comparisons = []
    for (problem, activation, _), compiled_fits, reference_fits in zip(
        product(PROBLEMS, ACTIVATIONS, SEEDS), compiled_results, reference_results, strict=True
    ):
        for solver, fit in compiled_fits.items():
            reference = FitMeasurement(*reference_fits["lbfgs" if solver == "scg" else solver])
            comparisons.append(FitComparison(problem, solver, activation, FitMeasurement(*fit), reference))
    shared_comparisons = [comparison for comparison in comparisons if comparison.solver in SHARED_SOLVERS]
    print_header("Fits", "ms", "Its ms", "Ratio", *CONVERGENCE_TITLES)
    print_groups(shared_comparisons, lambda _: f"All {len(shared_comparisons)}")
    print_groups(comparisons, lambda comparison: comparison.solver.replace("scg", "scg, against lbfgs"))
    print_groups(shared_comparisons, lambda comparison: comparison.activation)
    print_groups(shared_comparisons, lambda comparison: str(comparison.problem))
    if show_all:
        print_groups(
            comparisons,
            lambda comparison: f"{comparison.problem}, {comparison.solver}, {comparison.activation}",
        )
    architectures = sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    print(
        f"\nPeak memory: {compiled_cost.peak_megabytes:,.0f} MB, "
        f"against {reference_cost.peak_megabytes:,.0f} MB. BLAS kernels: {', '.join(architectures)}."
    )


def main():
    arguments = sys.argv[1:]
    if not all(argument.isdigit() or argument in ("sizes", "problems", "--each") for argument in arguments):
        sys.exit(__doc__)
    modes = {"sizes", "problems"} & set(arguments) or {"sizes", "problems"}
    if "sizes" in modes:
        compare_sizes([int(argument) for argument in arguments if argument.isdigit()] or DEFAULT_ROW_COUNTS)
    if "problems" in modes:
        compare_problems(show_all="--each" in arguments)


if __name__ == "__main__":
    main()
