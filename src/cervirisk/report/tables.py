"""The performance tables that study and validation reports share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cervirisk.checks import Review
from cervirisk.cohort.suppression import SUPPRESSED_TEXT
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.report.formatting import format_estimate
from cervirisk.report.parts import UNDEFINED_TEXT, ReportTable
from cervirisk.studies.referrals import UNDEFINED_ESTIMATE
from cervirisk.studies.results import MethodResult
from cervirisk.studies.subgroups import Subgroup


class _MetricColumn(NamedTuple):
    title: str
    format_spec: str


_METRIC_COLUMNS = {
    "auroc": _MetricColumn("AUROC", ".3f"),
    "auprc": _MetricColumn("AUPRC", ".3f"),
    "top_fifth": _MetricColumn("Cases in the top fifth", ".0%"),
    "brier": _MetricColumn("Brier score", ".4f"),
    "brier_skill": _MetricColumn("Brier skill", ".3f"),
    "calibration_slope": _MetricColumn("Calibration slope", ".2f"),
    "calibration_intercept": _MetricColumn("Calibration intercept", ".2f"),
    "mean_risk": _MetricColumn("Mean risk", ".1%"),
    "referred": _MetricColumn("Referred", ".0%"),
    "sensitivity": _MetricColumn("Sensitivity", ".0%"),
    "specificity": _MetricColumn("Specificity", ".0%"),
    "ppv": _MetricColumn("Positive predictive value", ".1%"),
    "npv": _MetricColumn("Negative predictive value", ".1%"),
    "net_benefit": _MetricColumn("Net benefit", ".3f"),
    "referrals_per_case": _MetricColumn("Referrals for each case", ".2f"),
    "risk_if_negative": _MetricColumn("Risk if not referred", ".2%"),
}
SUPPRESSION_NOTE = (
    "Figures are not shown if they would describe a small group: those referred, the others, or those whom "
    "an earlier row treats differently. They are in unsuppressed.csv, which is not for sharing."
)
_CUTOFF_METRICS = (
    "referred",
    "sensitivity",
    "specificity",
    "referrals_per_case",
    "risk_if_negative",
    "net_benefit",
)
OVERALL_METRICS = ("auroc", "auprc", "brier", "brier_skill", "calibration_slope", "calibration_intercept")
THRESHOLD_METRICS = ("sensitivity", "specificity", "ppv", "npv", "net_benefit")
_SUBGROUP_METRICS = ("auroc", "calibration_slope", "calibration_intercept", "sensitivity")
_REFERRAL_PERCENTAGES = (5, 10, 20, 30, 40, 50, 75, 100)


def build_metrics_table(
    name: str, caption: str, methods: Mapping[str, MethodResult], metric_names: Sequence[str]
) -> ReportTable:
    """Build a table with one row per method and one column per metric."""
    rows = [[method.title, *_format_metrics(method.metrics, metric_names)] for method in methods.values()]
    return ReportTable(name, caption, ("Method", *get_metric_titles(metric_names)), rows)


def build_differences_table(caption: str, methods: Mapping[str, MethodResult]) -> ReportTable | None:
    """Build the table of paired differences, or return None if no method has any."""
    compared_methods = [method for method in methods.values() if method.difference]
    if not compared_methods:
        return None
    metric_names = [
        name
        for name in compared_methods[0].difference
        if any(
            method.difference.get(name, UNDEFINED_ESTIMATE).value is not None for method in compared_methods
        )
    ]
    rows = [
        [
            method.title,
            *_format_metrics(
                defaultdict(lambda: UNDEFINED_ESTIMATE, method.difference), metric_names, sign="+"
            ),
        ]
        for method in compared_methods
    ]
    return ReportTable("differences", caption, ("Method", *get_metric_titles(metric_names)), rows)


def build_thresholds_table(
    methods: Mapping[str, MethodResult], *, is_brief: bool = False
) -> ReportTable | None:
    """Build the table of the figures at the requested thresholds. `is_brief` fits a terminal."""
    metric_names = _CUTOFF_METRICS[:3] if is_brief else _CUTOFF_METRICS
    rows = []
    for threshold in sorted({threshold for method in methods.values() for threshold in method.thresholds}):
        for method in methods.values():
            if result := method.thresholds.get(threshold):
                cells = format_referral_metrics(
                    result.metrics, metric_names, is_suppressed=result.is_suppressed
                )
                cells = [cell.partition(" (")[0] for cell in cells] if is_brief else cells
                rows.append([method.title, f"{100 * threshold:.6g}%", *cells])
    caption = "Referring those at or above each chosen risk."
    if any(SUPPRESSED_TEXT in row for row in rows):
        caption += f" {SUPPRESSION_NOTE}"
    header = ("Method", "Threshold", *get_metric_titles(metric_names))
    return ReportTable("cut-offs", caption, header, rows) if rows else None


def format_referral_metrics(
    metrics: Mapping[str, IntervalEstimate],
    metric_names: Sequence[str],
    *,
    is_suppressed: bool,
    sign: str = "",
) -> list[str]:
    """Format `metrics`, with one decimal in percentages. If `is_suppressed`, an undefined one is not shown."""
    cells = [
        format_estimate(metrics[name], sign + _METRIC_COLUMNS[name].format_spec.replace(".0%", ".1%"))
        for name in metric_names
    ]
    return [SUPPRESSED_TEXT if is_suppressed and cell == UNDEFINED_TEXT else cell for cell in cells]


def build_referral_table(method: MethodResult, event_rate: float) -> ReportTable:
    """Build the table of the cases detected when a fixed percentage of patients is referred."""
    rows = []
    for percentage in _REFERRAL_PERCENTAGES:
        recall = method.curves.cumulative_gain[percentage]
        referrals_per_case = f"{percentage / 100 / (recall * event_rate):.1f}" if recall else UNDEFINED_TEXT
        rows.append([f"{percentage}%", f"{recall:.0%}", referrals_per_case])
    header = ("Refer the top", "and find this share of cases", "Referrals for each case found")
    return ReportTable("referral", "What a limited number of slots would find.", header, rows)


def build_subgroups_table(subgroups: Sequence[Subgroup]) -> ReportTable | None:
    """Build the table of performance by subgroup, or return None if there is no subgroup."""
    rows = [
        [
            f"{subgroup.column}: {subgroup.level}",
            f"{subgroup.rows:,}",
            f"{subgroup.positives:,}",
            *_format_metrics(subgroup.metrics, _SUBGROUP_METRICS),
        ]
        for subgroup in subgroups
    ]
    header = ("Subgroup", "Patients", "Events", *get_metric_titles(_SUBGROUP_METRICS))
    caption = (
        "Performance by subgroup. A group with under five events or non-events is pooled with the next "
        "smallest, so that nobody's outcome can be worked out."
    )
    return ReportTable("subgroups", caption, header, rows) if rows else None


def build_findings_table(review: Review) -> ReportTable | None:
    """Build the table of the checks' findings, or return None if there is no finding."""
    rows = [[finding.severity, finding.code, finding.message, finding.remedy] for finding in review.findings]
    header = ("Severity", "Code", "Finding", "What to do")
    return (
        ReportTable("findings", "What the checks found.", header, rows, text_column_count=4) if rows else None
    )


def get_metric_titles(metric_names: Sequence[str]) -> list[str]:
    """Return the column title of each metric."""
    return [_METRIC_COLUMNS[name].title for name in metric_names]


def _format_metrics(
    metrics: Mapping[str, IntervalEstimate], metric_names: Sequence[str], *, sign: str = ""
) -> list[str]:
    return [format_estimate(metrics[name], sign + _METRIC_COLUMNS[name].format_spec) for name in metric_names]
