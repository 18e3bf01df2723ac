"""The `check` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cervirisk
from cervirisk.cli.options import CohortArgument, CohortOptions, GroupOption, TargetOption, get_keywords
from cervirisk.errors import InputError, format_names

if TYPE_CHECKING:
    from cervirisk.tables.mapping import ColumnSpec

_MAX_LISTED_COLUMNS = 60


def check_cohort(
    source: CohortArgument,
    *,
    target: TargetOption = None,
    cohort_options: CohortOptions,
    group: GroupOption = None,
    mapping_path: Annotated[
        Path | None,
        typer.Option("--write-mapping", metavar="FILE", help="Write how each column was read, to edit."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Report how a table was read and what is wrong with it."""
    from cervirisk.cli import terminal

    if mapping_path and mapping_path.exists() and Path(source).exists() and mapping_path.samefile(source):
        raise InputError(f"--write-mapping would replace {source}. Choose another file.")
    cohort = cervirisk.read_cohort(source, target=target, **get_keywords(cohort_options))
    review = cervirisk.check(cohort, group=group)
    if mapping_path:
        review.write_mapping(mapping_path)
    if as_json:
        typer.echo(json.dumps(review.to_dict(), indent=2))
        return
    terminal.print_cohort(review)
    lines = {
        "Read as": "; ".join(cohort.notes),
        "Accented text (if it looks wrong, give --encoding)": format_names(cohort.accented_words),
        "Questionnaire items": f"{len(cohort.item_by_column)} recognised" if cohort.item_by_column else "",
        "Missing": f"{review.cohort.missing_cell_count:,} cells",
    }
    for title, text in lines.items():
        if text:
            terminal.print_line(f"{title}: {text}", indent=2)
    specs = review.cohort.mapping.specs
    terminal.print_table(
        ("Column", "Role", "Type", "Details"), map(_describe_spec, specs[:_MAX_LISTED_COLUMNS])
    )
    if len(specs) > _MAX_LISTED_COLUMNS:
        terminal.print_line(f"--write-mapping lists the other {len(specs) - _MAX_LISTED_COLUMNS:,} columns.")
    terminal.print_findings(review.findings, include_remedies=True)
    if not review.findings:
        terminal.print_line("No findings.")
    if mapping_path:
        terminal.print_line(f"Mapping: {mapping_path}")


def _describe_spec(spec: ColumnSpec) -> tuple[str, str, str, str]:
    """Return a row of the mapping's table. The details omit the fields that change nothing."""
    from cervirisk.tables.mapping_file import format_spec

    details = [
        f"{name.replace('_', ' ')}: {text}"
        for name, text in format_spec(spec).items()
        if name not in ("column", "role", "type")
        and getattr(spec, name) not in ((), {}, "missing", spec.column)
    ]
    return spec.column, spec.role or "?", (spec.type or "?").replace("_", "/"), "; ".join(details)
