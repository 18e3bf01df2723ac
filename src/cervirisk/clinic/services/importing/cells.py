"""Parse one cell of a register with the shared vocabulary. Each parser raises ValueError with the admin's message."""

import re
from contextlib import suppress
from typing import cast

import polars as pl

from cervirisk.clinic.domain.details import ClosedReason
from cervirisk.clinic.domain.fields import normalize_line
from cervirisk.clinic.domain.names import normalize_digits
from cervirisk.clinic.i18n.language import _
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.tables.applying import apply_labels, get_cell_keys, recode_cells
from cervirisk.tables.mapping import NO, YES, ColumnSpec
from cervirisk.tables.spellings import NO_WORDS, TICK_MARKS, YES_WORDS, ZERO_WORDS
from cervirisk.vocabulary import register
from cervirisk.vocabulary.names import normalize_name
from cervirisk.vocabulary.result_terms import AmbiguousResultError, ParsedResult, parse_result_text
from cervirisk.vocabulary.results import KINDS_WITHOUT_RESULT, ResultKind, ResultValue

MAX_LINE_LENGTH = 200
NOT_DONE = ParsedResult(is_done=False)
_YES_NO_SPEC = ColumnSpec("", type="yes_no")
_EXPONENT_PATTERN = re.compile(r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d\d?")
_SYMPTOM_BY_KEY = {
    normalize_name(name): symptom
    for symptom, names in register.SYMPTOM_ALIASES.items()
    for name in (symptom, *names)
}


def read_text(cells: pl.Series, spec: ColumnSpec) -> pl.Series:
    """Return `cells` as normalized text with `spec` applied, and null where a cell is missing.

    In the column of a test or treatment, "not done" is kept, since with a date it is not a pending result.
    In a status column, "declined" is kept, although elsewhere it means that she did not answer.
    """
    text = recode_cells(cells, ColumnSpec(spec.column, type="text").fill_unstated(spec))
    is_status = spec.item == "closed_reason" or spec.item in register.CLOSURE_ALIASES
    if not is_status and spec.item not in register.RESULT_ALIASES:
        return text
    is_stated = get_closure if is_status else _states_not_done
    keys = get_cell_keys(apply_labels(cells, spec))
    stated = [key for key in keys.filter(text.is_null()).drop_nulls().unique() if is_stated(key)]
    return keys.zip_with(keys.is_in(stated).fill_null(False), text) if stated else text


def get_closure(text: str) -> ClosedReason | None:
    """Return the closure that the lower-case `text` names, or None."""
    field = register.CLOSURE_BY_STATUS_WORD.get(text) or register.get_register_field(text)
    return cast(ClosedReason, field) if field in register.CLOSURE_ALIASES else None


def _states_not_done(text: str) -> bool:
    with suppress(AmbiguousResultError):
        return parse_result_text("via", text) == NOT_DONE
    return False


def parse_boolean(text: str) -> bool | None:
    """Return whether `text` is a yes or a tick, or None if it is neither that nor a no."""
    if text in YES_WORDS or text in TICK_MARKS or text in ("1", "1.0"):
        return True
    if text in NO_WORDS or text in ZERO_WORDS or text in ("0", "0.0"):
        return False
    return {YES: True, NO: False}.get(SCREENING_LEXICON.translate_cell(text, _YES_NO_SPEC))


def parse_yes_or_no(text: str) -> bool:
    if (answer := parse_boolean(text)) is None:
        raise ValueError(_("Write yes or no."))
    return answer


def parse_line(text: str) -> str:
    if len(line := normalize_line(text)) > MAX_LINE_LENGTH:
        raise ValueError(_("This may have 200 characters."))
    return line


def parse_identifier(text: str) -> str:
    """Parse a record number or a phone number."""
    if _EXPONENT_PATTERN.fullmatch(text.strip()):
        raise ValueError(
            _(
                "Excel has rounded this long number and dropped its last digits. "
                "Format the column as text, and enter the numbers again from the original."
            )
        )
    return parse_line(text)


def parse_result(kind: ResultKind, text: str) -> ParsedResult:
    """Parse a test's result, a treatment or an examination."""
    try:
        parsed = parse_result_text(kind, normalize_digits(text))
    except AmbiguousResultError:
        raise ValueError(
            _("This has more than one reading. Write the whole test's result, or its grade.")
        ) from None
    if parsed:
        return parsed
    if kind in KINDS_WITHOUT_RESULT:
        return ParsedResult() if parse_yes_or_no(text) else NOT_DONE
    raise ValueError(_("Write positive, negative, inadequate or pending."))


def parse_genotype(text: str) -> ParsedResult | None:
    """Parse a cell of a column that lists HPV types. Return None if it names none."""
    if parse_boolean(text) is False:
        return None
    parsed = parse_result("hpv", text)
    return parsed if parsed.result == "positive" else None


def parse_type_result(text: str) -> ResultValue | None:
    """Parse a cell of the column of one HPV type."""
    if (is_positive := parse_boolean(text)) is not None:
        return "positive" if is_positive else "negative"
    with suppress(AmbiguousResultError):
        return (parse_result_text("hpv", text) or parse_result("hpv", text)).result
    return parse_result("via", re.sub(r"(other )?(hr )?hpv ?[\d_/]*", "", text)).result  # as in "NEG HPV16"


def parse_symptoms(text: str) -> dict[str, bool]:
    """Parse `text` as a list of symptom names, or else as yes or no."""
    matches = [_SYMPTOM_BY_KEY.get(normalize_name(part)) for part in re.split(r"[,;/]| and | y ", text)]
    return {name: True for name in matches if name} if all(matches) else {"symptoms": parse_yes_or_no(text)}


def parse_status(text: str) -> ClosedReason | None:
    if text in register.OPEN_STATUS_WORDS:
        return None
    if not (reason := get_closure(text)):
        raise ValueError(_("Write active, died, moved, transferred or declined."))
    return reason


def parse_closure(text: str) -> bool:
    """Parse a cell of a column such as "Dead": a yes or no, a status, or the date on which it happened."""
    if (answer := parse_boolean(text)) is not None:
        return answer
    return len(re.findall(r"\d", text)) >= 4 or parse_status(text) is not None
