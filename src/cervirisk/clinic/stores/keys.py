"""The key file, and AES-256-GCM under its keys."""

import hashlib
import json
import os
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from cervirisk.clinic.stores.contract import StoreUnavailableError, describe_newer_format
from cervirisk.clinic.stores.locking import FileLock
from cervirisk.errors import InputError
from cervirisk.files import write_file

KEY_FILE_FORMAT = 2
_KEY_ID_BYTES = 4
_NONCE_BYTES = 12
_HEADER_BYTES = _KEY_ID_BYTES + _NONCE_BYTES
_LOCK_TIMEOUT_SECONDS = 30


class DecryptionError(StoreUnavailableError):
    """No key in the key file decrypts a record: the key is wrong or retired, or the record was altered."""


def get_key_id(ciphertext: bytes) -> str:
    """Return the id of the key that produced `ciphertext`. It is not secret."""
    return ciphertext[:_KEY_ID_BYTES].hex()


@dataclass(frozen=True)
class KeyFile:
    """The content of a key file."""

    keys: tuple[bytes, ...] = field(default_factory=lambda: (AESGCM.generate_key(256),), repr=False)
    """Newest first. The first encrypts."""
    rotations: dict[str, str] = field(default_factory=dict)
    """For each store's description, the id of the key of its last completed rotation."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
            if content["format"] <= KEY_FILE_FORMAT:
                keys = tuple(b64decode(key, validate=True) for key in content["keys"])
                key_file = cls(keys, dict(content.get("rotations", {})))
                if not key_file.ciphers or not set(key_file.rotations.values()) <= key_file.ciphers.keys():
                    raise ValueError("a key is missing")
                return key_file
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is damaged, or is not a key file. Put back a good copy.") from error
        raise InputError(
            describe_newer_format(f"The key file {path}", "format", content["format"], KEY_FILE_FORMAT)
        )

    def write(self, path: Path) -> None:
        """Write the file atomically, privately and durably, before anything is encrypted with its keys."""
        keys = [b64encode(key).decode() for key in self.keys]
        content = {"format": KEY_FILE_FORMAT, "keys": keys, "rotations": self.rotations}
        write_file(path, json.dumps(content), private=True)

    @cached_property
    def ciphers(self) -> dict[str, AESGCM]:
        """The cipher of each key id, newest first."""
        return {get_key_id(hashlib.sha256(key).digest()): AESGCM(key) for key in self.keys}

    def merge(self, other: KeyFile) -> Self:
        """Return these keys, followed by those that only `other` has."""
        keys = tuple(dict.fromkeys(self.keys + other.keys))
        return replace(self, keys=keys, rotations=other.rotations | self.rotations)


def lock_key_file(path: Path) -> FileLock:
    return FileLock(Path(f"{path.resolve()}.lock"), _LOCK_TIMEOUT_SECONDS)


class Keyring:
    """The keys of one key file.

    With `store_description`, the keys that precede that store's last rotation decrypt nothing, so that a leaked
    key cannot forge its records. Without it, every key decrypts, as an earlier backup needs.
    """

    def __init__(self, path: Path, store_description: str | None = None) -> None:
        self.path = path
        self._store_description = store_description
        self._file_signature = _read_file_signature(path)
        self._load_keys(KeyFile.read(path))

    @classmethod
    def create(cls, path: Path, store_description: str | None = None) -> Self:
        """Create a key file at `path` unless one exists, and load it."""
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with lock_key_file(path):  # FAT has no hard links, with which a file could be created exclusively
            if not path.exists():
                KeyFile().write(path)
        return cls(path, store_description)

    def _load_keys(self, key_file: KeyFile) -> None:
        oldest_key_id = key_file.rotations.get(self._store_description or "")
        accepted_ciphers = {}
        for key_id, cipher in key_file.ciphers.items():
            accepted_ciphers[key_id] = cipher
            if key_id == oldest_key_id:
                break
        self.key_file = key_file
        self._ciphers = accepted_ciphers
        key_id, cipher = next(iter(accepted_ciphers.items()))
        # One attribute, so that a concurrent `encrypt` never pairs one key's id with another's cipher.
        self._current_key = (bytes.fromhex(key_id), cipher)

    @property
    def current_key_id(self) -> str:
        return self._current_key[0].hex()

    def refresh(self) -> None:
        """Load any key that another process has added. Keep the loaded keys if the file is unreadable."""
        with suppress(OSError, InputError):
            signature = _read_file_signature(self.path)
            if signature == self._file_signature:
                return
            key_file = KeyFile.read(self.path)
            # A file that lacks a loaded key belongs to another clinic, and must not replace the right keys.
            if set(self.key_file.keys) <= set(key_file.keys):
                self._load_keys(key_file)
                self._file_signature = signature

    def add_key(self) -> None:
        """Make a new key current, and keep every key in the file, including those of other processes."""
        self._update_file(KeyFile())

    def retire_keys_before(self, key_id: str) -> None:
        """Refuse the keys older than `key_id` for this store, in every process that shares the file."""
        self._update_file(KeyFile((), {self._store_description or "": key_id}))

    def _update_file(self, changes: KeyFile) -> None:
        with lock_key_file(self.path):
            key_file = changes.merge(KeyFile.read(self.path)).merge(self.key_file)
            key_file.write(self.path)
            self._load_keys(key_file)

    def encrypt(self, plaintext: bytes, storage_key: str) -> bytes:
        """Encrypt with `storage_key` as associated data, so that no other record accepts the ciphertext."""
        key_id, cipher = self._current_key
        nonce = os.urandom(_NONCE_BYTES)
        return key_id + nonce + cipher.encrypt(nonce, plaintext, storage_key.encode())

    def reencrypt(self, ciphertext: bytes, storage_key: str) -> bytes:
        """Verify `ciphertext`, and return its plaintext encrypted under the current key."""
        plaintext = self.decrypt(ciphertext, storage_key)
        return (
            ciphertext
            if ciphertext.startswith(self._current_key[0])
            else self.encrypt(plaintext, storage_key)
        )

    def decrypt(self, ciphertext: bytes, storage_key: str) -> bytes:
        key_id = get_key_id(ciphertext)
        nonce = ciphertext[_KEY_ID_BYTES:_HEADER_BYTES]
        if key_id not in self._ciphers:
            self.refresh()
        try:
            return self._ciphers[key_id].decrypt(nonce, ciphertext[_HEADER_BYTES:], storage_key.encode())
        except (KeyError, InvalidTag, ValueError) as error:
            if key_id in self.key_file.ciphers and key_id not in self._ciphers:
                raise DecryptionError(
                    f"The record {storage_key} is encrypted with the key {key_id}, which `rotate-key` retired. "
                    "It was forged, or an older copy of the database was put back. "
                    "Run `cervirisk clinic restore BACKUP` with a new --data-dir."
                ) from error
            raise DecryptionError(
                f"The key in {self.path} is the wrong key for these records, or they have been altered. "
                "Name the key file that they were written with in --key-file."
            ) from error


def _read_file_signature(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size  # FAT's modification times are 2 s apart
