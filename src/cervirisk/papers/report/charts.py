"""Charts that compare claimed, as-published and honest values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.papers.report.formatting import (
    MAIN_METRICS,
    METRIC_TITLES,
    describe_target,
    format_metric,
    get_compared_values,
)
from cervirisk.papers.results import Comparison, ProtocolResult, Reproduction
from cervirisk.report.canvas import COLOURS, GREY, create_panel, define_chart
from cervirisk.report.parts import ReportChart

type ComparisonRow = tuple[str, Mapping[str, Comparison]]
"""The label of a chart row, and its comparisons by metric."""

PAGE_WIDTH_INCHES = 9.4
_CLAIM_COLOUR = "#1c2730"
_GRID_COLOUR = "#e6eaed"
_MARKER_STYLES: tuple[dict[str, Any], ...] = (
    {"label": "Claimed", "marker": "D", "color": _CLAIM_COLOUR, "markerfacecolor": "none", "markersize": 6.5},
    {"label": "As published", "marker": "o", "color": COLOURS[1], "markersize": 5.5},
    {"label": "Honest", "marker": "s", "color": COLOURS[0], "markersize": 3.8},
)


def draw_comparison_chart(
    name: str, caption: str, rows: Sequence[ComparisonRow], metrics: Sequence[str]
) -> ReportChart:
    """Return a dot plot of the three values of each row, with one panel for each of `metrics`."""
    return define_chart(name, f"{caption} Lines are 95% intervals.")(_plot_comparisons)(rows, metrics)


def draw_variants_chart(result: Reproduction, paper_name: str) -> ReportChart:
    """Return a dot plot of every variant that was run on the main target."""
    rows = []
    for variant_name, title in result.papers[paper_name].variants.items():
        if comparisons := result.get_comparisons(paper_name, variant_name, result.main_target):
            rows.append((title, comparisons))
    caption = f"Every variant and baseline, for {describe_target(result.main_target or '')}."
    return draw_comparison_chart(f"{paper_name}-variants", caption, rows, MAIN_METRICS)


def draw_ladder_chart(result: Reproduction, paper_name: str) -> ReportChart:
    """Return a bar chart of the headline variant: its claims, if any, and then each protocol."""
    paper = result.papers[paper_name]
    rows = {protocol.title: _get_protocol_estimates(protocol) for protocol in paper.ladder}
    colours = [COLOURS[1], *[GREY] * (len(paper.ladder) - 2), COLOURS[0]]
    comparisons = result.get_comparisons(paper_name, paper.headline, result.main_target)
    if comparisons["accuracy"].claimed is not None:
        claims = {
            metric: IntervalEstimate(comparison.claimed, None, None)
            for metric, comparison in comparisons.items()
        }
        rows = {"Claimed": claims} | rows
        colours.insert(0, _CLAIM_COLOUR)
    caption = (
        f"From the published figure to the honest one, one change at a time: {paper.variants[paper.headline]}, "
        f"for {describe_target(result.main_target or '')}. Whiskers are 95% intervals, and the dashed line is chance."
    )
    return define_chart(f"{paper_name}-ladder", caption)(_plot_ladder)(rows, colours)


def _get_protocol_estimates(protocol: ProtocolResult) -> dict[str, IntervalEstimate]:
    return {
        metric: IntervalEstimate(value, *protocol.intervals[metric])
        for metric, value in protocol.figures.items()
    }


def draw_search_chart(result: Reproduction, paper_name: str) -> ReportChart:
    """Return the fitness by generation of the headline variant's search under the published protocol."""
    history = np.array(result.get_choices(paper_name)["as_published"]["history"])
    caption = "The headline model's genetic search, as published."
    return define_chart(f"{paper_name}-search", caption)(_plot_search_history)(history)


