"""Batches of laboratory results, awaited entries, and contradictory results."""

import pytest
from clinic.charts import build_result, fetch_chart, get_step, send_correction
from clinic.harness import assert_error, assert_success, format_days_ago


@pytest.fixture(scope="module")
def nurse(shared_server):
    return shared_server.create_user("staff")


def create_sample(nurse, kind="hpv", days_ago=5):
    patient_id = nurse.create_assessment()
    (sample,) = nurse.record_result(patient_id, kind, "pending", days_ago)["results"]
    return {"patient_id": patient_id, "sample_id": sample["id"]}


def fetch_pending_ids(nurse):
    return [sample["id"] for row in nurse.fetch_all_items("/lists/samples") for sample in row["samples"]]


def list_active_results(nurse, patient_id):
    return sorted(
        entry["result"] for entry in fetch_chart(nurse, patient_id)["results"] if not entry["withdrawn"]
    )


def test_a_batch_is_atomic_and_replaces_each_awaited_entry_until_the_result_is_withdrawn(nurse):
    hpv, smear = create_sample(nurse), create_sample(nurse, "cytology", 9)
    assert fetch_pending_ids(nurse) == [smear["sample_id"], hpv["sample_id"]]
    items = [hpv | {"types": ["16"]}, smear | {"grade": "cin2"}]
    (detail,) = assert_error(nurse.post("/samples/results", json={"items": items}), 422)["details"]
    assert (detail["index"], detail["field"], len(fetch_pending_ids(nurse))) == (1, "grade", 2)

    items[1] = smear | {"result": "negative"}
    for _ in range(2):
        assert assert_success(nurse.post("/samples/results", json={"items": items}), 201) == {"saved": 2}
    chart = fetch_chart(nurse, hpv["patient_id"])
    (result,) = chart["results"]
    assert (result["result"], result["types"], result["date"]) == ("positive", ["16"], format_days_ago(5))
    assert (get_step(chart), fetch_pending_ids(nurse)) == (("see_clinician", "positive_hpv"), [])

    chart = assert_success(send_correction(nurse, hpv["patient_id"], result["id"], withdrawn=(False, True)))
    assert fetch_pending_ids(nurse) == [hpv["sample_id"]]
    (correction,) = chart["corrections"]
    assert (correction["entry_kind"], correction["entry_date"]) == ("hpv", format_days_ago(5))


def test_a_result_replaces_only_the_latest_earlier_sample_of_its_test(nurse):
    patient_id = create_sample(nurse, days_ago=20)["patient_id"]
    for kind, days_ago in (("hpv", 10), ("cytology", 10), ("hpv", 1)):
        nurse.record_result(patient_id, kind, "pending", days_ago)
    chart = nurse.record_result(patient_id, "hpv", "negative", 4)
    assert [(entry["kind"], entry["date"]) for entry in chart["replaced_results"]] == [
        ("hpv", format_days_ago(10))
    ]
    assert list_active_results(nurse, patient_id) == ["negative", "pending", "pending", "pending"]


def test_a_withdrawn_sample_or_a_missing_result_is_refused(nurse):
    sample = create_sample(nurse)
    assert_error(nurse.post("/samples/results", json={"items": [sample]}), 422)
    assert_error(nurse.post("/samples/results", json={"items": [sample | {"types": ["sixty"]}]}), 422)
    assert_success(send_correction(nurse, sample["patient_id"], sample["sample_id"], withdrawn=(False, True)))
    response = nurse.post("/samples/results", json={"items": [sample | {"result": "negative"}]})
    assert assert_error(response, 409)["code"] == "sample_changed"


@pytest.mark.parametrize(
    ("choice", "expected"), [("replace", ["negative"]), ("keep_both", ["negative", "positive"])]
)
def test_a_positive_and_a_negative_on_one_day_raise_a_question(nurse, choice, expected):
    sample = create_sample(nurse)
    patient_id = sample["patient_id"]
    nurse.record_result(patient_id, "hpv", "positive", 5)
    body = build_result("hpv", "negative", 5, on_conflict="ask")
    for response in (
        nurse.post(f"/patients/{patient_id}/results", json=body),
        nurse.post("/samples/results", json={"items": [sample | {"result": "negative"}]}),
    ):
        error = assert_error(response, 409)
        assert (error["code"], error["details"][0]["result"]) == ("conflicting_result", "positive")
    assert list_active_results(nurse, patient_id) == ["positive"]
    chart = nurse.record_result(patient_id, "hpv", "negative", 5, on_conflict=choice)
    assert list_active_results(nurse, patient_id) == expected
    assert len(chart["contradicted_results"]) == (2 if choice == "keep_both" else 0)


@pytest.mark.parametrize("result", ["negative", "positive"])
def test_a_stale_batch_cannot_add_a_second_result_to_one_sample(nurse, result):
    sample = create_sample(nurse, days_ago=12)
    nurse.record_result(sample["patient_id"], "hpv", "negative")
    response = nurse.post("/samples/results", json={"items": [sample | {"result": result}]})
    assert assert_error(response, 409)["code"] == "sample_changed"
    assert list_active_results(nurse, sample["patient_id"]) == ["negative"]
