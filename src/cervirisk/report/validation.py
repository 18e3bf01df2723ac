"""The report of a validation."""

from os import PathLike
from pathlib import Path

from cervirisk.model.card import ModelCard
from cervirisk.report.formatting import describe_outcome, format_risk
from cervirisk.report.page import Report
from cervirisk.report.parts import UNDEFINED_TEXT, ReportTable
from cervirisk.report.performance import SUMMARY_PARTS, build_performance_parts, encode_private_files
from cervirisk.report.tables import build_differences_table
from cervirisk.report.verdicts import build_validation_headline, build_validation_verdict
from cervirisk.studies.results import ValidationResult


def write_validation(
    result: ValidationResult, output_directory: str | PathLike[str], *, title: str | None = None
) -> Path:
    """Write a validation's report, results, predictions and any recalibrated model. Return the report's path.

    Examples
    --------
    >>> import cervirisk, tempfile
    >>> result = cervirisk.validate(cervirisk.read_cohort("example"), cervirisk.load_model())
    >>> with tempfile.TemporaryDirectory() as output_directory:
    ...     write_validation(result, output_directory).name
    'report.html'
    """
    files = encode_private_files(result)
    if result.recalibrated:
        files["model.onnx"] = result.recalibrated.content
    report = build_validation_report(result)
    return report.write_directory(output_directory, "validation.html", result.to_dict(), files, title=title)


def build_validation_report(result: ValidationResult) -> Report:
    """Build the parts and the verdict of a validation's report."""
    cohort = result.review.cohort
    origin = "the model's own cohort" if result.model else "this cohort"
    titles = [method.title for name, method in result.methods.items() if name != "recalibrated"]
    differences_caption = "The cross-validated gain from recalibrating."
    if len(titles) > 1:
        differences_caption = f"Each method less the first ({titles[0]}), on the same patients."
    parts = [
        *build_performance_parts(result, f"the event rate of {origin} ({format_risk(result.threshold)})"),
        build_differences_table(differences_caption, result.methods),
        _build_populations_table(result, result.model.card) if result.model else None,
    ]
    subject = f"{len(titles)} predictions of" if len(titles) > 1 else f"{titles[0]} as a predictor of"
    if result.model and len(titles) == 1:
        subject = "a risk model for"
    kind = "External validation" if result.model and not result.is_training_cohort else "Validation"
    return Report(
        f"{kind} of {subject} {describe_outcome(cohort)} in {result.review.size_description}",
        parts,
        SUMMARY_PARTS,
        result=result,
        cohort=cohort,
        simulated=cohort.simulated,
        has_probabilities=any(method.is_probability for method in result.methods.values()),
        headline=build_validation_headline(result),
        verdict=build_validation_verdict(result),
    )


def _build_populations_table(result: ValidationResult, card: ModelCard) -> ReportTable:
    rows = []
    for shift in sorted(result.shifts, key=lambda shift: -abs(shift.standardised or 0)):
        label = card.get_label(shift.name)
        rows.append(
            [
                f"{label}: {shift.level}" if shift.level else label,
                _format_number(shift.trained, ".4g"),
                _format_number(shift.here, ".4g"),
                _format_number(shift.standardised, "+z.2f"),
                f"{shift.missing_trained:.0%}",
                f"{shift.missing_here:.0%}",
            ]
        )
    caption = "The model's cohort (there) and this one (here), largest difference first."
    header = ("Input", "Mean there", "Mean here", "Standardised difference", "Gaps there", "Gaps here")
    return ReportTable("populations", caption, header, rows)


def _format_number(value: float | None, format_spec: str) -> str:
    return UNDEFINED_TEXT if value is None else format(value, format_spec)
