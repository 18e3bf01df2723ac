"""The app has a label for every audit action, and for no other."""

import base64
import re
from contextlib import closing

from clinic.harness import (
    ANSWERS,
    PASSWORD,
    ClinicServer,
    assert_error,
    assert_success,
    build_location_options,
)
from clinic.web.route_cases import send_route_requests

import cervirisk


def import_erased_patient(admin):
    """Erase a patient, then import her row with the decision that readmits her."""
    patient = {"name": "Marta Diaz", "birth_date": "1980-02-11"}
    patient_id = assert_success(admin.post("/patients", json=patient), 201)["id"]
    assert_success(admin.delete(f"/patients/{patient_id}"), 204)
    content = base64.b64encode(b"Name,Date of birth\nMarta Diaz,1980-02-11\n").decode()
    body = {"name": "june.csv", "content": content, "save": True, "decisions": {"2.erased": "import"}}
    assert assert_success(admin.post("/imports/review", json=body))["new_patients"] == 1


def test_labels_match_the_audited_actions(location, run_cli, tmp_path):
    model_path = tmp_path / "model.onnx"
    cervirisk.load_model().save(model_path)
    with closing(ClinicServer(location, model=str(model_path))) as server:
        admin = server.create_user("admin")
        for role in ("woman", "admin"):
            for route, response in send_route_requests(server, admin, role):
                assert response.is_success or response.status_code == 403, route
        wrong_password = {"password": f"not {PASSWORD}"}
        assert_error(
            server.create_client().post("/session", json={"username": admin.name} | wrong_password), 401
        )
        assert not admin.post("/account/second-factor", json=wrong_password).is_success
        assert admin.post("/imports", content=b"Name,Age\nAna Sol,31\n").is_success
        assert admin.get("/lists/appointments").is_success
        import_erased_patient(admin)
        admin.create_assessment("Wanda Twice")
        assert_error(
            admin.post("/assessments", json={"answers": ANSWERS, "patient": {"name": "Wanda Twice"}}), 409
        )
        location_options = build_location_options(location)
        run_cli("clinic", "export", tmp_path / "cohort.csv", *location_options)
        run_cli("clinic", "backup", tmp_path / "clinic.backup", *location_options)
        run_cli("clinic", "rotate-key", *location_options)

        audited_actions = {entry["action"] for entry in admin.fetch_all_items("/audit")}
        script = admin.get(f"{server.url}/static/staff/audit-actions.js").text
        labelled_actions = re.findall(r'"(.*?)": _\(', script)
    assert sorted(audited_actions) == sorted(labelled_actions)
