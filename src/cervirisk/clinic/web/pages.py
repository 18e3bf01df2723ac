"""The single-page app, its manifest and service worker, the API reference and the health check."""

import gzip
import hashlib
import json
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cervirisk.clinic.i18n.language import LANGUAGES, _, current_language, get_native_name, use_language
from cervirisk.clinic.web import assets
from cervirisk.clinic.web.routing import CurrentClinic
from cervirisk.clinic.web.rules_script import render_rules_script

router = APIRouter(include_in_schema=False)
_template_environment = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_template_environment.globals.update(_=_, languages={code: get_native_name(code) for code in LANGUAGES})
_template_environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


@cache
def _render_app_shell(language_code: str) -> str:
    """Render the app's HTML. It contains no user data, so the browser may cache it for offline use."""
    with use_language(language_code):
        template = _template_environment.get_template("app.html")
        return template.render(language=language_code, app_data=assets.build_app_data())


@cache
def _render_staff_manifest(language_code: str) -> str:
    with use_language(language_code):
        return json.dumps(assets.build_staff_manifest(), ensure_ascii=False)


@cache
def _render_service_worker() -> str:
    """Prepend to worker.js the URLs to cache, and a version that changes with their content."""
    content_hash = hashlib.sha256(render_rules_script().encode())
    urls = ["/", "/rules.js"]
    for path in assets.list_cached_files():
        content_hash.update(path.read_bytes())
        urls.append(assets.get_static_url(path))
    for code in LANGUAGES:
        content_hash.update((_render_app_shell(code) + _render_staff_manifest(code)).encode())
        urls += [f"/?lang={code}", f"/staff.json?lang={code}"]
    shell_json = json.dumps({"version": content_hash.hexdigest()[:12], "files": urls})
    script = (assets.STATIC_DIRECTORY / "worker.js").read_text("utf-8")
    return f"const SHELL = {shell_json};\n{script}"


def _build_compressed_response(request: Request, text: str, media_type: str) -> Response:
    if "gzip" in request.headers.get("accept-encoding", ""):
        content = gzip.compress(text.encode(), 5)
        return Response(content, headers={"Content-Encoding": "gzip"}, media_type=media_type)
    return Response(text, media_type=media_type)


@router.get("/")
async def get_app_shell(request: Request) -> Response:
    return _build_compressed_response(request, _render_app_shell(current_language.get()), "text/html")


@router.get("/staff.json")
async def get_staff_manifest(request: Request) -> Response:
    manifest = _render_staff_manifest(current_language.get())
    return _build_compressed_response(request, manifest, "application/json")


@router.get("/rules.js")
def get_rules_script(request: Request) -> Response:
    return _build_compressed_response(request, render_rules_script(), "text/javascript")


@router.get("/worker.js")
def get_service_worker() -> Response:
    return Response(_render_service_worker(), media_type="text/javascript")


@router.get("/manifest.webmanifest")
async def get_manifest() -> JSONResponse:
    language_code = current_language.get()
    icons = [
        {
            "src": f"/static/icon-{size}.png",
            "sizes": f"{size}x{size}",
            "type": "image/png",
            "purpose": "any maskable",
        }
        for size in (192, 512)
    ]
    manifest = {
        "id": "/",
        "name": _("Cervical screening check"),
        "short_name": _("Screening"),
        "lang": language_code,
        "start_url": f"/?lang={language_code}",
        "display": "standalone",
        "background_color": "#f4f7f7",
        "theme_color": "#0a5560",
        "icons": icons,
    }
    return JSONResponse(manifest, media_type="application/manifest+json")


@router.get("/docs")
async def get_api_reference(request: Request) -> HTMLResponse:
    template = _template_environment.get_template("reference.html")
    return HTMLResponse(template.render(api=request.app.openapi()))


@router.get("/healthz")
def check_health(clinic: CurrentClinic) -> dict[str, str]:
    """Respond with 503 while the store cannot be read."""
    clinic.refresh()
    return {"status": "ok", "model": clinic.model.id}
