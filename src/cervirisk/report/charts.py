"""Performance charts. They show only curves and bins, never an individual patient."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import merge_small_bins
from cervirisk.metrics.performance import CURVE_GRID
from cervirisk.metrics.smooth_calibration import SmoothCalibration
from cervirisk.report.canvas import COLOURS, GREY, create_panel, define_chart, truncate_label
from cervirisk.studies.results import MethodResult

if TYPE_CHECKING:  # A validation's report must not import scikit-learn.
    from cervirisk.studies.stability import StabilityBand

type _Methods = Mapping[str, MethodResult]

_REFERENCE_STYLE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}


def _assign_line_styles(methods: _Methods) -> list[tuple[MethodResult, dict[str, Any]]]:
    """Emphasize the first method. Omit `average`, which each chart draws as its reference line."""
    plotted_methods = [
        method for index, (name, method) in enumerate(methods.items()) if name != "average" or index == 0
    ]
    styled_methods = []
    for index, (method, colour) in enumerate(zip(plotted_methods, COLOURS, strict=False)):
        label = truncate_label(method.title.lstrip("_"), 40)  # A legend omits a label that starts with "_".
        emphasis = {"linewidth": 2.2, "zorder": 3} if index == 0 else {"linewidth": 1, "zorder": 2}
        styled_methods.append((method, {"label": label, "color": colour, **emphasis}))
    return styled_methods


@define_chart(
    "roc", "ROC curves. The closer to the top left, the better the ranking; the dashed line is chance."
)
def draw_roc_curves(methods: _Methods) -> Figure:
    figure, axes = create_panel("False-positive rate", "Sensitivity")
    for method, style in _assign_line_styles(methods):
        style["label"] += f" ({method.metrics['auroc'].value:.2f})"
        axes.plot(np.r_[0, CURVE_GRID], np.r_[0, method.curves.roc], **style)
    axes.plot([0, 1], [0, 1], **_REFERENCE_STYLE)
    axes.legend(loc="lower right")
    return figure


@define_chart(
    "precision-recall", "Precision and recall. The dashed line is the event rate, which chance would give."
)
def draw_precision_recall_curves(methods: _Methods, event_rate: float) -> Figure:
    figure, axes = create_panel("Sensitivity (recall)", "Positive predictive value (precision)")
    for method, style in _assign_line_styles(methods):
        axes.plot(CURVE_GRID, method.curves.precision, **style)
    axes.axhline(event_rate, **_REFERENCE_STYLE)
    axes.set_ylim(0)
    axes.legend()
    return figure


@define_chart(
    "calibration",
    "Calibration. Points are groups of equal size; a shaded curve is a spline with its 95% band. "
    "Good risks lie on the dashed line.",
)
def draw_calibration_curves(methods: _Methods, curve: SmoothCalibration | None) -> Figure:
    """`curve` is that of the first method."""
    figure, axes = create_panel("Predicted risk", "Observed rate")
    max_value = 0.0
    for index, (method, style) in enumerate(_assign_line_styles(methods)):
        if not method.is_probability:
            continue
        predicted = [risk_bin.predicted for risk_bin in method.curves.calibration]
        rates = [risk_bin.observed for risk_bin in method.curves.calibration]
        observed, low, high = np.array([(rate.value, rate.low, rate.high) for rate in rates]).T
        has_error_bars = index == 0
        if has_error_bars and curve:
            axes.fill_between(curve.predicted, curve.low, curve.high, color=style["color"], alpha=0.18, lw=0)
            axes.plot(curve.predicted, curve.observed, **style)
            style |= {"linestyle": "none", "label": None}
            max_value = max(*curve.predicted, *curve.observed)
        errors = (observed - low, high - observed) if has_error_bars else None
        axes.errorbar(predicted, observed, errors, marker="o", markersize=3.5, elinewidth=0.7, **style)
        max_value = max(max_value, *predicted, *(high if has_error_bars else observed))
    axes.plot([0, 1], [0, 1], **_REFERENCE_STYLE)
    limits = (0, min(1.08 * max_value, 1.02))
    axes.set(xlim=limits, ylim=limits)
    axes.legend(loc="best")
    return figure


@define_chart(
    "decision-curve", "Decision curves. A model helps at thresholds where it is above both grey lines."
)
def draw_decision_curves(methods: _Methods, event_rate: float) -> Figure:
    figure, axes = create_panel("Risk at which one would refer", "Net benefit", percent_axes="x")
    thresholds = next(iter(methods.values())).curves.thresholds
    for method, style in _assign_line_styles(methods):
        if method.is_probability:
            axes.plot(thresholds, method.curves.net_benefit, **style)
    refer_all_benefit = event_rate - (1 - event_rate) * thresholds / (1 - thresholds)
    axes.plot(thresholds, refer_all_benefit, label="Refer all", **_REFERENCE_STYLE)
    axes.axhline(0, color=GREY, linewidth=1, label="Refer none")
    axes.set_ylim(-0.15 * event_rate, 1.1 * event_rate)
    axes.legend()
    return figure


@define_chart(
    "risks-by-outcome", "Risks by outcome. The less the two overlap, the better the model tells them apart."
)
def draw_risk_histograms(risk: np.ndarray, observations: Observations) -> Figure:
    figure, axes = create_panel("Predicted risk (the last bar holds all higher risks)", "Share of the group")
    edges = np.linspace(0, max(np.quantile(risk, 0.99), 1e-3), 21)
    for outcome, label, colour in ((0, "Without the outcome", GREY), (1, "With the outcome", COLOURS[1])):
        in_class = observations.outcome == outcome
        class_risk = risk[in_class].clip(max=edges[-1])
        merged_edges = merge_small_bins(observations.select_rows(in_class), class_risk, edges)
        weights = observations.event_weights if outcome else observations.non_event_weights
        # A merged bar spreads its share evenly over the bins that it covers.
        shares = (
            np.histogram(risk.clip(max=edges[-1]), merged_edges, weights=weights, density=True)[0] * edges[1]
        )
        axes.stairs(shares, merged_edges, fill=True, alpha=0.5, color=colour, label=label)
    axes.legend()
    return figure


@define_chart(
    "cases-found", "Cases found when patients are referred in order of risk. The dashed line is no order."
)
def draw_cumulative_gain_curves(methods: _Methods) -> Figure:
    figure, axes = create_panel("Patients referred", "Cases found")
    for method, style in _assign_line_styles(methods):
        axes.plot(CURVE_GRID, method.curves.cumulative_gain, **style)
    axes.plot([0, 1], [0, 1], **_REFERENCE_STYLE)
    axes.legend(loc="lower right")
    return figure


@define_chart(
    "stability",
    "For each tenth of the patients, the range that holds 95% of their risks from refitted models.",
)
def draw_stability_bands(bands: Sequence[StabilityBand]) -> Figure:
    figure, axes = create_panel("Risk from the final model", "Risk from refitted models")
    risk, low, high = np.array([(band.risk, band.low, band.high) for band in bands]).T
    axes.vlines(risk, low, high, linewidth=3)
    diagonal = [0, risk.max() * 1.1]
    axes.plot(diagonal, diagonal, **_REFERENCE_STYLE)
    return figure
