"""The section of the report on CCPM."""

from itertools import zip_longest
from typing import cast

import numpy as np
from matplotlib.figure import Figure

from cervirisk.papers.ccpm import PAPER, claims
from cervirisk.papers.ccpm.details import CcpmDetails
from cervirisk.papers.report.charts import draw_variants_chart
from cervirisk.papers.report.formatting import (
    EMPTY_CELL,
    SELECTION_COUNT_HEADER,
    format_column_name,
    format_selection_count,
)
from cervirisk.papers.report.section import PaperSection
from cervirisk.papers.report.tables import CountComparison, build_count_table
from cervirisk.papers.results import Reproduction
from cervirisk.report.canvas import GREY, create_panel, define_chart
from cervirisk.report.parts import ReportTable

DESCRIPTION = (
    "Chi-square picks ten columns, outliers are removed, the classes are balanced, and a forest is grown. "
    "As published, the other tests are among the inputs, and those steps come before ten random 70/30 "
    "splits, so the test rows include synthetic ones and lack the outliers."
)
_CHI_SQUARE_NOTE = (
    "The paper's scores appear only when the other three tests are inputs, and its top three are theirs, "
    "although it names risk factors."
)
_PRECISION_NOTE = (
    "Our precision and F1 are for the positive class, and the paper's precision is a mean over both classes, "
    "weighted by their sizes: its headline's 97.0% for the biopsy is 96.2% for the positive class."
)
_SELECTION_NOTE = (
    "The paper keeps the biopsy's ten columns for every outcome. They include the other three tests, so we "
    "select again for each."
)
_OUTLIER_FILTER_TITLES = {"dbscan": "DBSCAN", "knee": "DBSCAN at our knee", "iforest": "isolation forest"}


def build_section(result: Reproduction) -> PaperSection:
    """Return the charts, tables and notes of this paper."""
    details = cast(CcpmDetails, result.papers[PAPER.name].details)
    target_notes = {
        target: _PRECISION_NOTE if target == "biopsy" else f"{_PRECISION_NOTE} {_SELECTION_NOTE}"
        for target in result.targets
    }
    return PaperSection(
        charts=[draw_variants_chart(result, PAPER.name)],
        tables=[_build_count_table(result, details), _build_chi_square_table(result)],
        note=_CHI_SQUARE_NOTE if result.is_public_biopsy else None,
        grid_charts=[_draw_k_distances(details)],
        target_notes=target_notes if result.is_public else {},
    )


def _build_count_table(result: Reproduction, details: CcpmDetails) -> ReportTable:
    counts = [CountComparison("The knee of the k-distance curve", claims.DBSCAN_EPS, details["knee"])]
    for name, title in _OUTLIER_FILTER_TITLES.items():
        choices = result.get_choices(PAPER.name, f"{name}-smote-forest")["as_published"]
        counts += [
            CountComparison(f"Rows removed by {title}", claims.OUTLIER_COUNTS.get(name), choices["outliers"]),
            CountComparison(
                f"Positives among them, of {result.positives:,}", None, choices["outlying_positives"]
            ),
        ]
    for title, (negative_count, positive_count) in details["balanced"].items():
        for label, count in (("Positives", positive_count), ("Negatives", negative_count)):
            counts.append(
                CountComparison(f"{label} after {title} on all the rows", claims.BALANCED_CLASS_SIZE, count)
            )
    return build_count_table(PAPER.name, counts, show_claims=result.is_public_biopsy)


def _build_chi_square_table(result: Reproduction) -> ReportTable:
    choices = result.get_choices(PAPER.name)
    selected_columns = choices["as_published"]["selected"]
    scores = choices["as_published"]["scores"]
    claimed_columns = list(claims.CHI_SQUARE_SCORES) if result.is_public_biopsy else []
    rows = [
        [
            format_column_name(result, claimed_column) if claimed_column else EMPTY_CELL,
            format_column_name(result, column),
            str(claims.CHI_SQUARE_SCORES[claimed_column]) if claimed_column else EMPTY_CELL,
            f"{scores[column]:.7g}",
            format_selection_count(choices, column),
        ]
        for column, claimed_column in zip_longest(selected_columns, claimed_columns[: len(selected_columns)])
    ]
    header = ("The paper's column", "Ours", "The paper's score", "Our score", SELECTION_COUNT_HEADER)
    caption = "The best columns by chi-square, in order (table 4)."
    return ReportTable("ccpm-columns", caption, header, rows, text_column_count=2)


@define_chart(
    "ccpm-k-distances", "Mean distance to the 5 nearest rows, sorted, and the curve's knee (figure 2)."
)
def _draw_k_distances(details: CcpmDetails) -> Figure:
    figure, axes = create_panel("Rows, in order of distance", "Distance", percent_axes="x")
    distances, knee = details["k_distances"], details["knee"]
    axes.plot(np.linspace(0, 1, len(distances)), distances)
    axes.axhline(knee, color=GREY, linestyle="--", linewidth=1, label=f"Knee: {knee:.3g}")
    axes.legend(loc="upper left")
    return figure
