"""The `study` command."""

from typing import Annotated, Literal

import typer

import cervirisk
from cervirisk.cli.options import (
    CHECKPOINT_DIRECTORY,
    CohortArgument,
    CohortOptions,
    ExecutionOptions,
    GroupOption,
    OutputDirectoryOption,
    SeedOption,
    SubgroupOption,
    TargetOption,
    ThresholdOption,
    TitleOption,
    get_keywords,
    validate_output_directory,
)
from cervirisk.errors import InputError, quote_text

_DIRECTIONS = {"up": 1, "down": -1, "free": 0}


def run_study(
    source: CohortArgument,
    *,
    output_directory: OutputDirectoryOption,
    target: TargetOption = None,
    cohort_options: CohortOptions,
    stage: Annotated[
        Literal["questionnaire", "examined", "screened"],
        typer.Option(
            help="examined adds the examinations, to predict the biopsy. "
            "screened predicts CIN2+ or CIN3+ from a clinic's test results."
        ),
    ] = "questionnaire",
    methods: Annotated[str, typer.Option(metavar="A,B", help="More methods to validate, or all.")] = "",
    direction: Annotated[
        list[str] | None, typer.Option(metavar="COL=up|down|free", help="A known direction. May be repeated.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=LEVEL", help="The odds ratios' reference level. May be repeated."),
    ] = None,
    thresholds: ThresholdOption = None,
    title: TitleOption = None,
    group: GroupOption = None,
    subgroup_columns: SubgroupOption = None,
    split_by: Annotated[
        str | None, typer.Option(metavar="COL", help="Hold out each site or period in turn.")
    ] = None,
    folds: Annotated[int, typer.Option(metavar="N", help="Folds of the cross-validation.")] = 5,
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="Its repeats: 5, or fewer on large cohorts.")
    ] = None,
    refits: Annotated[
        int | None,
        typer.Option(metavar="N", help="Bootstrap refits for stability: 20, or fewer on large cohorts."),
    ] = None,
    seed: SeedOption = 0,
    execution_options: ExecutionOptions,
) -> None:
    """Validate a risk model on a cohort, and write its report and model file."""
    from cervirisk.cli import terminal
    from cervirisk.execution.checkpoints import delete_checkpoints
    from cervirisk.report.study import get_model_filename
    from cervirisk.report.tables import build_metrics_table, build_thresholds_table
    from cervirisk.report.verdicts import build_headline, build_study_verdict

    validate_output_directory(output_directory, source)
    cohort = cervirisk.read_cohort(source, target=target, **get_keywords(cohort_options))
    with terminal.track_progress("Validating") as progress:
        result = cervirisk.study(
            cohort,
            stage=stage,
            methods=methods or (),
            directions=dict(map(_parse_direction, direction or ())),
            references=dict(map(_parse_reference, reference or ())),
            thresholds=thresholds or (),
            group=group,
            by=subgroup_columns or (),
            split_by=split_by,
            folds=folds,
            repeats=repeats,
            refits=refits,
            seed=seed,
            resume=output_directory / CHECKPOINT_DIRECTORY,
            progress=progress,
            **get_keywords(execution_options),
        )
    report_path = cervirisk.write_study(result, output_directory, title=title)
    delete_checkpoints(output_directory / CHECKPOINT_DIRECTORY)
    terminal.print_cohort(result.review)
    findings = [
        finding for finding in result.review.findings if finding.severity != "info" or finding.left_out
    ]
    terminal.print_findings(findings, include_remedies=False)
    summary = build_metrics_table("", "", result.methods, ("auroc", "brier_skill"))
    terminal.print_table(summary.header, summary.rows)
    if cutoffs := build_thresholds_table({"recommended": result.primary_method}, is_brief=True):
        terminal.print_table(cutoffs.header, cutoffs.rows)
    terminal.print_verdict(build_headline(result.methods["recommended"].metrics), build_study_verdict(result))
    terminal.print_line()
    terminal.print_line(f"Report: {report_path}")
    for name in result.models:
        terminal.print_line(f"Model:  {output_directory / get_model_filename(name)}")


def _parse_direction(text: str) -> tuple[str, int]:
    column, _, direction = text.rpartition("=")
    if not column or direction.lower() not in _DIRECTIONS:
        raise InputError(f"--direction must be COL=up, COL=down or COL=free; got {quote_text(text)}.")
    return column, _DIRECTIONS[direction.lower()]


def _parse_reference(text: str) -> tuple[str, str]:
    column, _, level = text.partition("=")
    if not column or not level:
        raise InputError(f"--reference must be COL=LEVEL; got {quote_text(text)}.")
    return column, level
