"""Session and API tokens. Only the keyed hash of a token's secret is stored, as its id."""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from cervirisk.clinic.domain.errors import ApiError, build_not_found_error
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.accounts.uptime import CLOCK_SKEW_SECONDS, Uptime, compute_elapsed_seconds
from cervirisk.clinic.services.accounts.users import User
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.contract import WriteConflictError
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

SESSION_LIFETIME_SECONDS = 12 * 3600
MAX_TOKENS = 1000
_ACTIVITY_WRITES_PER_TIMEOUT = 30


class Token(StoredRecord):
    KIND = "token"
    user: str
    epoch: str
    created: float
    seen: float
    seen_uptime: Uptime | None = None
    ends: float
    label: str | None = None
    """The name of an API token, which has no idle timeout. None for a session."""

    def get_tag(self) -> str:
        return self.user

    def get_expiry(self) -> float:
        return self.ends

    def has_lapsed(self, now: float, idle_timeout: float) -> bool:
        if self.label is not None:
            return now >= self.ends
        idle_seconds = compute_elapsed_seconds(self.seen, self.seen_uptime, now)
        return idle_seconds > idle_timeout or self.seen + idle_seconds >= self.ends

    def is_active(self, user: User, now: float, idle_timeout: float) -> bool:
        return self.epoch == user.epoch and not user.disabled and not self.has_lapsed(now, idle_timeout)

    def record_activity(self, now: float) -> None:
        """Set `seen` to `now`. If the clock was set back, move a session's end back by the same amount."""
        if self.label is None:
            self.ends += now - self.seen - compute_elapsed_seconds(self.seen, self.seen_uptime, now)
        self.seen = now
        self.seen_uptime = Uptime.read_clock()


@dataclass(frozen=True)
class AuthenticatedUser:
    user: User
    token: Token


def build_signed_out_error() -> ApiError:
    return ApiError(401, "signed_out", _("Sign in to continue."))


def compute_token_id(vault: Vault, secret: str) -> str:
    return vault.compute_keyed_hash("token", secret)


def issue_token(
    vault: Vault,
    transaction: Transaction,
    user: User,
    *,
    label: str | None = None,
    lifetime_seconds: float = SESSION_LIFETIME_SECONDS,
) -> str:
    """Write a new token for `user`, and return its secret."""
    secret = secrets.token_urlsafe(32)
    now = vault.clock()
    token = Token(
        id=compute_token_id(vault, secret),
        user=user.id,
        epoch=user.epoch,
        created=now,
        seen=now,
        seen_uptime=Uptime.read_clock(),
        ends=now + lifetime_seconds,
        label=label,
    )
    transaction.put(token)
    return secret


def delete_token(transaction: Transaction, token: Token) -> None:
    transaction.delete(Token, token.id, expires=token.ends)


def authenticate_token(vault: Vault, secret: str, idle_timeout: float) -> AuthenticatedUser | None:
    """Return the owner of an active token, or None, and record the activity. `idle_timeout` is in seconds."""
    records = vault.store.get_records(Token.KIND, [compute_token_id(vault, secret)])
    if not records:
        return None
    (token,) = vault.decrypt_records(Token, records)
    user = vault.get(User, token.user)
    now = vault.clock()
    if user and token.has_lapsed(now, idle_timeout):
        # Deleting the token keeps it lapsed if the clock is set back later.
        vault.run_transaction(user.to_actor(), lambda transaction: delete_token(transaction, token))
        return None
    if not user or not token.is_active(user, now, idle_timeout):
        return None
    idle_seconds = compute_elapsed_seconds(token.seen, token.seen_uptime, now)
    if idle_seconds > idle_timeout / _ACTIVITY_WRITES_PER_TIMEOUT or token.seen > now + CLOCK_SKEW_SECONDS:
        token.record_activity(now)
        secrets_version = vault.secrets_version
        with suppress(WriteConflictError):  # another request updated the token, or it has just been revoked
            vault.commit([vault.encrypt_record(token, records[0].version)], secrets_version)
    return AuthenticatedUser(user, token)


def list_active_tokens(vault: Vault, caller: AuthenticatedUser, idle_timeout: float) -> list[Token]:
    now = vault.clock()
    tokens = vault.list_records(Token, tag=caller.user.id, limit=MAX_TOKENS)
    return [token for token in tokens if token.is_active(caller.user, now, idle_timeout)]


def revoke_token(vault: Vault, actor: Actor, token_id: str) -> None:
    """Revoke one of `actor`'s own tokens. Raise the 404 error for any other `token_id`."""

    def delete_own_token(transaction: Transaction) -> None:
        token = vault.get(Token, token_id)
        if not token or token.user != actor.id:
            raise build_not_found_error()
        delete_token(transaction, token)
        transaction.add_audit_entry("token.revoke", actor.id)

    vault.run_transaction(actor, delete_own_token)


def get_user_for_update(transaction: Transaction, caller: AuthenticatedUser) -> User:
    """Read the caller's account. Raise the 401 error if it has been reset since the request began."""
    user = transaction.require(User, caller.user.id)
    if user.epoch != caller.token.epoch:
        raise build_signed_out_error()
    return user


def revoke_other_tokens(transaction: Transaction, user: User, caller: AuthenticatedUser) -> None:
    """Revoke every token of `user` except the caller's. The transaction must also write `user`."""
    user.revoke_tokens()
    transaction.put(caller.token.model_copy(update={"epoch": user.epoch}), overwrite=True)
