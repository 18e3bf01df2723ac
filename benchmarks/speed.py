"""Time each command and each Python call against a peer, on simulated tables of three sizes.

Usage: python benchmarks/speed.py [predict|check|validate|study|laboratory|python ...] [ROW_COUNT ...]
A peer times out after 11 times cervirisk's wall time.
"""

import contextlib
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import calls
from isolation import run_in_subprocess
from measure import ProcessCost, measure_command
from output import format_cell, print_header, print_row

from cervirisk.studies.study import get_default_effort

CERVIRISK_COMMAND = [sys.executable, "-m", "cervirisk"]
PEER_COMMAND = [sys.executable, Path(__file__).with_name("scripts.py")]
TABLE_COMMAND = [sys.executable, Path(__file__).with_name("tables.py")]
PEER_TIMEOUT_FACTOR = 11
DEFAULT_ROW_COUNTS = [858, 100_000, 1_000_000]
COLUMN_TITLES = ("Rows", "Seconds", "MB", "Peer", "Its seconds", "Its MB", "Ratio")


@dataclass(frozen=True)
class Timing:
    """The duration of the timed operation, and the cost of the process that ran it."""

    seconds: float
    cost: ProcessCost


def ensure_table(kind, row_count, suffix="csv"):
    """Return the path of a simulated table, generating the file if it does not exist."""
    path = f"{kind}-{row_count}.{suffix}"
    if not Path(path).exists():
        measure_command([*TABLE_COMMAND, kind, row_count, path])
    return path


def print_comparison(title, row_count, timing, peer_name=None, peer_timing=None):
    peer_cells = [""] * 4
    if peer_name:
        prefix = "over " if peer_timing.cost.timed_out else ""
        ratio = f"{prefix}{peer_timing.seconds / timing.seconds:.1f}x"
        peer_cells = [
            peer_name,
            prefix + format_cell(peer_timing.seconds),
            peer_timing.cost.peak_megabytes,
            ratio,
        ]
    print_row(title, row_count or "", timing.seconds, timing.cost.peak_megabytes, *peer_cells)


def time_command(command, timeout=None):
    """Return the fastest of three runs, or the only run if it takes 5 seconds or more."""
    costs = [measure_command(command, timeout=timeout)]
    while len(costs) < 3 and costs[0].wall_seconds < 5:
        costs.append(measure_command(command, timeout=timeout))
    fastest = min(costs, key=lambda cost: cost.wall_seconds)
    return Timing(fastest.wall_seconds, fastest)


def compare_command(title, row_count, arguments, **arguments_by_peer):
    timing = time_command([*CERVIRISK_COMMAND, *arguments.split()])
    for peer_name, peer_arguments in arguments_by_peer.items():
        peer_timing = time_command(
            [*PEER_COMMAND, *peer_arguments.split()], PEER_TIMEOUT_FACTOR * timing.seconds
        )
        print_comparison(title, row_count, timing, peer_name, peer_timing)
    if not arguments_by_peer:
        print_comparison(title, row_count, timing)


def compare_predict(title, row_count, path, output_path):
    compare_command(
        title,
        row_count,
        f"predict {path} --out {output_path}",
        script=f"predict {path} questionnaire {output_path}",
    )


def benchmark_predict(row_count, path):
    compare_predict("`predict`", row_count, path, "out.csv")
    compare_command(
        "`predict --explain --capacity`",
        row_count,
        f"predict {path} --out out.csv --explain --capacity 100",
        script=f"predict {path} questionnaire out.csv 100",
    )
    conversions = [("parquet", "parquet")]
    if row_count <= 100_000:
        conversions.append(("xlsx", "csv"))
    for input_suffix, output_suffix in conversions:
        input_path = ensure_table("questionnaire", row_count, input_suffix)
        compare_predict(
            f"`predict`, {input_suffix} to {output_suffix}", row_count, input_path, f"out.{output_suffix}"
        )