def _create_metric_panels(
    row_labels: Sequence[str], metrics: Sequence[str], row_height_inches: float
) -> tuple[Figure, Any]:
    height = 0.85 + row_height_inches * len(row_labels)
    figure = Figure(figsize=(PAGE_WIDTH_INCHES, height))
    margins = {
        "left": 3.15 / PAGE_WIDTH_INCHES,
        "right": 0.98,
        "top": 1 - 0.25 / height,
        "bottom": 0.6 / height,
        "wspace": 0.24,
    }
    panels = figure.subplots(1, len(metrics), gridspec_kw=margins)
    for axes, metric in zip(panels, metrics, strict=True):
        axes.set(title=METRIC_TITLES[metric], xlim=(-0.04, 1.04), ylim=(len(row_labels) - 0.5, -0.5))
        axes.set(xticks=[0, 0.5, 1], yticks=[])
        axes.grid(axis="x", color=_GRID_COLOUR, linewidth=0.6)
        axes.set_axisbelow(True)
        if metric != "auroc":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set_yticks(range(len(row_labels)), row_labels)
    panels[0].tick_params(axis="y", length=0)
    return figure, panels


def _plot_comparisons(rows: Sequence[ComparisonRow], metrics: Sequence[str]) -> Figure:
    figure, panels = _create_metric_panels([label for label, _ in rows], metrics, row_height_inches=0.18)
    for axes, metric in zip(panels, metrics, strict=True):
        values = np.array([get_compared_values(comparisons[metric]) for _, comparisons in rows], dtype=float)
        axes.hlines(range(len(rows)), 0, 1, color=_GRID_COLOUR, linewidth=0.6)
        cells = [comparisons[metric] for _, comparisons in rows]
        published = np.array([(cell.as_published_low, cell.as_published_high) for cell in cells], dtype=float)
        honest = np.array([(cell.honest_low, cell.honest_high) for cell in cells], dtype=float)
        for bounds, style in zip((published, honest), _MARKER_STYLES[1:], strict=True):
            axes.hlines(range(len(rows)), *bounds.T, color=style["color"], linewidth=1)
        for series, style in zip(values.T, _MARKER_STYLES, strict=True):
            if not np.isnan(series).all():
                axes.plot(series, range(len(rows)), linestyle="none", clip_on=False, **style)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="lower center", ncols=3)
    return figure


def _plot_ladder(rows: Mapping[str, Mapping[str, IntervalEstimate]], colours: list[str]) -> Figure:
    figure, panels = _create_metric_panels(list(rows), MAIN_METRICS, row_height_inches=0.28)
    for axes, metric in zip(panels, MAIN_METRICS, strict=True):
        _plot_labelled_bars(axes, [values[metric] for values in rows.values()], colours, metric)
        axes.set_xlim(0, 1)
    panels[-1].axvline(0.5, color=_CLAIM_COLOUR, linestyle="--", linewidth=0.8)
    return figure


def _plot_labelled_bars(
    axes: Axes, estimates: list[IntervalEstimate], colours: list[str], metric: str
) -> None:
    axes.barh(range(len(estimates)), [estimate.value or 0 for estimate in estimates], 0.66, color=colours)
    for row_index, estimate in enumerate(estimates):
        if estimate.low is not None and estimate.high is not None:
            axes.plot(
                [estimate.low, estimate.high], [row_index] * 2, "|-", color=_CLAIM_COLOUR, linewidth=1, ms=4
            )
        label = format_metric(estimate.value, metric)
        if (estimate.low or estimate.value or 0) > 0.35:
            axes.text(0.02, row_index, label, va="center", ha="left", color="white")
        else:
            axes.text((estimate.high or estimate.value or 0) + 0.03, row_index, label, va="center", ha="left")


def _plot_search_history(history: np.ndarray) -> Figure:
    figure, axes = create_panel("Generation", "Fitness (cross-validated accuracy)", percent_axes="y")
    for values, label in zip(history.T, ("Highest", "Mean"), strict=True):
        axes.plot(values, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower right")
    return figure
