"""Validate each request's host, origin, rate and size, and add security headers to its response."""

import re
import time
from collections import Counter
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.i18n.language import _, negotiate_language, use_language
from cervirisk.clinic.services.importing.register import MAX_FILE_BYTES
from cervirisk.clinic.services.models import MAX_MODEL_BYTES
from cervirisk.clinic.web.errors import build_error_response
from cervirisk.clinic.web.options import SIGN_INS_PER_MINUTE, ServerOptions

MAX_BODY_BYTES = 100_000
_MAX_UPLOAD_BYTES_BY_PATH = {
    "/api/v1/imports": MAX_FILE_BYTES,
    "/api/v1/imports/review": MAX_FILE_BYTES * 3 // 2,
    "/api/v1/models": MAX_MODEL_BYTES,
}
_SIGN_IN_PATHS = ("/api/v1/session", "/api/v1/account")
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = {
    "content-security-policy": _CONTENT_SECURITY_POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class RateLimiter:
    """A fixed-window limit on each client address's requests per minute, within one process."""

    def __init__(self, requests_per_minute: int) -> None:
        self._requests_per_minute = requests_per_minute
        self._current_minute = 0
        self._request_counts: Counter[str] = Counter()

    def record_request(self, address: str) -> None:
        """Count a request from `address`, and raise a 429 error if it exceeds the limit."""
        minute, second = divmod(int(time.time()), 60)
        if minute != self._current_minute:
            self._current_minute = minute
            self._request_counts.clear()
        self._request_counts[address] += 1
        if self._request_counts[address] > self._requests_per_minute:
            raise ApiError(
                429, "too_many_requests", _("Too many requests. Wait a minute."), retry_after=60 - second
            )


def get_client_address(scope: Scope) -> str:
    return scope["client"][0] if scope.get("client") else ""


def build_cross_site_error() -> ApiError:
    return ApiError(403, "cross_site", _("A request from another site was refused."))


def _is_cross_site(headers: dict[bytes, str], host: str) -> bool:
    # Browsers send Sec-Fetch-Site or Origin. Other clients send neither, and hold no user's cookie.
    if fetch_site := headers.get(b"sec-fetch-site"):
        return fetch_site not in ("same-origin", "none")
    if b"origin" not in headers:
        return False
    return headers[b"origin"].lower().partition("//")[2] != host


def _select_language(scope: Scope, headers: dict[bytes, str]) -> str:
    query = scope["query_string"]
    requested_language = parse_qs(query.decode("latin-1")).get("lang", [""])[0] if b"lang=" in query else ""
    # Both values are truncated because they become keys of a cache.
    return negotiate_language(requested_language[:20], headers.get(b"accept-language", "")[:200])


class SecurityMiddleware:
    """Also sets the request's language, and converts any exception to an error response."""

    def __init__(self, app: ASGIApp, options: ServerOptions) -> None:
        self._app = app
        self._is_secure = options.is_secure
        host_patterns = [re.escape(name).replace(r"\*", "[a-z0-9-]+") for name in options.get_allowed_hosts()]
        self._host_pattern = re.compile(rf"\[?({'|'.join(host_patterns)})\]?(:\d+)?")
        requests_per_minute = options.requests_per_minute
        self._request_limiter = RateLimiter(requests_per_minute) if requests_per_minute else None
        self._sign_in_limiter = RateLimiter(SIGN_INS_PER_MINUTE)
        self._response_headers = [
            (name.encode(), value.encode()) for name, value in _SECURITY_HEADERS.items()
        ]
        if options.is_secure:
            self._response_headers.append((b"strict-transport-security", b"max-age=31536000"))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        max_body_bytes = _MAX_UPLOAD_BYTES_BY_PATH.get(scope["path"], MAX_BODY_BYTES)
        cache_control = b"no-cache" if scope["path"].startswith("/static/") else b"no-store"
        received_bytes = 0

        async def receive_with_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_body_bytes:
                raise HTTPException(413)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                cache_header = (b"cache-control", cache_control)
                message["headers"] = [*message["headers"], *self._response_headers, cache_header]
            await send(message)

        with use_language(_select_language(scope, headers)):
            try:
                self._validate_request(scope, headers, max_body_bytes)
                await self._app(scope, receive_with_limit, send_with_headers)
            except ClientDisconnect:
                pass
            except Exception as error:
                response = build_error_response(scope["path"], error)
                await response(scope, receive, send_with_headers)

    def _validate_request(self, scope: Scope, headers: dict[bytes, str], max_body_bytes: int) -> None:
        host = headers.get(b"host", "").lower()
        if scope["path"] != "/healthz":
            if not self._host_pattern.fullmatch(host):
                raise ApiError(400, "unknown_host", _("This server does not answer to that name."))
            if self._is_secure and scope["scheme"] != "https":
                raise ApiError(403, "tls_required", _("Use the https address of this server."))
        if self._request_limiter:
            self._request_limiter.record_request(get_client_address(scope))
        if scope["method"] in ("GET", "HEAD"):
            return
        if _is_cross_site(headers, host):
            raise build_cross_site_error()
        if scope["method"] == "POST" and scope["path"] in _SIGN_IN_PATHS:
            self._sign_in_limiter.record_request(get_client_address(scope))
        if int(headers.get(b"content-length", 0)) > max_body_bytes:
            raise HTTPException(413)
