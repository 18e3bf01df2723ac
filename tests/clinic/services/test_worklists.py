"""The worklist, the recall list and the dashboard, through the API."""

import pytest
from clinic.charts import (
    SECONDS_PER_DAY,
    build_result,
    create_nurse,
    fetch_reason,
    reassess_patient,
    search_patients,
)
from clinic.harness import ANSWERS, assert_success, build_location_options, format_days_ago

HIGH_RISK_ANSWERS = {"partners": 9, "smokes": True, "smokes_years": 18, "stds": True, "hiv": True}


@pytest.fixture
def nurse(server):
    return server.create_user("staff")


def get_names(rows):
    return [row["name"] for row in rows]


def test_the_worklist_is_ordered_by_group_then_by_risk_and_waiting_time(any_server):
    any_server.clock_offset = -28 * SECONDS_PER_DAY
    any_server.create_user("staff").create_assessment("due, low risk, waiting")
    any_server.clock_offset = 0
    nurse = any_server.create_user("staff")
    nurse.create_assessment("due, low risk")
    nurse.create_assessment("due, slightly higher risk", answers={"partners": 4})
    nurse.create_assessment("due, high risk", answers=HIGH_RISK_ANSWERS)
    nurse.create_assessment("overdue", history=[build_result("via", "negative", 3 * 365 + 40)])
    nurse.create_assessment("symptoms", symptoms=["pelvic_pain"], answers={"age": 22})
    nurse.create_assessment("positive", history=[build_result("hpv", "positive", 50)])
    nurse.create_assessment(
        "not due", answers=HIGH_RISK_ANSWERS, history=[build_result("hpv", "negative", 40)]
    )
    nurse.create_assessment("too young", answers={"age": 22})
    page = assert_success(nurse.get("/worklist", params={"slots": 3}))
    assert get_names(page["items"]) == ["symptoms", "positive", "overdue"]
    assert (page["total"], page["groups"]) == (7, {"urgent": 2, "overdue": 1, "due": 4})
    remaining_names = get_names(nurse.fetch_all_items("/worklist", slots=3))[3:]
    assert remaining_names == [
        "due, high risk",
        "due, low risk, waiting",
        "due, slightly higher risk",
        "due, low risk",
    ]
    any_server.clock_offset = 6 * 365 * SECONDS_PER_DAY
    assert "not due" in get_names(any_server.create_user("staff").fetch_all_items("/worklist"))


def test_a_new_assessment_does_not_reset_the_waiting_time(server):
    server.clock_offset = -100 * SECONDS_PER_DAY
    patient_id = server.create_user("staff").create_assessment()
    server.clock_offset = 0
    nurse = server.create_user("staff")
    assert_success(nurse.post("/assessments", json={"answers": ANSWERS, "patient_id": patient_id}))
    assert nurse.fetch_all_items("/worklist")[0]["days_waiting"] == 100


def test_the_recall_list_and_the_dashboard(server):
    server.clock_offset = -400 * SECONDS_PER_DAY
    earlier_nurse = server.create_user("staff")
    results_by_name = {
        "negative": [("hpv", "negative", 400)],
        "lost": [("hpv", "positive", 400)],
        "cleared": [("hpv", "positive", 400), ("via", "negative", 390)],
        "treated in time": [("via", "positive", 400), ("biopsy", "positive", 390), ("treatment", None, 350)],
        "treated late": [("via", "positive", 400), ("treatment", None, 100)],
        "moved away": [("via", "positive", 400)],
        "never came": [],
    }
    patient_ids = {name: earlier_nurse.create_assessment(name) for name in results_by_name}
    server.clock_offset = 0
    nurse = server.create_user("staff")
    for name, results in results_by_name.items():
        for result in results:
            nurse.record_result(patient_ids[name], *result)
    assert_success(
        nurse.patch(
            f"/patients/{patient_ids['moved away']}", json={"was": {"closed": False}, "now": {"closed": True}}
        )
    )
    recalls = [(row["name"], row["group"]) for row in nurse.fetch_all_items("/recalls")]
    assert recalls == [("lost", "referral"), ("treated in time", "follow_up"), ("never came", "routine")]
    dashboard = assert_success(nurse.get("/dashboard"))
    (calibration,) = dashboard.pop("predicted_against_observed")
    assert dashboard == {
        "patients": 7,
        "screened": 6,
        "positive": 5,
        "needed_treatment": 4,
        "treated_within_six_months": 1,
        "overdue": 2,
        "lost_to_follow_up": 1,
    }
    risk = assert_success(nurse.post("/risk", json={"answers": ANSWERS}))["risk"]
    assert (calibration["women"], calibration["observed"], calibration["predicted"]) == (
        2,
        0.5,
        pytest.approx(risk),
    )


