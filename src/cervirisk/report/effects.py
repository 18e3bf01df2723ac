"""The recommended model in a report: a chart and a table of effects, and the full equation as tables."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator

from cervirisk.cohort.suppression import SUPPRESSED_TEXT
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.model.card import ModelCard
from cervirisk.report.canvas import COLOURS, GREY, define_chart, truncate_label
from cervirisk.report.formatting import format_estimate
from cervirisk.report.parts import UNDEFINED_TEXT, ReportTable
from cervirisk.studies.equation import InputEffect, ModelEquation
from cervirisk.studies.odds_ratios import OddsRatio

_MAX_PANELS = 12
_PANELS_PER_ROW = 4
_MAX_PLOTTED_LEVELS = 8
_MAX_UNROTATED_CHARACTERS = 18
_ODDS_RATIO_TICKS = (0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30, 100)
_SPARSE_ODDS_RATIO_TICKS = (0.01, 0.1, 1, 10, 100)


@define_chart(
    "effect-shapes",
    "The factors that move risks most, as odds ratios against the average patient, with 95% intervals. "
    "An arrow or a band that meets a panel's edge goes beyond it, and a dashed line is the effect of a blank. "
    "They are associations in this cohort, not causes, and related answers share their effect.",
)
def draw_effects(equation: ModelEquation, card: ModelCard) -> Figure:
    slope = equation.calibration_slope
    effects = [effect for effect in _sort_effects(equation) if _is_plotted(effect, card)][:_MAX_PANELS]
    row_count = max(math.ceil(len(effects) / _PANELS_PER_ROW), 1)
    figure = Figure(figsize=(9.6, 2.1 * row_count))
    y_limit = 0.8 + max([0, *(slope * np.abs([*effect.points, effect.blank]).max() for effect in effects)])
    ticks = np.log(_SPARSE_ODDS_RATIO_TICKS if y_limit > 3 else _ODDS_RATIO_TICKS).tolist()
    for index, effect in enumerate(effects):
        row_index, column_index = divmod(index, _PANELS_PER_ROW)
        bottom = (row_count - row_index - 0.73) / row_count
        axes = figure.add_axes((0.06 + 0.24 * column_index, bottom, 0.19, 0.6 / row_count))
        has_levels = isinstance(effect.values[0], str) or len(effect.values) <= 2
        if has_levels and effect.blank:
            effect = _append_blank_level(effect)
        points, margins = slope * np.array(effect.points), slope * np.array(effect.margins)
        if has_levels:
            _plot_levels(axes, effect, points, margins, y_limit)
        else:
            _plot_curve(axes, effect, points, margins)
            if effect.blank:
                axes.axhline(slope * effect.blank, color=COLOURS[1], linestyle="--", linewidth=1)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.yaxis.set_major_locator(FixedLocator(ticks))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda log_odds, _: f"{np.exp(log_odds):.3g}"))
        axes.set(ylim=(-y_limit, y_limit), ylabel="Odds ratio" if column_index == 0 else "")
        axes.set_title(truncate_label(card.get_label(effect.name), 32), y=1)
    return figure


def _append_blank_level(effect: InputEffect) -> InputEffect:
    labels = [_label_value(effect, index) for index in range(len(effect.values))]
    return replace(
        effect,
        values=[*labels, "blank"],
        points=[*effect.points, effect.blank],
        margins=[*effect.margins, effect.blank_margin],
    )


def _is_plotted(effect: InputEffect, card: ModelCard) -> bool:
    item = card.get_item(effect.name)
    return item is None or item.is_reason


def _plot_levels(
    axes: Axes, effect: InputEffect, points: np.ndarray, margins: np.ndarray, y_limit: float
) -> None:
    indices = np.sort(np.argsort(-np.abs(points))[:_MAX_PLOTTED_LEVELS])
    axes.errorbar(range(len(indices)), points[indices], margins[indices], fmt="o", markersize=4)
    for sign, marker in ((1, "^"), (-1, "v")):
        clipped = np.flatnonzero(sign * points[indices] + margins[indices] > y_limit)
        axes.plot(
            clipped, np.full(len(clipped), sign * y_limit), marker, color=COLOURS[0], ms=4, clip_on=False
        )
    labels = [truncate_label(_label_value(effect, index), 11) for index in indices]
    label_style: dict[str, Any] = {}
    if len("".join(labels)) > _MAX_UNROTATED_CHARACTERS:
        label_style = {"rotation": 35, "ha": "right", "fontsize": 7}
    axes.set_xticks(range(len(indices)), labels, **label_style)
    axes.set_xlim(-0.6, len(indices) - 0.4)


def _plot_curve(axes: Axes, effect: InputEffect, points: np.ndarray, margins: np.ndarray) -> None:
    axes.fill_between(effect.values, points - margins, points + margins, color=COLOURS[0], alpha=0.15, lw=0)
    axes.plot(effect.values, points)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def build_odds_ratios_table(odds_ratios: Sequence[OddsRatio], card: ModelCard) -> ReportTable | None:
    """Build the table of crude and adjusted odds ratios, or return None if no input varies."""
    rows = []
    for ratio in odds_ratios:
        contrast = f"per {ratio.unit:,.10g}" if ratio.unit else f"{ratio.level} against {ratio.reference}"
        cells = [
            SUPPRESSED_TEXT if ratio.suppressed else _format_odds_ratio(estimate)
            for estimate in (ratio.crude, ratio.adjusted)
        ]
        rows.append([card.get_label(ratio.input), contrast, *cells])
    caption = "Odds ratios, alone and adjusted for all other inputs, with 95% intervals."
    if any(UNDEFINED_TEXT in row[2:] for row in rows):
        caption += (
            " One is n/a if other inputs determine its factor, or there are too many terms for the events."
        )
    if any(ratio.suppressed for ratio in odds_ratios):
        caption += " Groups with under five events or non-events are not shown."
    header = ("Factor", "Contrast", "Crude odds ratio", "Adjusted odds ratio")
    return ReportTable("effects", caption, header, rows, text_column_count=2) if rows else None


def _format_odds_ratio(estimate: IntervalEstimate) -> str:
    is_near_one = estimate.value is not None and abs(estimate.value - 1) < 0.05
    return format_estimate(estimate, ".3f" if is_near_one else ".2f")


def build_points_table(equation: ModelEquation) -> ReportTable:
    """Build the lookup table from input values to the points of the score."""
    rows = [["intercept", "", "", f"{equation.intercept:.6f}"]]
    for effect in equation.effects:
        rows += _build_point_rows("effect", effect)
    for number, pair in enumerate(equation.pairs, start=1):
        rows.append([f"pair {number} weight", "", "", f"{pair.weight:.6f}"])
        rows += _build_point_rows(f"pair {number} left", pair.left)
        rows += _build_point_rows(f"pair {number} right", pair.right)
    header = ("Part", "Input", "Value", "Points")
    return ReportTable("model-points", "Points of the score.", header, rows, text_column_count=3)


def build_calibration_table(equation: ModelEquation) -> ReportTable:
    """Build the table of coefficients from score to log-odds, with one row per set of examinations."""
    examinations = equation.examinations
    empty_set_label = "none" if examinations else "everyone"
    rows = []
    for bitmask, coefficients in enumerate(equation.calibration):
        label = ", ".join(name for bit, name in enumerate(examinations) if bitmask >> bit & 1)
        rows.append([label or empty_set_label, *(f"{coefficient:.6f}" for coefficient in coefficients)])
    header = ("Examinations done" if examinations else "Applies to", "a", "b", *examinations)
    return ReportTable("model-calibration", "From score to log-odds.", header, rows)


def _build_point_rows(part_name: str, effect: InputEffect) -> list[list[str]]:
    entries = [*zip(map(_format_value, effect.values), effect.points, strict=True)]
    entries += [entry for entry in (("(blank)", effect.blank), ("(other)", effect.unlisted)) if entry[1]]
    return [[part_name, effect.name, value, f"{points:.6f}"] for value, points in entries]


def _sort_effects(equation: ModelEquation) -> list[InputEffect]:
    """Return the effects in descending order of standard deviation."""
    return sorted(equation.effects, key=lambda effect: -effect.spread)


def _label_value(effect: InputEffect, index: int) -> str:
    if effect.values == [0, 1]:
        return ("no (0)", "yes (1)")[index]
    return _format_value(effect.values[index])


def _format_value(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"
