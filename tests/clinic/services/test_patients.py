"""Registering patients, recording results, searching and concurrent edits, through the API."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from clinic.charts import get_step, search_patients
from clinic.harness import ANSWERS, ClinicServer, assert_error, assert_success, format_days_ago

import cervirisk
from cervirisk.guidance import Programme


@pytest.fixture
def nurse(server):
    return server.create_user("staff")


def test_an_assessment_stores_its_model_and_rules_and_is_idempotent(any_server):
    nurse, headers = any_server.create_user("staff"), {"Idempotency-Key": "one"}
    body = {"answers": ANSWERS, "patient": {"name": "Once Only"}}
    with ThreadPoolExecutor(6) as pool:
        saved = list(
            pool.map(
                lambda _: assert_success(nurse.post("/assessments", json=body, headers=headers), 201),
                range(6),
            )
        )
    assert all(assessment == saved[0] for assessment in saved)
    assert (saved[0]["model"], saved[0]["rules"]) == (cervirisk.load_model().id, Programme().id)
    assert assert_success(nurse.get("/dashboard"))["patients"] == 1
    error = assert_error(nurse.post("/assessments", json=body | {"pregnant": True}, headers=headers), 409)
    assert error["code"] == "key_reused"


def test_each_result_updates_the_next_step(nurse):
    patient_id = nurse.create_assessment(answers={"hiv": True})
    chart = nurse.record_result(patient_id, "hpv", "pending", 9)
    assert get_step(chart) == ("await_result", "result_pending")
    chart = nurse.record_result(patient_id, "hpv", "positive", 9)
    assert get_step(chart) == ("see_clinician", "positive_hpv")
    chart = nurse.record_result(patient_id, "colposcopy", "positive", 5)
    assert get_step(chart) == ("see_clinician", "positive_test")
    chart = nurse.record_result(patient_id, "biopsy", "positive", 5)
    assert get_step(chart) == ("see_clinician", "positive_biopsy")
    assert get_step(nurse.record_result(patient_id, "treatment")) == ("return_later", "after_treatment")
    assert nurse.fetch_all_items("/worklist") == []
    for invalid_fields in (
        {"kind": "hpv"},
        {"kind": "treatment", "result": "negative"},
        {"kind": "treatment", "date": format_days_ago(-5)},
    ):
        assert_error(
            nurse.post(f"/patients/{patient_id}/results", json={"date": format_days_ago(0)} | invalid_fields),
            422,
        )


def test_the_examined_estimate_maps_colposcopy_to_hinselmann_and_ignores_via(nurse):
    patient_id = nurse.create_assessment()
    assert nurse.record_result(patient_id, "via", "negative")["examined"] is None
    chart = nurse.record_result(patient_id, "colposcopy", "positive")
    answers = {name: float(value) for name, value in ANSWERS.items()} | {"hinselmann": 1}
    assert chart["examined"]["risk"] == pytest.approx(
        cervirisk.load_model("examined").predict(answers)["risk"][0], abs=1e-6
    )
    assert chart["advice"]["risk"] is None
    chart = nurse.record_result(patient_id, "hpv", "positive", 20)
    assert chart["examined"]["reason"] == "positive_hpv_or_via"


def test_search_and_duplicate_detection(nurse):
    person = {
        "name": "María José Núñez",
        "birth_date": "1990-04-05",
        "number": "00123",
        "phone": "+58 412-5550199",
    }
    patient_id = assert_success(nurse.post("/patients", json=person), 201)["id"]
    nurse.create_assessment("Mariana Other")
    for text, expected_total in {
        "nunez MAR": 1,
        "mari": 2,
        "123": 1,
        "0412 555 0199": 1,
        "1990-04-05": 1,
        ".*": 0,
        "ria": 0,
    }.items():
        assert search_patients(nurse, text)["total"] == expected_total, text
    for duplicate in (
        {"name": "NUNEZ, Maria Jose"},
        {"name": "Maria Nunez"},
        {"name": "Maria Jose Nunes"},
        {"name": "Maria Jose Nunez", "birth_date": "1990-05-04"},
        {"name": "Someone Else", "number": "123", "birth_date": "1970-01-01"},
    ):
        error = assert_error(nurse.post("/patients", json={"birth_date": "1990-04-05"} | duplicate), 409)
        assert [match["id"] for match in error["details"]] == [patient_id]
    assert_success(nurse.post("/patients", json={"name": "Lucia Perez", "birth_date": "1990-04-05"}), 201)
    assert_success(nurse.post("/patients", json={"name": person["name"], "birth_date": "1960-01-01"}), 201)
    twin = person | {"not_a_duplicate": True}
    assert assert_error(nurse.post("/patients", json=twin), 409)["code"] == "number_in_use"
    assert_success(nurse.post("/patients", json=twin | {"number": "124"}), 201)


def test_only_one_of_four_concurrent_registrations_of_a_record_number_succeeds(any_server):
    nurse = any_server.create_user("staff")
    person = {"name": "Ana Sol", "birth_date": "1990-04-05", "number": "7"}
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda _: nurse.post("/patients", json=person).status_code, range(4))
    assert sorted(statuses) == [201, 409, 409, 409]


def test_concurrent_edits_on_two_servers_all_persist(any_server):
    with closing(ClinicServer(any_server.location)) as second_server:
        admin, nurse = any_server.create_user("admin"), second_server.create_user("staff")
        patient_id = admin.create_assessment("Ana", person={"phone": "1"})
        path = f"/patients/{patient_id}"
        # FastAPI builds a route on first use under a warnings filter, which is not thread-safe.
        assert assert_success(admin.get(path)) == assert_success(nurse.get(path))
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    lambda index: (admin, nurse)[index % 2].record_result(
                        patient_id, "via", "negative", index
                    ),
                    range(16),
                )
            )
        original = {"name": "Ana", "phone": "1"}
        assert_success(admin.patch(path, json={"was": original, "now": original | {"phone": "2"}}))
        merged = assert_success(
            nurse.patch(path, json={"was": original, "now": original | {"name": "Ana Sol"}})
        )
        assert (merged["name"], merged["phone"], len(merged["results"])) == ("Ana Sol", "2", 16)
        conflict = assert_error(nurse.patch(path, json={"was": original, "now": {"phone": "3"}}), 409)
        assert conflict["details"][0]["current"] == "2"
        assert search_patients(admin, "sol")["total"] == 1
        assert_success(admin.delete(path))
        assert search_patients(nurse, "sol")["total"] == 0


def test_a_repeated_write_is_audited_as_a_read(server):
    admin = server.create_user("admin")
    patient_id = admin.create_assessment()
    result_id = admin.record_result(patient_id, "via", "negative")["results"][0]["id"]
    writes = [
        ("POST", "/patients", {"name": "Ada Okoro", "birth_date": "1970-02-03"}),
        ("POST", "/assessments", {"answers": ANSWERS, "patient_id": patient_id}),
        (
            "POST",
            f"/patients/{patient_id}/results",
            {"kind": "hpv", "result": "negative", "date": format_days_ago(0)},
        ),
        ("PATCH", f"/patients/{patient_id}", {"was": {"phone": ""}, "now": {"phone": "555"}}),
        (
            "PATCH",
            f"/patients/{patient_id}/entries/{result_id}",
            {"was": {"withdrawn": False}, "now": {"withdrawn": True}},
        ),
    ]
    for index, (method, path, body) in enumerate(writes):
        for repeat_count in (0, 1):
            assert_success(
                admin.request(method, path, json=body, headers={"Idempotency-Key": f"key-{index}"})
            )
            actions = [entry["action"] for entry in admin.fetch_all_items("/audit")]
            assert actions.count("patient.read") == index + repeat_count, path
