"""Importing a register, exporting a cohort, and serving the model fitted on it."""

import io
from contextlib import closing
from datetime import date, timedelta

import polars as pl
import pytest
import xlsxwriter
from clinic.harness import (
    ANSWERS,
    ClinicServer,
    assert_error,
    assert_success,
    build_location_options,
    find_free_port,
    format_days_ago,
)
from clinic.registers import simulate_register

import cervirisk
from cervirisk.clinic.services.export import build_cohort_table
from cervirisk.clinic.services.importing.register import ReadingOptions, read_register
from cervirisk.cohort.cohort import EXPORTED_GRADES

CLEAN_REGISTER = """\
Name,Record number,Date of birth,Date,Smokes (years),HIV,HPV result,Biopsy,Biopsy date,Treatment date
Ana Núñez,007,1985-03-04,2024-05-20,2.5,no,positive,positive,2024-06-01,2024-07-02
Bea Soto,8,1990-11-25,2024-05-21,,yes,negative,,,
Ana Núñez,007,1985-03-04,2025-07-10,2.5,no,negative,,,
"""
SPANISH_REGISTER = """\
Registro de tamizaje;;;;;;;;;

PACIENTE;Historia clínica;FECHA DE NACIMIENTO;Fecha;Años fumando;VIH;Resultado VPH;Biopsia;Fecha de biopsia;Tratamiento
 Ana  Núñez ;007;04/03/85;20/05/2024;2,5;No;POSITIVO;Anormal;1 de junio de 2024;2/7/2024
;;;;;;;;;
Bea Soto;8;25-nov-1990;21.05.2024;s/d;Sí;Neg;;;no
Ana Núñez;007;4/3/1985;10/07/2025 09:30;2,5;NO;negativo;;;
"""
ONE_ROW_TEMPLATE = "Name,Age,Date,{}\nAna Sol,31,2024-01-01,{}\n"
AMERICAN_REGISTER = (
    CLEAN_REGISTER.replace("1985-03-04", "3/4/1985")
    .replace("2024-05-20", "5/20/24")
    .replace("2024-06-01", '"Jun 1, 2024"')
)


@pytest.fixture
def admin(server):
    return server.create_user("admin")


def post_register(admin, text, **query):
    return admin.post("/imports", content=text, params={"save": True} | query)


def get_added_counts(response):
    return [assert_success(response)[name] for name in ("new_patients", "assessments", "results")]


def read_rows(server, path, **options):
    register = read_register(server.clinic.vault, path, ReadingOptions(**options))
    assert not register.log.list_issues()
    return register.rows


def describe_rows(server, path):
    rows = read_rows(server, path)
    return [
        (
            row.build_details(),
            row.day,
            row.answers,
            [(result.kind, result.earliest, result.result) for result in row.results],
        )
        for row in rows
    ]


