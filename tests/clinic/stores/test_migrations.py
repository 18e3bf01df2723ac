"""Migrations of both stores and of backups, from the version 1 samples."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count

import pytest
from clinic.harness import ANSWERS, assert_error, assert_success, build_location_options
from clinic.stores import future_release
from clinic.stores.future_release import FUTURE_VERSION, migrate_to_future, rewrite_records
from clinic.stores.samples import (
    VERSION_1_DIRECTORY,
    install_key,
    install_version_1_store,
    predict_schema_2_contents,
    read_contents,
)

from cervirisk import InputError
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.backup import read_backup, restore_backup
from cervirisk.clinic.stores.keys import DecryptionError, Keyring
from cervirisk.clinic.stores.migrations import MIGRATIONS, SCHEMA_VERSION, MigrationError

VERSION_1_BACKUP = VERSION_1_DIRECTORY / "clinic.backup"


@pytest.fixture
def version_1_location(any_location):
    install_version_1_store(any_location)
    return any_location


def read_future_contents(location):
    return read_contents(location, schema_version=FUTURE_VERSION)


def predict_future_contents(contents):
    """Return what `rewrite_records` must make of `contents`."""
    expected = {
        key: value
        for key, value in predict_schema_2_contents(contents).items()
        if not key.startswith("held/")
    }
    for key, (_, content) in expected.items():
        if key.startswith("patient/"):
            content["details"]["name"] += " (migrated)"
        elif key.startswith("user/"):
            content["facility"] = "main"
    for record_id in "01":
        expected[f"attachment/{record_id}"] = ("main", {"id": record_id, "content": "x" * 1_200_000})
    expected["schema/schema"] = (None, {"id": "schema", "version": FUTURE_VERSION})
    return expected


def start_future_release(location, kill_at=0):
    command = [
        sys.executable,
        future_release.__file__,
        location.data_dir,
        location.store_url or "",
        str(kill_at),
    ]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def assert_schema_1_can_open(location):
    location.open_store(schema_version=1).close()


def test_every_version_has_a_step():
    assert list(MIGRATIONS) == list(range(2, SCHEMA_VERSION + 1))


def test_opening_migrates_once_and_keeps_every_record(version_1_location):
    expected = predict_schema_2_contents(read_contents(version_1_location))
    for expected_version in (1, None):
        with Clinic(version_1_location) as clinic:
            assert clinic.vault.migrated_from == expected_version
    assert read_contents(version_1_location) == expected
    with pytest.raises(InputError, match="Upgrade cervirisk"):
        assert_schema_1_can_open(version_1_location)


def test_a_command_reports_the_migration(version_1_location, tmp_path, run_cli):
    result = run_cli("clinic", "backup", tmp_path / "backup", *build_location_options(version_1_location))
    assert f"from schema 1 to {SCHEMA_VERSION}" in result.stderr


def test_a_step_rewrites_adds_and_deletes_records(version_1_location):
    expected = predict_future_contents(read_contents(version_1_location))
    assert [migrate_to_future(version_1_location) for _ in range(2)] == [1, None]
    assert read_future_contents(version_1_location) == expected


def test_each_step_receives_the_result_of_the_previous_one(location):
    install_key(location, VERSION_1_DIRECTORY)
    keyring = Keyring(location.key_path)

    def add_counter(records):
        records.put("counter", {"id": "a", "value": 1}, tag="owner", expires=5)

    def double_counter(records):
        records.update("counter", {"id": "a", "value": 2 * records.get("counter", "a")["value"]})

    backup = read_backup(
        VERSION_1_BACKUP, lambda _: keyring, {2: add_counter, 3: double_counter, 4: double_counter}
    )
    assert backup.records.get("counter", "a")["value"] == 4
    assert [(record.tag, record.expires) for record in backup.records if record.kind == "counter"] == [
        ("owner", 5)
    ]


def test_a_backup_is_migrated_on_restore(any_location, tmp_path):
    install_key(any_location, VERSION_1_DIRECTORY)
    keyring = Keyring(any_location.key_path)
    current_location = replace(any_location, store_url=f"sqlite:///{tmp_path}/current.sqlite3")
    with closing(current_location.open_store()) as store:
        restore_backup(read_backup(VERSION_1_BACKUP, lambda _: keyring), store)
    backup = read_backup(VERSION_1_BACKUP, lambda _: keyring, MIGRATIONS | {FUTURE_VERSION: rewrite_records})
    any_location.open_store().close()  # the target is an empty store of an older schema
    with closing(any_location.open_store(schema_version=FUTURE_VERSION)) as store:
        restore_backup(backup, store)
    assert migrate_to_future(any_location) is None
    assert read_future_contents(any_location) == predict_future_contents(read_contents(current_location))


def test_a_rejected_restore_does_not_upgrade_the_store(version_1_location):
    backup = read_backup(VERSION_1_BACKUP, version_1_location.key_locator.find_keyring)
    with closing(version_1_location.open_store()) as store, pytest.raises(InputError, match="already holds"):
        restore_backup(backup, store)
    assert_schema_1_can_open(version_1_location)


def test_a_wrong_key_leaves_the_store_at_its_version(version_1_location, tmp_path):
    wrong_keyring = Keyring.create(tmp_path / "wrong.key")
    with pytest.raises(DecryptionError):
        Clinic(replace(version_1_location, key_file=wrong_keyring.path))
    assert_schema_1_can_open(version_1_location)


def test_a_failing_step_changes_nothing_and_reveals_no_data(version_1_location):
    original = read_contents(version_1_location)

    def fail_after_writing(records):
        rewrite_records(records)
        raise ValueError("confidential")

    with pytest.raises(MigrationError, match=f"to {FUTURE_VERSION} failed with ValueError") as error:
        migrate_to_future(version_1_location, fail_after_writing)
    assert "confidential" not in str(error.value)
    assert read_contents(version_1_location) == original
    assert_schema_1_can_open(version_1_location)


def test_a_kill_at_any_write_leaves_all_records_old_or_all_new(any_location, tmp_path, request):
    outcomes = set()
    for kill_at in count(1):
        store_url = any_location.store_url and request.getfixturevalue("create_mongodb_url")()
        location = replace(any_location, data_dir=tmp_path / str(kill_at), store_url=store_url)
        install_version_1_store(location)
        original = read_contents(location)
        expected = predict_future_contents(original)
        with start_future_release(location, kill_at) as process:
            process.communicate("start\n", timeout=120)
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL
        contents = read_future_contents(location)
        assert contents in (original, expected)
        outcomes.add("old" if contents == original else "new")
        migrate_to_future(location)
        assert read_future_contents(location) == expected
    assert outcomes == {"old", "new"}


def test_of_several_processes_that_start_at_once_exactly_one_migrates(version_1_location):
    with ExitStack() as stack:
        processes = [stack.enter_context(start_future_release(version_1_location)) for _ in range(4)]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * 4
        for process in processes:
            print("start", file=process.stdin, flush=True)
        outputs = sorted(process.communicate(timeout=120)[0] for process in processes)
    assert outputs == ["1\n", "None\n", "None\n", "None\n"]
    contents = read_future_contents(version_1_location)
    names = [
        content["details"]["name"] for key, (_, content) in contents.items() if key.startswith("patient/")
    ]
    assert {name.count("(migrated)") for name in names} == {1}


def test_a_migration_that_another_overtakes_applies_nothing(version_1_location):
    expected = predict_future_contents(read_contents(version_1_location))

    def rewrite_after_another_migration(records):
        assert migrate_to_future(version_1_location) == 1
        rewrite_records(records)

    assert migrate_to_future(version_1_location, rewrite_after_another_migration) is None
    assert read_future_contents(version_1_location) == expected


def test_a_running_server_loses_no_write_and_then_stops_writing(any_server):
    nurse = any_server.create_user("staff")
    responses = []

    def rewrite_while_a_patient_registers(records):
        body = {"name": f"Simulated {len(responses)}", "birth_date": "1990-01-01", "not_a_duplicate": True}
        responses.append(nurse.post("/patients", json=body))
        rewrite_records(records)

    assert migrate_to_future(any_server.location, rewrite_while_a_patient_registers) == SCHEMA_VERSION
    assert [response.status_code for response in responses] == [201, 503]
    contents = read_future_contents(any_server.location)
    _, patient = contents[f"patient/{responses[0].json()['id']}"]
    assert patient["details"]["name"] == "Simulated 0 (migrated)"

    assert_error(nurse.post("/assessments", json={"answers": ANSWERS, "patient_id": patient["id"]}), 503)
    assert_error(nurse.get(f"{any_server.url}/healthz"), 503)
    assert assert_success(nurse.post("/risk", json={"answers": ANSWERS}))["risk"]
    assert read_future_contents(any_server.location) == contents


def test_the_writes_of_a_running_schema_1_program_fail_on_sqlite(location):
    install_version_1_store(location)
    statements = ("UPDATE head SET version = version + 1", "DELETE FROM records WHERE expires < 0")
    with closing(sqlite3.connect(location.data_dir / "clinic.sqlite3", autocommit=True)) as connection:
        for statement in statements:
            connection.execute(statement)
        with Clinic(location):
            pass
        for statement in statements:
            with pytest.raises(sqlite3.OperationalError, match="no such column"):
                connection.execute(statement)


def test_the_commit_of_a_running_schema_1_program_fails_on_mongodb(location, create_mongodb_url):
    from pymongo import MongoClient

    location = replace(location, store_url=create_mongodb_url())
    install_version_1_store(location)
    with MongoClient(location.store_url) as client:
        heads = client.get_default_database().head
        commit_filter = {"_id": "head", "version": {"$exists": True}}
        assert heads.find_one(commit_filter)
        with Clinic(location):
            pass
        assert not heads.find_one(commit_filter)


def test_an_unfinished_schema_1_commit_is_migrated_too(location, create_mongodb_url):
    from pymongo import MongoClient

    location = replace(location, store_url=create_mongodb_url())
    install_version_1_store(location)
    expected = predict_future_contents(read_contents(location))
    with MongoClient(location.store_url) as client:
        database = client.get_default_database()
        document = database.records.find_one_and_delete({"kind": "patient"}, {"version": False})
        database.head.update_one({}, {"$inc": {"version": 1}, "$set": {"pending": {"writes": [document]}}})
    migrate_to_future(location)
    assert read_future_contents(location) == expected


def test_records_that_no_step_rewrites_keep_their_ciphertext(version_1_location):
    def read_audit_records():
        with closing(version_1_location.open_store(schema_version=FUTURE_VERSION)) as store:
            return {record for record in list(store.read_snapshot()) if record.kind == "audit"}

    original = read_audit_records()
    migrate_to_future(version_1_location)
    assert original
    assert read_audit_records() == original
