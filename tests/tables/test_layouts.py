"""What a file declares: value labels, headers of two rows, repeating records and its encoding."""

import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from cervirisk import InputError, read_cohort
from cervirisk.tables.reading import read_table


def write_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return tmp_path / "t.csv"


def test_value_labels_decide_the_meaning_of_codes(tmp_path):
    frame = pl.DataFrame({"partners": [3.0, 98, 95, 1], "iud": [1.0, 2, 8, 1], "biopsy": [0.0, 1, 1, 1]})
    labels = {
        "partners": {95: "95+", 98: "Doesn't know"},
        "iud": {1: "1. Não", 2: "2. Sim", 8: "8. Refused"},
        "biopsy": {0: "Positive", 1: "Negative"},
    }
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    cohort = read_cohort(tmp_path / "t.sav")
    assert cohort.table.rows() == [(3, 0), (None, 1), (95, None), (1, 0)]
    assert cohort.outcome.tolist() == [1, 0, 0, 0]


def test_merged_header_names_the_result_after_its_group(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "District hospital, 2026")
        for cells, text in (("A2:A3", "Age"), ("B2:C2", "History"), ("D2:E2", "Biopsy")):
            sheet.merge_range(cells, text)
        for index, row in enumerate(
            [["Partners", "IUD", "Done", "Result"], [2, 0, 1, 1], [4, 1, 0, None], [1, 0, 1, 0]]
        ):
            sheet.write_row(index + 2, 1, row)
        sheet.write_column(3, 0, [31, 42, 53])
    cohort = read_cohort(tmp_path / "t.xlsx")
    assert (cohort.inputs, cohort.outcome.tolist()) == (["age", "partners", "iud", "Biopsy Done"], [1, 0])


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("HPV,HPV,VIA,VIA\ndone,result,done,result", ["HPV done", "HPV", "VIA done", "VIA"]),
        ("Age,VIA,,Parity\n,Negative,Positive,", ["Age", "VIA Negative", "VIA Positive", "Parity"]),
        ("Age,Type,,Parity\n,16,18,", ["Age", "Type 16", "Type 18", "Parity"]),
        ("Ward 4,,March,\nage,size,grade,result", ["age", "size", "grade", "result"]),
        ("a,b,c,d\n-,-,,-", ["a", "b", "c", "d"]),
        ("a,b,c,d\nyears,,,", ["a", "b", "c", "d"]),
        ("```csv\na,b,c,d", ["a", "b", "c", "d"]),
    ],
)
@pytest.mark.parametrize("footer", ["```\n", ",Total (n=4),2,6\n"])
def test_only_patients_are_rows(tmp_path, header, expected, footer):
    table = read_table(write_text(tmp_path, f"{header}\n1,0,1,1\n0,1,0,2\n1,1,0,3\n1,0,1,0\n{footer}"))
    assert (table.cells.columns, table.cells.height) == (expected, 4)


def test_redcap_rows_are_joined_without_copying_a_result(tmp_path):
    text = "id,redcap_repeat_instrument,redcap_repeat_instance,age,hpv\n1,,,30,\n2,,,40,\n1,lab,1,,0\n"
    text += "2,lab,1,,1\n2,lab,2,,0\n2,lab,3,,\n3,,,50,\n"
    assert read_table(write_text(tmp_path, text)).cells.rows() == [
        ("1", "30", "0"),
        ("2", "40", "1"),
        ("2", "40", "0"),
        ("2", "40", None),
        ("3", "50", None),
    ]


def test_encoding_can_be_named_and_is_sampled(tmp_path):
    path = write_text(tmp_path, "town,y\nMaría,1\nLeón,0\n", "mac-roman")
    assert read_cohort(path, target="y").accented_words[0] == "Mar\u2019a"
    assert read_cohort(path, target="y", encoding="mac-roman").accented_words == ("María", "León")
    for encoding, message in (("utf-8", "is not utf-8 text"), ("klingon", "name of an encoding")):
        with pytest.raises(InputError, match=message):
            read_table(path, encoding=encoding)


def test_declared_merges_bound_a_group_and_fill_their_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for cells, text in (("A1:A2", "Clinic"), ("B1:C1", "VIA"), ("A3:A4", "North"), ("A5:A6", "South")):
            sheet.merge_range(cells, text)
        rows = [["Done", "Result", "Parity"], [1, 0, 2], [1, 1, 3], [0, None, 1], [1, 0, 4]]
        for index, row in enumerate(rows):
            sheet.write_row(index + 1, 1, row)
    cells = read_table(tmp_path / "t.xlsx").cells
    assert cells.columns == ["Clinic", "VIA Done", "VIA", "Parity"]
    assert cells["Clinic"].to_list() == ["North", "North", "South", "South"]
