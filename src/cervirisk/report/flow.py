"""The participant flow chart: from the table's rows to those analysed, by outcome."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from cervirisk.checks import Review
from cervirisk.cohort.design import ExitCause
from cervirisk.cohort.suppression import MIN_PATIENT_COUNT
from cervirisk.report.canvas import COLOURS, GREY, define_chart

_BOX_STYLE: dict[str, Any] = {"boxstyle": "round,pad=0.55", "facecolor": "#eef6f6", "edgecolor": COLOURS[0]}
_ARROW_STYLE: dict[str, Any] = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 0}


def _list_exclusions(review: Review) -> list[tuple[str, int]]:
    cohort = review.cohort
    reason = "No outcome; used only to weight the others" if cohort.verification_covariates else "No outcome"
    unscored_count = sum(finding.row_count for finding in review.findings if finding.code == "no-risk")
    exclusions = [(reason, len(cohort.rows_without_outcome)), ("No predicted risk", unscored_count)]
    return [(reason, count) for reason, count in exclusions if count]


def _list_outcomes(review: Review) -> list[tuple[str, int]]:
    observations, follow_up = review.observations, review.cohort.follow_up
    if follow_up is None:
        return [("With the outcome", observations.event_count), ("Without it", observations.non_event_count)]
    follow_up = (
        follow_up.select_rows(observations.design_indices)
        if observations.design_indices is not None
        else follow_up
    )
    exits = [
        ("Competing event", int(follow_up.has_exit(ExitCause.COMPETING).sum())),
        ("Censored earlier", int(follow_up.is_censored.sum())),
    ]
    outcomes = [*exits, ("Event-free", observations.non_event_count - sum(count for _, count in exits))]
    if any(0 < count < MIN_PATIENT_COUNT for _, count in outcomes):
        outcomes = [("No event seen", observations.non_event_count)]
    return [
        ("Event by the horizon", observations.event_count),
        *(outcome for outcome in outcomes if outcome[1]),
    ]


@define_chart("participant-flow", "The flow of participants. Counts are unweighted.")
def draw_participant_flow(review: Review) -> Figure:
    exclusions, outcomes = _list_exclusions(review), _list_outcomes(review)
    figure = Figure(figsize=(9, 2.7))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()

    def draw_box(x: float, y: float, lines: Sequence[str], alignment: str = "center") -> None:
        axes.text(x, y, "\n".join(lines), ha=alignment, va="center", bbox=_BOX_STYLE, zorder=4)

    def draw_arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate("", end, start, arrowprops=_ARROW_STYLE)

    total_count = review.observations.row_count + sum(count for _, count in exclusions)
    draw_box(0.5, 0.92, [f"In the table: {total_count:,}"])
    draw_arrow((0.5, 0.88), (0.5, 0.525))
    draw_arrow((0.5, 0.71), (0.592, 0.71))
    draw_box(0.6, 0.71, [f"{reason}: {count:,}" for reason, count in exclusions] or ["None left out"], "left")
    draw_box(0.5, 0.47, [f"Analysed: {review.size_description}"])
    positions = [0.5 + 0.22 * (index - (len(outcomes) - 1) / 2) for index in range(len(outcomes))]
    axes.plot([0.5, 0.5, positions[0], positions[-1]], [0.45, 0.32, 0.32, 0.32], color=GREY, linewidth=1)
    for x, (label, count) in zip(positions, outcomes, strict=True):
        draw_arrow((x, 0.32), (x, 0.2))
        draw_box(x, 0.12, [label, f"{count:,}"])
    return figure
