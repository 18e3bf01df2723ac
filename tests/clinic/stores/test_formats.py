"""What each version stored must always open. The samples hold simulated people, and must never be regenerated."""

import json
from base64 import b64decode
from contextlib import closing
from functools import reduce
from operator import getitem

import pytest
from clinic.harness import ClinicServer, assert_error, assert_success
from clinic.stores.samples import (
    VERSION_1_DIRECTORY,
    VERSION_2_DIRECTORY,
    install_key,
    install_store,
    install_version_1_store,
    predict_schema_2_contents,
    read_contents,
)

from cervirisk import InputError
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.backup import read_backup, restore_backup
from cervirisk.clinic.stores.keys import DecryptionError, Keyring
from cervirisk.clinic.stores.migrations import RecordSet
from cervirisk.clinic.stores.vault import UnknownFieldError

EXPECTED_KINDS = {
    "schema",
    "secrets",
    "settings",
    "user",
    "login",
    "diary",
    "patient",
    "summary",
    "audit",
    "receipt",
    "held",
}


def get_record_types():
    return {record_type.KIND: record_type for record_type in StoredRecord.__subclasses__()}


def assert_contains(actual, expected):
    """Assert that the JSON values are equal, except that an object in `actual` may have more fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(actual[name], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def read_version_1_backup():
    """Return the sample backup as `read_contents` does, without the code that restores it."""
    keyring = Keyring(VERSION_1_DIRECTORY / "clinic.key")
    contents = {}
    for line in (VERSION_1_DIRECTORY / "clinic.backup").read_text().splitlines()[1:-1]:
        kind, record_id, tag, body = json.loads(line)
        key = f"{kind}/{record_id}"
        contents[key] = (tag, json.loads(keyring.decrypt(b64decode(body), key)))
    return contents


def add_unknown_field(vault, kind, path):
    """Add `future_field` to the object at `path` in one record of `kind`, and return that record's id."""
    records = RecordSet(list(vault.store.read_snapshot()), vault.keyring)
    content = next(records.read(kind))
    reduce(getitem, path, content)["future_field"] = "confidential"
    records.update(kind, content)
    vault.store.commit(records.iterate_writes(kind))
    return content["id"]


@pytest.mark.parametrize("source", ["store", "backup"])
def test_version_1_opens_without_loss(any_location, source):
    if source == "store":
        install_version_1_store(any_location)
        original = read_contents(any_location)
    else:
        original = read_version_1_backup()
        install_key(any_location, VERSION_1_DIRECTORY)
        backup = read_backup(VERSION_1_DIRECTORY / "clinic.backup", any_location.key_locator.find_keyring)
        with closing(any_location.open_store()) as store:
            restore_backup(backup, store)

    expected = predict_schema_2_contents(original)
    expected["settings/settings"][1].pop("summarised_under")  # starting a server rebuilds the summaries
    with closing(ClinicServer(any_location)) as server:
        vault = server.clinic.vault
        records = list(vault.store.read_snapshot())
        assert {record.kind for record in records} == EXPECTED_KINDS
        actual = {}
        for record in records:
            (value,) = vault.decrypt_records(get_record_types()[record.kind], [record])
            actual[record.storage_key] = (record.tag, value.model_dump(mode="json"))
        for key, (tag, content) in expected.items():
            assert actual[key][0] == tag
            if not key.startswith("summary/"):
                assert_contains(actual[key][1], content)
        results = [entry for patient in vault.iterate_records(Patient) for entry in patient.results]
        assert {(bool(entry.get_details()), entry.remark) for entry in results} == {(False, "")}

        (assessment,) = server.create_client().sign_in("daisy").fetch_all_items("/assessments")
        assert (assessment["answers"]["age"], assessment["next_step"]["code"]) == (34, "screen_now")
        nurse = server.create_user("staff")
        entry = json.loads((VERSION_1_DIRECTORY / "sealed-entry.json").read_text())
        for _ in range(2):
            assert assert_success(nurse.post("/outbox", json=entry))["status"] == "saved"
        assert_error(nurse.post("/outbox", json=entry | {"format": 3}), 422)
        assert_error(nurse.post("/outbox", json=entry | {"content": entry["content"][4:]}), 422)
        (row,) = assert_success(nurse.post("/patients/search", json={"text": "nunez"}))["items"]
        chart = assert_success(nurse.get(f"/patients/{row['id']}"))
        assert [(result["kind"], result["date"]) for result in chart["results"]] == [
            ("hpv", "2026-01-10"),
            ("treatment", "2024-07-02"),
            ("hpv", "2024-05-20"),
        ]
        assert (row["due"], chart["corrections"][0]["now"]) == ("2031-01-10", {"phone": "555 0100"})
        assert len(nurse.fetch_all_items("/outbox")) == 1


