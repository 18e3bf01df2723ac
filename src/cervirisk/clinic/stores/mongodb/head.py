"""The document `head`, which numbers the commits of a MongoDB store.

A commit is a transaction that first increments the commit number in the document `head`, which serializes the
writers. A transaction is limited to a minute and to a share of the server's cache, so a larger commit is staged:
its transaction only names the uploaded batch in `head.pending`. The chunks are then moved to `records`, one
transaction each, by any process that needs the head. Schema 1 left its unfinished commits in the same field.
"""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pymongo import ReplaceOne
from pymongo.client_session import ClientSession
from pymongo.errors import DuplicateKeyError

from cervirisk.clinic.stores.contract import (
    ChangeCursor,
    ClinicNotFoundError,
    StoreUnavailableError,
    check_schema_on_open,
    check_schema_readable,
    check_schema_writable,
)
from cervirisk.clinic.stores.mongodb.connection import BsonDocument, Connection, translate_errors

_HEAD_FILTER: BsonDocument = {"_id": "head"}
# A schema 1 program checks the schema version only when it connects. Each of its writes needs the head's
# field `version`, so renaming that field makes them fail in a process that is still running.
_COMMIT_FIELD = "last_commit"
_SCHEMA_1_COMMIT_FIELD = "version"


@dataclass(frozen=True)
class HeadState:
    schema_version: int
    cursor: ChangeCursor
    pending: BsonDocument | None


class _HeadNotReadyError(Exception):
    """The head has pending writes, or has been rolled back. It aborts a transaction."""


class Head:
    """Starts every commit and snapshot, after it has completed any pending commit."""

    def __init__(self, connection: Connection, description: str, schema_version: int) -> None:
        self._connection = connection
        self._description = description
        database = connection.database
        self._schema_version = schema_version
        self._records = database.records
        self._staged = database.staged
        self._heads = database.head
        self._last_seen_head = ChangeCursor()
        self._pending_lock = threading.Lock()

    def initialize_database(self, *, create: bool) -> None:
        if document := self._heads.find_one(_HEAD_FILTER):
            check_schema_on_open(self._description, document["schema"], self._schema_version)
            self.synchronize_state()
            return
        if not create:
            raise ClinicNotFoundError(self._description)
        self._records.create_index(["kind", "version"])
        self._records.create_index(["kind", "tag", "_id"])
        self._records.create_index("expires", sparse=True)
        head = {"schema": self._schema_version, "store": secrets.token_hex(8), _COMMIT_FIELD: 0}
        with suppress(DuplicateKeyError):
            self._heads.insert_one(_HEAD_FILTER | head | {"pending": None})

    def _parse_head(self, document: BsonDocument | None) -> HeadState:
        if not document:
            raise StoreUnavailableError("The MongoDB database has been removed.")
        check_schema_readable(self._description, document["schema"], self._schema_version)
        commit_field = _SCHEMA_1_COMMIT_FIELD if document["schema"] == 1 else _COMMIT_FIELD
        return HeadState(
            document["schema"], ChangeCursor(document["store"], document[commit_field]), document["pending"]
        )

    def read_state(self, session: ClientSession | None = None) -> HeadState:
        return self._parse_head(self._heads.find_one(_HEAD_FILTER, session=session))

    def synchronize_state(self) -> HeadState:
        """Return the head, after applying its pending writes. Give a rolled-back store a new id."""
        while True:
            last_seen = self._last_seen_head
            head = self.read_state()
            if last_seen.is_ahead_of(head.cursor):
                update = {"$set": {"store": secrets.token_hex(8)}}
                self._heads.update_one(_HEAD_FILTER | {"store": last_seen.store_id}, update)
            elif head.pending:
                with self._pending_lock:
                    self._connection.run_transaction(self._apply_pending_chunk)
            else:
                self._remember_head(head.cursor)
                return head

    def _remember_head(self, cursor: ChangeCursor) -> None:
        if not self._last_seen_head.is_ahead_of(cursor):
            self._last_seen_head = cursor

    def _apply_pending_chunk(self, session: ClientSession) -> None:
        # Writing the head first makes a concurrent process conflict before it has downloaded the chunk.
        has_pending = _HEAD_FILTER | {"pending": {"$ne": None}}
        document = self._heads.find_one_and_update(
            has_pending, {"$inc": {"pending.applied": 1}}, session=session
        )
        if not document:
            return
        pending = document["pending"]
        chunk = None
        if "batch" in pending:
            chunk = self._staged.find_one_and_delete({"batch": pending["batch"]}, session=session)
        # Schema 1 stored the writes of a small commit in the head itself.
        documents = (chunk or pending).get("writes", [])
        self.replace_documents(documents, self._parse_head(document).cursor.version, session)
        if not chunk:
            self._heads.update_one(_HEAD_FILTER, {"$set": {"pending": None}}, session=session)

    def replace_documents(
        self, documents: Iterable[BsonDocument], version: int, session: ClientSession
    ) -> None:
        replacements = [
            ReplaceOne({"_id": document["_id"]}, document | {"version": version}, upsert=True)
            for document in documents
        ]
        if replacements:
            self._records.bulk_write(replacements, session=session)

    @contextmanager
    def begin_snapshot(self) -> Iterator[tuple[ClientSession, ChangeCursor]]:
        """Yield a session that reads the store as of one fully applied commit, and that commit."""
        with translate_errors():
            while True:
                last_seen = self._last_seen_head
                with self._connection.client.start_session(snapshot=True) as session:
                    head = self.read_state(session)
                    if not head.pending and not last_seen.is_ahead_of(head.cursor):
                        self._remember_head(head.cursor)
                        yield session, head.cursor
                        return
                self.synchronize_state()

    def run_commit[T](self, operation: Callable[[ClientSession, int], T]) -> T:
        """Call `operation` with a transaction that holds the head, and with the new commit's number."""

        def lock_head_and_run(session: ClientSession) -> tuple[T, ChangeCursor]:
            last_seen = self._last_seen_head
            head = self._parse_head(
                self._heads.find_one_and_update(_HEAD_FILTER, {"$inc": {_COMMIT_FIELD: 1}}, session=session)
            )
            check_schema_writable(self._description, head.schema_version, self._schema_version)
            if head.pending or last_seen.is_ahead_of(head.cursor):
                raise _HeadNotReadyError
            return operation(session, head.cursor.version + 1), head.cursor

        with translate_errors():
            while True:
                try:
                    result, previous_cursor = self._connection.run_transaction(lock_head_and_run)
                except _HeadNotReadyError:
                    self.synchronize_state()
                else:
                    self._remember_head(previous_cursor)
                    return result

    def publish_batch(self, batch_id: str, session: ClientSession) -> None:
        """Make the staged batch the content of the commit that `session` holds."""
        self._heads.update_one(_HEAD_FILTER, {"$set": {"pending": {"batch": batch_id}}}, session=session)

    def upgrade_schema(self) -> None:
        older_head = _HEAD_FILTER | {"schema": {"$lt": self._schema_version}}
        update = {
            "$set": {"schema": self._schema_version},
            "$rename": {_SCHEMA_1_COMMIT_FIELD: _COMMIT_FIELD},
        }
        with translate_errors():
            self._heads.update_one(older_head, update)
            self.synchronize_state()
