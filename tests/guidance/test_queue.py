import random
from datetime import timedelta

import polars as pl
import pytest
from guidance.histories import TODAY, build_history

from cervirisk.guidance import Programme, compute_next_step, estimate_precancer_risk
from cervirisk.guidance.queue import compute_priority, rank_step

# NCI's HPV-positive women with no history, scaled to 500: (cytology, count, CIN3+ per cent).
NCI_MIX = [
    ("-", 251, 2.13),
    ("+:asc_us", 121, 4.45),
    ("+:lsil", 93, 4.27),
    ("+:asc_h", 15, 25.73),
    ("+:agc", 4, 26.27),
    ("+:hsil", 16, 48.86),
]


def get_sort_key(results, days_waiting, **facts):
    day = TODAY - timedelta(days=days_waiting)
    history = build_history(40, ",".join(f"{token} {day}" for token in results.split()), **facts)
    estimate = estimate_precancer_risk(history)
    # Algorithm 6 refers every HPV-positive woman, whatever her cytology.
    step = compute_next_step(history, TODAY, Programme(algorithm=6))
    rank = rank_step(step, estimate and estimate.risk)
    return rank.tier, -compute_priority(rank.weight, days_waiting)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_fifth_holds_55_percent_of_the_expected_cases(seed):
    generator = random.Random(seed)
    women = sorted(
        (get_sort_key(f"hpv+ cytology{cytology}", generator.randint(1, 60)), percent)
        for cytology, count, percent in NCI_MIX
        for _ in range(count)
    )
    assert sum(percent for _, percent in women[:100]) >= 0.55 * sum(percent for _, percent in women)


def test_the_order_is_cancer_then_symptoms_and_high_grades_then_risk():
    keys = [
        get_sort_key("via+:suspected_cancer", 1),
        get_sort_key("hpv+ cytology+:hsil", 1),
        get_sort_key("hpv-", 1, symptoms=("pelvic_pain",)),
        get_sort_key("hpv- cytology+:agc", 1),
        get_sort_key("hpv+:other cytology-", 400),
        get_sort_key("hpv+:16 cytology+:lsil", 1),
        get_sort_key("hpv+:other cytology-", 90),
        get_sort_key("", 900),
    ]
    assert keys == sorted(keys)


def test_the_priority_accepts_polars_expressions():
    table = pl.DataFrame({"weight": [-4.0], "days": [30]})
    assert table.select(compute_priority(pl.col("weight"), pl.col("days"))).item() == -3.5
