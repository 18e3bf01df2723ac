"""Every supported format gives the same cohort as a canonical CSV file, or an error that names the cause."""

import csv
import io
import zipfile

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from cervirisk import InputError, check, read_cohort
from cervirisk.tables import delimited, limits
from cervirisk.tables.reading import read_table

HEADER = ["Años", "Marker", "Site", "Treated", "Outcome"]
ROWS = [
    [
        str(20 + i),
        "" if i % 7 == 0 else f"{i * 1.25:g}",
        ["Cádiz", "León"][i % 2],
        ["yes", "no"][i % 3 > 0],
        str(i % 4 // 3),
    ]
    for i in range(40)
]


def format_csv(rows, separator=",", line_end="\n", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=line_end, **options).writerows(rows)
    return stream.getvalue()


def read_content(tmp_path, content, name="table.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_cohort(path, **{"target": "outcome"} | options)


def assert_canonical_cohort(cohort):
    cohort = check(cohort).cohort
    assert cohort.inputs == HEADER[:-1]
    assert cohort.outcome.tolist() == [i % 4 // 3 for i in range(40)]
    assert cohort.table["Marker"].to_list() == [None if i % 7 == 0 else i * 1.25 for i in range(40)]
    assert cohort.table["Site"].to_list() == ["cádiz", "león"] * 20
    assert cohort.table["Treated"].to_list() == [float(i % 3 == 0) for i in range(40)]


def map_cells(transform):
    return [HEADER, *([transform(cell) for cell in row] for row in ROWS)]


CANONICAL_CSV = format_csv([HEADER, *ROWS])
TEXT_VARIANTS = {
    "canonical": CANONICAL_CSV,
    "tabs": format_csv([HEADER, *ROWS], "\t"),
    "bars": format_csv([HEADER, *ROWS], "|"),
    "windows": format_csv([HEADER, *ROWS], line_end="\r\n").encode("cp1252"),
    "old mac": format_csv([HEADER, *ROWS], line_end="\r"),
    "byte order mark": CANONICAL_CSV.encode("utf-8-sig"),
    "unicode text": format_csv([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "decimal commas": format_csv(map_cells(lambda cell: cell.replace(".", ",")), ";"),
    "quoted decimal commas": format_csv(map_cells(lambda cell: cell.replace(".", ","))),
    "all quoted": format_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "spaces": CANONICAL_CSV.replace(",", " , "),
    "title": "Patients, first quarter\n\n" + CANONICAL_CSV,
    "padded title": "Patients,,,,\nExported,2026-03-01,,,\n,,,,\n" + CANONICAL_CSV,
    "separator line": "sep=;\n" + format_csv([HEADER, *ROWS], ";"),
    "column numbers": "1,2,3,4,5\n" + CANONICAL_CSV,
    "empty rows": format_csv([HEADER, [], *ROWS[:9], [""] * 5, ["  "], *ROWS[9:], [], []]),
    "concatenated files": format_csv([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "trailing separators": CANONICAL_CSV.replace("\n", ",\n"),
    "totals": CANONICAL_CSV + "Total,975,,14,10\n",
    "units row": format_csv([HEADER, ["(years)", "(mg/l)", "", "", "(0/1)"], *ROWS]),
    "column groups above the header": format_csv(
        [["Patient"] * 2 + ["Care"] * 2 + ["Result"], HEADER, *ROWS]
    ),
    "labels above the header": format_csv(
        [["Age at entry", "Serum marker", "Town", "On drug", "Dead"], HEADER, *ROWS]
    ),
    "years written out": format_csv([HEADER, *([f"{row[0]} years", *row[1:]] for row in ROWS)]),
    "plus and minus": format_csv(
        map_cells(lambda cell: {"yes": "+", "no": "-", "1": "+", "0": "-"}.get(cell, cell))
    ),
    "footnote": CANONICAL_CSV + "Source: the registry\n",
    "pandas index": format_csv([["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))]),
    "R row names": format_csv([HEADER, *([i + 1, *row] for i, row in enumerate(ROWS))]),
    "upper case": format_csv(map_cells(str.upper)),
    "true and false": format_csv(map_cells(lambda cell: {"yes": "TRUE", "no": "False"}.get(cell, cell))),
    "Spanish": format_csv(
        map_cells(lambda cell: {"yes": "Sí", "1": "positivo", "0": "Negativo"}.get(cell, cell))
    ),
} | {
    f"missing as {marker}": format_csv(map_cells(lambda cell, marker=marker: cell or marker))
    for marker in ("NA", "n/a", "?", "NULL", "#N/A", "999", "-1")
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_text_variants_give_the_canonical_cohort(tmp_path, variant):
    assert_canonical_cohort(read_content(tmp_path, TEXT_VARIANTS[variant], keep="Años"))


@pytest.fixture
def frame():
    return pd.read_csv(io.StringIO(CANONICAL_CSV))


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return path


def test_typed_formats_and_frames_give_the_canonical_cohort(tmp_path, frame):
    pl.read_csv(CANONICAL_CSV.encode()).write_parquet(tmp_path / "t.parquet")
    coded = frame.assign(Site=(frame.Site == "León") + 1)
    pyreadstat.write_sav(coded, tmp_path / "t.sav", variable_value_labels={"Site": {1: "Cádiz", 2: "León"}})
    frame.to_stata(tmp_path / "t.dta", write_index=False, version=118)
    workbook_path = write_workbook(
        tmp_path / "t.XLSX", {"Notes": [["Read me"]], "Data": [[], ["A title"], HEADER, *ROWS]}
    )
    for source in (
        *(tmp_path / f"t.{suffix}" for suffix in ("parquet", "sav", "dta")),
        workbook_path,
        frame,
        frame.convert_dtypes(),
    ):
        assert_canonical_cohort(read_cohort(source, target="Outcome", keep="Años"))
    assert read_cohort(workbook_path, target="Outcome").row_numbers[0] == 4


def test_workbook_with_several_tables_requires_a_sheet(tmp_path):
    workbook_path = write_workbook(
        tmp_path / "t.xlsx", {"North": [HEADER, *ROWS], "South": [HEADER, *ROWS[:20]]}
    )
    with pytest.raises(InputError, match=r'"North", "South"\. Choose one with --sheet'):
        read_cohort(workbook_path, target="Outcome")
    assert len(read_cohort(workbook_path, target="Outcome", sheet="south").outcome) == 20


def test_header_is_detected_without_a_numeric_column(tmp_path):
    rows = [
        [["red", "blue"][i % 2], ["None", "mild", "severe"][i % 3], ["ill", "well"][i % 5 > 0]]
        for i in range(30)
    ]
    cohort = read_content(tmp_path, format_csv([["Colour", "Pain", "Outcome"], *rows]), positive="ILL")
    assert (cohort.observations.event_count, cohort.missing_cell_count) == (6, 0)
    with pytest.raises(InputError, match="no header"):
        read_content(tmp_path, format_csv(rows))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", format_csv([HEADER]), "a header but no rows"),
        ("t.csv", format_csv(ROWS), "has no header"),
        ("t.csv", CANONICAL_CSV.replace("\n23,", "\n2o,"), r'row 5, "Años": expected a number, found "2o"'),
        ("t.csv", CANONICAL_CSV.replace("3.75", "inf"), 'found "inf"'),
        ("t.csv", CANONICAL_CSV.replace("3.75", "3,75"), "row 5: found 6 cells under 5 columns"),
        ("t.csv", CANONICAL_CSV.replace(",3.75", ',"3.75'), "never closed"),
        ("t.csv", "a;outcome\n1,234;1\n2,345;0\n7;1\n", "decimal mark or a thousands mark"),
        ("t.csv", CANONICAL_CSV.replace("yes,1", "yes,2", 1), 'row 5, "Outcome": an outcome has two labels'),
        ("t.csv", bytes(range(256)) * 4, "not a text table"),
        ("t.csv", ",".join(f"c{i}" for i in range(2001)), "the limit is 2,000"),
        ("t.csv", "age,outcome\n34,12,1\n20,2,0\n", "one more cell than the header"),
        ("t.csv", "bmi,outcome\n" + "".join(f"{i} kg/m2,{i % 2}\n" for i in range(30)), "without any unit"),
        ("t.csv", "x,outcome\n1,S\n2,F\n3,S\n", "--positive"),
        ("t.csv", CANONICAL_CSV.replace("3.75", "1e39"), 'found "1e39"'),
        ("t.arff", "@relation x", "ARFF"),
        ("t.xlsx", CANONICAL_CSV, "not a workbook"),
        ("t.parquet", CANONICAL_CSV, "not a Parquet file"),
        ("t.sav", CANONICAL_CSV, "cannot be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_input_error_names_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(tmp_path, content, name)


def test_size_limit_applies_to_the_uncompressed_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 5000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", "0" * 100_000)
    with pytest.raises(InputError, match="when unpacked; the limit is 5,000"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1,234", "0,5"], ";", [1.234, 0.5]),
        (["1.234", "0,5"], ";", [1234, 0.5]),
        (["1,234", "0.5"], ",", [1234, 0.5]),
        (["1.234", "7"], ",", [1.234, 7]),
        (["1.234.567,5", "1 234"], ";", [1234567.5, 1234]),
        (["\u22123", "1E3"], ",", [-3, 1000]),
    ],
)
def test_decimal_mark_is_inferred_from_other_cells(tmp_path, cells, separator, numbers):
    text = format_csv([["value", "outcome"], *([cell, index] for index, cell in enumerate(cells))], separator)
    assert read_content(tmp_path, text).table["value"].to_list() == numbers


def test_duration_columns_and_selector_like_names_are_read():
    table = pl.DataFrame(
        {"stay": pl.Series([86_400_000_000, 0], dtype=pl.Duration), "y": [0, 1], "b": [1, 2]}
    )
    table.columns = ["stay", "y", "^b.*$"]
    assert read_cohort(table, target="y").table.rows() == [(1, 1), (0, 2)]


CELL_STRATEGY = (
    st.text(st.sampled_from('ab1.,;"\n é'), max_size=5)
    .map(str.strip)
    .filter(lambda cell: cell.count(",") < 2)
)


@given(
    rows=st.lists(st.tuples(CELL_STRATEGY, CELL_STRATEGY), min_size=1, max_size=12),
    batch_size=st.integers(1, 60),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_cells_round_trip_through_quoting_and_batching(tmp_path_factory, rows, batch_size, line_end):
    path = tmp_path_factory.getbasetemp() / "quoting.csv"
    rows = [("1", "2", "3")] * 14 + [("7", *row) for row in rows]
    path.write_bytes(format_csv([("first", "second", "third"), *rows], line_end=line_end).encode("utf-8-sig"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BATCH_CHARACTER_COUNT", batch_size)
        table = read_table(path)
    assert table.cells.fill_null("").rows() == rows
    assert table.row_numbers.tolist() == list(range(2, len(rows) + 2))


@settings(max_examples=300)
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 400),
            st.integers(0, 30),
            st.sampled_from([b"", *(bytes([c]) for c in b'",;\t\r\n\x00\xff-e9.')]),
        ),
        max_size=6,
    ),
    length=st.integers(0, 1200),
)
def test_corrupted_file_is_read_or_raises_input_error(tmp_path_factory, edits, length):
    content = CANONICAL_CSV.encode()
    for offset, removed_count, inserted in edits:
        content = content[:offset] + inserted + content[offset + removed_count :]
    try:
        cohort = check(read_content(tmp_path_factory.getbasetemp(), content[:length])).cohort
    except InputError as error:
        assert "table.csv" in str(error) or "--target" in str(error)
    else:
        assert set(cohort.outcome) <= {0, 1} and len(cohort.row_numbers) == len(cohort.outcome)
