"""Read a clinic's register: one row per visit, with the patient's identity, answers and results."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import date
from typing import Any

from cervirisk.clinic.domain.identifiers import split_phones
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing.cells import parse_line
from cervirisk.clinic.services.importing.columns import ColumnReader
from cervirisk.clinic.services.importing.issues import IssueLog
from cervirisk.clinic.services.importing.mapping import ANSWER_ITEMS, FLAG_FIELDS
from cervirisk.clinic.services.importing.results import ResultCells, build_results, combine_test_cells
from cervirisk.clinic.services.importing.rows import RegisterRow, compute_age_at_visit, validate_referral
from cervirisk.clinic.stores.progress import ProgressCallback, track_records
from cervirisk.vocabulary import register
from cervirisk.vocabulary.results import MAX_REMARK_LENGTH, ScreeningResult

_NO_FLAGS: dict[str, bool] = {}
_MIN_LENGTH_OF_TWO_PHONES = 12
_DEATH_WORDS = [
    "died",
    *register.CLOSURE_ALIASES["died"],
    *(word for word, reason in register.CLOSURE_BY_STATUS_WORD.items() if reason == "died"),
]
_DEATH_PATTERN = re.compile(rf"\b(?:{'|'.join(_DEATH_WORDS)})\b", re.IGNORECASE)


class RowBuilder:
    """Builds the rows from the parsed columns of `reader`."""

    def __init__(self, reader: ColumnReader, log: IssueLog, today: date) -> None:
        self._reader, self._log, self._today = reader, log, today
        self._columns_by_field: dict[str, list[str]] = defaultdict(list)
        for spec in reader.specs:
            self._columns_by_field[spec.name].append(spec.column)
        fields = list(self._columns_by_field)
        # The cells of a repeated field are keyed "phone", "phone 1" and so on.
        self._keys = {
            field: [
                f"{field} {index}" if index else field for index in range(len(self._columns_by_field[field]))
            ]
            for field in ("phone", "address", "remark")
        }
        self._values = {
            f"{spec.name} {index}"
            if (index := self._columns_by_field[spec.name].index(spec.column))
            else spec.name: reader.read_column(spec)
            for spec in reader.specs
        }
        self._answer_fields = [field for field in fields if field in ANSWER_ITEMS]
        self._flag_fields = [field for field in fields if field in FLAG_FIELDS]
        self._closure_fields = [field for field in register.CLOSURE_ALIASES if field in fields]
        self._result_fields = []
        for kind in register.RESULT_ALIASES:
            others = [
                field
                for field in fields
                if field.startswith(f"{kind}:") or field in (f"{kind}_done", f"{kind}_types")
            ]
            if others or {kind, f"{kind}_date", f"{kind}_remark"} & set(fields):
                self._result_fields.append((kind, f"{kind}_date", f"{kind}_remark", others))

    def build_rows(self, on_progress: ProgressCallback) -> list[RegisterRow]:
        """Return the rows that have no issue."""
        rows, row_numbers = [], self._reader.row_numbers
        referred_indices = self._reader.find_referred_rows()
        all_cells = track_records(
            zip(*self._values.values(), strict=True), "Reading", len(row_numbers), on_progress
        )
        for index, cells in enumerate(all_cells):
            if self._log.is_excluded(row_number := row_numbers[index]):
                continue
            try:
                row = self._build_row(row_number, dict(zip(self._values, cells, strict=True)))
                if index in referred_indices:
                    validate_referral(row)
            except ValueError as error:
                self._log.add_problem(row_number, str(error))
            else:
                rows.append(row)
        return rows

    def _build_row(self, row_number: int, cells: dict[str, Any]) -> RegisterRow:
        results, remark = self._build_results(row_number, cells)
        day = cells.get("date") or min((result.earliest for result in results), default=None)
        birth_date = str(cells["birth_date"]) if cells.get("birth_date") else None
        answers = {name: value for name in self._answer_fields if (value := cells[name]) is not None}
        answers["age"] = compute_age_at_visit(answers.get("age"), birth_date, day, self._today)
        if cells.get("on_art") and not answers.setdefault("hiv", 1.0):
            raise ValueError(_("She is on ART, but her HIV status is negative. Correct one of them."))
        flags = {name: value for name in self._flag_fields if (value := cells[name]) is not None}
        name, number = cells.get("name") or cells.get("given_name"), cells.get("number") or ""
        if cells.get("middle_name") or cells.get("family_name"):
            name = parse_line(
                " ".join(filter(None, (name, cells.get("middle_name"), cells.get("family_name"))))
            )
        if not name and not number:
            raise ValueError(_("She needs a name or a record number."))
        closures: list[Any] = [field for field in self._closure_fields if cells[field]]
        return RegisterRow(
            row_number,
            name or number,
            number,
            [
                phone
                for key in self._keys["phone"]
                if (text := cells[key])
                for phone in (split_phones(text) if len(text) > _MIN_LENGTH_OF_TWO_PHONES else (text,))
            ],
            parse_line(", ".join(filter(None, (cells[key] for key in self._keys["address"]))))
            if self._keys["address"]
            else "",
            birth_date,
            bool(birth_date and (cells.get("birth_date_estimated") or isinstance(cells["birth_date"], str))),
            closures[0] if closures else cells.get("closed_reason"),
            day,
            answers,
            flags | (cells.get("symptoms") or {}) or _NO_FLAGS,
            results,
            remark,
        )

    def _build_results(self, row_number: int, cells: dict[str, Any]) -> tuple[list[ScreeningResult], str]:
        """Return the row's results, and the remarks that belong to none of them."""
        result_cells = {}
        for kind, date_field, remark_field, others in self._result_fields:
            value, day, remark = cells.get(kind), cells.get(date_field), cells.get(remark_field)
            if others:
                value = combine_test_cells(kind, value, {field: cells[field] for field in others})
            if value or day or remark:
                result_cells[kind] = ResultCells(value, day, remark or "")
        results = build_results(result_cells, cells.get("date"), self._today)
        remarks = [
            f"{self._columns_by_field[f'{kind}_remark'][0]}: {remark}"
            for kind, (_value, _day, remark) in result_cells.items()
            if remark and not any(remark in result.remark for result in results)
        ]
        for key, column in zip(self._keys["remark"], self._columns_by_field["remark"], strict=True):
            if cells[key]:
                is_general = register.get_register_field(column) == "remark"
                remarks.append(cells[key] if is_general else f"{column}: {cells[key]}")
        if not remarks:
            return results, ""
        remark = "; ".join(remarks)
        if not any(result.result == "positive" for result in results) and register.mentions_abnormal_result(
            remark.lower()
        ):
            location = self._log.describe_location(row_number)
            self._log.notes.append(
                _("{where}: the remark mentions a result, but is kept only as text.", where=location)
            )
        if not (cells.get("died") or cells.get("closed_reason")) and _DEATH_PATTERN.search(remark):
            location = self._log.describe_location(row_number)
            self._log.notes.append(
                _(
                    '{where}: the remark mentions a death. If it is hers, say so in a column headed "Dead".',
                    where=location,
                )
            )
        if results and len(combined := f"{results[0].remark} {remark}".strip()) <= MAX_REMARK_LENGTH:
            return [replace(results[0], remark=combined), *results[1:]], ""
        return results, remark
