"""The values that CCPM reports for the public cohort."""

from cervirisk.papers.claims import read_claim

CHI_SQUARE_SCORES = {
    "smokes_years": 421.4689,
    "hormonal_contraceptives_years": 246.6243,
    "stds_number": 87.28867,
    "genital_herpes": 43.73654,
    "hiv": 29.35086,
    "stds_diagnoses": 21.74795,
    "dx_cancer": 21.74795,
    "dx_cin": 20.71644,
    "dx_hpv": 12.64184,
    "dx": 12.44904,
}
"""Table 4."""

# Sections 4.2 and 4.3, for the biopsy.
DBSCAN_EPS = 3
OUTLIER_COUNTS = {"dbscan": 2, "iforest": 86}
BALANCED_CLASS_SIZE = 803


def get_claim(variant: str, target: str, metric: str) -> float | None:
    """Return the published value of `metric`, or None."""
    return read_claim(__package__, variant, target, metric)
