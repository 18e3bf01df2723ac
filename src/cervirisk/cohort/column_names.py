"""Resolution of user-supplied column names, and their mapping to questionnaire items."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.header import ColumnMatcher
from cervirisk.vocabulary.aliases import get_item_name
from cervirisk.vocabulary.names import normalize_name
from cervirisk.vocabulary.questionnaire import ITEMS


def map_columns_to_items(columns: Sequence[str], mapping: Mapping[str, str] | None = None) -> dict[str, str]:
    """Map each of `columns` that is a questionnaire item to the item's name. `mapping` overrides aliases."""
    item_by_column = {column: item_name for column in columns if (item_name := get_item_name(column))}
    for mapped_column, alias in (mapping or {}).items():
        item_name = get_item_name(alias)
        if not item_name:
            raise InputError(
                f"The mapping names {quote_text(alias)}, which is not a questionnaire item. "
                f"Items: {', '.join(ITEMS)}."
            )
        item_by_column = {column: name for column, name in item_by_column.items() if name != item_name}
        item_by_column[require_column(mapped_column, columns, "The mapping")] = item_name
    column_by_item: dict[str, str] = {}
    for column, item_name in item_by_column.items():
        first_column = column_by_item.setdefault(item_name, column)
        if first_column != column:
            raise InputError(
                f"Columns {quote_text(first_column)} and {quote_text(column)} both stand for {item_name}. "
                "Rename or remove one, or choose one with --mapping."
            )
    return item_by_column


def match_column(name: str, columns: Sequence[str]) -> str | None:
    """Return the column that matches `name` exactly, after normalization, or as an alias of the same item.

    Return None if no column matches, and raise `InputError` if several do.
    """
    if name in columns:
        return name
    matches = [column for column in columns if normalize_name(column) == normalize_name(name)]
    if not matches and (item_name := get_item_name(name)):
        matches = [column for column in columns if get_item_name(column) == item_name]
    if len(matches) > 1:
        raise InputError(f"{quote_text(name)} could be any of {format_names(matches)}. Spell it exactly.")
    return matches[0] if matches else None


def require_column(name: str, columns: Sequence[str], option_name: str) -> str:
    """Return `match_column(name, columns)`, or raise an `InputError` that names `option_name`."""
    column = match_column(name, columns)
    if column is not None:
        return column
    if suggestions := get_close_matches(name, columns, n=1):
        hint = f"Did you mean {quote_text(suggestions[0])}?"
    else:
        hint = f"Columns: {format_names(columns, max_count=40)}."
    raise InputError(f"{option_name} names {quote_text(name)}, but there is no such column. {hint}")


def build_column_matcher(names: Iterable[str]) -> ColumnMatcher:
    """Return a predicate that accepts any spelling or alias of one of `names`."""
    canonical_names = set(map(_get_canonical_name, names))
    return lambda column: _get_canonical_name(column) in canonical_names


def _get_canonical_name(name: str) -> str:
    return get_item_name(name) or normalize_name(name)
