"""A register of each size, through the command line and HTTP, in both stores and in a plain SQLite peer.

One import accepts at most 100,000 rows. For a larger size, the benchmark times the rejection of the whole
file, fills the register with copies of imported patients, imports the last 100,000, and skips MongoDB.
Allow 10 GB of memory for a million patients.
"""

import argparse
import copy
import shutil
import sys
import time
from collections import defaultdict
from contextlib import chdir, closing
from functools import cache
from itertools import batched, chain, cycle, islice
from pathlib import Path
from secrets import token_hex
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl
from measure import measure_command
from output import print_header, print_row
from servers import BENCHMARKS_DIRECTORY, read_peak_megabytes, require_mongod, run_mongodb, run_peer_server

# isort: split
from clinic.harness import (
    ANSWERS,
    PASSWORD,
    ApiClient,
    ClinicServer,
    assert_success,
    build_location_options,
    format_days_ago,
    run_server_process,
)
from clinic.registers import simulate_register

from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.contract import ChangeCursor
from cervirisk.clinic.stores.location import ClinicLocation

MAX_IMPORT_ROWS = 100_000
REPEAT_COUNT = 9
SEED = 7919
CLINIC_COMMAND = [sys.executable, "-m", "cervirisk", "clinic"]
PEER_SCRIPT = BENCHMARKS_DIRECTORY / "plain_clinic.py"
REQUEST_TITLES = ("Worklist", "Search", "Dashboard", "Recall", "Chart", "Save a result", "Save a new patient")


def build_clinic_command(location, *arguments):
    return [*CLINIC_COMMAND, *arguments, *build_location_options(location)]


def measure_clinic_command(location, *arguments):
    return measure_command(build_clinic_command(location, *arguments))


def measure_peer_command(*arguments):
    return measure_command([sys.executable, PEER_SCRIPT, *arguments])


def create_clinic(location):
    """Create a clinic, and return the headers of an admin's API token."""
    with closing(ClinicServer(location)) as server:
        admin = server.create_user("admin")
        token = assert_success(admin.post("/tokens", json={"label": "benchmark", "password": PASSWORD}))
    return {"Authorization": f"Bearer {token['token']}"}


def duplicate_patients(location, patient_count):
    """Copy patients under new ids until there are `patient_count`, which is much faster than importing."""
    with Clinic(location) as clinic:
        vault = clinic.vault
        patient_records, _ = vault.store.read_changes(ChangeCursor(), "patient")
        summary_records, _ = vault.store.read_changes(ChangeCursor(), "summary")
        originals = [
            [(record, vault.decrypt_body(record)) for record in records]
            for records in zip(sorted(patient_records), sorted(summary_records), strict=True)
        ]
        templates = islice(cycle(originals), patient_count - len(originals))
        for batch in batched(templates, MAX_IMPORT_ROWS, strict=False):
            writes = []
            for template, new_id in zip(batch, sorted(token_hex(12) for _ in batch), strict=True):
                for record, plaintext in template:
                    new_plaintext = plaintext.replace(record.id.encode(), new_id.encode())
                    body = vault.keyring.encrypt(new_plaintext, f"{record.kind}/{new_id}")
                    writes.append(copy.replace(record, id=new_id, body=body, version=0))
            vault.store.commit(writes)


def measure_maintenance(location, restore_location):
    """Return the costs of an export, a backup, and its restore into the empty `restore_location`."""
    backup_path = location.data_dir / "backup"
    costs = {
        "export": measure_clinic_command(location, "export", location.data_dir / "cohort.csv"),
        "backup": measure_clinic_command(location, "backup", backup_path),
        "restore": measure_clinic_command(
            restore_location, "restore", backup_path, "--key-file", location.key_path
        ),
    }
    backup_path.unlink()
    shutil.rmtree(restore_location.data_dir, ignore_errors=True)
    return costs


def measure_requests(server_context, patient_count, headers=()):
    """Return the seconds from launch to the first worklist, each request's median ms, and the peak MB."""
    launch_time = time.perf_counter()
    with server_context as server, ApiClient(server.url) as client:
        client.headers.update(headers)
        worklist = assert_success(client.get("/worklist", params={"slots": 100}))
        startup_seconds = time.perf_counter() - launch_time
        assert assert_success(client.get("/dashboard"))["patients"] == patient_count
        patient_ids = cycle([item["id"] for item in worklist["items"]])

        def record_treatment():
            treatment = {"kind": "treatment", "date": format_days_ago(0)}
            assert_success(client.post(f"/patients/{next(patient_ids)}/results", json=treatment))

        def create_assessment():
            """Include the duplicate search, which a unique surname passes."""
            patient = {"name": f"Carmen {token_hex(8)}"}
            assert_success(client.post("/assessments", json={"answers": ANSWERS, "patient": patient}))

        def time_request(send_request):
            record_treatment()  # Invalidate anything that the previous request cached.
            start_time = time.perf_counter()
            send_request()
            return time.perf_counter() - start_time

        requests = [
            lambda: assert_success(client.get("/worklist")),
            lambda: assert_success(client.post("/patients/search", json={"text": "halima ro"})),
            lambda: assert_success(client.get("/dashboard")),
            lambda: assert_success(client.get("/recalls")),
            lambda: assert_success(client.get(f"/patients/{next(patient_ids)}")),
            record_treatment,
            create_assessment,
        ]
        medians = [1000 * median(time_request(request) for _ in range(REPEAT_COUNT)) for request in requests]
        return startup_seconds, *medians, read_peak_megabytes(server)


