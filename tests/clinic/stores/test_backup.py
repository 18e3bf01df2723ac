import shlex
from contextlib import closing
from dataclasses import replace

import pytest
from clinic.harness import ClinicServer, assert_error, build_location_options
from clinic.stores.samples import read_contents

from cervirisk import InputError
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.backup import read_backup, write_backup
from cervirisk.clinic.stores.keys import DecryptionError, Keyring
from cervirisk.clinic.stores.migrations import SCHEMA_VERSION


def test_a_backup_moves_a_clinic_from_sqlite_to_mongodb_and_back(
    server, create_mongodb_url, tmp_path, run_cli
):
    nurse = server.create_user("staff")
    patient_id = nurse.create_assessment("Backed Up")
    backup_path = tmp_path / "backup"
    mongodb_location = replace(server.location, store_url=create_mongodb_url())
    sqlite_location = replace(server.location, store_url=f"sqlite:///{tmp_path}/restored.sqlite3")
    for source, target in ((server.location, mongodb_location), (mongodb_location, sqlite_location)):
        expected = read_contents(source)
        run_cli("clinic", "backup", backup_path, *build_location_options(source))
        run_cli("clinic", "restore", backup_path, *build_location_options(target))
        assert read_contents(target) == expected
    repeat = run_cli("clinic", "restore", backup_path, *build_location_options(sqlite_location), exit_code=2)
    assert "already holds records" in repeat.stderr
    with closing(ClinicServer(sqlite_location)) as restored_server:
        assert_error(nurse.get(f"{restored_server.url}/api/v1/worklist"), 401)
        client = restored_server.create_client().sign_in(nurse.name, code=nurse.recovery_codes[0])
        assert [row["id"] for row in client.fetch_all_items("/worklist")] == [patient_id]


def test_a_damaged_newer_or_foreign_backup_is_rejected(server, tmp_path):
    server.create_user("staff").create_assessment()
    vault = server.clinic.vault
    path = tmp_path / "backup"
    write_backup(vault, path)
    with pytest.raises(DecryptionError, match="wrong key"):
        read_backup(path, lambda _: Keyring.create(tmp_path / "other.key"))
    lines = path.read_bytes().splitlines(keepends=True)
    assert lines[0] == b"cervirisk backup %d\n" % SCHEMA_VERSION
    relabelled_lines = [b"cervirisk backup 1\n", *lines[1:]]
    for damaged_lines in (
        lines[:-1],
        lines[:2] + lines[3:],
        [b"".join(lines)[:-30]],
        lines[:1],
        [],
        relabelled_lines,
    ):
        path.write_bytes(b"".join(damaged_lines))
        with pytest.raises(InputError, match="damaged or truncated"):
            read_backup(path, lambda _: vault.keyring)
    path.write_text(f"cervirisk backup {SCHEMA_VERSION + 1}\n")
    with pytest.raises(InputError, match=rf"format {SCHEMA_VERSION + 1}.*Upgrade cervirisk"):
        read_backup(path, lambda _: vault.keyring)
    with pytest.raises(InputError, match="is not a backup"):
        write_backup(vault, server.location.key_path)


def test_restore_prints_the_command_that_serves_the_restored_clinic(location, tmp_path, run_cli):
    with Clinic(location) as clinic:
        write_backup(clinic.vault, tmp_path / "backup")
    options = ["--data-dir", str(tmp_path / "new directory"), "--key-file", str(location.key_path)]
    output = run_cli("clinic", "restore", tmp_path / "backup", *options).stdout
    assert shlex.split(output.partition("Serve it with:")[2]) == ["cervirisk", "serve", *options]
