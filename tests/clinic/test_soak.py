"""Two server processes under mixed load, with an import, a backup, a key rotation and killed processes."""

import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import date, timedelta
from itertools import count
from random import Random
from string import ascii_lowercase

import httpx
import polars as pl
import pytest
from clinic.harness import (
    ANSWERS,
    ApiClient,
    build_location_options,
    create_admin_headers,
    format_days_ago,
    run_replica_set,
    run_server_process,
    wait_until,
)
from clinic.registers import simulate_register
from pymongo import MongoClient

from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.backup import read_backup
from cervirisk.clinic.stores.contract import EncryptedRecord
from cervirisk.clinic.stores.keys import get_key_id
from cervirisk.clinic.stores.location import ClinicLocation

IMPORTED_ROW_COUNT = 1500  # enough for a staged commit on MongoDB
JOB_TIMEOUT_SECONDS = 400
REQUEST_INTERVAL_SECONDS = 0.15


@pytest.fixture
def replica_set(require_mongod, tmp_path):
    with run_replica_set(tmp_path) as running_set:
        yield running_set


def count_writes_while_a_member_lags(url, tmp_path):
    """Increment a counter 40 times through a URL that asks for weak reads and writes, and return its value."""
    location = ClinicLocation(
        tmp_path, f"{url}/lagging?readPreference=secondaryPreferred&w=1&readConcernLevel=local"
    )
    with closing(location.open_store()) as store, MongoClient(url) as client:
        store.commit([EncryptedRecord("note", "counter", b"0")])
        host, port = wait_until(lambda: client.secondaries).pop()
        with MongoClient(host, port, directConnection=True) as secondary:
            secondary.admin.command("fsync", lock=True)
            for _ in range(40):
                (counter,) = store.get_records("note", ["counter"])
                store.commit([counter._replace(body=b"%d" % (int(counter.body) + 1))])
            secondary.admin.command("fsyncUnlock")
        return int(store.get_records("note", ["counter"])[0].body)


class Traffic:
    """Clients that alternate between `urls`, and repeat a request whose connection fails, as the app does."""

    def __init__(self, urls, headers, register):
        self._urls = urls
        self._headers = headers
        self._register = register
        self._request_counter = count()
        self._is_aborted = False
        self.stop = threading.Event()
        self.assessed_ids = []
        self.result_counts = Counter()
        self.registered_numbers = []

    def abort(self):
        """End the clients without waiting for an answer to their requests."""
        self._is_aborted = True

    def _send(self, client, method, path, body=None):
        request_index = next(self._request_counter)
        headers = self._headers | {"Idempotency-Key": str(request_index)}
        server_indices = count(request_index)
        while True:
            assert not self._is_aborted, "the test failed"
            time.sleep(REQUEST_INTERVAL_SECONDS)
            with suppress(httpx.TransportError):
                url = f"{self._urls[next(server_indices) % 2]}/api/v1{path}"
                response = client.request(method, url, json=body, headers=headers)
                # No 503 is tolerated, not even during an election.
                assert response.is_success or "likely_duplicate" in response.text, response.text
                return response

    def run_writer(self):
        with ApiClient(self._urls[0]) as client:
            while not self.stop.is_set():
                body = {"answers": ANSWERS, "patient": {"name": "Walk In"}, "not_a_duplicate": True}
                self.assessed_ids.append(
                    self._send(client, "POST", "/assessments", body).json()["patient_id"]
                )
                result = {
                    "kind": "via",
                    "result": "negative",
                    "date": format_days_ago(len(self.assessed_ids)),
                }
                self._send(client, "POST", f"/patients/{self.assessed_ids[0]}/results", result)
                self.result_counts[result["date"]] += 1

    def run_registrar(self):
        """Register the women of the register that is being imported."""
        with ApiClient(self._urls[0]) as client:
            for row in self._register.iter_rows(named=True):
                if self.stop.is_set():
                    return
                person = {
                    "name": row["Name"],
                    "number": row["Record number"],
                    "birth_date": row["Date of birth"],
                }
                if self._send(client, "POST", "/patients", person).is_success:
                    self.registered_numbers.append(row["Record number"])

    def run_reader(self):
        with ApiClient(self._urls[0]) as client:
            while not self.stop.is_set():
                self._send(client, "GET", "/worklist")


