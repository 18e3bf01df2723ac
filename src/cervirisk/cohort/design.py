"""How a cohort was sampled, verified and followed up: the data from which its weights are estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Self

import numpy as np
import polars as pl


class ExitCause(IntEnum):
    """Why a patient's follow-up ended."""

    CENSORED = 0
    EVENT = 1
    COMPETING = 2


@dataclass(frozen=True, eq=False)
class FollowUpTimes:
    """The duration of each row's follow-up, and its `ExitCause`."""

    times: np.ndarray
    causes: np.ndarray
    horizon: float
    competing_labels: tuple[str, ...] = ()

    @property
    def is_censored(self) -> np.ndarray:
        """Marks the rows whose status at the horizon is unknown."""
        return (self.causes == ExitCause.CENSORED) & (self.times < self.horizon)

    def has_exit(self, cause: ExitCause) -> np.ndarray:
        """Mark the rows that exit with `cause` at or before the horizon."""
        return (self.causes == cause) & (self.times <= self.horizon)

    def select_rows(self, indices: np.ndarray) -> Self:
        """Return the rows at `indices`."""
        return replace(self, times=self.times[indices], causes=self.causes[indices])


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """The design of a sample.

    The sample is the cohort's rows followed by `unverified_count` rows without an outcome. `follow_up`
    covers the cohort's rows only, and every other array covers the sample.
    """

    table: pl.DataFrame
    unverified_count: int = 0
    covariate_names: tuple[str, ...] | None = None
    """The columns of `table` on which verification and censoring may depend. None for all."""
    weights: np.ndarray | None = None
    strata: np.ndarray | None = None
    psus: np.ndarray | None = None
    """The id of each row's primary sampling unit, from 0 and unique across strata."""
    prevalence: float | None = None
    follow_up: FollowUpTimes | None = None
    column_by_role: Mapping[str, str] = field(default_factory=dict)
    """The names of the weight, stratum, psu and time columns."""

    @property
    def covariates(self) -> pl.DataFrame:
        """The columns that `covariate_names` selects."""
        names = self.table.columns if self.covariate_names is None else self.covariate_names
        return pl.DataFrame([self.table[name] for name in names])

    @property
    def option_names(self) -> list[str]:
        """The command-line options that state this design."""
        names = [f"--{role}" for role in self.column_by_role]
        return names if self.prevalence is None else [*names, "--prevalence"]

    def list_contents(self) -> list[object]:
        """Return the frames, arrays and scalars that determine the weights, for hashing."""
        follow_up = vars(self.follow_up).values() if self.follow_up else ()
        covariates = self.covariates
        return [
            *([covariates] if covariates.width else []),
            self.weights,
            self.psus,
            self.prevalence,
            *follow_up,
        ]

    def select_rows(self, indices: np.ndarray, unverified_indices: np.ndarray) -> Self:
        """Return the design of the cohort's rows at `indices` and the unverified rows at `unverified_indices`."""
        first_unverified = self.table.height - self.unverified_count
        sample_indices = np.concatenate([indices, first_unverified + unverified_indices])

        def select(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[sample_indices]

        return replace(
            self,
            table=self.table[sample_indices]
            if self.table.width
            else pl.DataFrame(height=len(sample_indices)),
            unverified_count=len(unverified_indices),
            weights=select(self.weights),
            strata=select(self.strata),
            psus=select(self.psus),
            follow_up=self.follow_up.select_rows(indices) if self.follow_up else None,
        )
