"""Rendering a report and writing its files."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import polars as pl

from cervirisk._version import __version__
from cervirisk.files import write_files
from cervirisk.report.parts import ReportChart, ReportPart, ReportTable
from cervirisk.tables.writing import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def encode_csv(table: pl.DataFrame) -> bytes:
    """Return `table` as the content of a CSV file."""
    stream = BytesIO()
    write_csv([table], stream)
    return stream.getvalue()


class Report:
    """A title, charts and tables, and the `context` of the template that arranges them.

    `summary_names` are the parts that a notebook shows. Templates are loaded from the templates/ directory
    of `template_package`, and then from this package's.
    """

    def __init__(
        self,
        title: str,
        parts: Iterable[ReportPart | None],
        summary_names: Sequence[str],
        *,
        template_package: str | None = None,
        **context: Any,
    ) -> None:
        self.title = title
        self.parts = {part.name: part for part in parts if part}
        self._summary_names = summary_names
        self._template_package = template_package
        self._context = context

    def build_frames(self) -> dict[str, pl.DataFrame]:
        """Return the tables by name, with numeric columns."""
        return {
            name: part.to_numeric_frame()
            for name, part in self.parts.items()
            if isinstance(part, ReportTable)
        }

    def build_figures(self) -> dict[str, Figure]:
        """Return a new figure of each chart, by name."""
        return {
            name: part.draw_figure() for name, part in self.parts.items() if isinstance(part, ReportChart)
        }

    def render_summary(self) -> str:
        """Return the verdict and the main parts as an HTML fragment."""
        names = [name for name in self._summary_names if name in self.parts]
        chart_names = [name for name in names if isinstance(self.parts[name], ReportChart)]
        return self._render_template("notebook.html", self.title, names=names, chart_names=chart_names)

    def write_directory(
        self,
        output_directory: str | PathLike[str],
        template_name: str,
        results: dict[str, Any],
        files: Mapping[str, bytes],
        *,
        title: str | None = None,
    ) -> Path:
        """Write report.html, results.json, figures/, tables/ and the additional `files`. Return the page's path."""
        directory, contents = Path(output_directory), dict(files)
        for name, part in self.parts.items():
            if isinstance(part, ReportChart):
                contents[f"figures/{name}.svg"] = part.svg.encode()
            else:
                contents[f"tables/{name}.csv"] = encode_csv(part.to_frame())
        contents["report.html"] = self._render_template(template_name, title or self.title).encode()
        stale_filenames = _read_previous_filenames(directory) - set(contents)
        document = results | {"files": sorted(contents)}
        contents["results.json"] = json.dumps(document, indent=2, allow_nan=False).encode()
        write_files(
            {directory / filename: content for filename, content in contents.items()},
            # An additional file that is not a model describes individual patients or small groups.
            private_paths={directory / filename for filename in files if not filename.endswith(".onnx")},
        )
        # A previous run's chart or table could be mistaken for this run's. Its model files are never deleted.
        for pattern in ("figures/*.svg", "tables/*.csv", "unsuppressed.csv"):
            for path in directory.glob(pattern):
                if path.relative_to(directory).as_posix() in stale_filenames:
                    path.unlink()
        return directory / "report.html"

    def _render_template(self, template_name: str, title: str, **context: Any) -> str:
        template = _create_environment(self._template_package).get_template(template_name)
        return template.render(
            parts=self.parts,
            title=title,
            version=__version__,
            number_part=_create_numbering(),
            **self._context,
            **context,
        )


def _create_numbering() -> Callable[[str], str]:
    """Return a function that gives "Table 1.", "Table 2." and so on, with one sequence for each kind."""
    counts: Counter[str] = Counter()

    def number_part(kind: str) -> str:
        counts[kind] += 1
        return f"{kind} {counts[kind]}."

    return number_part


def _create_environment(template_package: str | None) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(package) for package in (template_package, "cervirisk.report") if package]
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _read_previous_filenames(output_directory: Path) -> set[str]:
    """Return the files that an existing results.json lists, or none if it is missing or invalid."""
    try:
        return {str(name) for name in json.loads((output_directory / "results.json").read_bytes())["files"]}
    except OSError, ValueError, KeyError, TypeError:
        return set()
