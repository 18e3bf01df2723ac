"""A whole visit in one request."""

import pytest
from clinic.charts import search_patients
from clinic.harness import assert_error, assert_success, format_days_ago

ASSESSMENT = {"answers": {"age": 40}, "patient": {"name": "Ada Okoro"}}
POSITIVE_VIA = {"kind": "via", "result": "positive", "date": format_days_ago(0)}


def test_a_visit_is_saved_whole_and_once(server):
    nurse = server.create_user("staff")
    misdated = {
        "assessment": ASSESSMENT,
        "results": [POSITIVE_VIA, {"kind": "treatment", "date": "1925-01-01"}],
    }
    assert (
        assert_error(nurse.post("/visits", json=misdated), 422)["message"]
        == "That date is before she was born."
    )
    assert search_patients(nurse, "Okoro")["total"] == 0
    visit = misdated | {"results": [POSITIVE_VIA, {"kind": "treatment", "date": format_days_ago(0)}]}
    for _ in range(2):
        chart = assert_success(
            nurse.post("/visits", json=visit, headers={"Idempotency-Key": "visit-0001"}), 201
        )
        assert (len(chart["assessments"]), len(chart["results"])) == (1, 2)
    assert chart["advice"]["next_step"]["reason"] == "after_treatment"


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"results": [POSITIVE_VIA]},
        {"patient_id": "a" * 24, "assessment": ASSESSMENT | {"patient_id": "b" * 24}},
    ],
)
def test_a_visit_needs_content_and_one_patient(shared_server, body):
    assert_error(shared_server.create_user("staff").post("/visits", json=body), 422)


def test_a_conflict_that_shows_a_stored_result_is_audited(shared_server):
    admin = shared_server.create_user("admin")
    patient_id = admin.create_assessment()
    admin.record_result(patient_id, "via", "negative")
    body = {"patient_id": patient_id, "results": [POSITIVE_VIA | {"on_conflict": "ask"}]}
    assert assert_error(admin.post("/visits", json=body), 409)["details"][0]["result"] == "negative"
    actions = [entry["action"] for entry in admin.fetch_all_items("/audit", record=patient_id)]
    assert actions == ["patient.read", "result.add", "assessment.add"]
