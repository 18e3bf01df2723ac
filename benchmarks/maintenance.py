"""Backup, restore and key rotation at each size, and long jobs while a server takes requests.

Run `maintenance.py memory STORE PATIENT_COUNT` or `maintenance.py load STORE` for one part.
"""

import argparse
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count, cycle
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

import polars as pl
from output import print_header, print_row
from servers import require_mongod, run_mongodb
from worklist import create_clinic, duplicate_patients, measure_clinic_command

# isort: split
from clinic.harness import ApiClient, assert_success, run_server_process
from clinic.registers import simulate_register

from cervirisk.clinic.stores.location import ClinicLocation

TEMPLATE_PATIENT_COUNT = 2000
MEMORY_SIZES = (("sqlite", 1_000_000), ("mongodb", 100_000))


@contextmanager
def provide_locations(store_name):
    """Yield a temporary directory, and a function that returns the location of a new clinic."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        server_url = None
        if store_name == "mongodb":
            require_mongod()
            server_url = stack.enter_context(run_mongodb(directory / "mongod")).url

        def create_location():
            name = token_hex(4)
            return ClinicLocation(directory / name, server_url and f"{server_url}/{name}")

        yield directory, create_location


def measure_import(location, register):
    path = location.data_dir / "register.csv"
    register.write_csv(path)
    return measure_clinic_command(location, "import", path, "--save")


def print_cost(*labels, cost):
    print_row(*labels, cost.wall_seconds, cost.cpu_seconds, cost.peak_megabytes)


def measure_memory(store_name, patient_count):
    with provide_locations(store_name) as (directory, create_location):
        location = create_location()
        create_clinic(location)
        measure_import(location, simulate_register(TEMPLATE_PATIENT_COUNT))
        duplicate_patients(location, patient_count)
        backup_path = directory / "backup"
        print_cost(
            "backup", store_name, patient_count, cost=measure_clinic_command(location, "backup", backup_path)
        )
        restore_location = create_location()
        cost = measure_clinic_command(restore_location, "restore", backup_path)
        print_cost("restore", store_name, patient_count, cost=cost)
        backup_path.unlink()
        shutil.rmtree(location.data_dir)
        cost = measure_clinic_command(restore_location, "rotate-key")
        print_cost("rotate-key", store_name, patient_count, cost=cost)


@contextmanager
def repeat_request(send_request, interval_seconds):
    """Call `send_request` in a thread until the block ends. Any failed request fails the benchmark."""
    stop = threading.Event()

    def send_until_stopped():
        while not stop.wait(interval_seconds):
            send_request()

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send_until_stopped)
        try:
            yield
        finally:
            stop.set()
    sender.result()


def measure_under_load(store_name):
    with provide_locations(store_name) as (directory, create_location):
        location = create_location()
        headers = create_clinic(location)
        register = simulate_register(20_000)
        with run_server_process(location) as server, ApiClient(server.url) as client:
            client.headers.update(headers)
            with repeat_request(lambda: assert_success(client.get("/worklist")), 1 / 3):
                cost = measure_import(location, register)
            print_cost("Import 20,000 rows", "3 worklists a second", store_name, cost=cost)

            known_rows = register.head(5000).select("Name", "Record number", "age", "Date")
            searches = (
                client.post("/patients/search", json={"text": number})
                for number in known_rows["Record number"][:20]
            )
            patient_ids = cycle([assert_success(response)["items"][0]["id"] for response in searches])
            days_ago = count()

            def record_result():
                client.record_result(next(patient_ids), "via", "negative", next(days_ago))

            cost = measure_import(location, known_rows.with_columns(Cytology=pl.lit("negative")))
            print_cost("Import 5,000 rows for known patients", "None", store_name, cost=cost)
            with repeat_request(record_result, 2):
                cost = measure_import(location, known_rows.with_columns(Colposcopy=pl.lit("negative")))
            print_cost("Import 5,000 rows for known patients", "A result every 2 s", store_name, cost=cost)

            duplicate_patients(location, 50_000)
            with repeat_request(lambda: assert_success(client.get(f"/patients/{next(patient_ids)}")), 1 / 33):
                cost = measure_clinic_command(location, "backup", directory / "backup")
            print_cost("Back up 50,000 patients", "Up to 33 charts a second", store_name, cost=cost)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["memory", "load"])
    parser.add_argument("store", nargs="?", choices=["sqlite", "mongodb"])
    parser.add_argument("patient_count", nargs="?", type=int, default=100_000)
    arguments = parser.parse_args()
    if arguments.part != "load":
        print_header("`clinic` command", "Store", "Patients", "Seconds", "CPU seconds", "Peak MB")
        for size in [(arguments.store, arguments.patient_count)] if arguments.store else MEMORY_SIZES:
            measure_memory(*size)
    if arguments.part != "memory":
        print_header("Job", "Traffic", "Store", "Seconds", "CPU seconds", "Peak MB")
        for store_name in [arguments.store] if arguments.store else ["sqlite", "mongodb"]:
            measure_under_load(store_name)


if __name__ == "__main__":
    main()
