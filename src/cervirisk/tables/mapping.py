"""The column mapping: how each column of a table is read."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, get_args

from cervirisk.errors import InputError, format_names, quote_text

Role = Literal[
    "input", "outcome", "id", "site", "date", "birth_date", "weight", "count", "time", "stratum", "psu", "risk",
    "ignored",
]  # fmt: skip
ColumnType = Literal["number", "yes_no", "category", "ordered", "several", "date", "text"]
DateOrder = Literal["ymd", "dmy", "mdy"]

MISSING = "missing"
"""The meaning of a label or of a blank that has no value."""
YES = "yes"
NO = "no"
LIST_FIELDS = ("levels", "positive", "missing_codes")
LIMIT_FIELDS = ("lower_limit", "upper_limit")
CHOICES_BY_FIELD: dict[str, tuple[Any, ...]] = {
    "role": get_args(Role),
    "type": get_args(ColumnType),
    "date_order": get_args(DateOrder),
    "direction": (-1, 0, 1),
}


@dataclass(frozen=True)
class ColumnSpec:
    """How one column is read. A field that is None is not stated, and is inferred from the cells.

    Attributes
    ----------
    column
        The column's name in the table.
    item
        The name that the column is read as, such as a questionnaire item or a model's input.
    labels
        The meaning of each coded cell, as in ``{"1": "no", "2": "yes"}``.
    levels
        The levels of an ordered category, lowest first, or the values of a several-values column.
    positive
        The levels that are an event or an abnormal result.
    missing_codes
        The cells that encode a missing value.
    blank
        The meaning of an empty cell: ``"missing"``, or a value such as ``"no"``.
    lower_limit, upper_limit
        The detection limits of a measurement.
    reference
        The level that the other levels are compared with.
    direction
        The monotonicity of risk in the column: 1 non-decreasing, -1 non-increasing, 0 unconstrained.
    """

    column: str
    item: str | None = None
    role: Role | None = None
    type: ColumnType | None = None
    labels: Mapping[str, str] | None = None
    levels: tuple[str, ...] | None = None
    positive: tuple[str, ...] | None = None
    missing_codes: tuple[str, ...] | None = None
    blank: str | None = None
    lower_limit: float | None = None
    upper_limit: float | None = None
    reference: str | None = None
    direction: Literal[-1, 0, 1] | None = None
    date_order: DateOrder | None = None
    calendar: str | None = None

    @property
    def name(self) -> str:
        """The column's name after reading."""
        return self.item or self.column

    @property
    def output_names(self) -> list[str]:
        """The names of the parsed columns: one for each value of a several-values column, otherwise `name`."""
        if self.type == "several":
            return [f"{self.name}: {level}" for level in self.levels or ()]
        return [self.name]

    @property
    def numeric_missing_codes(self) -> dict[str, float]:
        """The value of each of `missing_codes` that is a number."""
        codes = [code for code in self.missing_codes or () if re.fullmatch(r"-?\d+([.,]\d+)?", code)]
        return {code: float(code.replace(",", ".")) for code in codes}

    def fill_unstated(self, defaults: ColumnSpec) -> Self:
        """Return a copy in which each field that is None has its value in `defaults`."""
        return replace(
            self, **{name: value for name, value in vars(defaults).items() if vars(self)[name] is None}
        )

    def to_record(self) -> dict[str, Any]:
        """Return the stated fields as JSON-serializable data."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
            if value is not None
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Create a spec from the result of `to_record`. Raise `InputError` for an invalid field."""
        if not isinstance(record, Mapping) or not isinstance(record.get("column"), str):
            raise InputError(f'Each entry of a mapping needs a "column"; got {quote_text(record)}.')
        location = f"The mapping of {quote_text(record['column'])}"
        if unknown_fields := [name for name in record if name not in SPEC_FIELDS]:
            raise InputError(
                f"{location} has no field {format_names(unknown_fields)}. Fields: {', '.join(SPEC_FIELDS)}."
            )
        values: dict[str, Any] = {name: value for name, value in record.items() if value is not None}
        for name, value in values.items():
            if expected := _describe_violation(name, value):
                raise InputError(f"{location}: {name} must be {expected}; got {quote_text(value)}.")
        if values.get("lower_limit", -math.inf) > values.get("upper_limit", math.inf):
            raise InputError(
                f"{location}: lower_limit must not exceed upper_limit; "
                f"got {values['lower_limit']:g} and {values['upper_limit']:g}."
            )
        values |= {name: tuple(values[name]) for name in LIST_FIELDS if name in values}
        return cls(**values)


