"""The examples of docs/admin-guide.md and docs/api.md, as printed, but on loopback and on free ports.

Only the two blocks that download software are not run.
"""

import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import httpx
import polars as pl
import pytest
from clinic.harness import (
    PASSWORD,
    ApiClient,
    assert_error,
    assert_success,
    find_free_port,
    is_listening,
    start_mongod,
    wait_until,
)
from clinic.registers import simulate_register
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from manual import Page

HOSTNAME = "clinic.example.org"
GUIDE, API = Page("admin-guide.md"), Page("api.md")
INSTALL = GUIDE.get_example("pip install")
START = GUIDE.get_example("# the first admin")
SETTINGS = GUIDE.get_example("clinic set-algorithm")
TLS = GUIDE.get_example("--tls-cert")
PROXY = GUIDE.get_example("--behind-proxy")
REGISTER = GUIDE.get_example("Ana Example")
IMPORT = GUIDE.get_example("clinic import")
LOCAL_MODEL = GUIDE.get_example("clinic export")
INSTALL_MONGODB = GUIDE.get_example("micromamba create")
START_ON_MONGODB = GUIDE.get_example("CERVIRISK_STORE=")
COPY_KEY = GUIDE.get_example("a path on a USB stick")
BACKUP = GUIDE.get_example("clinic backup")
RESTORE = GUIDE.get_example("clinic restore")
ROTATE = GUIDE.get_example("clinic rotate-key")
CHECK = API.get_example("/api/v1/risk")
STAFF_PROGRAM = API.get_example("import httpx")
FHIR = API.get_example("$assess")


class Shell:
    """A shell whose home directory is empty."""

    def __init__(self, home):
        self.home = home
        env = {name: value for name, value in os.environ.items() if not name.startswith(("CERVIRISK", "XDG"))}
        env |= {"HOME": str(home), "no_proxy": "*", "NO_PROXY": "*"}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        # With no controlling terminal, passwords are read from standard input.
        self._options = {"cwd": home, "env": env, "text": True, "start_new_session": True}

    def run_script(self, code, *, program=("sh", "-ec"), stdin_text=""):
        process = subprocess.run(
            [*program, code], input=stdin_text, capture_output=True, timeout=300, **self._options
        )
        assert process.returncode == 0, f"{code}\n{process.stderr}"
        return process.stdout

    @contextmanager
    def run_server(self, block):
        """Run a block that ends in `cervirisk serve`, and yield its port."""
        *setup_lines, last_line = block.splitlines()
        assert last_line.startswith("cervirisk serve")
        port = find_free_port()
        code = "\n".join([*setup_lines, f"exec {last_line.split('#')[0]} --host 127.0.0.1 --port {port}"])
        with subprocess.Popen(["sh", "-ec", code], stdin=subprocess.PIPE, **self._options) as process:
            try:
                print(PASSWORD, file=process.stdin, flush=True)
                wait_until(lambda: is_listening(port) or process.poll() is not None)
                assert process.poll() is None, code
                yield port
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)


def create_client(port):
    return ApiClient(f"http://127.0.0.1:{port}")


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def admin_client(shell):
    """The first admin of a running clinic, with her second factor."""
    with shell.run_server(START) as port, create_client(port) as admin:
        yield admin.sign_in("matron").enrol_second_factor()


def replace_port(block, admin_client):
    assert "127.0.0.1:8000" in block
    return block.replace("127.0.0.1:8000", f"127.0.0.1:{admin_client.base_url.port}")


def run_curl(block, shell, admin_client):
    if not shutil.which("curl"):
        pytest.skip("needs curl on the PATH")
    return json.loads(shell.run_script(replace_port(block, admin_client)))


def test_every_example_is_run_or_only_installs():
    assert GUIDE.get_unselected_examples() + API.get_unselected_examples() == []
    assert "cervirisk " not in INSTALL + INSTALL_MONGODB


