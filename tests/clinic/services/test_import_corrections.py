"""Who an imported row belongs to, what a corrected spreadsheet changes, and undoing an import."""

import random

import pytest

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.forms import Amendment, NewPatient, NewResult
from cervirisk.clinic.services import patients
from cervirisk.clinic.services.erasure import erase_patient
from cervirisk.clinic.services.importing.history import undo_import
from cervirisk.clinic.stores.actor import OPERATOR

REGISTER = [
    "Name,ID,DOB,Phone,Date,HIV,VIA,Treatment",
    "Lucia Okoro,1,1984-05-17,555 010 1111,2025-03-14,no,positive,",
    "Marta Diaz,2,1979-11-02,555 010 2222,2025-03-15,yes,negative,",
    "Halima Yusuf,3,1990-02-20,555 010 3333,2025-03-16,no,positive,cryotherapy",
    "Irene Banda,4,1988-08-08,,2025-03-17,,negative,",
]


def edit_lines(lines, old, new):
    assert any(old in line for line in lines)
    return [line.replace(old, new) for line in lines]


@pytest.mark.parametrize(
    ("old", "new", "name", "expected"),
    [
        ("2025-03-14", "2025-04-14", "Lucia Okoro", ["via 2025-04-14 positive"]),
        ("yes,negative", "yes,positive", "Marta Diaz", ["via 2025-03-15 positive"]),
        ("Lucia Okoro", "Lucia Okoroh", "Lucia Okoroh", ["via 2025-03-14 positive"]),
        ("cryotherapy", "", "Halima Yusuf", ["via 2025-03-16 positive"]),
        ("1979-11-02", "1979-02-11", "Marta Diaz", ["via 2025-03-15 negative"]),
        ("15,yes", "15,no", "Marta Diaz", ["via 2025-03-15 negative"]),
    ],
)
def test_a_corrected_spreadsheet_corrects(importer, old, new, name, expected):
    importer.save_file(REGISTER)
    before, corrected = importer.dump_store(), edit_lines(REGISTER, old, new)
    report = importer.save_file(corrected)
    assert (len(report.rows_by_status["changed"]), len(report.rows_by_status["known"])) == (1, 3)
    results = importer.describe_results()
    assert len(results) == 4 and results[name] == expected
    assert len(importer.load_patients()[name].get_active_assessments()) == 1
    assert importer.save_file(corrected).id is None
    undo_import(importer.clinic, OPERATOR, report.id)
    assert importer.dump_store() == before


def test_a_register_without_numbers_is_corrected_too(importer):
    lines = [
        "Name,Age,Date,VIA",
        "Lucia Okoro,40,2025-03-14,positive",
        "Marta Diaz,45,2025-03-15,negative",
        "Irene Banda,33,2025-03-16,negative",
    ]
    importer.save_file(lines)
    importer.save_file(lines := edit_lines(edit_lines(lines, "03-14", "03-12"), "Diaz", "Dias"))
    assert importer.describe_results() == {
        "Lucia Okoro": ["via 2025-03-12 positive"],
        "Marta Dias": ["via 2025-03-15 negative"],
        "Irene Banda": ["via 2025-03-16 negative"],
    }
    lines = edit_lines(lines, "Irene Banda", "Grace Phiri")
    assert importer.list_questions(lines) == ["4.patient"]
    importer.save_file(lines, decisions={"4.patient": "correct"})
    assert sorted(importer.load_patients()) == ["Grace Phiri", "Lucia Okoro", "Marta Dias"]


def test_an_uncertain_change_is_a_question(importer):
    importer.save_file(REGISTER)
    overwritten = edit_lines(REGISTER, "2025-03-14,no,positive", "2026-06-02,no,negative")
    assert importer.list_questions(overwritten) == ["2.change"]
    assert importer.list_questions(edit_lines(REGISTER[:2], "03-14", "03-18")) == ["2.change"]
    assert importer.list_questions(overwritten[:2]) == []  # next year's file
    importer.save_file(overwritten, decisions={"*.change": "add"})
    assert importer.describe_results()["Lucia Okoro"] == [
        "via 2025-03-14 positive",
        "via 2026-06-02 negative",
    ]
    importer.save_file(edit_lines(overwritten, "yes,negative", "yes,positive"))
    assert importer.list_questions(overwritten) == ["3.change"]  # it may be the older file


def test_a_row_that_was_given_to_the_wrong_woman_is_moved(importer):
    importer.save_file(REGISTER)
    lines = edit_lines(REGISTER, "Lucia Okoro,1,1984-05-17,555 010 1111", "Irene Banda,4,1988-08-08,")
    assert importer.list_questions(lines) == ["2.change"]
    importer.save_file(lines, decisions={"2.change": "correct"})
    results = importer.describe_results()
    assert (results["Lucia Okoro"], len(results["Irene Banda"])) == ([], 2)