def test_a_register_reads_the_same_however_it_was_saved(shared_server, tmp_path):
    files = {
        "clean.csv": CLEAN_REGISTER.encode(),
        "es.csv": SPANISH_REGISTER.encode("cp1252"),
        "us.csv": AMERICAN_REGISTER.encode("utf-16"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    pl.read_csv(
        io.StringIO(CLEAN_REGISTER), try_parse_dates=True, schema_overrides={"Record number": pl.String}
    ).write_excel(tmp_path / "book.xlsx")
    clean = describe_rows(shared_server, tmp_path / "clean.csv")
    assert clean[0][2:] == (
        {"age": 39, "smokes_years": 2.5, "hiv": 0},
        [
            ("hpv", date(2024, 5, 20), "positive"),
            ("biopsy", date(2024, 6, 1), "positive"),
            ("treatment", date(2024, 7, 2), None),
        ],
    )
    for name in ("es.csv", "us.csv", "book.xlsx"):
        assert describe_rows(shared_server, tmp_path / name) == clean, name


def test_dates_in_any_spelling(shared_server, tmp_path):
    days = [date(1941, 1, 1) + timedelta(days=offset) for offset in range(0, 25_000, 211)]
    spellings = {"%Y-%m-%d": None, "%Y%m%d": None, "%d %B %Y": None, "%b %d, %Y": None, "%d-%b-%y": None}
    for pattern, order in (spellings | {"%d/%m/%y": "day-first", "%m-%d-%Y 00:00": "month-first"}).items():
        cells = {"Name": "Ana Sol", "DOB": [day.strftime(pattern) for day in days]}
        pl.DataFrame(cells).write_csv(path := tmp_path / "register.csv")
        rows = read_rows(shared_server, path, date_order=order)
        assert [row.birth_date for row in rows] == [day.isoformat() for day in days], pattern


def test_a_preview_writes_nothing_and_a_second_import_adds_nothing(any_server):
    admin = any_server.create_user("admin")
    assert get_added_counts(post_register(admin, CLEAN_REGISTER, save=False)) == [2, 3, 5]
    assert assert_success(admin.get("/dashboard"))["patients"] == 0
    assert get_added_counts(post_register(admin, CLEAN_REGISTER)) == [2, 3, 5]
    (ana,) = assert_success(admin.post("/patients/search", json={"text": "ana"}))["items"]
    assert (ana["reason"], ana["due"]) == ("routine", "2030-07-10")
    result = assert_success(admin.get(f"/patients/{ana['id']}"))["results"][0]["id"]
    assert_success(
        admin.patch(
            f"/patients/{ana['id']}/entries/{result}",
            json={"was": {"withdrawn": False}, "now": {"withdrawn": True}},
        )
    )
    for variant in (CLEAN_REGISTER, SPANISH_REGISTER, CLEAN_REGISTER.replace("007", "7")):
        assert get_added_counts(post_register(admin, variant)) == [0, 0, 0]
    assert get_added_counts(
        post_register(admin, CLEAN_REGISTER.replace("negative,,,\nAna", "negative,negative,2024-08-01,\nAna"))
    ) == [
        0,
        0,
        1,
    ]


def test_a_file_with_no_dates_or_numbers_adds_nothing_next_year(server):
    for server.clock_offset, expected in (
        (0, [2, 2, 0]),
        (400 * 86_400, [0, 0, 0]),
        (1500 * 86_400, [0, 0, 0]),
    ):
        assert (
            get_added_counts(
                post_register(server.create_user("admin"), "Name,Age,Smokes\nAna Sol,31,yes\nAna Sol,58,no\n")
            )
            == expected
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN_REGISTER.replace("yes,negative", "yes,perhaps"),
            'row 3, "HPV result": "perhaps": Write positive',
        ),
        (CLEAN_REGISTER.replace("2025-07-10", "2999-01-01"), "not in the future"),
        (CLEAN_REGISTER.replace("2025-07-10", "07/10/2025"), "whether the day or the month comes first"),
        (
            CLEAN_REGISTER.replace("Bea Soto,8", "Bea Soto,7"),
            "row 3: This record number belongs to a patient with another name",
        ),
        (CLEAN_REGISTER.replace(",,yes", ",250,yes"), "expected a number from 0 to 100"),
        ("Name,Age,HPV\nAna Sol,31,positive\n", "A result has no date"),
        (
            "Name,Age,Date,VIA\nAna Sol,31,2024-01-01,+\nBea Sol,33,2024-01-01,-\n",
            "may mean negative or not done",
        ),
        (
            "Name,Age,Date,HPV,Prueba rápida VPH\nAna Sol,31,2024-01-01,,positivo\n",
            '"Prueba rápida VPH" seems to hold results',
        ),
        (
            ONE_ROW_TEMPLATE.format("Screening result", "VIA positive"),
            '"Screening result" seems to hold results',
        ),
        (ONE_ROW_TEMPLATE.format("Lab", "CIN3"), '"Lab" seems to hold results'),
        (ONE_ROW_TEMPLATE.format("Nurse", "saw HSIL"), '"Nurse" seems to hold results'),
        (ONE_ROW_TEMPLATE.format("Spotting", "1"), '"Spotting" is not understood'),
        (ONE_ROW_TEMPLATE.format("Seen again", "2024-02-01"), '"Seen again" is not understood'),
        (ONE_ROW_TEMPLATE.format("CD4", "180"), '"CD4" is not understood'),
        (ONE_ROW_TEMPLATE.format("Biopsy", "not CIN2"), '"not cin2": Write positive'),
        (ONE_ROW_TEMPLATE.format("HPV", "HPV 16 negative"), "more than one reading"),
        (ONE_ROW_TEMPLATE.format("HPV,Genotype", "negative,16"), "Only a positive HPV test has types"),
        (ONE_ROW_TEMPLATE.format("Pap", "reactive"), "Write positive"),
        (ONE_ROW_TEMPLATE.format("Complaints", "itching"), '"Complaints": "itching"'),
        (ONE_ROW_TEMPLATE.format("HIV,On ART", "no,yes"), "She is on ART"),
        (ONE_ROW_TEMPLATE.format("VIA,Treatment", "negative,Referred"), "She was referred"),
        (ONE_ROW_TEMPLATE.format("Treatment,Treatment date", "not done,2024-02-01"), "not marked as done"),
        (
            ONE_ROW_TEMPLATE.format("HPV", "positive") + "Ana Sol,32,2024-01-01,negative\n",
            "row 3: She may already be registered",
        ),
        (
            ONE_ROW_TEMPLATE.format("HPV", "positive") + "Ana Sol,31,2024-01-01,negative\n",
            "row 3: She may already be registered",
        ),
        (
            ONE_ROW_TEMPLATE.format("Phone", "5550001") + "Ana Sol,31,2024-03-01,5550002\n",
            "row 3: She may already be registered",
        ),
        (
            ONE_ROW_TEMPLATE.format("ID,Phone", "0,5550001") + "Ana Sol,31,2024-03-01,0,5550002\n",
            "row 3: She may already be registered",
        ),
        (
            ONE_ROW_TEMPLATE.format("ID", "") + "Ana Sol,31,2024-02-01,1\nAna Sol,31,2024-03-01,2\n",
            "row 3: She may already be registered",
        ),
        ("Age,Smokes\n31,no\n", "No column says who"),
        ("", "is empty"),
    ],
)
def test_one_bad_cell_stops_the_whole_import_and_is_named(shared_server, text, message):
    admin = shared_server.create_user("admin")
    error = assert_error(post_register(admin, text), 422)
    assert message in " ".join(
        [error["message"], *("{field}: {problem}".format(**item) for item in error["details"])]
    )
    assert assert_success(admin.get("/dashboard"))["patients"] == 0


