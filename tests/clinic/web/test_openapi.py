"""Property-based tests of the API against its OpenAPI schema."""

import os
import re
import subprocess
import sys

import pytest
from clinic.harness import assert_success, format_days_ago
from clinic.web.route_cases import ROUTE_CASES, WOMAN

# These end the client's session, or erase the patient that the other routes need.
DESTRUCTIVE_ROUTES = {
    "DELETE /api/v1/session",
    "DELETE /api/v1/tokens/{token_id}",
    "DELETE /api/v1/patients/{patient_id}",
}
WOMAN_ROUTES = {
    route for route, case in ROUTE_CASES.items() if case.roles == WOMAN or "/assessments" in route
}
ADMIN_ROUTES = {route for route, case in ROUTE_CASES.items() if "admin" in case.roles} - DESTRUCTIVE_ROUTES


@pytest.mark.parametrize(
    ("role", "routes"),
    [("woman", WOMAN_ROUTES), ("admin", ADMIN_ROUTES), ("admin", DESTRUCTIVE_ROUTES)],
    ids=["woman", "admin", "destructive"],
)
def test_schemathesis_finds_no_server_error(server, tmp_path, role, routes):
    client = server.create_user(role)
    history = [{"kind": "cytology", "result": "positive", "date": format_days_ago(0)}]
    patient_id = server.create_user("staff").create_assessment(history=history)
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.patient_id" = "{patient_id}"\n')
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis as main; main()", "run"]
    command += [f"{server.url}/openapi.json", "--header", f"Authorization: {client.headers['Authorization']}"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "examples,fuzzing"]
    command += [
        "--max-examples",
        os.environ.get("CERVIRISK_TEST_EXAMPLES", "10"),
        "--generation-deterministic",
    ]
    command += ["--suppress-health-check", "all", *(f"--include-name={route}" for route in routes)]
    process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=900)
    assert process.returncode == 0, process.stdout[-6000:]
    assert int(re.search(r"Tested: (\d+)", process.stdout)[1]) == len(routes)
    if routes != DESTRUCTIVE_ROUTES:
        assert assert_success(client.get("/session"))["user"]["role"] == role
