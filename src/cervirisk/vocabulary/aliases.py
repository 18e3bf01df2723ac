"""Lookup of questionnaire items by their column aliases."""

from collections.abc import Iterable

from cervirisk.vocabulary.names import normalize_name
from cervirisk.vocabulary.questionnaire import ITEMS

# Any study may contain these items, so they alone do not identify a cervical screening cohort.
# fmt: off
_GENERIC_ITEMS = frozenset({
    "age", "smokes", "pregnancies", "hiv", "aids", "hepatitis_b", "syphilis", "dx", "biopsy", "cytology",
    "smokes_years", "smokes_pack_years", "dx_cancer",
})
# fmt: on
_ITEM_NAME_BY_ALIAS = {
    normalize_name(alias): item.name for item in ITEMS.values() for alias in (item.name, *item.aliases)
}


def get_item_name(column: str) -> str | None:
    """Return the name of the item that has `column` as an alias, or None."""
    return _ITEM_NAME_BY_ALIAS.get(normalize_name(column))


def is_questionnaire(columns: Iterable[str]) -> bool:
    """Return whether `columns` follow the questionnaire.

    One matching name is not sufficient: the range of `age` must not apply to a study of children.
    """
    item_names = [get_item_name(column) for column in columns]
    matched_names = {name for name in item_names if name}
    has_only_items = None not in item_names
    return len(matched_names) >= 2 and (has_only_items or bool(matched_names - _GENERIC_ITEMS))
