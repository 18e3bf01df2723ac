"""Migrations of stores and backups between schema versions. They use only the store contract."""

from cervirisk.clinic.stores.migrations.record_set import JsonRecord, RecordSet
from cervirisk.clinic.stores.migrations.runner import MigrationError, migrate_records, migrate_store
from cervirisk.clinic.stores.migrations.steps import MIGRATIONS, SCHEMA_VERSION, Migration

__all__ = [
    "MIGRATIONS",
    "SCHEMA_VERSION",
    "JsonRecord",
    "Migration",
    "MigrationError",
    "RecordSet",
    "migrate_records",
    "migrate_store",
]
