"""The contribution of one paper to the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cervirisk.report.parts import ReportChart, ReportTable


@dataclass(frozen=True, kw_only=True)
class PaperSection:
    """The return value of `build_section` in a paper's `figures` module. Fields are in page order."""

    charts: Sequence[ReportChart] = ()
    tables: Sequence[ReportTable] = ()
    note: str | None = None
    grid_charts: Sequence[ReportChart] = ()
    """Charts that are laid out side by side."""
    target_notes: Mapping[str, str] = field(default_factory=dict)
    """A paragraph to show below the table of all metrics for a target."""
