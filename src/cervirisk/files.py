"""Atomic, durable file writes: a failure or a power cut leaves the old file or the new one, whole."""

import os
import secrets
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cervirisk.errors import InputError

_PRIVATE_MODE = 0o600


@contextmanager
def replace_atomically(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path that is synced and replaces `path` only if the block succeeds.

    If `private` is true, only the owner can read the file, from the moment that it is created.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    try:
        # Reuse the permission bits, so that a private file stays private when it is overwritten.
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
        temporary_path.touch(_PRIVATE_MODE if private else mode)
        yield temporary_path
        _sync_path(temporary_path, os.O_RDWR)
        temporary_path.replace(path)
        sync_directory(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_directory(directory: Path) -> None:
    """Make the creation or renaming of a file in `directory` durable. Windows cannot open a directory."""
    if sys.platform != "win32":
        _sync_path(directory, os.O_RDONLY)


def _sync_path(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # its fsync does not flush the drive's cache
            import fcntl

            with suppress(OSError):  # not every file system supports it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def write_file(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """Write `content` to `path` atomically. `private` is as in `replace_atomically`."""
    with replace_atomically(path, private=private) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_files(contents: Mapping[Path, bytes], *, private_paths: Collection[Path] = ()) -> None:
    """Write several files. No path is replaced until every temporary file has been written."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stack.enter_context(replace_atomically(path, private=path in private_paths)).write_bytes(content)
