"""Records as BSON documents, and their division into chunks that fit one transaction."""

from collections.abc import Iterable, Iterator

from cervirisk.clinic.stores.contract import EncryptedRecord
from cervirisk.clinic.stores.mongodb.connection import BsonDocument

_MAX_CHUNK_BYTES = 2_000_000
_DOCUMENT_OVERHEAD_BYTES = 200


def encode_record(record: EncryptedRecord) -> BsonDocument:
    fields = {"kind": record.kind, "body": record.body, "tag": record.tag, "expires": record.expires}
    return {"_id": record.storage_key} | {name: value for name, value in fields.items() if value is not None}


def decode_record(document: BsonDocument) -> EncryptedRecord:
    kind, _, record_id = document["_id"].partition("/")
    return EncryptedRecord(
        kind,
        record_id,
        document.get("body"),
        document["version"],
        document.get("tag"),
        document.get("expires"),
    )


def split_into_chunks(writes: Iterable[EncryptedRecord]) -> Iterator[list[EncryptedRecord]]:
    """Yield lists of up to 2 MB, or of one larger record."""
    chunk: list[EncryptedRecord] = []
    chunk_bytes = 0
    for write in writes:
        write_bytes = len(write.body or b"") + _DOCUMENT_OVERHEAD_BYTES
        if chunk and chunk_bytes + write_bytes > _MAX_CHUNK_BYTES:
            yield chunk
            chunk = []
            chunk_bytes = 0
        chunk.append(write)
        chunk_bytes += write_bytes
    if chunk:
        yield chunk