def start_job(location, *arguments):
    command = [
        sys.executable,
        "-m",
        "cervirisk",
        "clinic",
        *map(str, arguments),
        *build_location_options(location),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def kill_rotation_in_progress(location):
    with start_job(location, "rotate-key") as rotation:
        assert "Encrypting" in rotation.stdout.readline()
        rotation.kill()


def run_soak(location, tmp_path, kill_primary=None):
    # Unrelated names and birth dates, since a possible duplicate would stop the import with a question.
    random = Random(0)
    names = [
        " ".join("".join(random.choices(ascii_lowercase, k=9)).title() for _ in range(2))
        for _ in range(IMPORTED_ROW_COUNT)
    ]
    birth_dates = [str(date(1960, 2, 2) + timedelta(days=8 * index)) for index in range(IMPORTED_ROW_COUNT)]
    register = simulate_register(IMPORTED_ROW_COUNT).select(
        pl.Series("Name", names), "Record number", "Date", "HPV", pl.Series("Date of birth", birth_dates)
    )
    register.write_csv(tmp_path / "register.csv")
    headers = create_admin_headers(location)
    with ExitStack() as stack:
        servers = [stack.enter_context(run_server_process(location)) for _ in range(2)]
        traffic = Traffic([server.url for server in servers], headers, register)
        pool = stack.enter_context(ThreadPoolExecutor(3))
        stack.callback(traffic.abort)
        clients = [
            pool.submit(run) for run in (traffic.run_writer, traffic.run_registrar, traffic.run_reader)
        ]

        def wait_for_writes():
            target_count = len(traffic.assessed_ids) + 2
            wait_until(lambda: len(traffic.assessed_ids) >= target_count or clients[0].done())

        wait_for_writes()
        ids_before_backup = list(traffic.assessed_ids)
        jobs = [stack.enter_context(start_job(location, "import", tmp_path / "register.csv", "--save"))]
        servers[0].kill()
        servers[0].wait()
        stack.enter_context(run_server_process(location, port=servers[0].port))
        kill_rotation_in_progress(location)
        jobs.append(stack.enter_context(start_job(location, "rotate-key")))
        jobs.append(stack.enter_context(start_job(location, "backup", tmp_path / "backup")))
        if kill_primary:
            first_line = jobs[1].stdout.readline()
            assert "Encrypting" in first_line
            kill_primary()
        servers[1].kill()
        for job in jobs:
            output, _ = job.communicate(timeout=JOB_TIMEOUT_SECONDS)
            assert job.returncode == 0, output
        wait_for_writes()
        traffic.stop.set()
        for client in clients:
            client.result(JOB_TIMEOUT_SECONDS)

    with Clinic(location) as clinic:
        stored = {patient.id: patient for patient in clinic.vault.iterate_records(Patient)}
        assert sorted(clinic.patient_index.load_table()["id"]) == sorted(stored)
        key_ids = {get_key_id(record.body) for record in clinic.vault.store.read_snapshot()}
        assert key_ids == {clinic.vault.keyring.current_key_id}
    walk_ins = [patient for patient in stored.values() if patient.details.name == "Walk In"]
    assert sorted(patient.id for patient in walk_ins) == sorted(traffic.assessed_ids)
    assert {len(patient.assessments) for patient in walk_ins} == {1}
    assert (
        Counter(str(entry.date) for entry in stored[traffic.assessed_ids[0]].results) == traffic.result_counts
    )
    imported = [patient for patient in stored.values() if patient.details.number]
    assert sorted(patient.details.number for patient in imported) == sorted(register["Record number"])
    assert sum(len(patient.results) for patient in imported) == register["HPV"].count()
    assert traffic.registered_numbers

    backup = read_backup(tmp_path / "backup", location.key_locator.find_keyring)
    patient_ids, summary_ids = (
        {record.id for record in backup.records if record.kind == kind} for kind in ("patient", "summary")
    )
    assert set(ids_before_backup) <= patient_ids == summary_ids


def test_soak_on_sqlite(location, tmp_path):
    run_soak(location, tmp_path)


def test_soak_on_three_mongodb_members(location, replica_set, tmp_path):
    url, members = replica_set
    assert count_writes_while_a_member_lags(url, tmp_path) == 40

    def kill_primary():
        with MongoClient(url) as client:
            primary_address = client.admin.command("hello")["me"]
        members[int(primary_address.rpartition(":")[2])].kill()

    run_soak(
        replace(location, store_url=f"{url}/clinic?readPreference=secondaryPreferred"), tmp_path, kill_primary
    )
