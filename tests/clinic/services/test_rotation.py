"""After a rotation, the old key opens earlier backups and nothing else."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from clinic.harness import PASSWORD, assert_success, build_location_options
from clinic.sealing import seal_entry
from clinic.stores.samples import read_contents

from cervirisk import InputError
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.offline import SealedEntry, decrypt_entry
from cervirisk.clinic.services import rotation
from cervirisk.clinic.services.accounts.users import add_user, find_user
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.importing.importer import import_register
from cervirisk.clinic.services.rotation import rotate_key
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.clinic.stores.backup import read_backup, write_backup
from cervirisk.clinic.stores.contract import ANY_VERSION, EncryptedRecord
from cervirisk.clinic.stores.keys import DecryptionError, Keyring, get_key_id
from cervirisk.clinic.stores.records import LockRecord


def rotate_in_another_clinic(location):
    with Clinic(location) as clinic:
        rotate_key(clinic.vault)
        return clinic.vault.keyring.current_key_id


def get_key_ids(store):
    return {get_key_id(record.body) for record in store.read_snapshot()}


def test_a_running_server_keeps_its_sessions_codes_and_sealed_entries(any_server):
    vault = any_server.clinic.vault
    nurse = any_server.create_user("staff")
    patient_id = nurse.create_assessment()
    old_secrets = vault.secrets
    old_login_ids = {record.id for record in vault.store.read_snapshot("login")}
    delivered_entry, waiting_entry = (
        seal_entry(nurse, {"name": name}) for name in ("Ada Early", "Zoe Waiting")
    )
    assert_success(nurse.post("/outbox", json=delivered_entry))

    rotate_in_another_clinic(any_server.location)
    new_key_id = rotate_in_another_clinic(any_server.location)

    any_server.create_client().sign_in(nurse.name, code=nurse.recovery_codes[0])
    nurse.record_result(patient_id, "hpv", "negative")
    new_entry = seal_entry(nurse, {"name": "Mia Later"})
    for entry in (delivered_entry, waiting_entry, new_entry):
        assert assert_success(nurse.post("/outbox", json=entry))["status"] == "saved"
    assert assert_success(nurse.get("/dashboard"))["patients"] == 4
    with pytest.raises(ApiError, match="sealed for another clinic"):
        decrypt_entry(SealedEntry(**new_entry), [old_secrets.outbox])
    assert vault.secrets.blinding != old_secrets.blinding
    (login,) = vault.store.read_snapshot("login")
    assert login.id not in old_login_ids
    assert get_key_ids(vault.store) == {new_key_id}


def test_the_old_key_opens_only_earlier_backups_and_forges_nothing(any_location, tmp_path, run_cli):
    with Clinic(any_location) as clinic:
        vault = clinic.vault
        add_user(vault, OPERATOR, "matron", PASSWORD, "admin")
        old_secrets = vault.secrets
        old_keyring = Keyring(shutil.copy(vault.keyring.path, tmp_path / "old.key"))
        write_backup(vault, tmp_path / "earlier")
        assert (
            "Encrypting [##########]"
            in run_cli("clinic", "rotate-key", *build_location_options(any_location)).stderr
        )
        vault.refresh()
        write_backup(vault, tmp_path / "later")
        forged_body = old_keyring.encrypt(b'{"id": "forged"}', "lock/forged")
        vault.store.commit([EncryptedRecord("lock", "forged", forged_body)])
        with pytest.raises(DecryptionError, match="retired"):
            vault.get(LockRecord, "forged")
    assert len(read_backup(tmp_path / "earlier", lambda _: old_keyring).records)
    with pytest.raises(DecryptionError):
        read_backup(tmp_path / "later", lambda _: old_keyring)
    with pytest.raises(DecryptionError):
        Clinic(replace(any_location, key_file=old_keyring.path))

    restored_location = replace(any_location, data_dir=tmp_path / "restored", store_url=None)
    run_cli("clinic", "restore", tmp_path / "earlier", *build_location_options(restored_location))
    with Clinic(restored_location) as restored:
        assert get_key_ids(restored.vault.store) == {vault.keyring.current_key_id}
        assert restored.vault.secrets.retired_outboxes == [old_secrets.outbox]
        assert find_user(restored.vault, "matron").role == "admin"


def test_no_ciphertext_under_the_old_key_remains_in_the_sqlite_files(location):
    with Clinic(location) as clinic, closing(location.open_store()) as idle_store:
        keyring = clinic.vault.keyring
        old_prefixes = set()
        for round_index in range(3):  # records of varying size, rewritten so that pages split and are freed
            writes = [
                EncryptedRecord(
                    "note",
                    str(index),
                    keyring.encrypt(bytes(index * 37 % 5000 // (round_index + 1)), f"note/{index}"),
                    ANY_VERSION,
                )
                for index in range(1500)
            ]
            idle_store.commit(writes)
            old_prefixes |= {write.body[:16] for write in writes}
        key_id_pattern = re.escape(bytes.fromhex(keyring.current_key_id)) + b"(?s:.{12})"

        def count_old_ciphertexts():
            # Another process reads the files: closing one here would release this process's locks on it.
            content = subprocess.run(["cat", *location.data_dir.iterdir()], capture_output=True).stdout
            return len(old_prefixes.intersection(re.findall(key_id_pattern, content)))

        assert count_old_ciphertexts() > 1500
        rotate_key(clinic.vault)
        assert count_old_ciphertexts() == 0


def test_a_transaction_that_a_rotation_overtakes_is_run_again_under_the_new_key(any_location):
    new_key_ids = []

    def write_and_rotate(transaction):
        transaction.put(LockRecord(id="slow"))
        if not new_key_ids:
            new_key_ids.append(rotate_in_another_clinic(any_location))

    with Clinic(any_location) as clinic:
        clinic.vault.run_transaction(OPERATOR, write_and_rotate)
        assert get_key_ids(clinic.vault.store) == set(new_key_ids)
        assert clinic.vault.get(LockRecord, "slow")


def test_an_account_that_is_added_during_a_rotation_can_be_found(location, monkeypatch):
    with Clinic(location) as clinic, Clinic(location) as other_clinic:
        iterate_records = clinic.vault.iterate_records

        def iterate_and_add_user(record_type):
            yield from iterate_records(record_type)
            if not find_user(other_clinic.vault, "latecomer"):
                add_user(other_clinic.vault, OPERATOR, "latecomer", PASSWORD, "staff")

        monkeypatch.setattr(clinic.vault, "iterate_records", iterate_and_add_user)
        rotate_key(clinic.vault)
        assert find_user(clinic.vault, "latecomer")


def test_an_interrupted_rotation_loses_nothing_and_the_next_one_completes_it(location, monkeypatch):
    def interrupt(vault, records):
        raise KeyboardInterrupt

    with Clinic(location) as clinic:
        add_user(clinic.vault, OPERATOR, "matron", PASSWORD, "admin")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(rotation, "_reencrypt_records", interrupt)
            rotate_key(clinic.vault)
    with Clinic(location) as clinic:
        assert find_user(clinic.vault, "matron")
        rotate_key(clinic.vault)
        assert get_key_ids(clinic.vault.store) == {clinic.vault.keyring.current_key_id}


def test_a_register_adds_nothing_after_a_rotation(location, tmp_path):
    path = tmp_path / "register.csv"
    path.write_text("Name,Age,Date,Smokes,HPV\nAna Sol,31,2024-03-01,yes,negative\n")
    with Clinic(location) as clinic:
        assert import_register(clinic, OPERATOR, path, save=True).assessments == 1
        rotate_key(clinic.vault)
        report = import_register(clinic, OPERATOR, path, save=True)
    assert (report.new_patients, report.assessments, report.results) == (0, 0, 0)


def test_concurrent_rotations_keep_every_key(location):
    Clinic(location).vault.store.close()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(rotate_in_another_clinic, [location] * 3))
    assert len(json.loads(location.key_path.read_text())["keys"]) == 4
    assert read_contents(location)


def test_a_copy_of_the_key_from_before_a_rotation_is_named_as_such(location, key_directory):
    Clinic(location).vault.store.close()
    old_content = location.key_path.read_bytes()
    rotate_in_another_clinic(location)
    location.key_path.write_bytes(old_content)
    with pytest.raises(InputError, match="a copy from before a rotation"):
        Clinic(location)
