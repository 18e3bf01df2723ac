"""The writes of a commit that is too large for one transaction, uploaded once and amended in place."""

import secrets
import time
from collections.abc import Iterable, Mapping

from pymongo.collection import Collection

from cervirisk.clinic.stores.contract import EncryptedRecord, get_expected_versions
from cervirisk.clinic.stores.mongodb.connection import BsonDocument
from cervirisk.clinic.stores.mongodb.documents import encode_record, split_into_chunks

STAGED_LIFETIME_SECONDS = 86_400


class StagedBatch:
    """Chunks of writes in `collection`. No reader sees them until the head names the batch as pending.

    Only with `is_amendable` does it keep the storage key of every write in memory.
    """

    def __init__(self, collection: Collection[BsonDocument], *, is_amendable: bool) -> None:
        self.id = secrets.token_hex(8)
        self.expected_versions: dict[str, int] = {}
        self._collection = collection
        self._is_amendable = is_amendable
        self._chunk_count = 0
        self._chunk_ids: dict[str, str] = {}

    def add_writes(self, writes: Iterable[EncryptedRecord]) -> None:
        for chunk in split_into_chunks(writes):
            chunk_id = f"{self.id}/{self._chunk_count:08}"
            documents = list(map(encode_record, chunk))
            expires = time.time() + STAGED_LIFETIME_SECONDS
            self._collection.insert_one(
                {"_id": chunk_id, "batch": self.id, "writes": documents, "expires": expires}
            )
            self._chunk_count += 1
            self.expected_versions |= get_expected_versions(chunk)
            if self._is_amendable:
                self._chunk_ids |= {document["_id"]: chunk_id for document in documents}

    def amend_writes(self, amendments: Mapping[str, EncryptedRecord | None]) -> None:
        keys_by_chunk: dict[str, list[str]] = {}
        for key in amendments:
            self.expected_versions.pop(key, None)
            if chunk_id := self._chunk_ids.pop(key, None):
                keys_by_chunk.setdefault(chunk_id, []).append(key)
        for chunk_id, keys in keys_by_chunk.items():
            self._collection.update_one({"_id": chunk_id}, {"$pull": {"writes": {"_id": {"$in": keys}}}})
        self.add_writes(filter(None, amendments.values()))

    def is_complete(self) -> bool:
        """Return whether every chunk still exists. A rotation deletes them, as does a clock a day ahead."""
        return self._collection.count_documents(self._build_filter()) == self._chunk_count

    def delete(self) -> None:
        self._collection.delete_many(self._build_filter())

    def _build_filter(self) -> BsonDocument:
        return {"_id": {"$gt": f"{self.id}/", "$lt": f"{self.id}/~"}}
