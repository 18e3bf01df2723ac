"""Calls, appointments and consent, and the lists that follow from them."""

from datetime import date, timedelta

import pytest
from clinic.charts import create_nurse, fetch_chart, send_correction
from clinic.harness import assert_error, assert_success, format_days_ago

PHONE = {"phone": "555 010 1234"}


def record_call(nurse, patient_id, outcome, **fields):
    return assert_success(
        nurse.post(f"/patients/{patient_id}/calls", json={"outcome": outcome, **fields}), 201
    )


def undo_entry(nurse, patient_id, entry):
    return assert_success(nurse.delete(f"/patients/{patient_id}/recall-entries/{entry['id']}"))


def fetch_ids(nurse, list_name, **query):
    return [row["id"] for row in nurse.fetch_all_items(f"/lists/{list_name}", **query)]


@pytest.fixture(scope="module")
def nurse(shared_server):
    return shared_server.create_user("staff")


def test_a_call_postpones_the_next_and_a_missed_appointment_brings_her_back(server):
    nurse = create_nurse(server, days_ago=10)
    unanswered_id, booked_id, attending_id = (nurse.create_assessment(person=PHONE) for _ in range(3))
    record_call(nurse, unanswered_id, "no_answer")
    record_call(nurse, unanswered_id, "no_answer")
    record_call(nurse, booked_id, "will_come", date=format_days_ago(5))
    assert_success(
        nurse.post(f"/patients/{attending_id}/appointments", json={"date": format_days_ago(6)}), 201
    )
    assert nurse.fetch_all_items("/recalls") == []
    assert fetch_ids(nurse, "postponed-calls") == [unanswered_id, attending_id, booked_id]
    assert fetch_ids(nurse, "appointments") == [attending_id, booked_id]
    assert len(fetch_ids(nurse, "worklist")) == 3

    later_nurse = create_nurse(server, days_ago=7)
    (row,) = later_nurse.fetch_all_items("/recalls")
    last_call = row["recall"]["last_call"]
    assert (row["id"], row["recall"]["call_count"]) == (unanswered_id, 2)
    assert (last_call["outcome"], last_call["by"]) == ("no_answer", nurse.name)
    later_nurse.record_result(attending_id, "via", "negative", 7)

    nurse = create_nurse(server, days_ago=4)
    assert fetch_ids(nurse, "missed-appointments") == [booked_id]
    assert set(fetch_ids(nurse, "recalls")) == {unanswered_id, booked_id}
    record_call(nurse, booked_id, "will_come", date=format_days_ago(0))
    assert (fetch_ids(nurse, "missed-appointments"), fetch_ids(nurse, "appointments")) == ([], [booked_id])


def test_a_laboratory_positive_is_not_attendance_and_ends_the_postponement(nurse):
    patient_id = nurse.create_assessment(person=PHONE)
    nurse.record_result(patient_id, "hpv", "pending", 60)
    assert record_call(nurse, patient_id, "will_come", date=format_days_ago(-9))["recall"]["next_call"]
    recall = nurse.record_result(patient_id, "hpv", "positive", 60)["recall"]
    assert (recall["appointment"], recall["next_call"]) == (format_days_ago(-9), None)
    assert patient_id in fetch_ids(nurse, "recalls")


@pytest.mark.parametrize("outcome", ["moved", "died", "declined"])
def test_a_call_closes_a_routine_record_until_undone_and_never_a_referral(nurse, outcome):
    routine_id, referred_id = (nurse.create_assessment(person=PHONE) for _ in range(2))
    nurse.record_result(referred_id, "via", "positive", 40)
    assert not record_call(nurse, referred_id, outcome)["closed"]
    assert referred_id in fetch_ids(nurse, "worklist", group="urgent")

    chart = record_call(nurse, routine_id, outcome)
    assert chart["closed_reason"] == outcome
    assert routine_id not in fetch_ids(nurse, "worklist")
    assert routine_id in fetch_ids(nurse, "recent-calls")
    chart = undo_entry(nurse, routine_id, chart["recall"]["last_call"])
    assert (chart["closed"], chart["closed_reason"], chart["recall"]["last_call"]) == (False, None, None)
    assert chart["recall_entries"][0]["withdrawn_by"] == nurse.name
    assert routine_id in fetch_ids(nurse, "recalls")


@pytest.mark.parametrize("outcomes", [("moved", "died"), ("moved", "moved")])
@pytest.mark.parametrize("undo_order", [(0, 1), (1, 0)])
def test_two_closing_calls_are_undone_in_either_order(nurse, outcomes, undo_order):
    patient_id = nurse.create_assessment(person=PHONE)
    calls = [record_call(nurse, patient_id, outcome)["recall"]["last_call"] for outcome in outcomes]
    first_index, second_index = undo_order
    assert undo_entry(nurse, patient_id, calls[first_index])["closed_reason"] == outcomes[second_index]
    assert not undo_entry(nurse, patient_id, calls[second_index])["closed"]


def test_no_call_hides_suspected_cancer_or_postpones_a_referral_beyond_30_days(nurse):
    cancer_id, referred_id = (nurse.create_assessment(person=PHONE) for _ in range(2))
    nurse.record_result(cancer_id, "via", grade="suspected_cancer")
    nurse.record_result(referred_id, "via", "positive")
    next_year = {"date": format_days_ago(-365)}
    for outcome in ("no_answer", "wrong_number", "moved", "died", "declined", "call_later", "will_come"):
        record_call(
            nurse, cancer_id, outcome, **(next_year if outcome in ("call_later", "will_come") else {})
        )
        assert fetch_ids(nurse, "recalls")[0] == fetch_ids(nurse, "worklist")[0] == cancer_id
    recall = record_call(nurse, referred_id, "will_come", **next_year)["recall"]
    assert recall["next_call"] == str(date.today() + timedelta(days=30))


