import numpy as np
import pytest

from cervirisk import load_model, simulate
from cervirisk.model.explain import compute_contributions
from cervirisk.vocabulary.answers import AnswerRules


def test_outlier_row_does_not_change_the_contributions_of_other_rows():
    answers = np.random.default_rng(0).integers(-1, 2, (300, 4)).astype(float)
    answers[0] = [50, 1, 1, 1]

    def compute_saturating_logit(rows):
        return np.nansum(rows, axis=1).clip(-20, 20)

    contributions = compute_contributions(compute_saturating_logit, answers, AnswerRules(list("abcd")), [])
    assert contributions[1:] == pytest.approx(answers[1:])


def test_reasons_never_include_an_iud():
    answers = {"age": 40, "smokes": "yes", "smokes_years": 20, "iud": 1, "iud_years": 15, "hiv": True}
    assert load_model().predict(answers, explain=True)["reasons"][0].startswith("HIV; ")
    reasons = load_model().predict(simulate(2000), explain=True)["reasons"]
    assert reasons.count() > 500
    assert not reasons.str.contains("IUD").any()
