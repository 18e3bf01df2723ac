"""Idempotency keys, which make a repeated request return the first result and write nothing."""

from dataclasses import replace

from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.vault import Vault


def compute_idempotency_id(vault: Vault, *parts: str) -> str:
    """Return the id of the `IdempotencyRecord` for the request that `parts` identify."""
    return vault.compute_keyed_hash("receipt", *parts)


def attach_idempotency_key(
    vault: Vault, actor: Actor, idempotency_key: str, *request_parts: str | bytes
) -> Actor:
    """Return `actor` for one request. Reusing the key with other `request_parts` fails with status 409."""
    return replace(
        actor,
        idempotency_id=compute_idempotency_id(vault, actor.id, idempotency_key),
        request_hash=vault.compute_keyed_hash("request", *request_parts),
    )
