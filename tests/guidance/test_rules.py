from dataclasses import replace
from datetime import date, timedelta
from itertools import product

import pytest
from guidance.histories import TODAY, build_history, build_result, histories, programmes
from hypothesis import given, settings
from hypothesis import strategies as st

from cervirisk.guidance import Programme, compute_next_step
from cervirisk.guidance.course import trace_course
from cervirisk.vocabulary.results import REPORTED_KINDS, SYMPTOMS

HIV = {"hiv": True}
NOW = TODAY.isoformat()


# fmt: off
CASES = [
    (29, "", {}, "not_yet", "below_start_age", "2027-03-01"),
    (30, "", {}, "screen_now", "never_screened", NOW),
    (24, "", HIV, "not_yet", "below_start_age", "2027-03-01"),
    (25, "", HIV, "screen_now", "never_screened", NOW),
    (70, "", {}, "screen_now", "never_screened", NOW),
    (40, "hpv- 2024-01-10", {}, "return_later", "routine", "2029-01-10"),
    (40, "hpv- 2024-01-10", HIV, "return_later", "routine", "2027-01-10"),
    (40, "via- 2024-01-10", {}, "return_later", "routine", "2027-01-10"),
    (40, "cytology- 2023-06-15", {}, "screen_now", "routine", NOW),
    (40, "hpv- 2024", {}, "return_later", "routine", "2029-01-01"),
    (40, "hpv-", {}, "screen_now", "never_screened", NOW),
    (40, "hpv! 2026-06-01", {}, "screen_now", "never_screened", NOW),
    (40, "colposcopy- 2026-01-01", {}, "screen_now", "never_screened", NOW),
    (40, "hpv? 2026-06-01", {}, "await_result", "result_pending", "2026-07-01"),
    (40, "hpv? 2026-04-01", {}, "screen_now", "never_screened", NOW),
    (40, "hpv? 2026-06-01, hpv! 2026-06-01", {}, "screen_now", "never_screened", NOW),
    (40, "", {"pregnant": True}, "screen_now", "never_screened", NOW),
    # The stop rule
    (56, "hpv- 2019-01-10, hpv- 2024-01-10", {}, "screening_complete", "two_negatives", None),
    (56, "hpv- 2023-01-10, hpv- 2024-01-10", {}, "return_later", "routine", "2029-01-10"),
    (56, "hpv- 2012-01-10, hpv- 2024-01-10", {}, "return_later", "routine", "2029-01-10"),
    (51, "hpv- 2019-01-10, hpv- 2024-01-10", {}, "return_later", "routine", "2029-01-10"),
    (56, "hpv- 2021-01-10, hpv- 2024-01-10", HIV, "screening_complete", "two_negatives", None),
    (60, "hpv- 2017-01-10, via+ 2019-01-01, treatment 2019-02-01, hpv- 2022-01-10", {},
     "return_later", "routine", "2027-01-10"),
    # Positive results and triage
    (22, "hpv+ 2026-05-01", {}, "see_clinician", "positive_hpv", NOW),
    (40, "hpv+", {}, "see_clinician", "positive_hpv", NOW),
    (40, "hpv+, hpv- 2025-01-01", {}, "see_clinician", "positive_hpv", NOW),
    (40, "hpv+ 2025, via- 2025-11-01", {}, "see_clinician", "positive_hpv", NOW),
    (40, "hpv+ 2025, via- 2025", {}, "return_later", "after_triage", "2027-01-01"),
    (40, "hpv+ 2026-01-10, hpv- 2026-03-01", {}, "see_clinician", "positive_hpv", NOW),
    (40, "hpv+ 2021-01-10, hpv- 2024-03-01", {}, "return_later", "routine", "2029-03-01"),
    (40, "hpv+ 2026-01-10, via- 2026-01-10", {}, "return_later", "after_triage", "2028-01-10"),
    (40, "hpv+ 2026-01-10, via- 2026-01-10", HIV, "return_later", "after_triage", "2027-01-10"),
    (40, "hpv+ 2026-01-10, schiller- 2026-02-10", {}, "see_clinician", "positive_hpv", NOW),
    (40, "hpv+ 2022-01-10, via- 2022-01-10, hpv- 2024-01-10", {}, "return_later", "routine", "2029-01-10"),
    (40, "hpv+ 2022-01-10, via- 2022-01-10, via- 2025-01-10", {}, "screen_now", "after_triage", NOW),
    (40, "cytology+ 2026-01-10, hpv- 2026-02-10", {}, "see_clinician", "positive_test", NOW),
    (40, "cytology+ 2026-01-10, colposcopy- 2026-02-10", {}, "return_later", "after_triage", "2027-02-10"),
    (40, "via+ 2026-01-10, biopsy? 2026-06-10", {}, "see_clinician", "positive_test", NOW),
    (40, "biopsy+ 2026-01-10, colposcopy- 2026-02-10", {}, "see_clinician", "positive_biopsy", NOW),
    (40, "hpv+ 2026-01-10", {"has_cervix": False}, "see_clinician", "positive_hpv", NOW),
    # After treatment
    (40, "via+ 2026-01-10, treatment 2026-01-10", {}, "return_later", "after_treatment", "2027-01-10"),
    (40, "treatment", {}, "screen_now", "after_treatment", NOW),
    (40, "treatment 2025-01-10, hpv- 2025-04-10", {}, "screen_now", "after_treatment", NOW),
    (40, "treatment 2025-01-10, hpv- 2026-01-10", {}, "return_later", "routine", "2031-01-10"),
    (40, "treatment 2025-01-10, hpv- 2026-01-10", HIV, "return_later", "after_treatment", "2027-01-10"),
    (40, "treatment 2024-01-10, hpv- 2025-01-10, hpv- 2026-01-10", HIV, "return_later", "routine", "2029-01-10"),
    (40, "treatment 2025, hpv- 2026-06-01", {}, "return_later", "after_treatment", "2026-12-31"),
    (40, "treatment 2025-01-10, hpv+ 2026-01-10", {}, "see_clinician", "positive_hpv", NOW),
    (40, "treatment 2025-01-10", {"has_cervix": False}, "screen_now", "after_treatment", NOW),
    # Partial dates
    (40, "via+, treatment, biopsy+ 2026-05-26", {}, "see_clinician", "positive_biopsy", NOW),
    (40, "hpv+, treatment, biopsy+ 2026-05-26", {}, "see_clinician", "positive_biopsy", NOW),
    (40, "hpv+ 2026, treatment 2026, biopsy+ 2026-05-26", {}, "see_clinician", "positive_biopsy", NOW),
    (40, "hpv+ 2025, colposcopy- 2025, cytology+ 2025-12-20", {}, "see_clinician", "positive_test", NOW),
    (40, "hpv+ 2025, treatment 2025", {}, "see_clinician", "positive_hpv", NOW),
    (40, "via+ 2025, treatment 2025", {}, "screen_now", "after_treatment", NOW),
    (40, "hpv+ 2026-01, treatment 2026-01", {}, "return_later", "after_treatment", "2027-01-01"),
    (40, "treatment 2025-01, biopsy+ 2025-12", {}, "see_clinician", "positive_biopsy", NOW),
    (40, "hpv+ 2025-01, treatment 2025-12", {}, "return_later", "after_treatment", "2026-12-01"),
    # A biopsy with no clear result
    (40, "hpv+ 2026-05-01, colposcopy- 2026-06-01, biopsy? 2026-06-01", {},
     "await_result", "biopsy_pending", "2026-07-01"),
    (40, "hpv- 2026-01-10, biopsy? 2026-04-01", {}, "see_clinician", "biopsy_inconclusive", NOW),
    (40, "hpv- 2026-01-10, biopsy?", {}, "see_clinician", "biopsy_inconclusive", NOW),
    (40, "biopsy? 2026-04-01, treatment 2026-04-01", {}, "see_clinician", "biopsy_inconclusive", NOW),
    (40, "hpv- 2026-01-10, biopsy? 2026-06-01, biopsy! 2026-06-01", {},
     "see_clinician", "biopsy_inconclusive", NOW),
    (40, "hpv- 2026-01-10, biopsy! 2026-06-01, colposcopy- 2026-06-01", {},
     "see_clinician", "biopsy_inconclusive", NOW),
    (40, "hpv- 2026-01-10, biopsy? 2026-04-01, biopsy- 2026-04-01", {}, "return_later", "routine", "2031-01-10"),
    (40, "hpv- 2026-01-10, biopsy! 2026-04-01, colposcopy- 2026-05-01", {}, "return_later", "routine", "2031-01-10"),
    # Cancer
    (40, "via+:suspected_cancer 2026-01-10, treatment 2026-01-10", {}, "see_clinician", "suspected_cancer", NOW),
    (40, "via+ 2026-01-10, biopsy+:cancer 2026-01-10, treatment:excision 2026-01-10", {},
     "see_clinician", "suspected_cancer", NOW),
    (40, "biopsy+:cancer 2026-01-10, biopsy+:cin1 2026-01-10", {}, "see_clinician", "suspected_cancer", NOW),
    (40, "examination:suspected_cancer 2026-01-10", {"symptoms": ("other",)}, "see_clinician", "suspected_cancer", NOW),
    (40, "via+:suspected_cancer 2026-01-10, biopsy+ 2026-02-10", {}, "see_clinician", "suspected_cancer", NOW),
    (40, "via+:suspected_cancer 2026-01-10, biopsy- 2026-02-10", {}, "return_later", "after_triage", "2027-02-10"),
    (40, "biopsy+:cancer 2026-01-10", {"in_cancer_care": True}, "see_clinician", "cancer_care", NOW),
    (40, "via+:suspected_cancer 2026-01-10", {"in_cancer_care": True, "last_in_cancer_care": date(2021, 2, 1)},
     "see_clinician", "suspected_cancer", NOW),
    (40, "biopsy+:cancer", {"in_cancer_care": True, "last_in_cancer_care": date(2021, 2, 1)},
     "see_clinician", "cancer_care", NOW),
    (40, "biopsy+:cancer 2026-01-10, treatment:hysterectomy 2026-02-10", {"last_in_cancer_care": date(2026, 2, 1)},
     "return_later", "after_treatment", "2027-02-10"),
    # Grades
    (40, "biopsy+:cin3 2025-05-01, treatment 2025-06-01, hpv+ 2026-05-01, cytology- 2026-05-01", {},
     "see_clinician", "positive_hpv", NOW),
    (40, "hpv+ 2019-01-10, biopsy+:cin1 2019-02-10, hpv- 2020-02-10, hpv- 2022-02-10, hpv- 2025-02-10", {},
     "return_later", "routine", "2030-02-10"),
    (40, "hpv- 2021-01-10, cytology+:asc_us 2021-01-10, hpv- 2026-01-10, cytology- 2026-01-10", {},
     "return_later", "routine", "2031-01-10"),
    (40, "biopsy+:cin2 2023-01-10, biopsy- 2025-01-10", {}, "see_clinician", "positive_biopsy", NOW),
    (40, "treatment:excision 2026-01-10, biopsy+:cin3 2026-01-24", {}, "return_later", "after_treatment", "2027-01-10"),
    (40, "treatment:cryotherapy 2026-01-10, biopsy+:cin3 2026-01-24", {}, "see_clinician", "positive_biopsy", NOW),
    # Unknown tests and results
    (58, "hpv- 2016-01-10, hpv- 2021-01-10, biopsy~ 2026-01-10", {}, "see_clinician", "biopsy_inconclusive", NOW),
    (40, "hpv- 2024-01-10, hpv~ 2026-01-10", {}, "screen_now", "result_unknown", NOW),
    (40, "hpv- 2024-01-10, cytology! 2026-01-10", {}, "screen_now", "result_unknown", NOW),
    (40, "hpv- 2014-01-10, unknown~ 2026", {}, "screen_now", "result_unknown", NOW),
    (40, "hpv~ 2024-01-10, hpv- 2026-01-10", {}, "return_later", "routine", "2031-01-10"),
    (27, "colposcopy? 2026-06-01", {}, "await_result", "result_pending", "2026-07-01"),
    (27, "colposcopy? 2026-01-10", {}, "see_clinician", "colposcopy_inconclusive", NOW),
    (40, "unknown+", {}, "see_clinician", "positive_test", NOW),
    (40, "unknown- 2026-01-10", {}, "screen_now", "never_screened", NOW),
    (40, "", {"hpv_diagnosis_on": TODAY}, "see_clinician", "positive_hpv", NOW),
    (40, "hpv+ 2026-01-10, via- 2026-01-10", {"hpv_diagnosis_on": TODAY}, "return_later", "after_triage", "2028-01-10"),
    # What comes before screening
    (40, "", {"has_cervix": False}, "no_screening", "no_cervix", None),
    (40, "hpv- 2026-01-10", {"in_cancer_care": True}, "see_clinician", "cancer_care", NOW),
    (40, "hpv- 2026-01-10", {"earlier_diagnosis": True}, "see_clinician", "earlier_diagnosis", NOW),
    (40, "treatment 2026-01-10", {"earlier_diagnosis": True}, "return_later", "after_treatment", "2027-01-10"),
]
# fmt: on


