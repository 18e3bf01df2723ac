"""Print results. Users' text is never interpreted as markup or as control codes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from cervirisk.checks import Finding, Review
from cervirisk.errors import format_count, sanitize_text

SIMULATED_NOTICE = "The data are simulated: no row describes a real patient."
_SEVERITY_STYLES = {"error": "bold red", "warning": "yellow", "info": "cyan"}


def _build_text(text: str, style: str = "") -> Text:
    return Text(sanitize_text(text), style)


def print_line(text: str = "", style: str = "", *, indent: int = 0) -> None:
    if indent:
        Console().print(Padding(_build_text(text, style), (0, 0, 0, indent), expand=False))
    else:
        Console().print(_build_text(text, style), soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for name in header:
        table.add_column(_build_text(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_build_text, row))
    Console().print(table)


def print_cohort(review: Review) -> None:
    cohort = review.cohort
    print_line(
        f"{cohort.name}: {format_count(cohort.observations.row_count, 'row')}, "
        f"{cohort.observations.event_count:,} with {cohort.target} = {cohort.positive}, "
        f"{format_count(len(cohort.inputs), 'input')}",
        "bold",
    )
    if cohort.design and (risk := review.observed_risk).value is not None:
        print_line(
            f"Observed risk under the design: {risk.value:.2%} ({risk.low:.2%} to {risk.high:.2%})", indent=2
        )
    if cohort.simulated:
        print_line(SIMULATED_NOTICE, "yellow")


def print_findings(findings: Iterable[Finding], *, include_remedies: bool) -> None:
    for finding in findings:
        print_line(f"{finding.severity}: {finding.code}", _SEVERITY_STYLES[finding.severity])
        message = finding.message
        if finding.rows:
            ellipsis = ", ..." if finding.row_count > 5 else ""
            message += f" Rows: {', '.join(map(str, finding.rows[:5]))}{ellipsis}"
        print_line(message, indent=2)
        if include_remedies:
            print_line(finding.remedy, "dim", indent=2)


def print_verdict(headline: str, verdict: Iterable[tuple[str, str]]) -> None:
    print_line(headline, "bold")
    for question, answer in verdict:
        print_line(f"{question}: {answer}", indent=2)


@contextmanager
def track_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback(done, total) that draws a bar, or one line per tenth if stderr is not a terminal."""
    console = Console(stderr=True)
    columns = (TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    last_tenth = -1
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)

        def update_progress(done: int, total: int) -> None:
            nonlocal last_tenth
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and (tenth := 10 * done // max(total, 1)) != last_tenth:
                last_tenth = tenth
                console.print(f"{title} [{'#' * tenth:.<10}] {done}/{total}", markup=False)

        yield update_progress


@contextmanager
def track_phases() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback(phase, done, total) that calls `track_progress` for each phase in turn."""
    callbacks: dict[str, Callable[[int, int], None]] = {}
    with ExitStack() as stack:

        def update_phase(phase: str, done: int, total: int) -> None:
            if phase not in callbacks:
                stack.close()
                callbacks[phase] = stack.enter_context(track_progress(phase))
            callbacks[phase](done, total)

        yield update_phase
