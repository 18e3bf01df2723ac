"""Referral rules: SQL conditions on a cohort's columns.

A cohort holds normalized values, and a rule has the file's. So each comparison is rewritten to the cohort's
encoding before polars parses it, which also finds every misspelt column or value.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.errors import InputError, quote_text
from cervirisk.studies.rule_values import RuleColumn

MAX_CONDITION_LENGTH = 2000
_MAX_NESTING = 20
_TEXT = r"'(?:[^']|'')*'"
_VALUE = rf"(?:{_TEXT}|[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?%?(?![\w.])|true\b|false\b)"
_TOKEN_PATTERN = re.compile(
    rf"""(?P<text>{_TEXT})
    |(?P<keyword>\d[\w.]*|(?:and|or|not|is|null|in|between|true|false|case|when|then|else|end)\b|\w+(?=\())
    |(?P<column>"(?:[^"]|"")+"|`[^`]+`|[^\W\d][\w.]*)
     (?:\s*(?P<operator><=|>=|<>|!=|==?|<|>)\s*(?P<value>{_VALUE})(?!\s*[-+*/])
       |\s*(?P<negation>\bnot\s+)?\b(?:in\s*\(\s*(?P<values>{_VALUE}(?:\s*,\s*{_VALUE})*)\s*\)
         |between\s+(?P<low>{_VALUE})\s+and\s+(?P<high>{_VALUE})
         |i?like\s*(?P<pattern>{_TEXT}))
       |(?P<is_alone>(?=\s*(?:$|\)|and\b|or\b))))?""",
    re.IGNORECASE | re.VERBOSE,
)
_CONNECTIVE_PATTERN = re.compile(r"(^|\band|\bor|\bnot|\bwhen)[\s(]*$", re.IGNORECASE)
_TYPOGRAPHIC_CHARACTERS = str.maketrans(
    {
        "\u2018": "'",
        "\u2019": "'",
        "\u201c": '"',
        "\u201d": '"',
        "\u2265": ">=",
        "\u2264": "<=",
        "\u2260": "<>",
    }
)
_TEXT_TEST_PATTERN = re.compile(
    r'\s+is\s+(not\s+)?null\b|\s*([=<>!]+|(not\s+)?in\s*\()\s*("|[^\W\d])', re.IGNORECASE
)
_CLAUSE_SEPARATOR_PATTERN = re.compile(r"\b(?:and|or|not|in|case|when|then|else)\b|,", re.IGNORECASE)
_COMPARISON = "(?:<=|>=|<>|!=|==|[<>=])"
_OPERATOR_WORDS = ("and", "or", "not", "in", "between", "when", "then", "else")
_FUNCTIONS = (
    "abs",
    "ceil",
    "coalesce",
    "exp",
    "floor",
    "greatest",
    "least",
    "ln",
    "log10",
    "pow",
    "round",
    "sqrt",
)
"""Each depends on one row alone. An aggregate would ignore the design, and could not be applied to a patient."""
_SYNTAX_HINT = "Write a condition such as genotype IN ('HPV16', 'HPV18') OR age >= 30."


@dataclass(frozen=True, eq=False)
class RuleDecisions:
    """The result of a rule for each row of a cohort."""

    is_referred: np.ndarray
    is_undecided: np.ndarray
    """Marks the rows for which a missing value left the condition unknown. They are not referred."""
    column_names: tuple[str, ...]


class _RuleTranslator:
    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self.columns: dict[str, RuleColumn] = {}

    def translate_token(self, match: re.Match[str]) -> str:
        if match["text"]:
            raise InputError(
                f"the value {quote_text(match['text'][1:-1])} must follow a column. {_SYNTAX_HINT}"
            )
        if match["keyword"]:
            if match.string.startswith("(", match.end()):
                _check_function(match["keyword"])
            return match["keyword"]
        preceding_text = match.string[: match.start()]
        column = self._resolve_column(match["column"], preceding_text)
        if match["operator"]:
            return column.build_comparison(match["operator"], match["value"])
        if match["values"]:
            values = re.findall(_VALUE, match["values"], re.IGNORECASE)
            condition = " OR ".join(column.build_comparison("=", value) for value in values)
        elif match["low"]:
            bounds = ((">=", match["low"]), ("<=", match["high"]))
            condition = " AND ".join(column.build_comparison(*bound) for bound in bounds)
        elif match["pattern"]:
            condition = column.build_pattern_match(match["pattern"])
        elif (
            match["is_alone"] is not None and column.is_yes_no and _CONNECTIVE_PATTERN.search(preceding_text)
        ):
            condition = column.build_comparison("=", "true")
        else:
            if match["is_alone"] is not None and re.search(r"(^|\band|\bor|\bnot)\s*$", preceding_text, re.I):
                raise InputError(f"{quote_text(column.name)} is not yes or no, so compare it with a value.")
            # An unquoted value gets its own error, when it is read as a column.
            is_text_test = _TEXT_TEST_PATTERN.match(match.string, match.end())
            if not column.is_numeric and not is_text_test:
                raise InputError(
                    f"{quote_text(column.name)} is not a number, so compare it with a value in single quotes."
                )
            return column.identifier
        return f"(NOT ({condition}))" if match["negation"] else f"({condition})"

    def _resolve_column(self, token: str, preceding_text: str) -> RuleColumn:
        spelling = token[1:-1].replace('""', '"') if token[0] in '"`' else token
        try:
            name = self._cohort.resolve_column(spelling, "it")
        except InputError as error:
            may_be_value = re.search(r"[=<>,]\s*$|\bin\s*\(\s*$", preceding_text, re.IGNORECASE)
            hint = f" If it is a value, write '{spelling}' in single quotes." if may_be_value else ""
            raise InputError(f"{error}{hint}") from None
        if name not in self.columns:
            self.columns[name] = RuleColumn(self._cohort, name, f"c{len(self.columns)}")
        return self.columns[name]


def _check_function(name: str) -> None:
    if name.lower() not in (*_OPERATOR_WORDS, *_FUNCTIONS):
        raise InputError(f"there is no function {quote_text(name)}. Functions: {', '.join(_FUNCTIONS)}.")


def _check_comparisons(unquoted_condition: str) -> None:
    """Reject the forms that SQL accepts, but reads otherwise than their author would."""
    for clause in _CLAUSE_SEPARATOR_PATTERN.split(unquoted_condition):
        # A comparison in its own parentheses may be a term, as in (age > 30) + (load > 1) >= 2.
        terms = re.findall(r"\(([^()]*)\)", clause)
        for text in (*terms, re.sub(r"\([^()]*\)", "", clause)):
            if len(re.findall(_COMPARISON, text)) > 1:
                raise InputError(
                    "join its comparisons with AND or OR, as in age >= 30 AND age < 50; a chain is not a range."
                )
        if re.search(r"(?<![<>])=\s*[\d.]+\s*-\s*\d", clause):
            raise InputError("write a range with BETWEEN, as in age BETWEEN 30 AND 49.")
        if re.search(rf"{_COMPARISON}\s*null\b", clause, re.IGNORECASE):
            raise InputError("test for a blank with IS NULL or IS NOT NULL.")


def apply_rule(cohort: Cohort, name: str, condition: str) -> RuleDecisions:
    """Evaluate `condition` for each row. Raise an `InputError` that names the rule and its fault."""
    try:
        return _evaluate_condition(cohort, condition.translate(_TYPOGRAPHIC_CHARACTERS).strip())
    except InputError as error:
        raise InputError(f"Rule {quote_text(name)}: {error}") from None


def _evaluate_condition(cohort: Cohort, condition: str) -> RuleDecisions:
    if not 0 < len(condition) <= MAX_CONDITION_LENGTH:
        raise InputError(
            f"a condition must have 1 to {MAX_CONDITION_LENGTH:,} characters; got {len(condition):,}."
        )
    if np.cumsum([(character == "(") - (character == ")") for character in condition]).max() > _MAX_NESTING:
        raise InputError(f"parentheses may be nested at most {_MAX_NESTING} deep.")
    quoted_condition = quote_text(condition, max_length=200)
    unquoted_condition = re.sub(rf'{_TEXT}|"[^"]*"|`[^`]*`', "x", condition)
    if re.search("['\"]", unquoted_condition):
        raise InputError(f"{quoted_condition} has a quotation mark that is not closed.")
    _check_comparisons(unquoted_condition)
    translator = _RuleTranslator(cohort)
    sql = _TOKEN_PATTERN.sub(translator.translate_token, condition)
    row_count = cohort.observations.row_count
    frame = pl.DataFrame(
        [
            pl.zeros(row_count, eager=True),
            *(cells for column in translator.columns.values() for cells in column.cells),
        ]
    )
    try:
        expression = pl.sql_expr(sql)
        # SQL reads a trailing word as an alias, and "--" as a comment: either would drop part of the rule.
        is_complete = expression.meta.undo_aliases().meta.eq(expression) and not re.search(r"--|/\*", sql)
        decisions = frame.with_columns(decision=expression)["decision"]
    except pl.exceptions.PolarsError:
        raise InputError(f"{quoted_condition} is not a valid condition. {_SYNTAX_HINT}") from None
    if not is_complete or decisions.dtype != pl.Boolean:
        raise InputError(f"{quoted_condition} is not true or false for each patient. {_SYNTAX_HINT}")
    return RuleDecisions(
        decisions.fill_null(False).to_numpy(), decisions.is_null().to_numpy(), tuple(translator.columns)
    )
