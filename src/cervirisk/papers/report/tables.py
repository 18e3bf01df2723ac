"""Tables of claimed, as-published and honest values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.papers.catalogue import load_paper
from cervirisk.papers.report.formatting import (
    EMPTY_CELL,
    MAIN_METRICS,
    METRIC_TITLES,
    describe_target,
    format_metric,
    get_compared_values,
    get_format_spec,
)
from cervirisk.papers.results import METRICS, Comparison, Reproduction
from cervirisk.report.formatting import format_estimate
from cervirisk.report.parts import ReportTable


@dataclass(frozen=True)
class CountComparison:
    """An intermediate quantity, such as a row count, as claimed and under the published protocol."""

    label: str
    claimed: float | None
    as_published: float


def build_headline_table(result: Reproduction) -> ReportTable | None:
    """Return the main metrics of each headline variant, or None if `result` has no binary target."""
    if not result.main_target:
        return None
    rows = []
    for title, paper_name, variant_name in _iter_headline_variants(result):
        comparisons = result.get_comparisons(paper_name, variant_name, result.main_target)
        for metric in MAIN_METRICS:
            comparison = comparisons[metric]
            honest = IntervalEstimate(comparison.honest, comparison.honest_low, comparison.honest_high)
            rows.append(
                [
                    title,
                    METRIC_TITLES[metric],
                    format_metric(comparison.claimed, metric),
                    format_metric(comparison.as_published, metric),
                    format_estimate(honest, get_format_spec(metric)),
                ]
            )
    caption = f"Each paper's headline model, for {describe_target(result.main_target)}."
    header = ("Paper", "Figure", "Claimed", "As published", "Honest (95% interval)")
    return ReportTable("headlines", caption, header, rows, text_column_count=2)


def build_ladder_table(result: Reproduction, paper_name: str) -> ReportTable:
    """Return the metrics of the headline variant under each protocol."""
    rows = [
        [protocol.title, *(format_metric(protocol.figures[metric], metric) for metric in METRICS)]
        for protocol in result.papers[paper_name].ladder
    ]
    header = ("Protocol", *METRIC_TITLES.values())
    return ReportTable(f"{paper_name}-steps", "Each row keeps the changes above it.", header, rows)


def build_target_table(result: Reproduction, paper_name: str, target: str) -> ReportTable:
    """Return all metrics of every variant that was run on `target`."""
    rows = []
    for variant_name in result.papers[paper_name].variants:
        if comparisons := result.get_comparisons(paper_name, variant_name, target):
            rows.append([variant_name, *(_format_comparison(comparisons[metric]) for metric in METRICS)])
    # The name becomes a file name, so it uses the index of the target, whose own name is user input.
    name = f"{paper_name}-outcome-{result.targets.index(target) + 1}"
    caption = (
        f"For {describe_target(target)}: claimed / as published / honest. All but the AUROC are percentages."
    )
    return ReportTable(name, caption, ("Variant", *METRIC_TITLES.values()), rows)


def build_count_table(
    paper_name: str, counts: Iterable[CountComparison], *, show_claims: bool
) -> ReportTable:
    """Return a table of `counts`. The claimed values are shown only if `show_claims` is true."""
    rows = []
    for count in counts:
        claimed = f"{count.claimed:g}" if show_claims and count.claimed is not None else EMPTY_CELL
        format_spec = ",.4g" if count.as_published % 1 else ",.0f"
        rows.append([count.label, claimed, format(count.as_published, format_spec)])
    header = ("What", "The paper", "Ours")
    return ReportTable(f"{paper_name}-counts", "Counts along the way, as published.", header, rows)


def _iter_headline_variants(result: Reproduction) -> Iterator[tuple[str, str, str]]:
    """Yield the row title, paper name and variant name of each headline model."""
    for paper_name, paper_result in result.papers.items():
        interpretations = load_paper(paper_name).headline_interpretations
        if not interpretations:
            yield paper_name, paper_name, paper_result.headline
        for label, variant_name in interpretations.items():
            yield f"{paper_name}, {label}", paper_name, variant_name


def _format_comparison(comparison: Comparison) -> str:
    cells = (format_metric(value, comparison.metric) for value in get_compared_values(comparison))
    return " / ".join(cell.rstrip("%") for cell in cells)
