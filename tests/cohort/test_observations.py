import numpy as np
import pytest

from cervirisk.cohort.observations import Observations

OBSERVATIONS = Observations(np.array([1, 0, 0, 1, 0]), patient_ids=np.array([0, 0, 1, 3, 3]))


def test_counts_and_means_are_computed_over_rows():
    assert (OBSERVATIONS.row_count, OBSERVATIONS.event_count, OBSERVATIONS.non_event_count) == (5, 2, 3)
    assert OBSERVATIONS.observed_risk == 0.4
    assert OBSERVATIONS.compute_mean(np.arange(5)) == 2
    assert OBSERVATIONS.compute_sum(np.arange(5)) == 10
    assert OBSERVATIONS.sum_by_patient(np.arange(5)).tolist() == [1, 2, 0, 7]


@pytest.mark.parametrize("indices", [np.array([2, 3, 4]), np.arange(5) >= 2, slice(2, None)])
def test_select_rows_preserves_patient_ids(indices):
    subset = OBSERVATIONS.select_rows(indices)
    assert subset.outcome.tolist() == [0, 1, 0]
    assert subset.patient_ids.tolist() == [1, 3, 3]


@pytest.mark.parametrize(
    ("outcome", "expected"), [([0, 1], True), ([0, 0], False), ([1, 1], False), ([], False)]
)
def test_has_both_classes(outcome, expected):
    assert Observations.from_outcome(np.array(outcome)).has_both_classes is expected


def test_arrays_of_different_lengths_are_rejected():
    with pytest.raises(ValueError, match=r"outcome and patient_ids.*\(5,\) and \(4,\)"):
        OBSERVATIONS.with_patient_ids(np.arange(4))
