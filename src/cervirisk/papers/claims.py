"""Reading the metrics that a paper reports. They are only displayed, and never reach a fit."""

import csv
from decimal import Decimal
from functools import cache
from importlib.resources import files


def read_claim(package: str, variant: str, target: str, metric: str) -> float | None:
    """Return a value from the claims.csv of `package` as a fraction, or None if the paper reports none.

    Examples
    --------
    >>> read_claim("cervirisk.papers.ccpm", "dbscan-smote-forest", "biopsy", "accuracy")
    0.97007
    """
    percentage = _read_claims_file(package).get((variant, target), {}).get(metric)
    return float(Decimal(percentage) / 100) if percentage else None


@cache
def _read_claims_file(package: str) -> dict[tuple[str, str], dict[str, str]]:
    """Return the rows by variant and target. Cells are percentages, as printed in the paper."""
    lines = files(package).joinpath("claims.csv").read_text(encoding="utf-8").splitlines()
    return {(row["variant"], row["target"]): row for row in csv.DictReader(lines)}
