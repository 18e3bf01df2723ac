"""Time and peak memory of each paper's method against a plain pipeline, and of whole commands.

Usage: python benchmarks/papers.py [CASE ...] [ROWS ...]
A case is a method, such as ccpm or boosted-svm-plain-all, or one of: dbscan, study, quick, full.
The default is every case except `full`, which takes many minutes. `quick` and `full` require the
public cohort. The timeout of a peer is 11 times the duration of cervirisk, up to one minute.
"""

import gc
import resource
import sys
import tempfile
import time
from pathlib import Path

from isolation import run_in_subprocess
from measure import measure_command
from output import print_header, print_row

DEFAULT_METHODS = ("ccpm", "cervdetect", "boosted", "boosted-cart-gradient-all", "pca-ga-mlp")
NON_METHOD_CASES = ("dbscan", "study", "quick", "full")
DEFAULT_CASES = (*DEFAULT_METHODS, "dbscan", "study", "quick")
UCI_ROW_COUNT = 858
FIT_ROW_COUNTS = (UCI_ROW_COUNT, 100_000, 1_000_000)
STUDY_ROW_COUNT = 200_000
PEER_MEMORY_LIMIT_GIGABYTES = 6
PEER_TIMEOUT_RATIO = 11
MAX_PEER_TIMEOUT_SECONDS = 60


def write_cohort(path, row_count):
    import cervirisk

    cohort = cervirisk.read_cohort(cervirisk.simulate(row_count, seed=row_count + 2))
    cohort.table.cast(float).with_columns(outcome=cohort.outcome).write_parquet(path)


def _read_dataset(path):
    import polars as pl

    table = pl.read_parquet(path)
    return table.drop("outcome"), table["outcome"].to_numpy()


def _time_call(function, *arguments):
    """Return the wall and CPU seconds of the call, or a message if it runs out of memory."""
    gc.collect()  # exclude the garbage of imports and compilation from the measurement
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    try:
        function(*arguments)
    except MemoryError:
        return f"needs over {PEER_MEMORY_LIMIT_GIGABYTES} GB"
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def _limit_memory():
    """Prevent scikit-learn's DBSCAN from exhausting the memory of the machine."""
    limit_bytes = PEER_MEMORY_LIMIT_GIGABYTES * 10**9
    resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes))


def time_cervirisk_fit(method_name, path):
    from cervirisk.learners import NeuralNetwork
    from cervirisk.methods.papers import PAPERS
    from cervirisk.papers.pipelines.fitting import Dataset, fit_steps

    dataset = Dataset(*_read_dataset(path))
    paper = next(paper for paper in PAPERS.values() if method_name.startswith(paper.name))
    variant = paper.variants[method_name.removeprefix(paper.name).removeprefix("-") or paper.headline]
    if variant.max_rows and dataset.row_count > variant.max_rows:
        return f"refused above {variant.max_rows:,} rows"
    for solver in ("adam", "lbfgs", "scg"):  # exclude compilation from the measurement
        NeuralNetwork(solver=solver, max_iter=1).fit([[0], [1]], [0, 1])
    pipeline = variant.build_pipeline(row_count=dataset.row_count, questionnaire=True, seed=0)
    return _time_call(fit_steps, pipeline.steps, dataset)


def time_peer_fit(method_name, path):
    from paper_peers import PIPELINE_BUILDERS

    X, y = _read_dataset(path)
    if method_name not in PIPELINE_BUILDERS:
        return "no peer"
    _limit_memory()
    return _time_call(PIPELINE_BUILDERS[method_name](len(y)).fit, X.to_numpy(), y)


def time_dbscan(use_cervirisk, row_count):
    """Time DBSCAN on ten continuous columns. Each row is unique, with about 1/12 of the others within eps."""
    import numpy as np
    from sklearn.cluster import DBSCAN

    from cervirisk.learners import DBSCANFilter

    X = np.random.default_rng(2).normal(size=(row_count, 10))
    if use_cervirisk:
        return _time_call(DBSCANFilter(eps=3).fit_resample, X, np.arange(row_count) % 2)
    _limit_memory()
    return _time_call(DBSCAN(eps=3).fit, X)


