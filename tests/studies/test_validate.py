import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from cervirisk import load_model, read_cohort, simulate, study, validate, write_validation
from cervirisk.model.card import FORMAT_VERSION


@pytest.fixture(scope="module")
def miscalibrated_cohort():
    """A cohort for which the bundled model's risks are too low and too narrow, and those risks."""
    table = simulate(6000, seed=5)
    risk = load_model().predict(table)["risk"].to_numpy()
    outcome = np.random.default_rng(0).random(6000) < expit(2.5 + 1.6 * logit(risk))
    return read_cohort(table.with_columns(biopsy=pl.Series(outcome))), risk


def test_model_is_evaluated_unchanged(miscalibrated_cohort):
    cohort, risk = miscalibrated_cohort
    result = validate(cohort, load_model())
    metrics = result.methods["model"].metrics
    assert metrics["auroc"].value == pytest.approx(roc_auc_score(cohort.outcome, risk))
    assert metrics["calibration_slope"].low < 1.6 < metrics["calibration_slope"].high
    assert next(shift for shift in result.shifts if shift.name == "age").standardised > 0.5
    assert not result.is_training_cohort and result.recalibrated is None


def test_recalibration_agrees_with_statsmodels_and_names_its_parent(miscalibrated_cohort):
    cohort, risk = miscalibrated_cohort
    result = validate(cohort, load_model(), recalibrate=True)
    expected_risk = sm.Logit(cohort.outcome, sm.add_constant(logit(risk))).fit(disp=0).predict()
    predictions = result.recalibrated.predict(cohort.table)
    assert predictions["risk"].to_numpy() == pytest.approx(expected_risk, abs=0.01)
    assert (predictions["risk_low"] < predictions["risk"]).all() and (
        predictions["risk"] < predictions["risk_high"]
    ).all()
    assert result.methods["recalibrated"].difference["brier_skill"].low > 0.05
    assert (result.recalibrated.card.parent, result.recalibrated.card.rows) == (load_model().id, 6000)
    second_result = validate(cohort, result.recalibrated, recalibrate=True)
    assert second_result.recalibrated.card.parent == result.recalibrated.id
    assert second_result.methods["recalibrated"].difference["brier_skill"].value < 0.001


def test_leaking_input_and_unknown_levels_are_reported():
    y = np.arange(200) % 3 == 0
    table = {
        "healthy": ~y,
        "x": np.random.default_rng(0).normal(size=200),
        "stage": ["I", "II"] * 100,
        "y": y,
    }
    model = study(read_cohort(table, target="y", keep="healthy"), repeats=1, refits=0, jobs=1).model
    result = validate(read_cohort(table | {"stage": [1, 2] * 100}, target="y"), model)
    assert [(finding.code, finding.left_out) for finding in result.review.findings] == [
        ("unknown-levels", False),
        ("leak", False),
    ]


def test_training_cohort_is_detected(uci):
    assert validate(uci, load_model("examined")).is_training_cohort


def test_training_cohort_with_rare_levels_is_detected(samples_directory):
    cohort = read_cohort(samples_directory / "cohorts/thyroid_recurrence.csv", target="Recurred")
    assert validate(cohort, study(cohort, folds=2, repeats=1, refits=0, jobs=1).model).is_training_cohort


def test_card_records_that_only_referred_women_had_an_outcome():
    table = simulate(4000)
    referred = table.filter((pl.col("schiller") == 1) | (pl.col("cytology") == 1))
    cards = [
        validate(read_cohort(source), load_model(), recalibrate=True).recalibrated.card
        for source in (table, referred)
    ]
    assert [card.outcome_of for card in cards] == ["everyone", "referred"]


def test_validation_does_not_import_training_libraries(tmp_path):
    code = (
        "import cervirisk, sys;"
        "result = cervirisk.validate(cervirisk.read_cohort('example'), cervirisk.load_model());"
        "cervirisk.write_validation(result, 'out');"
        "print({'sklearn', 'onnx', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"


def test_recalibration_upgrades_an_old_model_format():
    old_model = load_model(Path(__file__).parents[1] / "model" / "formats" / "model-1.onnx")
    result = validate(read_cohort("example"), old_model, recalibrate=True)
    assert (old_model.card.format, result.recalibrated.card.format) == (1, FORMAT_VERSION)
    assert result.predictions["simulated"].all()


def test_report_warns_of_training_cohort_and_of_simulated_model(uci, tmp_path):
    page = write_validation(validate(uci, load_model()), tmp_path).read_text()
    assert "cannot show that" in page and "not used in fitting" not in page
    simulated_model = load_model(Path(__file__).parents[1] / "model" / "formats" / "model-2.onnx")
    page = write_validation(validate(uci, simulated_model), tmp_path).read_text()
    assert "These patients are real" in page and "No row describes a real patient" not in page
