"""The commands that import a register, list the imports and undo one."""

import gc
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from cervirisk.cli.clinic_options import LocationOptions
from cervirisk.cli.options import SheetOption
from cervirisk.errors import InputError, format_count, format_names, quote_text

if TYPE_CHECKING:
    from cervirisk.clinic.services.importing.importer import ImportReport

_MAX_LISTED_RANGES = 12
_MIN_TRACKED_ROWS = 1000
_MAX_LISTED_IMPORTS = 50
_LABEL_BY_STATUS = {
    "new": "New patients' rows",
    "added": "Rows that add to a registered patient",
    "known": "Rows that add nothing",
    "changed": "Rows that correct a record",
    "duplicate": "Possible duplicates",
    "rejected": "Rows with a problem or a question",
    "skipped": "Rows left out",
}


def _format_ranges(numbers: list[int]) -> str:
    """Format ascending `numbers` as in "2-5, 9"."""
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][-1] == number - 1:
            ranges[-1][1:] = [number]
        else:
            ranges.append([number])
    text = ", ".join("-".join(map(str, bounds)) for bounds in ranges[:_MAX_LISTED_RANGES])
    return text + ", ..." if len(ranges) > _MAX_LISTED_RANGES else text


def _format_person(person: dict[str, Any]) -> str:
    birth = person["birth_date"] or f"age {person['age']}"
    return ", ".join(
        filter(None, (person["name"], birth, person["number"], person["phone"], person["address"]))
    )


def _format_issue(issue: Mapping[str, Any]) -> str:
    lines = [f"{issue['field']}: {issue['problem']}"]
    if issue.get("candidates"):
        lines.append(f"    In the file: {_format_person(issue['person'])}")
        for candidate in issue["candidates"]:
            source = f"Row {candidate['row']}" if candidate["row"] else "Registered"
            lines.append(f"    {source}: {_format_person(candidate)}")
    lines += [
        f"    --decide {issue['id']}={choice}  {label}" for choice, label in issue.get("choices", {}).items()
    ]
    return "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in lines)


def _print_report(report: ImportReport) -> None:
    date_order = f", dates {report.date_order}" if report.date_order else ""
    date_range = f", from {report.first_date} to {report.last_date}" if report.first_date else ""
    typer.echo(f"Read {format_count(report.rows, 'row')}{date_order}{date_range}.")
    for column, field in report.columns.items():
        typer.echo(f"  {quote_text(column)} as {field}")
    if report.ignored:
        typer.echo(f"Not used: {format_names(report.ignored, max_count=40)}.")
    for status, row_numbers in report.rows_by_status.items():
        if row_numbers:
            typer.echo(f"{_LABEL_BY_STATUS[status]}: {len(row_numbers):,} ({_format_ranges(row_numbers)})")
    for note in report.notes:
        typer.echo(note)
    verb = "Added" if report.saved else "Would add"
    hint = "" if report.saved else " To import, give --save."
    typer.echo(
        f"{verb} {format_count(report.new_patients, 'patient')}, "
        f"{format_count(report.assessments, 'assessment')} and {format_count(report.results, 'result')}. "
        f"Already registered: {report.known_patients:,}.{hint}"
    )
    if report.id:
        typer.echo(f"To undo it: cervirisk clinic undo-import {report.id}")


def _parse_decisions(texts: list[str]) -> dict[str, str]:
    for text in texts:
        if not re.fullmatch(r"[^=]+\.[^=]+=.+", text):
            raise InputError(
                f"--decide must be QUESTION=CHOICE, such as 12.patient=new; got {quote_text(text)}."
            )
    return dict(text.split("=", 1) for text in texts)


