import numpy as np
import pytest

from cervirisk import InputError, RiskModel, load_model, read_cohort
from cervirisk.methods.recommended import export_risk_model
from cervirisk.model.card import build_card

VALID_ANSWERS = {"age": 40, "smokes": "yes", "smokes_years": 20, "iud": 1, "iud_years": 15}


def fit_model(cohort):
    return export_risk_model(RiskModel().fit(cohort.table, cohort.outcome), build_card(cohort, "recommended"))


def test_invalid_rows_are_rejected_and_other_rows_are_scored():
    overrides = [{}, {"age": "3o"}, {"age": 250}, {"smokes": "no"}, {"iud_years": -1}]
    scored = load_model().predict([VALID_ANSWERS | override for override in overrides])
    assert scored["risk"].is_null().to_list() == [False, True, True, False, False]
    notes = scored["risk_note"]
    assert notes[0].startswith("blank: partners")
    assert notes[1] == 'not scored: age: expected a number from 10 to 110, found "3o"'
    assert "smokes is no but smokes_years is above 0" in notes[3]


@pytest.mark.parametrize("row_index", [0, -1])
def test_ambiguous_number_is_rejected_at_any_row_index(row_index):
    rows = [{"age": "40", "smokes_pack_years": "3"} for _ in range(400)]
    rows[row_index]["smokes_pack_years"] = "1,234"
    assert "decimal mark or a thousands mark" in load_model().predict(rows)["risk_note"][row_index]


def test_row_without_answers_gets_a_summary_note():
    assert load_model().predict({"age": None, "hiv": None})["risk_note"][0] == "blank: every answer"


def test_empty_table_is_rejected():
    with pytest.raises(InputError, match="is empty"):
        load_model().predict([])


def test_table_without_the_model_inputs_is_rejected(other_disease_cohort):
    with pytest.raises(InputError, match="does not have this model's inputs"):
        load_model().predict({"Age": 50, "bilirubin": 1.2, "albumin": 3})
    with pytest.raises(InputError, match='lacks "site"'):
        fit_model(other_disease_cohort).predict({"a": 1, "b": 1})


def test_unknown_level_is_noted_and_missing_code_is_treated_as_missing(other_disease_cohort):
    table = {"a": [1, 1, 1], "B": [1, 999, None], "site": ["q", "F", "f"]}
    unknown_level, missing_code, missing_value = (
        fit_model(other_disease_cohort).predict(table).rows(named=True)
    )
    assert "does not know" in unknown_level["risk_note"]
    assert missing_code["risk"] == missing_value["risk"]


def test_non_questionnaire_inputs_are_validated_against_the_card():
    rng = np.random.default_rng(0)
    training_table = {
        "a": rng.integers(-1, 40, 300),
        "b": rng.integers(-1, 40, 300),
        "c": rng.integers(-1, 2, 300),
        "y": rng.random(300) < 0.3,
    }
    model = fit_model(read_cohort(training_table, target="y"))
    scored = model.predict({"renamed": [5, 5, 600], "b": [5] * 3, "c": [-1, 2, 1]}, mapping={"renamed": "a"})
    assert scored["risk_note"].to_list() == [
        "blank: c",
        'not scored: c: expected yes or no (1 or 0), found "2"',
        "a is far outside the model's range",
    ]
