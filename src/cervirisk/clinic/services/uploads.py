"""Parsing of uploaded files outside the server process, so that no upload can exhaust or abort it."""

import threading
from collections.abc import Callable

from cervirisk.isolation import run_isolated

_MEMORY_BYTES = 2_000_000_000
_TIMEOUT_SECONDS = 120
_PARSER_LOCK = threading.Lock()  # one parser at a time, so that the memory cap holds for the whole server


def parse_upload[T](parse: Callable[[], T], name: str) -> T:
    """Return `parse()` from a capped process. Raise an `InputError` that gives `name` if it exceeds a cap."""
    with _PARSER_LOCK:
        return run_isolated(parse, name, memory_bytes=_MEMORY_BYTES, timeout_seconds=_TIMEOUT_SECONDS)
