"""The ids that version 0.1.0 derived for imported patients, which tell what their first row said."""

from cervirisk.clinic.stores.records import ClinicSecrets
from cervirisk.vocabulary.names import split_words


def compute_legacy_ids(secrets: ClinicSecrets, name: str, number: str, birth: str) -> list[str]:
    """Return the id that 0.1.0 gave the patient of this row, under each key that the clinic has had.

    `birth` is the birth date, or else her age and the row's date, as in "31.0 2024-05-20" or "31.0 None".
    """
    name_key = " ".join(sorted(split_words(name.casefold()))) or name
    number_key = "".join(split_words(number)).lstrip("0")
    return [digest[:24] for digest in secrets.compute_lookup_hashes("patient", name_key, number_key, birth)]
