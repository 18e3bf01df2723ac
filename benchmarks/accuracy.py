"""Compare RiskModel with five peers on the public cohort and six others, using the same folds.

Usage: python benchmarks/accuracy.py DATA_DIRECTORY [PEER...]
DATA_DIRECTORY holds risk_factors_cervical_cancer.csv and cohorts/; docs/benchmarks.md lists the files.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from output import print_header, print_row
from peers import PeerClassifier, preload_peer_libraries
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

import cervirisk
from cervirisk.cohort.duplicates import assign_patient_ids
from cervirisk.metrics.calibration import compute_brier_skill
from cervirisk.metrics.discrimination import Ranking

PEER_NAMES = ("ridge", "forest", "lightgbm", "ebm", "autogluon")
FIT_TIMEOUT_SECONDS = 180
COHORT_OPTIONS = {
    "risk_factors_cervical_cancer": {"target": "biopsy"},
    "cohorts/cervical_sobar72": {"target": "ca_cervix"},
    "cohorts/breast_wisconsin": {"target": "Class", "positive": "4", "drop": ["Id"]},
    "cohorts/liver_ilpd": {"target": "Selector", "positive": "1"},
    "cohorts/thyroid_recurrence": {"target": "Recurred", "drop": ["Response"]},
    "cohorts/prostate_recurrence": {
        "target": "Recurrence",
        "drop": ["rownames", "Censor", "TimeToRecurrence"],
    },
    "cohorts/kidney_wilms_nwtco": {"target": "rel", "drop": ["rownames", "seqno", "edrel", "in.subcohort"]},
}
# Indices into the array that `evaluate_method` returns.
AUROC, BRIER_SKILL, TOP_FIFTH, FIT_SECONDS = range(4)


def fit_fold(method, cohort, train_indices, test_indices):
    """Return the CPU seconds of the fit, and the risks of the test rows."""
    table, outcome = cohort.table[train_indices], cohort.outcome[train_indices]
    model = cervirisk.RiskModel() if method == "cervirisk" else PeerClassifier(method)
    fit_options = {}
    if method == "cervirisk" and cohort.questionnaire:
        fit_options["other_tests"] = cohort.other_tests[train_indices]
    start_time = time.process_time()
    model.fit(table, outcome, **fit_options)
    return time.process_time() - start_time, model.predict_proba(cohort.table[test_indices])[:, 1]


def group_equal_rows(table):
    """Return a group id per row: equal rows share one, unless groups would have ten rows on average."""
    groups = assign_patient_ids(table, is_coincidental=np.zeros(table.height, dtype=bool))
    return groups if 10 * groups.max() >= len(groups) else np.arange(len(groups))


def evaluate_method(method, cohort, seeds, executor):
    """Return the mean metrics over `seeds`. If a fit times out, shut down `executor` and return NaN."""
    outcome = cohort.outcome
    fold_groups = group_equal_rows(cohort.table)
    results = []
    for seed in seeds:
        splitter = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        risk, fit_times = np.empty(len(outcome)), []
        for train_indices, test_indices in splitter.split(outcome, outcome, fold_groups):
            future = executor.submit(fit_fold, method, cohort, train_indices, test_indices)
            try:
                fit_seconds, risk[test_indices] = future.result(FIT_TIMEOUT_SECONDS)
            except TimeoutError:
                executor.kill_workers()
                return np.full(4, np.nan)
            fit_times.append(fit_seconds)
        brier_skill = compute_brier_skill(cohort.observations, risk).value
        top_fifth = Ranking(cohort.observations, risk).compute_recall_at_fraction(0.2).value
        results.append([roc_auc_score(outcome, risk), brier_skill, top_fifth, np.median(fit_times)])
    return np.mean(results, axis=0)


def create_executor():
    """Return an executor with one single-threaded worker process."""
    # A spawned worker inherits these variables, and reads them when it imports NumPy.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=preload_peer_libraries)


def evaluate_cohort(path, read_options, methods):
    """Return the metrics of each of `methods` on one cohort."""
    cohort = cervirisk.read_cohort(path, **read_options)
    seeds = range(3 if cohort.questionnaire else 1)
    executor = create_executor()
    results = []
    for method in methods:
        metrics = evaluate_method(method, cohort, seeds, executor)
        results.append(metrics)
        if np.isnan(metrics[AUROC]):
            executor = create_executor()
    executor.shutdown()
    return results


def format_accuracy_cells(method_results):
    return [
        "stopped" if np.isnan(metrics[AUROC]) else f"{metrics[AUROC]:.3f} / {metrics[BRIER_SKILL]:.3f}"
        for metrics in method_results
    ]


def main(data_directory, *peer_names):
    methods = ("cervirisk", *(peer_names or PEER_NAMES))
    paths = [Path(data_directory, f"{name}.csv") for name in COHORT_OPTIONS]
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        # Shape: (cohorts, methods, metrics).
        results = np.array(
            list(executor.map(partial(evaluate_cohort, methods=methods), paths, COHORT_OPTIONS.values()))
        )
    print_header("AUROC / Brier skill", *methods)
    for path, method_results in zip(paths, results, strict=True):
        print_row(path.stem, *format_accuracy_cells(method_results))
    is_complete = ~np.isnan(results).any(axis=(1, 2))
    print_row("mean", *format_accuracy_cells(results.mean(axis=0)))
    print_row("mean where all finished", *format_accuracy_cells(results[is_complete].mean(axis=0)))
    print_row(
        "cases in the top fifth, public cohort", *(f"{recall:.0%}" for recall in results[0, :, TOP_FIFTH])
    )
    print_row(
        "CPU seconds a fit, public cohort", *(f"{seconds:.2f}" for seconds in results[0, :, FIT_SECONDS])
    )
    time_ratios = results[:, :, FIT_SECONDS] / results[:, :1, FIT_SECONDS]
    print_row("smallest ratio to our fit time", *(f"{ratio:.1f}" for ratio in np.nanmin(time_ratios, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
