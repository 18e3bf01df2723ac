"""The report of a study."""

from os import PathLike
from pathlib import Path

from cervirisk.cohort.duplicates import are_duplicates_coincidental
from cervirisk.learners.risk_model.shrinkage import LARGE_COHORT_ROWS
from cervirisk.report import effects
from cervirisk.report.charts import draw_stability_bands
from cervirisk.report.formatting import describe_outcome, format_estimate, format_risk, has_skip_logic
from cervirisk.report.page import Report
from cervirisk.report.parts import ReportTable
from cervirisk.report.performance import SUMMARY_PARTS, build_performance_parts, encode_private_files
from cervirisk.report.tables import build_differences_table
from cervirisk.report.verdicts import build_headline, build_study_verdict
from cervirisk.studies.results import RECOMMENDED_NAME, StudyResult
from cervirisk.vocabulary.outcomes import is_cervical_outcome
from cervirisk.vocabulary.questionnaire import ITEMS


def write_study(
    result: StudyResult, output_directory: str | PathLike[str], *, title: str | None = None
) -> Path:
    """Write a study's report, results, out-of-fold predictions and models. Return the report's path.

    Examples
    --------
    >>> import cervirisk, tempfile
    >>> result = cervirisk.study(cervirisk.read_cohort("example"), repeats=1, refits=0, jobs=1)
    >>> with tempfile.TemporaryDirectory() as output_directory:
    ...     write_study(result, output_directory).name
    'report.html'
    """
    files = encode_private_files(result)
    for method_name, model in result.models.items():
        files[get_model_filename(method_name)] = model.content
    return build_study_report(result).write_directory(
        output_directory, "study.html", result.to_dict(), files, title=title
    )


def build_study_report(result: StudyResult) -> Report:
    """Build the parts and the verdict of a study's report."""
    cohort, card = result.review.cohort, result.model.card
    event_rate = cohort.observations.observed_risk
    differences_caption = "Each method less the recommended model, paired by patient and fold."
    parts = [
        *build_performance_parts(
            result, f"the event rate of each training fold (about {format_risk(event_rate)})"
        ),
        build_differences_table(differences_caption, result.methods),
        _build_single_tests_table(result),
        effects.draw_effects(result.equation, card),
        effects.build_odds_ratios_table(result.odds_ratios, card),
        effects.build_points_table(result.equation),
        effects.build_calibration_table(result.equation),
        draw_stability_bands(result.stability.bands) if result.stability else None,
    ]
    items = [item for name in cohort.inputs if (item := card.get_item(name))]
    validation = "internal-external" if result.design.split_by else "internal"
    return Report(
        f"Development and {validation} validation of a risk model for {describe_outcome(cohort)} "
        f"in {result.review.size_description}",
        parts,
        SUMMARY_PARTS,
        simulated=cohort.simulated,
        has_probabilities=True,
        has_items=bool(items),
        has_iud=any(item.name.startswith("iud") for item in items),
        has_skip_logic=has_skip_logic(cohort),
        has_directions=any(result.design.directions.values())
        or (is_cervical_outcome(cohort.target) and any(item.direction for item in items)),
        result=result,
        cohort=cohort,
        are_duplicates_coincidental=are_duplicates_coincidental(cohort.table),
        has_cervical_outcome=is_cervical_outcome(cohort.target),
        is_large_cohort=cohort.observations.row_count > LARGE_COHORT_ROWS,
        headline=build_headline(result.methods[RECOMMENDED_NAME].metrics),
        verdict=build_study_verdict(result),
    )


def get_model_filename(method_name: str) -> str:
    """Return the name of a method's model file in the output directory."""
    return "model.onnx" if method_name == RECOMMENDED_NAME else f"model-{method_name}.onnx"


def _build_single_tests_table(result: StudyResult) -> ReportTable | None:
    rows = [
        [
            ITEMS[name].label,
            format_estimate(metrics["auroc"], ".3f"),
            format_estimate(metrics["gain"], "+.3f"),
        ]
        for name, metrics in result.single_tests.items()
    ]
    caption = "Each examination alone, among those who had it."
    header = ("Examination", "AUROC alone", "What the model adds")
    return ReportTable("single-tests", caption, header, rows) if rows else None
