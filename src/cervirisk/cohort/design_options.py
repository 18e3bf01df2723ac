"""The arguments of `read_cohort` that state a design."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Protocol, Self

from cervirisk.cohort.column_names import match_column
from cervirisk.errors import InputError
from cervirisk.tables.mapping import Role


class HorizonDescription(Protocol):
    """The fields of a model card that define its horizon."""

    @property
    def horizon(self) -> float | None: ...
    @property
    def time_column(self) -> str | None: ...
    @property
    def competing(self) -> list[str]: ...


@dataclass(frozen=True)
class DesignOptions:
    """The design's columns by role, and its parameters."""

    column_by_role: dict[Role, str]
    prevalence: float | None
    horizon: float | None
    competing: tuple[str, ...]
    are_labels_inherited: bool = False
    """Whether `competing` comes from a model card, so that the table need not have those labels."""

    def __post_init__(self) -> None:
        if self.prevalence is not None and not (
            isinstance(self.prevalence, Real) and 0 < self.prevalence < 1
        ):
            raise InputError(
                f"--prevalence must be between 0 and 1, as in 0.0085 or 0.85%; got {self.prevalence!r}."
            )
        if self.horizon is not None and not (isinstance(self.horizon, Real) and 0 < self.horizon < math.inf):
            raise InputError(f"--horizon must be a positive number; got {self.horizon!r}.")
        role_by_column: dict[str, Role] = {}
        for role, column in self.column_by_role.items():
            if role_by_column.setdefault(column, role) != role:
                raise InputError(f"{column} can be only one of --{role_by_column[column]} and --{role}.")

    def inherit_horizon(self, card: HorizonDescription, columns: Sequence[str]) -> Self:
        """Use the card's time column, horizon and competing labels, if that column is in `columns`."""
        time_column = card.time_column and match_column(card.time_column, columns)
        stated_column = self.column_by_role.get("time")
        if not time_column or (stated_column and not match_column(stated_column, [time_column])):
            return self
        return replace(
            self,
            column_by_role=self.column_by_role | {"time": time_column},
            horizon=self.horizon or card.horizon,
            competing=self.competing or tuple(card.competing),
            are_labels_inherited=not self.competing,
        )
