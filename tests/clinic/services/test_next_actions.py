"""Next steps, staff actions and the choice of algorithm, through the API."""

from datetime import date

import pytest
from clinic.charts import build_result, create_nurse, fetch_chart, get_step, search_patients
from clinic.harness import ANSWERS, assert_error, assert_success, build_location_options

from cervirisk.vocabulary.dates import add_months

YEAR = 365
# fmt: off
HISTORIES = {
    "cancer on VIA, then treatment": (
        {}, [build_result("via", None, 30, grade="suspected_cancer"), build_result("treatment", None, 20)],
        ("see_clinician", "suspected_cancer")),
    "cancer in a biopsy on the day of treatment": (
        {}, [build_result("biopsy", None, 30, grade="cancer"), build_result("treatment", None, 30, method="excision")],
        ("see_clinician", "suspected_cancer")),
    "HPV after treated CIN3, with a normal smear": (
        {}, [build_result("biopsy", None, 370, grade="cin3"), build_result("treatment", None, 345),
             build_result("hpv", "positive", 10), build_result("cytology", "negative", 10)],
        ("see_clinician", "positive_hpv")),
    "CIN1, then three negatives": (
        {"age": 44}, [build_result("hpv", "positive", 6 * YEAR + 60),
                      build_result("biopsy", None, 6 * YEAR + 30, grade="cin1"),
                      *(build_result("hpv", "negative", years * YEAR + 20) for years in (5, 3, 0))],
        ("return_later", "routine")),
    "HPV-negative ASC-US, then both normal": (
        {"age": 44}, [build_result("hpv", "negative", 5 * YEAR + 20),
                      build_result("cytology", None, 5 * YEAR + 20, grade="asc_us"),
                      build_result("hpv", "negative", 20), build_result("cytology", "negative", 20)],
        ("return_later", "routine")),
    "two old negatives, then an unknown biopsy": (
        {"age": 58}, [build_result("hpv", "negative", 8 * YEAR), build_result("hpv", "negative", 3 * YEAR),
                      build_result("biopsy", "unknown", 90)],
        ("see_clinician", "biopsy_inconclusive")),
    "a negative, then an unknown result": (
        {}, [build_result("hpv", "negative", 2 * YEAR), build_result("hpv", "unknown", 90)],
        ("screen_now", "result_unknown")),
    "a negative, then an unclear result": (
        {}, [build_result("hpv", "negative", 2 * YEAR), build_result("cytology", "inadequate", 90)],
        ("screen_now", "result_unknown")),
    "a pending colposcopy at 27": (
        {"age": 27}, [build_result("colposcopy", "pending", 5)], ("await_result", "result_pending")),
    "an abnormal test that she cannot name": (
        {}, [build_result("unknown", "positive", 200)], ("see_clinician", "positive_test")),
    "a diagnosis of HPV": ({"dx_hpv": True}, [], ("see_clinician", "positive_hpv")),
}
# fmt: on


@pytest.fixture(scope="module")
def nurse(shared_server):
    return shared_server.create_user("staff")


@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_gets_the_same_step_in_a_check_a_chart_and_a_list(nurse, name):
    answers, results, expected_step = HISTORIES[name]
    advice = assert_success(nurse.post("/risk", json={"answers": ANSWERS | answers, "history": results}))
    assert get_step({"advice": advice}) == expected_step
    assert advice["risk"] is None or expected_step[0] != "see_clinician"
    patient_id = nurse.create_assessment(answers=answers)
    for result in results:
        assert_success(nurse.post(f"/patients/{patient_id}/results", json=result))
    chart = fetch_chart(nurse, patient_id)
    assert get_step(chart) == expected_step
    row = next(row for row in search_patients(nurse, chart["name"])["items"] if row["id"] == patient_id)
    assert (row["reason"], row["risk"]) == (expected_step[1], chart["advice"]["risk"])
    for field in ("action", "precancer_risk", "precancer_source", "precancer_approximate"):
        assert row[field] == chart[field]


def test_ablation_has_a_checklist_and_waits_in_pregnancy_but_a_referral_does_not(nurse):
    action = nurse.record_result(nurse.create_assessment(), "via", "positive")["action"]
    assert (action["code"], action["deferred"], len(action["checklist"])) == ("ablation", False, 6)
    patient_id = nurse.create_assessment("Pia Gravid", pregnant=True)
    action = nurse.record_result(patient_id, "via", "positive")["action"]
    assert action["deferred"] and action["text"].startswith("She is pregnant: do not treat now.")
    assert search_patients(nurse, "gravid")["items"][0]["action"] == action
    action = nurse.record_result(patient_id, "via", grade="suspected_cancer")["action"]
    assert (action["code"], action["deferred"], action["checklist"]) == ("refer_for_biopsy", False, [])
    assert "pregnant" in action["text"]


def test_a_list_and_a_chart_change_their_action_on_the_same_day(server):
    nurse = server.create_user("staff")
    patient_id = nurse.create_assessment()
    nurse.record_result(patient_id, "via", "positive")
    day_count = (add_months(date.today(), 6) - date.today()).days
    for days_ahead, expected_action in ((day_count, "ablation"), (day_count + 1, "review")):
        nurse = create_nurse(server, days_ago=-days_ahead)
        (row,) = nurse.fetch_all_items("/worklist")
        assert row["action"]["code"] == fetch_chart(nurse, patient_id)["action"]["code"] == expected_action


def test_the_chosen_algorithms_decide_the_actions_and_the_wording(server, run_cli):
    admin = server.create_user("admin")
    for name, hiv in (("General", False), ("With HIV", True)):
        admin.record_result(admin.create_assessment(name, answers={"hiv": hiv}), "hpv", "positive")

    def fetch_actions():
        actions = {row["name"]: row["action"]["code"] for row in admin.fetch_all_items("/worklist")}
        return actions["General"], actions["With HIV"]

    def fetch_advice(**fields):
        return assert_success(admin.post("/risk", json={"answers": ANSWERS | {"hiv": None}, **fields}))

    assert fetch_actions() == ("via", "via")
    settings = assert_success(
        admin.patch(
            "/settings",
            json={"algorithm": 2, "algorithm_with_hiv": 7, "hpv_years": 8, "hpv_years_with_hiv": 4},
        )
    )
    assert (fetch_actions(), len(settings["algorithms"])) == (("ablation", "cytology"), 7)
    advice = fetch_advice(history=[build_result("hpv", "negative", 30)])
    assert advice["next_step"]["advice"].endswith("It is due 8 years after your last test or treatment.")
    assert any(note.endswith("every 4 years.") for note in advice["notes"])
    overdue_step = fetch_advice(history=[build_result("hpv", "negative", 9 * 366)])["next_step"]
    assert overdue_step["when"].startswith("Now.") and "8 years" not in overdue_step["advice"]

    output = run_cli(
        "clinic", "set-algorithm", "--general", 1, *build_location_options(server.location)
    ).stdout
    assert "Algorithm: 1." in output and "With HIV: 7." in output
    assert assert_success(admin.get("/settings"))["hpv_years"] == 8
    assert "VIA" in fetch_advice()["next_step"]["advice"]
    assert_error(admin.patch("/settings", json={"algorithm": 8, "time_zone": "Africa/Lusaka"}), 422)
    assert assert_success(admin.get("/settings"))["time_zone"] is None
