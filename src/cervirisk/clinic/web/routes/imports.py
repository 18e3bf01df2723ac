"""Importing a register, and undoing an import."""

import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Annotated, Any, Literal

from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Base64Bytes, Field, ValidationError
from pydantic_core import to_json

from cervirisk.clinic.domain.errors import ApiError, build_field_error, build_validation_error
from cervirisk.clinic.domain.fields import Form, NonEmptyLine, RecordId
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing import history
from cervirisk.clinic.services.importing.calendars import Calendar
from cervirisk.clinic.services.importing.importer import ImportReport, import_register
from cervirisk.clinic.services.importing.register import ReadingOptions
from cervirisk.clinic.services.importing.saving import build_issues_error
from cervirisk.clinic.stores.progress import ProgressCallback, ignore_progress
from cervirisk.clinic.web.access import AdminActor, AdminWriter
from cervirisk.clinic.web.errors import build_error_response
from cervirisk.clinic.web.pagination import CursorQuery, LimitQuery, Page, build_record_page
from cervirisk.clinic.web.routes.admin import BINARY_BODY_SCHEMA, UploadedBytes
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router
from cervirisk.errors import InputError
from cervirisk.tables.mapping import ColumnMapping
from cervirisk.tables.sources import MemoryFile

router = create_api_router("Admin")
_STREAM_MEDIA_TYPE = "application/x-ndjson"


class ImportRequest(Form):
    name: NonEmptyLine = Field(description="The file's name, whose extension gives its format.")
    content: Base64Bytes
    save: bool = False
    sound_rows: bool = Field(default=False, description="Leave out the rows that have an issue.")
    sheet: str | None = Field(default=None, max_length=100)
    encoding: str | None = Field(default=None, max_length=40)
    date_order: Literal["day-first", "month-first"] | None = None
    calendar: Literal["gregorian", "ethiopian", "nepali", "buddhist"] | None = None
    mapping: list[dict[str, Any]] | None = Field(
        default=None, description="Records such as the report's. If null, the remembered `stated_mapping`."
    )
    decisions: dict[str, str] = Field(default_factory=dict, description="A choice for each question's id.")


def _run_import(run: Callable[[], ImportReport]) -> ImportReport:
    try:
        return run()
    except ApiError as error:
        # The table reader's message names the command-line option, which is a form field here.
        error.args = (str(error).replace("--sheet", f'"{_("Sheet")}"'),)
        raise


@router.post("/imports", openapi_extra=BINARY_BODY_SCHEMA)
def import_spreadsheet(
    content: UploadedBytes,
    clinic: CurrentClinic,
    actor: AdminWriter,
    format: Literal["csv", "tsv", "txt", "xlsx", "xls", "ods", "sav", "dta"] = "csv",
    save: Annotated[bool, Query(description="If false, the import is only previewed.")] = False,
    date_order: Literal["day-first", "month-first"] | None = None,
    calendar: Calendar | None = None,
    sheet: Annotated[str | None, Query(max_length=100)] = None,
) -> ImportReport:
    """The body is the file. The import is atomic, and repeating it adds nothing. Any issue gives a 422."""
    options = ReadingOptions(sheet=sheet, date_order=date_order, calendar=calendar)
    upload = MemoryFile(f"file.{format}", content)
    report = _run_import(lambda: import_register(clinic, actor, upload, options, save=save))
    if report.issues:
        raise build_issues_error(report.issues)
    return report


@router.post(
    "/imports/review",
    response_model=ImportReport,
    openapi_extra={
        "requestBody": {"content": {"application/json": {"schema": ImportRequest.model_json_schema()}}}
    },
)
def review_import(
    body: UploadedBytes, request: Request, clinic: CurrentClinic, actor: AdminWriter
) -> ImportReport | StreamingResponse:
    """Preview or import a file with a mapping and decisions. A preview returns its `issues` with a 200.

    With `Accept: application/x-ndjson`, lines of `{"progress": ...}` precede one of `{"report": ...}` or an error.
    """
    try:  # parsed here, so that a large body is read only for an admin
        form = ImportRequest.model_validate_json(body)
        mapping = None if form.mapping is None else ColumnMapping.from_records(form.mapping)
    except ValidationError as error:
        raise build_validation_error(error.errors()) from None
    except InputError as error:
        raise build_field_error("mapping", str(error)) from None
    options = ReadingOptions(
        form.sheet, form.encoding, form.date_order, form.calendar, mapping, form.decisions
    )
    upload = MemoryFile(form.name, form.content)

    def run_import(on_progress: ProgressCallback) -> ImportReport:
        return _run_import(
            lambda: import_register(
                clinic,
                actor,
                upload,
                options,
                save=form.save,
                sound_rows=form.sound_rows,
                on_progress=on_progress,
            )
        )

    if _STREAM_MEDIA_TYPE not in request.headers.get("accept", ""):
        return run_import(ignore_progress)
    return StreamingResponse(_start_stream(run_import, request.url.path), media_type=_STREAM_MEDIA_TYPE)


def _start_stream(run_import: Callable[[ProgressCallback], ImportReport], path: str) -> Iterator[bytes]:
    """Start `run_import` in a thread, which finishes even if the client disconnects, and return its lines."""
    lines: SimpleQueue[bytes | None] = SimpleQueue()

    def send_progress(phase: str, completed: int, total: int) -> None:
        lines.put(to_json({"progress": {"phase": phase, "completed": completed, "total": total}}) + b"\n")

    def send_result() -> None:
        try:
            lines.put(to_json({"report": run_import(send_progress)}) + b"\n")
        except Exception as error:  # the status has been sent, so the error goes in the body
            lines.put(bytes(build_error_response(path, error).body) + b"\n")
        finally:
            lines.put(None)

    executor = ThreadPoolExecutor(1)
    executor.submit(contextvars.copy_context().run, send_result)  # the context holds the request's language
    executor.shutdown(wait=False)
    return iter(lines.get, None)


@router.get("/imports")
def list_imports(
    clinic: CurrentClinic, _actor: AdminActor, cursor: CursorQuery = None, limit: LimitQuery = 20
) -> Page[history.ImportRecord]:
    """Newest first. An import that added nothing is not listed."""
    return build_record_page(history.list_imports(clinic.vault, before=cursor, limit=limit), limit)


@router.post("/imports/{import_id}/undo")
def undo_import(import_id: RecordId, clinic: CurrentClinic, actor: AdminWriter) -> history.UndoReport:
    """What staff have entered or corrected since is kept. Responds with 409 if a later import builds on this one."""
    return history.undo_import(clinic, actor, import_id)
