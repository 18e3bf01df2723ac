"""The bundled HPV model in service, and a clinic's own model of precancer."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from clinic.charts import fetch_chart
from clinic.harness import ANSWERS, assert_error, assert_success
from scipy.special import expit

import cervirisk
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.services.precancer import check_precancer_model


def simulate_export(seed, row_count=9000):
    """HPV-negative women have no biopsy, nor have those with another type and a normal smear."""
    rng = np.random.default_rng(seed)
    genotype = rng.choice(
        ["HPV16", "HPV18", "other", "HPV16, other", ""], row_count, p=[0.15, 0.1, 0.3, 0.05, 0.4]
    )
    grade, hiv = rng.choice(3, row_count, p=[0.5, 0.3, 0.2]), rng.random(row_count) < 0.3
    is_case = rng.random(row_count) < expit(
        -2.5 + np.char.startswith(genotype, "HPV16") + 0.8 * grade + 0.5 * hiv
    )
    is_positive = genotype != ""
    is_verified = pl.Series(is_positive & ((genotype != "other") | (grade > 0)))
    return pl.DataFrame(
        {"age": rng.integers(25, 60, row_count), "smokes": rng.integers(0, 2, row_count), "hiv": 1 * hiv}
    ).with_columns(
        biopsy=pl.when(is_verified).then(pl.Series(1 * is_case)),
        screen_positive=1 * is_positive,
        cin2_plus=pl.when(is_verified).then(pl.Series(1 * is_case)),
        hpv_result=np.where(is_positive, "positive", "negative"),
        hpv_genotype=pl.when(pl.Series(is_positive)).then(pl.Series(genotype)),
        cytology_grade=pl.when(pl.Series(is_positive)).then(
            pl.Series(np.array(["negative", "lsil", "hsil"])[grade])
        ),
    )


@pytest.fixture(scope="module")
def model():
    cohort = cervirisk.read_cohort(simulate_export(0), target="cin2_plus")
    return cervirisk.study(cohort, stage="screened", folds=3, repeats=1, refits=0, jobs=1).model


def test_the_model_validates_on_a_later_export_without_options(model):
    result = cervirisk.validate(
        cervirisk.read_cohort(simulate_export(1), like=model.card), model, recalibrate=True
    )
    assert result.review.cohort.target == "cin2_plus" and result.methods["model"].metrics["auroc"].low > 0.65
    check_precancer_model(result.recalibrated.card)


def test_a_model_without_a_supporting_validation_is_refused(model):
    weak = model.card.validation | {"auroc": {"value": 0.55, "low": 0.45, "high": 0.65}}
    for changes in ({"validation": weak}, {"validation": {}}, {"simulated": True}):
        with pytest.raises(ApiError, match="does not show"):
            check_precancer_model(replace(model.card, **changes))


def test_an_admin_replaces_the_published_risks_and_switches_back(server, model):
    admin = server.create_user("admin")

    def screen_patient(types, grade):
        patient_id = admin.create_assessment(answers={"hiv": False})
        admin.record_result(patient_id, "hpv", "positive" if types else "negative", 10, types=types)
        admin.record_result(patient_id, "cytology", "positive" if grade else "negative", 5, grade=grade)
        return patient_id

    def fetch_risks():
        charts = {patient_id: fetch_chart(admin, patient_id) for patient_id in (covered_id, *uncovered_ids)}
        for row in admin.fetch_all_items("/worklist"):
            assert row["precancer_source"] == charts[row["id"]]["precancer_source"]
        return [
            (chart["precancer_risk"], chart["precancer_outcome"], chart["precancer_source"])
            for chart in charts.values()
        ]

    covered_id = screen_patient(["16"], "hsil")
    # A negative screen, a group that was never verified, a grade that the model never saw, and a later biopsy.
    uncovered_ids = [
        screen_patient(*results)
        for results in (([], None), (["other"], None), (["16"], "agc"), (["16"], "hsil"))
    ]
    admin.record_result(uncovered_ids[-1], "biopsy", "positive", 1, grade="cin3")
    published = fetch_risks()
    assert assert_success(admin.post("/models", content=model.content))["stage"] == "screened"
    assert fetch_risks() == published

    assert_success(admin.post(f"/models/{model.id}/activate"))
    (risk, outcome, source), *others = fetch_risks()
    assert risk == pytest.approx(expit(-2.5 + 1 + 1.6), abs=0.06) and outcome == "cin2_plus"
    assert (
        source == f"This clinic's own model of CIN2+: HPV16, HSIL ({model.id})." and others == published[1:]
    )

    assert_error(server.create_user("staff").post(f"/models/{model.id}/deactivate"), 403)
    assert not assert_success(admin.post(f"/models/{model.id}/deactivate"))["in_service"]
    assert fetch_risks() == published


def test_the_bundled_hpv_model_is_put_in_service_and_named(server):
    admin, model = server.create_user("admin"), cervirisk.load_model("hpv")
    assert "NHANES" in model.card.credit and model.card.event_rate == pytest.approx(0.2263, abs=1e-4)
    assert assert_success(admin.post(f"/models/{model.id}/activate"))["in_service"]
    advice = assert_success(admin.post("/risk", json={"answers": ANSWERS}))
    assert advice["outcome"] == "hpv"
    assert advice["statement"].endswith("in a survey in the United States had a high-risk HPV infection.")
    assert assert_success(admin.post("/risk", json={"answers": ANSWERS | {"age": 60}}))["reason"] == "age"
    assert_success(admin.post(f"/models/{cervirisk.load_model().id}/activate"))
    assert assert_success(admin.post("/risk", json={"answers": ANSWERS}))["outcome"] == "biopsy"
