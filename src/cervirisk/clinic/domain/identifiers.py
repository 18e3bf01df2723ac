"""Normalization and comparison of record numbers and phone numbers."""

import re
from functools import lru_cache

from cervirisk.clinic.domain.names import normalize_digits, split_name

MIN_PHONE_DIGITS = 6
_MAX_PHONE_DIGITS = 15
_PHONE_SUFFIX_LENGTH = 8
_PHONE_SEPARATOR = re.compile(r"[/,;|&\u060c]|\s(?:or|and|o|y|ou|et|e)\s|\s(?=\+)")
_PUNCTUATION = re.compile(r"[^0-9A-Za-z]+")
_NON_DIGITS = re.compile(r"[^0-9]+")
_MISSING_NUMBERS = frozenset({"na", "nd", "sn", "sd", "nil", "none", "null", "unknown", "new", "lost"})


def normalize_record_number(number: str) -> str:
    """Return a key for `number` without punctuation or leading zeros, or "" for a placeholder such as N/A."""
    key = _PUNCTUATION.sub("", number).lower() if number.isascii() else "".join(split_name(number))
    key = key.lstrip("0")
    return "" if key in _MISSING_NUMBERS else key


def split_digit_groups(number: str) -> list[str]:
    """Return the runs of digits in `number`, without leading zeros."""
    return [group.lstrip("0") for group in _NON_DIGITS.split(normalize_digits(number)) if group]


def has_same_digit_groups(number: str, other_number: str) -> bool:
    """Return False for two numbers of one key that are punctuated differently, as 1/23 and 12/3 are."""
    if number == other_number:
        return True
    groups, other_groups = split_digit_groups(number), split_digit_groups(other_number)
    return len(groups) != len(other_groups) or groups == other_groups


def is_same_number(number: str, other_number: str) -> bool:
    """Return whether both texts denote one record number."""
    key = normalize_record_number(number)
    return (
        bool(key)
        and key == normalize_record_number(other_number)
        and has_same_digit_groups(number, other_number)
    )


def _extract_digits(text: str) -> str:
    return _NON_DIGITS.sub("", normalize_digits(text))


def split_phones(text: str) -> list[str]:
    """Split `text` into the phone numbers that it lists, each as it was written.

    >>> split_phones("555 010 1234 / 555 010 9876"), split_phones("030/5550123")
    (['555 010 1234', '555 010 9876'], ['030/5550123'])
    """
    parts = [part.strip() for part in _PHONE_SEPARATOR.split(text) if part.strip()]
    if len(parts) == 1 and len(_extract_digits(text)) > _MAX_PHONE_DIGITS:
        parts = text.split()
    if len(parts) > 1 and sum(len(_extract_digits(part)) >= MIN_PHONE_DIGITS for part in parts) < 2:
        return [text.strip()]
    return parts


@lru_cache(maxsize=16)  # a summary needs the keys of one phone several times
def compute_phone_keys(text: str) -> tuple[str, ...]:
    """Return the last digits of each phone in `text`, without the prefixes that are often omitted."""
    digits = _extract_digits(text)
    numbers = [digits] if len(digits) < 2 * MIN_PHONE_DIGITS else map(_extract_digits, split_phones(text))
    return tuple(
        number[-_PHONE_SUFFIX_LENGTH:]
        for number in numbers
        if len(number) >= MIN_PHONE_DIGITS and number.strip(number[-1])  # 0000000 is a placeholder
    )


def is_same_phone(key: str, other_key: str) -> bool:
    """Compare two results of `compute_phone_keys`. A local number matches the same one with an area code."""
    return key.endswith(other_key) or other_key.endswith(key)
