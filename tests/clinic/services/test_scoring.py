"""The anonymous check: its estimate, its next step and its validation."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest
from clinic.charts import build_result
from clinic.harness import ANSWERS, assert_error, assert_success
from hypothesis import given
from hypothesis import strategies as st

import cervirisk
from cervirisk.clinic.domain.checks import assess_check
from cervirisk.clinic.domain.forms import CheckForm
from cervirisk.clinic.i18n.language import use_language
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.web.advice import build_advice_view
from cervirisk.guidance import Programme
from cervirisk.methods.graph import GraphBuilder

MODELS = [cervirisk.load_model(), cervirisk.load_model("examined")]
RISK_FACTOR_STRATEGY = st.fixed_dictionaries(
    {},
    optional={
        "partners": st.integers(0, 60),
        "pregnancies": st.integers(0, 15),
        "smokes_years": st.integers(0, 60),
    }
    | {name: st.booleans() for name in ("smokes", "iud", "stds", "hormonal_contraceptives")},
)
RESULT_STRATEGY = st.builds(
    build_result,
    st.sampled_from(["hpv", "via"]),
    st.sampled_from(["negative", "positive"]),
    st.integers(0, 4000),
)


@pytest.fixture(scope="module")
def client(shared_server):
    return shared_server.create_client()


def post_check(client, answers=(), **fields):
    return assert_success(client.post("/risk", json={"answers": ANSWERS | dict(answers), **fields}))


def test_the_estimate_equals_the_models_prediction_and_has_its_caveats(client):
    answers = ANSWERS | {"hormonal_contraceptives": True, "hormonal_contraceptives_years": 15, "iud": True}
    advice, model = post_check(client, answers), cervirisk.load_model()
    expected = model.predict({name: float(value) for name, value in answers.items()}).row(0, named=True)
    for name in ("risk", "risk_low", "risk_high"):
        assert advice[name] == pytest.approx(expected[name], abs=1e-6)
    percent = round(100 * expected["risk"])
    assert (
        advice["statement"]
        == f"About {percent} in 100 similar patients of one hospital had an abnormal biopsy."
    )
    assert "not your chance of having cancer" in advice["caveat"]
    assert "Years of hormonal contraception" in advice["main_reasons"]
    assert "no reason to stop using contraception" in advice["caveat"]
    assert not any("iud" in contribution["item"] for contribution in advice["contributions"])
    assert (advice["model"], advice["rules"]) == (model.id, Programme().id)


def test_batched_checks_get_the_same_advice_as_single_checks(client):
    answer_sets = [
        {"age": 20 + index, "partners": index, "first_intercourse": 30 - index % 15, "smokes": index % 2 == 0}
        for index in range(40)
    ]
    expected = [post_check(client, answers) for answers in answer_sets]
    assert len({advice["risk"] for advice in expected}) > 20 and any(
        advice["disbelieved"] for advice in expected
    )
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda answers: post_check(client, answers), answer_sets)) == expected
    with RiskScorer(MODELS[0]) as scorer:
        verdicts = [
            assess_check(CheckForm(answers=ANSWERS | answers), date.today(), scorer, Programme())
            for answers in answer_sets
        ]
    assert [build_advice_view(verdict).model_dump(mode="json") for verdict in verdicts] == expected


@pytest.mark.parametrize(
    ("answers", "fields", "reason"),
    [
        ({"age": 50}, {}, "age"),
        ({"age": 14, "first_intercourse": None}, {}, "age"),
        (dict.fromkeys(["partners", "pregnancies", "smokes", "iud", "stds"]), {}, "too_few_answers"),
        ({}, {"symptoms": ["pelvic_pain"]}, "symptoms"),
        ({}, {"history": [build_result("cytology", "positive", 9)]}, "needs_clinician"),
        ({}, {"history": [{"kind": "treatment", "date": 2019}]}, "past_treatment"),
        (
            {},
            {"history": [build_result("hpv", "positive", 9), build_result("via", "negative", 2)]},
            "positive_hpv_or_via",
        ),
        ({}, {"has_cervix": False}, "no_cervix"),
        ({"dx_cancer": True}, {"history": [build_result("colposcopy", "negative", 900)]}, "needs_clinician"),
        (
            {},
            {"history": [build_result("hpv", "negative", 9), build_result("biopsy", "pending", 9)]},
            "needs_clinician",
        ),
        (
            {},
            {"history": [build_result("hpv", "negative", 9), build_result("biopsy", "inadequate", 9)]},
            "needs_clinician",
        ),
    ],
)
def test_the_estimate_is_withheld_where_the_model_does_not_apply(client, answers, fields, reason):
    advice = post_check(client, answers, **fields)
    assert [advice[name] for name in ("risk", "risk_low", "risk_high", "contributions")] == [None] * 4
    assert advice["reason"] == reason and advice["statement"].startswith("There is no estimate, because")


def test_an_unknown_hiv_status_also_gets_the_schedule_for_hiv(client):
    advice = post_check(client, {"age": 27, "hiv": None})
    assert (advice["next_step"]["code"], advice["next_step_if_hiv"]["code"]) == ("not_yet", "screen_now")
    assert any("start screening at 25" in note for note in advice["notes"])
    assert post_check(client, {"age": 27})["next_step_if_hiv"] is None
    assert post_check(client, {"age": 27, "hiv": None, "aids": True})["next_step"]["code"] == "screen_now"


@given(
    st.integers(10, 110),
    st.none() | st.booleans(),
    st.lists(RESULT_STRATEGY, max_size=2),
    RISK_FACTOR_STRATEGY,
    RISK_FACTOR_STRATEGY,
)
def test_the_score_never_changes_the_next_step(age, hiv, history, first_factors, second_factors):
    def compute_step(risk_factors, model):
        check = CheckForm(answers={"age": age, "hiv": hiv} | risk_factors, history=history)
        with RiskScorer(model) as scorer:
            verdict = assess_check(check, date.today(), scorer, Programme())
        return build_advice_view(verdict).next_step

    assert compute_step(first_factors, MODELS[0]) == compute_step(second_factors, MODELS[1])


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"answers": {}}, "answers.age"),
        ({"answers": {"age": 340}}, "answers.age"),
        ({"answers": {"age": 30, "partners": 1.5}}, "answers.partners"),
        ({"answers": {"age": 30, "hiv": "secret-value"}}, "answers.hiv"),
        ({"answers": {"age": 30}, "symptom": ["pelvic_pain"]}, "symptom"),
        ({"answers": {"age": 30}, "symptoms": ["secret-value"]}, "symptoms.0"),
        ({"answers": {"age": 30}, "history": [build_result("hpv", "negative", -9)]}, "history.0.date"),
        ({"answers": {"age": 30}, "history": [{"kind": "hpv", "date": "2023-02-30"}]}, "history.0.date"),
        ({"answers": {"age": 30}, "history": [{"kind": "hpv", "date": "2023-13"}]}, "history.0.date"),
        (
            {"answers": {"age": 34}, "history": [{"kind": "via"}, {"kind": "hpv", "date": 1980}]},
            "history.1.date",
        ),
    ],
)
def test_a_validation_error_names_the_field_and_omits_the_value(client, body, field):
    error = assert_error(client.post("/risk", json=body), 422)
    assert error["details"][0]["field"] == field and "secret-value" not in json.dumps(error)


@pytest.mark.parametrize(
    ("language", "time_column", "expected"),
    [
        ("en", "years", "within 5 years."),
        ("es", "followup_months", "de 5 meses"),
        ("en", "t", "within 5 (t)."),
    ],
)
def test_the_estimate_names_the_models_horizon(language, time_column, expected):
    graph, outputs = GraphBuilder.from_model(MODELS[0])
    model = graph.build_model(replace(MODELS[0].card, horizon=5.0, time_column=time_column), **outputs)
    with RiskScorer(model) as scorer:
        verdict = assess_check(CheckForm(answers=ANSWERS), date(2026, 1, 1), scorer, Programme())
    with use_language(language):
        assert expected in build_advice_view(verdict).statement.replace("\xa0", " ")
