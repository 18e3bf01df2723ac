"""WHO's seven screening algorithms, as data."""

from dataclasses import dataclass
from typing import Literal

StaffAction = Literal[
    "refer_for_biopsy",
    "refer_to_cancer_care",
    "examine",
    "review",
    "hpv",
    "via",
    "cytology",
    "genotyping",
    "colposcopy",
    "biopsy",
    "get_result",
    "ablation",
    "excision",
]
"""A test's name means that test. "ablation" is conditional on `ABLATION_CRITERIA`, and otherwise means excision."""
GenotypeGroup = Literal["untyped", "16_18", "other"]

ABLATION_CRITERIA = (
    "no_cancer_suspected",
    "no_glandular_disease",
    "zone_fully_visible",
    "lesion_fully_visible",
    "lesion_outside_canal",
    "probe_covers_lesion",
)
TRIAGE_TESTS: dict[StaffAction, tuple[str, ...]] = {
    "via": ("via", "cytology", "dual_stain"),
    "cytology": ("cytology", "dual_stain"),
}
"""The tests whose negative result completes each triage. A normal colposcopy or biopsy completes any."""


@dataclass(frozen=True)
class Algorithm:
    """The first test, and the action after each kind of positive result."""

    number: int
    name: str
    first_test: Literal["hpv", "via", "cytology"]
    after_hpv: StaffAction
    after_via: StaffAction
    after_hpv_16_18: StaffAction | None = None
    after_hpv_other: StaffAction | None = None

    def get_hpv_action(self, group: GenotypeGroup) -> StaffAction:
        """Return the action after a positive HPV test of genotype `group`."""
        return {"16_18": self.after_hpv_16_18, "other": self.after_hpv_other}.get(group) or self.after_hpv

    @property
    def retests(self) -> tuple[str, ...]:
        """The tests that count as a follow-up test. A programme with no HPV test uses its own first test."""
        return "hpv", self.first_test


# Algorithms 1 and 3 have no HPV test. One from elsewhere is triaged by the programme's own first test.
ALGORITHMS = {
    algorithm.number: algorithm
    for algorithm in (
        Algorithm(1, "VIA, then treatment", "via", after_hpv="via", after_via="ablation"),
        Algorithm(2, "HPV test, then treatment", "hpv", after_hpv="ablation", after_via="ablation"),
        Algorithm(3, "Cytology, then colposcopy", "cytology", after_hpv="cytology", after_via="colposcopy"),
        Algorithm(
            4,
            "HPV test, then HPV 16/18 triage, with VIA for other types",
            "hpv",
            after_hpv="genotyping",
            after_via="ablation",
            after_hpv_16_18="ablation",
            after_hpv_other="via",
        ),
        Algorithm(5, "HPV test, then VIA triage", "hpv", after_hpv="via", after_via="ablation"),
        Algorithm(6, "HPV test, then colposcopy", "hpv", after_hpv="colposcopy", after_via="colposcopy"),
        Algorithm(
            7, "HPV test, then cytology, then colposcopy", "hpv", after_hpv="cytology", after_via="colposcopy"
        ),
    )
}
DEFAULT_ALGORITHM = 5


def get_genotype_group(types: tuple[str, ...]) -> GenotypeGroup:
    """Return the triage group of `types`. A pooled channel that includes 16 or 18 counts as 16/18."""
    if not types:
        return "untyped"
    return "16_18" if any({"16", "18"} & set(name.split("/")) for name in types) else "other"
