"""How reported results, symptoms and diagnoses combine across visits, through the API."""

from datetime import date

import pytest
from clinic.charts import (
    SECONDS_PER_DAY,
    build_result,
    create_nurse,
    fetch_chart,
    fetch_reason,
    get_step,
    reassess_patient,
    send_correction,
)
from clinic.harness import ANSWERS, assert_success, format_days_ago


@pytest.fixture
def nurse(server):
    return server.create_user("staff")


def import_csv(server, text):
    assert_success(server.create_user("admin").post("/imports", content=text, params={"save": True}))


def test_symptoms_and_hiv_status_persist_to_the_next_assessment(nurse):
    patient_id = nurse.create_assessment(answers={"age": 26, "hiv": True}, symptoms=["bleeding_after_sex"])
    body = {"answers": {"age": 26}, "patient_id": patient_id}
    assert assert_success(nurse.post("/assessments", json=body))["next_step"]["reason"] == "symptoms"
    chart = nurse.record_result(patient_id, "examination", days_ago=3)
    assert get_step(chart) == ("see_clinician", "symptoms")
    assert get_step(nurse.record_result(patient_id, "examination")) == ("screen_now", "never_screened")
    assessment = assert_success(nurse.post("/assessments", json=body | {"symptoms": ["pelvic_pain"]}))
    assert assessment["next_step"]["reason"] == "symptoms", "new symptoms on the day of an examination"


def test_an_undated_positive_reported_again_after_treatment_is_a_new_result(server):
    undated_history = [{"kind": "hpv", "result": "positive"}]
    server.clock_offset = -900 * SECONDS_PER_DAY
    patient_id = server.create_user("staff").create_assessment(history=undated_history)
    server.clock_offset = 0
    nurse = server.create_user("staff")
    chart = nurse.record_result(patient_id, "treatment", days_ago=800)
    assert get_step(chart) == ("screen_now", "after_treatment")
    body = {"answers": ANSWERS, "patient_id": patient_id, "history": undated_history}
    assert assert_success(nurse.post("/assessments", json=body))["next_step"]["reason"] == "positive_hpv"


def test_a_diagnosis_stays_open_until_an_examination_and_a_new_one_reopens(nurse):
    patient_id = nurse.create_assessment(answers={"dx_cin": True})
    chart = nurse.record_result(patient_id, "hpv", "negative")
    assert get_step(chart) == ("see_clinician", "earlier_diagnosis")
    nurse.record_result(patient_id, "examination")
    for diagnosis, expected_reason in (
        ({"dx_cin": True}, "routine"),
        ({"dx_cancer": True}, "earlier_diagnosis"),
    ):
        body = {"answers": ANSWERS | diagnosis, "patient_id": patient_id}
        assert assert_success(nurse.post("/assessments", json=body))["next_step"]["reason"] == expected_reason


def test_an_undated_history_does_not_clear_a_recorded_positive(nurse):
    patient_id = nurse.create_assessment()
    nurse.record_result(patient_id, "biopsy", "positive", 20)
    reassess_patient(
        nurse,
        patient_id,
        history=[build_result("via", "positive", None), build_result("treatment", None, None)],
    )
    assert fetch_reason(nurse, patient_id) == "positive_biopsy"


@pytest.mark.parametrize(("diagnosis", "days"), [("dx_cin", 900), ("dx_cancer", 900), ("dx_cancer", 100)])
def test_earlier_care_is_not_the_follow_up_of_a_new_diagnosis(server, diagnosis, days):
    patient_id = create_nurse(server, days_ago=500).create_assessment(answers={diagnosis: False})
    nurse = create_nurse(server, days_ago=0)
    nurse.record_result(patient_id, "colposcopy", "negative", days)
    nurse.record_result(patient_id, "hpv", "negative", days)
    assessment = reassess_patient(nurse, patient_id, {diagnosis: True})
    assert assessment["next_step"]["reason"] == "earlier_diagnosis"
    advice = nurse.record_result(patient_id, "examination")["advice"]
    assert advice["next_step"]["reason"] == "routine"
    assert (advice["risk"] is None) == (diagnosis == "dx_cancer")


@pytest.mark.parametrize(("column", "cell"), [("HPV", "positive"), ("Smokes", "yes")])
def test_an_imported_positive_or_assessment_reopens_the_record(server, nurse, column, cell):
    patient_id = nurse.create_assessment("Ana Sol", person={"number": "7"})
    assert_success(send_correction(nurse, patient_id, closed=(False, True)))
    import_csv(server, f"Name,Record number,Age,Date,{column}\nAna Sol,7,34,{format_days_ago(0)},{cell}\n")
    assert [row["id"] for row in nurse.fetch_all_items("/worklist")] == [patient_id]


@pytest.mark.parametrize("result", [None, "negative"])
def test_a_visits_own_history_never_closes_its_symptoms(nurse, result):
    patient_id = nurse.create_assessment(
        symptoms=["bleeding_after_sex"], history=[build_result("colposcopy", result, 0)]
    )
    assert (fetch_reason(nurse, patient_id), fetch_chart(nurse, patient_id)["advice"]["risk"]) == (
        "symptoms",
        None,
    )


def test_a_second_examination_on_one_day_closes_symptoms_reported_since_the_first(nurse):
    patient_id = nurse.create_assessment()
    nurse.record_result(patient_id, "examination")
    reassess_patient(nurse, patient_id, symptoms=["pelvic_pain"])
    assert [len(nurse.record_result(patient_id, "examination")["results"]) for _ in range(2)] == [2, 2]
    assert fetch_reason(nurse, patient_id) == "never_screened"


def test_an_imported_colposcopy_closes_the_symptoms_in_its_row(server, nurse):
    import_csv(server, "Name,Age,Date,Symptoms,Colposcopy\nAna Sol,34,2019-03-01,yes,negative\n")
    assert [row["reason"] for row in nurse.fetch_all_items("/worklist")] == ["never_screened"]


def test_a_recorded_result_reported_again_by_year_is_a_duplicate(nurse):
    year = date.today().year - 2
    patient_id = nurse.create_assessment()
    for result in (
        build_result("hpv", "positive", f"{year}-03-01"),
        build_result("treatment", None, f"{year}-04-01"),
    ):
        assert_success(nurse.post(f"/patients/{patient_id}/results", json=result))
    reported_by_year = build_result("hpv", "positive", str(year))
    assessment = reassess_patient(nurse, patient_id, history=[reported_by_year])
    assert assessment["next_step"]["reason"] == "after_treatment"
    assert [entry["reported"] for entry in fetch_chart(nurse, patient_id)["results"]] == [False, False]
    assessment = reassess_patient(nurse, patient_id, history=[reported_by_year, reported_by_year])
    assert assessment["next_step"]["reason"] == "positive_hpv"
