"""Cursor pagination. A cursor is a record id for stored records, or else a hexadecimal offset."""

from typing import Annotated, Protocol

from fastapi import Query
from pydantic import BaseModel, Field

type LimitQuery = Annotated[int, Query(ge=1, le=500, description="The maximum number of items on a page.")]
type CursorQuery = Annotated[
    str | None, Query(pattern=r"^[0-9a-f]{1,40}$", description="The previous page's `next`.")
]


class Page[T](BaseModel):
    items: list[T]
    next: str | None = Field(description="The `cursor` for the next page, or null on the last.")
    total: int | None = None


class _Identified(Protocol):
    id: str


def parse_offset(cursor: str | None) -> int:
    return int(cursor or "0", 16)


def compute_next_cursor(offset: int, limit: int, total: int) -> str | None:
    next_offset = offset + limit
    return f"{next_offset:x}" if next_offset < total else None


def build_record_page[T: _Identified](records: list[T], limit: int) -> Page[T]:
    """Build a page from up to `limit + 1` records. The extra record signals that a next page exists."""
    next_cursor = records[limit - 1].id if len(records) > limit else None
    return Page(items=records[:limit], next=next_cursor)
