"""Throttling of password and code attempts, which does not let an attacker lock the owner out.

A device that has signed in to the account has its own counter, which no attacker can increment. Other
devices share a counter for their address, and one with a higher limit for the account. The account's counter
decays faster than one address can increment it, and a correct password with a correct code bypasses it.
"""

import hmac
from math import ceil, isfinite

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.stored import RECORD_ID_LENGTH, StoredRecord, generate_id
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.accounts.uptime import Uptime, compute_elapsed_seconds
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

SOURCE_ATTEMPT_LIMIT = 6
ACCOUNT_ATTEMPT_LIMIT = 50
_INITIAL_DELAY_SECONDS = 30
_MAX_DELAY_SECONDS = 900
_DECAY_INTERVAL_SECONDS = 600
_COUNTER_LIFETIME_SECONDS = 86_400
_MAX_ACCOUNTS_PER_DEVICE = 10
_DEVICE_TOKEN_LENGTH = RECORD_ID_LENGTH + 32  # a device id and its keyed hash


class LoginAttempts(StoredRecord):
    """One counter of failed attempts."""

    KIND = "tries"
    count: int = 0
    last: float = 0
    """The time of the last attempt."""
    last_uptime: Uptime | None = None
    drained: float = 0
    """The time up to which decay has been applied."""
    account: str | None = None
    """The id of the account's own counter."""

    def get_tag(self) -> str | None:
        return self.account

    def get_expiry(self) -> float:
        return self.last + _COUNTER_LIFETIME_SECONDS

    def adjust_to_clock(self, now: float) -> None:
        """Move the stored times back after the clock was set back, so that a delay keeps its remaining length."""
        elapsed_seconds = compute_elapsed_seconds(self.last, self.last_uptime, now)
        adjusted_time = now - elapsed_seconds if isfinite(elapsed_seconds) else now
        self.drained += adjusted_time - self.last
        self.last = adjusted_time

    def apply_decay(self, now: float) -> None:
        interval_count = max(int((now - self.drained) // _DECAY_INTERVAL_SECONDS), 0)
        self.count = max(self.count - interval_count, 0)
        self.drained = self.drained + interval_count * _DECAY_INTERVAL_SECONDS if self.count else now

    def compute_remaining_delay(self, limit: int, now: float) -> int:
        """Return the seconds until the next attempt. The delay doubles with each attempt beyond `limit`."""
        if self.count < limit:
            return 0
        delay = min(_INITIAL_DELAY_SECONDS * 2 ** min(self.count - limit, 10), _MAX_DELAY_SECONDS)
        return ceil(max(delay - compute_elapsed_seconds(self.last, self.last_uptime, now), 0))


def add_device_token(vault: Vault, login_id: str, device_cookie: str) -> str:
    """Return `device_cookie` with a token that proves a sign-in to the account `login_id`."""
    if _find_device_id(vault, login_id, device_cookie):
        return device_cookie
    device_id = generate_id()
    new_token = device_id + vault.secrets.compute_lookup_hash("device", login_id, device_id)
    other_tokens = [
        token
        for token in device_cookie.split(".")
        if len(token) == _DEVICE_TOKEN_LENGTH and token.isalnum() and token.isascii()
    ]
    return ".".join([new_token, *other_tokens][:_MAX_ACCOUNTS_PER_DEVICE])


def _find_device_id(vault: Vault, login_id: str, device_cookie: str) -> str | None:
    for token in device_cookie.split(".")[:_MAX_ACCOUNTS_PER_DEVICE]:
        if not token.isascii():
            continue
        device_id, signature = token[:RECORD_ID_LENGTH], token[RECORD_ID_LENGTH:]
        if hmac.compare_digest(signature, vault.secrets.compute_lookup_hash("device", login_id, device_id)):
            return device_id
    return None


def _compute_counter_id(vault: Vault, *parts: str) -> str:
    return vault.secrets.compute_lookup_hash("tries", *parts)


def clear_login_attempts(vault: Vault, transaction: Transaction, login_id: str) -> None:
    """Delete the counters of the account `login_id`, for every address and device."""
    tag = _compute_counter_id(vault, login_id)
    before = None
    while records := vault.store.list_records(LoginAttempts.KIND, tag=tag, before=before, limit=1000):
        for record in records:
            transaction.delete(LoginAttempts, record.id, expires=vault.clock())
        before = records[-1].id


class CredentialAttempt:
    """One attempt at an account's credentials, from `source` (an address or a token id) or a known device."""

    def __init__(self, vault: Vault, login_id: str, source: str, device_cookie: str = "") -> None:
        self._vault = vault
        self._account_counter_id = _compute_counter_id(vault, login_id)
        self.deferred_error: ApiError | None = None
        """The account's 429 error. Raise it unless password and code are both right, to reveal neither."""
        if device_id := _find_device_id(vault, login_id, device_cookie):
            self._limits = {_compute_counter_id(vault, login_id, device_id): SOURCE_ATTEMPT_LIMIT}
        else:
            self._limits = {
                _compute_counter_id(vault, login_id, source): SOURCE_ATTEMPT_LIMIT,
                self._account_counter_id: ACCOUNT_ATTEMPT_LIMIT,
            }

    def charge_counters(self, *, has_code: bool = False) -> None:
        """Count the attempt or raise the 429 error. Call this first, so that parallel attempts all count."""

        def increment_counters(transaction: Transaction) -> None:
            self.deferred_error = None
            for counter_id in self._limits:
                if error := self._increment_counter(transaction, counter_id):
                    if counter_id != self._account_counter_id or not has_code:
                        raise error
                    self.deferred_error = error

        # A separate transaction, because the 429 error discards the writes of the next one.
        self._vault.run_transaction(OPERATOR, self._adjust_counters)
        self._vault.run_transaction(OPERATOR, increment_counters)

    def _adjust_counters(self, transaction: Transaction) -> None:
        counters = transaction.get_many(LoginAttempts, list(self._limits))
        now = self._vault.clock()
        for attempts in counters:
            if attempts.last > now:
                attempts.adjust_to_clock(now)
                transaction.put(attempts)

    def _increment_counter(self, transaction: Transaction, counter_id: str) -> ApiError | None:
        """Increment the counter, or return the 429 error if its delay has not elapsed."""
        now = self._vault.clock()
        attempts = transaction.get(LoginAttempts, counter_id) or LoginAttempts(id=counter_id)
        if counter_id == self._account_counter_id:
            attempts.apply_decay(now)
        if delay := attempts.compute_remaining_delay(self._limits[counter_id], now):
            message = _("Too many failed attempts. Try again in {minutes} min.", minutes=ceil(delay / 60))
            return ApiError(429, "too_many_attempts", message, retry_after=delay)
        attempts.count += 1
        attempts.last = now
        attempts.last_uptime = Uptime.read_clock()
        attempts.account = self._account_counter_id
        transaction.put(attempts)
        return None

    def charge_code_counter(self) -> bool:
        """Return whether the code may be checked. Call this only after the password has been verified.

        Codes that bypass the account's delay have their own counter.
        """
        if not self.deferred_error:
            return True
        counter_id = self._vault.secrets.compute_lookup_hash("codes", self._account_counter_id)
        self._limits[counter_id] = SOURCE_ATTEMPT_LIMIT
        error = self._vault.run_transaction(
            OPERATOR, lambda transaction: self._increment_counter(transaction, counter_id)
        )
        return error is None

    def refund_counters(self, transaction: Transaction) -> None:
        """Undo this attempt only, for a correct password without a code. Earlier failures still count."""
        for attempts in transaction.get_many(LoginAttempts, list(self._limits)):
            attempts.count = max(attempts.count - 1, 0)
            attempts.last = self._vault.clock() - _MAX_DELAY_SECONDS
            transaction.put(attempts)

    def reset_counters(self, transaction: Transaction) -> None:
        for counter_id in self._limits:
            transaction.delete(LoginAttempts, counter_id, expires=self._vault.clock())
