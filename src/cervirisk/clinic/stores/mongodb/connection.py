"""The connection to a replica set: its consistency settings, its transactions and its errors."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

import pymongo
from pymongo import MongoClient, ReadPreference, WriteConcern
from pymongo.client_session import ClientSession
from pymongo.errors import (
    AutoReconnect,
    CursorNotFound,
    OperationFailure,
    PyMongoError,
    ServerSelectionTimeoutError,
)
from pymongo.read_concern import ReadConcern

from cervirisk.clinic.stores.contract import StoreUnavailableError
from cervirisk.errors import InputError

type BsonDocument = dict[str, Any]

_WRITE_CONCERN = WriteConcern("majority", wtimeout=60_000, j=True)
_TRANSACTION_SECONDS = 10
"""The time that a transaction may take beyond the server selection timeout."""
_ABANDONED_AFTER_SECONDS = 3
_STARTUP_SECONDS = 2
"""The time for which a starting member may appear to be uninitiated."""
_SNAPSHOT_TOO_OLD_CODE = 239
_STANDALONE_MESSAGE = """\
The MongoDB server is standalone, and cervirisk needs a replica set for its transactions. One node is enough.
Nothing was changed. To convert the server in place, with all its data:
  1. Stop every cervirisk server, and then mongod.
  2. Start mongod with the same --dbpath and with --replSet rs0 (in mongod.conf, replication.replSetName: rs0).
     With authentication, it also needs --keyFile.
  3. Run `cervirisk clinic init-replica-set` with the same --store, or rs.initiate() in mongosh.
  4. Run this command again."""
_UNINITIATED_MESSAGE = (
    "The MongoDB server's replica set has not been initiated. "
    "Run `cervirisk clinic init-replica-set` with the same --store, or rs.initiate() in mongosh."
)


def _create_client(url: str, **options: Any) -> MongoClient[BsonDocument]:
    try:
        return MongoClient(url, connect=False, **options)
    except (PyMongoError, ValueError) as error:
        raise InputError("--store is not a MongoDB URL. Write mongodb://HOST:PORT/DATABASE.") from error


class Connection:
    """Reads from the primary and writes to a majority, whatever `url` requests. Timeouts are those of `url`."""

    def __init__(self, url: str) -> None:
        with _create_client(url) as unconnected_client:
            database_name = unconnected_client.get_default_database("cervirisk").name
        self._application_name = f"cervirisk {database_name}"
        self.client = _create_client(url, appname=self._application_name, retryReads=True, retryWrites=True)
        self.database = self.client.get_database(
            database_name,
            read_preference=ReadPreference.PRIMARY,
            read_concern=ReadConcern("majority"),
            write_concern=_WRITE_CONCERN,
        )
        self._timeout_seconds = self.client.options.server_selection_timeout + _TRANSACTION_SECONDS

    def check_replica_set(self) -> None:
        """Raise `InputError` with the conversion steps unless the server supports transactions."""
        start_time = time.monotonic()
        timeout = self.client.options.server_selection_timeout
        # A command would wait for the whole timeout, because an uninitiated member is never selected.
        with suppress(PyMongoError), pymongo.timeout(0.05):
            self.client.admin.command("ping")  # starts the discovery of servers
        while True:
            elapsed_seconds = time.monotonic() - start_time
            servers = self.client.topology_description.server_descriptions().values()
            server_types = {server.server_type_name for server in servers}
            if "Standalone" in server_types:
                raise InputError(_STANDALONE_MESSAGE)
            if not servers:  # the driver has discarded every server
                raise InputError(
                    f"No server in --store is in its replicaSet. If that name is right:\n{_STANDALONE_MESSAGE}"
                )
            if server_types == {"RSGhost"} and elapsed_seconds > min(_STARTUP_SECONDS, timeout):
                raise InputError(_UNINITIATED_MESSAGE)
            if any(server.is_writable for server in servers):
                return
            if elapsed_seconds > timeout:
                raise StoreUnavailableError(
                    "MongoDB cannot be used: it has no primary. Check that it runs, and check --store."
                )
            time.sleep(0.02)

    def run_transaction[T](self, operation: Callable[[ClientSession], T]) -> T:
        """Run `operation` in a transaction, again after a write conflict or an election, until the timeout."""
        next_check_time = time.monotonic() + _ABANDONED_AFTER_SECONDS

        def run_attempt(session: ClientSession) -> T:
            nonlocal next_check_time
            if time.monotonic() > next_check_time:
                self._abort_abandoned_transactions()
                next_check_time = time.monotonic() + 1
            return operation(session)

        with pymongo.timeout(self._timeout_seconds), self.client.start_session() as session:
            return session.with_transaction(
                run_attempt, ReadConcern("snapshot"), WriteConcern("majority", j=True), ReadPreference.PRIMARY
            )

    def _abort_abandoned_transactions(self) -> None:
        """Abort this clinic's idle transactions. A killed process's would block all writes for over a minute.

        Neither command needs a privilege. A process that is only slow retries its aborted transaction.
        """
        admin = self.client.get_database(
            "admin", read_preference=ReadPreference.PRIMARY, read_concern=ReadConcern()
        )
        is_abandoned = {
            "type": "idleSession",
            "appName": self._application_name,
            "transaction.timeInactiveMicros": {"$gt": _ABANDONED_AFTER_SECONDS * 1_000_000},
        }
        with suppress(OperationFailure):  # the server's own limit then applies
            if sessions := list(
                admin.aggregate([{"$currentOp": {"idleSessions": True}}, {"$match": is_abandoned}])
            ):
                admin.command("killSessions", [{"id": session["lsid"]["id"]} for session in sessions])


def initiate_replica_set(url: str) -> str:
    """Make the server at `url` a one-node replica set unless it is a member of one, and return the set's name."""
    with translate_errors(), _create_client(url) as seed_client:
        if len(seed_client.topology_description.server_descriptions()) > 1:
            raise InputError(
                "--store must name one server. Initiate a set of several with rs.initiate() in mongosh."
            )
    with translate_errors(), _create_client(url, directConnection=True, replicaSet=None) as client:
        status = client.admin.command("hello")
        if "setName" not in status:
            if not status.get("isreplicaset"):
                raise InputError(_STANDALONE_MESSAGE)
            client.admin.command("replSetInitiate")
        deadline = time.monotonic() + client.options.server_selection_timeout
        while "primary" not in (status := client.admin.command("hello")) or (
            status["primary"] == status["me"] and not status["isWritablePrimary"]
        ):
            if time.monotonic() > deadline:
                raise StoreUnavailableError("The replica set has elected no primary. Check mongod's log.")
            time.sleep(0.05)
        return status["setName"]


def retry_interrupted_read[**P, T](read: Callable[P, T]) -> Callable[P, T]:
    """Repeat `read` once if an election ended its cursor. The driver retries only a cursor's first batch."""

    @wraps(read)
    def read_with_retry(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return read(*arguments, **options)
        except StoreUnavailableError as error:
            cause = error.__cause__
            if not isinstance(cause, AutoReconnect | CursorNotFound) or isinstance(
                cause, ServerSelectionTimeoutError
            ):
                raise
        return read(*arguments, **options)

    return read_with_retry


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise `StoreUnavailableError` in place of the driver's errors, whose text may contain the URL."""
    try:
        yield
    except PyMongoError as error:
        if isinstance(error, OperationFailure) and error.code == _SNAPSHOT_TOO_OLD_CODE:
            raise StoreUnavailableError(
                "MongoDB discarded the snapshot before it had been read. Write to a faster disk, or raise the "
                "server parameter minSnapshotHistoryWindowInSeconds (300 by default)."
            ) from error
        raise StoreUnavailableError(
            f"MongoDB cannot be used ({type(error).__name__}). Check that it runs, and check --store."
        ) from error
