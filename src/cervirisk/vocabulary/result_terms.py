"""Parse the text of a result, as a register or a cohort states it, into its value, grade, types or method."""

from collections.abc import Iterable
from functools import lru_cache

from cervirisk.vocabulary.genotypes import combine_type_results, parse_hpv_result, parse_hpv_types
from cervirisk.vocabulary.result_tokens import SEPARATOR, AmbiguousResultError, ParsedResult, tokenize_result
from cervirisk.vocabulary.results import (
    CANCER_GRADES,
    EXAMINATION_FINDINGS,
    GRADES,
    RESULT_VALUES,
    ResultKind,
    TreatmentMethod,
)

__all__ = [
    "AmbiguousResultError",
    "ParsedResult",
    "combine_type_results",
    "get_result_rank",
    "infer_graded_kind",
    "parse_hiv_status",
    "parse_hpv_types",
    "parse_result_text",
]

_METHODS_BY_EXTENT: tuple[TreatmentMethod, ...] = (
    "other",
    "cryotherapy",
    "thermal_ablation",
    "excision",
    "hysterectomy",
)
_GENERIC_WORDS = {
    *("low", "high", "minor", "major", "benign", "malignant", "cancer", "carcinoma", "invasive"),
    *("normal", "abnormal", "negative", "positive", "none", "unknown"),
}
"""Values that any kind of column may hold, and that therefore identify no test."""


def _select_last[T: str](ordered_values: Iterable[T], meanings: set[str]) -> T | None:
    return next((value for value in reversed(list(ordered_values)) if value in meanings), None)


def _resolve_suspicion(kind: ResultKind, meanings: set[str]) -> str:
    """Return the meaning of "suspicious": doubt in a biopsy or about a lower grade, and otherwise cancer."""
    grade = _select_last(GRADES.get(kind, ()), meanings)
    is_ungraded_lesion = grade is None and "intraepithelial" in meanings
    if kind == "biopsy" or is_ungraded_lesion or grade not in (None, *CANCER_GRADES):
        return "doubt"
    return "cancer" if kind == "cytology" else "suspected_cancer"


@lru_cache(maxsize=4096)
def parse_result_text(kind: ResultKind, text: str) -> ParsedResult | None:
    """Parse `text` as a result of `kind`, in English, Spanish, French or Portuguese.

    Returns
    -------
    ParsedResult or None
        None if any word is unknown. Yes, no, 1 and 0 are unknown: they may state only that a test was done.
        Of several grades, the highest is returned.

    Raises
    ------
    AmbiguousResultError
        If `text` expresses doubt, contradicts itself, or is negative for only some HPV types.

    Examples
    --------
    >>> parse_result_text("cytology", "LIE-AG").grade, parse_result_text("biopsy", "CIN II-III").grade
    ('hsil', 'cin3')
    >>> parse_result_text("hpv", "POS HPV16; NEG HPV18").types
    ('16',)
    """
    meanings = set(tokenize_result(kind, text) or ()) - {SEPARATOR}
    if not meanings - {"doubt"}:
        return None
    if "suspicion" in meanings:
        meanings.add(_resolve_suspicion(kind, meanings))
    if "doubt" in meanings:
        raise AmbiguousResultError("The result is stated with doubt, or as alternatives.")
    if "not_done" in meanings:
        if kind != "treatment" and len(meanings) > 1:
            raise AmbiguousResultError("The test has a result, and is also stated as not done.")
        return ParsedResult(is_done=False)
    if kind == "hpv":
        return parse_hpv_result(text)
    if kind == "treatment":
        return ParsedResult(method=_select_last(_METHODS_BY_EXTENT, meanings))
    if kind == "examination":
        return ParsedResult(finding=_select_last(EXAMINATION_FINDINGS, meanings))
    grade = _select_last(GRADES.get(kind, ()), meanings)
    values = [value for value in RESULT_VALUES if value in meanings or (grade and value == "positive")]
    if len(values) > 1:
        raise AmbiguousResultError(f"The result is both {values[0]} and {values[1]}.")
    if not values and "intraepithelial" in meanings:
        return None  # A benign finding does not make an ungraded lesion negative.
    # Only a benign finding remains if there is no value.
    return ParsedResult(values[0] if values else "negative", grade)


def parse_hiv_status(text: str) -> bool | None:
    """Return the HIV status that `text` states, or None if it states none.

    >>> parse_hiv_status("Reactive"), parse_hiv_status("não reagente"), parse_hiv_status("not detected")
    (True, False, None)
    """
    meanings = set(tokenize_result("hiv", text) or ()) - {SEPARATOR}
    return "positive" in meanings if meanings in ({"positive"}, {"negative"}) else None


def get_result_rank(kind: ResultKind, parsed: ParsedResult) -> int | None:
    """Return 0 for a negative, the 1-based position in `GRADES[kind]` for a grade, and otherwise None."""
    if parsed.grade:
        return GRADES[kind].index(parsed.grade) + 1
    return 0 if parsed.result == "negative" else None


def infer_graded_kind(texts: Iterable[str]) -> ResultKind | None:
    """Return the test on whose scale all `texts` are results, with at least one specific grade, or None.

    >>> infer_graded_kind(["NILM", "LSIL", "HSIL"]), infer_graded_kind(["normal", "CIN1", "CIN3"])
    ('cytology', 'biopsy')
    >>> infer_graded_kind(["low", "high"]) is None
    True
    """
    distinct_texts = set(texts)
    words = {text.strip().casefold() for text in distinct_texts}
    if words <= _GENERIC_WORDS:
        return None
    grade_counts: dict[ResultKind, int] = {}
    names_cin = any("cin" in word.replace("carcin", "") or word.startswith("nic") for word in words)
    kinds: tuple[ResultKind, ...] = ("biopsy", "cytology") if names_cin else ("cytology", "biopsy")
    for kind in (*kinds, "colposcopy", "via"):
        grades = set()
        for text in distinct_texts:
            try:
                parsed = parse_result_text(kind, text)
            except AmbiguousResultError:
                parsed = None
            if parsed is None:
                break
            grades.add(parsed.grade)
        else:
            grade_counts[kind] = len(grades - {None})
    if set(grade_counts) >= {"via"} and any(word.startswith(("susp", "sosp")) for word in words):
        return "via"
    return next((kind for kind, count in grade_counts.items() if count), None)
