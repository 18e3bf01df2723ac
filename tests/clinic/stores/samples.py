"""The stored samples of each format version, and the decrypted contents of a store."""

import copy
import json
import shutil
from contextlib import closing
from pathlib import Path

VERSION_1_DIRECTORY = Path(__file__).parents[1] / "version-1"
VERSION_2_DIRECTORY = Path(__file__).parents[1] / "version-2"


def install_key(location, directory):
    location.data_dir.mkdir(exist_ok=True)
    shutil.copy(directory / "clinic.key", location.data_dir)


def install_store(location, directory):
    """Copy the sample in `directory` for the kind of store at `location`, and its key."""
    install_key(location, directory)
    if not location.store_url:
        shutil.copy(directory / "clinic.sqlite3", location.data_dir)
        return
    from bson import json_util
    from pymongo import MongoClient

    with MongoClient(location.store_url) as client:
        for name, documents in json_util.loads((directory / "mongodb.json").read_text()).items():
            client.get_default_database()[name].insert_many(documents)


def install_version_1_store(location):
    install_store(location, VERSION_1_DIRECTORY)


def predict_schema_2_contents(contents):
    """Return the only changes that the migration may make to the version 1 sample's `contents`."""
    expected = copy.deepcopy(contents)
    expected.pop("import/last", None)
    (owner,) = (key.removeprefix("diary/") for key in expected if key.startswith("diary/"))
    for key, (_, content) in list(expected.items()):
        if key.startswith("receipt/") and isinstance(content["result"], list) and owner in content["result"]:
            expected[key] = (owner, content | {"owner": owner})
    return expected | {"schema/schema": (None, {"id": "schema", "version": 2})}


def find_keyring(location, store):
    return location.key_locator.find_keyring(store.get_records("secrets", ["secrets"])[0].body)


def read_contents(location, **options):
    """Return the tag and decrypted JSON of each record that never expires, by storage key. Migrate nothing."""
    with closing(location.open_store(create=False, **options)) as store:
        keyring = find_keyring(location, store)
        return {
            record.storage_key: (record.tag, json.loads(keyring.decrypt(record.body, record.storage_key)))
            for record in store.read_snapshot()
            if not record.expires
        }
