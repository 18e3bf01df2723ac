"""The section of the report on CervDetect. Its charts are redrawn from one as-published fit."""

from typing import cast

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cervirisk.metrics.performance import CURVE_GRID
from cervirisk.papers.cervdetect import PAPER, claims
from cervirisk.papers.cervdetect.details import CervDetectDetails
from cervirisk.papers.report.charts import PAGE_WIDTH_INCHES
from cervirisk.papers.report.formatting import (
    SELECTION_COUNT_HEADER,
    format_column_name,
    format_selection_count,
)
from cervirisk.papers.report.section import PaperSection
from cervirisk.papers.report.tables import CountComparison, build_count_table
from cervirisk.papers.results import Reproduction
from cervirisk.report.canvas import COLOURS, GREY, create_panel, define_chart, truncate_label
from cervirisk.report.parts import ReportTable

DESCRIPTION = (
    "Rules fill the gaps, a forest picks twelve columns, and a network of 50 units is trained by scaled "
    "conjugate gradient. As published, each of ten random 70/15/15 splits is scored on all the rows, "
    "training rows included."
)
_ERROR_RATE_NOTE = (
    "The claimed sensitivity and specificity are derived from the paper's false-negative rate of 100% and "
    "false-positive rate of 6.4%. They cannot both hold: together they give an accuracy of 87.6%, not 93.6%."
)
_MAX_CORRELATION_COLUMNS = 40
_MAX_IMPORTANCE_COLUMNS = 20
_MAX_LABEL_LENGTH = 34


def build_section(result: Reproduction) -> PaperSection:
    """Return the charts, tables and notes of this paper."""
    details = cast(CervDetectDetails, result.papers[PAPER.name].details)
    return PaperSection(
        tables=[_build_count_table(result, details), _build_selection_table(result)],
        grid_charts=[
            _draw_correlations(result, details),
            _draw_confusion_matrices(details),
            _draw_importances(result),
            _draw_roc_curves(details),
            _draw_loss_curves(details),
            _draw_error_histogram(details),
            _draw_training_state(details),
        ],
        target_notes={"biopsy": _ERROR_RATE_NOTE} if result.is_public else {},
    )


def _build_count_table(result: Reproduction, details: CervDetectDetails) -> ReportTable:
    counts = [
        CountComparison("Mean squared error, all rows", claims.MEAN_SQUARED_ERROR, details["squared_error"]),
        CountComparison("Epochs", claims.EPOCH_COUNT, len(details["gradient"])),
        CountComparison("The epoch that was kept", None, details["best_epoch"]),
    ]
    return build_count_table(PAPER.name, counts, show_claims=result.is_public_biopsy)


def _build_selection_table(result: Reproduction) -> ReportTable:
    choices = result.get_choices(PAPER.name)
    scores = choices["as_published"]["scores"]
    rows = [
        [format_column_name(result, column), f"{scores[column]:.3f}", format_selection_count(choices, column)]
        for column in choices["as_published"]["selected"]
    ]
    caption = "Our selected columns. The paper lists its own in table 3, which is not carried over here."
    return ReportTable("cervdetect-columns", caption, ("Column", "Importance", SELECTION_COUNT_HEADER), rows)


def _format_tick_label(result: Reproduction, column: str) -> str:
    return truncate_label(format_column_name(result, column), _MAX_LABEL_LENGTH)


def _get_epoch_numbers(values: list[float] | list[int]) -> range:
    return range(1, len(values) + 1)


@define_chart(
    "cervdetect-correlations", "Pearson correlations after imputing, less constant columns (figure 2)."
)
def _draw_correlations(result: Reproduction, details: CervDetectDetails) -> Figure:
    matrix = np.atleast_2d(details["correlations"])
    ranked_by_target_correlation = np.argsort(-np.abs(matrix[-1]), kind="stable")
    indices = np.sort(ranked_by_target_correlation[:_MAX_CORRELATION_COLUMNS])
    labels = [_format_tick_label(result, details["columns"][index]) for index in indices]
    figure = Figure(figsize=(PAGE_WIDTH_INCHES, 7.2))
    axes = figure.add_axes((0.27, 0.27, 0.58, 0.72))
    image = axes.imshow(
        matrix[np.ix_(indices, indices)], cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none"
    )
    axes.set_xticks(range(len(indices)), labels, rotation=90, fontsize=7.5)
    axes.set_yticks(range(len(indices)), labels, fontsize=7.5)
    figure.colorbar(image, figure.add_axes((0.87, 0.43, 0.015, 0.4)))
    return figure


