"""The contract that both stores implement."""

import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from clinic.harness import wait_until

from cervirisk import InputError
from cervirisk.clinic.stores.contract import (
    ANY_VERSION,
    ChangeCursor,
    EncryptedRecord,
    StoreUnavailableError,
    WriteConflictError,
)
from cervirisk.clinic.stores.location import ClinicLocation
from cervirisk.clinic.stores.migrations import SCHEMA_VERSION


@pytest.fixture
def store(any_location):
    with closing(any_location.open_store()) as open_store:
        yield open_store


def get_ids(records):
    return [record.id for record in records]


def test_a_write_must_name_the_version_that_it_replaces(store):
    store.commit([EncryptedRecord("note", "a", b"1")])
    (original,) = store.get_records("note", ["a", "absent"])
    store.commit([original._replace(body=b"2")])
    for stale_write in (original, EncryptedRecord("note", "a", b"3"), original._replace(body=None)):
        with pytest.raises(WriteConflictError):
            store.commit([EncryptedRecord("note", "b", b"new"), stale_write])
    assert [record.body for record in store.get_records("note", ["a", "b"])] == [b"2"]
    assert store.get_records("other", ["a"]) == []


def test_records_are_listed_by_tag_and_id(store):
    store.commit(
        [EncryptedRecord("note", f"{index:02}", b"x", tag="odd" if index % 2 else None) for index in range(9)]
    )
    store.commit(
        [EncryptedRecord("note", "05", None, ANY_VERSION, tag="odd"), EncryptedRecord("notes", "99", b"x")]
    )
    assert get_ids(store.list_records("note", limit=2)) == ["08", "07"]
    assert get_ids(store.list_records("note", tag="odd", before="07", limit=9)) == ["03", "01"]


def test_changes_include_deletions_and_restart_for_the_cursor_of_another_store(store):
    store.commit(
        [
            EncryptedRecord("note", "a", b"1"),
            EncryptedRecord("note", "b", b"1"),
            EncryptedRecord("other", "c", b"1"),
        ]
    )
    records, cursor = store.read_changes(ChangeCursor(), "note")
    assert len(records) == 2
    assert store.read_changes(cursor) == ([], cursor)
    store.commit([EncryptedRecord("note", "a", None, ANY_VERSION)])
    assert [(record.id, record.body) for record in store.read_changes(cursor)[0]] == [("a", None)]
    assert len(store.read_changes(ChangeCursor("another", 99))[0]) == 3
    store.commit([EncryptedRecord("note", "a", b"recreated")])


def test_only_expired_records_are_deleted(store):
    store.commit(
        [
            EncryptedRecord("note", "expired", b"x", expires=5),
            EncryptedRecord("note", "unexpired", b"x", expires=50),
            EncryptedRecord("note", "permanent", b"x"),
        ]
    )
    store.delete_expired(10)
    assert set(get_ids(store.read_changes(ChangeCursor())[0])) == {"unexpired", "permanent"}


def test_a_commit_larger_than_a_mongodb_document_is_atomic(store):
    large_records = [EncryptedRecord("note", str(index), bytes(1_000_000)) for index in range(18)]
    with pytest.raises(WriteConflictError):
        store.commit([*large_records, EncryptedRecord("note", "x", b"x", version=7)])
    assert store.list_records("note", limit=1) == []
    store.commit(large_records)
    assert len(store.list_records("note", limit=99)) == 18


@pytest.mark.parametrize("body", [b"small", bytes(1_500_000)], ids=["small", "large"])
def test_a_guard_must_be_at_its_version_and_every_conflict_is_named(store, body):
    store.commit([EncryptedRecord("note", "guard", b"1"), EncryptedRecord("note", "a", b"1")])
    (guard,) = store.get_records("note", ["guard"])
    writes = [EncryptedRecord("note", name, body) for name in "abc"]
    with pytest.raises(WriteConflictError) as conflict:
        store.commit(writes, guards={"note/guard": guard.version + 1})
    assert conflict.value.storage_keys == {"note/a", "note/guard"}
    store.commit(writes[1:], guards={"note/guard": guard.version})
    assert get_ids(store.list_records("note", limit=9)) == ["guard", "c", "b", "a"]
    assert store.get_records("note", ["guard"]) == [guard]


