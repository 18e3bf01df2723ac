"""Open a register, settle its mapping and parse its rows. Nothing here depends on the clinic's patients."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing.columns import ColumnReader
from cervirisk.clinic.services.importing.dates import DATE_ORDER_BY_NAME
from cervirisk.clinic.services.importing.history import recall_mapping
from cervirisk.clinic.services.importing.issues import IssueLog
from cervirisk.clinic.services.importing.mapping import RegisterMapper
from cervirisk.clinic.services.importing.rows import RegisterRow
from cervirisk.clinic.services.importing.spreadsheet import RowBuilder
from cervirisk.clinic.services.uploads import parse_upload
from cervirisk.clinic.stores.progress import ProgressCallback, ignore_progress
from cervirisk.clinic.stores.vault import Vault
from cervirisk.errors import InputError
from cervirisk.tables.limits import TableLimits
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec
from cervirisk.tables.reading import read_table
from cervirisk.tables.sources import MemoryFile, TableFile
from cervirisk.tables.table import Table
from cervirisk.vocabulary.register import TREATMENT_FIELDS

MAX_ROW_COUNT = 100_000
MAX_FILE_BYTES = 30_000_000
# The row limit is higher than MAX_ROW_COUNT, which has its own translated message.
_TABLE_LIMITS = TableLimits(row_count=10 * MAX_ROW_COUNT, cell_count=15_000_000, text_bytes=100_000_000)


@dataclass(frozen=True)
class ReadingOptions:
    """How a register is read. `date_order` and `calendar` apply to every date column."""

    sheet: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    calendar: str | None = None
    mapping: ColumnMapping | None = None
    """If None, the mapping that was stated for the last file with these columns."""
    decisions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Register:
    table: Table
    mapping: ColumnMapping
    stated_mapping: ColumnMapping
    """The part of `mapping` that the admin has stated or decided, which is remembered."""
    rows: list[RegisterRow]
    """The rows whose cells have no issue."""
    log: IssueLog

    @property
    def kinds(self) -> set[str]:
        """The kinds of result that the file has a column for."""
        fields = {
            spec.name.partition(":")[0].removesuffix("_date").removesuffix("_done")
            for spec in self.mapping
            if spec.item
        }
        return fields | {"treatment"} if fields.intersection(TREATMENT_FIELDS) else fields


def _read_file(path: TableFile, options: ReadingOptions) -> Table:
    size_message = _("A file may have 100,000 rows and 30 MB. Split it into parts.")
    try:
        size = (
            len(path.content)
            if isinstance(path, MemoryFile)
            else path.stat().st_size
            if path.is_file()
            else 0
        )
        if size > MAX_FILE_BYTES:
            raise InputError(size_message)
        read_file = partial(
            read_table, path, sheet=options.sheet, encoding=options.encoding, limits=_TABLE_LIMITS
        )
        table = parse_upload(read_file, path.name) if isinstance(path, MemoryFile) else read_file()
        if table.cells.height > MAX_ROW_COUNT:
            raise InputError(size_message)
    except InputError as error:
        raise ApiError(422, "invalid_file", str(error).replace(str(path), path.name)) from error
    return table


def read_register(
    vault: Vault, path: TableFile, options: ReadingOptions, on_progress: ProgressCallback = ignore_progress
) -> Register:
    """Read the file at `path`. Its problems and questions are collected in the result's `log`, not raised."""
    table, today = _read_file(path, options), vault.get_current_date()
    log = IssueLog(table.source, options.decisions)
    stated = options.mapping
    if stated is None and (stated := recall_mapping(vault, table.cells.columns)):
        log.notes.append(_("The columns are read as they were in the last import of such a file."))
    mapper = RegisterMapper(table, stated or ColumnMapping(), log)
    mapping = mapper.infer_mapping()
    is_mapped = all(issue.id for issue in log.file_issues)
    given = {"date_order": DATE_ORDER_BY_NAME.get(options.date_order or ""), "calendar": options.calendar}
    date_fields = {name: value for name, value in given.items() if value}
    mapping = ColumnMapping(tuple(_update_date_spec(spec, date_fields) for spec in mapping))
    reader = ColumnReader(table, mapping, log, today, vault.time_zone)
    builder = RowBuilder(reader, log, today)
    for column, spec in reader.dates.specs.items():
        decided = {
            name: value for name, value in reader.dates.decided_fields.items() if getattr(spec, name) == value
        }
        if date_fields or decided:
            mapper.state_fields(column, **date_fields | decided)
    # Without a usable mapping or the dates' meaning, every row would have the same misleading problem.
    is_readable = is_mapped and not any((issue.id or "").startswith("dates.") for issue in log.file_issues)
    specs = [reader.dates.specs.get(spec.column, spec) for spec in mapping]
    rows = builder.build_rows(on_progress) if is_readable else []
    _distinguish_repeated_rows(rows, table, [spec.column for spec in mapping if not spec.item])
    return Register(
        table,
        ColumnMapping(
            tuple(
                replace(spec, labels=None) if spec.column in mapper.open_columns else spec for spec in specs
            )
        ),
        ColumnMapping(tuple(mapper.stated.values())),
        rows,
        log,
    )


def _distinguish_repeated_rows(rows: list[RegisterRow], table: Table, unread_columns: list[str]) -> None:
    """Leave it to the matcher whether rows that differ only in `unread_columns` are one woman's or namesakes'."""
    if not unread_columns:
        return
    key_counts, unread_cells = Counter(row.key for row in rows), table.cells.select(unread_columns)
    variants_by_key: dict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        if key_counts[row.key] > 1:
            cells = unread_cells.row(int(table.row_numbers.searchsorted(row.row_number)))
            variants = variants_by_key[row.key]
            if index := variants.setdefault(str(cells), len(variants)):
                row.set_variant(index)


def _update_date_spec(spec: ColumnSpec, fields: Mapping[str, str]) -> ColumnSpec:
    if spec.type != "date" and spec.item not in TREATMENT_FIELDS:
        return spec
    return ColumnSpec.from_record(spec.to_record() | dict(fields))
