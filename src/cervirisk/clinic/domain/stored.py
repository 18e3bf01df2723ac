"""The base class of every record that a store persists."""

import secrets
from typing import ClassVar

from pydantic import BaseModel, Field

RECORD_ID_LENGTH = 24


def generate_id() -> str:
    """Return a random hexadecimal id of `RECORD_ID_LENGTH` characters."""
    return secrets.token_hex(RECORD_ID_LENGTH // 2)


class StoredRecord(BaseModel):
    """A persisted record. Only its kind, id, tag and expiry time are stored unencrypted."""

    KIND: ClassVar[str]
    id: str = Field(default_factory=generate_id)

    def encode_json(self) -> bytes:
        """Return the plaintext that is encrypted and stored."""
        return self.__pydantic_serializer__.to_json(self)

    def get_tag(self) -> str | None:
        """Return the id by which the record can be listed, such as its owner's, or None."""
        return None

    def get_expiry(self) -> float | None:
        """Return the Unix time after which the store may delete the record, or None."""
        return None
