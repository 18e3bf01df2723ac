"""The `triage` command."""

from typing import Annotated

import typer

import cervirisk
from cervirisk.cli.options import (
    CohortArgument,
    CohortOptions,
    GroupOption,
    OutputDirectoryOption,
    TargetOption,
    TitleOption,
    get_keywords,
    validate_output_directory,
)


def compare_rules(
    source: CohortArgument,
    *,
    rules: Annotated[
        list[str],
        typer.Option(
            "--rule", metavar="NAME=CONDITION", help="Whom to refer, as an SQL condition. May be repeated."
        ),
    ],
    output_directory: OutputDirectoryOption,
    target: TargetOption = None,
    cohort_options: CohortOptions,
    group: GroupOption = None,
    title: TitleOption = None,
) -> None:
    """Compare referral rules: the cases that each finds, and the referrals that it needs."""
    from cervirisk.cli import terminal
    from cervirisk.report.triage import build_strategies_table, build_triage_headline, build_triage_verdict

    validate_output_directory(output_directory, source)
    cohort = cervirisk.read_cohort(source, target=target, **get_keywords(cohort_options))
    result = cervirisk.triage(cohort, rules, group=group)
    report_path = cervirisk.write_triage(result, output_directory, title=title)
    terminal.print_cohort(result.review)
    findings = [finding for finding in result.review.findings if finding.severity != "info"]
    terminal.print_findings(findings, include_remedies=False)
    table = build_strategies_table(result, is_private=True)
    terminal.print_table(
        table.header,
        [
            [cell.partition(" (")[0] if index else cell for index, cell in enumerate(row)]
            for row in table.rows
        ],
    )
    terminal.print_verdict(build_triage_headline(result), build_triage_verdict(result))
    terminal.print_line()
    terminal.print_line(f"Report: {report_path}")
