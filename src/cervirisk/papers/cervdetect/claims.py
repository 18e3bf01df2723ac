"""The values that CervDetect reports for the public cohort."""

from cervirisk.papers.claims import read_claim

# Section 5, for the biopsy.
MEAN_SQUARED_ERROR = 0.07111
EPOCH_COUNT = 1


def get_claim(variant: str, target: str, metric: str) -> float | None:
    """Return the published value of `metric`, or None."""
    return read_claim(__package__, variant, target, metric)
