"""Real servers on the loopback interface, and API clients for them."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from itertools import count

import httpx
import pyotp
import uvicorn
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cervirisk.clinic.services.accounts.users import add_user
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.clinic.stores.location import ClinicLocation
from cervirisk.clinic.web.app import create_app
from cervirisk.clinic.web.options import ServerOptions

PASSWORD = "maple lantern orbit seven"
ANSWERS = {
    "age": 34,
    "partners": 3,
    "first_intercourse": 17,
    "pregnancies": 2,
    "smokes": False,
    "hormonal_contraceptives": False,
    "iud": False,
    "stds": False,
    "hiv": False,
}
_name_counter = count(1)


def format_days_ago(days):
    return (date.today() - timedelta(days=days)).isoformat()


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=90):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def assert_success(response, status=None):
    """Assert `status`, by default any 2xx, and return the JSON body or None."""
    if status:
        assert response.status_code == status, response.text
    else:
        assert response.is_success, response.text
    return response.json() if response.content else None


def assert_error(response, status):
    """Assert `status` and the shape of the error body, and return the error."""
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert set(error) == {"code", "message", "details"}
    return error


class ApiClient(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=f"{url}/api/v1", timeout=120, trust_env=False, verify=False)

    def sign_in(self, name, password=PASSWORD, **fields):
        session = assert_success(
            self.post("/session", json={"username": name, "password": password, **fields})
        )
        self.headers["Authorization"] = f"Bearer {session['token']}"
        self.name = name
        self.id = session["user"]["id"]
        return self

    def enrol_second_factor(self, now=None):
        offer = assert_success(self.post("/account/second-factor", json={"password": PASSWORD}))
        self.totp = pyotp.TOTP(offer["secret"])
        code = self.totp.at(int(now or time.time()))
        confirmation = assert_success(self.post("/account/second-factor/confirm", json={"code": code}))
        self.recovery_codes = confirmation["recovery_codes"]
        return self

    def create_assessment(self, name=None, *, answers=(), person=(), **fields):
        """Register and assess a new patient, and return her id."""
        patient = {"name": name or f"Simulated {next(_name_counter)}", **dict(person)}
        body = {"answers": ANSWERS | dict(answers), "patient": patient, "not_a_duplicate": True, **fields}
        return assert_success(self.post("/assessments", json=body), 201)["patient_id"]

    def record_result(self, patient_id, kind, result=None, days_ago=0, **fields):
        body = {"kind": kind, "result": result, "date": format_days_ago(days_ago), **fields}
        return assert_success(self.post(f"/patients/{patient_id}/results", json=body), 201)

    def fetch_all_items(self, path, **query):
        items = []
        while True:
            page = assert_success(self.get(path, params=query))
            items += page["items"]
            if not page["next"]:
                return items
            query["cursor"] = page["next"]


class ClinicServer:
    """A server in a thread of this process. Its clock runs `clock_offset` seconds ahead."""

    def __init__(self, location, **options):
        self.location = location
        self.clock_offset = 0
        self._clients = []
        self.clinic = Clinic(location, options.get("model"))
        self.clinic.vault.clock = lambda: time.time() + self.clock_offset
        self.clinic.start_service()
        self.app = create_app(self.clinic, ServerOptions(location, **options))
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._server = uvicorn.Server(uvicorn.Config(self.app, port=port, log_config=None, ws="none"))
        self._thread = threading.Thread(target=self._server.run)
        self._thread.start()
        wait_until(lambda: self._server.started)

    def create_client(self):
        """Return a client that is not signed in."""
        self._clients.append(ApiClient(self.url))
        return self._clients[-1]

    def create_user(self, role, name=None, *, enrol_second_factor=True):
        """Add an account, and return a client that is signed in to it."""
        name = name or f"{role}{next(_name_counter)}"
        add_user(self.clinic.vault, None if role == "woman" else OPERATOR, name, PASSWORD, role)
        client = self.create_client().sign_in(name)
        if role != "woman" and enrol_second_factor:
            client.enrol_second_factor(self.clinic.vault.clock())
        return client

    def close(self):
        for client in self._clients:
            client.close()
        self._server.should_exit = True
        self._thread.join()


def build_location_options(location):
    """Return the command-line options that select `location`."""
    store_options = ["--store", location.store_url] if location.store_url else []
    return ["--data-dir", str(location.data_dir), *store_options]


@contextmanager
def run_server_process(location, *options, port=None):
    """Run `cervirisk serve` in a subprocess, which gains the attributes `url`, `port` and `log_path`."""
    port = port or find_free_port()
    arguments = ["serve", "--port", port, *build_location_options(location), *options]
    command = [sys.executable, "-m", "cervirisk", *map(str, arguments)]
    log_path = location.data_dir.parent / f"server-{port}.log"
    with log_path.open("ab") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        process.url = f"http://127.0.0.1:{port}"
        process.port = port
        process.log_path = log_path
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, log_path.read_text()
            yield process
        finally:
            process.terminate()


def write_certificate(pem_path, hostname):
    """Write a self-signed certificate for `hostname` with its private key, and return the public key as DER."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=clinic")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(hostname)]), critical=False)
    pem = serialization.Encoding.PEM
    private_pem = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    pem_path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private_pem)
    return key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def create_admin_headers(location):
    """Add an admin, and return headers that authenticate to a server that is started later."""
    with closing(ClinicServer(location)) as server:
        return {"Authorization": server.create_user("admin").headers["Authorization"]}


@contextmanager
def start_mongod(data_directory, port, *options):
    """Run a MongoDB server with `options`, and yield its process once it listens."""
    data_directory.mkdir(exist_ok=True)
    address = ["--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
    command = [os.environ["CERVIRISK_TEST_MONGOD"], "--dbpath", data_directory, *address, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield process
        finally:
            process.kill()


@contextmanager
def run_replica_set(directory):
    """Run three members. Yield the set's URL and the processes by port."""
    from pymongo import MongoClient

    with ExitStack() as stack:
        members = {}
        for index in range(3):
            port = find_free_port()
            options = ["--replSet", "rs0", "--wiredTigerCacheSizeGB", "0.25"]
            members[port] = stack.enter_context(start_mongod(directory / f"member-{index}", port, *options))
        hosts = [f"127.0.0.1:{port}" for port in members]
        config = {
            "_id": "rs0",
            "members": [{"_id": index, "host": host} for index, host in enumerate(hosts)],
            # With chaining, a locked secondary also stalls one that syncs from it, and so the majority.
            "settings": {"electionTimeoutMillis": 5000, "chainingAllowed": False},
        }
        with MongoClient(hosts[0], directConnection=True) as client:
            client.admin.command("replSetInitiate", config)

            def is_ready():
                states = [
                    member["stateStr"] for member in client.admin.command("replSetGetStatus")["members"]
                ]
                return sorted(states) == ["PRIMARY", "SECONDARY", "SECONDARY"]

            wait_until(is_ready)
        yield f"mongodb://{','.join(hosts)}", members


@contextmanager
def run_mongod(data_directory, port, *options):
    """Run a replica set of one node, and yield its process once it is the primary."""
    with start_mongod(data_directory, port, "--replSet", "rs0", *options) as process:
        ClinicLocation(data_directory, f"mongodb://127.0.0.1:{port}").initiate_replica_set()
        yield process
