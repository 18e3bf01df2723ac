"""The server under 64 clients: the anonymous check against the paper's design, then a clinic soak test."""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from output import print_header, print_row
from servers import read_peak_megabytes, require_mongod, run_mongodb, run_peer_server

# isort: split
from clinic.harness import ApiClient, create_admin_headers, run_server_process

import cervirisk
from cervirisk.clinic.domain.forms import MAIN_QUESTIONS
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.contract import ChangeCursor
from cervirisk.clinic.stores.location import ClinicLocation

CLIENT_COUNT = 64
ROUND_COUNT = 5
PEER_ROUND_SECONDS = 5
SEED = 7919
INPUT_NAMES = (*MAIN_QUESTIONS, "smokes_years")
LATENCY_TITLES = ("p50 ms", "p99 ms")


class LoadRequest(NamedTuple):
    name: str
    method: str
    path: str
    body: dict | None = None


class LoadResponse(NamedTuple):
    request_name: str
    status_code: int
    latency_seconds: float
    body: bytes


def run_paper_server(work_directory):
    cohort = cervirisk.read_cohort("example:858")
    answers = cohort.table.select(INPUT_NAMES).fill_null(strategy="mean").to_numpy()
    training_path = work_directory / "training.npz"
    np.savez(training_path, inputs=INPUT_NAMES, answers=answers, outcome=cohort.outcome)
    return run_peer_server("paper_server.py", training_path)


def simulate_answers(patient_count):
    """Return answer sets that all get an estimate with reasons, which is the most expensive case."""
    table = cervirisk.simulate(2 * patient_count + 100, seed=SEED, gaps=False).select(INPUT_NAMES)
    return table.filter(table["age"] <= 49).head(patient_count).to_dicts()


async def send_requests(port, duration_seconds, requests, headers=None):
    """Return a `LoadResponse` for each request sent. Raw sockets leave the CPU to the server."""
    responses = []
    deadline = time.perf_counter() + duration_seconds
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())

    async def run_client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (start_time := time.perf_counter()) < deadline and (request := next(requests, None)):
            content = json.dumps(request.body) if request.body else ""
            writer.write(
                f"{request.method} /api/v1/{request.path} HTTP/1.1\r\n"
                "Host: localhost\r\nContent-Type: application/json\r\n"
                f"{header_lines}Content-Length: {len(content)}\r\n\r\n{content}".encode()
            )
            response_head = await reader.readuntil(b"\r\n\r\n")
            content_length = int(response_head.split(b"content-length: ")[1].split(b"\r")[0])
            body = await reader.readexactly(content_length)
            status_code = int(response_head[9:12])
            responses.append(LoadResponse(request.name, status_code, time.perf_counter() - start_time, body))
        writer.close()

    await asyncio.gather(*(run_client() for _ in range(CLIENT_COUNT)))
    return responses


def compute_latency_percentiles(responses):
    """Return the median and the 99th percentile, in milliseconds."""
    return 1000 * np.percentile([response.latency_seconds for response in responses], [50, 99])


def compare_servers(work_directory, patient_count):
    """Score the same patients on both servers. The peer is stopped early, and its time is extrapolated."""
    answer_sets = simulate_answers(patient_count)
    elapsed_seconds, responses_by_server = defaultdict(float), defaultdict(list)
    with (
        run_server_process(ClinicLocation(work_directory / "check")) as clinic_server,
        run_paper_server(work_directory) as peer_server,
    ):
        servers = {
            "cervirisk": (clinic_server, np.inf),
            "FastAPI and a forest": (peer_server, PEER_ROUND_SECONDS),
        }
        for round_index in range(ROUND_COUNT):  # Interleaved, so that background load affects both equally.
            for name, (server, timeout) in servers.items():
                requests = (
                    LoadRequest("risk", "POST", "risk", {"answers": answers})
                    for answers in answer_sets[round_index::ROUND_COUNT]
                )
                start_time = time.perf_counter()
                responses_by_server[name] += asyncio.run(send_requests(server.port, timeout, requests))
                elapsed_seconds[name] += time.perf_counter() - start_time
        for name, (server, _) in servers.items():
            responses = responses_by_server[name]
            assert all(response.status_code == 200 for response in responses)
            assert all(json.loads(response.body)["risk"] is not None for response in responses)
            requests_per_second = len(responses) / elapsed_seconds[name]
            total_seconds = patient_count / requests_per_second
            print_row(
                name,
                patient_count,
                len(responses),
                total_seconds if len(responses) == patient_count else f"about {total_seconds:,.0f}",
                requests_per_second,
                *compute_latency_percentiles(responses),
                read_peak_megabytes(server),
            )


