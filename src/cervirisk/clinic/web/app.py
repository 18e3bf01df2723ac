"""The application factory."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware

from cervirisk._version import __version__
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.web import assets, pages
from cervirisk.clinic.web.errors import handle_error
from cervirisk.clinic.web.middleware import SecurityMiddleware
from cervirisk.clinic.web.options import ServerOptions
from cervirisk.clinic.web.routes import (
    account,
    admin,
    assessments,
    contact,
    fhir,
    imports,
    key,
    merging,
    outbox,
    patients,
    public,
    recall,
    session,
    settings,
    tokens,
    visits,
    worklists,
)
from cervirisk.clinic.web.static_files import TypedStaticFiles

_POLL_INTERVAL_SECONDS = 1
_POLLS_PER_CLEANUP = 600
_ROUTE_MODULES = (
    public,
    assessments,
    contact,
    session,
    account,
    tokens,
    worklists,
    patients,
    recall,
    visits,
    merging,
    outbox,
    admin,
    imports,
    settings,
    key,
    fhir,
    pages,
)


def _poll_store(clinic: Clinic, stop_event: threading.Event) -> None:
    """Load other processes' changes, and periodically delete expired records, until `stop_event` is set."""
    for poll_index in count():
        with suppress(OSError):  # requests report an unreachable store
            clinic.refresh()
            clinic.load_scored_summaries()
            if poll_index % _POLLS_PER_CLEANUP == 0:
                clinic.delete_expired_records()
        if stop_event.wait(_POLL_INTERVAL_SECONDS):
            return


def create_app(clinic: Clinic, options: ServerOptions) -> FastAPI:
    """Create the application, which closes `clinic` on shutdown."""

    @asynccontextmanager
    async def manage_lifespan(_app: FastAPI) -> AsyncIterator[None]:
        stop_event = threading.Event()
        polling_thread = threading.Thread(target=_poll_store, args=(clinic, stop_event), daemon=True)
        with clinic:
            polling_thread.start()
            yield
            stop_event.set()
            polling_thread.join()

    app = FastAPI(
        title="cervirisk",
        version=__version__,
        description="Add ?lang=es, fr or pt to any request, or send Accept-Language, for translated text.",
        lifespan=manage_lifespan,
        docs_url=None,  # FastAPI's own pages load scripts from another host
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={HTTPException: handle_error, RequestValidationError: handle_error},
    )
    app.state.clinic = clinic
    app.state.options = options
    app.state.scorer = RiskScorer(clinic.model)
    for module in _ROUTE_MODULES:
        app.include_router(module.router)
    # Compress only public content: the compressed length of a response can leak a secret in it.
    app.mount("/static", GZipMiddleware(TypedStaticFiles(directory=assets.STATIC_DIRECTORY)))
    app.add_middleware(SecurityMiddleware, options=options)
    return app
