"""Normalization and comparison of personal names in any script."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from itertools import combinations, pairwise

from anyascii import anyascii
from rapidfuzz.distance import OSA

MIN_FUZZY_WORD_LENGTH = 3
_MAX_WORD_COUNT = 8
_MAX_WORD_LENGTH = 40
_CACHE_SIZE = 32_768
_APOSTROPHES = frozenset("'`\u00b4\u2018\u2019\u02b9\u02bb\u02bc\u02be\u02bf\u0640")
_ACCENTS = re.compile("[\u0300-\u036f]")
_OPTIONAL_POINTS = re.compile("[\u0591-\u05c7\u064b-\u065f\u0670]")
"""Hebrew and Arabic vowel points, which most writers omit."""
_SYLLABLE_CHARACTER = re.compile("([\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff])")
"""Han and Hangul characters. Names in these scripts have no spaces, so each character is a word."""
_LATIN_LETTER = re.compile("[\u00df-\u02af]")
_SPELLING_VARIANTS = {
    "ph": "f", "ee": "i", "oo": "u", "ou": "u", "ch": "ch", "ce": "se", "ci": "si",
    "c": "k", "q": "k", "y": "i", "w": "v", "z": "s",
}  # fmt: skip
_SPELLING_PATTERN = re.compile("|".join(_SPELLING_VARIANTS))
_SILENT_LETTERS = re.compile(r"([a-z])(?=\1)|(?<=[bdgkt])h|(?<=[aeiou])h$|[^a-z0-9]")
_VOWELS = str.maketrans("", "", "aeiouh")


class NameAgreement(IntEnum):
    """How closely two names agree. A higher value is closer."""

    NONE = 0
    PARTIAL = 1
    """They share a word and differ in another, as sisters' names do."""
    DISTANT = 2
    TYPO = 3
    """One omits a word, or has one wrong letter in a long word."""
    VARIANT = 4
    """They sound alike."""
    EQUAL = 5


def normalize_digits(text: str) -> str:
    """Replace the decimal digits of any script by ASCII digits."""
    if text.isascii():
        return text
    return "".join(str(unicodedata.decimal(character, character)) for character in text)


def _split_token(token: str) -> list[str]:
    """Split `token` at punctuation into lower-case words, keeping every combining mark."""
    characters = (
        character if unicodedata.category(character)[0] in "LMN" else " "
        for character in unicodedata.normalize("NFKC", token.replace("\u00b4", "")).casefold()
        if character not in _APOSTROPHES and unicodedata.category(character) != "Cf"
    )
    return _SYLLABLE_CHARACTER.sub(r" \1 ", normalize_digits("".join(characters))).split()


def _remove_accents(word: str) -> str:
    word = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
    return _LATIN_LETTER.sub(lambda letter: anyascii(letter[0]).lower(), word)


@lru_cache(maxsize=_CACHE_SIZE)
def _normalize_token(token: str) -> tuple[str, ...]:
    if token.isascii() and token.isalnum():
        return (token.lower(),)
    return tuple(filter(None, map(_remove_accents, _split_token(token))))


def split_name(name: str) -> list[str]:
    """Return the words of `name` without case, accents or apostrophes. Vowel signs are kept.

    >>> split_name("Łucja O'Neil-Đặng"), split_name("मीना") == split_name("मोना")
    (['lucja', 'oneil', 'dang'], False)
    """
    return [word for token in name.split() for word in _normalize_token(token)]


def normalize_name(name: str) -> str:
    """Return a key for `name` that ignores case, accents, apostrophes and word order."""
    return " ".join(sorted(split_name(name))) or name


@lru_cache(maxsize=_CACHE_SIZE)
def encode_word(word: str) -> str:
    """Return a Latin phonetic code for a word of `split_name`, which its usual spellings share.

    >>> encode_word("meena"), encode_word("मीना"), encode_word("मोना")
    ('mina', 'mina', 'mona')
    """
    latin = word if word.isascii() else anyascii(_OPTIONAL_POINTS.sub("", word)).lower()
    code = _SILENT_LETTERS.sub("", _SPELLING_PATTERN.sub(lambda match: _SPELLING_VARIANTS[match[0]], latin))
    return (code or word)[:_MAX_WORD_LENGTH]


def encode_name(words: list[str]) -> tuple[str, ...]:
    """Return the phonetic codes of `words`, in their order."""
    return tuple(map(encode_word, words[:_MAX_WORD_COUNT]))


