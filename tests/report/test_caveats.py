import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from cervirisk import load_model, read_cohort, study, validate
from cervirisk.cohort.observations import Observations
from cervirisk.report.verdicts import build_study_verdict, build_validation_verdict
from cervirisk.studies.input_calibration import compute_input_calibration


def run_study(columns, target, **options):
    cohort = read_cohort(pl.DataFrame(columns), target=target)
    return dict(build_study_verdict(study(cohort, folds=3, repeats=1, refits=0, jobs=1, **options)))


@pytest.fixture(scope="module")
def wide_cohort():
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=3000) for index in range(10)}
    columns["x0"][:600] = np.nan
    columns["x1"] = np.minimum(columns["x1"], 1)
    columns |= {"kind": rng.choice(["North", "South"], 3000), "y": np.arange(3000) % 2}
    return read_cohort(pl.DataFrame(columns, nan_to_null=True), target="y")


def test_calibrated_risks_are_seldom_flagged_even_with_correlated_rows(wide_cohort):
    rng = np.random.default_rng(1)
    cohort = wide_cohort
    patient_ids = np.argsort(np.argsort(cohort.table["x2"].to_numpy())) // 5
    flagged_count = 0
    for _ in range(40):
        outcome = (rng.random(600) < 0.1)[patient_ids]
        calibration = compute_input_calibration(
            cohort, Observations(outcome, patient_ids), np.full(3000, 0.1)
        )
        flagged_count += bool(calibration.miscalibrated)
    assert calibration.comparisons == 54
    assert flagged_count <= 4


@pytest.mark.parametrize(
    ("condition", "column", "level"),
    [(pl.col("x0").is_null(), "x0", "blank"), (pl.col("x1") == 1, "x1", "1")],
)
def test_error_that_cancels_on_average_is_located(wide_cohort, condition, column, level):
    is_in_group = wide_cohort.table.select(condition).to_series().to_numpy()
    outcome = np.random.default_rng(2).random(3000) < np.where(is_in_group, 0.25, 0.08)
    risk = np.full(3000, outcome.mean())
    group = compute_input_calibration(wide_cohort, Observations.from_outcome(outcome), risk).miscalibrated[0]
    assert (group.column, group.level, group.is_too_low) == (column, level, True)
    assert group.observed_risk == pytest.approx(outcome[is_in_group].mean())


def test_case_control_weights_are_not_mistaken_for_miscalibration(wide_cohort):
    outcome = np.random.default_rng(3).random(3000) < 0.5
    observations = Observations(outcome, np.arange(3000), weights=np.where(outcome, 1.0, 99.0))
    assert not compute_input_calibration(wide_cohort, observations, np.full(3000, 0.01)).miscalibrated
    assert compute_input_calibration(wide_cohort, observations, np.full(3000, 0.02)).miscalibrated


def test_contradicted_direction_is_named():
    rng = np.random.default_rng(0)
    smokes = rng.integers(2, size=1500)
    columns = {"smokes": smokes, "partners": 1 + rng.poisson(2, 1500)}
    outcome = (rng.random(1500) < 0.3 - 0.2 * smokes).astype(int)
    verdict = run_study(columns | {"cin2": outcome}, "cin2")
    assert "Smoking never lowers" in verdict["A contradicted direction"]
    assert "where Smoking is" in verdict["Where the risks are wrong"]
    assert "no clear sign" not in verdict["How good it is"]
    verdict = run_study(columns | {"missed_visit": outcome}, "missed_visit")
    assert not {"A contradicted direction", "Where the risks are wrong"} & set(verdict)


def test_overestimate_for_a_skipped_question_is_reported_as_intended():
    rng = np.random.default_rng(0)
    partners, is_skipped = 1 + rng.poisson(2, 1000), rng.random(1000) < 0.15
    outcome = (rng.random(1000) < expit(0.6 * partners - 3)) & ~is_skipped
    iud = pl.Series(np.where(is_skipped, np.nan, rng.integers(2, size=1000)), nan_to_null=True)
    verdict = run_study({"partners": partners, "iud": iud, "cin2": outcome.astype(int)}, "cin2")
    assert "too high where IUD is blank. That is intended" in verdict["Where the risks are wrong"]
    assert '"iud"' in verdict["What weakens these figures"]


def test_baseline_that_clearly_wins_is_named():
    rng = np.random.default_rng(0)
    a, b, c = rng.choice([-1, 1], (3, 900))
    d = rng.normal(size=900)
    outcome = (rng.random(900) < expit(2 * a * b * c + 1.5 * d)).astype(int)
    verdict = run_study({"a": a + 1, "b": b + 1, "c": c + 1, "d": d, "y": outcome}, "y")
    assert verdict["Another method is better"].startswith("Random forest clearly beats")
    assert verdict["What it is fit for"].startswith("Research only")


def test_model_that_fails_on_another_population_is_not_fit_for_a_queue(samples_directory):
    table = pl.read_csv(samples_directory / "programme/nhanes_hpv.csv", infer_schema_length=None)
    cohort = read_cohort(table.drop("exam_weight", "stratum", "psu"), target="hpv")
    verdict = dict(build_validation_verdict(validate(cohort, load_model())))
    assert "23 of its 32 inputs" in verdict["Absent inputs"]
    assert verdict["What it is fit for"].startswith("Research only")
