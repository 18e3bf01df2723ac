import json
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from scipy.special import expit

from cervirisk import load_model, read_cohort, simulate, study, validate, write_study, write_validation

UNSAFE_COLUMN_NAMES = ["<script>alert(1)</script>", "=1+1", "$\\frac$ {{ 7*7 }} 年"]


@pytest.fixture(scope="module")
def example_report(tmp_path_factory):
    result = study(read_cohort("example"), stage="examined", repeats=1, refits=2, jobs=1)
    return result, write_study(result, tmp_path_factory.mktemp("example")).parent


@pytest.fixture(scope="module")
def unsafe_text_report(tmp_path_factory):
    rng = np.random.default_rng(0)
    a, b, level = (
        rng.normal(size=900),
        rng.normal(size=900),
        rng.choice(["@sum(a1)", "<img src=x>", "-2+3"], 900),
    )
    columns = dict(zip(UNSAFE_COLUMN_NAMES, (a, b, level.astype(object)), strict=True))
    level = columns[UNSAFE_COLUMN_NAMES[2]]
    level[0] = "only one patient"
    columns |= {
        "name": [f"private{i}" for i in range(900)],
        "y": rng.random(900) < expit(a + 2 * a * b + (level == "-2+3")),
    }
    result = study(read_cohort(columns, target="y"), by=UNSAFE_COLUMN_NAMES[2], repeats=1, refits=0, jobs=1)
    return result, write_study(result, tmp_path_factory.mktemp("unsafe_text_report")).parent


@pytest.fixture(scope="module")
def validation_report(tmp_path_factory):
    result = validate(read_cohort(simulate(900)), load_model(), recalibrate=True)
    return result, write_validation(result, tmp_path_factory.mktemp("validation")).parent


@pytest.mark.parametrize("fixture_name", ["example_report", "unsafe_text_report", "validation_report"])
def test_page_is_self_contained_responsive_and_accessible(fixture_name, request, browser):
    _, output_directory = request.getfixturevalue(fixture_name)
    page, requested_urls = browser.new_page(viewport={"width": 360, "height": 800}), []
    page.on("request", lambda page_request: requested_urls.append(page_request.url))
    page.goto((output_directory / "report.html").as_uri())
    assert len(requested_urls) == 1 and page.locator("script, img, link").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("figure svg").count() == len(list(output_directory.glob("figures/*.svg"))) >= 6
    assert page.locator("table").count() == len(list(output_directory.glob("tables/*.csv"))) >= 8
    assert ("Simulated data" in page.inner_text("main")) == (fixture_name != "unsafe_text_report")
    assert [violation["id"] for violation in Axe().run(page).response["violations"]] == []
    page.close()


def test_verdict_is_first_and_includes_the_screening_subgroups(example_report):
    result, output_directory = example_report
    verdict = re.search(
        r"</header>\s*<section.*?</section>", (output_directory / "report.html").read_text(), re.S
    )[0]
    for phrase in ("no earlier diagnosis", "aged 30 or more", "test alone", "fit for"):
        assert phrase in verdict
    assert all(f"{subgroup.metrics['auroc'].value:.2f}" in verdict for subgroup in result.subgroups)
    assert (
        json.loads((output_directory / "results.json").read_text())["methods"] == result.to_dict()["methods"]
    )


def test_user_text_is_escaped_and_no_patient_is_disclosed(unsafe_text_report):
    _, output_directory = unsafe_text_report
    chart = ElementTree.parse(output_directory / "figures/effect-shapes.svg").getroot()
    assert set(UNSAFE_COLUMN_NAMES) <= {text.strip() for text in chart.itertext()}
    cells = [
        cell
        for path in output_directory.glob("tables/*.csv")
        for row in pl.read_csv(path, has_header=False, infer_schema=False).rows()
        for cell in row
        if cell
    ]
    assert "'=1+1" in cells and not any(cell.startswith(("=", "@", "-2+")) for cell in cells)
    for path in output_directory.rglob("*.*"):
        assert not re.search(rb"private\d|only one patient", path.read_bytes()), path.name


@pytest.mark.parametrize("fixture_name", ["example_report", "unsafe_text_report"])
def test_equation_tables_reproduce_the_model_risks(fixture_name, request):
    result, output_directory = request.getfixturevalue(fixture_name)
    patients = result.review.cohort.table.drop_nulls()[1:40]
    rows = pl.read_csv(output_directory / "tables/model-points.csv", infer_schema=False).select(
        pl.all().str.strip_prefix("'")
    )
    parts = {}
    for (part, name), table in rows.group_by("Part", "Input"):
        unlisted_points = table.filter(Value="(other)")["Points"].cast(float).sum()
        table = table.filter(~pl.col("Value").is_in(["(blank)", "(other)"]).fill_null(False))
        points = table["Points"].cast(float).to_numpy()
        if name and patients[name].dtype == pl.String:
            points = patients[name].replace_strict(table["Value"], points, default=unlisted_points).to_numpy()
        elif name:
            points = np.interp(patients[name], table["Value"].cast(float), points)
        parts[part] = parts.get(part, 0) + points
    score = parts["intercept"] + parts["effect"]
    for number in range(1, len(result.equation.pairs) + 1):
        score = (
            score
            + parts[f"pair {number} weight"] * parts[f"pair {number} left"] * parts[f"pair {number} right"]
        )
    coefficients = pl.read_csv(output_directory / "tables/model-calibration.csv").row(-1, named=True)
    logit = (
        coefficients["a"]
        + coefficients["b"] * score
        + sum(coefficients[name] * patients[name].to_numpy() for name in list(coefficients)[3:])
    )
    assert len(patients) > 20 and bool(result.equation.pairs) == (fixture_name == "unsafe_text_report")
    assert expit(logit) == pytest.approx(result.model.predict(patients)["risk"].to_numpy(), abs=1e-5)


def test_checklist_has_27_items_and_leaves_author_items_open(example_report):
    items = pl.read_csv(example_report[1] / "tables/tripod-ai.csv")
    filled = {
        number for number, status in enumerate(items["Status"], start=1) if not status.startswith("Open")
    }
    assert items.height == 27 and {7, 9, 10, 11, 12, 13, 14, 15, 20, 21, 22, 23, 24} <= filled
    assert not filled & {1, 2, 3, 17, 25, 26}


def test_second_run_deletes_stale_charts_and_keeps_user_files(example_report, unsafe_text_report, tmp_path):
    write_study(example_report[0], tmp_path)
    (tmp_path / "figures/custom_chart.svg").write_text("custom_chart")
    write_study(unsafe_text_report[0], tmp_path)
    assert (tmp_path / "figures/custom_chart.svg").exists() and not (
        tmp_path / "figures/stability.svg"
    ).exists()
