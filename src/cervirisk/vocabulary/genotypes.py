"""Parse an HPV result that may report each genotype separately."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby

from cervirisk.vocabulary.result_tokens import SEPARATOR, AmbiguousResultError, ParsedResult, tokenize_result
from cervirisk.vocabulary.results import HIGH_RISK_TYPES, RESULT_VALUES, ResultValue, normalize_types

_LOW_RISK_TYPES = (
    "6",
    "11",
    "26",
    "40",
    "42",
    "43",
    "44",
    "53",
    "54",
    "61",
    "67",
    "69",
    "70",
    "73",
    "81",
    "82",
)
_KNOWN_TYPES = frozenset((*HIGH_RISK_TYPES, *_LOW_RISK_TYPES, "other"))
_POOL_PATTERN = re.compile(r"\d+(?:[/_]\d+)+")
_OVERALL: tuple[str, ...] = ()
"""The key of a result that names no genotype."""


@dataclass
class _Clause:
    result: ResultValue | None = None
    types: list[str] = field(default_factory=list)
    is_result_first: bool = False


def _tokenize_types(text: str) -> list[str] | None:
    """Tokenize `text`, joining the numbers of a pooled channel such as "18_45" into one token."""
    tokens = tokenize_result("hpv", re.sub(r"(?<=\d)\.0$", "", text.strip()))
    if tokens is None or any(token.isdecimal() and token not in _KNOWN_TYPES for token in tokens):
        return None
    for pool in _POOL_PATTERN.findall(text):
        numbers = re.split("[/_]", pool)
        for index in range(len(tokens)):
            if tokens[index : index + len(numbers)] == numbers:
                tokens[index : index + len(numbers)] = ["/".join(normalize_types(numbers))]
    return tokens


def _is_type(token: str) -> bool:
    return token == "other" or token[0].isdecimal()


def _split_clauses(tokens: list[str]) -> list[_Clause]:
    """Pair each result with the types that follow it ("POS 16 NEG 18") or precede it ("16 POS 18 NEG")."""
    results: dict[str, ResultValue] = {value: value for value in RESULT_VALUES}
    clauses: list[_Clause] = []
    for is_separator, group in groupby(tokens, SEPARATOR.__eq__):
        if is_separator:
            continue
        segment = list(group)
        is_result_first = segment[0] in results and (len(segment) == 1 or segment[-1] not in results)
        segment_clauses = [_Clause(is_result_first=is_result_first)]
        for token in segment:
            if segment_clauses[-1].result and (token in results or not is_result_first):
                segment_clauses.append(_Clause(is_result_first=is_result_first))
            if token in results:
                segment_clauses[-1].result = results[token]
            else:
                segment_clauses[-1].types.append(token)
        for clause in segment_clauses:
            previous = clauses[-1] if clauses else None
            # A list continues across commas: "POS 16, 18" and "16, 18 POS".
            if previous and not clause.result and (previous.is_result_first or not previous.result):
                previous.types += clause.types
            elif previous and not previous.result and not (clause.is_result_first and clause.types):
                previous.types += clause.types
                previous.result = clause.result
            else:
                clauses.append(clause)
    return clauses


def parse_hpv_types(text: str) -> tuple[str, ...] | None:
    """Return the genotypes in a list or a column header, or None if `text` holds anything else.

    >>> parse_hpv_types("16,18"), parse_hpv_types("HPV 18_45"), parse_hpv_types("Other HR HPV")
    (('16', '18'), ('18/45',), ('other',))
    """
    tokens = [token for token in _tokenize_types(text) or () if token not in (SEPARATOR, "high_risk")]
    return normalize_types(tokens) if tokens and all(map(_is_type, tokens)) else None


def _expand_pools(types: tuple[str, ...]) -> set[str]:
    return {number for name in types for number in name.split("/")}


def combine_type_results(results: Mapping[tuple[str, ...], ResultValue]) -> ParsedResult:
    """Combine the result of each group of genotypes into one HPV result. The key `()` is the overall result.

    Raises
    ------
    AmbiguousResultError
        If the results conflict, or if none is positive and the negatives do not cover every high-risk type.

    Examples
    --------
    >>> combine_type_results({("16",): "negative", ("18",): "negative", ("other",): "positive"}).types
    ('other',)
    """

    def select_types(value: ResultValue) -> tuple[str, ...]:
        return normalize_types(name for types, result in results.items() if result == value for name in types)

    overall, positive_types = results.get(_OVERALL), select_types("positive")
    negative_types = _expand_pools(select_types("negative"))
    if _expand_pools(positive_types) - set(_LOW_RISK_TYPES):
        if overall == "negative" or negative_types.intersection(positive_types):
            raise AmbiguousResultError("The HPV result is both positive and negative.")
        return ParsedResult("positive", types=positive_types)
    if positive_types and overall != "negative":
        raise AmbiguousResultError(
            "Only low-risk HPV types are positive; the high-risk result is not stated."
        )
    excludes_16_and_18 = negative_types >= {"16", "18"}
    if overall == "positive":
        return ParsedResult("positive", types=("other",) if excludes_16_and_18 else ())
    for value in ("pending", "inadequate", "unknown"):
        if value in results.values():
            return ParsedResult(value)
    # Types 66 and 68 are absent from some validated assays.
    if overall or (
        excludes_16_and_18 and ("other" in negative_types or negative_types >= set(HIGH_RISK_TYPES[:12]))
    ):
        return ParsedResult("negative")
    raise AmbiguousResultError("Only some HPV types are negative; the result for the others is not stated.")


def parse_hpv_result(text: str) -> ParsedResult | None:
    """Parse an HPV result with any genotypes. A genotype with no result is positive."""
    tokens = _tokenize_types(text)
    if not tokens:
        return None
    if set(tokens) - {SEPARATOR} == {"high_risk"}:
        return ParsedResult("positive")
    results: dict[tuple[str, ...], ResultValue] = {}
    for clause in _split_clauses([token for token in tokens if token != "high_risk"]):
        result = clause.result or "positive"
        if results.setdefault(normalize_types(clause.types), result) != result:
            raise AmbiguousResultError("The HPV result has two different values.")
    return combine_type_results(results) if results else None
