"""The reminder to keep a copy of the key file. It returns after each rotation, which outdates every copy."""

from pathlib import Path

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.keys import KeyFile
from cervirisk.clinic.stores.records import KeyCopyConfirmation
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault
from cervirisk.errors import InputError


def get_uncopied_key_id(vault: Vault) -> str | None:
    """Return the current key's id, or None if an admin has confirmed that she has a copy of it."""
    vault.keyring.refresh()
    key_id = vault.keyring.current_key_id
    return None if vault.get(KeyCopyConfirmation, key_id) else key_id


def confirm_key_copy(vault: Vault, actor: Actor, key_id: str) -> None:
    """Record that the key `key_id` has been copied. Raise the 409 error if it is no longer the current key."""

    def write_confirmation(transaction: Transaction) -> None:
        vault.keyring.refresh()
        if key_id != vault.keyring.current_key_id:
            raise ApiError(409, "key_changed", _("The key has changed. Copy it again."))
        transaction.put(KeyCopyConfirmation(id=key_id), overwrite=True)
        transaction.add_audit_entry("key.confirm_copy")

    vault.run_transaction(actor, write_confirmation)


def copy_key(vault: Vault, actor: Actor, path: Path) -> None:
    """Write a copy of the key file to `path`, verify it and confirm it. Replace only an earlier copy."""
    key_file = vault.keyring.key_file
    if path.is_dir():
        raise InputError(
            f"{path} is a directory. Give the name of a file to write, such as {path / 'clinic.key'}."
        )
    if path.exists():
        if path.samefile(vault.keyring.path):
            raise InputError(f"{path} is the key file itself. Give a file on another device.")
        if not _is_earlier_copy(path, key_file):
            raise InputError(f"{path} exists and is not a copy of this clinic's key. Choose another name.")
    elif not path.parent.is_dir():  # creating it would hide that the device is not mounted
        raise InputError(f"The directory {path.parent} does not exist. Check that the device is connected.")
    key_file.write(path)
    if KeyFile.read(path) != key_file:
        raise InputError(f"{path} differs from what was written. Use another device.")
    confirm_key_copy(vault, actor, next(iter(key_file.ciphers)))


def _is_earlier_copy(path: Path, key_file: KeyFile) -> bool:
    try:
        return set(KeyFile.read(path).keys) <= set(key_file.keys)
    except InputError:
        return False
