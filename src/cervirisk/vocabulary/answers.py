"""The questionnaire's validation rules, applied to a matrix of answers in which NaN is a missing value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cervirisk.vocabulary.questionnaire import ITEMS, QuestionnaireItem

_YEARS_SINCE_FIRST = "stds_years_since_first"
_YEARS_SINCE_LAST = "stds_years_since_last"
_DIAGNOSIS_TIME_ITEMS = (_YEARS_SINCE_FIRST, _YEARS_SINCE_LAST)


def describe_valid_answer(item: QuestionnaireItem) -> str:
    """Describe the valid answers to `item`, for error messages."""
    if item.kind == "yes_no":
        return "yes or no (1 or 0)"
    noun = "whole number" if item.kind == "count" else "number"
    return f"a {noun} from {item.low:g} to {item.high:g}"


def get_invalid_mask(item: QuestionnaireItem, values: np.ndarray) -> np.ndarray:
    """Return a mask of the invalid `values`. A fractional count, which imputation produces, is valid."""
    is_invalid = (values < item.low) | (values > item.high)
    if item.kind == "yes_no":
        is_invalid |= (values > 0) & (values < 1)
    return is_invalid


@dataclass(frozen=True)
class Contradiction:
    """Rows whose answers are mutually inconsistent, and the columns to treat as missing in those rows."""

    message: str
    columns: tuple[str, ...]
    row_indices: np.ndarray


class AnswerRules:
    """Skip logic and consistency rules for a list of column names. No rule applies to a non-item name."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._index_by_name = {name: index for index, name in enumerate(names) if name in ITEMS}
        self.follow_ups = [
            (self._index_by_name[parent_name], index)
            for name, index in self._index_by_name.items()
            if (parent_name := ITEMS[name].asked_if) and parent_name in self._index_by_name
        ]
        """Pairs of column indices: a yes/no parent question, and a follow-up that is asked after a yes."""

    def fill_implied_answers(self, answers: np.ndarray) -> None:
        """Fill, in place, the missing values that skip logic determines.

        A positive follow-up implies a yes to its parent, and a no to the parent implies a follow-up of 0.
        """
        for parent_index, follow_up_index in self.follow_ups:
            is_implied = np.isnan(answers[:, parent_index]) & (answers[:, follow_up_index] > 0)
            answers[is_implied, parent_index] = 1
        for parent_index, follow_up_index in self.follow_ups:
            is_implied = np.isnan(answers[:, follow_up_index]) & (answers[:, parent_index] == 0)
            answers[is_implied, follow_up_index] = 0

    def find_contradictions(self, columns: Sequence[np.ndarray]) -> list[Contradiction]:
        """Return the contradictions in `columns`, which are in the order of `names`."""
        return [
            Contradiction(message, column_names, np.flatnonzero(is_violated))
            for message, column_names, is_violated in self._evaluate_rules(columns)
            if is_violated.any()
        ]

    def clear_contradictions(self, answers: np.ndarray) -> list[Contradiction]:
        """Set the contradictory cells of `answers` to NaN in place, and return the contradictions."""
        contradictions = self.find_contradictions(list(answers.T))
        for contradiction in contradictions:
            for name in contradiction.columns:
                answers[contradiction.row_indices, self._index_by_name[name]] = np.nan
        return contradictions

    def _evaluate_rules(
        self, columns: Sequence[np.ndarray]
    ) -> Iterator[tuple[str, tuple[str, ...], np.ndarray]]:
        """Yield each consistency rule's message, its columns and a mask of the rows that violate it."""
        values = {name: columns[index] for name, index in self._index_by_name.items()}
        if "age" in values:
            age_limit = values["age"] + 1  # Age is usually given in completed years.
            for name in values:
                if ITEMS[name].within_age:
                    yield f"{name} is above age", (name,), values[name] >= age_limit
        for parent_index, follow_up_index in self.follow_ups:
            parent, follow_up = self.names[parent_index], self.names[follow_up_index]
            # Without a diagnosis these times often hold a placeholder, so they never invalidate the "no".
            invalid_names = (follow_up,) if follow_up in _DIAGNOSIS_TIME_ITEMS else (parent, follow_up)
            is_violated = (values[parent] == 0) & (values[follow_up] > 0)
            yield f"{parent} is no but {follow_up} is above 0", invalid_names, is_violated
        if all(name in values for name in _DIAGNOSIS_TIME_ITEMS):
            is_violated = values[_YEARS_SINCE_LAST] > values[_YEARS_SINCE_FIRST]
            yield f"{_YEARS_SINCE_LAST} is above {_YEARS_SINCE_FIRST}", _DIAGNOSIS_TIME_ITEMS, is_violated
