"""Signing in and out."""

from dataclasses import dataclass

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.accounts.passwords import verify_password
from cervirisk.clinic.services.accounts.second_factor import consume_code
from cervirisk.clinic.services.accounts.throttle import CredentialAttempt, add_device_token
from cervirisk.clinic.services.accounts.tokens import AuthenticatedUser, delete_token, issue_token
from cervirisk.clinic.services.accounts.users import User, compute_login_id, find_user
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

_ANONYMOUS = Actor("unknown", "anonymous")


@dataclass(frozen=True)
class NewSession:
    user: User
    token_secret: str
    device_cookie: str
    """The new value of the device's cookie, which gives the device its own attempt counter."""


def sign_in(
    vault: Vault, name: str, password: str, code: str | None, *, address: str, device_cookie: str
) -> NewSession:
    """Verify the credentials and issue a session token. `code` is a TOTP or recovery code."""
    login_id = compute_login_id(vault, name)
    attempt = CredentialAttempt(vault, login_id, address, device_cookie)
    attempt.charge_counters(has_code=bool(code))
    user = find_user(vault, name)
    is_password_correct = verify_password(user.password if user else None, password)
    # Only an account with a second factor can bypass the account's delay.
    if (
        user
        and is_password_correct
        and (user.totp or not attempt.deferred_error)
        and attempt.charge_code_counter()
    ):
        if user.totp and not code and not user.disabled:
            vault.run_transaction(_ANONYMOUS, attempt.refund_counters)
            raise ApiError(401, "code_required", _("Enter the code from your authenticator app."))
        if result := _start_session(vault, user, code or "", attempt):
            current_user, token_secret = result
            return NewSession(current_user, token_secret, add_device_token(vault, login_id, device_cookie))
    user_ids = [user.id] if user else []
    vault.audit_read(_ANONYMOUS, "sign_in.failed", *user_ids)
    if attempt.deferred_error:
        raise attempt.deferred_error
    raise ApiError(401, "wrong_credentials", _("The user name, password or code is wrong."))


def _start_session(
    vault: Vault, verified_user: User, code: str, attempt: CredentialAttempt
) -> tuple[User, str] | None:
    """Return the user and a token secret, or None if `code` is wrong or the account is disabled or changed."""

    def save_session(transaction: Transaction) -> tuple[User, str] | None:
        user = transaction.get(User, verified_user.id)
        if not user or user.disabled or user.password != verified_user.password:
            return None
        if user.totp and not consume_code(vault, user, code):
            return None
        transaction.put(user)
        attempt.reset_counters(transaction)
        transaction.add_audit_entry("sign_in", user.id)
        return user, issue_token(vault, transaction, user)

    return vault.run_transaction(verified_user.to_actor(), save_session)


def sign_out(vault: Vault, caller: AuthenticatedUser) -> None:
    def delete_session(transaction: Transaction) -> None:
        delete_token(transaction, caller.token)
        transaction.add_audit_entry("sign_out", caller.user.id)

    vault.run_transaction(caller.user.to_actor(), delete_session)


def end_replaced_session(vault: Vault, caller: AuthenticatedUser) -> None:
    """Revoke the session whose cookie a new sign-in overwrites. That sign-in has its own audit entry."""
    vault.run_transaction(caller.user.to_actor(), lambda transaction: delete_token(transaction, caller.token))