def test_new_intervals_update_the_lists(server, nurse, run_cli):
    nurse.create_assessment(history=[build_result("hpv", "negative", 6 * 365)])
    assert len(nurse.fetch_all_items("/worklist")) == 1
    run_cli("clinic", "set-intervals", "--hpv-years", 10, *build_location_options(server.location))
    assert nurse.fetch_all_items("/worklist") == []


def test_a_positive_result_reopens_a_closed_record(nurse):
    patient_id = nurse.create_assessment()
    assert_success(
        nurse.patch(f"/patients/{patient_id}", json={"was": {"closed": False}, "now": {"closed": True}})
    )
    assert nurse.fetch_all_items("/worklist") == []
    nurse.record_result(patient_id, "hpv", "positive")
    assert [row["group"] for row in nurse.fetch_all_items("/worklist")] == ["urgent"]


def test_a_pending_biopsy_is_recalled_until_it_has_a_result(server):
    nurse = create_nurse(server, days_ago=70)
    patient_id = nurse.create_assessment()
    for result in (("hpv", "positive"), ("colposcopy", "negative"), ("biopsy", "pending")):
        nurse.record_result(patient_id, *result, 70)
    assert nurse.fetch_all_items("/worklist") == []
    (row,) = nurse.fetch_all_items("/recalls")
    assert (row["reason"], row["due"]) == ("biopsy_pending", format_days_ago(40))
    nurse = create_nurse(server, days_ago=0)
    assert [(row["group"], row["reason"]) for row in nurse.fetch_all_items("/recalls")] == [
        ("referral", "biopsy_inconclusive")
    ]
    nurse.record_result(patient_id, "biopsy", "negative", 70)
    assert fetch_reason(nurse, patient_id) == "after_triage"


def test_a_result_that_stays_pending_does_not_mask_a_loss_to_follow_up(server):
    nurse = create_nurse(server, days_ago=400)
    patient_id = nurse.create_assessment("Ana")
    nurse.record_result(patient_id, "treatment", None, 770)
    nurse.record_result(patient_id, "hpv", "pending", 400)
    assert nurse.fetch_all_items("/worklist") == []
    assert search_patients(nurse, "ana")["items"][0]["reason"] == "result_pending"
    nurse = create_nurse(server, days_ago=0)
    assert [(row["group"], row["reason"]) for row in nurse.fetch_all_items("/recalls")] == [
        ("follow_up", "after_treatment")
    ]
    assert assert_success(nurse.get("/dashboard"))["lost_to_follow_up"] == 1


def test_the_lists_withhold_an_estimate_that_the_chart_withholds(nurse):
    patient_id = nurse.create_assessment()
    assert nurse.fetch_all_items("/worklist")[0]["risk"]
    nurse.record_result(patient_id, "treatment", None, 400)
    assert nurse.fetch_all_items("/worklist")[0]["risk"] is None


def test_the_time_to_treatment_restarts_after_a_negative_triage(nurse):
    patient_id = nurse.create_assessment()
    for result in (("hpv", "positive", 900), ("via", "negative", 900), ("hpv", "positive", 90)):
        nurse.record_result(patient_id, *result)
    nurse.record_result(patient_id, "treatment", None, 90)
    dashboard = assert_success(nurse.get("/dashboard"))
    assert (dashboard["needed_treatment"], dashboard["treated_within_six_months"]) == (1, 1)


def test_a_new_symptom_leaves_an_untreated_positive_on_the_recall_list(nurse):
    patient_id = nurse.create_assessment()
    nurse.record_result(patient_id, "via", "positive", 100)
    notes = " ".join(reassess_patient(nurse, patient_id, symptoms=["bleeding_after_sex"])["notes"])
    assert "One of your tests was not normal" in notes and "it should be done by" in notes
    (row,) = nurse.fetch_all_items("/recalls")
    assert (row["group"], row["due"], row["why"]) == (
        "referral",
        format_days_ago(100),
        "Symptoms; Abnormal test",
    )
    assert assert_success(nurse.get("/dashboard"))["overdue"] == 1