def test_the_command_line_imports_and_takes_a_date_order(server, admin, run_cli, tmp_path):
    (path := tmp_path / "register.csv").write_text("Name,Age,Date,VIA\nAna Sol,41,03/04/2020,negative\n")
    assert (
        "dates.order=month-first"
        in run_cli("clinic", "import", path, *build_location_options(server.location), exit_code=2).stderr
    )
    run_cli(
        "clinic",
        "import",
        path,
        "--save",
        "--date-order",
        "month-first",
        *build_location_options(server.location),
    )
    assert admin.fetch_all_items("/worklist")[0]["due"] == "2023-03-04"


def test_the_export_pairs_answers_with_what_followed_and_names_nobody(server, admin):
    results_by_age = {
        31: [("hpv", "negative")],
        32: [("via", "positive"), ("colposcopy", "negative")],
        33: [("cytology", "positive"), ("biopsy", "positive")],
        97.5: [],
    }
    for age, results in results_by_age.items():
        earlier = [{"kind": "cytology", "result": "positive", "date": format_days_ago(900)}]
        patient = admin.create_assessment(answers={"age": age}, history=earlier)
        for result in results:
            admin.record_result(patient, *result)
    assert_success(server.create_user("woman").post("/assessments", json={"answers": ANSWERS}))
    table = build_cohort_table(server.clinic.vault).sort("age")
    assert table.columns[: len(ANSWERS) + 4] == [
        *ANSWERS,
        "hinselmann",
        "cytology",
        "biopsy",
        "screen_positive",
    ]
    assert set(table.columns[len(ANSWERS) + 4 :]) < set(EXPORTED_GRADES)
    assert table.select("age", "hinselmann", "cytology", "biopsy", "screen_positive").rows() == [
        (31, None, None, None, 0),
        (32, 0, None, None, 1),
        (33, None, 1, 1, 1),
        (90, None, None, None, None),
    ]


