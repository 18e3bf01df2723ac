"""A simulated later release, whose migration step rewrites, adds and deletes records.

As a script, it migrates the store at DATA_DIR and STORE_URL when a line arrives on standard input, and prints
the previous version. It kills itself at its database write number KILL_AT, or never if that is 0.
"""

import os
import signal
import sqlite3
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

from cervirisk.clinic.stores.keys import Keyring
from cervirisk.clinic.stores.location import ClinicLocation
from cervirisk.clinic.stores.migrations import MIGRATIONS, SCHEMA_VERSION, migrate_store

FUTURE_VERSION = SCHEMA_VERSION + 1


def rewrite_records(records):
    for patient in records.read("patient"):
        patient["details"]["name"] += " (migrated)"  # not idempotent, so a second application is detected
        records.update("patient", patient)
    for user in records.read("user"):
        records.update("user", user | {"facility": "main"})
    for index in range(2):  # together larger than one MongoDB chunk
        records.put("attachment", {"id": str(index), "content": "x" * 1_200_000}, tag="main")
    for entry in records.read("held"):
        records.delete("held", entry["id"])


def migrate_to_future(location, step=rewrite_records):
    with closing(location.open_store(schema_version=FUTURE_VERSION)) as store:
        return migrate_store(store, Keyring(location.key_path), MIGRATIONS | {FUTURE_VERSION: step})


def install_kill_switch(location, kill_at):
    """Kill this process just before a write statement on SQLite, or just after a write command on MongoDB."""
    write_counter = count(1)

    def count_write():
        if next(write_counter) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    if location.store_url:
        from pymongo import monitoring

        class WriteListener(monitoring.CommandListener):
            def started(self, event):
                pass

            def failed(self, event):
                pass

            def succeeded(self, event):
                if event.command_name in ("insert", "update", "commitTransaction"):
                    count_write()

        monitoring.register(WriteListener())
        return

    connect = sqlite3.connect

    def trace_statement(statement):
        if statement.startswith(
            ("ALTER", "PRAGMA user_version =", "UPDATE", "INSERT", "PRAGMA wal_checkpoint")
        ):
            count_write()

    def connect_with_trace(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(trace_statement)
        return connection

    sqlite3.connect = connect_with_trace


if __name__ == "__main__":
    data_dir, store_url, kill_at = sys.argv[1:]
    location = ClinicLocation(Path(data_dir), store_url or None)
    install_kill_switch(location, int(kill_at))
    print("ready", flush=True)
    sys.stdin.readline()
    print(migrate_to_future(location))
