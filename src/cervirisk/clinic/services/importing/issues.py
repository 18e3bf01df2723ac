"""The problems and questions that stop rows from being imported, and the admin's decisions on them."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from cervirisk.clinic.i18n.language import _

SKIP = "skip"


class ImportIssue(BaseModel):
    """A problem, which needs a corrected cell or mapping, or a question, which one of its `choices` settles."""

    field: str = Field(description="The file's name, with the row and the column.")
    problem: str
    row: int | None = Field(default=None, description="Null if it concerns the whole file.")
    id: str | None = Field(default=None, description="The key of its decision. Null for a problem.")
    choices: dict[str, str] = Field(default_factory=dict, description="Each decision, and its label.")
    person: dict[str, Any] | None = Field(default=None, description="The details in the row.")
    candidates: list[dict[str, Any]] = Field(
        default_factory=list, description="The patients whom she may be."
    )


class IssueLog:
    """Collects every issue of the file `source`.

    `decisions` maps a question's id, such as "12.patient", to a choice. "*.patient" applies to every row.
    """

    def __init__(self, source: str, decisions: Mapping[str, str]) -> None:
        self.source = source
        self.decisions = decisions
        self.file_issues: list[ImportIssue] = []
        self.issues_by_row: dict[int, list[ImportIssue]] = {}
        self.skipped_rows: set[int] = set()
        self.notes: list[str] = []

    def copy(self) -> IssueLog:
        log = IssueLog(self.source, self.decisions)
        log.file_issues, log.notes = list(self.file_issues), list(self.notes)
        log.issues_by_row, log.skipped_rows = dict(self.issues_by_row), set(self.skipped_rows)
        return log

    def describe_location(self, row: int | None, column: str | None = None) -> str:
        location = self.source if row is None else _("{file}, row {row}", file=self.source, row=row)
        return f'{location}, "{column}"' if column else location

    def add_problem(self, row: int | None, problem: str, column: str | None = None, **fields: Any) -> None:
        if row is not None and self.decisions.get(f"{row}.row") == SKIP:
            self.skipped_rows.add(row)
            return
        issue = ImportIssue(field=self.describe_location(row, column), problem=problem, row=row, **fields)
        (self.file_issues if row is None else self.issues_by_row.setdefault(row, [])).append(issue)

    def get_decision(self, row: int, topic: str) -> str | None:
        return self.decisions.get(f"{row}.{topic}") or self.decisions.get(f"*.{topic}")

    def ask_about_file(
        self, question_id: str, problem: str, choices: dict[str, str], column: str | None = None
    ) -> str | None:
        """Return the decision on `question_id`, or record the question and return None."""
        if (decision := self.decisions.get(question_id)) in choices:
            return decision
        self.add_problem(None, problem, column, id=question_id, choices=choices)
        return None

    def ask_about_row(
        self, row: int, topic: str, problem: str, choices: dict[str, str], **fields: Any
    ) -> str | None:
        """Return the decision on `topic`. Return None, which excludes the row, if it is undecided or skipped."""
        decision = self.get_decision(row, topic)
        if decision in choices:
            return decision
        if decision == SKIP:
            self.skipped_rows.add(row)
        else:
            choices = choices | {SKIP: _("Leave this row out")}
            self.add_problem(row, problem, id=f"{row}.{topic}", choices=choices, **fields)
        return None

    def is_excluded(self, row: int) -> bool:
        return row in self.issues_by_row or row in self.skipped_rows

    def clear_row(self, row: int) -> None:
        self.issues_by_row.pop(row, None)
        self.skipped_rows.discard(row)

    def list_issues(self) -> list[ImportIssue]:
        """Return the file's issues, and then those of its rows in order."""
        return self.file_issues + [
            issue for row in sorted(self.issues_by_row) for issue in self.issues_by_row[row]
        ]
