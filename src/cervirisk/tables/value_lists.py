"""Cells that hold several values, such as "16,18" or "pain; bleeding"."""

import re
from collections.abc import Collection

from cervirisk.tables.spellings import NO_WORDS, ZERO_WORDS

MAX_LIST_VALUES = 50
_SEPARATOR_PATTERN = re.compile(r"\s*(?:[,;|&]|\+(?=\s*\w))\s*|\s+(?:and|y|et|e)\s+")
_EMPTY_LIST_WORDS = NO_WORDS | ZERO_WORDS | {"0"}


def split_values(text: str) -> list[str]:
    """Return the values in the normalized cell `text`. A word such as "none" is the empty list."""
    return [] if text in _EMPTY_LIST_WORDS else [value for value in _SEPARATOR_PATTERN.split(text) if value]


def are_value_lists(spellings: Collection[str]) -> bool:
    """Return whether a column's distinct, normalized `spellings` are combinations of a few values.

    >>> are_value_lists(["16", "18", "52", "16,18", "16,52"]), are_value_lists(["1", "2", "5", "1,5", "2,5"])
    (True, False)
    """
    value_lists = [split_values(text) for text in spellings]
    combinations = [values for values in value_lists if len(values) > 1]
    distinct_values = {value for values in value_lists for value in values}
    if not combinations or len(distinct_values) > MAX_LIST_VALUES:
        return False
    later_values = {value for values in combinations for value in values[1:]}
    first_values = {values[0] for values in value_lists if values}
    if len(later_values & first_values) < 0.7 * len(later_values):
        return False
    if not all(value.isdecimal() for value in later_values):
        return len(combinations) > 1 and not any(re.fullmatch(r"\d+\.\d+", value) for value in later_values)
    # A decimal comma has one digit after it somewhere, or a usual fraction; a thousands mark has three.
    has_long_list = any(len(values) > 2 for values in combinations) and max(map(len, later_values)) < 3
    has_two_digits = all(re.fullmatch(r"[1-9]\d", value) for value in later_values)
    return has_long_list or (has_two_digits and not later_values <= {"25", "50", "75"})
