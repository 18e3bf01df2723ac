"""The generated /rules.js gives the same next step in Chromium as the server does."""

import json
import random
from contextlib import closing
from dataclasses import asdict
from datetime import date, datetime, timedelta
from typing import get_args

import pytest
from clinic.web.browser import AppDriver
from guidance.histories import DETAIL_FIELDS, list_outcomes
from pydantic_core import to_json, to_jsonable_python

from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.entries import ResultEntry, Visit
from cervirisk.clinic.domain.forms import CheckForm, NewResult
from cervirisk.clinic.domain.history import build_patient_history
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recording import add_result, add_visit
from cervirisk.clinic.domain.verdicts import assess_history
from cervirisk.clinic.services.charts import evaluate_chart
from cervirisk.clinic.services.scoring import RiskScorer
from cervirisk.clinic.web.rules_script.functions import UnsupportedCodeError
from cervirisk.clinic.web.rules_script.modules import compile_module
from cervirisk.clinic.web.views import build_chart_view
from cervirisk.guidance import Programme
from cervirisk.guidance.algorithms import StaffAction
from cervirisk.guidance.steps import StepReason
from cervirisk.vocabulary.results import REPORTED_KINDS, RESULT_KINDS

CASE_COUNT = 1000
REPEATED_RESULTS = (
    [None] * 16 + [{"kind": "via", "result": "negative"}] * 3 + [{"kind": "biopsy", "result": "pending"}]
)
"""Some women get one result at every visit, since random results seldom complete screening or await only a biopsy."""
COMPUTE_ALL_ADVICE = """async (cases) => {
    const { computeAdvice } = await import("/static/staff/offline-rules.js");
    return JSON.parse(cases).map((inputs) => computeAdvice(...inputs))
        .map(({ step, referral, stepIfHiv }) => JSON.stringify([step, referral, stepIfHiv]));
}"""


def generate_result(generator, kinds, date_text):
    kind = generator.choice([*kinds, "hpv", "hpv", "via", "treatment"])
    result, detail = generator.choice(list_outcomes(kind))
    details = {DETAIL_FIELDS.get(kind, "grade"): [detail] if kind == "hpv" else detail} if detail else {}
    return {"kind": kind, "result": result, "date": date_text, **details}


def generate_entry(generator, day, age, used_years, *, has_assessment):
    """Return a visit as a phone queues it. Reported tests have distinct years, so that none is a duplicate."""

    def choose_answer(yes_probability):
        return generator.random() < yes_probability or generator.choice([False, None])

    results = [
        generate_result(generator, RESULT_KINDS, str(day)) for _ in range(generator.choice([0, 1, 1, 2]))
    ]
    entry = {"date": str(day), "results": list({result["kind"]: result for result in results}.values())}
    if has_assessment:
        history = []
        if generator.random() < 0.3:
            used_years.append(min(used_years) - 1)
            date_text = f"{used_years[-1]}-02-28"[: generator.choice([0, 4, 7, 10])] or None
            history.append(generate_result(generator, REPORTED_KINDS, date_text))
        diagnoses = {name: choose_answer(0.04) for name in ("dx_hpv", "dx_cin", "dx_cancer")}
        entry["assessment"] = {
            "answers": {"age": age, "hiv": choose_answer(0.25), **diagnoses},
            "symptoms": ["pelvic_pain"] * (generator.random() < 0.1),
            "pregnant": choose_answer(0.2),
            "has_cervix": generator.choice([True, None] * 5 + [False]),
            "in_cancer_care": choose_answer(0.03),
            "history": history,
        }
    return entry


def apply_entry(patient, entry, scorer, programme):
    """Add `entry` as the server does on the day on which it is made."""
    day = date.fromisoformat(entry["date"])
    recorded = datetime.fromisoformat(f"{day}T12:00Z")
    if "assessment" in entry:
        visit = Visit.from_check(CheckForm.model_validate(entry["assessment"]), day, recorded=recorded)
        add_visit(patient, visit, scorer, programme, today=day)
    for result in entry["results"]:
        add_result(patient, ResultEntry(**vars(NewResult.model_validate(result)), recorded=recorded))


def generate_case(generator, clinic, scorer):
    """Return the arguments of `computeAdvice`, and the verdict's steps after the server has saved the entries."""
    today = date.today()
    programme = Programme(*(generator.randint(*limits) for limits in ((5, 10), (3, 5), (1, 7), (1, 7))))
    born = today - timedelta(days=generator.randint(23 * 365, 66 * 365))
    birth_date = str(born)[: generator.choice([0, 4, 7, 10])] or None
    patient = Patient(details=PatientDetails(name="Simulated", birth_date=birth_date), registered=today)
    stored_days_ago = generator.sample(
        [3, 29, 31, 200, 310, 365, 730, 1100, 1830, 2200], generator.randint(0, 3)
    )
    queued_days_ago = generator.choice([[0], [0], [1, 0]])
    repeated_result = generator.choice(REPEATED_RESULTS)
    chart, entries, used_years = {"birth_date": birth_date}, [], [today.year - 7]
    for days_ago in [*sorted(stored_days_ago, reverse=True), *queued_days_ago]:
        if days_ago == queued_days_ago[0] and stored_days_ago:
            chart = build_chart_view(evaluate_chart(clinic, patient)).model_dump(mode="json")
        day = today - timedelta(days=days_ago)
        has_assessment = not patient.assessments or generator.random() < 0.3
        age = int((day - born).days / 365.25)
        entry = generate_entry(generator, day, age, used_years, has_assessment=has_assessment)
        if repeated_result:
            entry["results"] = [repeated_result | {"date": str(day)}]
        apply_entry(patient, entry, scorer, programme)
        if days_ago in queued_days_ago:
            entries.append(entry)
    verdict = assess_history(
        build_patient_history(patient, today), patient.get_latest_answers(), today, scorer, programme
    )
    return (chart, entries, today, asdict(programme)), [verdict.step, verdict.referral, verdict.step_if_hiv]


def test_offline_and_online_advice_agree_on_generated_histories(browser, server):
    generator = random.Random(2021)
    with RiskScorer(server.clinic.model) as scorer:
        cases = [generate_case(generator, server.clinic, scorer) for _ in range(CASE_COUNT)]
    with closing(AppDriver(browser, server)) as app:
        offline_advice = app.page.evaluate(
            COMPUTE_ALL_ADVICE, to_json([inputs for inputs, _ in cases]).decode()
        )
    for (inputs, expected), actual in zip(cases, offline_advice, strict=True):
        assert json.loads(actual) == to_jsonable_python(expected), inputs
    steps = [step for _, (step, *_other_steps) in cases]
    assert {step.reason for step in steps} == set(get_args(StepReason))
    assert {step.action for step in steps} == {None, *get_args(StaffAction)}


@pytest.mark.parametrize(("function", "message"), [(Programme.id.fget, "JoinedStr"), (print, "print")])
def test_code_outside_the_subset_is_rejected(function, message):
    with pytest.raises(UnsupportedCodeError, match=message):
        compile_module({"function": function}, "/runtime.js")