@pytest.mark.parametrize(("age", "results", "facts", "code", "reason", "due"), CASES)
def test_next_step(age, results, facts, code, reason, due):
    step = compute_next_step(build_history(age, results, **facts), TODAY)
    assert (step.code, step.reason, step.due and step.due.isoformat()) == (code, reason, due)


def test_treatment_is_due_in_six_months_except_in_pregnancy():
    positive = build_history(35, "hpv+ 2026-03-31")
    assert compute_next_step(positive, TODAY).treat_by == date(2026, 9, 30)
    assert compute_next_step(replace(positive, pregnant=True), TODAY).treat_by is None


def test_a_programme_chooses_its_interval_within_whos_range():
    assert compute_next_step(build_history(40, "hpv- 2024-01-10"), TODAY, Programme(10, 5)).due == date(
        2034, 1, 10
    )
    with pytest.raises(ValueError, match="5 to 10"):
        Programme(11, 3)


many_examples = settings(max_examples=250)


@many_examples
@given(histories, programmes)
def test_every_history_gets_advice_with_a_consistent_date(history, programme):
    step = compute_next_step(history, TODAY, programme)
    assert (step.action is None) == (step.reason in ("cancer_care", "no_cervix", "two_negatives"))
    if step.code in ("see_clinician", "screen_now"):
        assert step.due == TODAY
    elif step.code in ("screening_complete", "no_screening"):
        assert step.due is None
    else:
        assert TODAY < step.due < TODAY + timedelta(days=21 * 366)


