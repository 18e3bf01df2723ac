import subprocess
from dataclasses import replace

import pytest
from clinic.harness import ANSWERS, PASSWORD, assert_error, assert_success

from cervirisk import InputError
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.keys import DecryptionError


def test_ciphertext_cannot_be_altered_or_moved_to_another_record(server):
    nurse = server.create_user("staff")
    vault = server.clinic.vault
    first, second = vault.store.get_records("patient", [nurse.create_assessment(), nurse.create_assessment()])
    vault.store.commit([first._replace(body=second.body), second._replace(body=second.body[:-1])])
    for record in (first, second):
        with pytest.raises(DecryptionError):
            vault.get(Patient, record.id)
        assert_error(nurse.get(f"/patients/{record.id}"), 503)


def test_erasure_leaves_no_ciphertext_in_the_sqlite_files(server):
    woman = server.create_user("woman")
    assert_success(woman.post("/assessments", json={"answers": ANSWERS}))
    (record,) = server.clinic.vault.store.get_records("diary", [woman.id])

    def is_on_disk():
        # Another process reads the files: closing one here would release this process's locks on it.
        paths = list(server.location.data_dir.glob("clinic.sqlite3*"))
        return record.body[:40] in subprocess.run(["cat", *paths], capture_output=True).stdout

    assert is_on_disk()
    assert_success(woman.post("/account/erase", json={"password": PASSWORD}))
    assert not is_on_disk()


def test_a_key_without_its_database_does_not_start_an_empty_clinic(any_location, tmp_path):
    with Clinic(replace(any_location, store_url=f"sqlite:///{tmp_path}/lost.sqlite3")):
        pass
    with pytest.raises(InputError, match="clinic restore"):
        Clinic(any_location)
    any_location.open_store().close()  # the database now exists, but is empty
    with pytest.raises(InputError, match="clinic restore"):
        Clinic(any_location)