def list_code_pairs(codes: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return each sorted pair of `codes`. A name that omits a word shares a pair with the whole name."""
    return list(combinations(sorted(codes), 2)) or [("", codes[0])]


def remove_vowels(code: str) -> str:
    """Return the consonants of `code`. Transliterations of one name differ mostly in their vowels."""
    return code.translate(_VOWELS) or code


def has_conflicting_accents(name: str, other_name: str) -> bool:
    """Return whether both names accent one word differently, as Thúy and Thủy do."""
    if name == other_name or name.isascii() or other_name.isascii():
        return False
    accented_words, other_accented_words = (
        {word for word in _split_token(text) if _remove_accents(word) != word} for text in (name, other_name)
    )
    return not set(map(_remove_accents, accented_words - other_accented_words)).isdisjoint(
        map(_remove_accents, other_accented_words - accented_words)
    )


def has_conflicting_order(name: str, other_name: str) -> bool:
    """Return whether two names of the same words differ by more than the position of the family name.

    >>> has_conflicting_order("김민지", "김지민"), has_conflicting_order("Ana María Soto", "Soto, Ana María")
    (True, False)
    """
    if name == other_name:
        return False
    words, other_words = split_name(name), split_name(other_name)
    is_rotation = f" {' '.join(words)} " in f" {' '.join(other_words * 2)} "
    return not is_rotation and words != other_words[::-1]


def _compare_codes(code: str, other: str) -> NameAgreement:
    """Compare two phonetic codes that are not equal."""
    if not (code.isalpha() and other.isalpha()):
        return NameAgreement.NONE
    short_length, long_length = sorted((len(code), len(other)))
    if short_length == 1:  # an initial
        return NameAgreement.DISTANT if code[0] == other[0] else NameAgreement.NONE
    distance = OSA.distance(code, other, score_cutoff=2)
    if distance == 1 and long_length >= MIN_FUZZY_WORD_LENGTH:
        # Many short names differ in one letter, as Mina and Mona do.
        return NameAgreement.TYPO if long_length >= 5 else NameAgreement.DISTANT
    consonants = remove_vowels(code)
    if (distance == 2 and long_length >= 6) or (len(consonants) > 1 and consonants == remove_vowels(other)):
        return NameAgreement.DISTANT
    return NameAgreement.NONE


def _join_words(codes: tuple[str, ...], other_codes: tuple[str, ...]) -> tuple[str, ...]:
    """Join two adjacent words that the other name writes as one, as in Mary Ann and Maryann."""
    for index, (first, second) in enumerate(pairwise(codes)):
        joined = first + second[first[-1] == second[0] :]
        if joined in other_codes and first not in other_codes and second not in other_codes:
            return (*codes[:index], joined, *codes[index + 2 :])
    return codes


def compare_names(codes: tuple[str, ...], other_codes: tuple[str, ...]) -> NameAgreement:
    """Compare two results of `encode_name`, in any word order. The result is at most `VARIANT`."""
    if len(codes) != len(other_codes):
        codes, other_codes = _join_words(codes, other_codes), _join_words(other_codes, codes)
    shorter, longer = (codes, other_codes) if len(codes) <= len(other_codes) else (other_codes, codes)
    unmatched, remaining = [], list(longer)
    for code in shorter:
        if code in remaining:
            remaining.remove(code)
        else:
            unmatched.append(code)
    agreement = NameAgreement.VARIANT
    if len(shorter) < len(longer):
        agreement = NameAgreement.TYPO if len(shorter) > 1 else NameAgreement.DISTANT
    for code in unmatched:
        word_agreement, closest = max((_compare_codes(code, other), other) for other in remaining)
        if word_agreement is NameAgreement.NONE:
            return NameAgreement.PARTIAL if len(unmatched) < len(shorter) else NameAgreement.NONE
        remaining.remove(closest)
        agreement = min(agreement, word_agreement)
    return min(agreement, NameAgreement.DISTANT) if len(unmatched) > 1 else agreement


def build_typo_pattern(code: str) -> str:
    """Return a regular expression for the codes that are within one edit of `code`."""
    if len(code) < MIN_FUZZY_WORD_LENGTH or not (code.isalpha() and code.isascii()):
        return re.escape(code)
    variants = [f"{code[:index]}[a-z]?{code[index + 1 :]}" for index in range(len(code))]
    variants += [f"{code[:index]}[a-z]{code[index:]}" for index in range(len(code) + 1)]
    variants += [
        f"{code[:index]}{code[index + 1]}{code[index]}{code[index + 2 :]}" for index in range(len(code) - 1)
    ]
    return f"(?:{'|'.join(variants)})"
