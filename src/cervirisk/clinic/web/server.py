"""Run the server, in one process or several."""

import gc
import os
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI
from pydantic import TypeAdapter

from cervirisk.clinic.services.accounts.users import has_staff
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.key_copy import get_uncopied_key_id
from cervirisk.clinic.web.app import create_app
from cervirisk.clinic.web.options import ServerOptions
from cervirisk.errors import InputError

_OPTIONS_VARIABLE = "CERVIRISK_SERVER_OPTIONS"
_OPTIONS_ADAPTER = TypeAdapter(ServerOptions)


def create_worker_app() -> FastAPI:
    """Create a worker process's app, from the options that `run_server` put in the environment."""
    options = _OPTIONS_ADAPTER.validate_json(os.environ[_OPTIONS_VARIABLE])
    app = create_app(Clinic(options.location, options.model, create=False), options)
    gc.freeze()  # otherwise every full collection traverses all imported modules
    return app


def _check_port_available(options: ServerOptions) -> None:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        socket.create_server((options.host, options.port), family=family).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (while attempting")[0]
        raise InputError(
            f"Cannot listen on {options.host}, port {options.port}: {reason}. Choose another --port or --host."
        ) from error


def _prepare_clinic(options: ServerOptions, echo: Callable[[str], None], add_admin_command: str) -> None:
    """Open or create the clinic once, before any worker starts, and print its status."""
    with Clinic(options.location, options.model) as clinic:
        clinic.start_service()
        for notice in clinic.notices:
            echo(notice)
        key_path = clinic.vault.keyring.path
        echo(f"Records: {clinic.vault.store.description}. Key: {key_path.absolute()}.")
        if clinic.vault.is_new:
            echo(f"Started a new, empty clinic. Keep a copy of {key_path}: no record can be read without it.")
        elif get_uncopied_key_id(clinic.vault):
            echo("No copy of the key is confirmed. Make one with `cervirisk clinic copy-key FILE`.")
        if not has_staff(clinic.vault):
            echo(f"There are no staff yet. Add an admin with: {add_admin_command}")
        model = clinic.model
        echo(f"Model {model.id}, which predicts {model.card.target}. Rules: {clinic.programme.id}.")
        time_zone = clinic.models.settings.time_zone or "this machine's, until an admin sets the clinic's"
        echo(f"Today is {clinic.vault.get_current_date()}. Time zone: {time_zone}.")


def run_server(options: ServerOptions, echo: Callable[[str], None], *, add_admin_command: str) -> None:
    """Validate the options, the port and the clinic, and then serve until interrupted."""
    options.validate()
    _check_port_available(options)
    _prepare_clinic(options, echo, add_admin_command)
    scheme = "https" if options.tls_cert else "http"
    host = f"[{options.host}]" if ":" in options.host else options.host
    echo(f"Serving on {scheme}://{host}:{options.port} (Ctrl-C stops it)")
    os.environ[_OPTIONS_VARIABLE] = _OPTIONS_ADAPTER.dump_json(options).decode()
    uvicorn.run(
        f"{__name__}:{create_worker_app.__name__}",
        factory=True,
        host=options.host,
        port=options.port,
        workers=options.workers,
        ssl_certfile=options.tls_cert,
        ssl_keyfile=options.tls_key,
        ssl_ciphers="ECDHE+AESGCM:ECDHE+CHACHA20",
        proxy_headers=bool(options.proxies),
        forwarded_allow_ips=list(options.proxies),
        access_log=False,  # record access belongs in the encrypted audit log
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
        timeout_worker_healthcheck=60,
    )
