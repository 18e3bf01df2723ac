"""The vocabulary of screening results, as the column mapping uses it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cervirisk.tables.lexicon import Lexicon
from cervirisk.tables.mapping import MISSING, NO, YES, ColumnSpec
from cervirisk.tables.spellings import MISSING_CODES, NO_WORDS, YES_WORDS, ZERO_WORDS
from cervirisk.vocabulary.names import split_words
from cervirisk.vocabulary.questionnaire import ITEMS
from cervirisk.vocabulary.result_terms import (
    AmbiguousResultError,
    ParsedResult,
    get_result_rank,
    infer_graded_kind,
    parse_hiv_status,
    parse_hpv_types,
    parse_result_text,
)
from cervirisk.vocabulary.results import ResultKind

_KIND_BY_TEST: dict[str, ResultKind] = {
    "cytology": "cytology",
    "biopsy": "biopsy",
    "hinselmann": "colposcopy",
    "schiller": "schiller",
}
_GENOTYPE_NAME_PATTERN = re.compile(
    r"g[eé]not[iy]p|\b(hpv|vph) ?(types?|tipos?)\b|\b(types?|tipos?) (de )?(hpv|vph)\b"
)
_NO_TYPE_WORDS = NO_WORDS | ZERO_WORDS | {"0"}
_MISSING_CODE_TEXTS = frozenset(f"{code:g}" for code in MISSING_CODES)


class ScreeningLexicon(Lexicon):
    """Recognizes columns of results, grades and HPV types, in English, Spanish, French and Portuguese."""

    def recognize_column(self, name: str, spellings: Sequence[str]) -> ColumnSpec | None:
        missing_codes = tuple(text for text in spellings if text in _MISSING_CODE_TEXTS)
        spellings = [text for text in spellings if text not in missing_codes]
        if genotype_spec := _recognize_genotypes(name, spellings, missing_codes):
            return genotype_spec
        if not any(re.search(r"[^\W\d_]", text) for text in spellings):
            return None
        if graded_spec := _recognize_grades(name, spellings, missing_codes):
            return graded_spec
        meanings = {_translate_result(text, name) for text in spellings}
        # Outside the questionnaire, an inconclusive result is a level of its own.
        if meanings <= ({YES, NO, MISSING} if name in ITEMS else {YES, NO}):
            return ColumnSpec(name, type="yes_no")
        return None

    def translate_cell(self, spelling: str, spec: ColumnSpec) -> str:
        if spec.type == "yes_no":
            return _translate_result(spelling, spec.name)
        if spec.type == "ordered" and spec.levels and spelling not in spec.levels:
            return _translate_grade(spelling, spec.levels)
        if spec.type == "several" and spec.levels and all(map(parse_hpv_types, spec.levels)):
            types = _parse_types(spelling)
            return spelling if types is None else "|".join(types) or NO
        return spelling


SCREENING_LEXICON = ScreeningLexicon()


def _parse_result(kind: ResultKind, text: str) -> ParsedResult | None:
    try:
        return parse_result_text(kind, text)
    except AmbiguousResultError:
        return None


def _translate_result(text: str, name: str) -> str:
    """Return yes, no or missing for a result. A grade is a yes only in the column of its own test."""
    if len(text) > 1 and (text in YES_WORDS or text in NO_WORDS):
        return YES if text in YES_WORDS else NO
    if len(text) <= 1 or text in ZERO_WORDS or not re.search(r"[^\W\d_]", text):
        return text
    if (is_positive := parse_hiv_status(text)) is not None:
        return YES if is_positive else NO
    kinds: Iterable[ResultKind] = [_KIND_BY_TEST[name]] if name in _KIND_BY_TEST else ("hpv", "via")
    for kind in kinds:
        parsed = _parse_result(kind, text)
        if parsed and (name in _KIND_BY_TEST or not (parsed.grade or parsed.types)):
            return {"positive": YES, "negative": NO}.get(parsed.result or "", MISSING)
    return text


def get_grade_ranks(levels: Sequence[str]) -> dict[str, int]:
    """Return the rank of each graded or negative level, or nothing if `levels` are not one test's results."""
    kind = infer_graded_kind(levels)
    if kind is None:
        return {}
    results = {level: _parse_result(kind, level) for level in levels}
    ranks = {level: get_result_rank(kind, parsed) for level, parsed in results.items() if parsed}
    return {level: rank for level, rank in ranks.items() if rank is not None}


