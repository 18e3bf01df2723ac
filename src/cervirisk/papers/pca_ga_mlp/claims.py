"""The values that PCA-GA-MLP reports for the public cohort."""

from cervirisk.papers.claims import read_claim
from cervirisk.vocabulary.questionnaire import RISK_FACTORS

# Section 4.1.
COMPLETE_ROW_COUNT = 668
COLUMN_COUNT = 30

_TOP_COLUMN_NUMBERS = {
    "hinselmann": (1, 9, 3, 2, 4, 31, 6, 7, 23, 11, 17, 12, 8, 29, 14, 5, 26, 16),
    "schiller": (1, 9, 3, 4, 2, 11, 7, 8, 17, 6, 31, 12, 5, 23, 29, 16, 26, 10),
    "cytology": (1, 3, 9, 2, 4, 7, 11, 6, 23, 31, 32, 26, 8, 5, 14, 18, 12, 29),
    "biopsy": (1, 9, 3, 4, 2, 12, 7, 11, 32, 8, 6, 17, 18, 10, 5, 29, 30, 21),
}
TOP_COLUMNS = {
    target: [RISK_FACTORS[number - 1].name for number in numbers]
    for target, numbers in _TOP_COLUMN_NUMBERS.items()
}
"""Table 2. Table 3 lists the first ten of each."""


def get_claim(variant: str, target: str, metric: str) -> float | None:
    """Return the published value of `metric`, or None.

    The variants with 2 and with 20 components interpret the same experiment, so they share its claims.
    """
    return read_claim(__package__, variant.replace("pca20-", "pca2-"), target, metric)
