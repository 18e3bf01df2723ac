"""The migration steps, one for each schema version after 1.

Any change to a stored type needs a step, even a new optional field, because the new schema version is what
stops older programs. To add one, write a function and list it in `MIGRATIONS`::

    def allow_several_phones(records: RecordSet) -> None:
        for patient in records.read("patient"):
            patient["details"]["phones"] = [patient["details"].pop("phone")]
            records.update("patient", patient)

A step sees plain JSON, and must not import a record type or a rule, which later releases will change. It may
run more than once on the same input, so it has no other side effects. A released step is never edited.
"""

from collections.abc import Callable

from cervirisk.clinic.stores.migrations.record_set import RecordSet

type Migration = Callable[[RecordSet], None]


def _assign_receipt_owners(records: RecordSet) -> None:
    """Tag the receipt of each check that a woman saved with her account, or delete it if that was erased."""
    erased_ids = {entry["user"] for entry in records.read("audit") if entry["action"] == "account.erase"}
    for receipt in records.read("receipt"):
        match receipt["result"]:
            case [str(owner), str()] if owner in erased_ids:
                records.delete("receipt", receipt["id"])
            case [str(owner), str()] if records.get_encrypted("user", owner):
                records.put("receipt", receipt | {"owner": owner}, tag=owner)


def migrate_to_schema_2(records: RecordSet) -> None:
    _assign_receipt_owners(records)
    for kind in ("import", "registration"):  # locks, which now have one kind
        for lock in records.read(kind):
            records.delete(kind, lock["id"])


MIGRATIONS: dict[int, Migration] = {
    2: migrate_to_schema_2,
}
"""For each schema version, the step that produces it from the previous version."""

SCHEMA_VERSION = max(MIGRATIONS)
"""The version of the stores and backups that this release writes."""
