"""What an import leaves in a patient record, so that its rows are recognized, corrected and undone."""

from typing import Any, NamedTuple

from pydantic import BaseModel


class ImportedRow(NamedTuple):
    origin: str
    """The digest of who the row was about."""
    content: str
    """The digest of what it said."""
    day: str
    """Its date in ISO 8601, or "" if it had none."""
    entry_ids: tuple[str, ...]
    closed_reason: str | None = None

    @property
    def key(self) -> str:
        return self.origin + self.content


class FieldChange(NamedTuple):
    """Stored values that an import replaced. They are restored together, unless one has changed since."""

    target: str
    """An entry's id, "details", "closure" or "record"."""
    was: dict[str, Any]
    now: dict[str, Any]


class ImportTrace(BaseModel):
    """One import's rows for one patient. The entries and corrections that it added have its `import_id`."""

    import_id: str
    is_registration: bool
    rows: list[ImportedRow]
    replaced_keys: tuple[str, ...] = ()
    """The rows of earlier imports that `rows` correct."""
    changes: tuple[FieldChange, ...] = ()
    confirmed_ids: tuple[str, ...] = ()
    """The results in `changes` that staff have since entered with the same values. An undo keeps them."""


def list_current_rows(traces: list[ImportTrace]) -> list[tuple[str, ImportedRow]]:
    """Return each row that no later import has replaced, after its import's id."""
    rows: dict[str, tuple[str, ImportedRow]] = {}
    for trace in sorted(traces, key=lambda trace: trace.import_id):
        for key in trace.replaced_keys:
            rows.pop(key, None)
        for row in trace.rows:
            rows[row.key] = (trace.import_id, row)
    return list(rows.values())


def encode_rows(traces: list[ImportTrace]) -> str | None:
    """Return the current rows as the text that a summary stores."""
    rows = list_current_rows(traces)
    return " ".join(f"{import_id}:{row.origin}:{row.content}:{row.day}" for import_id, row in rows) or None


def decode_rows(text: str) -> list[tuple[str, ImportedRow]]:
    """Invert `encode_rows`, without the entries' ids."""
    fields = (token.split(":") for token in text.split())
    return [(import_id, ImportedRow(origin, content, day, ())) for import_id, origin, content, day in fields]
