"""Key rotation, after which a leaked key opens only earlier backups.

1. Add a key to the key file.
2. Commit new offline and look-up secrets under it. Every commit is conditional on the secrets' version, so from
   then on no process can write under an older key.
3. Encrypt every older record again, in one pass.
4. Retire the older keys for this store, and purge the replaced ciphertext from its files.

Servers may keep running. An interruption loses nothing, and the next rotation completes the work.
"""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path

from cervirisk.clinic.services.accounts.users import LOGINS_LOCK, Login, User, compute_login_id_under
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.clinic.stores.contract import EncryptedRecord, Store, WriteConflictError
from cervirisk.clinic.stores.keys import get_key_id
from cervirisk.clinic.stores.locking import FileLock
from cervirisk.clinic.stores.progress import ProgressCallback, ignore_progress, track_records
from cervirisk.clinic.stores.records import ClinicSecrets
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault

_BATCH_SIZE = 1000
_LOCK_TIMEOUT_SECONDS = 3600


def rotate_key(vault: Vault, on_progress: ProgressCallback = ignore_progress) -> int:
    """Replace the key and the secrets, and return the number of records that were encrypted again."""
    keyring = vault.keyring
    with FileLock(Path(f"{keyring.path.resolve()}.rotation.lock"), _LOCK_TIMEOUT_SECONDS):
        keyring.add_key()
        new_key_id = keyring.current_key_id
        replace_secrets(vault)
        record_counts = vault.store.count_records()
        records = track_records(
            _iterate_pages(vault.store, list(record_counts)),
            "Encrypting",
            sum(record_counts.values()),
            on_progress,
        )
        stale_records = (record for record in records if get_key_id(record.body or b"") != new_key_id)
        record_count = sum(
            _reencrypt_records(vault, batch) for batch in batched(stale_records, _BATCH_SIZE, strict=False)
        )
        keyring.retire_keys_before(new_key_id)
        on_progress("Purging", 0, 1)
        vault.store.purge_replaced_records()
        on_progress("Purging", 1, 1)
    vault.audit_read(OPERATOR, "key.rotate")
    return record_count


def replace_secrets(vault: Vault) -> None:
    """Replace the offline and look-up secrets, and atomically move every login to its id under the new one."""

    def write_secrets(transaction: Transaction) -> None:
        transaction.claim_lock(LOGINS_LOCK)
        old_secrets = transaction.require(ClinicSecrets, ClinicSecrets.KIND)
        new_secrets = old_secrets.rotate()
        transaction.put(new_secrets)
        for user in vault.iterate_records(User):
            transaction.delete(Login, compute_login_id_under(old_secrets, user.name))
            transaction.put(Login(id=compute_login_id_under(new_secrets, user.name), user=user.id))

    vault.run_transaction(OPERATOR, write_secrets)
    vault.refresh()


def _iterate_pages(store: Store, kinds: list[str]) -> Iterator[EncryptedRecord]:
    """Yield the live records of `kinds`. A snapshot would keep every replaced version until the last page."""
    for kind in kinds:
        before = None
        while page := store.list_records(kind, before=before, limit=_BATCH_SIZE):
            yield from page
            before = page[-1].id


def _reencrypt_records(vault: Vault, records: tuple[EncryptedRecord, ...]) -> int:
    writes = [
        record._replace(body=vault.keyring.reencrypt(record.body or b"", record.storage_key))
        for record in records
    ]
    while writes:
        try:
            vault.store.commit(writes)
            break
        except WriteConflictError as conflict:  # those records were deleted, or rewritten under the new key
            writes = [write for write in writes if write.storage_key not in conflict.storage_keys]
    return len(writes)
