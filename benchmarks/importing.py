"""Import time and memory, beside pandas writing the same rows to plain SQLite.

Usage: importing.py [PATIENT_COUNT]. CPU time is reported, since it depends less on the machine's load.
"""

import sys
from contextlib import chdir
from datetime import date, timedelta
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

import polars as pl
from worklist import measure_clinic_command, measure_peer_command, write_spreadsheet

from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.location import ClinicLocation


def print_cost(label, measure, *arguments):
    cost = measure(*arguments)
    print(f"{label}: {cost.cpu_seconds:.1f} CPU-seconds, {cost.peak_megabytes:.0f} MB", flush=True)


def print_import_cost(label, path):
    location = ClinicLocation(Path(token_hex(4)).absolute())
    with Clinic(location):
        print_cost(label, measure_clinic_command, location, "import", path, "--save")


def write_rows(row_count, *, is_one_patient):
    offsets = range(row_count)
    cells = {
        "Name": "Maria Garcia",
        "ID": [1 if is_one_patient else offset + 1 for offset in offsets],
        "DOB": [date(1970, 2, 2) + timedelta(days=0 if is_one_patient else offset) for offset in offsets],
        "Date": [date(2020, 1, 1) + timedelta(days=offset * 3 % 2000) for offset in offsets],
        "HIV": "no",
        "VIA": "negative",
    }
    pl.DataFrame(cells).write_csv(path := Path(f"{token_hex(4)}.csv").absolute())
    return path


def run_benchmark(patient_count):
    path = write_spreadsheet(patient_count)
    print_cost("pandas", measure_peer_command, "load", path, Path("plain.sqlite3").absolute())
    print_import_cost(f"{patient_count:,} patients", path)
    for row_count in (1, 100, 400):
        print_import_cost(f"One patient, row count {row_count}", write_rows(row_count, is_one_patient=True))
    print_import_cost("10,000 namesakes", write_rows(10_000, is_one_patient=False))


if __name__ == "__main__":
    with TemporaryDirectory() as directory, chdir(directory):
        run_benchmark(int(sys.argv[1]) if sys.argv[1:] else 50_000)
