"""Evaluation of the conditions that describe a never-verified group, as a model card stores them."""

import re
from collections.abc import Mapping

_CLAUSE_PATTERN = re.compile(r'"([^"]+)" is (not )?(.+?)(?: and (?=")|$)')


def list_condition_columns(condition: str) -> list[str]:
    """Return the columns that `condition` names."""
    return [name for name, _, _ in _CLAUSE_PATTERN.findall(condition)]


def may_match_condition(condition: str, values: Mapping[str, str | None]) -> bool:
    """Return whether a patient with these normalized test results may satisfy `condition`.

    A clause about a column that is not in `values` may be true.

    >>> condition = '"hpv_result" is yes or positive and "cytology_grade" is not hsil'
    >>> [may_match_condition(condition, {"hpv_result": "positive", "cytology_grade": x}) for x in ("hsil", None)]
    [False, True]
    """
    return all(
        name not in values or _matches_label(label, values[name]) != bool(negation)
        for name, negation, label in _CLAUSE_PATTERN.findall(condition)
    )


def _matches_label(label: str, value: str | None) -> bool:
    if value is None:
        return label.endswith("blank")
    if label == "no or negative":
        return value == "negative"
    return value != "negative" if label.startswith("yes or positive") else value == label