def test_a_resolver_amends_a_commit_however_often_another_process_writes(any_location, store):
    store.commit([EncryptedRecord("note", "counter", b"0")])
    (stale_counter,) = store.get_records("note", ["counter"])
    stop = threading.Event()

    def increment_until_stopped():
        increment_count = 0
        with closing(any_location.open_store()) as other_store:
            while not stop.is_set():
                (counter,) = other_store.get_records("note", ["counter"])
                with suppress(WriteConflictError):
                    other_store.commit([counter._replace(body=b"%d" % (int(counter.body) + 1))])
                    increment_count += 1
                time.sleep(0.002)
        return increment_count

    def add_million(conflicting_keys):
        assert conflicting_keys == {"note/counter"}
        (counter,) = store.get_records("note", ["counter"])
        time.sleep(0.05)  # unless writers are blocked, the counter changes again
        return {
            "note/counter": counter._replace(body=b"%d" % (int(counter.body) + 1_000_000)),
            "bulk/0": None,
        }

    with ThreadPoolExecutor(1) as pool:
        increments = pool.submit(increment_until_stopped)
        try:
            wait_until(lambda: store.get_records("note", ["counter"]) != [stale_counter])
            bulk_writes = [EncryptedRecord("bulk", str(index), bytes(900_000)) for index in range(5)]
            store.commit([*bulk_writes, stale_counter], resolve=add_million)
        finally:
            stop.set()
    assert int(store.get_records("note", ["counter"])[0].body) == 1_000_000 + increments.result()
    assert get_ids(store.list_records("bulk", limit=9)) == ["4", "3", "2", "1"]


def test_a_write_that_a_resolver_adds_must_also_name_the_current_version(store):
    store.commit([EncryptedRecord("note", "a", b"1"), EncryptedRecord("note", "b", b"1")])
    stale_a, stale_b = (store.get_records("note", [record_id])[0] for record_id in "ab")
    store.commit([stale_a._replace(body=b"12"), stale_b._replace(body=b"12")])

    def append_digit(storage_keys):
        records = store.get_records("note", [key.removeprefix("note/") for key in storage_keys])
        return {
            record.storage_key: record._replace(body=record.body + b"3") for record in (stale_b, *records)
        }

    store.commit([stale_a._replace(body=b"13")], resolve=append_digit)
    assert [record.body for record in store.get_records("note", ["a", "b"])] == [b"123", b"123"]


def test_a_snapshot_is_of_one_commit_and_blocks_no_writer(store):
    record_ids = [f"{index:02}" for index in range(20)]  # more than one reply from MongoDB
    store.commit([EncryptedRecord("note", record_id, bytes(1_000_000)) for record_id in record_ids])
    snapshot = store.read_snapshot()
    first_record = next(snapshot)
    store.commit(
        [EncryptedRecord("note", "19", b"changed", ANY_VERSION), EncryptedRecord("note", "20", b"added")]
    )
    store.commit([EncryptedRecord("note", "18", None, ANY_VERSION)])
    assert [(record.id, len(record.body)) for record in (first_record, *snapshot)] == [
        (record_id, 1_000_000) for record_id in record_ids
    ]
    assert store.count_records() == {"note": 21}
    assert sorted(get_ids(store.read_snapshot("note")))[-3:] == ["17", "19", "20"]
    assert list(store.read_snapshot("not")) == []


INCREMENT_SCRIPT = """
import sys, pathlib
from cervirisk.clinic.stores.contract import EncryptedRecord, WriteConflictError
from cervirisk.clinic.stores.location import ClinicLocation
store = ClinicLocation(pathlib.Path(sys.argv[1]), sys.argv[2] or None).open_store()
commit_count = 0
while commit_count < 100:
    (counter,) = store.get_records("note", ["counter"])
    value = b"%d" % (int(counter.body) + 1)
    try:
        store.commit([counter._replace(body=value), EncryptedRecord("increment", value.decode(), b"x")])
        commit_count += 1
    except WriteConflictError:
        pass
"""


