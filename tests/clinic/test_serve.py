"""`cervirisk serve` as a process: the options that it rejects, and the faults that it survives."""

import os
import re
import resource
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path

import httpx
import pytest
import typer
from clinic.harness import (
    ANSWERS,
    PASSWORD,
    ApiClient,
    assert_error,
    assert_success,
    build_location_options,
    create_admin_headers,
    find_free_port,
    run_mongod,
    run_server_process,
    wait_until,
    write_certificate,
)
from clinic.stores.samples import install_version_1_store

from cervirisk import InputError
from cervirisk.cli import app
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.contract import ChangeCursor
from cervirisk.clinic.stores.keys import Keyring
from cervirisk.clinic.stores.location import ClinicLocation
from cervirisk.clinic.web.options import ServerOptions

NEW_PATIENT = {"answers": ANSWERS, "patient": {"name": "Simulated"}, "not_a_duplicate": True}


def create_client(process, headers):
    client = ApiClient(process.url)
    client.headers.update(headers)
    return client


def test_serving_needs_neither_scikit_learn_nor_numba():
    code = "import sys, cervirisk.cli, cervirisk.clinic.web.server; print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_every_option_is_documented():
    docs_directory = Path(__file__).parents[2] / "docs"
    manual = "".join(
        (docs_directory / name).read_text() for name in ("admin-guide.md", "clinic-reference.md")
    )
    commands = typer.main.get_command(app).commands
    for name, command in {"serve": commands["serve"], **commands["clinic"].commands}.items():
        for word in (name, *(option.opts[0] for option in command.params if option.opts[0].startswith("--"))):
            assert re.search(rf"{word}[ `]", manual), word


def test_a_wrong_or_missing_key_stops_the_server(any_location, tmp_path, run_cli):
    with Clinic(any_location):
        any_location.key_path.unlink()
    command = ["serve", "--port", find_free_port(), *build_location_options(any_location)]
    assert f"It was last at {any_location.key_path}" in " ".join(
        run_cli(*command, exit_code=2).stderr.split()
    )
    assert not any_location.key_path.exists()
    Keyring.create(any_location.key_path)
    assert "is the wrong key" in run_cli(*command, exit_code=2).stderr


def test_the_server_names_its_clinic_and_how_to_add_an_admin_to_that_one(any_location, run_cli):
    with run_server_process(any_location) as server:
        output = server.log_path.read_text()
        port_error = run_cli(
            "serve", "--port", server.port, *build_location_options(any_location), exit_code=2
        ).stderr
    assert "in use. Choose another --port" in " ".join(port_error.split())
    records = any_location.store_url or str(any_location.data_dir / "clinic.sqlite3")
    assert f"{records.rpartition('/')[2]}. Key: {any_location.key_path}." in output
    store = " --store URL" if any_location.store_url else ""
    assert f"cervirisk clinic add-user NAME --data-dir {any_location.data_dir}{store}\n" in output


def test_the_server_migrates_an_older_store_and_reports_it(any_location):
    install_version_1_store(any_location)
    with run_server_process(any_location) as server, ApiClient(server.url) as woman:
        assert len(woman.sign_in("daisy").fetch_all_items("/assessments")) == 1
        assert server.log_path.read_text().count("from schema 1 to") == 1


def test_a_new_key_is_announced_even_if_the_first_password_is_rejected(location, run_cli):
    assert (
        "Keep a copy of"
        in run_cli(
            "clinic", "add-user", "matron", *build_location_options(location), input="short", exit_code=2
        ).stdout
    )


def test_plain_http_is_refused_beyond_loopback(location, run_cli):
    assert (
        "must travel over TLS"
        in run_cli("serve", "--host", "0.0.0.0", *build_location_options(location), exit_code=2).stderr
    )
    assert not location.data_dir.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hostnames": ("clinic.example",)}, "must travel over TLS"),
        ({"tls_cert": Path("cert.pem")}, "go together"),
        ({"tls_cert": Path(__file__), "tls_key": Path(__file__)}, "not a PEM certificate"),
        (
            {"tls_cert": Path(__file__), "tls_key": Path("key.pem")},
            "--tls-key names key.pem, but there is no",
        ),
        ({"proxies": ("0.0.0.0/0",)}, "proxy's own address"),
        ({"proxies": ("127.0.0.1",)}, "Give --hostname"),
    ],
)
def test_unsafe_options_are_rejected(location, options, message):
    with pytest.raises(InputError, match=message):
        ServerOptions(location, **options).validate()