@define_chart("cervdetect-importances", "Importances, with the selected columns in colour (figure 3).")
def _draw_importances(result: Reproduction) -> Figure:
    choices = result.get_choices(PAPER.name)["as_published"]
    columns = list(choices["scores"])[:_MAX_IMPORTANCE_COLUMNS]
    colours = [COLOURS[0] if column in choices["selected"] else GREY for column in columns]
    figure, axes = create_panel("Importance", "", percent_axes="")
    axes.set_position((0.47, 0.14, 0.5, 0.84))
    axes.barh(range(len(columns)), [choices["scores"][column] for column in columns], color=colours)
    axes.set_yticks(
        range(len(columns)), [_format_tick_label(result, column) for column in columns], fontsize=7.5
    )
    axes.set_ylim(len(columns) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    return figure


@define_chart("cervdetect-confusion", "Confusion matrices of the first split (figure 6).")
def _draw_confusion_matrices(details: CervDetectDetails) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH_INCHES, 2.3))
    panels = figure.subplots(1, 4, gridspec_kw={"left": 0.09, "right": 0.99, "bottom": 0.2, "wspace": 0.12})
    for axes, (name, subset) in zip(panels, details["parts"].items(), strict=True):
        counts = np.array(subset["confusion"])
        axes.pcolormesh([[1, -1], [-1, 1]], cmap="PiYG", vmin=-4, vmax=4, edgecolor="white")
        for (actual, predicted), count in np.ndenumerate(counts):
            axes.text(predicted + 0.5, actual + 0.5, f"{count:,}", ha="center", va="center", fontsize=11)
        axes.set(title=f"{name.capitalize()}: {np.trace(counts) / counts.sum():.1%} right", xlabel="Called")
        axes.set(ylim=(2, 0), yticks=[])
        axes.set_xticks([0.5, 1.5], ["Negative", "Positive"])
    panels[0].set_yticks([0.5, 1.5], ["Negative", "Positive"])
    panels[0].set_ylabel("Truly")
    return figure


@define_chart("cervdetect-roc", "ROC curves of the first split (figure 7).")
def _draw_roc_curves(details: CervDetectDetails) -> Figure:
    figure, axes = create_panel("False-positive rate", "Sensitivity")
    for (name, subset), colour in zip(details["parts"].items(), COLOURS, strict=False):
        if subset["roc"]:
            axes.plot(np.r_[0, CURVE_GRID], np.r_[0, subset["roc"]], label=name.capitalize(), color=colour)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.legend(loc="lower right")
    return figure


@define_chart("cervdetect-loss", "Cross-entropy after each epoch (figure 8).")
def _draw_loss_curves(details: CervDetectDetails) -> Figure:
    figure, axes = create_panel("Epoch", "Cross-entropy", percent_axes="")
    for (name, curve), colour in zip(details["loss"].items(), COLOURS, strict=False):
        losses = curve or []
        axes.plot(_get_epoch_numbers(losses), losses, label=name.capitalize(), color=colour)
    axes.axvline(details["best_epoch"], color=GREY, linestyle="--", linewidth=1, label="Best on validation")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


@define_chart("cervdetect-errors", "Errors: the outcome less the network's output (figure 9).")
def _draw_error_histogram(details: CervDetectDetails) -> Figure:
    figure, axes = create_panel("Error", "Rows", percent_axes="")
    edges = np.array(details["error_edges"])
    bottoms = np.zeros(len(edges) - 1)
    for name in ("training", "validation", "test"):
        counts = details["parts"][name]["errors"]
        axes.bar(edges[:-1], counts, np.diff(edges), bottoms, align="edge", label=name.capitalize())
        bottoms += counts
    axes.legend()
    return figure


@define_chart(
    "cervdetect-state", "The state of training: it stops at 6 failed validation checks (figure 11)."
)
def _draw_training_state(details: CervDetectDetails) -> Figure:
    figure = Figure(figsize=(4.6, 3.6))
    margins = {"left": 0.15, "right": 0.95, "bottom": 0.14, "top": 0.96}
    gradient_axes, failure_axes = figure.subplots(2, sharex=True, gridspec_kw=margins)
    gradients, failure_counts = details["gradient"], details["failed_checks"] or []
    gradient_axes.plot(_get_epoch_numbers(gradients), gradients)
    gradient_axes.set(ylabel="Gradient", ylim=0)
    failure_axes.plot(_get_epoch_numbers(failure_counts), failure_counts, "D", color=COLOURS[1], markersize=4)
    failure_axes.set(xlabel="Epoch", ylabel="Failed checks")
    for axis in (failure_axes.xaxis, failure_axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    return figure
