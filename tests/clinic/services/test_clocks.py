"""One time zone and a stored order of entry: no phone's or server's clock closes an open problem."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from clinic.charts import (
    build_result,
    create_nurse,
    fetch_chart,
    fetch_reason,
    get_step,
    reassess_patient,
    search_patients,
)
from clinic.harness import ANSWERS, assert_error, assert_success, build_location_options, format_days_ago
from clinic.sealing import send_offline_entry

from cervirisk.clinic.services.export import build_cohort_table

BLEEDING = ["bleeding_after_sex"]


@pytest.fixture(scope="module")
def nurse(shared_server):
    return shared_server.create_user("staff")


def test_a_colposcopy_dated_tomorrow_does_not_examine_later_bleeding(nurse):
    patient_id = nurse.create_assessment()
    chart = nurse.record_result(patient_id, "colposcopy", "negative", -1)
    assert chart["results"][0]["date"] == format_days_ago(0)
    assert reassess_patient(nurse, patient_id, symptoms=BLEEDING)["next_step"]["reason"] == "symptoms"
    assert {row["id"]: row["group"] for row in nurse.fetch_all_items("/worklist")}[patient_id] == "urgent"


@pytest.mark.parametrize(
    ("days_ago", "in_clinic_time", "expected_symptoms"),
    [(1, False, []), (1, True, BLEEDING), (2, False, BLEEDING)],
)
def test_only_a_phone_a_day_behind_clears_a_symptom_with_an_earlier_date(
    nurse, days_ago, in_clinic_time, expected_symptoms
):
    patient_id = nurse.create_assessment(symptoms=BLEEDING)
    chart = nurse.record_result(patient_id, "examination", None, days_ago, in_clinic_time=in_clinic_time)
    assert chart["symptoms"] == expected_symptoms


def test_a_via_from_a_phone_a_day_behind_is_exported_as_screening(server):
    nurse = server.create_user("staff")
    nurse.record_result(nurse.create_assessment(), "via", "positive", 1)
    assert build_cohort_table(server.clinic.vault)["screen_positive"].to_list() == [1]


def test_entries_made_after_the_servers_clock_is_set_back_are_the_latest(server):
    nurse = server.create_user("staff")
    patient_id = nurse.create_assessment()
    nurse.record_result(patient_id, "examination")
    nurse.record_result(patient_id, "treatment")
    nurse = create_nurse(server, days_ago=3)
    reassess_patient(nurse, patient_id, {"hiv": True, "partners": 7}, symptoms=BLEEDING)
    chart = fetch_chart(nurse, patient_id)
    assert (chart["hiv"], chart["symptoms"], chart["answers"]["partners"]) == (True, BLEEDING, 7)
    assert chart["assessments"][0]["symptoms"] == BLEEDING
    assert [row["reason"] for row in nurse.fetch_all_items("/worklist")] == ["symptoms"]
    assert nurse.record_result(patient_id, "examination", None, 3)["symptoms"] == []
    assert get_step(nurse.record_result(patient_id, "via", "positive", 3))[0] == "see_clinician"


def test_earlier_care_is_not_the_follow_up_of_a_cancer_reported_after_the_clock_is_set_back(server):
    nurse = server.create_user("staff")
    patient_id = nurse.create_assessment()
    nurse.record_result(patient_id, "colposcopy", "negative")
    assessment = reassess_patient(create_nurse(server, days_ago=3), patient_id, {"dx_cancer": True})
    assert assessment["next_step"]["reason"] == "earlier_diagnosis"


def test_an_examination_closes_a_symptom_from_when_the_clock_was_ahead(server):
    patient_id = create_nurse(server, days_ago=-30).create_assessment(symptoms=BLEEDING)
    assert create_nurse(server, days_ago=0).record_result(patient_id, "examination")["symptoms"] == []


@pytest.mark.parametrize(("online_hiv", "offline_hiv"), [(False, True), (True, False)])
def test_an_offline_entrys_date_hides_neither_hiv_nor_a_symptom(nurse, online_hiv, offline_hiv):
    patient_id = nurse.create_assessment(answers={"hiv": online_hiv})
    nurse.record_result(patient_id, "examination")
    assessment = {"answers": ANSWERS | {"hiv": offline_hiv}, "symptoms": BLEEDING, "patient_id": patient_id}
    assert send_offline_entry(nurse, None, assessment=assessment) == "saved"
    chart = fetch_chart(nurse, patient_id)
    assert (chart["hiv"], chart["symptoms"]) == (True, BLEEDING)
    assert nurse.record_result(patient_id, "examination")["symptoms"] == []
    reassess_patient(nurse, patient_id, {"hiv": False})
    assert fetch_chart(nurse, patient_id)["hiv"] is False


@pytest.mark.parametrize(
    ("name", "phone_date"),
    [("Ines Roca", "1970-01-01"), ("Zuri Kamau", "2015-01-01"), ("Mei Tan", "2099-01-01")],
)
def test_an_offline_entry_from_a_wrong_clock_is_dated_on_arrival_or_held(nurse, name, phone_date):
    assessment = {"answers": ANSWERS | {"age": 45}, "patient": {"name": name}}
    assert send_offline_entry(nurse, None, assessment=assessment, date=phone_date) == "saved"
    (row,) = search_patients(nurse, name)["items"]
    assert (row["age"], row["due"]) == (45, format_days_ago(0))
    result = build_result("hpv", "negative", phone_date)
    assert send_offline_entry(nurse, None, patient_id=row["id"], result=result, date=phone_date) == "held"
    assert fetch_reason(nurse, row["id"]) == "never_screened"


def test_entries_are_dated_in_the_clinics_time_zone(server, run_cli):
    instant = datetime.combine(date.today(), datetime.min.time(), UTC).replace(hour=10, minute=30)
    server.clock_offset = instant.timestamp() - datetime.now(UTC).timestamp()
    admin = server.create_user("admin")
    assert assert_success(admin.get("/settings"))["time_zone"] is None
    assert_success(admin.patch("/settings", json={"time_zone": "pacific/kiritimati"}))
    assert fetch_chart(admin, admin.create_assessment())["assessments"][0]["date"] == format_days_ago(-1)
    command = ["clinic", "set-time-zone", *build_location_options(server.location)]
    assert "Time zone: Pacific/Pago_Pago" in run_cli(*command, "Pacific/Pago Pago").stdout
    assert fetch_chart(admin, admin.create_assessment())["assessments"][0]["date"] == format_days_ago(1)
    clinic_time = datetime.fromisoformat(assert_success(admin.get("/session"))["clinic_time"])
    assert clinic_time.utcoffset() == instant.astimezone(ZoneInfo("Pacific/Pago_Pago")).utcoffset()
    assert "not a time zone" in run_cli(*command, "Nairobi time", exit_code=2).stderr
    assert_error(admin.patch("/settings", json={"time_zone": "Africa"}), 422)
