"""The `validate` command."""

from typing import Annotated

import typer

import cervirisk
from cervirisk.cli.options import (
    CohortArgument,
    CohortOptions,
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


def validate_model(
    source: CohortArgument,
    *,
    output_directory: OutputDirectoryOption,
    model_source: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="FILE",
            help="A model file, or questionnaire (the default without --risk), examined or hpv.",
        ),
    ] = None,
    risk_columns: Annotated[
        list[str] | None,
        typer.Option("--risk", metavar="COL", help="A column of risks or scores. May be repeated."),
    ] = None,
    thresholds: ThresholdOption = None,
    title: TitleOption = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also write a model updated for this cohort.")
    ] = False,
    target: TargetOption = None,
    cohort_options: CohortOptions,
    group: GroupOption = None,
    subgroup_columns: SubgroupOption = None,
    seed: SeedOption = 0,
) -> None:
    """Test a fitted model, or columns of predicted risks, on a cohort."""
    from cervirisk.cli import terminal
    from cervirisk.report.tables import build_metrics_table, build_thresholds_table
    from cervirisk.report.verdicts import build_validation_headline, build_validation_verdict
    from cervirisk.tables.mapping_file import read_mapping

    validate_output_directory(output_directory, source, model_source or "")
    risk_columns = risk_columns or read_mapping(cohort_options.mapping).get_columns("risk")
    model = (
        cervirisk.load_model(model_source or "questionnaire") if model_source or not risk_columns else None
    )
    cohort = cervirisk.read_cohort(
        source,
        target=target,
        like=model.card if model else None,
        roles=dict.fromkeys(risk_columns, "risk"),
        **get_keywords(cohort_options),
    )
    result = cervirisk.validate(
        cohort,
        model,
        risks=risk_columns,
        thresholds=thresholds or (),
        recalibrate=recalibrate,
        group=group,
        by=subgroup_columns or (),
        seed=seed,
    )
    report_path = cervirisk.write_validation(result, output_directory, title=title)
    terminal.print_cohort(result.review)
    findings = [finding for finding in result.review.findings if finding.severity != "info"]
    terminal.print_findings(findings, include_remedies=False)
    terminal.print_line()
    summary = build_metrics_table("", "", result.methods, ("auroc", "brier_skill")) if risk_columns else None
    for table in filter(None, (summary, build_thresholds_table(result.methods, is_brief=True))):
        terminal.print_table(table.header, table.rows)
    terminal.print_verdict(build_validation_headline(result), build_validation_verdict(result))
    terminal.print_line()
    terminal.print_line(f"Report: {report_path}")
    if result.recalibrated:
        terminal.print_line(f"Model:  {output_directory / 'model.onnx'}")
