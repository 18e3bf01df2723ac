"""The `fetch` command."""

from typing import Annotated

import typer


def fetch_cohort(
    url: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A mirror of the archive or the CSV.")
    ] = None,
) -> None:
    """Download the public cohort, check its SHA-256 and cache it as `uci`."""
    from cervirisk.cohort import public

    typer.echo(f"The public cohort is at {public.fetch(url or public.URL)}\n{public.CREDIT}")
