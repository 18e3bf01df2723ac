"""The SQLite file and its write-ahead log."""

import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cervirisk.clinic.stores.contract import ANY_VERSION, ChangeCursor, EncryptedRecord, StoreUnavailableError
from cervirisk.clinic.stores.migrations import SCHEMA_VERSION
from cervirisk.clinic.stores.sqlite.store import SQLiteStore
from cervirisk.clinic.stores.sqlite.wal import read_logged_heads


def open_store(directory):
    return closing(SQLiteStore(directory / "clinic.sqlite3", SCHEMA_VERSION))


def add_notes(store, prefix, count=3):
    for index in range(count):
        store.commit([EncryptedRecord("note", f"{prefix}{index}", bytes(3000), ANY_VERSION)])


def copy_files(source, target):
    """Copy in another process: closing a database here would release this process's locks on it."""
    subprocess.run(["cp", "-R", source, target], check=True)


def read_checksums(directory):
    paths = [directory / "clinic.sqlite3", directory / "clinic.sqlite3-wal"]
    return subprocess.run(["cksum", *paths], capture_output=True, check=True).stdout


@pytest.fixture
def old_copy(tmp_path):
    """A copy of the database in `live`, which has had more commits since."""
    with open_store(tmp_path / "live") as store:
        add_notes(store, "early")
    shutil.copy(tmp_path / "live" / "clinic.sqlite3", tmp_path / "copy")
    with open_store(tmp_path / "live") as store:
        add_notes(store, "later")
    return tmp_path / "copy"


@pytest.mark.parametrize("source", ["older", "another clinic", "not a database"])
def test_a_copy_beside_the_log_of_a_crashed_process_is_refused(tmp_path, old_copy, source):
    if source == "another clinic":
        with open_store(tmp_path / "other") as store:
            add_notes(store, "other", 7)  # its commit number is within the log's range
        old_copy = tmp_path / "other" / "clinic.sqlite3"
    elif source == "not a database":
        old_copy.write_text("text")
    with open_store(tmp_path / "live") as store:
        add_notes(store, "last")
        copy_files(tmp_path / "live", tmp_path / "crashed")
    copy_files(old_copy, tmp_path / "crashed" / "clinic.sqlite3")
    checksums = read_checksums(tmp_path / "crashed")
    with pytest.raises(StoreUnavailableError, match=r"does not match its write-ahead log.*clinic restore"):
        open_store(tmp_path / "crashed")
    assert read_checksums(tmp_path / "crashed") == checksums


@pytest.mark.parametrize("logged_commit_count", [0, 3])
def test_a_copy_over_the_file_of_a_running_process_is_refused(tmp_path, old_copy, logged_commit_count):
    with open_store(tmp_path / "live") as store:
        add_notes(store, "last", logged_commit_count)
        copy_files(old_copy, tmp_path / "live" / "clinic.sqlite3")
        checksums = read_checksums(tmp_path / "live")
        for operation in (lambda: add_notes(store, "refused"), lambda: store.list_records("note", limit=1)):
            with pytest.raises(StoreUnavailableError, match="clinic restore"):
                operation()
    assert read_checksums(tmp_path / "live") == checksums


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["add", "add many", "erase", "expire", "checkpoint", "purge"]), max_size=8))
def test_the_files_that_a_crash_leaves_always_open_whole(tmp_path_factory, operations):
    directory = tmp_path_factory.mktemp("crash")
    with open_store(directory / "live") as store:
        for index, operation in enumerate(operations):
            match operation:
                case "add":
                    store.commit([EncryptedRecord("note", str(index), b"x", expires=5)])
                case "add many":  # exceeds the threshold of the automatic checkpoint
                    store.commit([EncryptedRecord("bulk", str(index), bytes(4_500_000))])
                case "erase":
                    store.commit([EncryptedRecord("note", "0", None, ANY_VERSION)])
                case "expire":
                    store.delete_expired(10)
                case "purge":
                    store.purge_replaced_records()
                case "checkpoint":
                    with closing(sqlite3.connect(store.description)) as connection:
                        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        copy_files(directory / "live", directory / "crashed")
        with open_store(directory / "crashed") as recovered_store:
            assert recovered_store.read_changes(ChangeCursor()) == store.read_changes(ChangeCursor())
    shutil.rmtree(directory)


@pytest.mark.parametrize("commit_number", [0, 127, 40_000, 2**23, 2**31, 2**47])
def test_the_log_is_parsed_as_sqlite_reads_it(tmp_path, commit_number):
    with open_store(tmp_path) as store:
        with closing(sqlite3.connect(store.description, autocommit=True)) as connection:
            connection.execute("UPDATE head SET last_commit = ?", [commit_number])
        add_notes(store, "note", 1)
        _, head = store.read_changes(ChangeCursor())
        assert head.version == commit_number + 1
        assert read_logged_heads(tmp_path / "clinic.sqlite3")[-1] == head


def test_commits_are_flushed_to_the_drive(tmp_path):
    with open_store(tmp_path) as store, store._database.acquire_connection() as connection:
        pragmas = [
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "fullfsync")
        ]
    assert pragmas == [2, 1]


def test_no_write_or_checkpoint_overlaps_that_of_another_connection(tmp_path):
    with open_store(tmp_path) as store, open_store(tmp_path) as other_store, ThreadPoolExecutor(2) as pool:
        with other_store._database.write_lock:
            futures = [pool.submit(add_notes, store, "note", 1), pool.submit(store._database.truncate_log)]
            assert not wait(futures, timeout=0.3).done
            assert store.list_records("note", limit=1) == [], "reads need no lock"
        assert [future.result() for future in futures] == [None, True]
