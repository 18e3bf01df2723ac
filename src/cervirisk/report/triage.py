"""The report of a comparison of referral rules."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cervirisk.cohort.suppression import SUPPRESSED_TEXT
from cervirisk.errors import format_count, format_names, quote_text
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.report.canvas import COLOURS, GREY, create_panel, define_chart, truncate_label
from cervirisk.report.caveats import list_cohort_caveats
from cervirisk.report.flow import draw_participant_flow
from cervirisk.report.formatting import describe_outcome, format_estimate, get_risk_format
from cervirisk.report.page import Report, encode_csv
from cervirisk.report.parts import ReportTable
from cervirisk.report.tables import (
    SUPPRESSION_NOTE,
    build_findings_table,
    format_referral_metrics,
    get_metric_titles,
)
from cervirisk.report.verdicts import VerdictItem
from cervirisk.studies.results import build_metrics_frame
from cervirisk.studies.triage import StrategyResult, TriageResult

_TABLE_METRICS = ("sensitivity", "specificity", "referred", "referrals_per_case", "risk_if_negative")
_MARKERS = "osD^"


def write_triage(
    result: TriageResult, output_directory: str | PathLike[str], *, title: str | None = None
) -> Path:
    """Write the report and results of `triage`. Return the report's path.

    Examples
    --------
    >>> import cervirisk, tempfile
    >>> result = cervirisk.triage(cervirisk.read_cohort("example"), {"older": "age >= 30"})
    >>> with tempfile.TemporaryDirectory() as output_directory:
    ...     write_triage(result, output_directory).name
    'report.html'
    """
    files = {}
    if any(strategy.is_suppressed for strategy in result.strategies.values()):
        metrics = {name: strategy.unsuppressed_metrics for name, strategy in result.strategies.items()}
        files["unsuppressed.csv"] = encode_csv(build_metrics_frame("strategy", metrics))
    report = build_triage_report(result)
    return report.write_directory(output_directory, "triage.html", result.to_dict(), files, title=title)


def build_triage_report(result: TriageResult) -> Report:
    """Build the parts and the verdict of a triage report."""
    review, cohort = result.review, result.review.cohort
    rules = [[name, strategy.condition] for name, strategy in result.strategies.items()]
    parts = [
        ReportTable("rules", "Whom each rule refers.", ("Rule", "Condition"), rules, text_column_count=2),
        build_strategies_table(result),
        *_build_comparison_tables(result.strategies),
        draw_strategies(result.strategies),
        draw_participant_flow(review),
        build_findings_table(review),
    ]
    return Report(
        f"Accuracy of referral rules for {describe_outcome(cohort)} in {review.size_description}",
        parts,
        ("strategies", "differences", "cases-against-referrals"),
        result=result,
        cohort=cohort,
        simulated=cohort.simulated,
        headline=build_triage_headline(result),
        verdict=build_triage_verdict(result),
    )


def build_strategies_table(result: TriageResult, *, is_private: bool = False) -> ReportTable:
    """Build the table with one row per rule. `is_private` suppresses nothing, and is for the analyst's terminal."""
    rows = []
    for name, strategy in result.strategies.items():
        metrics = strategy.unsuppressed_metrics if is_private else strategy.metrics
        is_suppressed = strategy.is_suppressed and not is_private
        rows.append([name, *format_referral_metrics(metrics, _TABLE_METRICS, is_suppressed=is_suppressed)])
    header = ("Rule", *get_metric_titles(_TABLE_METRICS))
    return ReportTable("strategies", "What each rule finds and costs, with 95% intervals.", header, rows)


def _build_comparison_tables(strategies: Mapping[str, StrategyResult]) -> list[ReportTable]:
    reference_name, *names = strategies
    difference_rows, ratio_rows = [], []
    for name in names:
        strategy = strategies[name]
        is_suppressed = strategy.is_suppressed or strategies[reference_name].is_suppressed
        cells = format_referral_metrics(
            strategy.difference, _TABLE_METRICS, is_suppressed=is_suppressed, sign="+"
        )
        difference_rows.append([name, *cells])
        ratios = [
            SUPPRESSED_TEXT if cell == SUPPRESSED_TEXT else format_estimate(strategy.ratio[metric])
            for metric, cell in zip(_TABLE_METRICS, cells, strict=True)
        ]
        ratio_rows.append([name, *ratios])
    header, reference = ("Rule", *get_metric_titles(_TABLE_METRICS)), quote_text(reference_name)
    tables = [
        ReportTable(
            "differences",
            f"Each rule less {reference}, on the same patients. Shares differ in percentage points.",
            header,
            difference_rows,
        ),
        ReportTable("ratios", f"Each rule divided by {reference}, on the same patients.", header, ratio_rows),
    ]
    return tables if names else []


