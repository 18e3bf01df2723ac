"""Grades, genotypes, methods, findings and remarks, through every route."""

import pytest
from clinic.charts import (
    build_result,
    create_nurse,
    fetch_chart,
    get_step,
    reassess_patient,
    search_patients,
    send_correction,
)
from clinic.harness import ANSWERS, assert_error, assert_success, build_location_options, format_days_ago
from clinic.sealing import send_offline_entry

import cervirisk
from cervirisk.tables.reading import read_table

DETAILED_RESULTS = [
    build_result("hpv", "positive", 9, types=["16", "18/45", "other"], remark="Self-sampled"),
    build_result("cytology", "positive", 8, grade="hsil"),
    build_result("dual_stain", "positive", 7),
    build_result("colposcopy", "positive", 6, grade="high"),
    build_result("biopsy", "positive", 5, grade="cin3", remark="<b>margins</b> clear"),
    build_result("treatment", None, 4, method="excision"),
]


@pytest.fixture(scope="module")
def admin(shared_server):
    return shared_server.create_user("admin")


def assert_stored(chart, expected_results):
    entries = chart["results"][::-1]
    assert len(entries) == len(expected_results)
    for entry, expected in zip(entries, expected_results, strict=True):
        assert {name: entry[name] for name in expected} == expected


def import_row(admin, name, cells):
    """Import one row with the `cells` by heading, and return the number of added results and her chart."""
    cells = {"Name": name, "DOB": "1985-02-03", "Date": "2024-01-10"} | cells
    text = "\n".join("\t".join(line) for line in (cells, cells.values())) + "\n"
    report = assert_success(admin.post("/imports", content=text, params={"save": True, "format": "tsv"}))
    return report["results"], fetch_chart(admin, search_patients(admin, name)["items"][0]["id"])


@pytest.mark.parametrize("route", ["api", "history", "offline"])
def test_every_detail_is_kept(admin, route):
    results = DETAILED_RESULTS
    patient_id = admin.create_assessment(history=results if route == "history" else [])
    if route != "history":
        results = [*results, build_result("examination", None, 3, finding="other_condition")]
    for result in results:
        if route == "api":
            assert_success(admin.post(f"/patients/{patient_id}/results", json=result), 201)
        elif route == "offline":
            assert send_offline_entry(admin, None, patient_id=patient_id, result=result) == "saved"
    chart = fetch_chart(admin, patient_id)
    assert_stored(chart, results)
    assert get_step(chart) == ("return_later", "after_treatment")


def test_an_import_keeps_every_detail_and_adds_nothing_twice(admin):
    cells = {
        "HPV": "positive",
        "Genotype": "16, 18/45",
        "Pap": "High grade squamous intraepithelial lesion",
        "Dual stain": "positive",
        "Histology": "carcinoma",
        "Histology comment": "Sent to  Dr Oduya",
        "LEEP": "yes",
        "Examination": "suspicious for cancer",
    }
    added_count, chart = import_row(admin, "Ana Sol", cells)
    details = {
        entry["kind"]: entry["types"] or entry["grade"] or entry["method"] or entry["finding"]
        for entry in chart["results"]
    }
    assert details == {
        "hpv": ["16", "18/45"],
        "cytology": "hsil",
        "dual_stain": None,
        "biopsy": "cancer",
        "treatment": "excision",
        "examination": "suspected_cancer",
    }
    assert {entry["remark"] for entry in chart["results"]} == {"", "Sent to Dr Oduya"}
    assert (added_count, chart["action"]["code"]) == (6, "refer_to_cancer_care")
    assert import_row(admin, "Ana Sol", cells)[0] == 0


def test_an_import_grades_an_ungraded_positive_and_keeps_a_second_grade(admin):
    for cell, expected_count, expected_grades in (
        ("pending", 1, [None]),
        ("positive", 1, [None]),
        ("CIN 1", 1, ["cin1"]),
        ("CIN 1", 0, ["cin1"]),
        ("positive", 0, ["cin1"]),
        ("cancer", 1, ["cancer", "cin1"]),
    ):
        added_count, chart = import_row(admin, "Bea Paz", {"Biopsy": cell})
        assert (added_count, [entry["grade"] for entry in chart["results"]]) == (
            expected_count,
            expected_grades,
        )


def test_fhir_takes_grades_and_types(admin):
    def assess(*answers):
        items = [{"linkId": f"history.{name}", "answer": values} for name, values in answers]
        body = {
            "resourceType": "QuestionnaireResponse",
            "status": "completed",
            "item": [
                {"linkId": "age", "answer": [{"valueInteger": 40}]},
                {"linkId": "history", "item": items},
            ],
        }
        return admin.post(admin.base_url.join("/fhir/QuestionnaireResponse/$assess"), json=body)

    def build_codings(*codes):
        return [{"valueCoding": {"code": code}} for code in codes]

    recent = ("date", [{"valueDate": format_days_ago(5)}])
    biopsy = ("kind", build_codings("biopsy"))
    for grade, expected_code in (("cin1", "return_later"), ("cin3", "see_clinician")):
        response = assess(
            biopsy, recent, ("grade", build_codings(grade)), ("remark", [{"valueString": "Two sites"}])
        )
        assert assert_success(response)["extension"][0]["valueCoding"]["code"] == expected_code
    response = assess(("kind", build_codings("hpv")), ("types", build_codings("16", "other")))
    assert assert_success(response)["extension"][0]["valueCoding"]["code"] == "see_clinician"
    assert assess(biopsy, ("types", build_codings("16"))).status_code == 422


