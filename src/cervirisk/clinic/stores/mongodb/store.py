"""A store in a MongoDB replica set. `head.py` describes its commits."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched, chain, islice

from pymongo.client_session import ClientSession

from cervirisk.clinic.stores.contract import (
    MAX_COMMIT_ATTEMPTS,
    ChangeCursor,
    ConflictResolver,
    EncryptedRecord,
    StoreUnavailableError,
    WriteConflictError,
    build_storage_key,
    check_schema_writable,
    find_conflicts,
    get_expected_versions,
)
from cervirisk.clinic.stores.mongodb.connection import (
    BsonDocument,
    Connection,
    retry_interrupted_read,
    translate_errors,
)
from cervirisk.clinic.stores.mongodb.documents import decode_record, encode_record, split_into_chunks
from cervirisk.clinic.stores.mongodb.group_commit import CommitQueue, QueuedCommit
from cervirisk.clinic.stores.mongodb.head import Head
from cervirisk.clinic.stores.mongodb.staging import STAGED_LIFETIME_SECONDS, StagedBatch
from cervirisk.errors import InputError

_IS_LIVE: BsonDocument = {"body": {"$ne": None}}
_MAX_IDS_PER_QUERY = 20_000


class MongoStore:
    """An implementation of `Store`. The schema version is a field of the document `head`."""

    def __init__(self, url: str, schema_version: int, *, create: bool = True) -> None:
        self._connection = Connection(url)
        database = self._connection.database
        self.description = f"the MongoDB database {database.name}"
        self._schema_version = schema_version
        self._records = database.records
        self._staged = database.staged
        self._head = Head(self._connection, self.description, schema_version)
        self._commit_queue = CommitQueue(
            lambda group: self._head.run_commit(partial(self._write_group, group))
        )
        try:
            with translate_errors():
                self._connection.check_replica_set()
                self._head.initialize_database(create=create)
        except InputError, StoreUnavailableError:
            self.close()
            raise

    def _find_live_documents(
        self,
        storage_keys: Iterable[str],
        fields: list[str] | None = None,
        session: ClientSession | None = None,
    ) -> Iterator[BsonDocument]:
        for batch in batched(storage_keys, _MAX_IDS_PER_QUERY, strict=False):
            yield from self._records.find(
                {"_id": {"$in": batch}} | _IS_LIVE, fields, session=session, batch_size=len(batch) + 1
            )

    def _read_versions(
        self, storage_keys: Iterable[str], session: ClientSession | None = None
    ) -> dict[str, int]:
        documents = self._find_live_documents(storage_keys, ["version"], session)
        return {document["_id"]: document["version"] for document in documents}

    @retry_interrupted_read
    def get_records(self, kind: str, ids: Sequence[str]) -> list[EncryptedRecord]:
        storage_keys = [build_storage_key(kind, record_id) for record_id in ids]
        with translate_errors():
            documents = list(self._find_live_documents(storage_keys))
            # Reading the head also distinguishes a dropped database from a missing record.
            if len(documents) < len(storage_keys) and self._head.read_state().pending:
                self._head.synchronize_state()
                documents = list(self._find_live_documents(storage_keys))
            return list(map(decode_record, documents))

    @retry_interrupted_read
    def list_records(
        self, kind: str, *, tag: str | None = None, before: str | None = None, limit: int
    ) -> list[EncryptedRecord]:
        key_range = {"$gt": build_storage_key(kind, ""), "$lt": build_storage_key(kind, before or "~")}
        query = {"_id": key_range} | _IS_LIVE
        if tag:
            query |= {"kind": kind, "tag": tag}
        with self._head.begin_snapshot() as (session, _):
            return list(
                map(decode_record, self._records.find(query, session=session).sort("_id", -1).limit(limit))
            )

    @retry_interrupted_read
    def read_changes(
        self, since: ChangeCursor, kind: str | None = None
    ) -> tuple[list[EncryptedRecord], ChangeCursor]:
        with self._head.begin_snapshot() as (session, cursor):
            if cursor == since:
                return [], cursor
            after_version = since.version if since.store_id == cursor.store_id else 0
            kinds = [kind] if kind else self._records.distinct("kind", session=session)
            query = {"kind": {"$in": kinds}, "version": {"$gt": after_version}}
            return list(map(decode_record, self._records.find(query, session=session))), cursor

    def read_snapshot(self, kind: str | None = None) -> Generator[EncryptedRecord]:
        key_range = (
            {"$gt": build_storage_key(kind, ""), "$lt": build_storage_key(kind, "~")} if kind else {"$gt": ""}
        )
        with self._head.begin_snapshot() as (session, _):
            # Each page is a separate query at the same snapshot. The driver retries a query after an election,
            # but not the continuation of a cursor.
            while page := list(
                self._records.find({"_id": key_range} | _IS_LIVE, session=session).sort("_id").limit(-5000)
            ):
                yield from map(decode_record, page)
                key_range["$gt"] = page[-1]["_id"]

    def count_records(self) -> dict[str, int]:
        with translate_errors():
            self._head.synchronize_state()
            return {
                kind: self._records.count_documents({"kind": kind}) for kind in self._records.distinct("kind")
            }

    def commit(
        self,
        writes: Iterable[EncryptedRecord],
        *,
        guards: Mapping[str, int] | None = None,
        resolve: ConflictResolver | None = None,
    ) -> None:
        chunks = split_into_chunks(writes)
        first_chunks = list(islice(chunks, 2))
        if resolve or len(first_chunks) > 1:
            return self._commit_staged(
                chain(*first_chunks, chain.from_iterable(chunks)), guards or {}, resolve
            )
        chunk = list(chain(*first_chunks))
        return self._commit_queue.submit_and_wait(
            QueuedCommit(chunk, {**(guards or {}), **get_expected_versions(chunk)})
        )

    def _write_group(self, group: list[QueuedCommit], session: ClientSession, version: int) -> list[set[str]]:
        live_versions = self._read_versions(
            {key for commit in group for key in commit.expected_versions}, session
        )
        accepted_writes: dict[str, EncryptedRecord] = {}
        conflicts = []
        for commit in group:
            conflicts.append(find_conflicts(commit.expected_versions, live_versions))
            if not conflicts[-1]:
                accepted_writes |= {write.storage_key: write for write in commit.writes}
                live_versions |= {
                    write.storage_key: 0 if write.body is None else version for write in commit.writes
                }
        self._head.replace_documents(map(encode_record, accepted_writes.values()), version, session)
        return conflicts

    def _commit_staged(
        self, writes: Iterable[EncryptedRecord], guards: Mapping[str, int], resolve: ConflictResolver | None
    ) -> None:
        batch = StagedBatch(self._staged, is_amendable=resolve is not None)
        amended_keys: set[str] = set()

        def resolve_conflicts(conflicting_keys: set[str]) -> None:
            if not resolve:
                raise WriteConflictError(conflicting_keys)
            amendments = resolve(conflicting_keys)
            amended_keys.update(amendments)
            batch.amend_writes(amendments)

        def publish_batch(session: ClientSession, _version: int) -> None:
            # Only the records that were committed or amended after the full check below can conflict.
            query = {"kind": {"$in": self._records.distinct("kind")}, "version": {"$gt": checked_version}}
            changed_keys = [
                document["_id"] for document in self._records.find(query, ["_id"], session=session)
            ]
            for _ in range(MAX_COMMIT_ATTEMPTS):
                expected = {
                    key: batch.expected_versions[key]
                    for key in chain(changed_keys, amended_keys)
                    if key in batch.expected_versions
                }
                expected |= guards
                if not (conflicting_keys := find_conflicts(expected, self._read_versions(expected, session))):
                    break
                resolve_conflicts(conflicting_keys)
            if conflicting_keys or not batch.is_complete():
                raise WriteConflictError(conflicting_keys)
            self._head.publish_batch(batch.id, session)

        with translate_errors():
            try:
                batch.add_writes(writes)
                checked_version = self._head.synchronize_state().cursor.version
                expected_versions = {**guards, **batch.expected_versions}
                if conflicting_keys := find_conflicts(
                    expected_versions, self._read_versions(expected_versions)
                ):
                    resolve_conflicts(conflicting_keys)
                self._head.run_commit(publish_batch)
            except WriteConflictError, InputError:
                # After any other error the commit may have succeeded, so the batch is left to expire.
                batch.delete()
                raise
            self._head.synchronize_state()

    def purge_replaced_records(self) -> None:
        """Delete the chunks of abandoned commits. No client can purge the oplog or the storage engine's history."""
        with translate_errors():
            self._delete_staged_chunks(time.time() + STAGED_LIFETIME_SECONDS)

    def upgrade_schema(self) -> None:
        self._head.upgrade_schema()

    def delete_expired(self, now: float) -> None:
        with translate_errors():
            check_schema_writable(
                self.description, self._head.synchronize_state().schema_version, self._schema_version
            )
            self._records.delete_many({"expires": {"$lt": now}})
            self._delete_staged_chunks(now)

    def _delete_staged_chunks(self, expiry_time: float) -> None:
        is_expired = {"expires": {"$lt": expiry_time}}
        # Holding the head guarantees that the chunk does not belong to a pending commit.
        while self._staged.find_one(is_expired, ["_id"]):
            self._head.run_commit(lambda session, _: self._staged.delete_one(is_expired, session=session))

    def close(self) -> None:
        self._connection.client.close()
