"""Mehmood, Rizwan, Gregus ml and Abbas (2021): feature selection by a forest, and a shallow network."""

from cervirisk.papers.cervdetect.claims import get_claim
from cervirisk.papers.cervdetect.details import compute_details
from cervirisk.papers.cervdetect.pipeline import VARIANTS
from cervirisk.papers.cervdetect.protocol import PROTOCOLS
from cervirisk.papers.paper import Paper

PAPER = Paper(
    name="cervdetect",
    title="CervDetect",
    citation=(
        "Mehmood, Rizwan, Gregus ml and Abbas (2021), Frontiers in Public Health 9:788376, "
        "doi:10.3389/fpubh.2021.788376"
    ),
    headline="network",
    variants=VARIANTS,
    protocols=PROTOCOLS,
    get_claim=get_claim,
    compute_details=compute_details,
)
