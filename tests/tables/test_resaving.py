"""Every real sample, converted to the encodings and layouts that Windows and spreadsheets produce."""

import csv
import io
import re

import pytest
import xlsxwriter

from cervirisk import InputError, read_cohort

SAMPLES = {
    "risk_factors_cervical_cancer.csv": (",", None, None),
    "resaved/r_names_NA.csv": (",", None, None),
    "resaved/semicolon_decimal_comma.csv": (";", None, None),
    "resaved/spanish_cp1252_semicolon.csv": (";", None, None),
    "resaved/cr_only_two_headers.csv": (",", None, None),
    "resaved/repeated_rows_968.csv": (",", None, None),
    "resaved/minus1_any_test.csv": (";", "Positive to any test", None),
    "resaved/iml_book_text_outcome.csv": (",", None, "Cancer"),
    "cohorts/cervical_sobar72.csv": (",", "ca_cervix", None),
    "cohorts/breast_wisconsin.csv": (",", "Class", "4"),
    "cohorts/liver_ilpd.csv": (",", "Selector", "1"),
    "cohorts/thyroid_recurrence.csv": (";", "Recurred", None),
    "cohorts/prostate_recurrence.csv": (",", "Recurrence", None),
    "cohorts/kidney_wilms_nwtco.csv": (",", "rel", None),
}


def write_copies(source_path, separator, output_directory):
    text = source_path.read_text("cp1252" if "cp1252" in source_path.name else "utf-8-sig")
    rows = list(csv.reader(io.StringIO(text), delimiter=separator))
    decimal_point_rows, decimal_comma_rows = (
        [[re.sub(r"^(-?\d*)[.,](\d+)$", rf"\1{mark}\2", cell) for cell in row] for row in rows]
        for mark in ".,"
    )
    for name, table, delimiter, encoding in (
        ("utf8.csv", decimal_point_rows, ",", "utf-8-sig"),
        ("european.csv", decimal_comma_rows, ";", "cp1252"),
        ("unicode.txt", decimal_point_rows, "\t", "utf-16"),
        ("titled.csv", [["Patients"], [], *decimal_point_rows, [""] * len(rows[0])], ",", "cp1252"),
    ):
        with (output_directory / name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(table)
        yield output_directory / name
    with xlsxwriter.Workbook(output_directory / "book.xlsx", {"strings_to_numbers": True}) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate(decimal_point_rows):
            sheet.write_row(row_index, 0, row)
    yield output_directory / "book.xlsx"


@pytest.mark.parametrize("name", SAMPLES)
def test_every_copy_gives_the_same_cohort(samples_directory, tmp_path, name):
    separator, target, positive = SAMPLES[name]
    expected = read_cohort(samples_directory / name, target=target, positive=positive)
    for copy_path in write_copies(samples_directory / name, separator, tmp_path):
        cohort = read_cohort(copy_path, target=target, positive=positive)
        assert cohort.table.equals(expected.table), copy_path.name
        assert cohort.outcome.tolist() == expected.outcome.tolist(), copy_path.name


def test_every_copy_of_a_headerless_file_is_rejected(samples_directory, tmp_path):
    for copy_path in write_copies(samples_directory / "resaved/no_header.csv", ",", tmp_path):
        with pytest.raises(InputError, match="no header"):
            read_cohort(copy_path)


def test_small_numbers_in_a_workbook_keep_their_precision(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([["level", "y"], [1.25e-12, 0], [7.5e-11, 1]]):
            sheet.write_row(row_index, 0, row)
    assert read_cohort(tmp_path / "book.xlsx", target="y").table["level"].to_list() == [1.25e-12, 7.5e-11]
