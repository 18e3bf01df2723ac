"""Changes that a signed-in user makes to their own password, second factor and API tokens."""

from cervirisk.clinic.domain.errors import ApiError, build_field_error
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.accounts.passwords import hash_password, verify_password
from cervirisk.clinic.services.accounts.second_factor import (
    TotpOffer,
    activate_totp_secret,
    offer_totp_secret,
)
from cervirisk.clinic.services.accounts.throttle import CredentialAttempt
from cervirisk.clinic.services.accounts.tokens import (
    AuthenticatedUser,
    compute_token_id,
    get_user_for_update,
    issue_token,
    revoke_other_tokens,
)
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

_SECONDS_PER_DAY = 86_400


def confirm_password(vault: Vault, caller: AuthenticatedUser, password: str) -> None:
    """Verify `password` again, before an action that an unattended session must not be able to take."""
    attempt = CredentialAttempt(vault, caller.user.id, caller.token.id)
    attempt.charge_counters()
    actor = caller.user.to_actor()
    if not verify_password(caller.user.password, password):
        vault.audit_read(actor, "password.failed", caller.user.id)
        raise ApiError(403, "wrong_password", _("That is not your current password."))
    vault.run_transaction(actor, attempt.reset_counters)


def change_password(vault: Vault, caller: AuthenticatedUser, password: str, new_password: str) -> None:
    """Replace `password` by `new_password`, and revoke the user's other tokens."""
    confirm_password(vault, caller, password)
    if new_password == password:
        raise build_field_error("new_password", _("Choose a password that differs from the current one."))
    password_hash = hash_password(new_password, caller.user.name)

    def save_password(transaction: Transaction) -> None:
        user = get_user_for_update(transaction, caller)
        user.password = password_hash
        user.must_change_password = False
        revoke_other_tokens(transaction, user, caller)
        transaction.put(user)
        transaction.add_audit_entry("password.change", user.id)

    vault.run_transaction(caller.user.to_actor(), save_password)


def start_second_factor(vault: Vault, caller: AuthenticatedUser, password: str) -> TotpOffer:
    """Offer a new TOTP secret, which takes effect in `confirm_second_factor`."""
    confirm_password(vault, caller, password)

    def save_offer(transaction: Transaction) -> TotpOffer:
        user = get_user_for_update(transaction, caller)
        offer = offer_totp_secret(user)
        transaction.put(user)
        return offer

    return vault.run_transaction(caller.user.to_actor(), save_offer)


def confirm_second_factor(vault: Vault, caller: AuthenticatedUser, code: str) -> list[str]:
    """Activate the offered secret, revoke the user's other tokens, and return new recovery codes."""

    def save_second_factor(transaction: Transaction) -> list[str]:
        user = get_user_for_update(transaction, caller)
        recovery_codes = activate_totp_secret(vault, user, code)
        if not recovery_codes:
            raise build_field_error(
                "code", _("That code is wrong. Check the time on your phone, and try the next code.")
            )
        revoke_other_tokens(transaction, user, caller)
        transaction.put(user)
        transaction.add_audit_entry("second_factor.set", user.id)
        return recovery_codes

    return vault.run_transaction(caller.user.to_actor(), save_second_factor)


def create_api_token(
    vault: Vault, caller: AuthenticatedUser, password: str, *, label: str, lifetime_days: int
) -> tuple[str, str]:
    """Issue a token with the caller's rights and no idle timeout. Return its id and its secret."""
    confirm_password(vault, caller, password)

    def save_token(transaction: Transaction) -> str:
        transaction.add_audit_entry("token.add", caller.user.id)
        lifetime_seconds = lifetime_days * _SECONDS_PER_DAY
        return issue_token(vault, transaction, caller.user, label=label, lifetime_seconds=lifetime_seconds)

    secret = vault.run_transaction(caller.user.to_actor(), save_token)
    return compute_token_id(vault, secret), secret