def test_a_possible_duplicate_is_decided_once(importer):
    lines = [
        *REGISTER[:2],
        "Lusia Okoro,,1984-05-17,555 010 1111,2025-04-20,,,cryotherapy",
        "Susan Kamau,1,1970-01-05,,2025-04-21,,negative,",
    ]
    report = importer.preview_file(lines)
    assert report.rows_by_status["duplicate"] == [3, 4]
    assert report.issues[0].candidates[0]["name"] == "Lucia Okoro"
    importer.save_file(lines, decisions={"3.patient": "same", "4.patient": "new"})
    stored = importer.load_patients()
    assert (len(stored["Lucia Okoro"].results), stored["Susan Kamau"].details.number) == (2, "")
    assert importer.save_file(lines).rows_by_status["known"] == [2, 3, 4]


def test_an_erased_patient_returns_only_by_decision(importer):
    importer.save_file(REGISTER)
    erase_patient(importer.clinic, OPERATOR, importer.load_patients()["Marta Diaz"].id)
    assert importer.list_questions(REGISTER) == ["3.erased"]
    assert importer.save_file(REGISTER, decisions={"3.erased": "skip"}).new_patients == 0
    assert importer.save_file(REGISTER, decisions={"3.erased": "import"}).new_patients == 1


def test_undo_keeps_what_staff_entered_and_waits_for_a_later_import(importer):
    clinic, first = importer.clinic, importer.save_file(REGISTER)
    second = importer.save_file(edit_lines(REGISTER, "03-17", "03-18"))
    with pytest.raises(ApiError, match="later import"):
        undo_import(clinic, OPERATOR, first.id)
    undo_import(clinic, OPERATOR, second.id)
    stored = importer.load_patients()
    patients.save_result(
        clinic,
        OPERATOR,
        stored["Lucia Okoro"].id,
        NewResult(kind="hpv", result="positive", date="2025-05-01"),
    )
    marta, amendment = stored["Marta Diaz"], Amendment(was={"result": "negative"}, now={"result": "positive"})
    patients.correct_entry(clinic, OPERATOR, marta.id, marta.results[0].id, amendment)
    report = undo_import(clinic, OPERATOR, first.id)
    assert (report.removed_patients, report.restored_patients, report.kept_entries) == (2, 2, 1)
    assert importer.describe_results() == {
        "Lucia Okoro": ["hpv 2025-05-01 positive"],
        "Marta Diaz": ["via 2025-03-15 positive"],
    }


@pytest.mark.parametrize("seed", range(6))
def test_import_then_undo_restores_every_record(importer, seed):
    rng = random.Random(seed)
    women = [line.split(",")[:3] for line in REGISTER[1:]]
    days = ["2025-03-14", "2025-03-20", "2025-11-02", "2026-03-14"]
    for name, _number, birth_date in women[:2]:
        form = NewPatient(name=name, birth_date=birth_date, closed_reason=rng.choice([None, "moved"]))
        patient_id = patients.register_patient(importer.clinic, OPERATOR, form).id
        patients.save_result(
            importer.clinic,
            OPERATOR,
            patient_id,
            NewResult(kind="hpv", result="pending", date=rng.choice(days)),
        )

    def build_row():
        name, number, birth_date = rng.choice(women)
        cells = [
            [name, name, name + "h"],
            [number, ""],
            [birth_date],
            ["", "555 010 4444", "555 010 5555"],
            days,
            ["", "yes", "no"],
            ["", "pending", "negative", "positive", "HPV 16"],
            ["", "", "LEEP"],
            ["", "", "call first"],
            ["", "", "", "moved", "died"],
        ]
        return ",".join(map(rng.choice, cells))

    rows, history = [build_row() for _index in range(4)], []
    for _round in range(6):
        rows[rng.randrange(len(rows))] = build_row()
        rows.append(build_row())
        lines = ["Name,ID,DOB,Phone,Date,HIV,HPV,Treatment,Remarks,Status", *rows]
        decisions = {
            issue.id: rng.choice(list(issue.choices))
            for issue in importer.preview_file(lines).issues
            if issue.id
        }
        before = importer.dump_store()
        if import_id := importer.save_file(lines, decisions=decisions, sound_rows=True).id:
            history.append((import_id, before))
    assert len(history) >= 3
    for import_id, before in reversed(history):
        undo_import(importer.clinic, OPERATOR, import_id)
        assert importer.dump_store() == before
