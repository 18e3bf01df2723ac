"""Run every benchmark sequentially. Each prints Markdown."""

import os
import subprocess
import sys
import time
from pathlib import Path

BENCHMARK_NAMES = (
    "serve",
    "worklist",
    "identity",
    "maintenance",
    "slots",
    "papers",
    "network",
    "search",
    "accuracy",
    "design_coverage",
    "survival",
    "speed",
)


def main():
    uci_path = os.environ.get("CERVIRISK_UCI")
    if not uci_path:
        sys.exit("Set CERVIRISK_UCI to the public cohort's path. Put the others in cohorts/, beside it.")
    if "CERVIRISK_TEST_MONGOD" not in os.environ:
        sys.exit("Set CERVIRISK_TEST_MONGOD to the path of mongod.")
    failed_names = []
    for name in BENCHMARK_NAMES:
        print(f"\n## {name}.py", flush=True)
        command = [sys.executable, Path(__file__).with_name(f"{name}.py")]
        if name == "accuracy":
            command.append(Path(uci_path).parent)
        start_time = time.perf_counter()
        if subprocess.run(command).returncode:
            failed_names.append(name)
        print(f"\nElapsed time: {(time.perf_counter() - start_time) / 60:.0f} minutes.", flush=True)
    if failed_names:
        sys.exit(f"Failed benchmarks: {', '.join(failed_names)}.")


if __name__ == "__main__":
    main()
