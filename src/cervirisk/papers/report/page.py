"""Assembling and writing the report of `reproduce`."""

from os import PathLike
from pathlib import Path

from cervirisk.papers.catalogue import load_figures_module
from cervirisk.papers.report.charts import draw_ladder_chart
from cervirisk.papers.report.formatting import describe_target
from cervirisk.papers.report.section import PaperSection
from cervirisk.papers.report.tables import build_headline_table, build_ladder_table, build_target_table
from cervirisk.papers.results import Reproduction
from cervirisk.report.page import Report
from cervirisk.report.parts import ReportPart


def write_reproduction(
    result: Reproduction, output_directory: str | PathLike[str], *, title: str | None = None
) -> Path:
    """Write the report and results of `reproduce`, but no model, and return the path of the report.

    Examples
    --------
    >>> import tempfile
    >>> from cervirisk.papers.reproduce import reproduce
    >>> settings = {"n_estimators": 5}
    >>> result = reproduce("cervdetect", cohort="example:600", targets="biopsy", settings=settings, jobs=1)
    >>> with tempfile.TemporaryDirectory() as output_directory:
    ...     write_reproduction(result, output_directory).name
    'report.html'
    """
    report = build_reproduction_report(result)
    return report.write_directory(output_directory, "reproduction.html", result.to_dict(), {}, title=title)


def build_reproduction_report(result: Reproduction) -> Report:
    """Build the charts and tables of each paper."""
    parts: list[ReportPart | None] = [build_headline_table(result)]
    descriptions, sections = {}, {}
    for name, paper_result in result.papers.items():
        figures_module = load_figures_module(name)
        parts += [build_target_table(result, name, target) for target in paper_result.choices]
        section = PaperSection()
        if result.main_target:
            section = figures_module.build_section(result)
            parts += [draw_ladder_chart(result, name), build_ladder_table(result, name)]
            parts += [*section.charts, *section.tables, *section.grid_charts]
        descriptions[name] = figures_module.DESCRIPTION
        sections[name] = section
    return Report(
        "Published methods, reproduced",
        parts,
        ["headlines", *(f"{name}-ladder" for name in result.papers)],
        simulated=result.simulated,
        template_package="cervirisk.papers",
        result=result,
        descriptions=descriptions,
        sections=sections,
        describe_target=describe_target,
    )