def generate_clinic_requests(answer_sets, patient_ids):
    """Yield an endless random mix of checks, saves, chart reads and worklist reads."""
    while True:
        check = {"answers": random.choice(answer_sets)}
        new_patient = {"patient": {"name": f"Simulated {random.getrandbits(32)}"}, "not_a_duplicate": True}
        requests = [
            LoadRequest("check", "POST", "risk", check),
            LoadRequest("save", "POST", "assessments", check | new_patient),
            LoadRequest("read", "GET", f"patients/{random.choice(patient_ids)}"),
            LoadRequest("worklist", "GET", "worklist"),
        ]
        yield random.choices(requests, weights=[4, 3, 2, 1])[0]


def run_soak_test(store_name, location, duration_seconds, database_process=None):
    """Return whether every request succeeded and every saved patient is in the store."""
    answer_sets = simulate_answers(20_000)
    headers = create_admin_headers(location)
    with run_server_process(location) as server, ApiClient(server.url) as client:
        client.headers.update(headers)
        requests = generate_clinic_requests(answer_sets, [client.create_assessment() for _ in range(50)])
        responses = asyncio.run(send_requests(server.port, duration_seconds, requests, headers))
        memory_cell = f"{read_peak_megabytes(server):,.0f}"
    if database_process:
        memory_cell += f" and {read_peak_megabytes(database_process):,.0f} in mongod"
    save_responses = [response for response in responses if response.request_name == "save"]
    saved_ids = {
        json.loads(response.body)["patient_id"] for response in save_responses if response.status_code == 201
    }
    with Clinic(location) as clinic:
        stored_records, _ = clinic.vault.store.read_changes(ChangeCursor(), "patient")
    lost_ids = saved_ids - {record.id for record in stored_records}
    error_count = sum(response.status_code >= 300 for response in responses)
    print_row(
        store_name,
        len(responses),
        error_count,
        len(saved_ids),
        len(lost_ids),
        *compute_latency_percentiles(responses),
        *compute_latency_percentiles(save_responses),
        memory_cell,
    )
    return not error_count and not lost_ids


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patient_counts", type=int, nargs="*", default=[858, 100_000, 1_000_000])
    parser.add_argument("--seconds", type=int, default=60, help="duration of each store's soak test")
    arguments = parser.parse_args()
    require_mongod()
    random.seed(SEED)
    with TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        throughput_titles = ("Women", "Scored", "Seconds for all", "A second")
        print_header("`POST /api/v1/risk`", *throughput_titles, *LATENCY_TITLES, "Peak MB")
        for patient_count in arguments.patient_counts:
            compare_servers(work_directory, patient_count)
        title = f"{CLIENT_COUNT} clients for {arguments.seconds} s"
        count_titles = ("Requests", "Errors", "Saved", "Lost")
        print_header(title, *count_titles, *LATENCY_TITLES, "Save p50", "Save p99", "Peak MB")
        succeeded = run_soak_test("SQLite", ClinicLocation(work_directory / "sqlite"), arguments.seconds)
        with run_mongodb(work_directory / "mongod") as database_process:
            location = ClinicLocation(work_directory / "mongodb", f"{database_process.url}/clinic")
            succeeded &= run_soak_test("MongoDB", location, arguments.seconds, database_process)
    if not succeeded:
        sys.exit("A request failed or a record was lost.")


if __name__ == "__main__":
    main()
