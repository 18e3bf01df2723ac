"""A column with two plausible readings is a question, and an ordinary one is not."""

import itertools

import numpy as np
import pytest

from cervirisk import InputError, check, read_cohort

ROW_COUNT = 1500
rng = np.random.default_rng(4)
AGES = rng.integers(25, 65, ROW_COUNT)
EVENT_TIMES, EXIT_TIMES = rng.exponential(8, ROW_COUNT), rng.uniform(0, 8, ROW_COUNT)
OUTCOME = (EVENT_TIMES < EXIT_TIMES).astype(int)
FOLLOW_UP = np.minimum(EVENT_TIMES, EXIT_TIMES).round(2)
SHORTER_FOR_EVENTS = (rng.exponential(6, ROW_COUNT) / (1 + 3 * OUTCOME)).round(1)


def check_columns(columns, **options):
    return check(read_cohort({"age": AGES, "y": OUTCOME} | columns, target="y", **options))


def get_codes(review):
    return [question.code for question in review.questions]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("weight", np.where(AGES > 40, 1, 12.5), "weight"),
        ("Weight", rng.lognormal(9, 0.6, ROW_COUNT), "weight"),
        ("wt", rng.lognormal(0, 0.3, ROW_COUNT), "weight"),
        ("sampling_weight", rng.normal(60, 8, ROW_COUNT), "weight"),
        ("freq", rng.integers(1, 30, ROW_COUNT), "count"),
        ("months_followed", FOLLOW_UP * 12, "time"),
        ("years", FOLLOW_UP, "time"),
        ("days enrolled", SHORTER_FOR_EVENTS * 365, "time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_design_column_is_a_question_that_each_option_settles(name, values, role):
    review = check_columns({name: values})
    assert get_codes(review) == [f"possible-{role}"] and name not in review.cohort.inputs
    with pytest.raises(InputError, match=f"--{role} .*--keep"):
        review.raise_for_errors()
    kept = check_columns({name: values}, keep=name)
    assert not kept.questions and name in kept.cohort.inputs
    assert not check_columns({name: values}, drop=name).questions


def test_ordinary_columns_are_inputs():
    columns = {
        "weight": rng.normal(68, 14, ROW_COUNT).round(1),
        "Wt": rng.normal(150, 30, ROW_COUNT).round(),
        "baby weight": rng.normal(3200, 500, ROW_COUNT).round(),
        "N": rng.integers(0, 4, ROW_COUNT),
        "cd4_count": rng.integers(50, 900, ROW_COUNT),
        "platelets": rng.integers(150, 400, ROW_COUNT) * 1000,
        "months on therapy": SHORTER_FOR_EVENTS,
        "art_years": SHORTER_FOR_EVENTS[::-1],
        "age_squared": (AGES - 45) ** 2,
    }
    review = check_columns(columns)
    assert (get_codes(review), review.cohort.inputs, review.group_column) == ([], ["age", *columns], None)


def test_tabulation_is_a_question_under_any_name():
    rows = np.array(list(itertools.product(range(4), range(5), range(3), range(2))))
    table = dict(zip("abcy", rows.T, strict=True)) | {"k": np.ceil(rng.lognormal(2, 1.5, len(rows)))}
    assert get_codes(check(read_cohort(table, target="y"))) == ["possible-count"]


def test_cases_and_controls_are_a_question():
    review = check_columns({"y": np.where(OUTCOME, "Caso", "Control")})
    assert get_codes(review) == ["possible-case-control"] and "--prevalence" in review.questions[0].remedy
    assert review.observations.event_count == OUTCOME.sum()


def test_integers_with_unrelated_risks_are_a_question():
    codes = rng.integers(0, 25, ROW_COUNT)
    rough = {"unit": codes + 200, "y": rng.random(ROW_COUNT) < rng.uniform(0.02, 0.6, 25)[codes]}
    assert get_codes(check_columns(rough)) == ["possible-category"]
    assert not check_columns(rough, keep="unit").questions
    assert not check_columns(rough | {"y": rng.random(ROW_COUNT) < np.where(codes > 12, 0.7, 0.05)}).questions


@pytest.mark.parametrize(
    "identifiers",
    [
        rng.choice(900_000, 300, replace=False) + 100_000,
        np.arange(300) + 1,
        np.array([f"K-{n:03}" for n in range(300)]),
    ],
    ids=["serial", "consecutive", "text"],
)
def test_repeated_id_is_found_without_its_name_or_the_outcome(identifiers):
    patients = rng.permutation(np.arange(ROW_COUNT) % 300)
    review = check_columns({"ref": identifiers[patients], "height": rng.integers(145, 185, 300)[patients]})
    assert (review.group_column, review.patient_count, review.cohort.inputs) == (
        "ref",
        300,
        ["age", "height"],
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [("factor_exp", ["possible-weight"]), ("inv_prob", ["possible-weight"]), ("placenta_weight", [])],
)
def test_name_distinguishes_a_sampling_weight(name, expected):
    assert get_codes(check_columns({name: np.random.default_rng(1).normal(500, 80, ROW_COUNT)})) == expected


def test_small_tabulation_is_a_question_under_any_name():
    bands, results, outcomes = zip(*itertools.product("abc", ("pos", "neg"), (0, 1)), strict=True)
    table = {
        "band": bands,
        "hpv": results,
        "y": outcomes,
        "cantidad": [40 + 17 * index for index in range(12)],
    }
    assert get_codes(check(read_cohort(table, target="y"))) == ["possible-count"]
