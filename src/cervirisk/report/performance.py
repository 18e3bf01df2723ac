"""The charts and tables that study and validation reports share."""

from cervirisk.report import charts, tables
from cervirisk.report.characteristics import build_characteristics_table
from cervirisk.report.flow import draw_participant_flow
from cervirisk.report.page import encode_csv
from cervirisk.report.parts import ReportPart
from cervirisk.report.tripod import build_tripod_checklist
from cervirisk.studies.results import StudyResult, ValidationResult, build_metrics_frame
from cervirisk.studies.scores import DISCRIMINATION_METRICS

SUMMARY_PARTS = ("performance", "cut-offs", "roc", "calibration")


def build_performance_parts(
    result: StudyResult | ValidationResult, threshold_description: str
) -> list[ReportPart | None]:
    """Build the parts of performance.html, and the TRIPOD+AI checklist."""
    observations, methods = result.review.observations, result.methods
    primary_method, event_rate = result.primary_method, observations.observed_risk
    if isinstance(result, StudyResult) or (result.model and not result.is_training_cohort):
        performance_caption = "Performance on patients not used in fitting."
    elif result.is_training_cohort:
        performance_caption = "Performance on what seem to be the model's own training patients."
    else:
        performance_caption = "Performance of the given predictions."
    probabilities = {name: method for name, method in methods.items() if method.is_probability}
    overall_metrics = tables.OVERALL_METRICS if probabilities else DISCRIMINATION_METRICS
    parts: list[ReportPart | None] = [
        draw_participant_flow(result.review),
        build_characteristics_table(result.review.cohort) if result.review.cohort.inputs else None,
        tables.build_findings_table(result.review),
        tables.build_metrics_table("performance", performance_caption, methods, overall_metrics),
        tables.build_thresholds_table(methods),
        tables.build_referral_table(primary_method, event_rate),
        tables.build_subgroups_table(result.subgroups),
        build_tripod_checklist(result),
        charts.draw_roc_curves(methods),
        charts.draw_precision_recall_curves(methods, event_rate),
        charts.draw_cumulative_gain_curves(methods),
    ]
    if probabilities:
        threshold_caption = f"Referring those at or above {threshold_description}."
        parts += [
            tables.build_metrics_table(
                "threshold", threshold_caption, probabilities, tables.THRESHOLD_METRICS
            ),
            charts.draw_calibration_curves(methods, result.calibration_curve),
            charts.draw_decision_curves(methods, event_rate),
        ]
    if primary_method.is_probability:
        parts.append(charts.draw_risk_histograms(primary_method.risk, observations))
    return parts


def encode_private_files(result: StudyResult | ValidationResult) -> dict[str, bytes]:
    """Return the predictions and, if any threshold's figures are suppressed, those figures."""
    files = {"predictions.csv": encode_csv(result.predictions)}
    referrals = {
        f"{name} at {threshold:g}": referral
        for name, method in result.methods.items()
        for threshold, referral in method.thresholds.items()
    }
    if any(referral.is_suppressed for referral in referrals.values()):
        metrics = {label: referral.unsuppressed_metrics for label, referral in referrals.items()}
        files["unsuppressed.csv"] = encode_csv(build_metrics_frame("strategy", metrics))
    return files
