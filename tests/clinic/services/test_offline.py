"""Offline entries, through the API."""

import pytest
from clinic.charts import fetch_chart, search_patients
from clinic.harness import ANSWERS, assert_error, assert_success, format_days_ago
from clinic.sealing import seal_entry, send_offline_entry


def search_charts(client, name):
    return [fetch_chart(client, row["id"]) for row in search_patients(client, name)["items"]]


@pytest.mark.parametrize(("role", "expected_author"), [("woman", "nurse"), ("staff", "daisy (nurse)")])
def test_only_staff_are_named_as_authors(server, role, expected_author):
    nurse, author = server.create_user("staff", "nurse"), server.create_user(role, "daisy")
    assert send_offline_entry(nurse, {"name": "Ada Okoro"}, author=author.id) == "saved"
    assert search_charts(nurse, "Okoro")[0]["assessments"][0]["by"] == expected_author


def test_a_likely_duplicate_is_held_and_then_saved_once_with_its_original_date(server):
    nurse = server.create_user("staff")
    person = {"name": "Ada Okoro", "phone": "555 010 0200"}
    patient_id = nurse.create_assessment(person["name"], person=person)
    assert send_offline_entry(nurse, person) == "held"
    (held,) = nurse.fetch_all_items("/outbox")
    path = f"/outbox/{held['id']}"
    assert assert_error(nurse.post(path, json=held["entry"]["assessment"]), 409)["code"] == "likely_duplicate"
    corrected = {"answers": ANSWERS, "patient_id": patient_id}
    assert assert_success(nurse.post(path, json=corrected), 201) == {"patient_id": patient_id}
    assert_error(nurse.post(path, json=corrected), 404)
    (chart,) = search_charts(nurse, "Okoro")
    assert [assessment["date"] for assessment in chart["assessments"]] == [
        format_days_ago(0),
        format_days_ago(3),
    ]
    assert nurse.fetch_all_items("/outbox") == []


def test_erasing_a_patient_deletes_her_held_entries_but_not_a_namesakes(server):
    admin = server.create_user("admin")
    person = {"name": "Ada Okoro", "number": "A-1"}
    patient_id = admin.create_assessment(person["name"], person=person)
    invalid_assessment = {"answers": {"age": 500}}
    assert send_offline_entry(admin, None, assessment=invalid_assessment | {"patient": person}) == "held"
    status = send_offline_entry(admin, None, assessment=invalid_assessment | {"patient_id": patient_id})
    assert status == "held"
    status = send_offline_entry(admin, None, patient_id=patient_id, result={"kind": "hpv", "date": "never"})
    assert status == "held"
    assert send_offline_entry(admin, {"name": "Ada Okoro"}) == "held"
    assert_success(admin.delete(f"/patients/{patient_id}"), 204)
    (remaining,) = admin.fetch_all_items("/outbox")
    assert remaining["entry"]["assessment"] == {"answers": ANSWERS, "patient": {"name": "Ada Okoro"}}


def test_a_held_entrys_problem_is_translated_when_it_is_read(server):
    nurse = server.create_user("staff")
    nurse.headers["Accept-Language"] = "es"
    status = send_offline_entry(nurse, {"name": "Wanda Mismatch", "birth_date": format_days_ago(365 * 60)})
    assert status == "held"
    english, spanish = (nurse.fetch_all_items("/outbox", lang=code)[0]["problem"] for code in ("en", "es"))
    assert english == "Her age does not match her date of birth."
    assert "nacimiento" in spanish


def send_ticket_entry(client, registration_key, name, result):
    """Send a format 2 result for the woman whom the entry with `registration_key` registers."""
    fields = {
        "assessment": None,
        "registration": {"author": client.id, "key": registration_key},
        "person": {"name": name, "age": ANSWERS["age"]},
        "results": [result | {"date": format_days_ago(3)}],
    }
    return assert_success(client.post("/outbox", json=seal_entry(client, None, **fields) | {"format": 2}))[
        "status"
    ]


