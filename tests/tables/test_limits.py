"""A small file that decodes to a huge table is rejected before the memory is allocated."""

import os
import resource
import time
import zipfile
from functools import partial

import fastexcel
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from cervirisk import InputError
from cervirisk.isolation import run_isolated
from cervirisk.tables.reading import read_table
from cervirisk.tables.sources import MemoryFile
from cervirisk.tables.writing import write_table

NOTE = "n" * 30_000


def write_workbook(path, extra_cells=()):
    with xlsxwriter.Workbook(path) as workbook:
        for name in ("Data", "Other"):
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate([("age", "outcome"), (30, 0), (40, 1)]):
                sheet.write_row(row_index, 0, row)
        for address, value in extra_cells:
            sheet.write(address, value)
        sheet.write_blank("XFD9", None, workbook.add_format({"bold": True}))
    return path


def write_single_quoted_workbook(path):
    """Write a stray cell in XML that the parser accepts and the size scan does not."""
    with zipfile.ZipFile(write_workbook(path, [("XFD1048576", 1)])) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b'r="XFD1048576"', b"r='XFD1048576'"))


def write_stray_cell_ods(path):
    """Write a value in AMJ900002, with the repeat counts and the trailing empty cells that LibreOffice writes."""
    value = '<table:table-cell office:value-type="float" office:value="1"/>'
    gap = '<table:table-cell table:number-columns-repeated="1023"/>'
    rows = [(1, value * 2 + gap), (900_000, gap), (1, gap + value), (100_000, gap)]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    table = "".join(
        f'<table:table-row table:number-rows-repeated="{count}">{cells}</table:table-row>'
        for count, cells in rows
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def write_constant_parquet(path, row_count, value):
    pl.select(pl.repeat(value, row_count).alias("note")).write_parquet(path)


OVERSIZED_FILES = {
    "far.xlsx": (
        partial(write_workbook, extra_cells=[("BXX900000", 1)]),
        'sheet "Other" reaches cell BXX900000',
    ),
    "corners.xlsx": (
        partial(write_workbook, extra_cells=[("ZZ2", 1), ("A999999", 1)]),
        "A999999 and cell ZZ2",
    ),
    "note.xlsx": (
        partial(write_workbook, extra_cells=[(f"C{row}", NOTE) for row in range(1, 15_000)]),
        "The largest column is C",
    ),
    "far.ods": (write_stray_cell_ods, 'sheet "Data" reaches cell AMJ900002: 900,002 rows by 1,024 columns'),
    "quoted.xlsx": (write_single_quoted_workbook, "stray cell"),
    "rows.parquet": (partial(write_constant_parquet, row_count=6_000_000, value=True), "6,000,000 rows"),
    "note.parquet": (
        partial(write_constant_parquet, row_count=20_000, value=NOTE),
        'largest column is "note"',
    ),
    "short-rows.csv": (
        lambda path: path.write_text(",".join(f"c{index}" for index in range(1999)) + "\n1" * 900_000),
        "cells or more",
    ),
    "labels.dta": (
        lambda path: pd.DataFrame(
            {"note": pd.Categorical.from_codes([1, 2] * 10_000, ["a", NOTE, "b"]).repeat(2)}
        ).to_stata(path, write_index=False, version=118),
        'largest column is "note"|GB of memory',
    ),
}


@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_oversized_file_is_rejected_within_the_caps(tmp_path, name):
    write_file, expected_pattern = OVERSIZED_FILES[name]
    write_file(tmp_path / name)
    # This process only waits. The file is read in a child, which has the caps.
    read_file = partial(read_table, tmp_path / name)
    with pytest.raises(InputError, match=expected_pattern):
        run_isolated(read_file, name, memory_bytes=2_000_000_000, timeout_seconds=120)


def test_command_survives_a_parser_that_aborts(tmp_path, run_cli):
    write_single_quoted_workbook(tmp_path / "t.xlsx")
    process = run_cli("check", tmp_path / "t.xlsx", exit_code=2, preexec_fn=limit_resources)
    assert "stray cell" in process.stderr


def limit_resources():
    resource.setrlimit(resource.RLIMIT_DATA, (4_000_000_000, 4_000_000_000))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def test_formatted_blank_and_other_sheets_do_not_count(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx")
    assert read_table(MemoryFile("t.xlsx", path.read_bytes()), sheet="other").cells.shape == (2, 2)
    assert read_table(write_workbook(path, [("CAA2", 1)]), sheet="data").cells.shape == (2, 2)


@pytest.mark.parametrize(
    ("function", "expected_pattern"),
    [
        (partial(time.sleep, 60), "within 2 seconds"),
        (os.abort, "damaged"),
        (partial(bytearray, 10**9), "0.5 GB"),
    ],
)
def test_isolated_failure_is_an_input_error(function, expected_pattern):
    timeout_seconds = 2 if "seconds" in expected_pattern else 60
    with pytest.raises(InputError, match=expected_pattern):
        run_isolated(function, "t.xls", memory_bytes=500_000_000, timeout_seconds=timeout_seconds)


@pytest.mark.parametrize("text", ["ab" * 40_000, "😀" * 20_000, "<r><t>x & y</t></r>"], ids=len)
def test_xlsx_output_keeps_every_character_and_later_cells(tmp_path, text):
    path = tmp_path / "out.xlsx"
    path.touch(0o644)
    write_table([pl.DataFrame({"note": [text, "short", None], "risk": [0.25, 0.5, 0.75]})], path)
    written = fastexcel.read_excel(path).load_sheet(0).to_polars()
    assert written.columns[:2] == ["note", "risk"] and written["risk"].to_list() == [0.25, 0.5, 0.75]
    parts = written.drop("risk").row(0)
    assert "".join(parts) == text and all(len(part.encode("utf-16-le")) <= 2 * 32_767 for part in parts)
    assert path.stat().st_mode & 0o777 == 0o600
