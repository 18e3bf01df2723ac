"""Static files with fixed content types.

Starlette's default asks `mimetypes`, which on Windows reads the registry, where ".js" may be "text/plain".
"""

from pathlib import PurePath
from typing import Any, override

from starlette.responses import Response
from starlette.staticfiles import StaticFiles

CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".mjs": "text/javascript; charset=utf-8",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
    ".woff2": "font/woff2",
}


class TypedStaticFiles(StaticFiles):
    @override
    def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        suffix = PurePath(full_path).suffix
        response.headers["content-type"] = CONTENT_TYPES.get(suffix, "application/octet-stream")
        return response
