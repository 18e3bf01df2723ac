"""How an import reads a register's columns, cells and dates, and what it asks."""

import base64
import json
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter
from clinic.harness import assert_error, assert_success, build_location_options

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.services.importing.calendars import convert_date
from cervirisk.clinic.services.importing.history import undo_import
from cervirisk.clinic.services.settings import SettingsUpdate, update_settings
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.tables.mapping import ColumnMapping

HEADER = "Name,ID,Age,Date"


def build_lines(headings, *cells, day="2025-06-20"):
    return [
        f"{HEADER},{headings}",
        *(f"Woman {'ABCDEFGH'[index] * 4},{index + 1},40,{day},{text}" for index, text in enumerate(cells)),
    ]


def build_dated_lines(*days):
    return [
        f"{HEADER},VIA",
        *(f"Woman {'ABCDEFGH'[index] * 4},{index + 1},40,{day},negative" for index, day in enumerate(days)),
    ]


def list_results(importer):
    return [results for _name, results in sorted(importer.describe_results().items())]


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("HPV sample taken,HPV", ["yes,", "no,", "yes,POS HPV16"], ["hpv pending", None, "hpv positive 16"]),
        (
            "VIA negative,VIA positive,VIA suspected cancer",
            ["x,,", ",1,", ",,✓", ",,"],
            ["via negative", "via positive", "via positive suspected_cancer", None],
        ),
        (
            "HPV16,HPV 18/45,Other HR HPV",
            ["neg,pos,neg", "NEG HPV16,0,not detected", "Invalid,,"],
            ["hpv positive 18/45", "hpv negative", "hpv inadequate"],
        ),
        ("Frottis", ["négatif", "ASC-H", "non fait"], ["cytology negative", "cytology positive asc_h", None]),
        ("HPV result", ["yes", "no"], ["hpv positive", "hpv negative"]),
    ],
)
def test_results_are_read_from_any_layout(importer, headings, cells, expected):
    importer.save_file(build_lines(headings, *cells))
    assert [
        results[0].replace(" 2025-06-20", "") if results else None for results in list_results(importer)
    ] == expected


def test_yes_under_a_test_is_a_question_whose_answer_is_remembered(importer):
    lines = build_lines("Pap smear,Clinic code", "yes,k1", "no,k2")
    assert importer.list_questions(lines) == ["column6.use", "cytology.meaning"]
    with pytest.raises(ApiError, match="Nothing was imported"):
        importer.save_file(lines, sound_rows=True)
    report = importer.save_file(lines, decisions={"cytology.meaning": "done", "column6.use": "ignore"})
    assert list_results(importer) == [["cytology 2025-06-20 pending"], []]
    next_month = build_lines("Pap smear,Clinic code", "no,k1", "yes,k2", day="2025-09-20")
    preview = importer.preview_file(next_month)
    assert not preview.issues and preview.sample[1]["results"][0]["result"] == "pending"
    undo_import(importer.clinic, OPERATOR, report.id)
    assert len(importer.list_questions(next_month)) == 2


def test_a_mapping_gives_a_column_its_field_and_its_codes(importer):
    mapping = ColumnMapping.from_records(
        [{"column": "Q7", "item": "via", "labels": {"1": "negative", "2": "positive"}}]
    )
    importer.save_file(build_lines("Q7", "1", "2"), mapping=mapping)
    assert list_results(importer) == [["via 2025-06-20 negative"], ["via 2025-06-20 positive"]]


def test_codes_remarks_phones_and_closures_are_kept_or_listed(importer):
    lines = build_lines(
        "Partners,Phone,Village,Remarks,Status,VIA",
        "97,555 010 1111; 555 010 2222,Ahero,Bring a translator,moved,positive",
        "3,,,Came with her sister,Deceased,",
    )
    assert '"Partners": 97 is read as no answer. Rows: 2.' in importer.save_file(lines).notes
    first, second = (patient for _name, patient in sorted(importer.load_patients().items()))
    assert [phone.number for phone in first.details.get_phones()] == ["555 010 1111", "555 010 2222"]
    assert (first.details.address, first.details.closed_reason, second.details.closed_reason) == (
        "Ahero",
        "moved",
        "died",
    )
    assert (first.results[0].remark, second.corrections[0].why) == (
        "Bring a translator",
        "Came with her sister",
    )
    assert "partners" not in first.get_latest_answers()


def test_every_problem_is_listed_and_the_rejected_rows_can_be_imported_later(importer):
    lines = build_lines("HPV", "positive", "perhaps") + [
        f"Other Woman,x{index},4,2025-06-20,negative" for index in range(30)
    ]
    report = importer.save_file(lines, sound_rows=True)
    assert [issue.row for issue in report.issues] == list(range(3, 34))
    assert report.issues[0].field == 'register.csv, row 3, "HPV"'
    assert (report.rows_by_status["new"], report.first_date) == ([2], date(2025, 6, 20))
    corrected = report.rejected_csv.replace(",perhaps,", ",negative,").splitlines()[:2]
    assert importer.save_file(corrected).new_patients == 1


@pytest.mark.parametrize(
    ("calendar", "parts", "expected"),
    [
        ("ethiopian", (2017, 1, 1), date(2024, 9, 11)),
        ("ethiopian", (2015, 13, 6), date(2023, 9, 11)),
        ("ethiopian", (2016, 13, 6), None),
        ("ethiopian", (2016, 2, 31), None),
        ("nepali", (2081, 1, 1), date(2024, 4, 13)),
        ("nepali", (2081, 2, 32), date(2024, 6, 14)),
        ("buddhist", (2567, 2, 29), date(2024, 2, 29)),
    ],
)
def test_other_calendars(calendar, parts, expected):
    assert convert_date(*parts, calendar) == expected