def test_a_local_model_is_served_and_one_of_referred_women_is_refused(server, admin, run_cli, tmp_path):
    assert_success(post_register(admin, simulate_register(700).write_csv()))
    run_cli("clinic", "export", path := tmp_path / "cohort.csv", *build_location_options(server.location))
    local = cervirisk.study(cervirisk.read_cohort(path), methods=["recommended"], jobs=1).model
    biased = cervirisk.validate(
        cervirisk.read_cohort(path, target="biopsy"), cervirisk.load_model(), recalibrate=True
    ).recalibrated
    assert (local.card.target, biased.card.outcome_of) == ("screen_positive", "referred")
    local.save(tmp_path / "local.onnx")
    biased.save(tmp_path / "biased.onnx")
    assert (
        "referred women only" in assert_error(admin.post("/models", content=biased.content), 422)["message"]
    )
    assert "damaged" in assert_error(admin.post("/models", content=local.content[:-9]), 422)["message"]
    serve = ["serve", "--port", find_free_port(), *build_location_options(server.location), "--model"]
    assert "referred women only" in run_cli(*serve, tmp_path / "biased.onnx", exit_code=2).stderr

    bundled, before = cervirisk.load_model().id, admin.create_assessment()
    with closing(ClinicServer(server.location, model=str(tmp_path / "local.onnx"))) as other:
        advice = assert_success(other.create_client().post("/risk", json={"answers": ANSWERS}))
        assert advice["model"] == local.id and advice["statement"].endswith("had a positive screening test.")
    with closing(ClinicServer(server.location)) as other:
        nurse = other.create_user("staff")
        assert_success(admin.post("/models", content=local.content), 201)
        for model_id in (local.id, bundled):
            assert assert_success(admin.post(f"/models/{model_id}/activate"))["in_service"]
            assert (
                nurse.fetch_all_items("/assessments", patient_id=nurse.create_assessment())[0]["model"]
                == model_id
            )
            assert nurse.fetch_all_items("/assessments", patient_id=before)[0]["model"] == bundled


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("HPV,Histology", "negative,CIN III", ["hpv negative 1", "biopsy positive 1"]),
        ("HPV,Pap smear", "HPV 16/18,ASC-US", ["hpv positive 1", "cytology positive 1"]),
        ("VIA,Treatment given", "Suspicious for cancer,Referred", ["via positive 1"]),
        ("IVAA,VIH,Papanicolaou", "No realizado,Reactivo,LIE-AG", ["cytology positive 1", "hiv 1"]),
        ("HIV,HPV,HPV date", "No reactivo,not done,2024-01-02", ["hiv 0"]),
        ("On ART,Serostatus", "yes,reactive", ["hiv 1"]),
        ("On ART", "yes", ["hiv 1"]),
        ("Post-coital bleeding,Complaints", "yes,pelvic pain", ["bleeding_after_sex", "pelvic_pain"]),
        ("Cryotherapy,LEEP date", "yes,2024-01-20", ["treatment None 1", "treatment None 20"]),
        ("Treatment,Cryotherapy date", "Cryo,2024-01-20", ["treatment None 20"]),
        ("Thermal ablation,Treatment date", "yes,2024-01-20", ["treatment None 20"]),
        ("Village,Weight,Ignore: remarks", "Ahero,61.5,was positive", []),
    ],
)
def test_the_usual_headings_and_words_are_understood(shared_server, tmp_path, headings, cells, expected):
    (path := tmp_path / "register.csv").write_text(ONE_ROW_TEMPLATE.format(headings, cells))
    (row,) = read_rows(shared_server, path)
    results = [f"{result.kind} {result.result} {result.date.day}" for result in row.results]
    answers = [f"{name} {value:g}" for name, value in row.answers.items() if name != "age"]
    assert results + answers + row.symptoms == expected


