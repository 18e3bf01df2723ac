"""Detection of the column that identifies patients."""

import numpy as np
import polars as pl

from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.identifiers import MIN_DISTINCT_IDENTIFIERS, is_identifier_column
from cervirisk.tables.levels import MAX_LEVELS, MIN_LEVEL_ROWS
from cervirisk.vocabulary.questionnaire import ITEMS

_MAX_MEAN_VISITS = 30
_MAX_SAMPLE_ROWS = 20_000


def has_identifier_distribution(column: ColumnProfile) -> bool:
    """Return whether `column` is distributed like a patient identifier.

    It has many values, each on a few rows that nearly always share their outcome, and no trend in the value.
    """
    has_many_values = len(column.values) >= max(MIN_DISTINCT_IDENTIFIERS, column.observed_count / 30)
    if not has_many_values or not (column.is_text or column.is_integer):
        return False
    event_rate = column.observed_event_count / column.observed_count
    expected_discordant_pairs = column.row_counts @ (column.row_counts - 1) * event_rate * (1 - event_rate)
    discordant_pairs = column.event_counts @ column.non_event_counts
    is_clustered = expected_discordant_pairs >= 20 and discordant_pairs < 0.1 * expected_discordant_pairs
    return bool(is_clustered and (column.is_text or abs(column.auroc - 0.5) < 0.25))


def find_patient_column(cohort: Cohort, profiles: list[ColumnProfile]) -> str | None:
    """Return the identifier column that links the most rows, or None.

    Columns with an identifier's name take precedence over those with only an identifier's distribution.
    """
    candidates = [cells for cells in cohort.excluded_table if is_identifier_column(cells)]
    if not candidates:
        excluded_profiles = [
            ColumnProfile.from_cells(cells, cohort.observations)
            for cells in cohort.excluded_table
            if cells.dtype == pl.String
        ]
        candidates = [
            column.cells for column in (*profiles, *excluded_profiles) if has_identifier_distribution(column)
        ]
    if not candidates:
        return None
    return min(candidates, key=lambda cells: cells.drop_nulls().n_unique() / cells.count()).name


def find_repeated_identifier(cohort: Cohort, profiles: list[ColumnProfile]) -> str | None:
    """Return the input that identifies patients with several rows each, judged without its name or the outcome."""
    candidates = [
        column
        for column in profiles
        if len(column.values) >= MIN_DISTINCT_IDENTIFIERS
        and 1.15 <= column.observed_count / len(column.values) <= _MAX_MEAN_VISITS
        and column.missing_count <= 0.05 * len(column.cells)
        and (column.is_text or column.is_integer)
        and column.name not in cohort.keep
        and not (cohort.questionnaire and column.name in ITEMS)
        and (spec := cohort.mapping.get_spec(column.name)) is not None
        and spec.type != "date"
        and (spec.role != "site" or len(column.values) > MAX_LEVELS)
    ]
    for column in sorted(candidates, key=lambda column: -len(column.values)):
        if (
            _are_serial_numbers(column)
            or _has_contiguous_visits(column, profiles)
            or _determines_other_column(column, profiles, cohort)
        ):
            return column.name
    return None


def _are_serial_numbers(column: ColumnProfile) -> bool:
    """Return whether the values are codes of one length, which repeat far more often than measurements would."""
    values = column.values
    if np.mean(column.row_counts > 1) < 0.25:
        return False
    if column.is_text:
        return len(values) > MAX_LEVELS and column.cells.drop_nulls().head(1000).str.contains(r"\d\d").all()
    if values[0] < 10_000 or values[-1] >= 10 * values[0]:
        return False
    # Measurements that are rounded, as platelets are to 1,000, repeat by chance.
    possible_value_count = np.ptp(values) / np.gcd.reduce(np.diff(values).astype(np.int64))
    return bool(possible_value_count > 100 * len(values) and np.mean(values % 100 == 0) < 0.2)


def _has_contiguous_visits(column: ColumnProfile, profiles: list[ColumnProfile]) -> bool:
    """Return whether each value's rows are adjacent, although the table is not sorted by a measurement."""
    cells = column.cells.drop_nulls()
    if cells.rle_id().max() != len(column.values) - 1 or np.mean(column.row_counts > 1) < 0.25:
        return False
    if not column.is_text and not (cells.is_sorted() or cells.is_sorted(descending=True)):
        return True
    # In a sorted table, a visit number distinguishes patients from ages or villages.
    is_first_row = column.cells.is_first_distinct()
    return any(
        other.is_integer
        and 1 < len(other.values) <= 3 * _MAX_MEAN_VISITS
        and (other.cells == other.values[0]).filter(is_first_row).sum() >= 0.95 * len(column.values)
        and not (other.cells == other.values[0]).filter(~is_first_row).any()
        for other in profiles
    )


def _determines_other_column(column: ColumnProfile, profiles: list[ColumnProfile], cohort: Cohort) -> bool:
    """Return whether other columns are constant among the rows of each value, beyond chance and without a trend."""
    others = [other for other in profiles if other is not column and len(other.values) > 1]
    if not others:
        return False
    # Copies of a row share every value, so they are no evidence.
    rows = pl.DataFrame([column.cells, *(other.cells for other in others), pl.Series("\0", cohort.outcome)])
    rows = (
        rows.filter(column.cells.is_not_null()).sort(column.name, maintain_order=True).head(_MAX_SAMPLE_ROWS)
    )
    rows = rows.unique(maintain_order=True)
    is_pair = (rows[column.name] == rows[column.name].shift()).fill_null(False)
    if is_pair.sum() < 30:
        return False
    chance = 1.0
    for other in others:
        is_equal = rows[other.name].eq_missing(rows[other.name].shift())
        ranks = rows[other.name].filter(~is_pair).drop_nulls().rank().to_numpy()
        if is_equal.filter(is_pair).to_numpy().mean() < 0.98 or len(np.unique(ranks[1:-1])) < 2:
            continue
        # A derived column, such as an age group or a square, is similar for neighbouring values.
        is_smooth = np.corrcoef(ranks[:-1], ranks[1:])[0, 1] > 0.4
        # The same category in a code and in its name is one column, not two.
        is_recoding = len(other.values) == len(column.values) <= MAX_LEVELS and (
            column.is_text or other.is_text
        )
        if not is_smooth and not is_recoding:
            chance *= is_equal.filter(~is_pair).to_numpy().mean()
    return chance < 0.2


def clear_identifying_levels(table: pl.DataFrame, identifiers: pl.Series) -> pl.DataFrame:
    """Set to null the levels of fewer than `MIN_LEVEL_ROWS` patients, regardless of their row count."""

    def clear_levels(cells: pl.Series) -> pl.Series:
        patient_count = (pl.col("id").n_unique() + pl.col("id").null_count()).over("level")
        is_rare = pl.DataFrame({"level": cells, "id": identifiers}).select(patient_count < MIN_LEVEL_ROWS)
        return cells.set(is_rare.to_series(), None)

    return pl.DataFrame([clear_levels(cells) if cells.dtype == pl.String else cells for cells in table])
