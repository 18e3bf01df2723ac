"""The findings that checks report. Codes are stable, and each has an entry in docs/checks.md."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

type Severity = Literal["error", "warning", "info"]

MAX_LISTED_ROWS = 1000
_KEEP_REMEDY = "If it is known before the outcome and is a real input, use it with --keep."


@dataclass(frozen=True)
class FindingKind:
    """The default severity and remedy of the findings with one code."""

    severity: Severity
    remedy: str


# Findings are reported in this order.
FINDING_KINDS = {
    "too-few-events": FindingKind("error", "Collect more patients, or choose a commoner outcome."),
    "no-inputs": FindingKind("error", "Add columns that vary between patients, or restore one with --keep."),
    "too-wide": FindingKind("error", "Leave out columns with --drop, or merge levels."),
    "possible-weight": FindingKind("error", "Give --weight, --keep or --drop."),
    "possible-count": FindingKind("error", "Give --count, --keep or --drop."),
    "possible-time": FindingKind("error", "Give --time and --horizon, --keep or --drop."),
    "possible-case-control": FindingKind("error", "Give --prevalence."),
    "possible-category": FindingKind("error", "State the column's type with --mapping."),
    "ambiguous-codes": FindingKind("error", "State the column's labels with --mapping."),
    "ambiguous-dates": FindingKind("error", "State the column's date_order with --mapping."),
    "leak": FindingKind("warning", _KEEP_REMEDY),
    "follow-up-time": FindingKind("warning", _KEEP_REMEDY),
    "oversampled": FindingKind(
        "warning", "Use the table as it was collected: copies and synthetic rows inflate risks."
    ),
    "imputed": FindingKind(
        "warning", "Use the table with its gaps, so that they are filled inside each training fold."
    ),
    "repeated-rows": FindingKind("warning", "Remove any that are copies of one patient."),
    "strong-predictor": FindingKind(
        "warning", "Make sure that it is known before the outcome. If not, use --drop."
    ),
    "impossible-value": FindingKind("warning", "Correct the cells or leave them empty."),
    "odd-value": FindingKind("warning", "If it stands for a gap, empty those cells."),
    "unknown-levels": FindingKind("warning", "Write the levels as the model has them."),
    "contradiction": FindingKind("warning", "Check the records and correct the cells."),
    "informative-gaps": FindingKind(
        "warning",
        "Find out why they are missing; these rows' outcomes may be unreliable too.",
    ),
    "no-outcome": FindingKind(
        "warning",
        "If only selected patients were tested, the model holds only for such patients.",
    ),
    "no-risk": FindingKind("warning", "Fill in the risks, or validate each column by itself."),
    "outcome-levels": FindingKind("warning", "Repeat --positive for each level that is an event."),
    "never-verified": FindingKind(
        "warning", "Verify a random sample of them, or do not use the model for them."
    ),
    "extrapolated-risk": FindingKind("warning", "Choose a shorter --horizon to avoid this assumption."),
    "censored-labels": FindingKind("warning", "Name each outcome that prevents the event with --competing."),
    "small-sample": FindingKind(
        "warning", "Collect more patients or use fewer inputs, and heed the intervals."
    ),
    "sampling-design": FindingKind("info", "Nothing is needed."),
    "horizon": FindingKind("info", "Include every column that predicts both leaving and the event."),
    "partial-verification": FindingKind("info", "Include every column that decided who was verified."),
    "gap-code": FindingKind("info", "If it is a real value in a column of your own, use --keep."),
    "identifier": FindingKind(
        "info", f"If it holds readings such as 120/80, split them into two columns. {_KEEP_REMEDY}"
    ),
    "design-column": FindingKind(
        "info", "Give it with --stratum or --psu, for intervals that follow the design."
    ),
    "unused-test": FindingKind("info", "If the test is known before the outcome, rename its column."),
    "row-counter": FindingKind("info", _KEEP_REMEDY),
    "date-column": FindingKind(
        "info",
        "Give two dates the roles birth_date and date for an age, or validate by period with --split-by.",
    ),
    "unnamed-column": FindingKind("info", "Give it a name if it is an input."),
    "empty-column": FindingKind("info", "Fill it in, or remove it."),
    "constant-column": FindingKind(
        "info", "Nothing is needed, but the model cannot learn what other values mean."
    ),
    "rare-levels": FindingKind("info", "Correct any misspelling, or merge small levels."),
    "repeated-patients": FindingKind("info", "If another column identifies patients, name it with --group."),
}
QUESTION_FIELDS = {
    "possible-weight": "role",
    "possible-count": "role",
    "possible-time": "role",
    "possible-case-control": "",
    "possible-category": "type",
    "ambiguous-codes": "labels",
    "ambiguous-dates": "date_order",
}
"""The findings that name two plausible readings, each with the field of the mapping that settles it, if any."""


@dataclass(frozen=True)
class Finding:
    """One defect of a cohort, or one change that was applied to it."""

    code: str
    severity: Severity
    message: str
    remedy: str
    columns: tuple[str, ...]
    rows: tuple[int, ...]
    """The first `MAX_LISTED_ROWS` affected row numbers in the source file."""
    row_count: int
    left_out: bool
    """Whether the columns were excluded from the inputs."""


def create_finding(
    code: str,
    message: str,
    columns: Iterable[str] = (),
    row_numbers: Iterable[int] = (),
    *,
    left_out: bool = False,
    remedy: str | None = None,
) -> Finding:
    """Create a finding with the severity of `code` and, unless `remedy` is given, its remedy."""
    kind = FINDING_KINDS[code]
    row_numbers = list(row_numbers)
    listed_rows = tuple(map(int, row_numbers[:MAX_LISTED_ROWS]))
    return Finding(
        code,
        kind.severity,
        message,
        remedy or kind.remedy,
        tuple(columns),
        listed_rows,
        len(row_numbers),
        left_out,
    )