def _recognize_grades(
    name: str, spellings: Sequence[str], missing_codes: tuple[str, ...]
) -> ColumnSpec | None:
    kind = infer_graded_kind(spellings)
    if kind is None:
        return None
    ranks = get_grade_ranks(spellings)
    results = [_parse_result(kind, text) for text in spellings if text not in ranks]
    if any(parsed and parsed.result == "positive" for parsed in results):
        # A positive without a grade has no position on the scale. A questionnaire item stays yes or no.
        return None if name in ITEMS else ColumnSpec(name, type="category", missing_codes=missing_codes)
    level_by_rank = {ranks[text]: text for text in sorted(ranks, key=len, reverse=True)}
    levels = tuple(level_by_rank[rank] for rank in sorted(level_by_rank))
    labels = {
        text: level_by_rank[ranks[text]] if text in ranks else MISSING
        for text in spellings
        if text not in levels
    }
    # The threshold of an abnormal biopsy is a choice of the study, such as CIN2 or CIN3.
    positive = None if kind == "biopsy" else tuple(level for level in levels if ranks[level])
    return ColumnSpec(
        name,
        type="ordered",
        labels=labels or None,
        levels=levels,
        positive=positive,
        missing_codes=missing_codes,
    )


def _translate_grade(text: str, levels: Sequence[str]) -> str:
    """Return the level that has the same grade as `text`."""
    kind = infer_graded_kind(levels)
    parsed = _parse_result(kind, text) if kind else None
    if kind is None or parsed is None:
        return text
    if parsed.result not in ("positive", "negative"):
        return MISSING
    rank = get_result_rank(kind, parsed)
    return next((level for level, level_rank in get_grade_ranks(levels).items() if level_rank == rank), text)


def _parse_types(text: str) -> tuple[str, ...] | None:
    """Return the HPV types that `text` reports, none for a negative result, or None for other text."""
    if text in _NO_TYPE_WORDS:
        return ()
    if types := parse_hpv_types(text):
        return types
    parsed = _parse_result("hpv", text)
    return parsed.types if parsed and (parsed.types or parsed.result == "negative") else None


def _recognize_genotypes(
    name: str, spellings: Sequence[str], missing_codes: tuple[str, ...]
) -> ColumnSpec | None:
    """Recognize a column of HPV types by its name, or by its values if they include types 16 and 18."""
    is_named = bool(_GENOTYPE_NAME_PATTERN.search(" ".join(split_words(name))))
    if name in ITEMS or not (is_named or any("16" in text for text in spellings)):
        return None
    category_spec = ColumnSpec(name, type="category", missing_codes=missing_codes)
    type_lists = [types for text in spellings if (types := _parse_types(text)) is not None]
    if len(type_lists) < len(spellings):
        has_lists = any(re.search("[,;]", text) for text in spellings)
        return category_spec if is_named and len(spellings) > 2 and not has_lists else None
    levels = sorted(
        {type_name for types in type_lists for type_name in types}, key=lambda text: (len(text), text)
    )
    if not levels or not (is_named or (len(levels) >= 3 and {"16", "18"} <= set(levels))):
        return None
    if any(len(types) > 1 for types in type_lists):
        return replace(category_spec, type="several", levels=tuple(levels))
    # A few ages can all be the numbers of types by chance.
    return category_spec if is_named or () in type_lists or not all(map(str.isdecimal, spellings)) else None
