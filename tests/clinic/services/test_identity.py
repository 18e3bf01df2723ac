"""A patient's details, search, "This is her", closing and erasure, through the API."""

from datetime import date

import pytest
from clinic.charts import fetch_chart, reassess_patient, search_patients, send_correction
from clinic.harness import ANSWERS, assert_error, assert_success
from clinic.sealing import send_offline_entry
from clinic.stores.samples import read_contents

from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.identity import build_identity
from cervirisk.clinic.services.erasure import ErasedPatients, readmit_patient
from cervirisk.clinic.stores.actor import OPERATOR

BIRTH_YEAR = date.today().year - ANSWERS["age"]


@pytest.fixture(scope="module")
def admin(shared_server):
    return shared_server.create_user("admin")


def register(client, name, **fields):
    return assert_success(
        client.post("/patients", json={"name": name, "not_a_duplicate": True} | fields), 201
    )["id"]


def search_ids(client, text):
    return [row["id"] for row in search_patients(client, text)["items"]]


def get_closure(chart):
    return chart["closed"], chart["closed_reason"]


def test_search_takes_a_near_spelling_any_phone_and_a_typed_birth_date(admin):
    other_phones = [{"number": "0733 555 101", "note": "sister"}]
    yesenia = register(
        admin,
        "Yesenia Łopez",
        birth_date="1979-11-23",
        phone="0712 000 111 / 0722 000 333",
        other_phones=other_phones,
        address="Ahero",
    )
    jesenia = register(admin, "Jesenia Lopez", birth_date=1961)
    meena, mona = (register(admin, name, birth_date="१९७०") for name in ("मीना देवी", "मोना देवी"))
    for text, expected in {
        "yesenia lopez": [yesenia, jesenia],
        "Jesenia": [jesenia, yesenia],
        "lopez 23/11/79": [yesenia],
        "23 Nov 1979": [yesenia],
        "२३-११-१९७९": [yesenia],
        "lopez 1961": [jesenia],
        "+254 712 000111": [yesenia],
        "0722000333": [yesenia],
        "०७३३५५५१०१": [yesenia],
        "मीना": [meena],
        "Mona Devi": [mona],
        "lopez 1/1/1950": [],
    }.items():
        assert search_ids(admin, text) == expected, text
    (row,) = search_patients(admin, "0733555101")["items"]
    assert (row["address"], row["other_phones"], row["birth_date"]) == ("Ahero", other_phones, "1979-11-23")


@pytest.mark.parametrize("text", ["?", "\\(", "0", "31/31/31", "²/³/84", "a " * 99, "ー", "\u200b"])
def test_any_text_can_be_searched_and_matched(admin, text):
    search_patients(admin, text)
    assert (
        assert_success(admin.post("/patients/matches", json={"name": text, "age": 30}))["verdict"]
        == "different"
    )


def test_a_name_alone_warns_as_it_is_typed(admin):
    patient_id = register(admin, "Wilhelmina Achterberg", birth_date="1975-02-03", number="W-1")

    def find_matches(name, **fields):
        response = assert_success(admin.post("/patients/matches", json={"name": name} | fields))
        return response["verdict"], [item["id"] for item in response["items"]]

    for name in ("Wilhel", "Vilhelmina Acht", "Achterberg Wilhelmina Rose"):
        assert find_matches(name) == ("possible", [patient_id]), name
    assert find_matches("Wilhelmina Achterberg", number="w1", birth_date="1975") == ("same", [patient_id])
    assert find_matches("Wilhelmina Achterberg", age=25) == find_matches("Wilhelmina Zo") == ("different", [])


def test_a_record_number_belongs_to_one_woman(admin):
    holder_id = register(admin, "Alice Kamau", birth_date="1981-06-07", number="K-204")
    patient_id = register(admin, "Susan Kamau", birth_date="1983-02-09", number="K-240")
    error = assert_error(send_correction(admin, patient_id, number=("K-240", "k २०४")), 409)
    assert (error["code"], [item["id"] for item in error["details"]]) == ("number_in_use", [holder_id])
    assert send_offline_entry(admin, {"name": "Thea Other", "number": "K204"}) == "held"
    assert_success(send_correction(admin, holder_id, number=("K-204", "")))
    assert assert_success(send_correction(admin, patient_id, number=("K-240", "K-204")))["number"] == "K-204"