def benchmark_check(row_count, path):
    compare_command("`check`", row_count, f"check {path}", script=f"check {path}")


def benchmark_validate(row_count, path):
    compare_command(
        "`validate`", row_count, f"validate {path} --out out", script=f"validate {path} questionnaire out.svg"
    )


def benchmark_study(row_count, path):
    repeat_count, refit_count = get_default_effort(row_count)
    peer_names = ("autogluon", "ebm") if row_count < 500_000 else ("ebm",)
    arguments_by_peer = {name: f"study {path} {name} {repeat_count} {refit_count}" for name in peer_names}
    compare_command("`study`", row_count, f"study {path} --out out", **arguments_by_peer)


def benchmark_laboratory(row_count):
    path = ensure_table("laboratory", row_count)
    model_option = "--model fitted/model.onnx"
    for command, options, arguments_by_peer in (
        ("predict", f"{model_option} --out out.csv", {"script": f"predict {path} laboratory out.csv"}),
        ("check", "--target relapse", {"script": f"check {path}"}),
        ("validate", f"{model_option} --out out", {"script": f"validate {path} laboratory out.svg"}),
        ("study", "--target relapse --out out", {}),
    ):
        compare_command(f"`{command}`", row_count, f"{command} {path} {options}", **arguments_by_peer)


def benchmark_call(call_name, peer_names, row_count):
    arguments = ensure_table("questionnaire", row_count), "questionnaire"
    timing = Timing(*run_in_subprocess(calls.time_call, call_name, *arguments))
    call_timeout = PEER_TIMEOUT_FACTOR * timing.seconds
    # The peer's process gets cervirisk's start-up time, and at least 20 seconds in which to repeat a fast call.
    process_timeout = timing.cost.wall_seconds + max(call_timeout, 20)
    for peer_name in peer_names:
        seconds, cost = run_in_subprocess(calls.time_call, peer_name, *arguments, timeout=process_timeout)
        print_comparison(
            f"`{call_name}`", row_count, timing, peer_name, Timing(seconds or call_timeout, cost)
        )
    if not peer_names:
        print_comparison(f"`{call_name}`", row_count, timing)


COMMAND_BENCHMARKS = {
    "predict": benchmark_predict,
    "check": benchmark_check,
    "validate": benchmark_validate,
    "study": benchmark_study,
}


def main(benchmark_names, row_counts):
    for kind in ("questionnaire", "laboratory"):
        measure_command([*PEER_COMMAND, "fit", ensure_table(kind, 2000), kind])
    print_header("Command", *COLUMN_TITLES)
    if "predict" in benchmark_names:
        compare_command("`--help`", 0, "--help")
        compare_predict("`predict`", 1, ensure_table("questionnaire", 1), "out.csv")
    for name, run_benchmark in COMMAND_BENCHMARKS.items():
        if name in benchmark_names:
            for row_count in row_counts:
                run_benchmark(row_count, ensure_table("questionnaire", row_count))
    if "laboratory" in benchmark_names:
        training_path = ensure_table("laboratory", 2000)
        measure_command(
            [*CERVIRISK_COMMAND, "study", training_path, "--target", "relapse", "--out", "fitted"]
        )
        print_header("Command, on the laboratory table", *COLUMN_TITLES)
        for row_count in row_counts:
            benchmark_laboratory(row_count)
    if "python" in benchmark_names:
        print_header("Python call", *COLUMN_TITLES)
        for call_name, peer_names in calls.PEERS_BY_CALL.items():
            for row_count in row_counts:
                benchmark_call(call_name, peer_names, row_count)


if __name__ == "__main__":
    requested_names = [argument for argument in sys.argv[1:] if not argument.isdigit()]
    requested_row_counts = [int(argument) for argument in sys.argv[1:] if argument.isdigit()]
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        main(
            requested_names or (*COMMAND_BENCHMARKS, "laboratory", "python"),
            requested_row_counts or DEFAULT_ROW_COUNTS,
        )