@cache
def write_spreadsheet(row_count):
    path = Path(f"register-{row_count}.csv").absolute()
    simulate_register(row_count, SEED).write_csv(path)
    return path


@cache
def import_patients(row_count, store_url=None):
    """Import into a new clinic. Return its location, its admin's headers and the cost of the import."""
    location = ClinicLocation(Path(token_hex(4)).absolute(), store_url)
    headers = create_clinic(location)
    return (
        location,
        headers,
        measure_clinic_command(location, "import", write_spreadsheet(row_count), "--save"),
    )


def measure_sqlite(work_directory, patient_count):
    source_location, headers, import_cost = import_patients(min(patient_count, MAX_IMPORT_ROWS))
    location = ClinicLocation(
        source_location.data_dir.copy(work_directory / "clinic", preserve_metadata=True)
    )
    costs = {"import": import_cost}
    if patient_count > MAX_IMPORT_ROWS:
        spreadsheet_path, tail_path = write_spreadsheet(patient_count), work_directory / "tail.csv"
        tail_row_count = min(MAX_IMPORT_ROWS, patient_count - MAX_IMPORT_ROWS)
        pl.read_csv(spreadsheet_path, infer_schema=False).tail(tail_row_count).write_csv(tail_path)
        duplicate_patients(location, patient_count - tail_row_count)
        command = build_clinic_command(location, "import", "--save")
        expect_exit_code_2 = ["sh", "-c", '"$@"; [ $? = 2 ]', "sh"]
        costs = {
            "import, refused": measure_command([*expect_exit_code_2, *command, spreadsheet_path]),
            f"import of the last {tail_row_count:,}": measure_command([*command, tail_path]),
        }
    costs |= measure_maintenance(location, ClinicLocation(work_directory / "restored"))
    return costs, measure_requests(run_server_process(location), patient_count, headers)


def measure_mongodb(work_directory, patient_count):
    with run_mongodb(work_directory / "mongod") as database_process:
        url = database_process.url
        location, headers, import_cost = import_patients(patient_count, f"{url}/clinic{patient_count}")
        restore_location = ClinicLocation(work_directory / "restored", f"{url}/restored")
        costs = {"import": import_cost} | measure_maintenance(location, restore_location)
        *timings, peak_megabytes = measure_requests(run_server_process(location), patient_count, headers)
        memory_cell = f"{peak_megabytes:,.0f} and {read_peak_megabytes(database_process):,.0f} in mongod"
        return costs, (*timings, memory_cell)


def measure_peer(work_directory, patient_count):
    database_path, backup_path = work_directory / "plain.sqlite3", work_directory / "plain.backup"
    costs = {
        "import": measure_peer_command("load", write_spreadsheet(patient_count), database_path),
        "export": measure_peer_command("export", database_path, work_directory / "plain.csv"),
        "backup": measure_peer_command("copy", database_path, backup_path),
        "restore": measure_peer_command("copy", backup_path, work_directory / "restored.sqlite3"),
    }
    return costs, measure_requests(run_peer_server(PEER_SCRIPT, "serve", database_path), patient_count)


def measure_stores(patient_count):
    """Return the rows of the command table and the rows of the request table."""
    stores = {"SQLite": measure_sqlite, "MongoDB": measure_mongodb, "Plain peer": measure_peer}
    cells_by_command = defaultdict(lambda: dict.fromkeys(stores, ("", "")))
    request_rows = []
    for store_name, measure_store in stores.items():
        if store_name == "MongoDB" and patient_count > MAX_IMPORT_ROWS:
            continue
        print(f"{store_name}, {patient_count:,} patients", file=sys.stderr, flush=True)
        with TemporaryDirectory(dir=Path.cwd()) as work_directory:
            costs, request_cells = measure_store(Path(work_directory), patient_count)
        request_rows.append((store_name, patient_count, *request_cells))
        for command, cost in costs.items():
            cells_by_command[command][store_name] = (cost.wall_seconds, cost.peak_megabytes)
    command_rows = [
        (command, patient_count, *chain(*cells_by_command[command].values()))
        for command in sorted(cells_by_command, key=lambda command: not command.startswith("import"))
    ]
    return command_rows, request_rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patient_counts", type=int, nargs="*", default=[858, 100_000, 1_000_000])
    patient_counts = parser.parse_args().patient_counts
    require_mongod()
    with TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        command_tables, request_tables = zip(*map(measure_stores, patient_counts), strict=True)
    print_header("`clinic` command", "Patients", "SQLite s", "MB", "MongoDB s", "MB", "Plain peer s", "MB")
    for cells in chain(*command_tables):
        print_row(*cells)
    print_header("Median ms over HTTP", "Patients", "Start, s", *REQUEST_TITLES, "Peak MB")
    for cells in chain(*request_tables):
        print_row(*cells)


if __name__ == "__main__":
    main()
