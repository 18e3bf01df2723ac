"""Authorization of every role on every route, and isolation between accounts."""

import json

import pytest
from clinic.harness import ANSWERS, assert_error, assert_success
from clinic.web.route_cases import ALL_ROLES, ROUTE_CASES, send_route_requests


def test_every_route_has_a_case(shared_server):
    paths = shared_server.app.openapi()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(ROUTE_CASES)


def get_expected_outcome(case, role):
    """Return the status and the error code that `role` should get for `case`."""
    if role in case.roles:
        return case.status, None
    if role == "anonymous":
        return 401, "signed_out"
    if role == "unenrolled" and "admin" in case.roles:
        return 403, "needs_second_factor"
    return 403, "forbidden"


@pytest.mark.parametrize("role", sorted(ALL_ROLES))
def test_every_role_gets_the_exact_status_on_every_route(shared_server, role):
    admin = shared_server.create_user("admin")
    outcomes = {
        route: (response.status_code, None if response.is_success else response.json()["error"]["code"])
        for route, response in send_route_requests(shared_server, admin, role)
    }
    assert outcomes == {route: get_expected_outcome(case, role) for route, case in ROUTE_CASES.items()}


def test_a_womans_records_are_invisible_to_other_accounts(shared_server):
    owner, other_woman, admin = (shared_server.create_user(role) for role in ("woman", "woman", "admin"))
    assessment_id = assert_success(owner.post("/assessments", json={"answers": ANSWERS}))["id"]
    token_id = assert_success(owner.get("/tokens"))["items"][0]["id"]
    patient_id = admin.create_assessment()
    (patient_assessment,) = admin.fetch_all_items("/assessments", patient_id=patient_id)
    not_found_error = assert_error(other_woman.get(f"/assessments/{'0' * 32}"), 404)
    for response in (
        other_woman.get(f"/assessments/{assessment_id}"),
        other_woman.get(f"/assessments/{other_woman.id}{assessment_id.removeprefix(owner.id)}"),
        other_woman.delete(f"/assessments/{assessment_id}"),
        other_woman.get("/assessments", params={"patient_id": owner.id}),
        other_woman.get(f"/assessments/{patient_assessment['id']}"),
        other_woman.post("/assessments", json={"answers": ANSWERS, "patient_id": patient_id}),
        other_woman.delete(f"/tokens/{token_id}"),
        admin.get(f"/assessments/{assessment_id}"),
        admin.get(f"/patients/{owner.id}"),
        admin.patch(f"/users/{owner.id}", json={"password": "taken over by the admin"}),
    ):
        assert assert_error(response, 404) == not_found_error
    assert other_woman.fetch_all_items("/assessments") == []
    assert owner.name not in json.dumps(admin.fetch_all_items("/users") + admin.fetch_all_items("/audit"))
    assert assert_success(owner.get(f"/assessments/{assessment_id}"))["answers"]["age"] == 34
    assert_success(owner.delete(f"/assessments/{assessment_id}"), 204)
    assert_error(owner.get(f"/assessments/{assessment_id}"), 404)
