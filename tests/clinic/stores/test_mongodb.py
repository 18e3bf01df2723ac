"""What is particular to MongoDB: the replica set, abandoned transactions and staged commits."""

import time
from contextlib import closing
from dataclasses import replace

import pytest
from clinic.harness import build_location_options, find_free_port, start_mongod
from clinic.stores.samples import install_version_1_store, read_contents
from pymongo import MongoClient

from cervirisk import InputError
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.stores.contract import EncryptedRecord, WriteConflictError
from cervirisk.clinic.stores.location import ClinicLocation


@pytest.fixture
def mongodb_location(tmp_path, create_mongodb_url):
    return ClinicLocation(tmp_path / "data", create_mongodb_url())


def build_large_writes():
    return [EncryptedRecord("note", str(index), bytes(1_500_000)) for index in range(4)]


def leave_unfinished_staged_commit(database):
    """Turn three records into a schema 1 commit, of which the writer copied one chunk before it crashed."""
    version = database.head.find_one()["version"] + 1
    for kind in ("patient", "summary", "diary"):
        document = database.records.find_one_and_delete({"kind": kind}, {"version": False})
        database.staged.insert_one({"batch": "b", "writes": [document], "expires": 0})
    database.records.insert_one(document | {"version": version})
    database.head.update_one({}, {"$set": {"version": version, "pending": {"batch": "b"}}})


@pytest.mark.usefixtures("require_mongod")
def test_a_standalone_server_is_converted_in_place_by_the_steps_in_its_message(
    mongodb_location, tmp_path, run_cli
):
    install_version_1_store(mongodb_location)
    Clinic(mongodb_location).vault.store.close()
    expected = read_contents(mongodb_location)
    port = find_free_port()
    location = ClinicLocation(tmp_path / "standalone", f"mongodb://127.0.0.1:{port}/clinic")
    with start_mongod(tmp_path / "mongod", port) as process:
        install_version_1_store(location)
        with MongoClient(location.store_url) as client:
            leave_unfinished_staged_commit(client.clinic)
        named_set_location = replace(location, store_url=f"{location.store_url}?replicaSet=rs0")
        for operation in (
            lambda: Clinic(location),
            lambda: Clinic(named_set_location),
            location.initiate_replica_set,
        ):
            with pytest.raises(
                InputError, match=r"(?s)is standalone.*--replSet rs0.*clinic init-replica-set"
            ):
                operation()
        assert (location.data_dir / "clinic.key").exists()
        process.terminate()
        process.wait()
    with start_mongod(tmp_path / "mongod", port, "--replSet", "rs0"):
        with pytest.raises(InputError, match=r"has not been initiated.*clinic init-replica-set"):
            Clinic(location)
        assert (
            "rs0 is ready"
            in run_cli("clinic", "init-replica-set", *build_location_options(named_set_location)).stdout
        )
        with Clinic(location) as clinic:
            assert clinic.vault.migrated_from == 1
        assert read_contents(location) == expected


def test_the_open_transaction_of_a_killed_process_does_not_block_writers(mongodb_location):
    with (
        closing(mongodb_location.open_store()) as store,
        closing(mongodb_location.open_store()) as killed_store,
    ):
        session = killed_store._connection.client.start_session()
        session.start_transaction()
        killed_store._head._heads.update_one({}, {"$inc": {"last_commit": 100}}, session=session)
        # The server itself would abort that transaction only after this commit's timeout.
        store.commit([EncryptedRecord("note", "a", b"x")])
        assert store.get_records("note", ["a"])[0].version == 1
        session.end_session()


def test_any_process_completes_a_published_commit(mongodb_location, monkeypatch):
    with closing(mongodb_location.open_store()) as writer, closing(mongodb_location.open_store()) as reader:

        def crash(session):
            raise KeyboardInterrupt

        monkeypatch.setattr(writer._head, "_apply_pending_chunk", crash)
        with pytest.raises(KeyboardInterrupt):
            writer.commit(build_large_writes())
        assert len(reader.get_records("note", ["0", "1", "2", "3"])) == 4
        assert reader._staged.count_documents({}) == 0


def test_a_large_commit_is_uploaded_once_while_others_commit(mongodb_location):
    with (
        closing(mongodb_location.open_store()) as store,
        closing(mongodb_location.open_store()) as other_store,
    ):

        def generate_writes():
            for write in build_large_writes():
                other_store.commit([EncryptedRecord("audit", write.id, b"x")])
                assert other_store.list_records("note", limit=1) == []
                yield write

        store.commit(generate_writes())  # a generator cannot be uploaded twice
        assert store.count_records() == {"audit": 4, "note": 4}


def test_a_purge_deletes_the_chunks_of_an_abandoned_commit(mongodb_location):
    def generate_writes_and_crash():
        yield from build_large_writes()
        raise KeyboardInterrupt

    with closing(mongodb_location.open_store()) as store:
        with pytest.raises(KeyboardInterrupt):
            store.commit(generate_writes_and_crash())
        assert store._staged.count_documents({}) > 0
        store.purge_replaced_records()
        assert (store._staged.count_documents({}), store.count_records()) == (0, {})


def test_a_batch_that_has_lost_a_chunk_is_not_committed(mongodb_location):
    with (
        closing(mongodb_location.open_store()) as store,
        closing(mongodb_location.open_store()) as other_store,
    ):

        def generate_writes():
            yield from build_large_writes()
            other_store.delete_expired(time.time() + 100_000)  # its clock is more than a day ahead

        with pytest.raises(WriteConflictError):
            store.commit(generate_writes())
        assert store.count_records() == {}
        assert store._staged.count_documents({}) == 0