@pytest.mark.parametrize("source", ["store", "backup"])
def test_version_2_opens_without_loss(any_location, source):
    if source == "store":
        install_store(any_location, VERSION_2_DIRECTORY)
    else:
        install_key(any_location, VERSION_2_DIRECTORY)
        backup = read_backup(VERSION_2_DIRECTORY / "clinic.backup", any_location.key_locator.find_keyring)
        with closing(any_location.open_store()) as store:
            restore_backup(backup, store)
    original = read_contents(any_location)
    assert {"patient", "redirect", "upload", "erasure", "diary"} <= {key.split("/")[0] for key in original}

    with closing(ClinicServer(any_location)) as server:
        for key, (_, content) in original.items():
            kind, record_id = key.split("/")
            if kind != "summary":
                record = server.clinic.vault.get(get_record_types()[kind], record_id)
                assert_contains(record.model_dump(mode="json"), content)
        nurse = server.create_user("staff")
        entry = json.loads((VERSION_2_DIRECTORY / "sealed-entry.json").read_text())
        assert assert_success(nurse.post("/outbox", json=entry))["status"] == "saved"
        rows = nurse.fetch_all_items("/worklist")
        assert [(row["name"], row["reason"]) for row in rows] == [
            ("Ana Example", "suspected_cancer"),
            ("Bea Sample", "positive_biopsy"),
        ]


def test_a_version_2_key_file_opens_and_retires_keys_for_one_store(tmp_path):
    old_keyring = Keyring(VERSION_1_DIRECTORY / "clinic.key")
    ciphertext = old_keyring.encrypt(b"text", "note/a")
    (old_key,) = json.loads(old_keyring.path.read_text())["keys"]
    zero_key = "A" * 43 + "="  # its id is the start of the SHA-256 digest of 32 zero bytes
    path = tmp_path / "clinic.key"
    path.write_text(
        f'{{"format": 2, "keys": ["{zero_key}", "{old_key}"], "rotations": {{"rotated": "66687aad"}}}}'
    )
    assert Keyring(path, "another").decrypt(ciphertext, "note/a") == b"text"
    with pytest.raises(DecryptionError, match="retired"):
        Keyring(path, "rotated").decrypt(ciphertext, "note/a")


def test_a_newer_key_file_is_rejected(tmp_path):
    path = tmp_path / "clinic.key"
    path.write_text('{"format": 3}')
    with pytest.raises(InputError, match=r"format 3.*Upgrade cervirisk"):
        Keyring(path)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("user", []),
        ("settings", ["programme"]),
        ("patient", []),
        ("patient", ["details"]),
        ("patient", ["results", 0]),
        ("patient", ["assessments", 0, "verdict", "step"]),
        ("diary", ["assessments", 0, "verdict", "estimate"]),
    ],
)
def test_an_unknown_field_is_reported_at_any_depth_without_its_value(location, kind, path):
    install_version_1_store(location)
    with Clinic(location) as clinic:
        record_id = add_unknown_field(clinic.vault, kind, path)
        with pytest.raises(UnknownFieldError) as error:
            clinic.vault.get(get_record_types()[kind], record_id)
    assert f"{kind}/{record_id} has the field {'.'.join(map(str, [*path, 'future_field']))}," in str(
        error.value
    )
    assert "confidential" not in str(error.value)


def test_a_record_with_an_unknown_field_is_not_rewritten(server):
    nurse = server.create_user("staff")
    patient_id = nurse.create_assessment()
    add_unknown_field(server.clinic.vault, Patient.KIND, ["details"])
    expected = read_contents(server.location)
    result = {"kind": "hpv", "result": "negative", "date": "2026-01-10"}
    assert_error(nurse.post(f"/patients/{patient_id}/results", json=result), 503)
    assert read_contents(server.location) == expected
