"""The files that table readers accept: on disk, or in memory."""

from dataclasses import dataclass, field
from pathlib import Path, PurePath


@dataclass(frozen=True)
class MemoryFile:
    """A file that is never written to disk, such as an upload. Its interface is a subset of `Path`."""

    name: str
    content: bytes = field(repr=False)

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix

    def read_bytes(self) -> bytes:
        return self.content


type TableFile = Path | MemoryFile


def get_file_size(file: TableFile) -> int:
    """Return the size of `file` in bytes, without reading it."""
    return file.stat().st_size if isinstance(file, Path) else len(file.content)
