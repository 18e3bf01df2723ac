"""Merging, undoing, moving an entry and the admin's lists, through the API."""

import shutil
from contextlib import closing

import pytest
from clinic.charts import (
    build_result,
    fetch_chart,
    fetch_reason,
    reassess_patient,
    search_patients,
    send_correction,
)
from clinic.harness import ClinicServer, assert_error, assert_success
from clinic.stores.samples import VERSION_1_DIRECTORY

from cervirisk.clinic.services import duplicates


@pytest.fixture(scope="module")
def admin(shared_server):
    return shared_server.create_user("admin")


def merge(client, target_id, source_id):
    return client.post(f"/patients/{target_id}/merges", json={"patient_id": source_id})


def move(client, source_id, entry_id, target_id):
    return client.post(f"/patients/{source_id}/entries/{entry_id}/move", json={"patient_id": target_id})


def list_results(chart):
    return [(entry["kind"], entry["result"]) for entry in chart["results"]]


def test_a_merge_loses_nothing_and_its_undo_restores_both_charts(any_server):
    admin, nurse = any_server.create_user("admin"), any_server.create_user("staff")
    old_id = nurse.create_assessment(
        "Yesenia López", answers={"hiv": True}, person={"number": "7", "phone": "555 010 0001"}
    )
    nurse.record_result(old_id, "via", "positive", 60)
    new_id = nurse.create_assessment(
        "Jesenia Lopes", answers={"hiv": None}, person={"number": "8", "phone": "555 010 0002"}
    )
    charts = [fetch_chart(nurse, patient_id) for patient_id in (old_id, new_id)]

    merged = assert_success(merge(nurse, new_id, old_id))
    assert (merged["hiv"], merged["advice"]["next_step"]["code"]) == (True, "see_clinician")
    assert [(item["id"], item["name"], item["by"]) for item in merged["merges"]] == [
        (old_id, "Yesenia López", nurse.name)
    ]
    assert fetch_chart(nurse, old_id) == merged
    assert (
        assert_success(nurse.get(f"/assessments/{charts[0]['assessments'][0]['id']}"))["patient_id"] == new_id
    )
    for text in ("7", "8", "555 010 0001", "Yesenia López"):
        assert [row["id"] for row in search_patients(nurse, text)["items"]] == [new_id], text
    old_details = {"name": "Yesenia López", "number": "7", "age": 34}
    assert assert_success(nurse.post("/patients/matches", json=old_details))["verdict"] == "same"
    assert assert_success(nurse.get("/dashboard"))["patients"] == 1
    assert_error(merge(nurse, old_id, new_id), 422)

    assert_success(nurse.delete(f"/patients/{new_id}/merges/{old_id}"))
    assert [fetch_chart(nurse, patient_id) for patient_id in (old_id, new_id)] == charts
    assert_error(nurse.delete(f"/patients/{new_id}/merges/{old_id}"), 404)
    assert_success(merge(nurse, new_id, old_id))
    audit_log = {(entry["name"], entry["action"]) for entry in admin.fetch_all_items("/audit", record=old_id)}
    assert {(nurse.name, "patient.merge_into"), (nurse.name, "patient.unmerge")} <= audit_log


def test_an_undo_keeps_what_was_entered_since(admin):
    reported = build_result("cytology", "positive", "2020")
    target_id = admin.create_assessment()
    source_id = admin.create_assessment(person={"phone": "555 050 0001"}, history=[reported])
    entry_id = admin.record_result(source_id, "via", "positive", 9)["results"][0]["id"]
    assert_success(send_correction(admin, target_id, closed_reason=(None, "moved")))
    assert_success(merge(admin, target_id, source_id))
    admin.record_result(source_id, "hpv", "positive")
    reassess_patient(admin, source_id, history=[reported])
    assert_success(send_correction(admin, source_id, entry_id, result=("positive", "negative")))
    assert_success(send_correction(admin, target_id, address=("", "Ahero")))
    target = assert_success(admin.delete(f"/patients/{target_id}/merges/{source_id}"))
    assert list_results(target) == [("hpv", "positive"), ("cytology", "positive")]
    assert (target["phone"], target["address"], target["closed"]) == ("", "Ahero", False)
    source = fetch_chart(admin, source_id)
    assert list_results(source) == [("via", "negative"), ("cytology", "positive")]
    assert [correction["now"] for correction in source["corrections"]] == [{"result": "negative"}]


def test_an_undo_does_not_close_a_record_whose_result_has_become_positive(admin):
    target_id, source_id = admin.create_assessment(), admin.create_assessment()
    entry_id = admin.record_result(target_id, "via", "negative")["results"][0]["id"]
    assert_success(send_correction(admin, target_id, closed_reason=(None, "moved")))
    assert_success(merge(admin, target_id, source_id))
    assert_success(send_correction(admin, target_id, entry_id, result=("negative", "positive")))
    assert not assert_success(admin.delete(f"/patients/{target_id}/merges/{source_id}"))["closed"]


def test_a_moved_entry_takes_its_effects_with_it(admin):
    source_id = admin.create_assessment(
        answers={"hiv": True}, history=[build_result("via", "negative", "2020")]
    )
    target_id = admin.create_assessment()
    assert_success(send_correction(admin, source_id, closed_reason=(None, "declined")))
    chart = admin.record_result(source_id, "hpv", "positive", 5)
    source = assert_success(move(admin, source_id, chart["results"][0]["id"], target_id))
    assert (source["closed_reason"], fetch_reason(admin, target_id)) == ("declined", "positive_hpv")
    assert source["corrections"][-1]["now"] == {"patient_id": target_id}

    assessment_id = chart["assessments"][0]["id"]
    older_id = assert_success(admin.post("/patients", json={"name": "Much Older", "birth_date": "1950"}))[
        "id"
    ]
    assert_error(move(admin, source_id, assessment_id, older_id), 422)
    source = assert_success(move(admin, source_id, assessment_id, target_id))
    assert (source["results"], source["hiv"], source["birth_date_estimated"]) == ([], None, True)
    assert list_results(fetch_chart(admin, target_id)) == [("hpv", "positive"), ("via", "negative")]


