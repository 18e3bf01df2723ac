"""Selection of the outcome and the inputs, and validation of answers, in `read_cohort`."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from cervirisk import InputError, check, read_cohort


def test_event_label_is_never_guessed(tmp_path):
    path = tmp_path / "table.csv"
    labels = ["2", "4", ""] * 4
    path.write_text("x,outcome\n" + "".join(f"{index},{label}\n" for index, label in enumerate(labels)))
    with pytest.raises(InputError, match=r'"2" \(4 rows\), "4" \(4 rows\).*--positive'):
        read_cohort(path, target="outcome")
    cohort = read_cohort(path, target="outcome", positive="4.0")
    assert (cohort.outcome.tolist(), cohort.rows_without_outcome) == ([0, 1] * 4, (4, 7, 10, 13))


def test_mapping_file_assigns_columns_to_items(tmp_path):
    mapping_path = tmp_path / "names.csv"
    mapping_path.write_text("Column;Item\nAños;age\nOutcome;Biopsy\n", encoding="utf-8")
    table_path = tmp_path / "table.csv"
    table_path.write_text("Marker,Años,Outcome\n1.25,21,0\n2.5,22,1\n", encoding="utf-8")
    cohort = read_cohort(table_path, mapping=mapping_path)
    assert (cohort.inputs[0], cohort.target, cohort.questionnaire) == ("age", "biopsy", True)


def test_non_questionnaire_table_keeps_its_names_and_ranges():
    cohort = read_cohort(
        {"Age": [1, 3, 150], "HIV": [0, 1, 0], "Weight": [9, 12, 40], "y": [0, 1, 1]}, target="y"
    )
    assert (cohort.table["Age"].to_list(), cohort.questionnaire) == ([1, 3, 150], False)


def test_contradictions_are_cleared_and_their_rows_retained():
    table = {
        "age": [20, 30, 250],
        "first_intercourse": [25, 17.5, 17],
        "smokes": [1, 0, 1],
        "smokes_years": [0.5, 4, 2],
    }
    cohort = read_cohort(table | {"biopsy": [0, 1, 0]})
    assert cohort.table.rows() == [(20, None, 1, 0.5), (30, 17.5, None, None), (None, 17, 1, 2)]
    assert [(cleared.code, *cleared.row_numbers) for cleared in cohort.cleared_cells] == [
        ("impossible-value", 3),
        ("contradiction", 1),
        ("contradiction", 2),
    ]


def test_public_cohort_has_the_expected_counts(uci):
    assert (len(uci.outcome), uci.observations.event_count, len(uci.inputs), uci.missing_cell_count) == (
        858,
        55,
        32,
        3622,
    )
    assert uci.other_tests.sum().row(0) == (35, 74, 44)
    assert [
        len(cleared.row_numbers) for cleared in uci.cleared_cells if cleared.columns == ("first_intercourse",)
    ] == [2]


@pytest.mark.parametrize(
    "name",
    [
        "r_names_NA.csv",
        "semicolon_decimal_comma.csv",
        "spanish_cp1252_semicolon.csv",
        "cr_only_two_headers.csv",
        "excel_extra_columns.xlsx",
    ],
)
def test_third_party_copies_equal_the_public_cohort(samples_directory, uci, name):
    cohort = check(read_cohort(samples_directory / "resaved" / name)).cohort
    assert_frame_equal(cohort.table, uci.table, abs_tol=1e-8, rel_tol=0)
    assert np.array_equal(cohort.outcome, uci.outcome) and cohort.missing_cell_count == 3622


def test_modified_third_party_copies_are_detected(samples_directory, uci):
    with pytest.raises(InputError, match="no header"):
        read_cohort(samples_directory / "resaved/no_header.csv")
    coded = read_cohort(samples_directory / "resaved/minus1_any_test.csv", target="Positive to any test")
    assert (coded.observations.event_count, coded.missing_cell_count) == (102, 3622)
    assert coded.table.null_count().equals(uci.table.null_count())
    with pytest.raises(InputError, match="--positive"):
        read_cohort(samples_directory / "resaved/iml_book_text_outcome.csv")
    review = check(read_cohort(samples_directory / "resaved/iml_book_text_outcome.csv", positive="Cancer"))
    assert (review.cohort.observations.event_count, len(review.cohort.inputs)) == (55, 15)
    assert "imputed" in {finding.code for finding in review.findings}
    repeated = check(read_cohort(samples_directory / "resaved/repeated_rows_968.csv"))
    assert (len(repeated.observations.patient_ids), repeated.cohort.observations.event_count) == (968, 61)
    assert len(set(repeated.observations.patient_ids)) <= 858
