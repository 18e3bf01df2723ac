"""The results of `reproduce`. They hold no estimator, so an as-published model cannot be saved.

Field names are the keys of results.json.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypedDict

from cervirisk._version import __version__
from cervirisk.display import Reportable

METRICS = ("accuracy", "sensitivity", "specificity", "precision", "f1", "auroc")
MULTICLASS_TARGET = "tests_positive"
"""An outcome with three classes: no test, one test, or several tests positive."""
MEAN_TARGET = "mean"
"""The target of a value that is a mean over the four test outcomes."""


@dataclass(frozen=True)
class Comparison:
    """One metric as claimed, as published and honest. A value is None if it is unreported or undefined."""

    paper: str
    variant: str
    target: str
    metric: str
    claimed: float | None
    as_published: float | None
    honest: float | None
    honest_low: float | None = None
    honest_high: float | None = None
    """With `honest_low`, the 95% interval of `honest`."""
    as_published_low: float | None = None
    as_published_high: float | None = None


@dataclass(frozen=True)
class VariantFailure:
    """A variant that could not be fitted in one of its splits, and so has no metrics under `protocol`."""

    paper: str
    variant: str
    target: str
    protocol: str
    """`as_published` or `honest`."""
    reason: str

    def __str__(self) -> str:
        protocol = self.protocol.replace("_", "-")
        return f"{self.paper}-{self.variant} has no {protocol} figures for {self.target}. {self.reason}"


@dataclass(frozen=True)
class ProtocolResult:
    """The metrics of a headline variant under one protocol of the ladder."""

    title: str
    figures: dict[str, float | None]
    intervals: dict[str, tuple[float | None, float | None]]
    """The 95% interval of each figure."""


class VariantChoices(TypedDict):
    """What the steps of a variant selected and counted, as recorded by `StepRecorder`."""

    as_published: dict[str, Any]
    honest: list[dict[str, Any]]
    """One entry for each fold."""


@dataclass(frozen=True)
class PaperResult:
    """The results of one paper other than its comparisons."""

    title: str
    citation: str
    headline: str
    variants: dict[str, str]
    """Titles by variant name."""
    ladder: list[ProtocolResult]
    choices: dict[str, dict[str, VariantChoices]]
    """By target, then by the first variant of each family."""
    details: dict[str, Any]
    """The output of `Paper.compute_details`."""


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Reportable):
    """The result of `reproduce`."""

    REPORT_BUILDER = "cervirisk.papers.report.page:build_reproduction_report"

    cohort: str
    rows: int
    positives: int
    """The event count of `main_target`."""
    simulated: bool
    credit: str | None
    is_public: bool
    """Whether the cohort, targets and inputs are those of the papers, so that their claims apply."""
    questionnaire: bool
    targets: list[str]
    main_target: str | None
    """The target of the ladders and the papers' own charts: biopsy, or else the first binary target."""
    seed: int
    settings: Mapping[str, Any]
    papers: dict[str, PaperResult]
    comparisons: list[Comparison]
    means: list[Comparison]
    """Means over the four test outcomes, for papers that report them."""
    failures: list[VariantFailure]
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)
    """CPU time by paper and protocol. It is excluded from the JSON, which must depend on the seed only."""

    def __repr__(self) -> str:
        return (
            f"<Reproduction of {', '.join(self.papers)} on {self.cohort}: {len(self.comparisons):,} figures>"
        )

    @property
    def binary_targets(self) -> list[str]:
        return [target for target in self.targets if target != MULTICLASS_TARGET]

    @property
    def is_public_biopsy(self) -> bool:
        """Whether the claims that the papers make only for the biopsy apply to `main_target`."""
        return self.is_public and self.main_target == "biopsy"

    def get_comparisons(self, paper: str, variant: str, target: str | None) -> dict[str, Comparison]:
        """Return the comparisons of one experiment by metric, or an empty dict if it was not run."""
        return {
            comparison.metric: comparison
            for comparison in (*self.comparisons, *self.means)
            if (comparison.paper, comparison.variant, comparison.target) == (paper, variant, target)
        }

    def get_choices(
        self, paper: str, variant: str | None = None, target: str | None = None
    ) -> VariantChoices:
        """Return the choices of `variant` for `target`; by default, of the headline for `main_target`."""
        paper_result = self.papers[paper]
        return paper_result.choices[target or self.main_target or ""][variant or paper_result.headline]

    def to_dict(self) -> dict[str, Any]:
        """Return the content of results.json."""
        fields = asdict(self)
        del fields["seconds"]
        return {"version": __version__} | fields