def test_a_moved_result_does_not_return_with_the_next_import(admin):
    register = "Name,Record number,Date of birth,Date,VIA\nPetra Moved,P-1,1985-03-04,2024-05-20,positive\n"
    assert_success(admin.post("/imports", content=register, params={"save": True}))
    (row,) = search_patients(admin, "P-1")["items"]
    assert_success(
        move(admin, row["id"], fetch_chart(admin, row["id"])["results"][0]["id"], admin.create_assessment())
    )
    assert_success(admin.post("/imports", content=register, params={"save": True}))
    assert fetch_chart(admin, row["id"])["results"] == []


def test_likely_duplicates_are_listed_once_until_they_are_resolved(server, monkeypatch):
    monkeypatch.setattr(duplicates, "_PATIENTS_PER_PAGE", 2)
    admin = server.create_user("admin")
    ids = [
        assert_success(
            admin.post(
                "/patients", json={"name": name, "birth_date": born, "phone": phone, "not_a_duplicate": True}
            )
        )["id"]
        for name, born, phone in (
            ("Mariam Juma", "1984-05-17", ""),
            ("Maryam Juma", "1984-05-17", ""),
            ("Irene Otieno", "1990-02-03", "0712 555 001"),
            ("Irene A. Otieno", "1960-08-09", "+254712555001"),
            ("Grace Wanjiru", "1984-05-17", ""),
        )
    ]

    def list_pairs():
        return sorted(
            sorted(ids.index(side["id"]) for side in pair.values())
            for pair in admin.fetch_all_items("/duplicates", limit=1)
        )

    assert list_pairs() == [[0, 1], [2, 3]]
    assert_success(merge(admin, ids[0], ids[1]))
    assert_success(admin.post(f"/patients/{ids[3]}/distinct", json={"patient_id": ids[2]}), 204)
    assert list_pairs() == []


def test_records_that_version_1_joined_wrongly_are_listed(location, key_directory):
    """Version 0.1.0 wrote this store, by importing the register beside it."""
    shutil.copytree(VERSION_1_DIRECTORY / "joined", location.data_dir)
    with closing(ClinicServer(location)) as server:
        admin = server.create_user("admin")
        records = admin.fetch_all_items("/suspect-records", limit=1)
        assert {record["name"]: record["suspicions"] for record in records} == {
            "Susan Kamau": ["other_name"],
            "मोना देवी": ["vowel_signs"],
            "Irene Otieno": ["hiv_reversed"],
        }
        assert_success(admin.delete(f"/suspect-records/{records[0]['id']}"), 204)
        assert admin.fetch_all_items("/suspect-records") == records[1:]
        (row,) = search_patients(admin, "Lusia Nunes")["items"]
        assert fetch_chart(admin, row["id"])["number"] == "613"


def test_a_result_that_both_records_held_is_shown_corrected_and_moved_as_one(admin):
    patient_ids = [admin.create_assessment() for _index in range(3)]
    for patient_id in patient_ids:
        admin.record_result(patient_id, "via", "positive", 20)
    target_id, other_id = patient_ids[0], admin.create_assessment()
    for source_id in patient_ids[1:]:
        (entry,) = assert_success(merge(admin, target_id, source_id))["results"]
    assert ": ." not in fetch_chart(admin, target_id)["precancer_source"]

    chart = assert_success(send_correction(admin, target_id, entry["id"], withdrawn=(False, True)))
    assert (len(chart["results"]), len(chart["corrections"])) == (1, 1)
    assert fetch_reason(admin, target_id) == "never_screened"
    assert_success(send_correction(admin, target_id, entry["id"], withdrawn=(True, False)))
    for source_id in patient_ids[1:]:
        assert_success(admin.delete(f"/patients/{target_id}/merges/{source_id}"))
    assert {fetch_reason(admin, patient_id) for patient_id in patient_ids} == {"positive_test"}

    assert_success(merge(admin, target_id, patient_ids[1]))
    assert assert_success(move(admin, target_id, entry["id"], other_id))["results"] == []


def test_a_positive_entered_after_a_wrong_merge_survives_its_undo(admin):
    target_id, source_id = admin.create_assessment(), admin.create_assessment()
    admin.record_result(source_id, "via", "positive", 3)
    assert_success(merge(admin, target_id, source_id))
    assert list_results(admin.record_result(target_id, "via", "positive", 3)) == [("via", "positive")]
    assert_success(admin.delete(f"/patients/{target_id}/merges/{source_id}"))
    for patient_id in (target_id, source_id):
        assert list_results(fetch_chart(admin, patient_id)) == [("via", "positive")]


def test_a_closed_record_whose_result_became_positive_is_open_after_an_undo(admin):
    target_id, source_id = admin.create_assessment(), admin.create_assessment()
    entry_id = admin.record_result(source_id, "hpv", "pending", 9)["results"][0]["id"]
    assert_success(send_correction(admin, source_id, closed_reason=(None, "moved")))
    assert_success(merge(admin, target_id, source_id))
    assert_success(send_correction(admin, target_id, entry_id, result=("pending", "positive")))
    assert_success(admin.delete(f"/patients/{target_id}/merges/{source_id}"))
    assert not fetch_chart(admin, source_id)["closed"]
