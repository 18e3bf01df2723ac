import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cervirisk import read_cohort, simulate


@settings(max_examples=15)
@given(row_count=st.integers(1, 3000), seed=st.integers(0, 1000))
def test_answers_are_valid_consistent_and_deterministic(row_count, seed):
    table = simulate(row_count, seed=seed)
    assert table.equals(simulate(row_count, seed=seed)) and table.height == row_count
    assert read_cohort(table).cleared_cells == ()


def test_event_rate_matches_true_risk():
    table = simulate(100_000).sort("true_risk")
    risk, outcome = (table[name].to_numpy().reshape(5, -1).mean(axis=1) for name in ("true_risk", "biopsy"))
    assert np.allclose(outcome, risk, rtol=0.12)
    assert 0.03 < table["iud"].is_null().mean() < 0.2


def test_saved_table_is_labelled_simulated_and_true_risk_is_dropped(tmp_path):
    simulate(100).write_csv(tmp_path / "women.csv")
    cohort = read_cohort(tmp_path / "women.csv")
    assert cohort.simulated and not cohort.has_column("true_risk")
