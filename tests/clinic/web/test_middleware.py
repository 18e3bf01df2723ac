"""Validation of a request's origin, host, size and rate, and the security headers."""

import re
from contextlib import closing

import pytest
from clinic.harness import ANSWERS, PASSWORD, ClinicServer, assert_error, assert_success

APP_HEADERS = {"X-Requested-With": "cervirisk"}
JSON_HEADERS = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(shared_server):
    return shared_server.create_client()


def test_cross_site_requests_with_a_cookie_are_rejected(shared_server):
    client = shared_server.create_client()
    response = client.post("/account", json={"username": "cookie", "password": PASSWORD}, headers=APP_HEADERS)
    assert assert_success(response)["token"] is None
    cookies = response.headers.get_list("set-cookie")
    assert all("HttpOnly" in cookie and "SameSite=strict" in cookie for cookie in cookies)
    check = {"answers": ANSWERS}
    for headers in (
        {},
        APP_HEADERS | {"Origin": "https://elsewhere.example"},
        APP_HEADERS | {"Origin": "null"},
        APP_HEADERS | {"Sec-Fetch-Site": "same-site"},
    ):
        response = client.post("/assessments", json=check, headers=headers)
        assert assert_error(response, 403)["code"] == "cross_site"
    same_origin_headers = APP_HEADERS | {"Origin": shared_server.url}
    assert_success(client.post("/assessments", json=check, headers=same_origin_headers), 201)


def test_unknown_host_headers_are_rejected(client):
    for host in ("elsewhere.example", "localhost.elsewhere.example", "127.0.0.1@elsewhere.example"):
        assert assert_error(client.get("/session", headers={"Host": host}), 400)["code"] == "unknown_host"
    assert_success(client.get("/session", headers={"Host": "localhost:8000"}))


@pytest.mark.parametrize("path", ["/", "/docs", "/api/v1/session", "/api/v1/worklist", "/nowhere"])
def test_responses_are_not_cached_and_load_no_external_resource(shared_server, client, path):
    response = client.get(shared_server.url + path)
    assert response.headers["cache-control"] == "no-store"
    policy = response.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert not re.search(r"unsafe|\*|http", policy)
    assert not re.search(r"https?://", response.text)


@pytest.mark.parametrize(
    ("content", "expected_status"),
    [
        (b"{", 400),
        (b'{"answers": {"age": NaN}}', 400),
        (b'{"\\ud800": 1}', 400),
        (b"[" * 50_000, 400),
        (b" " * 100_001, 413),
        ([b" " * 60_000] * 2, 413),
    ],
    ids=["malformed", "nan", "surrogate", "deep", "large", "large-chunked"],
)
def test_invalid_or_oversized_bodies_are_rejected(client, content, expected_status):
    body = content if isinstance(content, bytes) else iter(content)
    assert_error(client.post("/risk", content=body, headers=JSON_HEADERS), expected_status)


def test_another_content_type_gets_an_error_that_names_the_expected_one(client):
    error = assert_error(client.post("/risk", data={"age": "34"}), 415)
    assert "Content-Type: application/json" in error["message"]


def test_requests_over_the_rate_limit_are_rejected(location):
    with closing(ClinicServer(location, rate_limit=5)) as server:
        client = server.create_client()
        responses = [client.get("/session") for _ in range(11)]
    assert all(response.is_success for response in responses[:5])
    rejected_response = next(response for response in responses if not response.is_success)
    assert_error(rejected_response, 429)
    assert 1 <= int(rejected_response.headers["retry-after"]) <= 60
