"""The section of the report on PCA-GA-MLP."""

from collections import Counter
from itertools import product, zip_longest

from cervirisk.papers.pca_ga_mlp import PAPER, claims
from cervirisk.papers.pca_ga_mlp.pipeline import SELECTORS
from cervirisk.papers.report.charts import draw_comparison_chart, draw_search_chart, draw_variants_chart
from cervirisk.papers.report.formatting import EMPTY_CELL, describe_target, format_column_name
from cervirisk.papers.report.section import PaperSection
from cervirisk.papers.report.tables import CountComparison, build_count_table
from cervirisk.papers.results import Reproduction
from cervirisk.report.canvas import truncate_label
from cervirisk.report.parts import ReportChart, ReportTable

DESCRIPTION = (
    "A genetic algorithm designs a two-layer network for each set of inputs. As published, only complete rows "
    "are used, positives are copied before 5-fold cross-validation, and the search is scored on the folds "
    "that are reported. The paper states 2 components; 20 are run as a second reading, beside the same claims."
)


def build_section(result: Reproduction) -> PaperSection:
    """Return the charts and tables of this paper."""
    return PaperSection(
        charts=[_draw_input_sets(result), draw_variants_chart(result, PAPER.name)],
        tables=[_build_count_table(result), _build_top_columns_table(result), _build_network_table(result)],
        grid_charts=[draw_search_chart(result, PAPER.name)],
    )


def _draw_input_sets(result: Reproduction) -> ReportChart:
    rows = [
        (
            f"{truncate_label(describe_target(target), 20)}: {selector.title}",
            result.get_comparisons(PAPER.name, f"{selector_name}-ga-mlp", target),
        )
        for target, (selector_name, selector) in product(result.binary_targets, SELECTORS.items())
    ]
    caption = "GA-MLP with each set of inputs (figures 3 to 6)."
    metrics = ("accuracy", "sensitivity", "specificity", "precision", "f1")
    return draw_comparison_chart("pca-ga-mlp-inputs", caption, rows, metrics)


def _build_count_table(result: Reproduction) -> ReportTable:
    headline_choices = result.get_choices(PAPER.name)["as_published"]
    counts = [
        CountComparison("Complete rows", claims.COMPLETE_ROW_COUNT, headline_choices["rows"]),
        CountComparison("Columns", claims.COLUMN_COUNT, headline_choices["columns"]),
    ]
    for label, variant_name in PAPER.headline_interpretations.items():
        variance = result.get_choices(PAPER.name, variant_name)["as_published"]["variance"]
        counts.append(CountComparison(f"Share of the variance in {label}", None, round(variance, 2)))
    return build_count_table(PAPER.name, counts, show_claims=result.is_public)


def _build_top_columns_table(result: Reproduction) -> ReportTable:
    header, rankings = ["Rank"], []
    for target in result.binary_targets:
        if result.is_public and target in claims.TOP_COLUMNS:
            header.append(f"{describe_target(target)}: theirs")
            rankings.append(claims.TOP_COLUMNS[target])
        header.append(f"{describe_target(target)}: ours")
        rankings.append(result.get_choices(PAPER.name, "top18-ga-mlp", target)["as_published"]["selected"])
    rows = [
        [str(rank), *(format_column_name(result, column) for column in columns)]
        for rank, columns in enumerate(zip_longest(*rankings, fillvalue=EMPTY_CELL), start=1)
    ]
    caption = "The best columns by forest importance (tables 2 and 3)."
    return ReportTable("pca-ga-mlp-columns", caption, header, rows, text_column_count=len(header))


def _build_network_table(result: Reproduction) -> ReportTable:
    rows = []
    for target in result.binary_targets:
        for variant_name, choices in result.papers[PAPER.name].choices[target].items():
            parameters = choices["as_published"]["parameters"]
            first_size, second_size = parameters["hidden_layer_sizes"]
            solver_counts = Counter(fold["parameters"]["solver"] for fold in choices["honest"])
            rows.append(
                [
                    f"{describe_target(target)}, {variant_name}",
                    f"{first_size} and {second_size} {parameters['activation']} units, {parameters['solver']}",
                    ", ".join(f"{solver} {count}" for solver, count in solver_counts.most_common()),
                    str(choices["as_published"]["genomes"]),
                ]
            )
    header = ("Search", "The network, as published", "Solvers of the honest folds", "Distinct genomes")
    return ReportTable("pca-ga-mlp-networks", "What each search chose.", header, rows, text_column_count=3)
