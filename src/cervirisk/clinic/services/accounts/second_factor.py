"""Single-use time-based codes (RFC 6238) and recovery codes. The caller commits the changed `User`."""

import hmac
import re
from dataclasses import dataclass

import pyotp
import segno

from cervirisk.clinic.services.accounts.users import User
from cervirisk.clinic.stores.vault import Vault

RECOVERY_CODE_COUNT = 8
_RECOVERY_CODE_LENGTH = 24
_TIME_STEP_SECONDS = 30
_REPLAY_WINDOW_STEPS = 10


@dataclass(frozen=True)
class TotpOffer:
    secret: str
    uri: str
    qr: str
    """The QR code of `uri`, as an SVG data URI."""


def offer_totp_secret(user: User) -> TotpOffer:
    """Generate a TOTP secret. Any current secret stays valid until this one is confirmed."""
    secret = pyotp.random_base32()
    user.totp_offered = secret
    uri = pyotp.TOTP(secret).provisioning_uri(user.name, issuer_name="cervirisk")
    return TotpOffer(secret, uri, segno.make(uri).svg_data_uri(scale=5, light="#fff"))


def activate_totp_secret(vault: Vault, user: User, code: str) -> list[str] | None:
    """Activate the offered secret and return new recovery codes, or return None if `code` is wrong."""
    if not user.totp_offered:
        return None
    time_step = _find_time_step(user.totp_offered, code, vault.clock())
    if time_step is None:
        return None
    recovery_codes = [pyotp.random_base32()[:_RECOVERY_CODE_LENGTH] for _ in range(RECOVERY_CODE_COUNT)]
    user.totp = user.totp_offered
    user.totp_offered = None
    user.totp_step = time_step
    user.recovery = [_hash_recovery_code(vault, user, recovery_code) for recovery_code in recovery_codes]
    return ["-".join(re.findall(".{6}", recovery_code.lower())) for recovery_code in recovery_codes]


def consume_code(vault: Vault, user: User, code: str) -> bool:
    """Return whether `code` is a valid, unused TOTP or recovery code, and mark it as used if so."""
    time_step = _find_time_step(user.totp, code, vault.clock()) if user.totp else None
    # A last step far in the future was accepted before the clock was set back, and must not lock the user out.
    if time_step is not None and not 0 <= user.totp_step - time_step <= _REPLAY_WINDOW_STEPS:
        user.totp_step = time_step
        return True
    code_hash = _hash_recovery_code(vault, user, code)
    if code_hash in user.recovery:
        user.recovery.remove(code_hash)
        return True
    return False


def _find_time_step(secret: str, code: str, now: float) -> int | None:
    """Return the time step of `code`, within one step of `now`, or None."""
    current_step = int(now // _TIME_STEP_SECONDS)
    totp = pyotp.TOTP(secret)
    for time_step in (current_step + 1, current_step, current_step - 1):
        if hmac.compare_digest(totp.generate_otp(time_step), _normalize_code(code)):
            return time_step
    return None


def _hash_recovery_code(vault: Vault, user: User, code: str) -> str:
    return vault.compute_keyed_hash("recovery", user.id, _normalize_code(code))


def _normalize_code(code: str) -> str:
    return re.sub(r"[^0-9A-Z]", "", code.upper())