def print_comparison(title, row_count, cervirisk_call, peer_call):
    """Print the time of each fit, and the memory of its whole process, including libraries and data."""
    timing, cost = run_in_subprocess(*cervirisk_call)
    if isinstance(timing, str):
        print_row(title, f"{row_count:,}", timing, *[""] * 5)
        return
    wall_seconds, cpu_seconds = timing
    fit_timeout = min(PEER_TIMEOUT_RATIO * wall_seconds, MAX_PEER_TIMEOUT_SECONDS)
    # The peer imports less, so the startup time of cervirisk is an upper bound for its own.
    startup_seconds = cost.wall_seconds - wall_seconds
    peer_timing, peer_cost = run_in_subprocess(*peer_call, timeout=startup_seconds + fit_timeout)
    peer_memory = f"{peer_cost.peak_megabytes:,.0f}"
    if isinstance(peer_timing, str):
        peer_cells = peer_timing, "", ""
    elif peer_timing is None:
        peer_cells = f"over {fit_timeout:.2f}", peer_memory, f"over {fit_timeout / wall_seconds:.1f}x"
    else:
        peer_cells = f"{peer_timing[0]:.2f}", peer_memory, f"{peer_timing[0] / wall_seconds:.1f}x"
    cells = f"{wall_seconds:.2f}", f"{cpu_seconds:.1f}", f"{cost.peak_megabytes:,.0f}"
    print_row(title, f"{row_count:,}", *cells, *peer_cells)


def reproduce_all_papers(output_directory):
    import cervirisk

    result = cervirisk.reproduce()
    cervirisk.write_reproduction(result, output_directory)
    return result.seconds


def print_process_cost(title, row_count, cost):
    cells = f"{cost.wall_seconds:.2f}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_megabytes:,.0f}"
    print_row(title, f"{row_count:,}", *cells, "", "", "")


def benchmark_command(arguments, row_count, output_directory):
    cost = measure_command([sys.executable, "-m", "cervirisk", *arguments.split(), "--out", output_directory])
    print_process_cost(f"`cervirisk {arguments}`", row_count, cost)


def benchmark_full_reproduction(output_directory):
    seconds_by_paper, cost = run_in_subprocess(reproduce_all_papers, output_directory)
    print_process_cost("`reproduce`, all papers and outcomes", UCI_ROW_COUNT, cost)
    print_header("CPU seconds", "As published", "Honest", "Steps between")
    for paper_name, seconds in seconds_by_paper.items():
        print_row(f"`{paper_name}`", *(f"{seconds[key]:.1f}" for key in ("as_published", "honest", "ladder")))


def run_benchmarks(cases, row_counts, work_directory):
    print_header("Work", "Rows", "Seconds", "CPU seconds", "MB", "Peer's seconds", "Its MB", "Ratio")
    for method_name in (case for case in cases if case not in NON_METHOD_CASES):
        for row_count in row_counts or FIT_ROW_COUNTS:
            path = f"{work_directory}/{row_count}.parquet"
            if not Path(path).exists():
                run_in_subprocess(write_cohort, path, row_count)
            calls = (time_cervirisk_fit, method_name, path), (time_peer_fit, method_name, path)
            print_comparison(f"Fit `{method_name}`", row_count, *calls)
    row_count = max(row_counts, default=STUDY_ROW_COUNT)
    if "dbscan" in cases:
        calls = (time_dbscan, True, row_count), (time_dbscan, False, row_count)
        print_comparison("`DBSCANFilter`, dense", row_count, *calls)
    if "study" in cases:
        benchmark_command(f"study example:{row_count} --methods ccpm", row_count, f"{work_directory}/study")
    if "quick" in cases:
        benchmark_command(
            "reproduce ccpm cervdetect --targets biopsy", UCI_ROW_COUNT, f"{work_directory}/quick"
        )
    if "full" in cases:
        benchmark_full_reproduction(f"{work_directory}/full")


if __name__ == "__main__":
    arguments = sys.argv[1:]
    if {"-h", "--help"} & set(arguments):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work_directory:
        run_benchmarks(
            [argument for argument in arguments if not argument.isdigit()] or DEFAULT_CASES,
            [int(argument) for argument in arguments if argument.isdigit()],
            work_directory,
        )
