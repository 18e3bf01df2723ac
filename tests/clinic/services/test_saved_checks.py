"""A woman's saved checks: the answers that carry over, and the wording of her advice."""

import pytest
from clinic.harness import assert_error, assert_success, format_days_ago

from cervirisk.clinic.i18n.advice_texts import REASON_TEXTS, STEP_TITLES
from cervirisk.clinic.i18n.glossary import GLOSSARY, find_terms


def save_check(woman, answers, **fields):
    return assert_success(woman.post("/assessments", json={"answers": answers, **fields}), 201)


def test_lasting_answers_carry_over_until_she_changes_them(shared_server):
    woman = shared_server.create_user("woman")
    save_check(woman, {"age": 27, "hiv": True, "dx_cin": True, "smokes": False}, pregnant=True)
    second = save_check(woman, {"age": 28})
    assert (second["answers"], second["pregnant"]) == ({"age": 28, "hiv": 1, "dx_cin": 1}, None)
    assert second["next_step"]["reason"] == "earlier_diagnosis"
    save_check(woman, {"age": 28, "hiv": False, "dx_cin": False}, has_cervix=False)
    fourth = save_check(woman, {"age": 28})
    assert (fourth["answers"], fourth["next_step"]["reason"]) == ({"age": 28}, "no_cervix")


def test_earlier_tests_carry_over_once_unless_they_are_replaced(shared_server):
    woman = shared_server.create_user("woman")
    positive = {"kind": "hpv", "result": "positive", "date": "2024-02"}
    save_check(woman, {"age": 40}, history=[positive])
    assert save_check(woman, {"age": 40})["next_step"]["reason"] == "positive_hpv"
    assert len(save_check(woman, {"age": 40}, history=[positive])["history"]) == 1
    oversized_check = {"answers": {"age": 40}, "history": [positive | {"date": "2023"}] * 100}
    assert_error(woman.post("/assessments", json=oversized_check), 422)
    assert save_check(woman, {"age": 40}, replaces_history=True)["history"] == []


def test_a_saved_check_keeps_its_advice_and_gains_todays(server):
    server.clock_offset = -400 * 86_400
    woman = server.create_user("woman")
    history = [{"kind": "via", "result": "negative", "date": format_days_ago(3 * 365 + 100)}]
    saved = save_check(woman, {"age": 40, "hiv": False}, history=history)
    server.clock_offset = 0
    reread = assert_success(woman.sign_in(woman.name).get(f"/assessments/{saved['id']}"))
    assert reread["next_step"]["code"] == "return_later"
    current_step = reread["current_advice"]["next_step"]
    assert (current_step["code"], current_step["since"]) == ("screen_now", saved["next_step"]["due"])


@pytest.mark.parametrize(
    ("check", "expected_when"),
    [
        ({"answers": {"age": 22}}, "When you turn 30"),
        ({"answers": {"age": 22, "hiv": True}}, "When you turn 25"),
        ({"answers": {"age": 22}, "symptoms": ["bleeding_after_sex"]}, "Go today"),
        ({"answers": {"age": 40}, "history": [{"kind": "via", "grade": "suspected_cancer"}]}, "Go today"),
        ({"answers": {"age": 40, "dx_cin": True}}, "Go today, or as soon as you can"),
    ],
)
def test_the_step_says_when_where_and_what_to_say(shared_server, check, expected_when):
    step = assert_success(shared_server.create_client().post("/risk", json=check))["next_step"]
    assert step["when"] == expected_when
    assert step["where"] and step["what_to_say"]


def test_a_known_birth_date_gives_a_start_date(shared_server):
    nurse = shared_server.create_user("staff")
    patient = {"name": "Exact Birthday", "birth_date": format_days_ago(20 * 365)}
    patient_id = assert_success(nurse.post("/patients", json=patient), 201)["id"]
    step = assert_success(nurse.get(f"/patients/{patient_id}"))["advice"]["next_step"]
    assert step["when"].endswith(step["due"][:4])


def test_printed_advice_never_mentions_hiv():
    texts = [*STEP_TITLES.values(), *(text for reason in REASON_TEXTS.values() for text in reason if text)]
    texts += [GLOSSARY[key].definition for key in find_terms(*texts, "HPV test, VIA, smear")]
    assert [text for text in texts if "HIV" in text] == []
