"""Download of the public cohort, against a local HTTP server."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cervirisk import InputError, fetch, read_cohort, simulate
from cervirisk.cohort import public

CONTENT = simulate(50).write_csv().encode()


def create_archive(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(public.FILE_NAME, content)
    return stream.getvalue()


class ArchiveHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = create_archive(CONTENT + b"1" * (self.path == "/altered"))
        self.send_response(404 if self.path == "/absent" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path == "/truncated" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server_url(tmp_path, monkeypatch):
    monkeypatch.setattr(public.platformdirs, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(public, "SHA256", hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.delenv("CERVIRISK_UCI", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), ArchiveHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_download_is_cached_and_read_as_uci(server_url):
    with pytest.raises(InputError, match="cervirisk fetch"):
        read_cohort("uci")
    assert fetch(f"{server_url}/cohort.zip").read_bytes() == CONTENT
    assert fetch(f"{server_url}/absent").read_bytes() == CONTENT
    assert len(read_cohort("uci").outcome) == 50


@pytest.mark.parametrize(
    ("path", "message"), [("altered", "checksum"), ("truncated", "was truncated"), ("absent", "404")]
)
def test_failed_download_writes_no_file(server_url, tmp_path, path, message):
    with pytest.raises(InputError, match=message):
        fetch(f"{server_url}/{path}")
    assert not list(tmp_path.iterdir())
