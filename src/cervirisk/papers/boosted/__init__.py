"""Priya, Karthikeyan and Palanikkumar (2023): genetic feature selection, then gradient boosting."""

from cervirisk.papers.boosted.claims import get_claim
from cervirisk.papers.boosted.pipeline import MULTICLASS_VARIANTS, OVERSAMPLING_RATIOS, VARIANTS
from cervirisk.papers.boosted.protocol import PROTOCOLS
from cervirisk.papers.paper import Paper

PAPER = Paper(
    name="boosted",
    title="Boosted",
    citation=(
        "Priya, Karthikeyan and Palanikkumar (2023), Intelligent Automation & Soft Computing 35(3):2673, "
        "doi:10.32604/iasc.2023.028599"
    ),
    headline="mlp-gradient-selected",
    variants=VARIANTS,
    multiclass_variants=MULTICLASS_VARIANTS,
    target_settings={target: {"ratio": ratio} for target, ratio in OVERSAMPLING_RATIOS.items()},
    protocols=PROTOCOLS,
    get_claim=get_claim,
    reports_mean_over_tests=True,
)