def test_implausible_dates_are_questions(importer):
    lines = build_dated_lines("20/06/2025", "21/06/2025", "03/06/2025", "06/23/2025", "19/07/49")
    report = importer.preview_file(lines)
    assert [(issue.id, next(iter(issue.choices))) for issue in report.issues] == [
        ("5.date", "2025-06-23"),
        ("6.date", "1949-07-19"),
    ]
    importer.save_file(lines, decisions={"5.date": "2025-06-23", "6.date": "skip"})
    assert [results[0][4:14] for results in list_results(importer)] == [
        "2025-06-20",
        "2025-06-21",
        "2025-06-03",
        "2025-06-23",
    ]
    assert importer.list_questions(build_dated_lines("15/01/81", "20/01/81")) == ["dates.calendar"]
    assert importer.preview_file(build_dated_lines("१५/०१/८१"), calendar="nepali").first_date == date(
        2024, 4, 27
    )


def test_date_cells_among_text_dates_may_be_swapped(importer, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(
            [HEADER.split(","), ["Ana Sol", 1, 40, "25/03/2025"], ["Bea Paz", 2, 41, datetime(2025, 7, 3)]]
        ):
            sheet.write_row(index, 0, row)
    assert importer.list_questions(path) == ["date.cells"]
    assert importer.preview_file(path, decisions={"date.cells": "swap"}).first_date == date(2025, 3, 7)


def test_a_utc_time_is_the_day_in_the_clinic(importer):
    lines = build_dated_lines("2025-06-19T18:15:00Z")
    update_settings(importer.clinic, OPERATOR, SettingsUpdate(time_zone="UTC"))
    assert importer.list_questions(lines) == ["dates.utc"]
    update_settings(importer.clinic, OPERATOR, SettingsUpdate(time_zone="Asia/Kathmandu"))
    assert importer.preview_file(lines).first_date == date(2025, 6, 20)


def test_the_command_line_decides_maps_rejects_and_undoes(server, run_cli, tmp_path):
    (path := tmp_path / "may.csv").write_text(
        "\n".join(build_lines("HPV test,VIA", "yes,negative", "no,perhaps"))
    )
    location = build_location_options(server.location)
    error = run_cli(
        "clinic", "import", path, "--write-mapping", tmp_path / "map.csv", *location, exit_code=2
    ).stderr
    assert "--decide hpv.meaning=done" in error and 'may.csv, row 3, "VIA"' in error
    rejected = tmp_path / "rest.csv"
    options = ["--mapping", tmp_path / "map.csv", "--save", "--rejected", rejected, *location]
    assert "hpv.meaning" in run_cli("clinic", "import", path, *options, exit_code=2).stderr
    import_id = run_cli("clinic", "import", path, "--decide", "hpv.meaning=done", *options).stdout.split(
        "undo-import "
    )[1][:24]
    assert pl.read_csv(rejected)["VIA"].to_list() == ["perhaps"]
    assert import_id in run_cli("clinic", "imports", *location).stdout
    assert "Removed 1 patient" in run_cli("clinic", "undo-import", import_id, *location).stdout


def test_the_review_route_streams_progress_and_names_the_file(server):
    admin = server.create_user("admin")
    content = base64.b64encode("\n".join(build_lines("VIA", "positive", "maybe")).encode()).decode()
    body = {"name": "mai.csv", "content": content}
    assert assert_success(admin.post("/imports/review", json=body))["issues"][0]["field"].startswith(
        "mai.csv, row 3"
    )
    assert_error(admin.post("/imports/review", json=body | {"mapping": [{"item": "via"}]}), 422)

    def read_stream(**fields):
        response = admin.post(
            "/imports/review", json=body | fields, headers={"Accept": "application/x-ndjson"}
        )
        return [json.loads(line) for line in response.text.splitlines()]

    assert read_stream(save=True)[-1]["error"]["code"] == "invalid_file"
    *progress, last = read_stream(save=True, sound_rows=True)
    assert {line["progress"]["phase"] for line in progress} == {"Reading", "Matching", "Adding"}
    assert assert_success(admin.get("/imports"))["items"][0]["id"] == last["report"]["id"]
    assert assert_success(admin.post(f"/imports/{last['report']['id']}/undo"))["removed_patients"] == 1
    assert_error(admin.post(f"/imports/{last['report']['id']}/undo"), 409)


@pytest.mark.parametrize(
    ("name", "expected_issues", "expected_results"),
    [
        ("merged_taken_result.xlsx", [], ["hpv pending", "", "hpv pending"]),
        ("merged_header.xlsx", [], ["via negative", "via positive", "via negative"]),
        ("labels_0_is_positive.sav", [], ["hpv negative", "hpv positive"]),
        ("dhis2.csv", [], ["via positive"]),
        ("test_done_yes_no.csv", ["cytology.meaning", "hpv.meaning"], None),
        ("shared_number.csv", ["3.patient"], None),
        ("spelling_twin.csv", ["3.patient"], None),
        ("excel_exponent.csv", [None] * 4, []),
        ("short_year.csv", ["dates.calendar"], []),
    ],
)
def test_sample_registers(importer, samples_directory, name, expected_issues, expected_results):
    report = importer.preview_file(samples_directory / "faults" / f"reg_{name}")
    results = [
        "".join(f"{entry['kind']} {entry['result']}" for entry in row["results"]) for row in report.sample
    ]
    assert [issue.id for issue in report.issues] == expected_issues
    assert expected_results in (None, results)
