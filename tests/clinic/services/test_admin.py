"""The audit log's filters and names, the export over HTTP, model names and user names."""

import json
from io import BytesIO

import polars as pl
import pytest
from clinic.charts import fetch_chart, send_correction
from clinic.harness import PASSWORD, assert_error, assert_success, format_days_ago

import cervirisk
from cervirisk.clinic.services import audit
from cervirisk.clinic.stores.records import AuditEntry


def test_a_records_log_includes_lists_and_merged_records_and_names_each_change(any_server, monkeypatch):
    admin, nurse = any_server.create_user("admin"), any_server.create_user("staff")
    ana_id, duplicate_id, bea_id = map(admin.create_assessment, ("Ana Sol", "Anna Sol", "Bea Paz"))
    fetch_chart(nurse, duplicate_id)
    fetch_chart(nurse, bea_id)
    assert_success(nurse.get("/worklist"))
    assert_success(admin.post(f"/patients/{ana_id}/merges", json={"patient_id": duplicate_id}))
    (result,) = nurse.record_result(ana_id, "via", "positive", 2)["results"]
    assert_success(send_correction(nurse, ana_id, result["id"], result=("positive", "negative")))

    monkeypatch.setattr(audit, "MAX_SCANNED_ENTRIES", 3)
    entries = admin.fetch_all_items("/audit", record=ana_id, user=nurse.id, limit=2)
    assert [entry["action"] for entry in entries] == [
        "patient.correct",
        "result.add",
        "worklist.read",
        "patient.read",
    ]
    assert {entry["subjects"][0]["name"] for entry in entries} == {"Ana Sol"}
    assert [entries[0][name] for name in ("changes", "entry_kind", "entry_date")] == [
        ["result"],
        "via",
        format_days_ago(2),
    ]
    monkeypatch.undo()

    assert_success(admin.patch(f"/users/{nurse.id}", json={"role": "admin", "disabled": False}))
    entry = admin.fetch_all_items("/audit", record=nurse.id)[0]
    assert (entry["subjects"][0]["name"], entry["changes"]) == (nurse.name, ["role.admin"])
    assert_success(admin.delete(f"/patients/{ana_id}"))
    assert "Sol" not in json.dumps(admin.fetch_all_items("/audit"))
    assert "Paz" not in str(list(any_server.clinic.vault.iterate_records(AuditEntry)))


def test_the_log_is_filtered_by_the_clinics_days(server):
    admin = server.create_user("admin")
    for time_zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):
        assert_success(admin.patch("/settings", json={"time_zone": time_zone}))
        today = server.clinic.vault.get_current_date()
        yesterday, tomorrow = (today.fromordinal(today.toordinal() + offset) for offset in (-1, 1))
        assert admin.fetch_all_items("/audit", **{"from": today, "to": today})[0]["action"] == "time_zone.set"
        assert admin.fetch_all_items("/audit", to=yesterday) == []
        assert admin.fetch_all_items("/audit", **{"from": tomorrow}) == []
    for query in ({"from": tomorrow, "to": today}, {"to": "9999-12-31"}, {"from": "0001-01-01"}):
        assert_error(admin.get("/audit", params=query), 422)


def test_an_admin_exports_the_cohort(server):
    admin = server.create_user("admin")
    assert assert_error(admin.get("/export"), 409)["code"] == "nothing_to_export"
    admin.record_result(admin.create_assessment("Ana Sol"), "via", "positive")
    response = admin.get("/export")
    assert pl.read_csv(BytesIO(response.content)).select("age", "screen_positive").rows() == [(34, 1)]
    assert ("Sol" not in response.text, response.headers["Cache-Control"]) == (True, "no-store")
    assert admin.fetch_all_items("/audit")[0]["action"] == "cohort.export"


def test_a_model_has_a_name_that_another_upload_changes(shared_server):
    admin = shared_server.create_user("admin")
    content = cervirisk.load_model().content
    for query, expected_name in (
        ({}, f"Model uploaded on {format_days_ago(0)}"),
        ({"name": "Kisumu 2026"}, "Kisumu 2026"),
        ({}, "Kisumu 2026"),
    ):
        model = assert_success(admin.post("/models", content=content, params=query), 201)
        assert (model["name"], model["added"][:10]) == (expected_name, format_days_ago(0))
    assert admin.fetch_all_items("/audit", record=model["id"])[0]["subjects"][0]["name"] == "Kisumu 2026"


@pytest.mark.parametrize("name", ["सुनीता", "สมศรี", "李娜", "فاطمة", "தமிழ்", "ሰላም", "བདེ་སྐྱིད", "ශ්\u200dරියා"])
def test_a_user_name_may_be_in_any_script(shared_server, name):
    client = shared_server.create_client()
    assert_success(client.post("/account", json={"username": name, "password": PASSWORD}), 201)
    assert assert_success(client.sign_in(name).get("/session"))["user"]["name"] == name


def test_an_invisible_character_does_not_make_another_user_name(shared_server):
    shared_server.create_user("woman", "amina")
    for name, status in {
        "ami\u200dna": 409,
        "amina\ufe0f": 409,
        "ami\u202ena": 422,
        "\u0941\u0941\u0941": 422,
        "ab": 422,
    }.items():
        assert_error(
            shared_server.create_client().post("/account", json={"username": name, "password": PASSWORD}),
            status,
        )
