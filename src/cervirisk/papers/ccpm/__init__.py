"""Ijaz, Attique and Son (2020): outlier removal, class balancing and a random forest."""

from cervirisk.papers.ccpm.claims import get_claim
from cervirisk.papers.ccpm.details import compute_details
from cervirisk.papers.ccpm.pipeline import PRESAMPLED_VARIANTS, VARIANTS
from cervirisk.papers.ccpm.protocol import PROTOCOLS
from cervirisk.papers.paper import Paper

PAPER = Paper(
    name="ccpm",
    title="CCPM",
    citation="Ijaz, Attique and Son (2020), Sensors 20(10):2809, doi:10.3390/s20102809",
    headline="dbscan-smote-forest",
    variants=VARIANTS,
    presampled_variants=PRESAMPLED_VARIANTS,
    protocols=PROTOCOLS,
    get_claim=get_claim,
    compute_details=compute_details,
)
