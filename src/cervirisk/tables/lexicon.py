"""The interface through which a caller's vocabulary takes part in reading a column."""

from collections.abc import Sequence

from cervirisk.tables.mapping import ColumnSpec


class Lexicon:
    """A vocabulary of cell texts. This base class recognizes nothing. All spellings are normalized."""

    def recognize_column(self, name: str, spellings: Sequence[str]) -> ColumnSpec | None:
        """Return the type, levels and other fields of a column with these distinct `spellings`, or None."""
        return None

    def translate_cell(self, spelling: str, spec: ColumnSpec) -> str:
        """Return the standard text for `spelling` in a column of `spec.type`, or `spelling` if it has none.

        The standard text is "yes", "no", "missing", a level, or a list of values separated by "|".
        """
        return spelling


EMPTY_LEXICON = Lexicon()
