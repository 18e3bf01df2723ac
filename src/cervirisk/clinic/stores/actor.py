"""The identity under which a transaction runs and is audited."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Actor:
    id: str
    role: str
    name: str | None = None
    idempotency_id: str | None = None
    """The id of the `IdempotencyRecord` that the request writes, and that a repeat of it finds."""
    request_hash: str | None = None
    """The keyed hash of the request, which detects the reuse of an idempotency key for another."""

    def without_idempotency(self) -> Self:
        return replace(self, idempotency_id=None, request_hash=None)


OPERATOR = Actor("command-line", "operator")
