"""The notebook interface of results. Their reports are built by a higher layer, which is loaded on first use."""

from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


class Reportable:
    """A result that displays itself in a notebook, and exposes the tables and charts of its report."""

    REPORT_BUILDER: ClassVar[str]
    """The ``module:function`` that converts the result to a `Report`."""

    @cached_property
    def _report(self) -> Any:
        return resolve_name(self.REPORT_BUILDER)(self)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The report's tables by name, rounded as printed. An interval is three columns; percentages are fractions."""
        return self._report.build_frames()

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's charts by name, as matplotlib figures."""
        return self._report.build_figures()

    def _repr_html_(self) -> str:
        return self._report.render_summary()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_report", "figures")}