def test_this_is_her_fills_blanks_and_asks_about_differences(admin):
    patient_id = register(admin, "Odile Marchand", birth_date="1980", phone="555 020 0001")
    path = f"/patients/{patient_id}/details"
    typed = {"name": "MARCHAND Odile", "birth_date": "1980-09-14", "number": "M-1", "phone": "5550200001"}
    chart = assert_success(admin.post(path, json={"typed": typed}))
    assert (chart["name"], chart["birth_date"], chart["number"]) == ("Odile Marchand", "1980-09-14", "M-1")
    typed |= {"name": "Odile Fabre", "phone": "555 020 0002", "phone_note": "husband", "address": "Thiès"}
    assert assert_error(admin.post(path, json={"typed": typed}), 409)["details"] == [
        {"field": "name", "current": "Odile Marchand", "typed": "Odile Fabre"},
        {"field": "phone", "current": "555 020 0001", "typed": "555 020 0002"},
    ]
    chart = assert_success(admin.post(path, json={"typed": typed, "accept": ["phone"]}))
    assert (chart["name"], chart["phone"], chart["phone_note"]) == (
        "Odile Marchand",
        "555 020 0002",
        "husband",
    )
    assert (chart["other_phones"], chart["address"]) == ([{"number": "555 020 0001", "note": ""}], "Thiès")


def test_an_offline_match_keeps_what_was_typed(admin):
    patient_id = admin.create_assessment(
        "Nadia Rahimi", person={"number": "R-9", "phone": "555 030 0001", "address": "Herat"}
    )
    typed = {"birth_date": f"{BIRTH_YEAR - 1}-06-15", "phone": "555 030 0002", "address": "Kabul"}
    assert send_offline_entry(admin, {"name": "Nadia Rahimi", "number": "R9"} | typed) == "saved"
    chart = fetch_chart(admin, patient_id)
    assert (len(chart["assessments"]), chart["birth_date"], chart["address"]) == (
        2,
        typed["birth_date"],
        "Herat",
    )
    assert search_ids(admin, "555 030 0002") == [patient_id]
    assert chart["corrections"][-1]["now"]["address"] == "Kabul"


def test_nothing_puts_a_dead_woman_back_on_the_lists(admin):
    patient_id = admin.create_assessment()
    assert get_closure(assert_success(send_correction(admin, patient_id, closed_reason=(None, "died")))) == (
        True,
        "died",
    )
    admin.record_result(patient_id, "hpv", "positive", 90)
    reassess_patient(admin, patient_id)
    assert get_closure(fetch_chart(admin, patient_id)) == (True, "died")
    assert patient_id not in [
        row["id"] for path in ("/recalls", "/worklist") for row in admin.fetch_all_items(path)
    ]
    assert get_closure(assert_success(send_correction(admin, patient_id, closed=(True, False)))) == (
        False,
        None,
    )


@pytest.mark.parametrize("reason", ["moved", "transferred", "declined", None])
def test_withdrawing_mistaken_positives_closes_her_record_again(admin, reason):
    patient_id = admin.create_assessment()
    assert_success(send_correction(admin, patient_id, closed=(False, True), closed_reason=(None, reason)))
    admin.record_result(patient_id, "via", "positive", 50)
    chart = admin.record_result(patient_id, "hpv", "positive", 40)
    hpv_id, via_id = (entry["id"] for entry in chart["results"])
    for entry_id, change, expected in (
        (via_id, {"withdrawn": (False, True)}, (False, None)),
        (hpv_id, {"result": ("positive", "negative")}, (True, reason)),
        (via_id, {"withdrawn": (True, False)}, (False, None)),
    ):
        assert get_closure(assert_success(send_correction(admin, patient_id, entry_id, **change))) == expected


def test_an_erased_patient_leaves_nothing_readable_and_is_recognized(server):
    admin, vault = server.create_user("admin"), server.clinic.vault
    patient_id = register(
        admin, "Zenobia Quist", birth_date="1977-04-19", number="Z-77", phone="555 040 0001"
    )
    merged_id = register(admin, "Zenobia Kvist", birth_date="1977")
    assert_success(send_correction(admin, patient_id, name=("Zenobia Quist", "Zenobia Holm")))
    assert_success(admin.post(f"/patients/{patient_id}/merges", json={"patient_id": merged_id}))
    assert_success(admin.delete(f"/patients/{merged_id}"), 204)
    for erased_id in (patient_id, merged_id):
        assert_error(admin.get(f"/patients/{erased_id}"), 404)
    contents = str(read_contents(server.location)).lower()
    assert not [text for text in ("zenobia", "senobia", "1977-04", "z-77", "0400001") if text in contents]

    def find_erasure(name, **fields):
        return ErasedPatients(vault).find(build_identity(PatientDetails(name=name, **fields)))

    erasure_id = find_erasure("QUIST Zenobia", birth_date="1977-04-19")
    assert erasure_id
    assert find_erasure("Zenobia Kvist", birth_date="1978") == erasure_id
    assert find_erasure("Zenobya Qwest", birth_date="1970", number="z77") == erasure_id
    assert find_erasure("Zenobia Quist", birth_date="1977-10-02") is None
    assert find_erasure("Nora Berg", birth_date="1990", number="Z-77") is None
    admin.post("/imports", content="Name,Date of birth\nZenobia Quist,1977-04-19\n", params={"save": True})
    assert search_ids(admin, "Zenobia") == []
    vault.run_transaction(OPERATOR, lambda transaction: readmit_patient(transaction, erasure_id, "import"))
    assert find_erasure("Zenobia Quist", birth_date="1977-04-19") is None
