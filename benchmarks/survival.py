"""Compare a time-to-event `study` and `validate` with scikit-survival, in CPU seconds on one thread.

Usage: python benchmarks/survival.py [ROWS...]

The forest gets the study's folds, repeats and refits, with scikit-survival's defaults. One of its fits is
timed and multiplied by their number. The study also fits its three baselines, the random forest on
one repeat.
"""

import sys
import time

import numpy as np
import polars as pl
from output import print_header, print_row
from sksurv.ensemble import RandomSurvivalForest
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

import cervirisk
from cervirisk.studies.study import get_default_effort

HORIZON = 5.0
FOLD_COUNT = 5
INPUT_COUNT = 8
BOOTSTRAP_COUNT = 200
TIMED_BOOTSTRAP_COUNT = 20


def simulate_follow_up(row_count, seed):
    """Return a table whose times are whole months, which is the fast case for a survival forest."""
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(row_count, INPUT_COUNT)).round(2)
    event_times = rng.exponential(
        15 / np.exp(0.7 * inputs[:, 0] + 0.4 * np.abs(inputs[:, 1]) + 0.3 * inputs[:, 2])
    )
    censoring_times = rng.uniform(0.5, 12, row_count)
    return pl.DataFrame(inputs, [f"x{index}" for index in range(INPUT_COUNT)]).with_columns(
        years=np.ceil(12 * np.minimum(event_times, censoring_times)) / 12,
        event=(event_times <= censoring_times).astype(int),
    )


def measure_cpu_seconds(function, *arguments):
    start_time = time.process_time()
    result = function(*arguments)
    return time.process_time() - start_time, result


def read_follow_up(table):
    return cervirisk.read_cohort(table, target="event", time="years", horizon=HORIZON)


def run_study(table):
    return cervirisk.study(read_follow_up(table), jobs=1)


def run_validation(table, model):
    return cervirisk.validate(read_follow_up(table), model)


def convert_to_survival(table):
    return Surv.from_arrays(table["event"].to_numpy() == 1, table["years"].to_numpy())


def fit_forest_fold(table):
    """Return the risks of the first fold, from a forest that is fitted on the others."""
    inputs, test_count = table.drop("years", "event").to_numpy(), table.height // FOLD_COUNT
    forest = RandomSurvivalForest(random_state=0).fit(
        inputs[test_count:], convert_to_survival(table[test_count:])
    )
    survival = forest.predict_survival_function(inputs[:test_count], return_array=True)
    return 1 - survival[:, np.searchsorted(forest.unique_times_, HORIZON, side="right") - 1]


def bootstrap_metrics(table, risk):
    # scikit-survival refuses events at the last censoring time, so follow-up ends just after the horizon.
    is_late = pl.col("years") > HORIZON
    truncated = table.with_columns(
        pl.col("years").clip(upper_bound=HORIZON + 0.01), event=pl.col("event") * ~is_late
    )
    survival = convert_to_survival(truncated)
    for indices in np.random.default_rng(0).integers(
        table.height, size=(TIMED_BOOTSTRAP_COUNT, table.height)
    ):
        cumulative_dynamic_auc(survival[indices], survival[indices], risk[indices], HORIZON)
        brier_score(survival[indices], survival[indices], 1 - risk[indices], HORIZON)


def main(row_counts):
    run_validation(
        simulate_follow_up(300, 1), run_study(simulate_follow_up(300, 0)).model
    )  # Loads the libraries.
    print_header("Rows", "`study`", "Survival forest", "Ratio", "`validate`", "Bootstrap", "Ratio")
    for row_count in row_counts:
        table, test_table = simulate_follow_up(row_count, 0), simulate_follow_up(row_count, 1)
        study_seconds, result = measure_cpu_seconds(run_study, table)
        effort = get_default_effort(row_count)
        fit_count = FOLD_COUNT * effort.repeats + effort.refits + 1
        forest_seconds = fit_count * measure_cpu_seconds(fit_forest_fold, table)[0]
        validate_seconds, validation = measure_cpu_seconds(run_validation, test_table, result.model)
        bootstrap_seconds = measure_cpu_seconds(
            bootstrap_metrics, test_table, validation.methods["model"].risk
        )[0]
        bootstrap_seconds *= BOOTSTRAP_COUNT / TIMED_BOOTSTRAP_COUNT
        print_row(
            row_count,
            study_seconds,
            forest_seconds,
            forest_seconds / study_seconds,
            validate_seconds,
            bootstrap_seconds,
            bootstrap_seconds / validate_seconds,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(list(map(int, sys.argv[1:])) or [1000, 3000, 10_000])
