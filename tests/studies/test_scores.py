"""Validation of columns of risks and of scikit-learn classifiers, and figures at chosen thresholds."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from cervirisk import InputError, RiskModel, load_model, read_cohort, simulate, validate, write_validation

RNG = np.random.default_rng(0)
MARKER = RNG.normal(size=1500)
GENOTYPE = RNG.choice(["HPV16", "HPV18", "Other"], 1500)
STAIN = RNG.choice(["Positive", "Negative"], 1500)
TRUE_RISK = expit(-2 + MARKER + (GENOTYPE == "HPV16") + (STAIN == "Positive"))
OUTCOME = RNG.random(1500) < TRUE_RISK
TABLE = pl.DataFrame({"tool": TRUE_RISK, "points": (3 * MARKER).round(), "cin3": OUTCOME})


def test_columns_are_compared_and_a_score_gets_only_its_discrimination(tmp_path):
    result = validate(read_cohort(TABLE, target="cin3"), risks=["tool", "Points"], thresholds=[0.2, 0.1])
    tool, points = result.methods["tool"], result.methods["points"]
    assert tool.metrics["brier"].value == pytest.approx(brier_score_loss(OUTCOME, TRUE_RISK))
    assert points.difference["auroc"].value == pytest.approx(
        roc_auc_score(OUTCOME, TABLE["points"]) - roc_auc_score(OUTCOME, TRUE_RISK)
    )
    defined_names = {name for name, estimate in points.metrics.items() if estimate.value is not None}
    assert defined_names == {"auroc", "auprc", "top_fifth"} and not points.thresholds
    write_validation(result, tmp_path)
    figures = json.loads((tmp_path / "results.json").read_text())["methods"]["tool"]["thresholds"]
    assert [(row["threshold"], row["sensitivity"]["value"]) for row in figures] == [
        (threshold, pytest.approx(recall_score(OUTCOME, threshold <= TRUE_RISK))) for threshold in (0.1, 0.2)
    ]


def test_a_score_alone_has_no_text_on_calibration(tmp_path):
    result = validate(read_cohort(TABLE, target="cin3"), risks="points")
    text = write_validation(result, tmp_path).read_text()
    assert "only its ranking is tested" in text and "calibration" not in result.figures


def test_weights_and_missing_risks_are_honoured():
    weights = 1 + 4.0 * (MARKER > 0)
    table = TABLE.with_columns(pl.when(pl.int_range(1500) >= 100).then("points"), w=weights)
    result = validate(read_cohort(table, target="cin3", weight="w"), risks=["tool", "points"], by="tool")
    expected = roc_auc_score(OUTCOME[100:], TRUE_RISK[100:], sample_weight=weights[100:])
    assert result.methods["tool"].metrics["auroc"].value == pytest.approx(expected)
    assert "100 rows with no value" in result._repr_html_() and result.predictions.height == 1400


@pytest.mark.parametrize(("name", "suffix"), [("tool", "%"), ("risk_percent", "")])
def test_percentages_are_probabilities(name, suffix):
    table = pl.DataFrame({name: [f"{100 * risk:.4f}{suffix}" for risk in TRUE_RISK], "cin3": OUTCOME})
    result = validate(read_cohort(table, target="cin3", roles={name: "risk"}), recalibrate=True)
    assert result.methods[name].metrics["mean_risk"].value == pytest.approx(TRUE_RISK.mean(), abs=1e-5)
    assert result.update.slope == pytest.approx(1, abs=0.15)


def test_a_column_is_compared_with_a_model(run_cli, tmp_path):
    table = simulate(1500)
    table.with_columns(other=load_model().predict(table)["risk"] / 2).write_csv(tmp_path / "women.csv")
    options = ["--model", "questionnaire", "--risk", "other", "--threshold", "5%", "--title", "Our audit"]
    run_cli("validate", tmp_path / "women.csv", *options, "--out", tmp_path)
    methods = json.loads((tmp_path / "results.json").read_text())["methods"]
    assert methods["other"]["difference"]["auroc"]["value"] == pytest.approx(0, abs=1e-4)
    assert methods["model"]["thresholds"][0]["threshold"] == 0.05
    assert "<h1>Our audit</h1>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a model"),
        ({"risks": "tol"}, 'Did you mean "tool"'),
        ({"risks": "tool", "thresholds": 4}, "0.04 or 4%; got 4"),
        ({"risks": "points", "recalibrate": True}, "needs probabilities"),
        ({"model": LogisticRegression()}, "not fitted"),
        ({"model": 3}, "got int"),
        ({"model": LogisticRegression().fit(MARKER[:, None], OUTCOME)}, "without column names"),
    ],
)
def test_invalid_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        validate(read_cohort(TABLE, target="cin3"), **options)


def build_pipeline(classifier):
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(
        make_column_transformer((encoder, ["Type", "Stain"]), remainder="passthrough"), classifier
    )


@pytest.mark.parametrize(
    "classifier", [RiskModel(), build_pipeline(LogisticRegression()), build_pipeline(LinearSVC())]
)
def test_a_classifier_gets_the_values_that_it_was_fitted_on(classifier):
    features = pd.DataFrame({"Marker": MARKER, "Type": GENOTYPE, "Stain": STAIN})
    features.loc[:30, "Type"] = np.nan
    labels = np.where(OUTCOME, "Case", "Well")
    classifier.fit(features[:800], labels[:800])
    method = validate(
        read_cohort(features.assign(y=labels), target="y", positive="Case"), classifier
    ).methods["model"]
    expected = (
        classifier.predict_proba(features)[:, 0]
        if method.is_probability
        else -classifier.decision_function(features)
    )
    assert method.risk == pytest.approx(expected) and method.metrics["auroc"].low > 0.7
