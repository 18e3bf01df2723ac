"""Neither a published count nor a difference from the totals describes fewer than five patients."""

import json

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import cervirisk
from cervirisk.cohort.observations import Observations
from cervirisk.cohort.suppression import (
    find_suppressed_groups,
    is_publishable,
    merge_small_bins,
    pool_small_groups,
)
from cervirisk.report.characteristics import build_characteristics_table
from cervirisk.report.validation import write_validation


def build_groups(counts):
    """Return the group label and outcome of each row, from each label's event and non-event counts."""
    labels = np.repeat(list(counts), [sum(pair) for pair in counts.values()])
    return labels, np.concatenate([np.repeat([1, 0], pair) for pair in counts.values()])


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 30)), max_size=7), st.booleans())
def test_published_groups_and_their_remainder_are_never_small(pairs, has_unlisted_group):
    counts = {f"group {index}": pair for index, pair in enumerate([*pairs, (5, 5)])}
    labels, outcome = build_groups(counts)
    observations = Observations.from_outcome(outcome)
    masks = {label: labels == label for label in list(counts)[has_unlisted_group:]}
    pooled = pool_small_groups(observations, masks)
    assert (sum(pooled.values()) == 1).all()
    assert all(min(outcome[mask].sum(), (1 - outcome[mask]).sum()) >= 5 for mask in pooled.values())
    suppressed = find_suppressed_groups(observations, masks)
    sizes = [mask.sum() for label, mask in masks.items() if label not in suppressed.sizes]
    assert not any(0 < size < 5 for size in (*sizes, len(labels) - sum(sizes)))
    if not has_unlisted_group and all(min(pair) >= 5 for pair in pairs):
        assert not suppressed.outcomes


def test_repeated_rows_of_one_patient_count_once():
    outcome = np.arange(60) % 2
    is_in_group = np.arange(60) < 20
    assert is_publishable(Observations.from_outcome(outcome), is_in_group)
    assert not is_publishable(
        Observations(outcome, np.where(is_in_group, outcome, np.arange(60))), is_in_group
    )


@given(st.lists(st.floats(0, 1), min_size=5, max_size=60))
def test_merged_bins_are_empty_or_hold_five_patients(values):
    observations = Observations.from_outcome(np.ones(len(values), dtype=int))
    counts, _ = np.histogram(values, merge_small_bins(observations, np.array(values), np.linspace(0, 1, 21)))
    assert counts.sum() == len(values) and not ((counts > 0) & (counts < 5)).any()


VILLAGES = {"tiny": (1, 0), "allcases": (5, 0), "small": (8, 22), "east": (20, 80), "west": (30, 134)}


def test_characteristics_suppress_the_same_groups_as_subgroups():
    villages, outcome = build_groups(VILLAGES)
    table = pl.DataFrame({"village": villages, "rare": np.arange(300) < 2, "outcome": outcome})
    rows = build_characteristics_table(cervirisk.read_cohort(table, target="outcome")).rows
    cells = {row[0].lower(): row[1:4] for row in rows}
    assert cells["village: east"] == ["100 (33.3%)", "80 (33.9%)", "20 (31.2%)"]
    assert cells["village: allcases"] == cells["village: small"] == cells["rare"] == ["not shown"] * 3


def test_shared_files_name_and_count_no_small_group(tmp_path):
    villages, outcome = build_groups(VILLAGES)
    table = cervirisk.simulate(300).with_columns(village=villages, biopsy=outcome, hiv=np.arange(300) == 7)
    result = cervirisk.validate(cervirisk.read_cohort(table), cervirisk.load_model(), by="village")
    write_validation(result, tmp_path)
    document = json.loads((tmp_path / "results.json").read_text())
    counts = {
        subgroup["level"]: (subgroup["rows"], subgroup["positives"])
        for subgroup in document["subgroups"]
        if subgroup["column"] == "village"
    }
    assert counts == {"east": (100, 20), "west": (164, 30), "(smaller groups)": (36, 14)}
    assert next(shift for shift in document["population"] if shift["name"] == "hiv")["here"] is None
    for path in tmp_path.rglob("*.*"):
        assert "allcases" not in path.read_text(), path
    assert (tmp_path / "predictions.csv").stat().st_mode & 0o077 == 0


def test_a_few_missing_rows_join_the_larger_of_two_levels():
    labels, outcome = build_groups({"yes": (10, 100), "no": (40, 700), "blank": (1, 12)})
    masks = {label: labels == label for label in ("yes", "no", "blank")}
    pooled = pool_small_groups(Observations.from_outcome(outcome), masks, missing_key="blank")
    assert {label: mask.sum() for label, mask in pooled.items()} == {"yes": 110, "no or blank": 753}