def test_serving_with_a_certificate(shell, admin_client):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, pem = x509.Name.from_rfc4514_string(f"CN={HOSTNAME}"), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOSTNAME)]), critical=False)
    (chain := shell.home / "chain.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (shell.home / "key.pem").write_bytes(private)
    ssl_context = ssl.create_default_context(cafile=chain)
    with (
        shell.run_server(TLS) as port,
        httpx.Client(verify=ssl_context, trust_env=False, timeout=120) as phone,
    ):
        headers = {"Host": f"{HOSTNAME}:8443", "Authorization": admin_client.headers["Authorization"]}
        url = f"https://127.0.0.1:{port}/api/v1/session"
        session = assert_success(phone.get(url, headers=headers, extensions={"sni_hostname": HOSTNAME}))
    assert session["user"]["name"] == "matron"


def test_serving_behind_a_proxy(shell, admin_client):
    with shell.run_server(PROXY) as port, create_client(port) as proxy:
        proxy.headers.update({"Host": HOSTNAME, "Authorization": admin_client.headers["Authorization"]})
        assert assert_error(proxy.get("/worklist"), 403)["code"] == "tls_required"
        assert_success(
            proxy.get("/worklist", headers={"X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.2"})
        )


def test_importing_a_register(shell, admin_client):
    (shell.home / "register.csv").write_text(REGISTER)
    stdout = shell.run_script(IMPORT)
    assert "Would add 2 patients" in stdout and "Added 2 patients" in stdout
    groups = {line["name"]: line["group"] for line in admin_client.fetch_all_items("/worklist", slots=500)}
    assert groups["Bea Example"] == "urgent"


def test_from_records_to_a_local_model_in_service(shell, admin_client):
    assert_success(
        admin_client.post("/imports", params={"save": True}, content=simulate_register(300).write_csv())
    )
    shell.run_script(LOCAL_MODEL)
    assert (
        pl.read_csv(shell.home / "cohort.csv").height
        == assert_success(admin_client.get("/dashboard"))["patients"]
    )
    model = assert_success(
        admin_client.post("/models", content=(shell.home / "local" / "model.onnx").read_bytes())
    )
    assert_success(admin_client.post(f"/models/{model['id']}/activate"))
    advice = assert_success(admin_client.post("/risk", json={"answers": {"age": 34}}))
    assert (advice["model"], advice["outcome"]) == (model["id"], "screen_positive")


def test_a_clinic_on_mongodb(tmp_path):
    if "CERVIRISK_TEST_MONGOD" not in os.environ:
        pytest.skip("needs mongod: set CERVIRISK_TEST_MONGOD to its path")
    assert "127.0.0.1:27017" in START_ON_MONGODB
    with (
        start_mongod(tmp_path / "mongo-data", database_port := find_free_port(), "--replSet", "rs0"),
        Shell(tmp_path).run_server(START_ON_MONGODB.replace(":27017", f":{database_port}")) as port,
        create_client(port) as admin,
    ):
        admin.sign_in("matron").enrol_second_factor().create_assessment("Dora Sample")
        assert [line["name"] for line in admin.fetch_all_items("/worklist")] == ["Dora Sample"]
    assert list(tmp_path.rglob("keys/*.key")) and not list(tmp_path.rglob("*.sqlite3"))


def test_backing_up_rotating_the_key_and_restoring(shell, admin_client):
    patient_id, key_copy = admin_client.create_assessment(), shell.home / "copy-of-clinic.key"
    shell.run_script(COPY_KEY)
    shell.run_script(BACKUP)
    old_key = key_copy.read_bytes()
    shell.run_script(ROTATE)
    assert key_copy.read_bytes() != old_key
    chart = assert_success(admin_client.get(f"/patients/{patient_id}"))
    with shell.run_server(RESTORE) as port, create_client(port) as admin:
        assert_error(
            admin.get("/worklist", headers={"Authorization": admin_client.headers["Authorization"]}), 401
        )
        assert (
            assert_success(
                admin.sign_in("matron", code=admin_client.recovery_codes[0]).get(f"/patients/{patient_id}")
            )
            == chart
        )


def test_the_anonymous_check_has_the_documented_fields(shell, admin_client):
    advice = run_curl(CHECK, shell, admin_client)
    assert 0 < advice["risk_low"] <= advice["risk"] <= advice["risk_high"] < 1
    is_early = date.today() < date(2028, 3, 1)  # three years after her test, as she has HIV
    assert advice["next_step"]["code"] == ("return_later" if is_early else "screen_now")
    table = API.text[API.text.index("| In the answer") : API.text.index("\n## ")]
    fields = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]+", table, re.M)))
    assert "risk" in fields and set(fields) <= set(advice)


def test_a_program_that_acts_as_staff(shell, admin_client):
    stdin_text = f"{PASSWORD}\n{admin_client.recovery_codes[1]}\n"
    lines = shell.run_script(
        replace_port(STAFF_PROGRAM, admin_client), program=(sys.executable, "-c"), stdin_text=stdin_text
    ).splitlines()
    assert lines[0] == "screen_now" and len(lines) > 1
    groups = {line["name"]: line["group"] for line in admin_client.fetch_all_items("/worklist", slots=500)}
    assert groups["Cora Sample"] == "urgent"
    assert "Laboratory" in [token["label"] for token in admin_client.fetch_all_items("/tokens")]


def test_fhir_gives_the_same_risk_as_a_percentage(shell, admin_client):
    assessment = run_curl(FHIR, shell, admin_client)
    assert assessment["subject"] == {"reference": "Patient/7"}
    percentage = assessment["prediction"][0]["probabilityDecimal"]
    assert percentage == pytest.approx(100 * run_curl(CHECK, shell, admin_client)["risk"], abs=0.01)


def test_the_documented_routes_are_the_servers(admin_client):
    paths = assert_success(admin_client.get(admin_client.base_url.join("/openapi.json")))["paths"]
    served = {re.sub(r"{\w+}", "{id}", path.removeprefix("/api/v1")) for path in paths}
    documented = {re.sub(r"{\w+}", "{id}", path) for path in re.findall(r"`(?:[A-Z]+ )?(/[^`]+)`", API.text)}
    assert documented - served <= {"/api/v1", "/docs", "/healthz", "/openapi.json"}
    assert {path for path in served if not {path, path.removesuffix("/{id}")} & documented} == set()


def test_the_settings_commands(tmp_path):
    shell = Shell(tmp_path)
    shell.run_script("cervirisk clinic add-user matron", stdin_text=f"{PASSWORD}\n")
    *_, algorithm, algorithm_with_hiv, time_zone = shell.run_script(SETTINGS).splitlines()
    assert algorithm.startswith("Algorithm: 4.") and algorithm_with_hiv.startswith("With HIV: 5.")
    assert time_zone.startswith("Time zone: Africa/Nairobi.")