def test_wrong_numbers_lead_to_her_next_phone_then_a_home_visit_and_end_consent(nurse):
    patient_id = nurse.create_assessment(person={"phone": "555 010 1234 / 555 010 9876"})
    assert fetch_chart(nurse, patient_id)["recall"]["text_phone"] is None
    chart = assert_success(nurse.post(f"/patients/{patient_id}/text-consents", json={"is_given": True}), 201)
    assert chart["recall"]["text_phone"] == "555 010 1234"
    recall = record_call(nurse, patient_id, "wrong_number")["recall"]
    assert (recall["call_phone"], recall["text_phone"]) == ("555 010 9876", None)
    assert patient_id not in fetch_ids(nurse, "home-visits")
    record_call(nurse, patient_id, "wrong_number")
    placeholder_id = nurse.create_assessment(person={"phone": "none"})
    assert {patient_id, placeholder_id} <= set(fetch_ids(nurse, "home-visits"))
    assert_error(nurse.post(f"/patients/{placeholder_id}/text-consents", json={"is_given": True}), 422)
    chart = assert_success(send_correction(nurse, patient_id, phone=(chart["phone"], "555 010 4321")))
    assert (chart["recall"]["call_phone"], chart["recall"]["text_phone"]) == ("555 010 4321", None)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"outcome": "will_come"}, "date"),
        ({"outcome": "will_come", "date": format_days_ago(1)}, "date"),
        ({"outcome": "will_come", "date": "9999-12-31"}, "date"),
        ({"outcome": "will_come", "date": 1_900_000_000}, "date"),
        ({"outcome": "no_answer", "date": format_days_ago(0)}, "date"),
        ({"outcome": "wrong_number", "phone": "555 777 0000"}, "phone"),
        ({"outcome": "cured"}, "outcome"),
    ],
)
def test_an_invalid_call_names_its_field_and_stores_nothing(nurse, body, field):
    patient_id = nurse.create_assessment(person=PHONE)
    assert (
        assert_error(nurse.post(f"/patients/{patient_id}/calls", json=body), 422)["details"][0]["field"]
        == field
    )
    assert fetch_chart(nurse, patient_id)["recall_entries"] == []


def test_calls_and_appointments_survive_a_merge_and_its_undo(nurse):
    target_id = nurse.create_assessment(person=PHONE)
    source_id = nurse.create_assessment(person={"phone": "555 020 9876"})
    record_call(nurse, target_id, "no_answer")
    mistake = record_call(nurse, source_id, "died")["recall"]["last_call"]
    assert_success(nurse.post(f"/patients/{source_id}/appointments", json={"date": format_days_ago(-3)}))
    chart = assert_success(nurse.post(f"/patients/{target_id}/merges", json={"patient_id": source_id}))
    assert (len(chart["recall_entries"]), chart["recall"]["appointment"]) == (3, format_days_ago(-3))
    assert not undo_entry(nurse, source_id, mistake)["closed"]

    target = assert_success(nurse.delete(f"/patients/{target_id}/merges/{source_id}"))
    source = fetch_chart(nurse, source_id)
    assert [entry["outcome"] for entry in target["recall_entries"]] == ["no_answer"]
    assert (target["recall"]["appointment"], source["recall"]["appointment"]) == (None, format_days_ago(-3))
    assert (target["closed"], source["closed"]) == (False, False)


def test_undoing_an_import_keeps_a_patient_who_has_been_called(server):
    admin = server.create_user("admin")
    register = (
        b"Name,Age,Date,Phone\nAna Sol,31,2024-03-01,555 010 1234\nBea Paz,44,2024-03-01,555 010 9876\n"
    )
    report = assert_success(admin.post("/imports", content=register, params={"save": True}))
    called_id, _other_id = fetch_ids(admin, "recalls")
    record_call(admin, called_id, "will_come", date=format_days_ago(-2))
    assert assert_success(admin.post(f"/imports/{report['id']}/undo"))["removed_patients"] == 1
    assert fetch_ids(admin, "appointments") == [called_id]


def test_a_list_is_filtered_by_group_action_name_and_village(server):
    nurse = server.create_user("staff")
    ana_id = nurse.create_assessment("Ana Sol", person={"address": "São João (north)"})
    bea_id = nurse.create_assessment("Bea Paz", person={"address": "Ahero"})
    nurse.record_result(bea_id, "hpv", "positive")
    assert list(assert_success(nurse.get("/lists/worklist"))["actions"]) == ["hpv", "via"]
    assert fetch_ids(nurse, "worklist", group="due") == [ana_id]
    assert fetch_ids(nurse, "worklist", action="via") == [bea_id]
    for text, expected_ids in {"sao joao (": [ana_id], "bea": [bea_id], "Kisumu": []}.items():
        page = assert_success(nurse.post("/lists/worklist/search", json={"text": text}))
        assert ([row["id"] for row in page["items"]], page["total"]) == (expected_ids, len(expected_ids))
    assert_error(nurse.get("/lists/samples", params={"group": "due"}), 422)
    assert_error(nurse.get("/lists/worklist", params={"action": "dance"}), 422)


def test_a_recent_referral_with_no_phone_is_on_the_home_visit_list(nurse):
    patient_id, phone_owner_id = nurse.create_assessment(), nurse.create_assessment(person=PHONE)
    for referred_id in (patient_id, phone_owner_id):
        nurse.record_result(referred_id, "cytology", days_ago=6, grade="hsil")
    assert {patient_id, phone_owner_id} & set(fetch_ids(nurse, "home-visits")) == {patient_id}
