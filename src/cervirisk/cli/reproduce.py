"""The `reproduce` command."""

from typing import Annotated

import typer

import cervirisk
from cervirisk.cli.options import (
    CHECKPOINT_DIRECTORY,
    CohortOptions,
    ExecutionOptions,
    GroupOption,
    OutputDirectoryOption,
    SeedOption,
    get_keywords,
    validate_output_directory,
)


def reproduce_papers(
    papers: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PAPER]...", help="ccpm, cervdetect, boosted or pca-ga-mlp. By default, all."
        ),
    ] = None,
    *,
    output_directory: OutputDirectoryOption,
    targets: Annotated[
        str,
        typer.Option("--targets", "--target", metavar="A,B", help="Outcomes. By default, the four tests."),
    ] = "",
    source: Annotated[
        str,
        typer.Option("--cohort", metavar="COHORT", help="A table or example, instead of the public cohort."),
    ] = "uci",
    cohort_options: CohortOptions,
    group: GroupOption = None,
    seed: SeedOption = 0,
    execution_options: ExecutionOptions,
) -> None:
    """Compare four papers' claims with our figures, by their protocols and by honest validation."""
    from cervirisk.cli import terminal
    from cervirisk.execution.checkpoints import delete_checkpoints
    from cervirisk.papers.report import build_headline_table

    validate_output_directory(output_directory, source)
    with terminal.track_progress("Reproducing") as progress:
        result = cervirisk.reproduce(
            papers or (),
            cohort=source,
            targets=targets,
            group=group,
            seed=seed,
            resume=output_directory / CHECKPOINT_DIRECTORY,
            progress=progress,
            **get_keywords(cohort_options),
            **get_keywords(execution_options),
        )
    report_path = cervirisk.write_reproduction(result, output_directory)
    delete_checkpoints(output_directory / CHECKPOINT_DIRECTORY)
    terminal.print_line(f"{result.cohort}: {result.rows:,} rows, {len(result.comparisons):,} figures", "bold")
    if result.simulated:
        terminal.print_line(terminal.SIMULATED_NOTICE, "yellow")
    if summary := build_headline_table(result):
        terminal.print_line(summary.caption)
        terminal.print_table(summary.header, summary.rows)
    if not result.is_public:
        terminal.print_line("No claims are shown: the papers used another cohort, outcome or set of inputs.")
    for failure in result.failures:
        terminal.print_line(str(failure), "yellow")
    terminal.print_line(f"Report: {report_path}")
