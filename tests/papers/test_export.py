"""The model files of the papers."""

from dataclasses import replace

import numpy as np
import onnx
import polars as pl
import pytest
from onnx.reference import ReferenceEvaluator
from papers.helpers import (
    build_generic_cohort,
    build_method,
    build_questionnaire_cohort,
    build_training,
    parametrize_papers,
)

import cervirisk
from cervirisk import InputError
from cervirisk.methods.papers import PAPERS
from cervirisk.model.card import build_card
from cervirisk.report.verdicts import build_study_verdict, build_validation_verdict

EXPORTED_VARIANTS = [
    *((paper_name, None) for paper_name in PAPERS),
    ("ccpm", "ensemble"),
    ("ccpm", "iforest-smotetomek-forest"),
    ("pca-ga-mlp", "top10-ga-mlp"),
]


@pytest.mark.parametrize("build_cohort", [build_questionnaire_cohort, build_generic_cohort])
@pytest.mark.parametrize(("paper_name", "variant_name"), EXPORTED_VARIANTS)
def test_model_file_matches_the_fitted_pipeline(paper_name, variant_name, build_cohort):
    method, cohort = build_method(paper_name, variant_name), build_cohort()
    fitted = method.fit(build_training(cohort).select_rows(np.arange(250)))
    # With a slope of 0, the output would not depend on any earlier step.
    fitted.calibration.coefficients[0, 1] += 0.5
    model = method.export(fitted, build_card(cohort, method.name))
    is_missing = np.random.default_rng(0).random(cohort.table.shape) < 0.2
    table = pl.DataFrame(
        [column.set(pl.Series(mask), None) for column, mask in zip(cohort.table, is_missing.T, strict=True)]
    )
    expected_risks = fitted.predict_proba(table)[:, 1]
    answers = model.card.encode_inputs(table)
    assert np.ptp(expected_risks) > 1e-3
    np.testing.assert_allclose(model.compute_risks(answers)[0], expected_risks, atol=1e-5, rtol=0)

    proto = onnx.load_model_from_string(model.content)
    onnx.checker.check_model(proto, full_check=True)
    with np.errstate(all="ignore"):
        (reference_risks,) = ReferenceEvaluator(proto).run(["risk"], {"answers": answers[:5]})
    np.testing.assert_allclose(reference_risks, expected_risks[:5], atol=1e-5, rtol=0)


@parametrize_papers
def test_model_file_contains_no_training_row(paper_name):
    """With an odd row count a median is a training value, so a file may contain one value per column."""
    X = np.random.default_rng(0).normal(size=(201, 4))
    cohort = cervirisk.read_cohort(pl.DataFrame(X).with_columns(ill=X[:, 0] + X[:, 1] > 1), target="ill")
    method = build_method(paper_name)
    content = method.export(method.fit(build_training(cohort)), build_card(cohort, paper_name)).content
    for dtype in (np.float64, np.float32):
        is_in_file = np.array([[value.tobytes() in content for value in row] for row in X.astype(dtype)])
        assert not is_in_file.all(axis=1).any()
        assert not is_in_file[np.not_equal(X, np.median(X, axis=0))].any()


def test_flat_model_is_flagged_in_the_card_the_verdicts_and_the_report(tmp_path):
    def fit_flat_model(training):
        fitted = build_method("ccpm").fit(training)
        fitted.calibration.coefficients[0] = -2, 0.001
        return fitted

    cohort = build_generic_cohort()
    methods = [replace(build_method("ccpm"), fit=fit_flat_model), build_method("cervdetect")]
    result = cervirisk.study(cohort, methods=methods, folds=2, repeats=1, refits=0, jobs=1)
    flat_names = [name for name, model in result.models.items() if "the same risk" in str(model.card.lacks)]
    assert flat_names == ["ccpm"]
    warning = dict(build_study_verdict(result))["A flat model"]
    assert "saved ccpm model" in warning
    assert warning in cervirisk.write_study(result, tmp_path).read_text()
    validation = cervirisk.validate(cohort, result.models["ccpm"])
    assert ("A flat model", warning) in build_validation_verdict(validation)


def test_card_of_a_genetic_search_states_its_calibration_bias():
    names = [name for name in PAPERS if "genetic search" in build_method(name).lacks[-1]]
    assert names == ["boosted", "pca-ga-mlp"]


def test_uncalibrated_pipeline_cannot_be_exported():
    cohort = build_generic_cohort()
    variant = PAPERS["ccpm"].variants["dbscan-smote-forest"]
    pipeline = variant.build_pipeline(row_count=300, questionnaire=False, seed=0)
    pipeline.fit(cohort.table, cohort.outcome)
    with pytest.raises(InputError, match="Only a calibrated model"):
        build_method("ccpm").export(pipeline, build_card(cohort, "ccpm"))