def test_a_result_that_arrives_before_her_registration_is_saved_with_it(server):
    nurse = server.create_user("staff")
    assert send_ticket_entry(nurse, "first", "Ada Okoro", {"kind": "via", "result": "positive"}) == "held"
    assert send_ticket_entry(nurse, "first", "Bea Soto", {"kind": "treatment"}) == "held"
    assert send_offline_entry(nurse, {"name": "Ada Okoro"}, key="first") == "saved"
    assert send_ticket_entry(nurse, "first", "Okoro Adah", {"kind": "hpv", "result": "pending"}) == "saved"
    (chart,) = search_charts(nurse, "Okoro")
    assert sorted(entry["kind"] for entry in chart["results"]) == ["hpv", "via"]
    (held,) = nurse.fetch_all_items("/outbox")
    assert held["problem"] == "This name or age differs from the one under that ticket number."
    assert (held["entry"]["person"]["name"], held["patient_name"]) == ("Bea Soto", None)


def test_a_result_follows_a_held_registration_to_the_record_that_staff_chose(server):
    nurse = server.create_user("staff")
    patient_id = nurse.create_assessment("Ada Okoro")
    assert send_offline_entry(nurse, {"name": "Ada Okoro"}, key="first") == "held"
    (held,) = nurse.fetch_all_items("/outbox")
    assert_success(
        nurse.post(f"/outbox/{held['id']}", json={"answers": ANSWERS, "patient_id": patient_id}), 201
    )
    assert send_ticket_entry(nurse, "first", "Ada Okoro", {"kind": "via", "result": "positive"}) == "saved"
    assert fetch_chart(nurse, patient_id)["action"]["code"] == "ablation"


def test_a_held_result_of_format_1_has_her_name_and_can_be_corrected(server):
    nurse = server.create_user("staff")
    patient_id = nurse.create_assessment("Ada Okoro")
    biopsy = {"kind": "biopsy", "result": "positive", "date": "1925-03-01"}
    assert send_offline_entry(nurse, None, assessment=None, patient_id=patient_id, result=biopsy) == "held"
    (held,) = nurse.fetch_all_items("/outbox")
    assert (held["patient_name"], held["entry"]["result"]) == ("Ada Okoro", biopsy)
    corrected = {"patient_id": patient_id, "results": [biopsy | {"date": "2025-03-01"}]}
    assert_success(nurse.post(f"/outbox/{held['id']}", json=corrected), 201)
    assert [entry["date"] for entry in fetch_chart(nurse, patient_id)["results"]] == ["2025-03-01"]
    assert nurse.fetch_all_items("/outbox") == []


def test_reading_or_deleting_a_held_entry_is_in_her_records_audit_log(server):
    admin = server.create_user("admin")
    patient_id = admin.create_assessment("Ada Okoro")
    biopsy = {"kind": "biopsy", "result": "positive", "date": "1925-03-01"}
    assert send_offline_entry(admin, None, assessment=None, patient_id=patient_id, result=biopsy) == "held"
    (held,) = admin.fetch_all_items("/outbox")
    assert_success(admin.delete(f"/outbox/{held['id']}"), 204)
    actions = [entry["action"] for entry in admin.fetch_all_items("/audit", record=patient_id)]
    assert actions == ["outbox.dismiss", "outbox.read", "assessment.add"]


def test_an_entry_for_a_woman_recorded_as_dead_is_held(server):
    nurse = server.create_user("staff")
    person = {"name": "Ada Okoro", "number": "A-1"}
    patient_id = nurse.create_assessment(person["name"], person=person)
    assert_success(nurse.post(f"/patients/{patient_id}/calls", json={"outcome": "died"}), 201)
    results = [{"kind": "via", "grade": "suspected_cancer", "date": format_days_ago(3)}]
    assert send_offline_entry(nurse, person, results=results) == "held"
    (held,) = nurse.fetch_all_items("/outbox")
    assert (held["patient_name"], held["entry"]["results"]) == ("Ada Okoro", results)
    assert held["problem"].startswith("Her record says that she has died.")
