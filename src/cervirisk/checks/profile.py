"""Summary statistics of one column, computed in one pass and shared by all checks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from cervirisk.cohort.observations import Observations


@dataclass(frozen=True)
class ColumnProfile:
    """A column's sorted distinct values, with the row count and the event count of each."""

    cells: pl.Series
    values: np.ndarray
    row_counts: np.ndarray
    event_counts: np.ndarray
    missing_count: int
    missing_event_count: int
    """The number of events among the rows in which the column is missing."""

    @classmethod
    def from_cells(cls, cells: pl.Series, observations: Observations) -> Self:
        """Compute the profile of `cells`."""
        pairs = pl.DataFrame({"value": cells, "event": observations.outcome}).drop_nulls()
        counts = pairs.group_by("value").agg(pl.len().cast(pl.Int64), pl.sum("event")).sort("value")
        values, row_counts, event_counts = (column.to_numpy() for column in counts)
        missing_event_count = observations.event_count - int(event_counts.sum())
        return cls(cells, values, row_counts, event_counts, cells.null_count(), missing_event_count)

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def is_text(self) -> bool:
        return not self.cells.dtype.is_numeric()

    @property
    def is_integer(self) -> bool:
        return not self.is_text and bool((self.values % 1 == 0).all())

    @property
    def non_event_counts(self) -> np.ndarray:
        return self.row_counts - self.event_counts

    @property
    def observed_count(self) -> int:
        """The number of rows in which the column is not missing."""
        return len(self.cells) - self.missing_count

    @property
    def observed_event_count(self) -> int:
        """The number of events among the rows in which the column is not missing."""
        return int(self.event_counts.sum())

    @property
    def minority_count(self) -> int:
        """The size of the smaller outcome class among the rows in which the column is not missing."""
        return min(self.observed_event_count, self.observed_count - self.observed_event_count)

    @cached_property
    def auroc(self) -> float:
        """The AUROC of the value alone. Levels are ranked by their event rates."""
        if not self.minority_count:
            return 0.5
        order = np.argsort(self.event_counts / self.row_counts) if self.is_text else slice(None)
        events = self.event_counts[order]
        non_events = self.non_event_counts[order]
        concordant_pairs = np.sum(events * (np.cumsum(non_events) - non_events / 2))
        return float(concordant_pairs / events.sum() / non_events.sum())

    def get_value_mask(self, value_index: int) -> np.ndarray:
        """Return a mask of the rows whose cell equals `values[value_index]`."""
        return self.cells.to_numpy() == self.values[value_index]
