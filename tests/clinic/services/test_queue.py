"""The worklist's order by evidence, and the estimates on its rows, through the API."""

import random
from contextlib import closing

import polars as pl
import pytest
from clinic.charts import SECONDS_PER_DAY, fetch_chart, search_patients
from clinic.harness import ClinicServer, assert_success, format_days_ago
from clinic.stores.samples import install_version_1_store

import cervirisk


def test_cancer_then_symptoms_and_high_grades_then_positives_by_risk(server):
    nurse = server.create_user("staff")
    nurse.create_assessment("due")
    for name, hpv_type, grade, days_ago in (
        ("low risk, weeks of waiting", "other", None, 40),
        ("type 16", "16", "lsil", 1),
        ("high grade", "other", "hsil", 1),
    ):
        patient_id = nurse.create_assessment(name)
        nurse.record_result(patient_id, "hpv", None, days_ago, types=[hpv_type])
        nurse.record_result(patient_id, "cytology", "positive", days_ago, grade=grade or "asc_us")
    patient_id = nurse.create_assessment("cancer", symptoms=["pelvic_pain"])
    nurse.record_result(patient_id, "via", grade="suspected_cancer")
    rows = nurse.fetch_all_items("/worklist")
    assert [row["name"] for row in rows] == [
        "cancer",
        "high grade",
        "type 16",
        "low risk, weeks of waiting",
        "due",
    ]
    assert rows[0]["why"] == "Cancer suspected or found; Symptoms"
    assert rows[-1]["precancer_risk"] is None


def test_a_list_and_a_chart_agree_after_a_model_switch_and_a_birthday(server):
    admin = server.create_user("admin")
    patient_ids = [
        admin.create_assessment(answers={"age": age, "partners": age % 9}) for age in range(30, 50, 2)
    ]
    model = cervirisk.validate(
        cervirisk.read_cohort("example"), cervirisk.load_model(), recalibrate=True
    ).recalibrated
    assert_success(admin.post("/models", content=model.content))

    def fetch_risks(client):
        rows = client.fetch_all_items("/worklist")
        list_risks = [row["risk"] for row in rows if row["risk"]]
        assert list_risks == sorted(list_risks, reverse=True)
        risks = {row["id"]: row["risk"] for row in rows}
        assert risks == {
            patient_id: fetch_chart(client, patient_id)["advice"]["risk"] for patient_id in patient_ids
        }
        assert risks == {row["id"]: row["risk"] for row in client.fetch_all_items("/recalls")}
        return risks

    original_risks = fetch_risks(admin)
    assert_success(admin.post(f"/models/{model.id}/activate"))
    switched_risks = fetch_risks(admin)
    server.clock_offset = 4 * 366 * SECONDS_PER_DAY
    assert original_risks != switched_risks != fetch_risks(server.create_user("staff"))


def test_version_1_summaries_are_rebuilt_to_match_the_charts(any_location):
    install_version_1_store(any_location)
    with closing(ClinicServer(any_location)) as server:
        nurse = server.create_user("staff")
        names = server.clinic.patient_index.load_table()["name"].to_list()
        assert names
        for name in names:
            (row,) = search_patients(nurse, name)["items"]
            chart = fetch_chart(nurse, row["id"])
            assert (row["reason"], row["risk"]) == (
                chart["advice"]["next_step"]["reason"],
                chart["advice"]["risk"],
            )
            assert (row["action"], row["precancer_risk"]) == (chart["action"], chart["precancer_risk"])
            assert row["action"] and all(entry["grade"] is None for entry in chart["results"])


def test_the_first_fifth_of_the_worklist_holds_most_of_the_expected_precancer(server, samples_directory):
    table = pl.read_csv(samples_directory / "programme" / "nci_cin3_risks.csv").filter(
        pl.col("cytology") != "ALL", table="screening", history_latest="NO HISTORY", hpv="HPV-positive"
    )
    counts = (500 * table["women"] / table["women"].sum()).round().cast(int)
    women = [row for row, count in zip(table.to_dicts(), counts, strict=True) for _ in range(count)]
    generator = random.Random(0)
    lines = ["Record number,DOB,Date,HPV,Cytology"] + [
        f"{index + 1},1985-01-01,{format_days_ago(generator.randint(1, 60))},positive,{woman['cytology'].rstrip('+')}"
        for index, woman in enumerate(women)
    ]
    admin = server.create_user("admin")
    assert_success(admin.post("/imports", content="\n".join(lines), params={"save": True}))
    rows = assert_success(admin.get("/worklist", params={"slots": 100}))["items"]
    published_risks = [women[int(row["number"]) - 1]["cin3_now"] / 100 for row in rows]
    assert [row["precancer_risk"] for row in rows] == pytest.approx(published_risks)
    assert not any(row["precancer_approximate"] for row in rows)
    assert sum(published_risks) / sum(woman["cin3_now"] / 100 for woman in women) >= 0.55
