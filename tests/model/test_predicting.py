from datetime import date

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cervirisk import InputError, load_model, simulate
from cervirisk.tables.writing import write_table

BATCH_ROW_COUNT = "cervirisk.tables.table.BATCH_ROW_COUNT"
PARQUET_BATCH_ROW_COUNT = "cervirisk.tables.parquet.BATCH_ROW_COUNT"
BATCH_CHARACTER_COUNT = "cervirisk.tables.delimited.BATCH_CHARACTER_COUNT"


@pytest.mark.parametrize("suffix", ["", "csv", "parquet", "xlsx"])
@pytest.mark.parametrize("unambiguous_row_index", [0, 17, -1])
def test_ambiguous_cells_are_parsed_using_all_batches_of_their_column(
    tmp_path, monkeypatch, suffix, unambiguous_row_index
):
    rows = [{"age": "40", "hiv": "-", "smokes_years": "2,250", "iud_years": "1.5"} for _ in range(40)]
    rows[unambiguous_row_index] |= {"hiv": "+", "smokes_years": "1,5"}
    source = table = pl.DataFrame(rows)
    if suffix:
        source = tmp_path / f"women.{suffix}"
        write_table([table], source)
    monkeypatch.setattr(BATCH_ROW_COUNT, 7)
    monkeypatch.setattr(PARQUET_BATCH_ROW_COUNT, 7)
    monkeypatch.setattr(BATCH_CHARACTER_COUNT, 100)
    parsed_answers = {"age": 40, "hiv": 0, "smokes_years": 2.25, "iud_years": 1.5}
    expected_risk = load_model().predict(parsed_answers)["risk"].item()
    assert load_model().predict(source)["risk"].to_list().count(expected_risk) == 39


@given(risk_levels=st.lists(st.integers(0, 3), min_size=1, max_size=30), capacity=st.integers(0, 35))
def test_capacity_flags_the_highest_risks_with_ties_in_input_order(tmp_path_factory, risk_levels, capacity):
    # Level 0 is a row with an invalid age, which has no risk.
    lines = [f"{30 if level else 300},{2 * level}\n" for level in risk_levels]
    path = tmp_path_factory.getbasetemp() / "queue.csv"
    path.write_text("age,pregnancies\n" + "".join(lines))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(BATCH_CHARACTER_COUNT, 25)
        flags = load_model().predict(path, capacity=capacity)["see_first"]
    scored_indices = [index for index, level in enumerate(risk_levels) if level]
    ranked_indices = sorted(scored_indices, key=lambda index: -risk_levels[index])
    assert flags.arg_true().to_list() == sorted(ranked_indices[:capacity])


@pytest.mark.parametrize("capacity", [2.5, -1])
def test_invalid_capacity_is_rejected(capacity):
    with pytest.raises(InputError, match=f"capacity must be a non-negative integer; got {capacity}"):
        load_model().predict({"age": 40}, capacity=capacity)


def test_pandas_input_gives_pandas_output_with_its_index_and_columns():
    frame = pd.DataFrame({"risk": ["high", "low"], "Edad": [50, 20], "VIH": ["sí", None]}, index=["b", "a"])
    scored = load_model().predict(frame)
    assert list(scored.columns[:4]) == ["risk_input", "Edad", "VIH", "risk"]
    assert list(scored.index) == ["b", "a"]
    assert scored.loc["b", "risk"] > scored.loc["a", "risk"]


def test_batched_frame_and_csv_file_give_equal_outputs(tmp_path, monkeypatch):
    table = simulate(500)
    table.write_csv(tmp_path / "women.csv")
    from_file = load_model().predict(tmp_path / "women.csv", explain=True, capacity=50)
    monkeypatch.setattr(BATCH_ROW_COUNT, 120)
    from_frame = load_model().predict(table, explain=True, capacity=50)
    output_columns = ["risk", "risk_high", "risk_note", "reasons", "see_first"]
    assert from_frame[output_columns].equals(from_file[output_columns])


def test_parquet_output_preserves_batch_order(tmp_path, monkeypatch):
    monkeypatch.setattr(BATCH_ROW_COUNT, 7)
    table = simulate(300)
    write_table(load_model().predict_batches(table, explain=True), tmp_path / "scored.parquet")
    assert pl.read_parquet(tmp_path / "scored.parquet").equals(load_model().predict(table, explain=True))


def test_workbook_output_preserves_dates_and_booleans(tmp_path):
    table = pl.DataFrame({"age": [30.0, 40], "hiv": [True, False], "seen": [date(2020, 1, 2), None]})
    write_table([table], tmp_path / "in.xlsx")
    write_table(load_model().predict_batches(tmp_path / "in.xlsx"), tmp_path / "out.xlsx")
    assert pl.read_excel(tmp_path / "out.xlsx").select(table.columns).rows() == table.rows()
