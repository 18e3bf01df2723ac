"""Where the key is kept, how it moves there, and how it is copied."""

import errno
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from clinic.stores.samples import VERSION_1_DIRECTORY, install_version_1_store, read_contents

from cervirisk import InputError
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.key_copy import copy_key, get_uncopied_key_id
from cervirisk.clinic.services.rotation import rotate_key
from cervirisk.clinic.stores import key_directory as key_directory_module
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.clinic.stores.key_directory import get_key_directory
from cervirisk.clinic.stores.keys import KeyFile
from cervirisk.clinic.stores.location import ClinicLocation

pytestmark = pytest.mark.usefixtures("key_directory")
VERSION_1_KEY = KeyFile.read(VERSION_1_DIRECTORY / "clinic.key")


def open_and_get_key_path(location):
    with Clinic(location) as clinic:
        return clinic.vault.keyring.path


def test_the_default_is_in_the_configuration_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("CERVIRISK_KEY_DIR")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert get_key_directory() == tmp_path / "cervirisk" / "keys"


def test_each_clinic_has_its_own_private_key_which_follows_a_moved_directory(tmp_path, key_directory):
    key_paths = [open_and_get_key_path(ClinicLocation(tmp_path / name)) for name in ("first", "second")]
    assert sorted(key_directory.glob("*.key")) == sorted(set(key_paths)) == sorted(key_paths)
    assert [path.stat().st_mode & 0o777 for path in (key_directory, key_paths[0])] == [0o700, 0o600]
    assert not list((tmp_path / "first").glob("*.key"))
    (tmp_path / "first").rename(tmp_path / "moved")
    assert open_and_get_key_path(ClinicLocation(tmp_path / "moved")) == key_paths[0]


def test_a_missing_key_is_reported_with_the_paths_tried_and_any_copy_replaces_it(
    location, key_directory, tmp_path
):
    key_path = open_and_get_key_path(location)
    key_path.rename(tmp_path / "copy")
    with pytest.raises(InputError) as error:
        Clinic(location)
    for path in (key_directory / "*.key", location.data_dir / "clinic.key", key_path):
        assert str(path) in str(error.value)
    (key_directory / "damaged.key").write_text("{")
    (tmp_path / "copy").rename(key_directory / "from the safe.key")
    assert open_and_get_key_path(location) == key_directory / "from the safe.key"
    with pytest.raises(InputError, match=r"absent.key is missing.*from the safe.key: omit --key-file"):
        Clinic(replace(location, key_file=tmp_path / "absent.key"))


def test_a_key_beside_the_database_is_moved_once(any_location, key_directory):
    install_version_1_store(any_location)
    with Clinic(any_location) as clinic:
        (key_path,) = key_directory.glob("*.key")
        assert (
            f"Moved the key from {any_location.data_dir / 'clinic.key'} to {key_path}." in clinic.notices[1]
        )
        assert clinic.vault.keyring.path == key_path
    assert KeyFile.read(key_path) == VERSION_1_KEY
    assert not (any_location.data_dir / "clinic.key").exists()
    with Clinic(any_location) as clinic:
        assert clinic.notices == []


@pytest.mark.parametrize(
    "obstacle", ["unwritable directory", "failed note", "another owner", "link", "option"]
)
def test_a_key_that_cannot_or_must_not_move_stays_usable(
    location, key_directory, tmp_path, monkeypatch, obstacle
):
    install_version_1_store(location)
    old_path = location.data_dir / "clinic.key"

    def fail_to_write(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    match obstacle:
        case "unwritable directory":
            key_directory.write_text("a file")
        case "failed note":
            monkeypatch.setattr(key_directory_module, "write_file", fail_to_write)
        case "another owner":
            monkeypatch.setattr(os, "geteuid", lambda: old_path.stat().st_uid + 1)
        case "link":
            old_path.symlink_to(old_path.rename(tmp_path / "elsewhere.key"))
        case "option":
            location = replace(location, key_file=old_path)
    with Clinic(location) as clinic:
        is_reported = "still beside the database" in clinic.notices[-1]
    assert is_reported == (obstacle in ("unwritable directory", "failed note"))
    assert KeyFile.read(old_path) == VERSION_1_KEY
    assert read_contents(location)


def test_moving_an_older_copy_keeps_the_newer_keys(location, tmp_path):
    second_location = ClinicLocation(tmp_path / "second")
    install_version_1_store(location)
    install_version_1_store(second_location)
    with Clinic(location) as clinic:
        rotate_key(clinic.vault)
    assert open_and_get_key_path(second_location) == clinic.vault.keyring.path
    assert KeyFile.read(clinic.vault.keyring.path) == clinic.vault.keyring.key_file
    assert read_contents(location) and read_contents(second_location)


def test_a_key_is_created_rotated_and_copied_without_links_or_permissions(location, tmp_path, monkeypatch):
    def refuse_like_fat(*arguments, **options):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    for name in ("link", "symlink", "chmod", "fchmod"):
        monkeypatch.setattr(os, name, refuse_like_fat)
    with Clinic(replace(location, key_file=tmp_path / "stick" / "clinic.key")) as clinic:
        rotate_key(clinic.vault)
        copy_key(clinic.vault, OPERATOR, tmp_path / "stick" / "copy.key")
    assert read_contents(replace(location, key_file=tmp_path / "stick" / "copy.key"))


def test_a_copy_ends_the_reminder_until_the_next_rotation_and_replaces_only_a_copy(location, tmp_path):
    other_key_path = shutil.copy(VERSION_1_DIRECTORY / "clinic.key", tmp_path / "other.key")
    with Clinic(location) as clinic:
        vault = clinic.vault
        for path, message in (
            (other_key_path, "not a copy of this clinic's key"),
            (vault.keyring.path, "the key file itself"),
            (tmp_path, "is a directory"),
            (tmp_path / "unmounted" / "copy.key", "does not exist"),
        ):
            with pytest.raises(InputError, match=message):
                copy_key(vault, OPERATOR, path)
        for _ in range(2):
            assert get_uncopied_key_id(vault) == vault.keyring.current_key_id
            copy_key(vault, OPERATOR, tmp_path / "copy.key")
            assert get_uncopied_key_id(vault) is None
            assert KeyFile.read(tmp_path / "copy.key") == KeyFile.read(vault.keyring.path)
            rotate_key(vault)


def test_no_key_goes_into_a_container_that_its_database_outlives(location, tmp_path, monkeypatch):
    monkeypatch.delenv("CERVIRISK_KEY_DIR")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    new_location = ClinicLocation(tmp_path / "new")
    filesystem_types = {"/": "overlay", str(location.data_dir): "ext4", str(new_location.data_dir): "ext4"}
    mounts = [SimpleNamespace(mountpoint=path, fstype=name) for path, name in filesystem_types.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    install_version_1_store(location)
    assert open_and_get_key_path(location) == location.data_dir / "clinic.key"
    with pytest.raises(OSError, match="set CERVIRISK_KEY_DIR"):
        Clinic(new_location)
    assert not (tmp_path / "config").exists()
    assert open_and_get_key_path(ClinicLocation(tmp_path / "in-container")).parent == get_key_directory()
    monkeypatch.setenv("CERVIRISK_KEY_DIR", str(tmp_path / "volume"))
    assert open_and_get_key_path(new_location).parent == tmp_path / "volume"
