"""The bias and the interval coverage of the metrics under each design, on simulations with a known truth.

Usage: python benchmarks/design_coverage.py [REPLICATES]
"""

import sys
from pathlib import Path

import numpy as np
from output import print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from design_simulations import DRAW_BY_DESIGN, METRICS, compute_truth, simulate_estimates

ROW_COUNT = 2000
TRUTH_ROW_COUNT = 2_000_000


def main(replicate_count=1000):
    truth = compute_truth(TRUTH_ROW_COUNT)
    print_header("Bias; coverage", *METRICS)
    print_row("Truth", *(f"{truth[name]:.4f}" for name in METRICS))
    for design_name in DRAW_BY_DESIGN:
        cells = []
        for name, (values, lows, highs) in simulate_estimates(
            design_name, ROW_COUNT, replicate_count, truth
        ).items():
            coverage = np.mean((lows - 1e-9 <= truth[name]) & (truth[name] <= highs + 1e-9))
            cells.append(f"{values.mean() - truth[name]:+.4f}; {coverage:.1%}")
        print_row(design_name, *cells)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
