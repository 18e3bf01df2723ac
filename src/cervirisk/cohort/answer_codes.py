"""The codes in a column of answers: those for a missing value, and those for yes and no."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cervirisk.errors import InputError, quote_text
from cervirisk.tables.applying import get_cell_keys
from cervirisk.tables.mapping import ColumnSpec, Question
from cervirisk.tables.missing_codes import SURVEY_CODES, detect_missing_codes
from cervirisk.tables.spellings import MISSING_CODES, NO_WORDS, YES_WORDS
from cervirisk.tables.table import Table
from cervirisk.vocabulary.questionnaire import QuestionnaireItem

MIN_SURVEY_CODE = 77
"""A smaller number is a missing-value code only if it is outside the item's range."""


def get_item_missing_codes(item: QuestionnaireItem) -> list[float]:
    """Return the conventional missing-value codes that cannot be answers to `item`."""
    max_answer = item.high if item.name == "age" else min(item.high, 98)
    # `item.low` is not used: 9 is a conventional code in a yes/no column, but an age of 9 is an error.
    codes = [code for code in MISSING_CODES if code < 0 or code > max_answer]
    return codes + [code for code in SURVEY_CODES if code > item.high]


def find_item_missing_codes(item: QuestionnaireItem, values: np.ndarray) -> list[float]:
    """Return the codes in `values` that cannot be answers to `item`, or that lie far from all other answers."""
    is_suspect = (values < 0) | (values >= min(MIN_SURVEY_CODE, item.high + 1))
    suspects = np.unique(values[is_suspect])
    codes = set(get_item_missing_codes(item))
    if item.name != "age" and not codes.issuperset(np.intersect1d(suspects, SURVEY_CODES).tolist()):
        codes.update(code for code in detect_missing_codes(values) if code in SURVEY_CODES)
    return [value for value in suspects.tolist() if value in codes]


def ask_yes_no_codes(column: str, values: np.ndarray) -> Question | None:
    """Return a question if a yes/no column is coded otherwise than 0 and 1, so that 1 may not mean yes."""
    other_count = np.count_nonzero(values > 1)
    if not other_count:
        return None
    answers = values[~np.isnan(values)]
    codes = np.unique(answers)
    is_one_based = 0 not in codes and 2 in codes and (other_count >= 2 or len(answers) >= 3)
    if len(codes) > 5 or (codes % 1).any() or not (is_one_based or other_count >= max(0.1 * len(answers), 5)):
        return None
    return Question(
        "ambiguous-codes",
        (column,),
        f"{quote_text(column)} is a yes or no, but is coded {', '.join(f'{code:g}' for code in codes)}: "
        "1 may mean yes or no.",
        'Give --mapping a file with the columns "column" and "labels", and in it the labels '
        "1=no | 2=yes or 1=yes | 2=no. Or recode the column as 0 and 1.",
        field="labels",
    )


def adapt_stored_labels(spec: ColumnSpec, table: Table, labelled_columns: Collection[str]) -> ColumnSpec:
    """Return a model's `spec` without its yes/no codes if the column in `table` is plainly 0 and 1.

    `labelled_columns` are those whose labels the training file declared, and which hold only for such files.
    """
    is_yes_by_code = {
        code: text.lower() in YES_WORDS
        for code, text in (spec.labels or {}).items()
        if code.isdecimal() and text.lower() in YES_WORDS | NO_WORDS
    }
    if not is_yes_by_code or is_yes_by_code.items() <= {"0": False, "1": True}.items():
        return spec
    if spec.column in table.value_labels:
        return replace(spec, labels=None)
    codes = set(get_cell_keys(table.cells[spec.column].unique()).drop_nulls())
    if "0" in codes and "0" not in is_yes_by_code:
        return replace(spec, labels=None)
    if is_yes_by_code.get("0") and spec.name in labelled_columns and codes & {"0", "1"}:
        raise InputError(
            f"{table.source}, {quote_text(spec.column)}: 0 was labelled yes in the model's training file, but "
            "usually means no. Give --mapping a file in which its labels are 0=no | 1=yes or 0=yes | 1=no."
        )
    return spec