def _get_error_bar(estimate: IntervalEstimate) -> np.ndarray:
    return np.diff(np.array([[estimate.low], [estimate.value], [estimate.high]], dtype=float), axis=0)


@define_chart(
    "cases-against-referrals",
    "Cases found against patients referred, with 95% intervals. The closer to the top left, the better; "
    "the dashed line is referral at random.",
)
def draw_strategies(strategies: Mapping[str, StrategyResult]) -> Figure:
    figure, axes = create_panel("Patients referred", "Cases found (sensitivity)")
    figure.set_size_inches(9, max(4.2, 0.19 * len(strategies)))
    axes.set_position((0.08, 0.12, 0.6, 0.85))
    handles, labels = [], []
    for index, (name, strategy) in enumerate(strategies.items()):
        referred, found = strategy.metrics["referred"], strategy.metrics["sensitivity"]
        if referred.value is not None and found.value is not None:
            cycle, colour_index = divmod(index, len(COLOURS))
            errors = _get_error_bar(found), _get_error_bar(referred)
            error_bars = axes.errorbar(
                referred.value,
                found.value,
                *errors,
                linestyle="none",
                elinewidth=1,
                color=COLOURS[colour_index],
                marker=_MARKERS[(cycle + index) % len(_MARKERS)],
            )
            handles.append(error_bars[0])
            labels.append(truncate_label(name, 36))
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure


def build_triage_headline(result: TriageResult) -> str:
    """State the size of the problem in one sentence."""
    risk = format_estimate(
        result.review.observed_risk, get_risk_format(result.review.observations.observed_risk)
    )
    return f"Before triage, the risk of {describe_outcome(result.review.cohort)} is {risk}."


def build_triage_verdict(result: TriageResult) -> list[VerdictItem]:
    """Summarize each rule against the first, and state the assumptions."""
    reference_name = next(iter(result.strategies))
    items = [
        VerdictItem(name, _describe_strategy(strategy, reference_name))
        for name, strategy in result.strategies.items()
    ]
    items += [VerdictItem(caveat.title, caveat.text) for caveat in list_cohort_caveats(result.review)]
    if names := [name for name, strategy in result.strategies.items() if strategy.is_suppressed]:
        items.append(
            VerdictItem(
                "Small groups",
                f"The report withholds the figures of {format_names(names)}. {SUPPRESSION_NOTE}",
            )
        )
    size = f"{result.review.observations.event_count:,} events among {result.review.size_description}"
    answer = (
        f"These figures rest on {size}; brackets are 95% intervals. "
        "A rule chosen on these data may do less well on others."
    )
    return [*items, VerdictItem("How sure we are", answer)]


def _describe_strategy(strategy: StrategyResult, reference_name: str) -> str:
    metrics, sentences = strategy.metrics, []
    if strategy.is_suppressed:
        sentences.append("Its figures are in unsuppressed.csv.")
    else:
        sentences.append(
            f"It refers {metrics['referred'].value:.1%} of patients, and finds "
            f"{format_estimate(metrics['sensitivity'], '.1%')} of the cases."
        )
    if strategy.difference and strategy.difference["sensitivity"].value is not None:
        found = _describe_difference(strategy.difference["sensitivity"], "cases found")
        referred = _describe_difference(strategy.difference["referred"], "referrals")
        sentences.append(f"Against {quote_text(reference_name)}: {found}, and {referred}.")
    if strategy.undecided_count:
        sentences.append(
            f"It lacks a value in {format_count(strategy.undecided_count, 'row')}, counted as not referred. "
            "To refer them, add OR COLUMN IS NULL."
        )
    return " ".join(sentences)


def _describe_difference(difference: IntervalEstimate, noun: str) -> str:
    if (difference.low or 0) > 0:
        return f"more {noun}"
    return f"fewer {noun}" if (difference.high or 0) < 0 else f"no clear difference in {noun}"
