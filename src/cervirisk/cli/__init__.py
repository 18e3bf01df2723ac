"""The command line, with one module per command. Heavy imports are deferred until a command runs."""

import io
import os
import sys
from typing import Annotated

import typer

from cervirisk._version import __version__
from cervirisk.cli.check import check_cohort
from cervirisk.cli.clinic import clinic
from cervirisk.cli.fetch import fetch_cohort
from cervirisk.cli.options import expand_option_groups
from cervirisk.cli.predict import predict_risks
from cervirisk.cli.reproduce import reproduce_papers
from cervirisk.cli.serve import serve
from cervirisk.cli.study import run_study
from cervirisk.cli.triage import compare_rules
from cervirisk.cli.validate import validate_model
from cervirisk.errors import InputError, sanitize_text
from cervirisk.execution.interrupts import ensure_interrupt

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, which hold patients' answers.
)
app.command("fetch")(fetch_cohort)
app.command("check")(expand_option_groups(check_cohort))
app.command("study")(expand_option_groups(run_study))
app.command("predict")(expand_option_groups(predict_risks))
app.command("validate")(expand_option_groups(validate_model))
app.command("triage")(expand_option_groups(compare_rules))
app.command("reproduce")(expand_option_groups(reproduce_papers))
app.command("serve")(expand_option_groups(serve))
app.add_typer(clinic, name="clinic")


@app.callback(invoke_without_command=True)
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Calibrated, honestly validated risk models for cervical screening. Not a medical device."""
    if version:
        typer.echo(f"cervirisk {__version__}")
        raise typer.Exit


def _configure_output_encoding() -> None:
    """Write UTF-8 to files and pipes, where Windows would use a code page. A terminal escapes what it lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def main() -> None:
    """Run the program. Invalid input exits with 2, and Ctrl-C with 130."""
    _configure_output_encoding()
    try:
        with ensure_interrupt():
            app(prog_name="cervirisk")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        typer.echo("Error: " + "\n".join(map(sanitize_text, str(error).splitlines())), err=True)
        sys.exit(2)