def import_spreadsheet(
    file: Annotated[Path, Argument(metavar="FILE", help="A spreadsheet with one row per visit.")],
    *,
    save: Annotated[bool, Option("--save", help="Import it. Without this, only show a preview.")] = False,
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="Needed if the dates do not show it.")
    ] = None,
    calendar: Annotated[
        Literal["gregorian", "ethiopian", "nepali", "buddhist"] | None,
        Option(help="The calendar of all its dates."),
    ] = None,
    sheet: SheetOption = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="A text file's encoding.")] = None,
    mapping: Annotated[
        Path | None,
        Option(metavar="FILE", help="How columns are read. By default, as in the last such file."),
    ] = None,
    write_mapping: Annotated[
        Path | None, Option(metavar="FILE", help="Write how each column was read, to edit for --mapping.")
    ] = None,
    decide: Annotated[
        list[str] | None,
        Option(metavar="QUESTION=CHOICE", help="Answer a question of the preview. May be repeated."),
    ] = None,
    rejected: Annotated[
        Path | None,
        Option(metavar="FILE", help="Import only the sound rows, and write the rest to this new CSV file."),
    ] = None,
    location_options: LocationOptions,
) -> None:
    """Import a clinic's spreadsheet: all of it or none. A second time adds nothing, and a corrected file corrects."""
    gc.disable()  # an import makes few cycles, and collection would take a quarter of its time
    decisions = _parse_decisions(decide or [])
    if rejected and (rejected.suffix.lower() != ".csv" or rejected.exists() or not rejected.parent.is_dir()):
        raise InputError(f"--rejected must name a new .csv file in an existing directory; got {rejected}.")
    if write_mapping and (save or write_mapping.resolve() == file.resolve()):
        raise InputError("--write-mapping is for a preview, without --save, and must not name the register.")
    with location_options.open_clinic() as open_clinic:
        from cervirisk.cli.terminal import track_phases
        from cervirisk.clinic.domain.errors import ApiError
        from cervirisk.clinic.services.importing.importer import import_register
        from cervirisk.clinic.services.importing.register import ReadingOptions
        from cervirisk.clinic.stores.actor import OPERATOR
        from cervirisk.files import write_file
        from cervirisk.tables import mapping_file
        from cervirisk.tables.mapping import ColumnMapping

        stated_mapping = mapping_file.read_mapping(mapping) if mapping else None
        options = ReadingOptions(sheet, encoding, date_order, calendar, stated_mapping, decisions)
        try:
            with track_phases() as update_phase:

                def on_progress(phase: str, completed: int, total: int) -> None:
                    if total >= _MIN_TRACKED_ROWS:
                        update_phase(phase, completed, total)

                report = import_register(
                    open_clinic,
                    OPERATOR,
                    file,
                    options,
                    save=save,
                    sound_rows=bool(rejected),
                    on_progress=on_progress,
                )
        except ApiError as error:
            raise InputError("\n".join([str(error), *map(_format_issue, error.details)])) from error
    if write_mapping:
        mapping_file.write_mapping(ColumnMapping.from_records(report.mapping), write_mapping)
    _print_report(report)
    issues = [_format_issue(issue.model_dump()) for issue in report.issues]
    if issues and not (rejected and all(issue.row for issue in report.issues)):
        hint = "To import only the sound rows, give --rejected FILE."
        raise InputError("\n".join(["These would stop the import.", *issues, hint]))
    for issue in issues:
        typer.echo(issue)
    if rejected and report.rejected_csv and save:
        write_file(rejected, report.rejected_csv.encode("utf-8-sig"), private=True)
        typer.echo(f"Wrote the rows that were left out to {rejected}.")


def print_imports(location_options: LocationOptions) -> None:
    """List the latest imports, with the ids that undo-import takes."""
    with location_options.open_clinic() as open_clinic:
        from cervirisk.clinic.services.importing.history import list_imports

        records = list_imports(open_clinic.vault, limit=_MAX_LISTED_IMPORTS)
    for record in records:
        counts = (
            f"{format_count(record.new_patients, 'new patient')}, {format_count(record.results, 'result')}"
        )
        counts += ", undone" if record.undone else ""
        typer.echo(f"{record.id}  {record.at:%Y-%m-%d %H:%M}  {quote_text(record.file)}: {counts}")
    if not records:
        typer.echo("There are no imports.")


def undo_spreadsheet_import(
    import_id: Annotated[str, Argument(metavar="ID", help="An id that `clinic imports` lists.")],
    location_options: LocationOptions,
) -> None:
    """Undo a whole import. What staff have entered or corrected since is kept."""
    with location_options.open_clinic() as open_clinic:
        from cervirisk.clinic.services.importing.history import undo_import
        from cervirisk.clinic.stores.actor import OPERATOR

        report = undo_import(open_clinic, OPERATOR, import_id)
    typer.echo(
        f"Removed {format_count(report.removed_patients, 'patient')}, and restored {report.restored_patients:,}. "
        f"Entries kept because staff have corrected them: {report.kept_entries:,}."
    )
