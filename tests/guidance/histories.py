"""Builders and Hypothesis strategies for histories."""

from datetime import date

from hypothesis import strategies as st

from cervirisk.guidance import ALGORITHMS, History, Programme
from cervirisk.vocabulary.dates import PartialDate
from cervirisk.vocabulary.results import (
    EXAMINATION_FINDINGS,
    GRADES,
    RESULT_KINDS,
    RESULT_VALUES,
    TREATMENT_METHODS,
    ScreeningResult,
)

TODAY = date(2026, 6, 15)
RESULT_BY_SUFFIX = {"+": "positive", "-": "negative", "?": "pending", "!": "inadequate", "~": "unknown"}
DETAIL_FIELDS = {"hpv": "types", "treatment": "method", "examination": "finding"}


def build_result(date_text, kind, value, detail=None):
    details = {DETAIL_FIELDS.get(kind, "grade"): (detail,) if kind == "hpv" else detail} if detail else {}
    return ScreeningResult(kind, value, date_text and PartialDate.parse(date_text), TODAY, **details)


def build_history(age, results="", **facts):
    """Build a History from `results` written as "hpv+:16 2024-01-10, via-, treatment:excision 2024"."""
    parsed = []
    for token, *date_text in (text.split() for text in results.split(",") if text):
        name, _, detail = token.partition(":")
        kind, value = name.rstrip("+-?!~"), RESULT_BY_SUFFIX.get(name[-1])
        parsed.append(build_result(date_text[0] if date_text else None, kind, value, detail))
    return History(birth_date=date(TODAY.year - age, 3, 1), results=tuple(parsed), **facts)


def list_outcomes(kind):
    """Return every (value, detail) pair of `kind`, with extra weight on negatives."""
    if kind in ("treatment", "examination"):
        return [
            (None, detail)
            for detail in (None, *(TREATMENT_METHODS if kind == "treatment" else EXAMINATION_FINDINGS))
        ]
    details = ("16", "18/45", "other") if kind == "hpv" else GRADES.get(kind, ())
    return [(value, None) for value in (*RESULT_VALUES, *["negative"] * 3)] + [
        ("positive", name) for name in details
    ]


days = st.dates(date(2015, 1, 1), TODAY) | st.sampled_from(
    [date(2024, 1, 10), date(2025, 1, 10), date(2026, 6, 1)]
)
date_texts = st.builds(
    lambda day, length: str(day)[:length] or None, days, st.sampled_from([10, 10, 10, 7, 4, 0])
)
results = st.builds(
    lambda date_text, outcome: build_result(date_text, *outcome),
    date_texts,
    st.sampled_from([(kind, *outcome) for kind in RESULT_KINDS for outcome in list_outcomes(kind)]),
)
histories = st.builds(
    History,
    birth_date=st.dates(date(1916, 1, 1), date(2016, 1, 1)),
    hiv=st.none() | st.booleans(),
    has_cervix=st.sampled_from([True, True, True, False]),
    pregnant=st.booleans(),
    in_cancer_care=st.sampled_from([False] * 9 + [True]),
    earlier_diagnosis=st.sampled_from([False] * 4 + [True]),
    results=st.lists(results, max_size=7).map(tuple),
)
algorithm_numbers = st.sampled_from(list(ALGORITHMS))
programmes = st.builds(Programme, algorithm=algorithm_numbers, algorithm_with_hiv=algorithm_numbers)
