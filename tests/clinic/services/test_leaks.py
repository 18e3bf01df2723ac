"""What a reply, a cookie or an upload may reveal or leave behind."""

import tempfile
from contextlib import closing

import httpx
import pytest
from clinic.harness import ANSWERS, PASSWORD, ClinicServer, assert_error, assert_success

from cervirisk.clinic.stores.location import ClinicLocation
from cervirisk.clinic.stores.migrations import steps
from cervirisk.clinic.stores.migrations.record_set import RecordSet
from cervirisk.clinic.stores.records import IdempotencyRecord


def test_conflict_that_reveals_a_value_is_audited(shared_server):
    admin = shared_server.create_user("admin")
    patient_id = admin.create_assessment("Ana Diaz")
    amendment = {"was": {"name": "A guess"}, "now": {"name": "Another"}}
    error = assert_error(admin.patch(f"/patients/{patient_id}", json=amendment), 409)
    assert error["details"][0]["current"] == "Ana Diaz"
    entries = admin.fetch_all_items("/audit", record=patient_id)
    assert [entry["user"] for entry in entries if entry["action"] == "patient.read"] == [admin.id]


def test_stale_staff_update_conflicts(shared_server):
    admin, nurse = shared_server.create_user("admin"), shared_server.create_user("staff")
    path = f"/users/{nurse.id}"
    stale = next(user for user in admin.fetch_all_items("/users") if user["id"] == nurse.id)
    assert_success(admin.patch(path, json={"disabled": True, "version": stale["version"]}))
    error = assert_error(admin.patch(path, json={"disabled": False, "version": stale["version"]}), 409)
    assert error["code"] == "edit_conflict"
    assert next(user for user in admin.fetch_all_items("/users") if user["id"] == nurse.id)["disabled"]


def test_two_servers_on_one_host_keep_separate_cookies(shared_server, tmp_path):
    with (
        closing(ClinicServer(ClinicLocation(tmp_path / "other"))) as other_server,
        httpx.Client(headers={"X-Requested-With": "app"}, trust_env=False) as browser,
    ):
        urls = {"first": f"{shared_server.url}/api/v1", "second": f"{other_server.url}/api/v1"}
        for name, url in urls.items():
            assert_success(browser.post(f"{url}/account", json={"username": name, "password": PASSWORD}))
        for name, url in urls.items():
            assert assert_success(browser.get(f"{url}/session"))["user"]["name"] == name


def test_upload_is_audited_and_touches_no_file(server, monkeypatch):
    admin = server.create_user("admin")
    patient_id = admin.create_assessment("Rosa Vega", person={"number": "77"})
    monkeypatch.setattr(tempfile, "_get_candidate_names", lambda: pytest.fail("a temporary file was created"))
    report = assert_success(admin.post("/imports", content=b"Name,Record number,Age\nRosa Vega,77,34\n"))
    assert (report["saved"], report["known_patients"]) == (False, 1)
    actions = [entry["action"] for entry in admin.fetch_all_items("/audit", record=patient_id)]
    assert actions.count("patient.import_preview") == 1


def test_server_survives_an_upload_that_would_exhaust_memory(shared_server, samples_directory):
    admin = shared_server.create_user("admin")
    content = (samples_directory / "faults" / "stray_cell.xlsx").read_bytes()
    error = assert_error(admin.post("/imports", params={"format": "xlsx"}, content=content), 422)
    assert "XFD1048576" in error["message"]
    assert_success(admin.get("/worklist"))


def test_erasing_an_account_deletes_its_idempotency_records_only(any_server):
    first, second = any_server.create_user("woman"), any_server.create_user("woman")
    for woman in (first, second):
        saved = assert_success(
            woman.post("/assessments", json={"answers": ANSWERS}, headers={"Idempotency-Key": "a"})
        )
        assert_success(woman.delete(f"/assessments/{saved['id']}", headers={"Idempotency-Key": "b"}))
    assert_success(first.post("/account/erase", json={"password": PASSWORD}))
    receipts = any_server.clinic.vault.iterate_records(IdempotencyRecord)
    assert [receipt.owner for receipt in receipts] == [second.id] * 2


def test_migration_tags_or_deletes_the_idempotency_records_of_women(shared_server):
    records = RecordSet([], shared_server.clinic.vault.keyring)
    records.put("user", {"id": "kept", "role": "woman"})
    records.put("audit", {"id": "1", "user": "erased", "action": "account.erase"})
    for owner in ("kept", "erased", "patient"):
        records.put("receipt", {"id": owner, "request": None, "result": [owner, "entry"]})
    steps._assign_receipt_owners(records)
    assert {record.id: record.tag for record in records if record.kind == "receipt"} == {
        "kept": "kept",
        "patient": None,
    }
