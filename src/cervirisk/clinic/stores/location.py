"""The location of a clinic's records and key, and the selection of a store by its URL."""

from dataclasses import dataclass
from pathlib import Path

from cervirisk.clinic.stores.contract import Store
from cervirisk.clinic.stores.key_directory import KeyLocator
from cervirisk.clinic.stores.migrations import SCHEMA_VERSION
from cervirisk.clinic.stores.sqlite.store import SQLiteStore
from cervirisk.errors import InputError, require_extra

_SQLITE_PREFIX = "sqlite:///"
_MONGODB_PREFIXES = ("mongodb://", "mongodb+srv://")


@dataclass(frozen=True)
class ClinicLocation:
    """The values of `--data-dir`, `--store` and `--key-file`."""

    data_dir: Path
    store_url: str | None = None
    key_file: Path | None = None

    @property
    def key_locator(self) -> KeyLocator:
        return KeyLocator(self.data_dir, self.key_file)

    @property
    def key_path(self) -> Path | None:
        """The key file that the clinic last used, or None if it has had none."""
        return self.key_file or self.key_locator.get_known_path()

    def initiate_replica_set(self) -> str:
        """Make the MongoDB server at `store_url` a one-node replica set, and return the set's name."""
        if not self.store_url or not self.store_url.startswith(_MONGODB_PREFIXES):
            raise InputError("--store must be mongodb://HOST:PORT/DATABASE.")
        with require_extra("mongodb", "A MongoDB store"):
            from cervirisk.clinic.stores.mongodb.connection import initiate_replica_set
        return initiate_replica_set(self.store_url)

    def open_store(self, *, create: bool = True, schema_version: int = SCHEMA_VERSION) -> Store:
        """Open the store at `store_url`, by default the SQLite file in `data_dir`, without migrating it."""
        url = self.store_url
        if url is None:
            return SQLiteStore(self.data_dir / "clinic.sqlite3", schema_version, create=create)
        if url.startswith(_SQLITE_PREFIX):
            return SQLiteStore(Path(url.removeprefix(_SQLITE_PREFIX)), schema_version, create=create)
        if url.startswith(_MONGODB_PREFIXES):
            with require_extra("mongodb", "A MongoDB store"):
                from cervirisk.clinic.stores.mongodb.store import MongoStore
            return MongoStore(url, schema_version, create=create)
        # The message omits the URL, which may contain a password.
        raise InputError("--store must be mongodb://HOST:PORT/DATABASE or sqlite:///FILE.")
