"""Comparisons of one cohort column with a rule's literals, as SQL on the column's encoded values."""

import re
from difflib import get_close_matches

import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.identifiers import is_identifier_column
from cervirisk.cohort.lexicon import SCREENING_LEXICON, get_grade_ranks
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.applying import parse_column, recode_cells
from cervirisk.tables.levels import get_common_levels
from cervirisk.tables.mapping import ColumnSpec
from cervirisk.vocabulary.genotypes import parse_hpv_types

_EQUALITY_OPERATORS = {"=": "=", "==": "=", "<>": "<>", "!=": "<>"}


def _quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _unquote_literal(literal: str) -> str:
    return literal[1:-1].replace("''", "'") if literal.startswith("'") else literal


class RuleColumn:
    """A column that a rule names. In SQL it is `identifier`, so that its own name needs no escaping."""

    def __init__(self, cohort: Cohort, name: str, identifier: str) -> None:
        self.name, self.identifier = name, identifier
        self._cohort = cohort
        self._values = cohort.get_column(name)
        self._spec = cohort.mapping.get_spec(name) or ColumnSpec(name, type="number")
        is_ordered = isinstance(self._values.dtype, pl.Enum)
        self.cells = [
            (self._values.to_physical().cast(float) if is_ordered else self._values).rename(identifier)
        ]
        """The encoded column, followed by the indicator of each value of a several-values column."""
        if self._spec.type == "several":
            self.cells += [
                cohort.get_column(indicator_name).rename(f"{identifier}_{index}")
                for index, indicator_name in enumerate(self._spec.output_names)
            ]

    @property
    def is_numeric(self) -> bool:
        """Whether arithmetic applies to the column. A grade's encoding is not the file's, so it does not."""
        return self._values.dtype.is_numeric()

    @property
    def is_yes_no(self) -> bool:
        """Whether the column holds only 1, 0 and missing values."""
        return self.is_numeric and bool(self._values.drop_nulls().is_in([0.0, 1.0]).all())

    def build_comparison(self, operator: str, literal: str) -> str:
        """Return the SQL that compares the column with `literal`."""
        text, operator = _unquote_literal(literal), _EQUALITY_OPERATORS.get(operator, operator)
        is_equality = operator in _EQUALITY_OPERATORS
        if self.is_numeric:
            return f"({self.identifier} {operator} {self._parse_number(text, is_equality=is_equality)!r})"
        if isinstance(self._values.dtype, pl.Enum):
            return f"({self.identifier} {operator} {self._find_rank(text)})"
        if not is_equality:
            raise InputError(
                f"{quote_text(self.name)} has no order, so {operator} {quote_text(text)} is undefined. "
                "Use IN (...), or give the column the type ordered with --mapping."
            )
        condition = self._match_indicators(text) if self._spec.type == "several" else self._match_level(text)
        return f"({condition})" if operator == "=" else f"(NOT ({condition}))"

    def build_pattern_match(self, literal: str) -> str:
        """Return the SQL for LIKE, as a comparison with each level that matches."""
        text = _unquote_literal(literal)
        levels = self._values.drop_nulls().unique().cast(pl.String).sort()
        pattern = ".*".join(
            ".".join(map(pl.escape_regex, part.split("_"))) for part in text.lower().split("%")
        )
        matches = levels.filter(levels.str.contains(f"^{pattern}$")).to_list()
        if not matches or self.is_numeric:
            raise self._create_value_error(text)
        is_ordered = isinstance(self._values.dtype, pl.Enum)
        literals = [str(self._find_rank(level)) if is_ordered else _quote_literal(level) for level in matches]
        return f"{self.identifier} IN ({', '.join(literals)})"

    def _parse_number(self, text: str, *, is_equality: bool) -> float:
        is_fraction = bool(self._values.is_between(0, 1).all())
        if is_fraction and re.fullmatch(r"(\d+\.?\d*|\.\d+)%", text):
            return round(float(text[:-1]) / 100, 12)
        value = parse_column(pl.Series([text]), self._spec, ".", SCREENING_LEXICON).columns[0][0]
        if value is None or (is_equality and self.is_yes_no and value not in (0, 1)):
            expected = "yes or no (positive or negative, 1 or 0)" if self.is_yes_no else "numbers"
            raise InputError(f"{quote_text(self.name)} has no value {quote_text(text)}: it holds {expected}.")
        return value

    def _normalize_level(self, text: str) -> str | None:
        return recode_cells(pl.Series([text]), self._spec, SCREENING_LEXICON)[0]

    def _find_rank(self, text: str) -> float:
        """Return the index of a level. A grade that no patient has lies between its neighbours."""
        assert isinstance(self._values.dtype, pl.Enum)
        levels, level = self._values.dtype.categories.to_list(), self._normalize_level(text)
        if level in levels:
            return float(levels.index(level))
        ranks = get_grade_ranks([*levels, level]) if level else {}
        if level is None or len(ranks) <= len(levels):
            raise self._create_value_error(text)
        return sum(ranks[other] < ranks[level] for other in levels) - 0.5

    def _match_level(self, text: str) -> str:
        level, levels = self._normalize_level(text), self._values.drop_nulls().unique().sort().to_list()
        matches = [other for other in levels if other == level]
        if re.search("type|hpv|tipo", self.name, re.IGNORECASE):
            # "16", "HPV16" and "HPV 16" are one type.
            types = parse_hpv_types(text)
            matches += [other for other in levels if types and parse_hpv_types(other) == types]
        if not matches:
            raise self._create_value_error(text)
        return f"{self.identifier} IN ({', '.join(map(_quote_literal, matches))})"

    def _match_indicators(self, text: str) -> str:
        """A patient matches if she has every value in `text`, or has none if `text` names none."""
        indicators = parse_column(pl.Series([text]), self._spec, ".", SCREENING_LEXICON).columns
        flags = [indicator[0] for indicator in indicators]
        if None in flags:
            raise self._create_value_error(text)
        return " AND ".join(
            f"{self.identifier}_{index} = {flag}"
            for index, flag in enumerate(flags)
            if flag or not any(flags)
        )

    def _create_value_error(self, text: str) -> InputError:
        message = f"{quote_text(self.name)} has no value {quote_text(text)}."
        if self.is_numeric or is_identifier_column(self._values):
            return InputError(message)
        levels = self._spec.levels or get_common_levels(self._values)
        spellings = {level: self._cohort.get_level_spelling(self.name, level) for level in levels}
        if suggestions := get_close_matches(text.lower(), levels, n=1):
            message += f" Did you mean {quote_text(spellings[suggestions[0]])}?"
        return InputError(f"{message} Values: {format_names(spellings.values(), max_count=20)}.")
