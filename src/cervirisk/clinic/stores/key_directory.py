"""Finding, creating and moving a clinic's key file, which by default is in the user's configuration directory.

A ciphertext starts with its key's id, so the file is found by content: under any name, and for a store that was
moved or restored. The data directory holds only a note of the file's path, which marks it as having a clinic.
"""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from platformdirs import user_config_path

from cervirisk.clinic.stores.keys import KeyFile, Keyring, get_key_id, lock_key_file
from cervirisk.errors import InputError
from cervirisk.files import write_file


class OrphanedKeyError(InputError):
    """A clinic had a key, but its store is missing or empty."""

    def __init__(self, key_path: Path) -> None:
        super().__init__(
            f"The key {key_path} belongs to a clinic whose database is missing or empty. "
            "Check --data-dir and --store, or run `cervirisk clinic restore BACKUP`. "
            "To start a new clinic, choose a --data-dir or --key-file that has no key yet."
        )


def get_key_directory() -> Path:
    """Return the directory of this user's key files. On macOS and Windows it is beside the data directory."""
    return Path(os.environ.get("CERVIRISK_KEY_DIR") or user_config_path("cervirisk") / "keys")


class KeyLocator:
    """The key file of the clinic in `data_dir`. `explicit_path` is the value of `--key-file`."""

    def __init__(self, data_dir: Path, explicit_path: Path | None) -> None:
        self._data_dir = data_dir
        self._explicit_path = explicit_path
        self._data_directory_path = data_dir / "clinic.key"  # where 0.1.0 kept it
        self._note_path = data_dir / "key-location.txt"

    def _read_noted_path(self) -> Path | None:
        return Path(self._note_path.read_text("utf-8").strip()) if self._note_path.is_file() else None

    def get_known_path(self) -> Path | None:
        """Return the path of the key of a clinic that has existed at this location, or None."""
        if self._explicit_path:
            return self._explicit_path if self._explicit_path.exists() else None
        return self._data_directory_path if self._data_directory_path.exists() else self._read_noted_path()

    def create_keyring(self, store_description: str) -> Keyring:
        """Create the key of a new clinic. Raise `OrphanedKeyError` if this location has had one."""
        if known_path := self.get_known_path():
            raise OrphanedKeyError(known_path)
        if self._explicit_path:
            return Keyring.create(self._explicit_path, store_description)
        self._require_persistent_key_directory()
        return Keyring(_add_to_key_directory(KeyFile()), store_description)

    def find_keyring(self, ciphertext: bytes, store_description: str | None = None) -> Keyring:
        """Return the keys for `ciphertext`. Raise `InputError` with the paths that were tried if there are none."""
        key_id = get_key_id(ciphertext)
        if self._explicit_path:
            if self._explicit_path.is_file():
                return Keyring(self._explicit_path, store_description)
            match = _search_key_directory(key_id)
            advice = (
                f"The key is in {match}: omit --key-file." if match else "Put it back, or correct --key-file."
            )
            raise InputError(
                f"The key file {self._explicit_path} is missing, and the records cannot be read without it. {advice}"
            )
        with suppress(OSError, InputError):  # it is reported below, unless the key directory has the key
            if key_id in (keyring := Keyring(self._data_directory_path, store_description)).key_file.ciphers:
                return keyring
        if match := _search_key_directory(key_id):
            return Keyring(match, store_description)
        known_path = self.get_known_path()
        history = f" It was last at {known_path}." if known_path else ""
        if (
            known_path
            and known_path.parent in (self._note_path.parent, get_key_directory())
            and known_path.is_file()
        ):
            KeyFile.read(known_path)  # reports a damaged or newer file
            history = f" {known_path} is the wrong key, or a copy from before a rotation."
        raise InputError(
            f"The key {key_id} is missing, and the records cannot be read without it. It was looked for in "
            f"{get_key_directory() / '*.key'} and {self._data_directory_path}.{history} "
            f"Put your copy in {get_key_directory()}, or name it with --key-file."
        )

    def settle_key(self, keyring: Keyring) -> str | None:
        """Move a key out of the data directory, and note its path there. Return a notice for the operator, or None.

        Call this only after `keyring` has decrypted the store. The old file is deleted last, so an interruption
        leaves the key in one place or in both.
        """
        if self._explicit_path:
            return None
        old_path = self._data_directory_path
        if keyring.path != old_path:
            with suppress(OSError):  # a read-only data directory must not stop a backup
                self._write_note(keyring.path)
            return None
        try:
            # A link already leads elsewhere. Under sudo, a move would take the key from the account that serves.
            if old_path.is_symlink() or (os.name == "posix" and old_path.stat().st_uid != os.geteuid()):
                return None
            self._require_persistent_key_directory()
            new_path = _add_to_key_directory(keyring.key_file)
            self._write_note(new_path)
            old_path.unlink(missing_ok=True)
        except OSError as error:
            if not old_path.exists() and (match := _search_key_directory(keyring.current_key_id)):
                keyring.path = match  # another process moved it first
                return None
            return f"The key {old_path} is still beside the database, because it cannot be moved: {error}."
        keyring.path = new_path
        return (
            f"Moved the key from {old_path} to {new_path}. A copy of the data directory no longer includes it: "
            "keep a copy of the key on another device."
        )

    def _require_persistent_key_directory(self) -> None:
        """Raise OSError if the default key directory would be deleted with a container that `data_dir` outlives."""
        if (
            not os.environ.get("CERVIRISK_KEY_DIR")
            and _is_in_container_layer(get_key_directory())
            and not _is_in_container_layer(self._data_dir)
        ):
            raise OSError(
                f"{get_key_directory()} would be deleted with this container, and the key with it: "
                "set CERVIRISK_KEY_DIR to a directory on a volume"
            )

    def _write_note(self, key_path: Path) -> None:
        if self._read_noted_path() != key_path:
            self._note_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_file(self._note_path, f"{key_path}\n")


def _is_in_container_layer(path: Path) -> bool:
    """Return whether the innermost mount that holds `path` is an overlay, as a container's root is."""
    mounts = [
        mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)
    ]
    return bool(mounts) and max(mounts, key=lambda mount: len(mount.mountpoint)).fstype == "overlay"


def _search_key_directory(key_id: str) -> Path | None:
    """Return the file that has the key `key_id`. Of several, return the one that has the most keys."""
    key_counts = {}
    for path in sorted(get_key_directory().glob("*.key")):
        with suppress(OSError, InputError):  # another clinic's damaged file must not stop this one
            if key_id in (ciphers := KeyFile.read(path).ciphers):
                key_counts[path] = len(ciphers)
    return max(key_counts, key=key_counts.__getitem__, default=None)


def _add_to_key_directory(key_file: KeyFile) -> Path:
    """Write `key_file` under the id of its first key ever, keep any key already there, and verify the result."""
    directory = get_key_directory()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = directory / f"clinic-{list(key_file.ciphers)[-1]}.key"
    with lock_key_file(path):
        if path.exists():
            existing = KeyFile.read(path)
            is_newer = set(key_file.keys) <= set(existing.keys)
            key_file = existing.merge(key_file) if is_newer else key_file.merge(existing)
        key_file.write(path)
        if KeyFile.read(path) != key_file:
            raise OSError(f"{path} differs from what was written")
    return path
