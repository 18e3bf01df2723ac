"""User accounts and their administration."""

import hashlib
import unicodedata
from typing import Literal

from pydantic import Field

from cervirisk.clinic.domain.errors import ApiError, build_field_error, build_not_found_error
from cervirisk.clinic.domain.stored import StoredRecord, generate_id
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.accounts.passwords import hash_password
from cervirisk.clinic.services.accounts.throttle import clear_login_attempts
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.records import ClinicSecrets
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

Role = Literal["woman", "staff", "admin"]
LOGINS_LOCK = "logins"
"""Claimed by a rotation, which must move every `Login`."""
_STAFF_TAG = "staff"
_MAX_USERNAME_LENGTH = 64
_USERNAME_PUNCTUATION = "_.@+-\u00b7\u0f0b\u30fb"
"""Includes the Catalan and katakana middle dots, and the Tibetan syllable separator."""
_INVISIBLE_CHARACTERS = dict.fromkeys(
    [
        0x034F,
        0x17B4,
        0x17B5,
        *range(0x180B, 0x1810),
        0x200C,
        0x200D,
        *range(0xFE00, 0xFE10),
        *range(0xE0100, 0xE01F0),
    ]
)
"""Joiners and variation selectors. Several scripts need them, but they must not tell two accounts apart."""


class User(StoredRecord):
    KIND = "user"
    name: str
    role: Role
    password: str
    """The Argon2id hash."""
    must_change_password: bool = False
    disabled: bool = False
    epoch: str = Field(default_factory=generate_id)
    """A token is valid only while this equals its value when the token was issued."""
    totp: str | None = None
    totp_offered: str | None = None
    """The TOTP secret that awaits confirmation."""
    totp_step: int = 0
    """The time step of the last accepted code."""
    recovery: list[str] = Field(default_factory=list)
    """The keyed hashes of the unused recovery codes."""

    def get_tag(self) -> str | None:
        return None if self.role == "woman" else _STAFF_TAG

    def to_actor(self) -> Actor:
        # The audit log outlives an erased account, so it never holds a woman's name.
        return Actor(self.id, self.role, None if self.role == "woman" else self.name)

    def revoke_tokens(self) -> None:
        self.epoch = generate_id()

    @property
    def version(self) -> str:
        """A value that changes whenever the account's role, status or credentials do."""
        return hashlib.sha256(self.epoch.encode()).hexdigest()[:16]

    @property
    def pending_setup(self) -> Literal["password", "second_factor"] | None:
        """The credential that must be set before the account may do anything else."""
        if self.must_change_password:
            return "password"
        return "second_factor" if self.role != "woman" and not self.totp else None


class Login(StoredRecord):
    """Maps the keyed hash of a user name, which is its id, to the user's id."""

    KIND = "login"
    user: str


def _normalize_username(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip()


def _is_valid_username(name: str) -> bool:
    """Accept letters, digits and combining marks of any script. A name in Chinese may have only two characters."""
    visible_name = name.translate(_INVISIBLE_CHARACTERS)
    return (
        len(visible_name) >= (3 if visible_name.isascii() else 2)
        and len(name) <= _MAX_USERNAME_LENGTH
        and not unicodedata.category(visible_name[0]).startswith("M")
        and all(
            unicodedata.category(character)[0] in "LMN" or character in _USERNAME_PUNCTUATION
            for character in visible_name
        )
    )


def compute_login_id(vault: Vault, name: str) -> str:
    return compute_login_id_under(vault.secrets, name)


def compute_login_id_under(clinic_secrets: ClinicSecrets, name: str) -> str:
    return clinic_secrets.compute_lookup_hash(
        "login", _normalize_username(name.translate(_INVISIBLE_CHARACTERS)).casefold()
    )


def find_user(vault: Vault, name: str) -> User | None:
    login = vault.get(Login, compute_login_id(vault, name))
    return vault.get(User, login.user) if login else None


def list_staff(vault: Vault, *, before: str | None, limit: int) -> list[User]:
    """Return up to `limit + 1` staff and admins. The extra one indicates that another page follows."""
    return vault.list_records(User, tag=_STAFF_TAG, before=before, limit=limit + 1)


def has_staff(vault: Vault) -> bool:
    return bool(vault.list_records(User, tag=_STAFF_TAG, limit=1))


def add_user(vault: Vault, actor: Actor | None, name: str, password: str, role: Role) -> User:
    """Create an account. `actor` is None for self-registration. A password set by an admin is temporary."""
    name = _normalize_username(name)
    if not _is_valid_username(name):
        raise build_field_error("username", _("A user name has 3 to 64 letters or numbers, and no spaces."))
    user = User(
        name=name,
        role=role,
        password=hash_password(password, name),
        must_change_password=actor is not None and actor.role == "admin",
    )

    def save_user(transaction: Transaction) -> str:
        login_id = compute_login_id(vault, name)
        if transaction.get(Login, login_id):
            raise ApiError(409, "name_taken", _("That user name is taken. Choose another."))
        transaction.touch_lock(LOGINS_LOCK)
        transaction.put(Login(id=login_id, user=user.id))
        transaction.put(user)
        transaction.add_audit_entry("user.add", user.id, changes=[f"role.{role}"])
        return user.id

    # A repeated request returns the id that the first one created, which is not `user.id`.
    return vault.require(User, vault.run_transaction(actor or user.to_actor(), save_user))


def update_user(
    vault: Vault,
    actor: Actor,
    user_id: str,
    *,
    role: Role | None = None,
    disabled: bool | None = None,
    password: str | None = None,
    reset_second_factor: bool = False,
    version: str | None = None,
) -> User:
    """Change another user's account, and revoke all of its tokens. An argument of None changes nothing.

    Raise the 409 error if `version` is given and is not the account's current version.
    """
    target = vault.get(User, user_id)
    if not target or (target.role == "woman" and actor.role != "operator"):
        raise build_not_found_error()
    if actor.id == user_id:
        raise ApiError(409, "own_account", _("Ask another admin to change your own account."))
    password_hash = None if password is None else hash_password(password, target.name)

    def save_changes(transaction: Transaction) -> None:
        user = transaction.require(User, user_id)
        if version not in (None, user.version):
            message = _("Someone else has just changed this. Check what it says now, and try again.")
            raise ApiError(409, "edit_conflict", message)
        is_changed = {
            f"role.{role}": role not in (None, user.role),
            "disabled" if disabled else "enabled": disabled not in (None, user.disabled),
            "password": bool(password_hash),
            "second_factor": reset_second_factor,
        }
        if role is not None:
            user.role = role
        if disabled is not None:
            user.disabled = disabled
        if password_hash:
            user.password = password_hash
            user.must_change_password = actor.role == "admin"
        if reset_second_factor:
            user.totp = None
            user.totp_offered = None
            user.recovery = []
        if password_hash or reset_second_factor:
            clear_login_attempts(vault, transaction, compute_login_id(vault, user.name))
        user.revoke_tokens()
        transaction.put(user)
        transaction.add_audit_entry(
            "user.change", user_id, changes=[code for code in is_changed if is_changed[code]]
        )

    vault.run_transaction(actor, save_changes)
    return vault.require(User, user_id)
