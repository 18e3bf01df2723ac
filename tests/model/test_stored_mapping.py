"""A model reads new rows as its training rows were read."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from cervirisk import ColumnMapping, InputError, RiskModel, check, load_model, read_cohort, validate
from cervirisk.methods.recommended import export_risk_model
from cervirisk.model.card import build_card
from cervirisk.studies.odds_ratios import compute_odds_ratios
from cervirisk.tables.levels import encode_levels

ROW_COUNT = 400
rng = np.random.default_rng(2)
TABLE = pl.DataFrame(
    {
        "born": [f"{day}/03/{year}" for day, year in rng.integers((1, 1960), (28, 1995), (ROW_COUNT, 2))],
        "visit": ["20/06/2024"] * ROW_COUNT,
        "Tabac": rng.integers(1, 3, ROW_COUNT),
        "tick": rng.choice(["x", ""], ROW_COUNT),
        "load": np.where(rng.random(ROW_COUNT) < 0.6, "<40", rng.integers(40, 900, ROW_COUNT).astype(str)),
        "types": rng.choice(["16", "18", "16,52", "52", "negative"], ROW_COUNT),
        "pap": rng.choice(["NILM", "LSIL", "HSIL"], ROW_COUNT),
        "clinic": rng.choice([11, 12, 15], ROW_COUNT),
    }
).with_columns(
    histology=pl.when(
        pl.Series(rng.random(ROW_COUNT)) < 0.1 + 0.2 * (pl.col("Tabac") == 1) + 0.2 * (pl.col("tick") == "x")
    )
    .then(pl.Series(rng.choice(["CIN2", "CIN3"], ROW_COUNT)))
    .otherwise(pl.lit("normal"))
)
MAPPING = ColumnMapping.from_records(
    [
        {"column": "Tabac", "item": "smokes", "labels": {"1": "yes", "2": "no"}},
        {"column": "clinic", "reference": "15"},
    ]
)


@pytest.fixture(scope="module")
def fitted():
    cohort = check(read_cohort(TABLE, target="histology", positive=["CIN2", "CIN3"], mapping=MAPPING)).cohort
    estimator = RiskModel().fit(cohort.table.cast({pl.String: pl.Categorical}), cohort.outcome)
    model = export_risk_model(estimator, build_card(cohort, "recommended"))
    return estimator, model, estimator.predict_proba(cohort.table)[:, 1]


def test_predict_gives_the_training_risks_for_the_source_rows(fitted):
    _, model, expected = fitted
    assert model.predict(TABLE)["risk"].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert model.predict(TABLE.head(1))["risk"][0] == pytest.approx(expected[0], abs=1e-6)


def test_validate_reads_the_inputs_and_the_outcome_alike(fitted):
    _, model, expected = fitted
    result = validate(read_cohort(TABLE, like=model.card), model)
    assert result.review.observations.event_count == (TABLE["histology"] != "normal").sum()
    assert result.methods["model"].risk == pytest.approx(expected, abs=1e-6)


def test_stored_codes_do_not_invert_a_column_of_0_and_1(fitted):
    _, model, expected = fitted
    recoded = TABLE.with_columns(Tabac=2 - pl.col("Tabac"))
    assert model.predict(recoded)["risk"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_unknown_grade_is_not_scored_and_a_synonym_is(fitted):
    scored = fitted[1].predict(TABLE[[0, 0, 0]].with_columns(pap=pl.Series(["HSIL", "LIE-AG", "SCC"])))
    assert scored["risk"][0] == scored["risk"][1] and scored["risk_note"][2].startswith("not scored: pap")


def test_odds_ratio_is_against_the_stated_reference():
    cohort = check(read_cohort(TABLE, target="histology", positive=["CIN2", "CIN3"], mapping=MAPPING)).cohort
    contrasts = [
        (ratio.level, ratio.reference) for ratio in compute_odds_ratios(cohort) if ratio.input == "clinic"
    ]
    assert sorted(contrasts) == [("11", "15"), ("12", "15")]


def test_predict_asks_about_a_column_coded_1_and_2():
    model, table = load_model(), {"age": [30] * 4, "smokes": [1, 2, 1, 1]}
    with pytest.raises(InputError, match=r"1=no \| 2=yes or 1=yes \| 2=no"):
        model.predict(table)
    mapping = ColumnMapping().update_spec("smokes", labels={"1": "no", "2": "yes"})
    expected = model.predict(table | {"smokes": ["non", "oui", "no", "não"]})
    assert model.predict(table, mapping=mapping)["risk"].equals(expected["risk"])


def test_earlier_formats_keep_their_reading(fitted):
    legacy_spec = replace(fitted[1].card, mapping=[]).column_mapping.get_spec("tick")
    assert (legacy_spec.type, legacy_spec.labels, legacy_spec.blank) == ("number", {}, "missing")
    assert encode_levels(pl.Series(["Declined", "done"]), ["declined", "done"]).tolist() == [0, 1]


def test_validate_applies_the_stored_mapping_to_a_cohort_that_was_read_without_it(fitted):
    _, model, expected = fitted
    cohort = read_cohort(TABLE, target="histology", positive=["CIN2", "CIN3"])
    assert validate(cohort, model).methods["model"].risk == pytest.approx(expected, abs=1e-6)
