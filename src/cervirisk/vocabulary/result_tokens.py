"""Tokenize the text of a result into the meanings of `result_phrases`."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from cervirisk.vocabulary.result_phrases import PHRASES
from cervirisk.vocabulary.results import ExaminationFinding, Grade, ResultValue, TreatmentMethod

MAX_TEXT_LENGTH = 300
SEPARATOR = ";"
# A hyphen is a minus sign only in "-ve", or where it ends a word, as in "HPV16-, HPV18+".
_WORD_PATTERN = re.compile(
    r"[+-]ve\b|(?<=[\w(])-(?=[\s,;)/]|$)|(?<=\w )-$|[^\W\d_]+|\d+|[^\w\s/.:'\u2019&\u2013\u2014-]"
)
_SEPARATOR_PATTERN = re.compile(r"[,()\[\]|\n]")


class AmbiguousResultError(ValueError):
    """The text is recognized, but has two plausible readings."""


@dataclass(frozen=True, slots=True)
class ParsedResult:
    """The fields of a `ScreeningResult` that one text states."""

    result: ResultValue | None = None
    grade: Grade | None = None
    types: tuple[str, ...] = ()
    method: TreatmentMethod | None = None
    finding: ExaminationFinding | None = None
    is_done: bool = True


def _split_words(text: str) -> tuple[str, ...]:
    decomposed = unicodedata.normalize("NFKD", text.strip().casefold().replace("\N{MINUS SIGN}", "-"))
    unaccented = "".join(character for character in decomposed if not unicodedata.combining(character))
    return tuple(_SEPARATOR_PATTERN.sub(SEPARATOR, word) for word in _WORD_PATTERN.findall(unaccented))


@cache
def _build_phrase_index(kind: str) -> tuple[dict[tuple[str, ...], str], int]:
    """Return the meaning of each phrase of `kind`, and the word count of the longest."""
    meanings = {
        _split_words(phrase) or (phrase,): meaning
        for table in PHRASES[kind]
        for meaning, phrases in table.items()
        for phrase in phrases.split("|")
    }
    return meanings, max(map(len, meanings))


def tokenize_result(kind: str, text: str) -> list[str] | None:
    """Return the meanings, separators and (for HPV) numbers in `text`, or None if any word is unknown.

    The longest phrase wins, so "not detected" is never read as "detected". An unknown word may be a negation,
    so it is never skipped.

    >>> tokenize_result("hpv", "HPV 16 not detected, other HR positive")
    ['16', 'negative', ';', 'other', 'high_risk', 'positive']
    """
    if len(text) > MAX_TEXT_LENGTH:
        return None
    meanings, max_length = _build_phrase_index(kind)
    words = _split_words(text)
    tokens = []
    start = 0
    while start < len(words):
        if words[start] == SEPARATOR:
            tokens.append(SEPARATOR)
            start += 1
            continue
        for end in range(min(len(words), start + 2 * max_length), start, -1):
            phrase = tuple(word for word in words[start:end] if word != SEPARATOR)
            if words[end - 1] != SEPARATOR and phrase in meanings:
                tokens.append(meanings[phrase])
                break
        else:
            if kind != "hpv" or not words[start].isdecimal():
                return None
            tokens.append(words[start])
        start = end
    return [token for token in tokens if token != "filler"]
