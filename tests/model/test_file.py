import json
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from cervirisk import InputError, Model, RiskModel, load_model, read_cohort, simulate
from cervirisk.methods.recommended import export_risk_model
from cervirisk.model.card import FORMAT_VERSION, build_card
from cervirisk.model.file_format import CHECKSUM_PLACEHOLDER, embed_checksum

FORMATS_DIRECTORY = Path(__file__).with_name("formats")
RISK_COLUMNS = ["risk", "risk_low", "risk_high"]


@pytest.fixture
def questionnaire_cohort():
    return read_cohort("example")


@pytest.fixture
def examined_cohort():
    return read_cohort("example").select_stage("examined")


@pytest.fixture
def examinations_only_cohort():
    return read_cohort(simulate(800).select("schiller", "cytology", "biopsy")).select_stage("examined")


def serialize_with_card_fields(**fields):
    """Return the bundled model's content with `fields` replaced in its card, and a valid checksum."""
    proto = onnx.load_model_from_string(load_model().content)
    card_entry, checksum_entry = proto.metadata_props
    card_entry.value = json.dumps(json.loads(card_entry.value) | fields)
    checksum_entry.value = CHECKSUM_PLACEHOLDER
    return embed_checksum(proto.SerializeToString())


@pytest.mark.parametrize(
    ("cohort_fixture", "has_pairs"),
    [
        ("questionnaire_cohort", False),
        ("examined_cohort", False),
        ("other_disease_cohort", True),
        ("examinations_only_cohort", False),
    ],
)
def test_exported_file_matches_the_estimator_in_two_runtimes(cohort_fixture, has_pairs, request, tmp_path):
    cohort = request.getfixturevalue(cohort_fixture)
    estimator = RiskModel().fit(cohort.table, cohort.outcome)
    assert bool(estimator.basis_.pairs) == has_pairs
    model_path = tmp_path / "model.onnx"
    export_risk_model(estimator, build_card(cohort, "recommended")).save(model_path)
    onnx.checker.check_model(model_path, full_check=True)
    model = load_model(model_path)

    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        [column.set(pl.Series(rng.random(len(column)) < 0.2), None) for column in cohort.table]
    )
    answers = model.card.encode_inputs(table)
    expected = np.column_stack([estimator.predict_proba(table)[:, 1], estimator.predict_interval(table)])
    assert np.abs(model.predict(table).select(RISK_COLUMNS).to_numpy() - expected).max() < 1e-7
    reference_outputs = ReferenceEvaluator(str(model_path)).run(None, {"answers": answers})
    assert np.abs(np.transpose(reference_outputs) - expected).max() < 1e-9
    assert model.compute_contributions(answers[:50]) == pytest.approx(
        estimator.contributions(table[:50]), abs=1e-7
    )

    # Rows are deduplicated only in a long table, and only if the card lists the interactions.
    assert model.card.interactions is not None
    row_by_row = np.vstack([model.compute_contributions(row[None]) for row in answers[:400]])
    assert model.compute_contributions(answers[:400]) == pytest.approx(row_by_row, abs=1e-9)
    assert estimator.contributions(table[:400]) == pytest.approx(row_by_row, abs=1e-7)


@given(relative_offset=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), truncate=st.booleans())
def test_bit_flips_and_truncation_are_detected(relative_offset, bit, truncate):
    content = bytearray(load_model().content)
    offset = int(relative_offset * len(content))
    content[offset] ^= 1 << bit
    with pytest.raises(InputError, match=r"damaged|newer"):
        Model(bytes(content[:offset] if truncate else content))


@pytest.mark.parametrize("has_valid_checksum", [True, False])
def test_newer_format_error_requests_an_upgrade(has_valid_checksum):
    content = serialize_with_card_fields(format=FORMAT_VERSION + 1)
    with pytest.raises(InputError, match=f"format {FORMAT_VERSION + 1}, which is newer"):
        Model(content if has_valid_checksum else content[:-1])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_loads_and_reproduces_its_recorded_risks(version):
    model = load_model(FORMATS_DIRECTORY / f"model-{version}.onnx")
    expected = pl.read_csv(FORMATS_DIRECTORY / f"model-{version}-scored.csv")
    assert (model.card.format, model.card.simulated, len(model.card.inputs)) == (version, True, 35)
    actual = model.predict(expected.drop(RISK_COLUMNS))
    assert actual[RISK_COLUMNS].to_numpy() == pytest.approx(expected[RISK_COLUMNS].to_numpy())
    answers = model.card.encode_inputs(expected)
    tiled_contributions = model.compute_contributions(np.tile(answers, (20, 1)))
    assert tiled_contributions[-len(answers) :] == pytest.approx(
        model.compute_contributions(answers), abs=1e-9
    )


@pytest.mark.parametrize("interactions", [[[99]], [[-1, 0]], [[0.5]], [["age"]], [1, 2], "ab", {}, 5])
def test_card_with_invalid_interactions_is_rejected(interactions):
    with pytest.raises(InputError, match="interactions are not"):
        Model(serialize_with_card_fields(interactions=interactions))


@pytest.mark.parametrize("stage", ["questionnaire", "examined"])
def test_bundled_models_match_a_fit_on_the_public_cohort(uci, stage):
    cohort, model = uci.select_stage(stage), load_model(stage)
    estimator = RiskModel().fit(cohort.table, cohort.outcome, other_tests=cohort.other_tests)
    expected_risk = estimator.predict_proba(cohort.table)[:, 1]
    assert model.predict(cohort.table)["risk"].to_numpy() == pytest.approx(expected_risk, abs=1e-5)
    assert "CC BY 4.0" in model.card.credit