def test_concurrent_processes_lose_no_update(any_location, store):
    store.commit([EncryptedRecord("note", "counter", b"0")])
    command = [sys.executable, "-c", INCREMENT_SCRIPT, any_location.data_dir, any_location.store_url or ""]
    processes = [subprocess.Popen(command) for _ in range(3)]
    assert [process.wait(200) for process in processes] == [0] * 3
    assert store.get_records("note", ["counter"])[0].body == b"300"
    assert len(store.list_records("increment", limit=999)) == 300


def test_concurrent_threads_lose_no_update_and_fail_independently(store):
    store.commit([EncryptedRecord("note", "counter", b"0")])

    def increment_counter(index):
        store.commit([EncryptedRecord("independent", str(index), b"x")])
        while True:
            (counter,) = store.get_records("note", ["counter"])
            with suppress(WriteConflictError):
                return store.commit([counter._replace(body=b"%d" % (int(counter.body) + 1))])

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(increment_counter, range(48)))
    assert store.get_records("note", ["counter"])[0].body == b"48"
    assert len(store.list_records("independent", limit=99)) == 48


def test_a_newer_store_cannot_be_opened(any_location):
    any_location.open_store(schema_version=SCHEMA_VERSION + 1).close()
    with pytest.raises(InputError, match=rf"schema {SCHEMA_VERSION + 1}.*Upgrade cervirisk"):
        any_location.open_store()


def test_an_upgrade_moves_write_access_from_the_older_program_to_the_newer(any_location, store):
    store.commit([EncryptedRecord("note", "a", b"x", expires=5)])
    write = EncryptedRecord("note", "b", b"x")
    with closing(any_location.open_store(schema_version=SCHEMA_VERSION + 1)) as newer_store:
        with pytest.raises(StoreUnavailableError, match=f"expected {SCHEMA_VERSION + 1}"):
            newer_store.commit([write])
        newer_store.upgrade_schema()
        for operation in (
            lambda: store.commit([write]),
            lambda: store.delete_expired(10),
            lambda: store.read_changes(ChangeCursor()),
            store.upgrade_schema,
        ):
            with pytest.raises(StoreUnavailableError, match="Upgrade cervirisk"):
                operation()
        newer_store.commit([write])
        assert get_ids(newer_store.list_records("note", limit=9)) == ["b", "a"]


def test_a_commit_that_an_upgrade_overtakes_is_rejected(create_mongodb_url, tmp_path):
    location = ClinicLocation(tmp_path, create_mongodb_url())
    with (
        closing(location.open_store()) as store,
        closing(location.open_store(schema_version=SCHEMA_VERSION + 1)) as newer_store,
    ):

        def generate_writes_and_upgrade():
            yield from (EncryptedRecord("note", str(index), bytes(1_500_000)) for index in range(4))
            newer_store.upgrade_schema()

        with pytest.raises(StoreUnavailableError, match="Upgrade cervirisk"):
            store.commit(generate_writes_and_upgrade())
        assert newer_store.list_records("note", limit=1) == []


@pytest.mark.parametrize("later_commit_count", [0, 5])
def test_a_rolled_back_store_is_read_from_the_start(any_location, store, later_commit_count):
    store.commit([EncryptedRecord("note", "kept", b"x")])
    store.commit([EncryptedRecord("note", "lost", b"x")])
    _, cursor = store.read_changes(ChangeCursor())
    if any_location.store_url:
        store._records.delete_one({"_id": "note/lost"})
        store._head._heads.update_one({}, {"$set": {"last_commit": 1}})
    else:
        with closing(sqlite3.connect(any_location.data_dir / "clinic.sqlite3")) as connection:
            connection.executescript("DELETE FROM records WHERE id = 'lost'; UPDATE head SET last_commit = 1")
    for index in range(later_commit_count):
        store.commit([EncryptedRecord("other", str(index), b"x")])
    records, new_cursor = store.read_changes(cursor, "note")
    assert get_ids(records) == ["kept"]
    assert new_cursor.store_id != cursor.store_id
    assert store.read_changes(new_cursor) == ([], new_cursor)
