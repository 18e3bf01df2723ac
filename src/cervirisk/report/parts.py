"""The charts and tables that a report's template renders."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from cervirisk.cohort.suppression import SUPPRESSED_TEXT
from cervirisk.tables.header import build_column_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNDEFINED_TEXT = "n/a"
_MAX_NARROW_WIDTH_INCHES = 6
_EMPTY_CELLS = (UNDEFINED_TEXT, SUPPRESSED_TEXT, "", "\u2013", "\u2014")
_INTERVAL_PATTERN = re.compile(r"(\S+) \((\S+) to (\S+)\)")


@dataclass(frozen=True)
class ReportChart:
    """A chart, which is drawn on first use. `name` identifies it in the template, and names its SVG file."""

    name: str
    caption: str
    draw_figure: Callable[[], Figure]
    render_svg: Callable[[Figure], str]

    @cached_property
    def _rendering(self) -> tuple[str, float]:
        figure = self.draw_figure()
        return self.render_svg(figure), figure.get_figwidth()

    @property
    def svg(self) -> str:
        """The chart as an inline SVG element."""
        return self._rendering[0]

    @property
    def is_wide(self) -> bool:
        """Whether the chart needs the page's full width."""
        return self._rendering[1] > _MAX_NARROW_WIDTH_INCHES


@dataclass(frozen=True)
class ReportTable:
    """A table of formatted cells. `name` identifies it in the template, and names its CSV file."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_column_count: int = 1
    """The number of leading columns that contain text rather than numbers."""

    def to_frame(self) -> pl.DataFrame:
        """Return the table for CSV export, with each interval split into value, low and high columns."""
        columns: list[tuple[str, list[str]]] = []
        for column_index, title in enumerate(self.header):
            cells = [row[column_index] for row in self.rows]
            if column_index >= self.text_column_count and _is_interval_column(cells):
                columns += _split_intervals(title, cells)
            else:
                columns.append((title, cells))
        names = build_column_names([title for title, _ in columns], len(columns))
        return pl.DataFrame(
            [pl.Series(name, cells, pl.String) for name, (_, cells) in zip(names, columns, strict=True)]
        )

    def to_numeric_frame(self) -> pl.DataFrame:
        """Return `to_frame`, with each column of numbers as floats. A percentage becomes a fraction."""
        frame = self.to_frame()
        return frame.with_columns(map(_convert_numbers, frame.get_columns()[self.text_column_count :]))


type ReportPart = ReportChart | ReportTable


def _convert_numbers(cells: pl.Series) -> pl.Series:
    numbers = cells.str.replace_all("[,%]", "").cast(pl.Float64, strict=False)
    if not (numbers.is_not_null() | cells.is_in(_EMPTY_CELLS)).all():
        return cells
    return (numbers / (1 + 99 * cells.str.ends_with("%").cast(pl.Float64))).round(12)


def _is_interval_column(cells: Sequence[str]) -> bool:
    defined_cells = [cell for cell in cells if cell not in _EMPTY_CELLS]
    return bool(defined_cells) and all(_INTERVAL_PATTERN.fullmatch(cell) for cell in defined_cells)


def _split_intervals(title: str, cells: Sequence[str]) -> list[tuple[str, list[str]]]:
    matches = [_INTERVAL_PATTERN.fullmatch(cell) for cell in cells]
    return [
        (column_title, [match[group_number] if match else "" for match in matches])
        for group_number, column_title in enumerate((title, f"{title}, low", f"{title}, high"), start=1)
    ]