SPEC_FIELDS = tuple(field.name for field in fields(ColumnSpec))


def _describe_violation(name: str, value: object) -> str | None:
    """Describe the valid values of the field `name`, or return None if `value` is one."""
    if name in CHOICES_BY_FIELD:
        choices = CHOICES_BY_FIELD[name]
        return None if value in choices else f"one of {', '.join(map(str, choices))}"
    if name in LIMIT_FIELDS:
        return None if isinstance(value, int | float) and math.isfinite(value) else "a number"
    if name in LIST_FIELDS:
        is_valid = isinstance(value, list | tuple) and _are_strings(value) and len(set(value)) == len(value)
        return None if is_valid else "a list of distinct strings"
    if name == "labels":
        is_valid = isinstance(value, Mapping) and _are_strings([*value, *value.values()])
        return None if is_valid else "pairs of a cell and its meaning"
    return None if isinstance(value, str) else "a string"


def _are_strings(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) for value in values)


@dataclass(frozen=True)
class ColumnMapping:
    """How the columns of a table are read. `read_cohort` infers one, and accepts an edited one.

    Examples
    --------
    >>> mapping = ColumnMapping.from_records([{"column": "Tabac", "item": "smokes"}])
    >>> mapping.update_spec("smokes", labels={"1": "no", "2": "yes"}).to_records()
    [{'column': 'Tabac', 'item': 'smokes', 'labels': {'1': 'no', '2': 'yes'}}]
    """

    specs: tuple[ColumnSpec, ...] = ()

    def __iter__(self) -> Iterator[ColumnSpec]:
        return iter(self.specs)

    def __len__(self) -> int:
        return len(self.specs)

    def get_spec(self, name: str) -> ColumnSpec | None:
        """Return the spec whose item or column is `name`, or None."""
        matches = [spec for spec in self if spec.name == name] or [
            spec for spec in self if spec.column == name
        ]
        return matches[0] if matches else None

    def get_columns(self, role: Role) -> list[str]:
        """Return the names, after reading, of the columns that have `role`."""
        return [spec.name for spec in self if spec.role == role]

    def get_references(self) -> dict[str, str]:
        """Return the normalized reference level of each column that states one."""
        return {spec.name: " ".join(spec.reference.lower().split()) for spec in self if spec.reference}

    def update_spec(self, name: str, /, **changes: Any) -> Self:
        """Return a mapping in which the spec of `name` has `changes`. An absent column is added."""
        previous = self.get_spec(name)
        updated = ColumnSpec.from_record((previous or ColumnSpec(name)).to_record() | changes)
        if previous is None:
            return type(self)((*self.specs, updated))
        return type(self)(tuple(updated if spec is previous else spec for spec in self))

    def to_records(self) -> list[dict[str, Any]]:
        """Return one JSON-serializable record for each column."""
        return [spec.to_record() for spec in self]

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        """Create a mapping from the result of `to_records`. Raise `InputError` for an invalid record."""
        specs: dict[str, ColumnSpec] = {}
        for spec in map(ColumnSpec.from_record, records):
            if specs.setdefault(spec.column, spec) != spec:
                raise InputError(f"The mapping has two entries for {quote_text(spec.column)}. Remove one.")
        return cls(tuple(specs.values()))


@dataclass(frozen=True)
class Question:
    """Two plausible readings of a column that give different results."""

    code: str
    columns: tuple[str, ...]
    message: str
    """Names both readings."""
    remedy: str
    """Names the options that select each reading."""
    field: str = "role"
    """The field of `ColumnSpec` that settles it."""