@given(histories, st.sampled_from(SYMPTOMS))
def test_symptoms_always_mean_a_clinician_today(history, symptom):
    step = compute_next_step(replace(history, symptoms=(symptom,)), TODAY)
    assert (step.code, step.due) == ("see_clinician", TODAY)


@many_examples
@given(histories, st.randoms())
def test_the_order_of_entry_does_not_matter(history, random):
    shuffled = tuple(random.sample(history.results, len(history.results)))
    assert compute_next_step(replace(history, results=shuffled), TODAY) == compute_next_step(history, TODAY)


@given(histories, st.sampled_from(REPORTED_KINDS[:-1]))
def test_a_new_positive_result_always_means_a_clinician(history, kind):
    tomorrow = TODAY + timedelta(days=1)
    positive = build_result(str(tomorrow), kind, "positive")
    assert (
        compute_next_step(replace(history, results=(*history.results, positive)), tomorrow).code
        == "see_clinician"
    )


@many_examples
@given(histories)
def test_on_the_day_that_she_is_told_to_return_she_is_due(history):
    step = compute_next_step(history, TODAY)
    if step.code in ("return_later", "not_yet", "await_result"):
        later_step = compute_next_step(history, step.due)
        if later_step.code == "await_result":
            assert later_step.due > step.due and any(result.result == "pending" for result in history.results)
        else:
            assert later_step.code in ("screen_now", "see_clinician")


partial_date_results = st.builds(
    lambda date_text, test: build_result(date_text, *test),
    st.sampled_from([None, "2024", "2025", "2026", "2025-07"]),
    st.sampled_from(
        [("treatment", None), *product(REPORTED_KINDS[:-1], ("positive", "negative"))],
    ),
)


@many_examples
@given(
    st.dates(date(2025, 1, 1), TODAY),
    st.sampled_from(REPORTED_KINDS[:-1]),
    st.lists(partial_date_results, max_size=8),
)
def test_partially_dated_results_never_resolve_a_dated_positive_that_they_may_precede(
    day, kind, partial_results
):
    positive = build_result(str(day), kind, "positive")
    results = [positive, *(result for result in partial_results if result.earliest < day)]
    assert positive in trace_course(results, hiv=False).open_positives