def test_tls_with_the_names_of_its_certificate(location, tmp_path):
    pem_path = tmp_path / "tls.pem"
    write_certificate(pem_path, "clinic.example")
    with (
        run_server_process(location, "--tls-cert", pem_path, "--tls-key", pem_path) as server,
        ApiClient(f"https://127.0.0.1:{server.port}") as client,
    ):
        headers = {"Host": "clinic.example", "X-Requested-With": "cervirisk"}
        response = client.post("/account", json={"username": "daisy", "password": PASSWORD}, headers=headers)
        assert assert_success(response, 201) and "max-age" in response.headers["strict-transport-security"]
        assert all(re.match("__Host-.*Secure", cookie) for cookie in response.headers.get_list("set-cookie"))
        assert_error(client.get("/session", headers={"Host": "other.example"}), 400)


def test_only_the_declared_proxy_is_trusted(location):
    forwarded = {"Host": "clinic.example", "X-Forwarded-Proto": "https"}
    with run_server_process(
        location, "--behind-proxy", "127.0.0.2", "--hostname", "clinic.example"
    ) as server:
        for source, headers, status in (
            ("127.0.0.2", forwarded, 200),
            ("127.0.0.2", {}, 403),
            ("127.0.0.1", forwarded, 403),
        ):
            with httpx.Client(transport=httpx.HTTPTransport(local_address=source), trust_env=False) as client:
                assert client.get(server.url, headers=headers).status_code == status


def test_no_name_or_answer_is_in_the_database_a_backup_or_the_log(any_location, tmp_path, run_cli):
    headers = create_admin_headers(any_location)
    with (
        run_server_process(any_location) as server,
        create_client(server, headers) as admin,
        ApiClient(server.url) as woman,
    ):
        person = {"number": "NUM-31337", "phone": "5550-31337", "birth_date": "1987-06-05"}
        answers = {"age": datetime.now().year - 1987, "smokes": True, "smokes_years": 13.3731}
        admin.record_result(
            admin.create_assessment(
                "Zenobia Quill", person=person, answers=answers, symptoms=["pelvic_pain"]
            ),
            "hpv",
            "positive",
        )
        assert_success(admin.post("/patients/search", json={"text": "Zenobia"}))
        assert_error(admin.post("/patients", json={"name": "Zenobia Quill", "birth_date": "Quill"}), 422)
        assert_success(woman.post("/account", json={"username": "zenobia", "password": PASSWORD}))
        assert_success(woman.sign_in("zenobia").post("/assessments", json={"answers": answers}))
        run_cli("clinic", "backup", tmp_path / "backup", *build_location_options(any_location))
        stored_bytes = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    if any_location.store_url:
        from pymongo import MongoClient

        with MongoClient(any_location.store_url) as client:
            database = client.get_default_database()
            stored_bytes += b"".join(
                batch
                for name in database.list_collection_names()
                for batch in database[name].find_raw_batches()
            )
    assert b"Serving on" in stored_bytes and b"summary" in stored_bytes
    plaintext_pattern = (
        rb"(?i)zenobia|NUM-31337|5550-31337|1987-06|13\.3731|pelvic_|smokes_|positive|lantern|argon2"
    )
    assert not re.search(plaintext_pattern, stored_bytes)


def write_until_killed(server, headers, kill):
    """Post from eight clients and call `kill`. Return the idempotency keys, and the acknowledged ids by key."""
    keys = count()
    sent_keys = []
    acknowledged = {}
    stop = threading.Event()

    def post_assessments():
        with create_client(server, headers) as admin, suppress(httpx.TransportError):
            while not stop.is_set():
                key = str(next(keys))
                sent_keys.append(key)
                response = admin.post("/assessments", json=NEW_PATIENT, headers={"Idempotency-Key": key})
                assert response.status_code in (201, 503)
                if response.is_success:
                    acknowledged[key] = response.json()["id"]

    with ThreadPoolExecutor(8) as pool:
        writers = [pool.submit(post_assessments) for _ in range(8)]
        try:
            wait_until(lambda: len(acknowledged) > 40)
            kill()
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    return sent_keys, acknowledged


