"""Normalization of names for matching."""

import re
import unicodedata


def split_words(name: str) -> list[str]:
    """Split `name` into lower-case words without accents.

    >>> split_words("TimeToRecurrence"), split_words("Años.fumando")
    (['time', 'to', 'recurrence'], ['anos', 'fumando'])
    """
    decomposed = unicodedata.normalize("NFKD", name)
    unaccented = "".join(character for character in decomposed if not unicodedata.combining(character))
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unaccented)
    return re.findall(r"[^\W_]+", separated.casefold())


def normalize_name(name: str) -> str:
    """Remove case, accents, spaces and punctuation from `name`. A name without words is unchanged."""
    return "".join(split_words(name)) or name
