"""Progress reports from the jobs that pass over every record."""

from collections.abc import Callable, Iterable, Iterator

type ProgressCallback = Callable[[str, int, int], None]
"""Receives a phase's name, and its completed and total amounts of work."""

_RECORDS_PER_REPORT = 1000


def ignore_progress(phase: str, completed: int, total: int) -> None:
    """The default `ProgressCallback`."""


def track_records[T](
    records: Iterable[T], phase: str, total: int, on_progress: ProgressCallback
) -> Iterator[T]:
    """Yield `records` and report their count. `total` may be an estimate."""
    for index, record in enumerate(records):
        if index % _RECORDS_PER_REPORT == 0:
            on_progress(phase, min(index, total), total)
        yield record
    on_progress(phase, total, total)
