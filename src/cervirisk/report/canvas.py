"""The style of all charts, and their rendering as inline SVG."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, Protocol

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from cervirisk.errors import sanitize_text
from cervirisk.report.parts import ReportChart

# Okabe and Ito's palette, which is distinguishable with colour blindness.
COLOURS = ("#0b6e75", "#d55e00", "#7b5ea7", "#0072b2", "#cc79a7", "#b08500", "#009e73", "#56b4e9")
GREY = "#6b7680"
_STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 8.5,
    "text.parse_math": False,  # A column named "$x$" is not a formula.
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 8.5,
    "axes.prop_cycle": f"cycler(color={[colour.lstrip('#') for colour in COLOURS]})",
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_OMITTED_METADATA = ("Creator", "Date", "Format", "Type")


class _ChartDecorator(Protocol):
    def __call__[**P](self, draw: Callable[P, Figure], /) -> Callable[P, ReportChart]: ...


def define_chart(name: str, caption: str) -> _ChartDecorator:
    """Decorate a function that draws a matplotlib figure, so that it returns a `ReportChart`."""

    def decorate_function[**P](draw: Callable[P, Figure], /) -> Callable[P, ReportChart]:
        @wraps(draw)
        def create_chart(*args: P.args, **kwargs: P.kwargs) -> ReportChart:
            def draw_figure() -> Figure:
                with _apply_style(name):
                    figure = draw(*args, **kwargs)
                # Without pyplot, a notebook has no other way to display a figure.
                figure._repr_svg_ = partial(_render_svg, name, figure)  # type: ignore[attr-defined]
                return figure

            return ReportChart(name, caption, draw_figure, partial(_render_svg, name))

        return create_chart

    return decorate_function


@contextmanager
def _apply_style(chart_name: str) -> Iterator[None]:
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": chart_name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser renders the text with its own fonts.
        yield


def _render_svg(chart_name: str, figure: Figure) -> str:
    stream = io.StringIO()
    with _apply_style(chart_name):
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(_OMITTED_METADATA))
    document = stream.getvalue()
    # Group ids are the same in every chart, so they would not be unique on the page.
    return re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :])


def create_panel(x_label: str, y_label: str, *, percent_axes: str = "xy") -> tuple[Figure, Axes]:
    """Create a half-page figure with one set of axes. `percent_axes` show fractions as percentages."""
    figure = Figure(figsize=(4.6, 3.6))
    axes = figure.add_axes((0.15, 0.14, 0.8, 0.82), xlabel=x_label, ylabel=y_label)
    axes.grid(color="#e6eaed", linewidth=0.6)
    axes.set_axisbelow(True)
    for axis_name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if axis_name in percent_axes:
            axis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:zg}%"))
    return figure, axes


def truncate_label(text: object, max_length: int = 30) -> str:
    """Sanitize a user's `text`, and truncate it to `max_length` characters."""
    label = sanitize_text(text)
    return label if len(label) <= max_length else label[: max_length - 1] + "\u2026"
