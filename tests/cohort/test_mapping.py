"""Each kind of column is read as what it is, and the mapping that says so can be edited."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cervirisk import ColumnMapping, InputError, check, read_cohort
from cervirisk.tables.mapping_file import read_mapping, write_mapping

ROW_COUNT = 120
OUTCOME = [int(index % 5 == 0) for index in range(ROW_COUNT)]


def repeat_cells(cells):
    return [cells[index % len(cells)] for index in range(ROW_COUNT)]


def read_columns(columns, **options):
    table = {name: repeat_cells(cells) for name, cells in columns.items()}
    return read_cohort({"y": OUTCOME} | table, **{"target": "y"} | options)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("tick", ["x", None, None], [1, 0, 0]),
        ("tick", [1.0, np.nan, np.nan], [1, 0, 0]),
        ("earlier_tests", ["nil", "1", "2", "4"], [0, 1, 2, 4]),
        ("earlier_tests", ["None", "0", "2", "4"], [None, 0, 2, 4]),
        ("height", ["None", "150", "162", "171", "155", "149"], [None, 150, 162, 171, 155, 149]),
        ("load", ["<20", "<20", "undetectable", "75", "300", "41"], [10, 10, 10, 75, 300, 41]),
        ("load", [">500", "75", "300", "41"], [505, 75, 300, 41]),
        (
            "load",
            ["< 20 copies/mL", "Não detectado", "menor de 20", "75", "300", "41"],
            [10, 10, 10, 75, 300, 41],
        ),
        ("HPV16_Ct", ["Undetermined", "No Ct", "21.5", "30", "37.9"], [45.45, 45.45, 21.5, 30, 37.9]),
        ("schooling", [1, 2, 3, 4, 4, 4, 7, 9], [1, 2, 3, 4, 4, 4, None, None]),
        ("births", [0, 1, 1, 1, 2, 2, 3, 4, 5, 8], [0, 1, 1, 1, 2, 2, 3, 4, 5, 8]),
        ("rpr", ["Reactive", "non-reactive", "não reagente"], [1, 0, 0]),
        ("tabac", ["oui", "Non", "sim", "não"], [1, 0, 1, 0]),
        ("visits", ["5.397605346934028e-79", "2", "3"], [0, 2, 3]),
        ("visits", ["NASK", "2", "3"], [None, 2, 3]),
        ("visits", [1, 2, 3, 5, 7, 777, 999], [1, 2, 3, 5, 7, None, None]),
        ("debut", [14, 19, 33, 41, 77, 99], [14, 19, 33, 41, None, None]),
        ("pulse", [61, 77, 88, 98, 70], [61, 77, 88, 98, 70]),
        ("school", ["4", "5", "6TH", "7TH"], ["4", "5", "6th", "7th"]),
        ("result", ["16", "18", "58", "none"], ["16", "18", "58", "none"]),
        ("facility_code", [301, 302, 417], ["301", "302", "417"]),
        ("cod_municipio", [301, 302, 417], ["301", "302", "417"]),
        ("Centre de santé", [7, 2, 12], ["7", "2", "12"]),
        ("dose", ["1,5", "2,5", "1", "5"], [1.5, 2.5, 1, 5]),
    ],
    ids=str,
)
def test_cells_are_read_as_their_meaning(name, cells, expected):
    assert read_columns({name: cells}).table[name].head(len(cells)).to_list() == expected


def test_grades_are_ordered_and_synonyms_are_merged():
    cohort = read_columns({"pap": ["HSIL", "NILM", "ASCUS", "ASC-US", "unsatisfactory", "LSIL"]})
    assert cohort.table["pap"].dtype == pl.Enum(["nilm", "ascus", "lsil", "hsil"])
    assert cohort.table["pap"].head(6).to_physical().to_list() == [3, 0, 1, 1, None, 2]


def test_graded_test_is_an_outcome_or_another_test():
    columns = {"age": [30, 41], "partners": [1, 2, 3], "cytology": ["NILM", "NILM", "LSIL"], "biopsy": [0, 1]}
    assert read_columns(columns, target="cytology").observations.event_count == 40
    assert read_columns(columns, target="biopsy").other_tests["cytology"].sum() == 40
    assert "cytology" in read_columns(columns | {"cin3": [0, 0, 0, 1]}, target="cin3").inputs
    assert "unused-test" in {finding.code for finding in check(read_columns(columns)).findings}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["16,45", "45", "negative", None], ["16", "45"]),
        (["bleeding; pain", "pain", "none", None, "pain; itch", "itch", "bleeding"], ["bleeding", "pain"]),
    ],
)
def test_list_becomes_one_input_for_each_value(cells, values):
    cohort = read_columns({"found": cells, "size": ["1.250", "2.125"]})
    assert cohort.table[[f"found: {value}" for value in values]].head(4).rows() == [
        (1, 1),
        (0, 1),
        (0, 0),
        (None, None),
    ]
    assert cohort.table["size"][0] == 1.25


def test_stray_word_in_a_list_is_not_an_input():
    cohort = read_columns({"found": ["ask Ana", *["16,45", "45", "16"] * ROW_COUNT]})
    assert cohort.inputs == ["found: 16", "found: 45"] and cohort.table.row(0) == (None, None)


def test_pandas_categories_keep_their_type():
    frame = pd.DataFrame({"code": pd.Categorical([5, 7, None, 5]), "y": [0, 1, 0, 1]})
    frame["size"] = pd.Categorical(["S", "L", "M", "S"], ["S", "M", "L"], ordered=True)
    table = read_cohort(frame, target="y").table
    assert (table["code"].to_list(), table["size"].dtype) == (["5", "7", None, "5"], pl.Enum(["s", "m", "l"]))


def test_outcome_may_have_several_event_levels():
    columns = {"x": [1, 2], "histology": ["normal", "CIN1", "CIN 2", "CIN3"]}
    with pytest.raises(InputError, match="--positive LABEL --positive LABEL"):
        read_columns(columns, target="histology")
    cohort = read_columns(columns, target="histology", positive=["CIN3", "cin2"])
    assert (cohort.observations.event_count, cohort.positive) == (60, "cin 2 or cin3")
    findings = check(read_columns(columns, target="histology", positive="CIN2")).findings
    assert [finding.row_count for finding in findings if finding.code == "outcome-levels"] == [30]


@pytest.mark.parametrize(
    ("born", "seen"),
    [
        ("1980-06-15", "2020-06-14"),
        ("15/06/1980", "03/06/2020"),
        ("6/15/60", "6/14/00"),
        (19800615, 20200614),
        ("15 juin 1980", "June 14, 2020"),
        (29387, 43996),
        (datetime.date(1980, 6, 15), datetime.date(2020, 6, 14)),
    ],
    ids=str,
)
def test_two_dates_give_the_age(born, seen):
    cohort = check(read_columns({"DOB": [born], "visit date": [seen], "closed": [20250301, 20240111]})).cohort
    assert cohort.table.to_dict(as_series=False) == {"age": [39] * ROW_COUNT}


def test_ambiguous_date_order_is_a_question():
    columns = {"birth_date": ["01/12/1980"], "date": ["02/03/2020"]}
    assert [question.code for question in read_columns(columns).questions] == ["ambiguous-dates"]
    mapping = ColumnMapping.from_records({"column": name, "date_order": "mdy"} for name in columns)
    assert read_columns(columns, mapping=mapping).table["age"][0] == 40


def test_ceiling_is_kept_only_if_its_rows_have_another_risk():
    rng = np.random.default_rng(1)
    values, is_coded = rng.lognormal(2, 1, 600).round(1), np.arange(600) < 60
    for coded_risk, expected_gaps in ((0.6, 0), (0.1, 60)):
        outcome = rng.random(600) < np.where(is_coded, coded_risk, 0.1)
        cohort = read_cohort({"signal": np.where(is_coded, 9999, values), "y": outcome}, target="y")
        assert cohort.missing_cell_count == expected_gaps


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_written_mapping_gives_the_same_cohort_and_keeps_its_question_open(tmp_path, suffix):
    columns = {"partners": [1, 2, 4, -1], "smokes": [1, 2, 2], "pap": ["NILM", "HSIL"], "total": [3, 8, 1]}
    review = check(read_columns(columns))
    review.write_mapping(path := tmp_path / f"mapping.{suffix}")
    reread = check(read_columns(columns, mapping=path, target=None))
    assert reread.cohort.table.equals(review.cohort.table) and reread.cohort.mapping == review.cohort.mapping
    assert [question.code for question in reread.questions] == ["ambiguous-codes"]
    edited = read_mapping(path).update_spec("smokes", labels={"1": "yes", "2": "no"})
    edited = edited.update_spec("total", type="category", missing_codes=["8"])
    answered = check(read_columns(columns, mapping=edited))
    assert not answered.questions
    assert answered.cohort.table["smokes", "total"].head(2).rows() == [(1, "3"), (0, None)]


def test_roles_expose_columns_without_guessing_codes():
    cohort = read_columns({"w": [1, 2, 999], "x": [1, 2]}, roles={"w": "weight"})
    assert (cohort.inputs, cohort.get_role_column("weight").max()) == (["x"], 999)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("column,role\nx,predictor\n", "role must be one of input"),
        ("column,labels\nx,1=no;2=yes\n", r"1=no \| 2=yes"),
        ("column,lower_limit\nx,low\n", "must be a number"),
        ("column,direction\nx,sideways\n", "up, down or free"),
        ("column,reference\nx,c\n", "reference must be a level"),
        ("column,type\nz,number\n", "no such column"),
        ("column,colour\nx,red\n", "must have two columns"),
    ],
)
def test_invalid_mapping_error_names_the_field(tmp_path, text, message):
    (tmp_path / "mapping.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_columns({"x": ["a", "b"]}, mapping=tmp_path / "mapping.csv")


TEXTS = st.text("ab1=|\\,-<é", min_size=1, max_size=5)


@settings(max_examples=30, derandomize=True)
@given(labels=st.dictionaries(TEXTS, TEXTS, max_size=3), levels=st.lists(TEXTS, max_size=3, unique=True))
def test_any_text_round_trips_through_a_mapping_file(tmp_path_factory, labels, levels):
    mapping = ColumnMapping.from_records(
        [{"column": "count", "labels": labels, "levels": levels, "direction": -1}]
    )
    write_mapping(mapping, path := tmp_path_factory.getbasetemp() / "mapping.csv")
    assert read_mapping(path) == mapping


def test_frequent_unknown_word_does_not_make_measurements_a_category():
    columns = {
        "load": [str(100 + 7 * index) if index % 3 == 0 else "suppressed" for index in range(ROW_COUNT)]
    }
    with pytest.raises(InputError, match=r'(?s)found "suppressed".*labels'):
        read_columns(columns)
    mapping = ColumnMapping.from_records([{"column": "load", "labels": {"suppressed": "0"}}])
    assert read_columns(columns, mapping=mapping).table["load"][:4].to_list() == [100, 0, 0, 121]


def read_with_mapping_text(tmp_path, text):
    (tmp_path / "mapping.csv").write_text(text)
    columns = {
        "pap": ["NILM", "LSIL", "HSIL"],
        "code": [1, 2, 2],
        "many": range(20, 60),
        "dose": [1, 2, None],
    }
    return read_columns(columns, mapping=tmp_path / "mapping.csv")


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("column,type,levels\npap,ordered,NILM | LSIL | HSIL\n", "pap", ["nilm", "lsil", "hsil"]),
        ("column,blank\ndose,0\n", "dose", [1, 2, 0]),
        ("column,levels\ncode,2 | 1\n", "code", ["1", "2", "2"]),
    ],
)
def test_typed_mapping_is_applied(tmp_path, text, name, expected):
    assert read_with_mapping_text(tmp_path, text).table[name][:3].to_list() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("column,levels\npap,NILM | LSIL\n", '"HSIL" is not one of'),
        ("column,labels\ncode,1=no | 1=yes\n", "each cell once"),
        ('column,missing_codes\nmany,"58, 59"\n', r"77 \| 99"),
        ("column,type\nmany,yes_no\n", '"20" is not a yes or a no'),
        ("column,lower_limit,upper_limit\nmany,50,30\n", "must not exceed"),
        ("column,labels\ncode,1=no | 3=yes\n", "coded 0, 2"),
    ],
)
def test_typing_error_in_a_mapping_stops_the_analysis(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        check(read_with_mapping_text(tmp_path, text)).raise_for_errors()


def test_unordered_non_events_are_listed():
    cohort = read_columns({"y": ["cancer", "clear", "lost"], "x": range(7)}, positive="cancer")
    [finding] = [finding for finding in check(cohort).findings if finding.code == "outcome-levels"]
    assert '"lost"' in finding.message


def test_one_grade_among_ungraded_results_makes_a_category():
    cells = ["negative", "positive"] * (ROW_COUNT // 2 - 1) + ["negative", "CIN2"]
    column = read_columns({"earlier_histology": cells}).get_column("earlier_histology")
    assert column.to_list() == [cell.lower() for cell in cells]
