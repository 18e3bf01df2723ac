"""A column mapping as an editable table, with one row for each column."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.mapping import (
    LIMIT_FIELDS,
    LIST_FIELDS,
    SPEC_FIELDS,
    ColumnMapping,
    ColumnSpec,
    Question,
)
from cervirisk.tables.reading import read_table
from cervirisk.tables.writing import write_table

type MappingSource = ColumnMapping | Mapping[str, str] | str | PathLike[str] | None

DIRECTION_BY_WORD = {"up": 1, "down": -1, "free": 0}
_QUESTION_FIELD = "question"
_EMPTY_LIST = "(none)"
"""A list that is stated to be empty. An empty cell is not stated, and so is inferred."""
_SEPARATOR_PATTERN = re.compile(r"(?<!\\)\|")
_LABEL_PATTERN = re.compile(r"((?:\\.|[^=\\])+)=(.*)")
_NUMBER_LIST_PATTERN = re.compile(r"(?!-?\d+,\d$|9+,99$)-?[\d.]+([,; ]+-?[\d.]+)+")
"""Numbers with another separator than "|". 99,9 and 999,99 are single codes with a decimal comma."""
_FORMULA_ESCAPE_PATTERN = re.compile(r"^'(?=\s*[=+\-@])")


def read_mapping(source: MappingSource) -> ColumnMapping:
    """Return the mapping in a file, or in a dict from column names to item names."""
    if source is None or isinstance(source, ColumnMapping):
        return source or ColumnMapping()
    if isinstance(source, Mapping):
        return ColumnMapping.from_records({"column": column, "item": item} for column, item in source.items())
    known_names = (*SPEC_FIELDS, _QUESTION_FIELD)
    cells = read_table(source, is_expected_column=lambda name: _normalize_field(name) in known_names).cells
    field_names = list(map(_normalize_field, cells.columns))
    if "column" not in field_names or len(field_names) < 2 or not set(field_names) <= set(known_names):
        raise InputError(
            f'{source} must have two columns, headed "column" (your name) and "item" (ours), or the columns '
            f"that `check --write-mapping` writes; found {format_names(cells.columns, max_count=20)}."
        )
    records = []
    for row in cells.cast(pl.String).fill_null("").iter_rows():
        texts = {
            name: _FORMULA_ESCAPE_PATTERN.sub("", text.strip())
            for name, text in zip(field_names, row, strict=True)
        }
        texts.pop(_QUESTION_FIELD, None)
        if texts["column"]:
            records.append(
                {name: _parse_field(name, text, texts["column"]) for name, text in texts.items() if text}
            )
    return ColumnMapping.from_records(record for record in records if len(record) > 1)


def _normalize_field(name: str) -> str:
    return "_".join(name.lower().split())


def write_mapping(
    mapping: ColumnMapping, path: str | PathLike[str], questions: Iterable[Question] = ()
) -> None:
    """Write `mapping` as a table. The field that a question concerns is left empty, so it stays unanswered."""
    rows = {spec.column: format_spec(spec) for spec in mapping}
    for question in questions:
        for spec in filter(None, map(mapping.get_spec, question.columns)):
            rows[spec.column].pop(question.field, None)
            rows[spec.column][_QUESTION_FIELD] = f"{question.message} {question.remedy}"
    schema = dict.fromkeys((*SPEC_FIELDS, _QUESTION_FIELD), pl.String)
    write_table([pl.DataFrame(list(rows.values()), schema=schema)], Path(path))


def format_spec(spec: ColumnSpec) -> dict[str, str]:
    """Return the text of each stated field of `spec`, as a mapping file has it."""
    return {name: _format_field(name, value) for name, value in spec.to_record().items()}


def _format_field(name: str, value: Any) -> str:
    if name == "labels":
        return (
            " | ".join(f"{_escape(cell, '=|')}={_escape(text, '=|')}" for cell, text in value.items())
            or _EMPTY_LIST
        )
    if name in LIST_FIELDS:
        return " | ".join(_escape(element, "|") for element in value) or _EMPTY_LIST
    if name == "direction":
        return next(word for word, sign in DIRECTION_BY_WORD.items() if sign == value)
    return str(value).removesuffix(".0") if name in LIMIT_FIELDS else value


def _parse_field(name: str, text: str, column: str) -> Any:
    """Parse one cell. Text that is invalid is returned as it is, for `ColumnSpec.from_record` to reject."""
    location = f"The mapping of {quote_text(column)}"
    elements = (
        [] if text.lower() == _EMPTY_LIST else [part.strip() for part in _SEPARATOR_PATTERN.split(text)]
    )
    if name == "labels":
        matches = [_LABEL_PATTERN.fullmatch(element) for element in elements if element]
        if not all(matches) or any(re.search(r"(?<!\\)=.*[,;]\s*\w+\s*=", element) for element in elements):
            raise InputError(f"{location}: labels must be written as 1=no | 2=yes; got {quote_text(text)}.")
        labels = {_unescape(match[1].strip()): _unescape(match[2].strip()) for match in matches if match}
        if len(labels) < len(matches):
            raise InputError(f"{location}: labels must name each cell once; got {quote_text(text)}.")
        return labels
    if name == "missing_codes" and any(map(_NUMBER_LIST_PATTERN.fullmatch, elements)):
        raise InputError(f"{location}: missing_codes must be written as 77 | 99; got {quote_text(text)}.")
    if name in LIST_FIELDS:
        return [_unescape(element) for element in elements if element]
    if name == "direction":
        if text.lower() not in DIRECTION_BY_WORD:
            raise InputError(f"{location}: direction must be up, down or free; got {quote_text(text)}.")
        return DIRECTION_BY_WORD[text.lower()]
    if name in LIMIT_FIELDS:
        number = pl.Series([text.replace(",", ".")]).cast(pl.Float64, strict=False).item()
        return text if number is None else number
    if name in ("role", "type", "date_order"):
        return re.sub(r"[ /-]", "_", text.lower())
    return text


def _escape(text: str, special_characters: str) -> str:
    return re.sub(rf"([\\{special_characters}])", r"\\\1", text)


def _unescape(text: str) -> str:
    return re.sub(r"\\([\\=|])", r"\1", text)
