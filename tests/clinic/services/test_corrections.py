"""Correcting, withdrawing and restoring entries, through the API."""

import pytest
from clinic.charts import build_result, fetch_chart, fetch_reason, get_step, reassess_patient, send_correction
from clinic.harness import assert_error, assert_success, format_days_ago


@pytest.fixture
def nurse(server):
    return server.create_user("staff")


def test_corrections_and_reads_are_audited(server, nurse):
    admin, patient_id = server.create_user("admin"), nurse.create_assessment(symptoms=["other"])
    chart = nurse.record_result(patient_id, "hpv", "negative")
    entries_path = f"/patients/{patient_id}/entries/"
    assert_success(
        nurse.patch(
            entries_path + chart["assessments"][0]["id"],
            json={"was": {"withdrawn": False}, "now": {"withdrawn": True}},
        )
    )
    amendment = {"was": {"result": "negative"}, "now": {"result": "positive"}, "why": "misread"}
    chart = assert_success(nurse.patch(entries_path + chart["results"][0]["id"], json=amendment))
    assert get_step(chart) == ("see_clinician", "positive_hpv")
    assert chart["corrections"][-1].items() >= (amendment | {"by": nurse.name}).items()
    assert_error(
        nurse.patch(entries_path + chart["results"][0]["id"], json={"was": {"by": "x"}, "now": {"by": "y"}}),
        422,
    )
    fetch_chart(admin, patient_id)
    audit_log = [
        (entry["name"], entry["action"])
        for entry in admin.fetch_all_items("/audit", record=patient_id, limit=2)
    ]
    # The rejected correction is audited as a read.
    write_actions = ["patient.read", "patient.correct", "patient.correct", "result.add", "assessment.add"]
    assert audit_log == [(admin.name, "patient.read"), *((nurse.name, action) for action in write_actions)]


def test_reported_results_are_withdrawn_and_restored_with_their_assessment(nurse):
    patient_id = nurse.create_assessment()
    nurse.record_result(patient_id, "hpv", "positive", 9)
    history = [build_result("hpv", "positive", 9), build_result("treatment", None, 5)]
    first_id, second_id = (reassess_patient(nurse, patient_id, history=history)["id"] for _ in range(2))
    assert_success(send_correction(nurse, patient_id, first_id, withdrawn=(False, True)))
    assert fetch_reason(nurse, patient_id) == "after_treatment", (
        "another active assessment reports the treatment"
    )
    chart = assert_success(send_correction(nurse, patient_id, second_id, withdrawn=(False, True)))
    assert [(entry["kind"], entry["withdrawn"]) for entry in chart["results"]] == [
        ("treatment", True),
        ("hpv", False),
    ]
    assert chart["corrections"][-1]["entry"] == chart["results"][0]["id"]
    assert [row["reason"] for row in nurse.fetch_all_items("/worklist")] == ["positive_hpv"]
    assert_success(send_correction(nurse, patient_id, first_id, withdrawn=(True, False)))
    assert fetch_reason(nurse, patient_id) == "after_treatment"


def test_a_result_corrected_to_positive_reopens_the_record(nurse):
    patient_id = nurse.create_assessment()
    (pending,) = nurse.record_result(patient_id, "hpv", "pending")["results"]
    assert_success(send_correction(nurse, patient_id, closed=(False, True)))
    assert_success(send_correction(nurse, patient_id, pending["id"], result=("pending", "positive")))
    assert [row["group"] for row in nurse.fetch_all_items("/worklist")] == ["urgent"]


def test_a_corrected_birth_date_must_be_consistent_with_the_record(nurse):
    original_date = format_days_ago(34 * 366)
    patient_id = nurse.create_assessment(person={"birth_date": original_date})
    for invalid_date in (format_days_ago(14 * 366), format_days_ago(100)):
        error = assert_error(
            send_correction(nurse, patient_id, birth_date=(original_date, invalid_date)), 422
        )
        assert error["details"][0]["field"] == "birth_date"
    assert_success(
        send_correction(nurse, patient_id, birth_date=(original_date, format_days_ago(34 * 366 + 40)))
    )


def test_a_result_before_birth_is_rejected_when_only_the_age_is_known(nurse):
    patient_id = nurse.create_assessment()
    before_birth = build_result("hpv", "positive", 40 * 365)
    error = assert_error(nurse.post(f"/patients/{patient_id}/results", json=before_birth), 422)
    assert error["details"][0]["field"] == "date"
    (result,) = nurse.record_result(patient_id, "hpv", "positive")["results"]
    assert_error(
        send_correction(nurse, patient_id, result["id"], date=(result["date"], before_birth["date"])), 422
    )
