from dataclasses import replace
from datetime import date, timedelta
from itertools import combinations

import pytest
from guidance.histories import TODAY, build_history, build_result, date_texts, histories, programmes, results
from hypothesis import given, settings
from hypothesis import strategies as st

from cervirisk.guidance import Programme, compute_next_step
from cervirisk.guidance.queue import rank_step
from cervirisk.vocabulary.results import GRADES, REPORTED_KINDS

many_examples = settings(max_examples=200)
GRADE_PAIRS = [(kind, *pair) for kind, grades in GRADES.items() for pair in combinations(grades, 2)]
CANCER_FINDINGS = [
    ("via", "positive", "suspected_cancer"),
    ("colposcopy", "positive", "suspected_cancer"),
    ("cytology", "positive", "cancer"),
    ("examination", None, "suspected_cancer"),
    ("biopsy", "positive", "cancer"),
]


def add_results(history, *new_results):
    return replace(history, results=(*history.results, *new_results))


@many_examples
@given(histories, programmes, date_texts, st.sampled_from([*GRADE_PAIRS, ("via", None, "suspected_cancer")]))
def test_raising_a_grade_never_makes_care_later_or_less(history, programme, date_text, grade_pair):
    kind, *grades = grade_pair
    lower, higher = (
        compute_next_step(
            add_results(history, build_result(date_text, kind, "positive", grade)), TODAY, programme
        )
        for grade in grades
    )
    assert rank_step(higher, None).tier <= rank_step(lower, None).tier
    assert (higher.due or date.max) <= (lower.due or date.max)


@many_examples
@given(histories, programmes, date_texts, st.sampled_from(REPORTED_KINDS[:-1]))
def test_an_unknown_result_never_makes_care_later_or_less(history, programme, date_text, kind):
    before = compute_next_step(history, TODAY, programme)
    after = compute_next_step(
        add_results(history, build_result(date_text, kind, "unknown")), TODAY, programme
    )
    assert rank_step(after, None).tier <= rank_step(before, None).tier
    assert (after.due or date.max) <= (before.due or date.max)


@given(histories, programmes, st.sampled_from(REPORTED_KINDS[:-1]))
def test_an_unknown_latest_result_always_needs_action(history, programme, kind):
    tomorrow = TODAY + timedelta(days=1)
    history = add_results(replace(history, has_cervix=True), build_result(str(tomorrow), kind, "unknown"))
    assert compute_next_step(history, tomorrow, programme).code in (
        "see_clinician",
        "screen_now",
        "await_result",
    )


@many_examples
@given(programmes, st.sampled_from(CANCER_FINDINGS), st.lists(results, max_size=8), st.booleans())
def test_only_a_biopsy_or_cancer_care_closes_a_cancer(programme, finding, other_results, in_cancer_care):
    other_results = [result for result in other_results if not result.indicates_cancer]
    history = add_results(
        build_history(40, in_cancer_care=in_cancer_care), build_result("2020-03-10", *finding), *other_results
    )
    is_ruled_out = finding[0] != "biopsy" and any(
        result.kind == "biopsy"
        and (result.result == "negative" or result.grade)
        and result.earliest >= date(2020, 3, 10)
        for result in other_results
    )
    is_open = compute_next_step(history, TODAY, programme).reason == "suspected_cancer"
    assert is_open == (not in_cancer_care and not is_ruled_out)


@pytest.mark.parametrize(
    ("positive_entered_on", "expected_code"), [(date(2026, 6, 10), "see_clinician"), (TODAY, "return_later")]
)
def test_a_misdated_negative_does_not_close_a_positive_that_was_found_after_its_entry(
    positive_entered_on, expected_code
):
    colposcopy = replace(build_result("2026-06-11", "colposcopy", "negative"), entry_order=1)
    via = replace(
        build_result("2026-06-10", "via", "positive"), entry_order=2, reported_on=positive_entered_on
    )
    assert compute_next_step(add_results(build_history(40), colposcopy, via), TODAY).code == expected_code


def test_later_genotyping_decides_the_triage_of_an_untyped_positive():
    history = build_history(40, "hpv+ 2026-05-01, hpv+:other 2026-05-20, via- 2026-06-01")
    assert compute_next_step(history, TODAY, Programme(algorithm=4)).reason == "after_triage"


def test_she_is_reviewed_before_treatment_after_six_months():
    actions = [
        compute_next_step(build_history(40, f"via+ {day}"), TODAY).action
        for day in ("2025-12-15", "2025-12-14")
    ]
    assert actions == ["ablation", "review"]


def test_an_unknown_algorithm_is_rejected():
    with pytest.raises(ValueError, match="algorithm_with_hiv must be 1 to 7; got 8"):
        Programme(algorithm_with_hiv=8)
