"""Checkpoints of completed tasks, from which an interrupted run resumes."""

import hashlib
import shutil
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cervirisk._version import __version__
from cervirisk.cohort.observations import Observations
from cervirisk.execution.tasks import TaskKey
from cervirisk.files import write_file

_DIGEST_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class CheckpointStore:
    """One file per task in `directory`. A run with another `fingerprint` uses other files."""

    directory: Path
    fingerprint: str

    def load_payload(self, key: TaskKey[Any]) -> bytes | None:
        """Return the serialized result of a task, or None if its checkpoint is missing or damaged."""
        path = self._get_path(key)
        content = path.read_bytes() if path.exists() else b""
        payload, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
        return payload if digest == _compute_digest(path, payload) else None

    def save_payload(self, key: TaskKey[Any], payload: bytes) -> None:
        """Write the serialized result of a task atomically. It is private, because it holds patients' risks."""
        path = self._get_path(key)
        write_file(path, payload + _compute_digest(path, payload), private=True)

    def _get_path(self, key: TaskKey[Any]) -> Path:
        return self.directory / f"{compute_fingerprint(self.fingerprint, key)}.npz"


def _compute_digest(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def delete_checkpoints(directory: Path) -> None:
    """Delete the checkpoint `directory` if it exists."""
    if directory.exists():
        shutil.rmtree(directory)


def compute_fingerprint(*parts: Any) -> str:
    """Hash the package version and `parts`: frames, arrays and observations by content, the rest by `repr`."""
    digest = hashlib.sha256(__version__.encode())
    for part in parts:
        if isinstance(part, pl.DataFrame):
            digest.update(repr(part.schema).encode() + part.hash_rows().to_numpy().tobytes())
        elif isinstance(part, np.ndarray):
            digest.update(part.tobytes())
        elif isinstance(part, Observations):
            values = (getattr(part, field.name) for field in fields(part) if field.repr)
            digest.update(compute_fingerprint(*values).encode())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:32]