def assert_stored_exactly_once(admin, sent_keys, acknowledged):
    for assessment_id in acknowledged.values():
        assert_success(admin.get(f"/assessments/{assessment_id}"))
    for key in sent_keys:
        repeat = assert_success(
            admin.post("/assessments", json=NEW_PATIENT, headers={"Idempotency-Key": key})
        )
        assert repeat["id"] == acknowledged.get(key, repeat["id"])
    assert assert_success(admin.get("/dashboard"))["patients"] == len(sent_keys)


def test_every_acknowledged_record_survives_kill_9(any_location):
    headers = create_admin_headers(any_location)
    with run_server_process(any_location) as server:
        sent_keys, acknowledged = write_until_killed(server, headers, server.kill)
    with (
        run_server_process(any_location, "--workers", "2") as server,
        create_client(server, headers | {"Connection": "close"}) as admin,
    ):
        assert_stored_exactly_once(admin, sent_keys, acknowledged)


def assert_unavailable(admin):
    assert assert_error(admin.post("/assessments", json=NEW_PATIENT), 503)["code"] == "unavailable"
    assert assert_success(admin.post("/risk", json={"answers": ANSWERS}))["risk"], (
        "the anonymous check needs no store"
    )


def wait_for_health(server, admin):
    wait_until(lambda: admin.get(f"{server.url}/healthz").is_success)


@pytest.mark.skipif(
    "CERVIRISK_TEST_MONGOD" not in os.environ, reason="set CERVIRISK_TEST_MONGOD to the path of mongod"
)
@pytest.mark.parametrize("fault", ["killed", "disk full"])
def test_losing_mongod_gives_503_loses_nothing_and_the_server_recovers(tmp_path, fault):
    port = find_free_port()
    location = ClinicLocation(
        tmp_path / "data", f"mongodb://127.0.0.1:{port}/clinic?serverSelectionTimeoutMS=2000"
    )
    with ExitStack() as stack:
        database = stack.enter_context(run_mongod(tmp_path / "mongodb", port))
        headers = create_admin_headers(location)
        server = stack.enter_context(run_server_process(location))
        admin = stack.enter_context(create_client(server, headers))
        fill_disk = partial(resource.prlimit, database.pid, resource.RLIMIT_FSIZE, (0, 0))
        sent_keys, acknowledged = write_until_killed(
            server, headers, database.kill if fault == "killed" else fill_disk
        )
        assert_unavailable(admin)
        database.kill()
        database.wait()
        stack.enter_context(run_mongod(tmp_path / "mongodb", port))
        wait_for_health(server, admin)
        assert_stored_exactly_once(admin, sent_keys, acknowledged)
        from pymongo import MongoClient

        stack.enter_context(MongoClient(location.store_url)).drop_database("clinic")
        assert_unavailable(admin)


def test_a_full_disk_or_a_lost_sqlite_file_gives_503_and_the_server_recovers(location, tmp_path):
    headers, file = create_admin_headers(location), location.data_dir / "clinic.sqlite3"
    with run_server_process(location) as server, create_client(server, headers) as admin:
        patient_ids = [admin.create_assessment()]
        limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (2000, limits[1]))  # no file can grow any more
        assert_unavailable(admin)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)
        patient_ids.append(admin.create_assessment())

        shutil.move(file, tmp_path / "moved.sqlite3")
        assert_unavailable(admin)
        assert_error(admin.get(f"{server.url}/healthz"), 503)
        assert not file.exists()
        shutil.move(tmp_path / "moved.sqlite3", file)
        wait_for_health(server, admin)
        patient_ids.append(admin.create_assessment())
    with Clinic(location) as clinic:
        assert {record.id for record in clinic.vault.store.read_changes(ChangeCursor(), "patient")[0]} == set(
            patient_ids
        )