@pytest.mark.parametrize("grades", [("cin1", "cancer"), ("cancer", "cin1")])
def test_same_day_results_that_differ_in_grade_are_both_kept(admin, grades):
    patient_id = admin.create_assessment()
    for grade in (*grades, *grades):
        chart = admin.record_result(patient_id, "biopsy", grade=grade)
    assert sorted(entry["grade"] for entry in chart["results"]) == ["cancer", "cin1"]
    assert get_step(chart) == ("see_clinician", "suspected_cancer")


def test_a_graded_result_reported_again_without_its_grade_is_a_duplicate(admin):
    patient_id = admin.create_assessment()
    admin.record_result(patient_id, "biopsy", None, 40, grade="cin1")
    assessment = reassess_patient(admin, patient_id, history=[build_result("biopsy", "positive", 40)])
    assert assessment["next_step"]["reason"] == "after_low_grade"


def test_a_correction_grades_a_positive_and_can_be_undone(admin):
    patient_id = admin.create_assessment()
    entry_id = admin.record_result(patient_id, "biopsy", "positive", 9)["results"][0]["id"]
    for grades, expected_reason in (
        ((None, "cin1"), "after_low_grade"),
        (("cin1", "cancer"), "suspected_cancer"),
        (("cancer", None), "positive_biopsy"),
    ):
        chart = assert_success(send_correction(admin, patient_id, entry_id, grade=grades))
        assert (get_step(chart)[1], chart["corrections"][-1]["was"]) == (
            expected_reason,
            {"grade": grades[0]},
        )
    assert_error(send_correction(admin, patient_id, entry_id, grade=(None, "hsil")), 422)
    chart = assert_success(
        send_correction(admin, patient_id, entry_id, kind=("biopsy", "hpv"), types=([], ["52", "16"]))
    )
    assert chart["results"][0]["types"] == ["16", "52"]


def test_an_old_report_of_cancer_care_does_not_keep_a_new_finding_off_the_worklist(any_server):
    earlier_nurse = create_nurse(any_server, days_ago=900)
    patient_id = earlier_nurse.create_assessment()
    reassess_patient(earlier_nurse, patient_id, in_cancer_care=True)
    nurse = create_nurse(any_server, days_ago=0)
    finding = build_result("via", "positive", 3, grade="suspected_cancer")
    assert_success(nurse.post(f"/patients/{patient_id}/results", json=finding), 201)
    assert [row["reason"] for row in nurse.fetch_all_items("/worklist")] == ["suspected_cancer"]
    reassess_patient(nurse, patient_id, in_cancer_care=True)
    assert get_step(fetch_chart(nurse, patient_id)) == ("see_clinician", "cancer_care")


def test_a_suspected_cancer_at_an_examination_reopens_a_closed_record(admin):
    patient_id = admin.create_assessment()
    assert_success(send_correction(admin, patient_id, closed=(False, True)))
    chart = admin.record_result(patient_id, "examination", finding="suspected_cancer")
    assert (chart["closed"], chart["action"]["code"]) == (False, "refer_for_biopsy")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"kind": "via", "grade": "cin3"}, "grade"),
        ({"kind": "biopsy", "result": "negative", "grade": "cin3"}, "grade"),
        ({"kind": "hpv", "result": "negative", "types": ["16"]}, "types"),
        ({"kind": "hpv", "types": ["sixteen"]}, "types"),
        ({"kind": "hpv", "result": "positive", "method": "excision"}, "method"),
        ({"kind": "treatment", "finding": "normal"}, "finding"),
        ({"kind": "treatment", "remark": "x" * 501}, "remark"),
        ({"kind": "hpv"}, "result"),
    ],
)
def test_a_contradictory_detail_is_refused_by_name(admin, fields, field):
    response = admin.post(
        f"/patients/{admin.create_assessment()}/results", json={"date": format_days_ago(1)} | fields
    )
    assert assert_error(response, 422)["details"][0]["field"] == field


def test_the_export_has_genotypes_grades_and_outcomes_that_are_not_inputs(server, run_cli, tmp_path):
    nurse = server.create_user("staff")
    biopsies = [
        ["negative"],
        ["cin1"],
        ["cin2"],
        ["cin1", "cin3"],
        ["ais"],
        ["positive"],
        ["cin2", "positive"],
        [],
    ]
    for index, values in enumerate(biopsies * 2):
        patient_id = nurse.create_assessment(answers={"age": 30 + index})
        nurse.record_result(patient_id, "hpv", types=["other", "16"], remark="Lives by the mill")
        for value in values:
            nurse.record_result(
                patient_id, "biopsy", **{"result" if value.endswith("ive") else "grade": value}
            )
    for _ in range(2):
        run_cli("clinic", "export", path := tmp_path / "cohort.csv", *build_location_options(server.location))
    assert "mill" not in path.read_text()
    table = read_table(path).cells.sort("age").head(len(biopsies))
    assert set(table["hpv_genotype"]) == {"HPV16, other"}
    assert table.select("biopsy_grade", "cin2_plus", "cin3_plus").cast(str).rows() == [
        ("negative", "0", "0"),
        ("cin1", "0", "0"),
        ("cin2", "1", "0"),
        ("cin3", "1", "1"),
        ("ais", "1", "1"),
        ("positive", None, None),
        ("cin2", "1", None),
        (None, None, None),
    ]
    assert set(cervirisk.read_cohort(path, target="cin2_plus").inputs) <= set(ANSWERS)
