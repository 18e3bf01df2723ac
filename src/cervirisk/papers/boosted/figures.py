"""The section of the report on the boosted models."""

from collections.abc import Mapping
from itertools import product

from cervirisk.papers.boosted import PAPER, claims
from cervirisk.papers.boosted.pipeline import CLASSIFIERS
from cervirisk.papers.report.charts import draw_comparison_chart, draw_search_chart, draw_variants_chart
from cervirisk.papers.report.formatting import EMPTY_CELL, describe_target, format_column_name
from cervirisk.papers.report.section import PaperSection
from cervirisk.papers.results import MEAN_TARGET, Reproduction
from cervirisk.report.parts import ReportChart, ReportTable

DESCRIPTION = (
    "A genetic algorithm picks columns for a learner, which is then boosted. As published, positives are "
    "copied up to the paper's counts and the columns are picked before 7-fold cross-validation, so a row can "
    "be tested with its copy in training. One-versus-all and one-versus-one are the same model for two "
    "classes, and are compared on three."
)
_PUBLISHED_VARIANTS = ("svm-plain-all", "svm-gradient-selected", "mlp-plain-all", "mlp-gradient-selected")


def build_section(result: Reproduction) -> PaperSection:
    """Return the charts and tables of this paper."""
    return PaperSection(
        charts=[_draw_published_models(result), draw_variants_chart(result, PAPER.name)],
        tables=[_build_selection_table(result)],
        grid_charts=[draw_search_chart(result, PAPER.name)],
    )


def _draw_published_models(result: Reproduction) -> ReportChart:
    if any(mean.paper == PAPER.name for mean in result.means):
        target, scope = MEAN_TARGET, "as means over the four outcomes"
    else:
        target = result.main_target or ""
        scope = f"for {describe_target(target)}"
    titles = result.papers[PAPER.name].variants
    rows = [(titles[name], result.get_comparisons(PAPER.name, name, target)) for name in _PUBLISHED_VARIANTS]
    caption = f"The paper's four models, {scope} (figures 3 to 6)."
    metrics = ("accuracy", "sensitivity", "specificity", "precision")
    return draw_comparison_chart("boosted-models", caption, rows, metrics)


def _build_selection_table(result: Reproduction) -> ReportTable:
    rows = []
    for target, learner in product(result.binary_targets, CLASSIFIERS):
        choices = result.get_choices(PAPER.name, f"{learner}-gradient-selected", target)
        selected_columns = choices["as_published"]["selected"]
        positive_count = choices["as_published"]["balanced"][1]
        honest_counts = [len(fold["selected"]) for fold in choices["honest"]]
        claimed_columns = _format_claim(result, claims.SELECTED_COLUMN_COUNTS, target)
        claimed_positives = _format_claim(result, claims.OVERSAMPLED_POSITIVE_COUNTS, target)
        rows.append(
            [
                f"{describe_target(target)}, {learner.upper()}",
                ", ".join(format_column_name(result, column) for column in selected_columns),
                f"{claimed_columns} / {len(selected_columns)} / {min(honest_counts)} to {max(honest_counts)}",
                f"{claimed_positives} / {positive_count}",
            ]
        )
    header = (
        "Search",
        "Our columns, as published",
        "Columns: theirs / ours / honest",
        "Positives: theirs / ours",
    )
    caption = "The selected columns. The paper gives only their number."
    return ReportTable("boosted-columns", caption, header, rows, text_column_count=2)


def _format_claim(result: Reproduction, counts_by_target: Mapping[str, int], target: str) -> str:
    return str(counts_by_target.get(target, EMPTY_CELL)) if result.is_public else EMPTY_CELL
