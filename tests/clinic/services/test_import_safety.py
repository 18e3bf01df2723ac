"""An import or its undo joins no two women, loses no open positive and brings back no erased patient."""

from datetime import date, timedelta

import pytest

from cervirisk.clinic.domain.forms import Amendment, NewPatient, NewResult
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.services import merging, patients
from cervirisk.clinic.services.erasure import erase_patient
from cervirisk.clinic.services.importing.history import undo_import
from cervirisk.clinic.stores.actor import OPERATOR

REGISTER = [
    "Name,ID,DOB,Phone,Date,VIA,Status",
    "Achieng Odera,11,1983-06-21,555 020 1111,2025-02-17,positive,died",
    "Tigist Bekele,12,1978-10-25,555 020 2222,2025-02-18,negative,",
    "Rosa Quispe,13,1991-03-30,,2025-02-19,negative,",
]


def replace_text(lines, old, new):
    assert any(old in line for line in lines)
    return [line.replace(old, new) for line in lines]


def register_patient(importer, name, **fields):
    form = NewPatient(name=name, not_a_duplicate=True, **fields)
    return patients.register_patient(importer.clinic, OPERATOR, form).id


def record_result(importer, patient_id, kind, result, day):
    patients.save_result(importer.clinic, OPERATOR, patient_id, NewResult(kind=kind, result=result, date=day))


def get_details(importer, name="Achieng Odera"):
    return importer.load_patients()[name].details


def test_a_namesake_of_the_same_age_and_day_in_another_file_is_a_question(importer):
    importer.save_file(["Name,Age,Date,VIA", "सुनीता देवी,35,2025-02-17,positive"])
    assert importer.list_questions(["Name,Age,Date,Treatment", "सुनीता देवी,35,2025-02-17,yes"]) == [
        "2.patient"
    ]


def test_one_removed_row_corrects_only_one_name(importer):
    lines = ["Name,Age,Date,VIA", "Rosa Quispe,33,2025-02-19,negative", "Mariam Sesay,41,2025-02-17,positive"]
    importer.save_file(lines)
    lines[2:] = [lines[2].replace("Mariam", name) for name in ("Maryam", "Marium")]
    assert importer.list_questions(lines) == ["4.patient"]


def test_a_twin_is_not_taken_for_a_row_that_version_1_imported(importer):
    lines = ["Name,DOB,Phone,Date,VIA", "Hasina Begum,1986-09-14,555 020 3333,2025-02-17,positive"]
    importer.save_file(lines)

    def remove_traces(transaction):
        patient = transaction.require(Patient, importer.load_patients()["Hasina Begum"].id)
        patient.imports = []
        patient.results[0].order = patient.results[0].import_id = None
        importer.clinic.save_patient(transaction, patient)

    importer.clinic.vault.run_transaction(OPERATOR, remove_traces)
    assert importer.list_questions([*lines, lines[1].replace("Hasina", "Rahima")]) == ["3.patient"]


def test_a_mistyped_number_stays_with_its_holder_in_every_later_row(importer):
    lines = [
        "Name,ID,DOB,Date,VIA",
        "Alice Mwangi,70,1980-04-22,2025-02-17,positive",
        "Susan Mwangi,70,1992-08-13,2025-02-18,positive",
        "Susan Mwangi,70,1992-08-13,2026-03-19,negative",
    ]
    importer.save_file(lines, decisions={"3.patient": "new"})
    stored = importer.load_patients()
    assert {name: (patient.details.number, len(patient.results)) for name, patient in stored.items()} == {
        "Alice Mwangi": ("70", 1),
        "Susan Mwangi": ("", 2),
    }


def test_many_rows_with_an_age_stay_one_patient(importer):
    days = [date(2025, 1, 1) + timedelta(days=offset) for offset in range(150)]
    lines = ["Name,ID,Age,Date,VIA", *(f"Rosa Quispe,13,33,{day},negative" for day in days)]
    assert importer.save_file(lines).new_patients == 1


def test_a_corrected_spreadsheet_keeps_what_staff_corrected(importer):
    importer.save_file(REGISTER)
    amendment = Amendment(
        was={"phone": "555 020 2222", "birth_date": "1978-10-25"},
        now={"phone": "555 020 9999", "birth_date": "1978-10-26"},
    )
    patients.correct_details(
        importer.clinic, OPERATOR, importer.load_patients()["Tigist Bekele"].id, amendment
    )
    importer.save_file(replace_text(REGISTER, "Bekele", "Bekelle"))
    details = get_details(importer, "Tigist Bekelle")
    assert (details.phone, details.other_phones, details.birth_date) == ("555 020 9999", [], "1978-10-26")


@pytest.mark.parametrize(
    ("status", "decision", "expected"),
    [("", "correct", None), ("moved", "correct", "moved"), ("", "add", "died")],
)
def test_a_death_that_the_corrected_file_lacks_is_a_question(importer, status, decision, expected):
    importer.save_file(REGISTER)
    before, lines = importer.dump_store(), replace_text(REGISTER, "died", status)
    assert importer.list_questions(lines) == ["2.change"]
    assert importer.list_questions([line.rpartition(",")[0] for line in REGISTER]) == []
    report = importer.save_file(lines, decisions={"2.change": decision})
    assert (get_details(importer).closed, get_details(importer).closed_reason) == (bool(expected), expected)
    assert importer.list_questions(lines) == []
    undo_import(importer.clinic, OPERATOR, report.id)
    assert importer.dump_store() == before


