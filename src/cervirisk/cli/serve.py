"""The `serve` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from cervirisk.cli.clinic_options import LocationOptions
from cervirisk.errors import require_extra


def serve(
    *,
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="The port to listen on.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs TLS or a proxy.")
    ] = "127.0.0.1",
    location_options: LocationOptions,
    model: Annotated[
        str | None, Option(metavar="FILE", help="A questionnaire model to serve in place of the bundled one.")
    ] = None,
    workers: Annotated[int, Option(metavar="N", min=1, max=64, help="Server processes.")] = 1,
    tls_cert: Annotated[Path | None, Option(metavar="FILE", help="A TLS certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, Option(metavar="FILE", help="The certificate's private key.")] = None,
    behind_proxy: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="The TLS proxy in front. May be repeated.")
    ] = None,
    hostname: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="A name that phones use. May be repeated. By default, the certificate's."
        ),
    ] = None,
    idle_minutes: Annotated[
        float, Option(metavar="N", min=0.05, max=60, help="Sign people out after this long without activity.")
    ] = 15,
    rate_limit: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Requests a minute from one address. With TLS or a proxy, 12,000."),
    ] = None,
) -> None:
    """Run the phone app and its API."""
    location = location_options.resolve_location()
    with require_extra("clinic", "The clinic"):
        from cervirisk.clinic.web.options import ServerOptions
        from cervirisk.clinic.web.server import run_server

    options = ServerOptions(
        location,
        model=model,
        host=host,
        port=port,
        workers=workers,
        tls_cert=tls_cert,
        tls_key=tls_key,
        proxies=tuple(behind_proxy or ()),
        hostnames=tuple(hostname or ()),
        idle_minutes=idle_minutes,
        rate_limit=rate_limit,
    )
    add_admin_command = location_options.format_command("clinic", "add-user", "NAME")
    run_server(options, typer.echo, add_admin_command=add_admin_command)
