"""The layout of a model file: an ONNX graph whose metadata ends with a card and a SHA-256 checksum."""

import hashlib
import re

from cervirisk.errors import InputError
from cervirisk.model.card import FORMAT_VERSION

CARD_KEY = "cervirisk.card"
CHECKSUM_KEY = "cervirisk.checksum"
INPUT_NAME = "answers"
OUTPUT_NAMES = ("risk", "risk_low", "risk_high")
BATCH_ROW_COUNT = 500  # not a power of two, at which the graph's transpose causes cache conflict misses

_CHECKSUM_PREFIX = "sha256:"
_DIGEST_LENGTH = 64
CHECKSUM_PLACEHOLDER = _CHECKSUM_PREFIX + "0" * _DIGEST_LENGTH
"""The value of `CHECKSUM_KEY` while the checksum is computed."""
_FORMAT_FIELD = re.compile(rb'"format": ?(\d{1,9})')


def embed_checksum(content: bytes) -> bytes:
    """Replace the last `CHECKSUM_PLACEHOLDER` in `content` with the SHA-256 of `content`."""
    head, _, tail = content.rpartition(CHECKSUM_PLACEHOLDER.encode())
    checksum = _CHECKSUM_PREFIX + hashlib.sha256(content).hexdigest()
    return head + checksum.encode() + tail


def check_format_version(content: bytes, name: str) -> None:
    """Raise `InputError` if the card declares a format newer than `FORMAT_VERSION`, without parsing the file."""
    versions = _FORMAT_FIELD.findall(content[content.rfind(CARD_KEY.encode()) :])
    if versions and int(versions[-1]) > FORMAT_VERSION:
        raise InputError(
            f"{name} has model format {int(versions[-1])}, which is newer than this version reads "
            f"({FORMAT_VERSION}). Upgrade cervirisk."
        )


def verify_checksum(content: bytes, name: str) -> str:
    """Return the hex digest stored in `content`. Raise `InputError` if it is missing or does not match."""
    head, prefix, tail = content.rpartition(_CHECKSUM_PREFIX.encode())
    if not prefix or embed_checksum(head + CHECKSUM_PLACEHOLDER.encode() + tail[_DIGEST_LENGTH:]) != content:
        raise InputError(
            f"{name} is damaged, or is not a cervirisk model: its checksum is missing or does not match. "
            "Copy it again, or run `study` again."
        )
    return tail[:_DIGEST_LENGTH].decode()
