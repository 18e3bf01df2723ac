"""Peak memory of `cervirisk check` on tables at a fraction of the size limits. Linux only.

Usage: python benchmarks/memory.py [FRACTION]
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROW_AND_COLUMN_COUNTS = {
    "baseline.csv": (2_000, 10),
    "long.csv": (5_000_000, 10),
    "wide.csv": (250_000, 200),
    "full.xlsx": (1_000_000, 15),
}


def write_cohort(path: Path, row_count: int, column_count: int) -> None:
    """Write distinct numbers of up to eight characters, so that a full table also nears the text limit."""
    import numpy as np
    import polars as pl

    from cervirisk.tables.writing import write_table

    generator = np.random.default_rng(0)
    columns = {f"x{index}": generator.uniform(0, 99, row_count).round(5) for index in range(column_count - 1)}
    write_table([pl.DataFrame(columns | {"outcome": generator.binomial(1, 0.1, row_count)})], path)


def measure_peak_megabytes(path: Path) -> int:
    command = [sys.executable, "-m", "cervirisk", "check", str(path), "--target", "outcome"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"check failed on {path.name} with wait status {status}.")
    return usage.ru_maxrss * 1024 // 1_000_000


if __name__ == "__main__":
    fraction = float(sys.argv[1]) if len(sys.argv) > 1 else 0.1
    # A child inherits its parent's peak, so another process writes the tables.
    with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1) as executor:
        for name, (full_row_count, column_count) in ROW_AND_COLUMN_COUNTS.items():
            path, row_count = Path(directory, name), int((full_row_count - 1) * fraction)
            executor.submit(write_cohort, path, row_count, column_count).result()
            print(f"{name}: {row_count:,} x {column_count}, {measure_peak_megabytes(path)} MB", flush=True)
