"""The values that the paper on boosted models reports for the public cohort."""

from cervirisk.papers.claims import read_claim

# Section 4.2.
SELECTED_COLUMN_COUNTS = {"hinselmann": 9, "schiller": 8, "cytology": 11, "biopsy": 10}
OVERSAMPLED_POSITIVE_COUNTS = {"hinselmann": 320, "schiller": 486, "cytology": 167, "biopsy": 533}


def get_claim(variant: str, target: str, metric: str) -> float | None:
    """Return the published value of `metric`, or None."""
    return read_claim(__package__, variant, target, metric)
