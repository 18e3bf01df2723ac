"""Password strength, hashing and verification."""

import threading
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from cervirisk.clinic.domain.errors import build_field_error
from cervirisk.clinic.domain.stored import generate_id
from cervirisk.clinic.i18n.language import _

MIN_PASSWORD_LENGTH = 12
MAX_PASSWORD_LENGTH = 256
_MIN_STRENGTH_SCORE = 3
_SCORED_PREFIX_LENGTH = 40

# Argon2id with 19 MiB and two passes. Concurrency is limited, so that many requests cannot exhaust memory.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19_456, parallelism=1)
_HASHING_SEMAPHORE = threading.Semaphore(4)


def hash_password(password: str, username: str) -> str:
    """Return the hash of a new `password`. Raise the 422 error if it is too short, long or weak."""
    from zxcvbn import zxcvbn

    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise build_field_error("password", _("A password needs at least 12 characters, and at most 256."))
    with _HASHING_SEMAPHORE:
        if zxcvbn(password[:_SCORED_PREFIX_LENGTH], [username, "cervirisk"])["score"] < _MIN_STRENGTH_SCORE:
            raise build_field_error(
                "password", _("That password is too easy to guess. Try three or four unrelated words.")
            )
        return _HASHER.hash(unicodedata.normalize("NFKC", password))


@cache
def _get_dummy_hash() -> str:
    return _HASHER.hash(generate_id())


def verify_password(password_hash: str | None, password: str) -> bool:
    """Return whether `password` matches. Pass None for an unknown user, which takes the same time."""
    try:
        with _HASHING_SEMAPHORE:
            _HASHER.verify(password_hash or _get_dummy_hash(), unicodedata.normalize("NFKC", password))
    except VerificationError:
        return False
    return password_hash is not None
