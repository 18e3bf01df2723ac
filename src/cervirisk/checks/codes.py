"""Detection of numbers that are the codes of categories, whatever their column's name."""

from collections.abc import Iterator

import numpy as np

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.errors import quote_text
from cervirisk.tables.levels import MAX_LEVELS
from cervirisk.vocabulary.questionnaire import ITEMS

_MIN_CODE_COUNT = 10
_MIN_Z = 5.0


def detect_category_codes(profiles: list[ColumnProfile], cohort: Cohort) -> Iterator[Finding]:
    """Yield a question for each column of integers whose neighbouring values have unrelated risks."""
    observations = cohort.observations
    is_weighted = bool(cohort.mapping.get_columns("count") or cohort.mapping.get_columns("weight"))
    # The test assumes independent rows, so it uses one row for each patient.
    _, first_indices = np.unique(observations.patient_ids, return_index=True)
    for column in profiles:
        stated = cohort.stated_mapping.get_spec(column.name)
        is_settled = (
            stated is None
            or stated.type
            or column.name in cohort.keep
            or (cohort.questionnaire and column.name in ITEMS)
        )
        if (
            is_weighted
            or is_settled
            or not _MIN_CODE_COUNT <= len(column.values) <= MAX_LEVELS
            or not column.is_integer
        ):
            continue
        if len(first_indices) < observations.row_count:
            column = ColumnProfile.from_cells(
                column.cells.gather(first_indices), observations.select_rows(first_indices)
            )
        if _compute_roughness(column) > _MIN_Z:
            name = quote_text(column.name)
            yield create_finding(
                "possible-category",
                f"{name} may be a number, or the codes of {len(column.values)} categories such as clinics: "
                "neighbouring values have unrelated risks.",
                [column.name],
                remedy=f"Give --mapping a file in which its type is category, or --keep {name} if it is a number.",
            )


def _compute_roughness(column: ColumnProfile) -> float:
    """Return a z-score for the departures of the event rates from the line through their two neighbours.

    The two largest departures are omitted, because one step in an otherwise smooth effect causes them.
    """
    is_large = column.row_counts >= 15
    if is_large.sum() < _MIN_CODE_COUNT:
        return 0.0
    row_counts = column.row_counts[is_large]
    # Anscombe's transform has a variance of about 1 / (n + 1/2), whatever the rate.
    rates = 2 * np.arcsin(np.sqrt((column.event_counts[is_large] + 3 / 8) / (row_counts + 3 / 4)))
    variances = 1 / (row_counts + 0.5)
    departure_variances = variances[:-2] + 4 * variances[1:-1] + variances[2:]
    squares = np.sort(np.diff(rates, 2) ** 2 / departure_variances)[:-2]
    # Overlapping second differences are correlated, which about halves the degrees of freedom.
    variance = 2 / (9 * len(squares) / 2)
    is_pervasive = np.median(squares) > 1
    return float((np.cbrt(squares.mean()) - 1 + variance) / np.sqrt(variance)) if is_pervasive else 0.0