def find_chart(admin, name):
    (line,) = assert_success(admin.post("/patients/search", json={"text": name}))["items"]
    return assert_success(admin.get(f"/patients/{line['id']}"))


def test_an_undated_row_never_supersedes_her_answers(admin):
    assert_success(post_register(admin, ONE_ROW_TEMPLATE.format("Record number,HIV", "7,yes")))
    undated = "Name,Record number,Age,HIV\nAna Sol,7,{},{}\n".format
    age = 31 + date.today().year - 2024
    assert "has no date" in str(assert_error(post_register(admin, undated(age, "no")), 422))
    assert get_added_counts(post_register(admin, undated(age, "yes"))) == [0, 0, 0]
    assert_success(post_register(admin, f"Name,ID,Age,HIV\nBea Paz,8,{age},no\n"))
    assert "would override" in str(
        assert_error(
            post_register(admin, ONE_ROW_TEMPLATE.format("ID,HIV", "8,yes").replace("Ana Sol", "Bea Paz")),
            422,
        )
    )


def test_a_row_of_results_alone_is_no_assessment(server, admin):
    text = "Name,ID,Age,Date,HIV,HPV\nAna Sol,1,31,2024-01-01,yes,\nAna Sol,1,31,2024-01-09,,positive\n"
    assert get_added_counts(post_register(admin, text)) == [1, 1, 1]
    assert build_cohort_table(server.clinic.vault).select("hiv", "screen_positive").rows() == [(1, 1)]
    assert get_added_counts(
        post_register(admin, "Name,DOB,Date,HPV\nBea Paz,1980-01-01,2024-01-01,positive\n")
    ) == [1, 0, 1]
    assert len(admin.fetch_all_items("/worklist")) == 2


def test_a_result_completes_its_pending_test_and_a_contradiction_is_refused(admin):
    pending, negative, positive = (
        ONE_ROW_TEMPLATE.format("ID,HPV", f"7,{item}") for item in ("pending", "negative", "positive")
    )
    for text, results in ((pending, 1), (negative, 1), (negative, 0), (pending, 0)):
        assert get_added_counts(post_register(admin, text))[2] == results
    chart = find_chart(admin, "ana")
    assert [item["result"] for item in chart["results"]] == ["negative"]
    assert chart["corrections"][0]["was"] == {"result": "pending"}
    assert "negative → positive" in str(assert_error(post_register(admin, positive, save=False), 422))


def test_a_name_and_age_complete_the_same_pending_test_but_another_day_is_a_question(importer):
    pending, negative = (
        ONE_ROW_TEMPLATE.format("HPV", item).splitlines() for item in ("pending", "negative")
    )
    importer.save_file(pending)
    another_day = [line.replace("2024-01-01", "2024-01-09") for line in negative]
    assert importer.list_questions(another_day) == ["2.patient"]
    assert importer.list_questions(negative) == []
    importer.save_file(negative)
    assert importer.describe_results() == {"Ana Sol": ["hpv 2024-01-01 negative"]}


def test_an_upload_with_several_sheets_gets_an_error_that_names_no_command_line_option(admin):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        for sheet in map(book.add_worksheet, ("March", "April")):
            sheet.write_row(0, 0, ["Name", "Age"])
            sheet.write_row(1, 0, ["Ana Sol", 31])
    message = assert_error(post_register(admin, buffer.getvalue(), format="xlsx"), 422)["message"]
    assert 'several sheets: "March", "April"' in message and "--sheet" not in message
    assert "--sheet" not in assert_error(post_register(admin, CLEAN_REGISTER, sheet="March"), 422)["message"]


def test_an_export_replaces_only_an_earlier_export(server, admin, run_cli, tmp_path):
    admin.create_assessment()
    (register := tmp_path / "register.csv").write_text(CLEAN_REGISTER)
    for path in (register, server.location.key_path):
        before = path.read_bytes()
        assert (
            "not an earlier export"
            in run_cli("clinic", "export", path, *build_location_options(server.location), exit_code=2).stderr
        )
        assert path.read_bytes() == before
    for _ in range(2):
        run_cli("clinic", "export", tmp_path / "cohort.csv", *build_location_options(server.location))
