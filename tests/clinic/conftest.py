import os
import secrets
from contextlib import closing

import pytest
from clinic.harness import ClinicServer
from clinic.imports import RegisterImporter

from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.location import ClinicLocation


@pytest.fixture
def create_mongodb_url():
    """A function that returns the URL of a new database, which is dropped after the test."""
    if not (server_url := os.environ.get("CERVIRISK_TEST_MONGODB")):
        pytest.skip("needs a MongoDB replica set: set CERVIRISK_TEST_MONGODB to its URL")
    from pymongo import MongoClient

    database_names = []

    def create_url():
        database_names.append(f"test_{secrets.token_hex(6)}")
        return f"{server_url.rstrip('/')}/{database_names[-1]}"

    yield create_url
    with MongoClient(server_url) as client:
        for name in database_names:
            client.drop_database(name)


@pytest.fixture(scope="session")
def require_mongod():
    if "CERVIRISK_TEST_MONGOD" not in os.environ:
        pytest.skip("needs mongod: set CERVIRISK_TEST_MONGOD to its path")


@pytest.fixture
def key_directory(tmp_path, monkeypatch):
    """A key directory of this test's own."""
    monkeypatch.setenv("CERVIRISK_KEY_DIR", str(tmp_path / "keys"))
    return tmp_path / "keys"


@pytest.fixture
def location(tmp_path):
    return ClinicLocation(tmp_path / "data")


@pytest.fixture(params=["sqlite", "mongodb"])
def any_location(request, tmp_path):
    url = request.getfixturevalue("create_mongodb_url")() if request.param == "mongodb" else None
    return ClinicLocation(tmp_path / "data", url)


@pytest.fixture
def server(location):
    with closing(ClinicServer(location)) as running_server:
        yield running_server


@pytest.fixture
def any_server(any_location):
    with closing(ClinicServer(any_location)) as running_server:
        yield running_server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with closing(ClinicServer(ClinicLocation(tmp_path_factory.mktemp("clinic") / "data"))) as running_server:
        yield running_server


@pytest.fixture
def importer(tmp_path):
    with Clinic(ClinicLocation(tmp_path / "import-clinic")) as clinic:
        yield RegisterImporter(clinic, tmp_path)
