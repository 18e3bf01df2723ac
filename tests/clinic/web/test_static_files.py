"""Static files have fixed content types."""

import mimetypes

from cervirisk.clinic.web.assets import STATIC_DIRECTORY, get_static_url
from cervirisk.clinic.web.static_files import CONTENT_TYPES


def test_content_types_ignore_the_system_registry(shared_server, monkeypatch):
    mimetypes.init()
    for suffix in CONTENT_TYPES:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    client = shared_server.create_client()
    expected_types = {".js": "text/javascript", ".css": "text/css", ".png": "image/png"}
    for suffix, expected_type in expected_types.items():
        for path in STATIC_DIRECTORY.rglob(f"*{suffix}"):
            response = client.get(f"{shared_server.url}{get_static_url(path)}")
            assert response.headers["content-type"].startswith(expected_type)