@pytest.mark.parametrize(("status", "is_closed"), [("moved", False), ("declined", False), ("died", True)])
def test_only_death_in_an_old_row_closes_a_later_positive(importer, status, is_closed):
    patient_id = register_patient(importer, "Achieng Odera", birth_date="1983-06-21", number="11")
    record_result(importer, patient_id, "hpv", "positive", "2026-08-03")
    report = importer.save_file(replace_text(REGISTER, "died", status))
    assert get_details(importer).closed == is_closed
    assert any("stays on the lists" in note for note in report.notes) != is_closed


@pytest.mark.parametrize("merge_direction", [None, 1, -1])
def test_undo_reverts_an_imported_death_in_a_record_that_it_keeps(importer, merge_direction):
    report = importer.save_file(REGISTER)
    patient_id = importer.load_patients()["Achieng Odera"].id
    record_result(importer, patient_id, "hpv", "positive", "2026-08-03")
    if merge_direction:
        other_id = register_patient(importer, "Achieng Odera", birth_date="1983")
        merging.merge_patients(importer.clinic, OPERATOR, *(patient_id, other_id)[::merge_direction])
    assert get_details(importer).closed_reason == "died"
    undo_import(importer.clinic, OPERATOR, report.id)
    assert importer.describe_results() == {"Achieng Odera": ["hpv 2026-08-03 positive"]}
    assert not get_details(importer).closed


def test_undo_keeps_a_death_that_a_merged_record_states_too(importer):
    report = importer.save_file(REGISTER)
    other_id = register_patient(importer, "Achieng Odera", birth_date="1983", closed_reason="died")
    patient_id = importer.clinic.patient_index.find_number_holders("11")[0]
    merging.merge_patients(importer.clinic, OPERATOR, patient_id, other_id)
    undo_import(importer.clinic, OPERATOR, report.id)
    assert get_details(importer).closed_reason == "died"


def test_undo_keeps_a_completed_test_that_staff_entered_too(importer):
    patient_id = register_patient(importer, "Rosa Quispe", birth_date="1991-03-30", number="13")
    record_result(importer, patient_id, "hpv", "pending", "2025-02-19")
    report = importer.save_file(["Name,ID,DOB,Date,HPV", "Rosa Quispe,13,1991-03-30,2025-02-19,positive"])
    record_result(importer, patient_id, "hpv", "positive", "2025-02-19")
    undo_import(importer.clinic, OPERATOR, report.id)
    assert importer.describe_results() == {"Rosa Quispe": ["hpv 2025-02-19 positive"]}


@pytest.mark.parametrize(
    "person", [",12,,46", "Tigst Bekele,,1978-10-25,", "Tigist Bekele,,,46", "Tigist Alemu Bekele,,,46"]
)
def test_an_erased_patient_is_recognized_by_part_of_her_details(importer, person):
    importer.save_file(REGISTER)
    erase_patient(importer.clinic, OPERATOR, importer.load_patients()["Tigist Bekele"].id)
    lines = ["Name,ID,DOB,Age,Date,HPV", f"{person},2025-02-18,positive"]
    assert importer.list_questions(lines) == ["2.erased"]


def test_an_erased_patient_is_recognized_by_a_row_that_an_admin_assigned_to_her(importer):
    importer.save_file(REGISTER)
    lines = ["Name,DOB,Phone,Date,HPV", "Tegest Bakala,1978,555 020 2222,2025-06-18,positive"]
    importer.save_file(lines, decisions={"2.patient": "same"})
    erase_patient(importer.clinic, OPERATOR, importer.load_patients()["Tigist Bekele"].id)
    assert importer.list_questions(lines) == ["2.erased"]


def test_an_erasure_outlasts_a_namesake_and_an_undone_readmission(importer):
    importer.save_file(REGISTER)
    erase_patient(importer.clinic, OPERATOR, importer.load_patients()["Tigist Bekele"].id)
    namesake = ["Name,Age,Date,VIA", "Tigist Bekele,45,2025-09-15,negative"]
    assert importer.save_file(namesake, decisions={"2.erased": "new"}).new_patients == 1
    assert importer.list_questions(REGISTER) == ["3.erased"]
    report = importer.save_file(REGISTER, decisions={"3.erased": "import", "3.patient": "new"})
    undo_import(importer.clinic, OPERATOR, report.id)
    assert importer.list_questions(REGISTER) == ["3.erased"]


def test_rows_that_differ_only_in_an_unread_column_may_be_two_women(importer):
    lines = ["Name,Husband,Age,Date,VIA"]
    lines += [f"Sunita Devi,{husband},35,2025-02-17,positive" for husband in ("Ram", "Ram", "Mohan")]
    decisions = {"column2.use": "ignore"}
    assert importer.list_questions(lines, decisions=decisions) == ["4.patient"]
    assert importer.save_file(lines, decisions=decisions | {"4.patient": "new"}).new_patients == 2
    assert importer.preview_file(lines).rows_by_status["known"] == [2, 3, 4]


def test_a_clerks_spellings_are_read_or_reported(importer):
    lines = [
        "Name,ID,Year of birth,Status,Remarks",
        "Achieng Odera,11,c. 1970,Refused,",
        "Tigist Bekele,12,~1982,RIP,",
        "Rosa Quispe,13,1991,,Died in June",
        "Hasina Begum,1.98406E12,1986,,",
    ]
    report = importer.save_file(lines, sound_rows=True)
    details = [patient.details for _name, patient in sorted(importer.load_patients().items())]
    assert [(item.birth_date, item.closed_reason) for item in details] == [
        ("1970", "declined"),
        ("1991", None),
        ("1982", "died"),
    ]
    assert "row 4: the remark mentions a death" in report.notes[0]
    assert "Excel has rounded" in report.issues[0].problem
