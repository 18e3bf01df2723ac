"""Build a row's tests and treatments from its parsed cells."""

from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple, cast

from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.importing.cells import NOT_DONE
from cervirisk.vocabulary.dates import PartialDate
from cervirisk.vocabulary.register import TREATMENT_FIELDS
from cervirisk.vocabulary.result_terms import AmbiguousResultError, ParsedResult, combine_type_results
from cervirisk.vocabulary.results import (
    MAX_REMARK_LENGTH,
    RESULT_VALUES,
    TREATMENT_METHODS,
    Grade,
    ResultKind,
    ResultValue,
    ScreeningResult,
    TreatmentMethod,
    normalize_types,
)


class ResultCells(NamedTuple):
    """The parsed cells of one test or treatment in a row."""

    value: Any
    """A `ParsedResult`, a treatment's date, or None if the cell is empty."""
    day: date | None
    remark: str


def combine_test_cells(kind: str, value: ParsedResult | None, others: dict[str, Any]) -> ParsedResult | None:
    """Combine a test's result cell with `others`, the cells of its further columns by field."""
    stated = [value] if value else []
    type_results: dict[tuple[str, ...], ResultValue] = {}
    for field, cell in others.items():
        detail = field.partition(":")[2]
        if cell is None or field.endswith("_done"):
            continue
        if field == "hpv_types":
            if value and value.is_done and value.result != "positive":
                raise ValueError(_("Only a positive HPV test has types, such as 16, 18/45 or other."))
            stated.append(cell)
        elif kind == "hpv" and detail not in RESULT_VALUES:
            type_results[tuple(detail.split(","))] = cell
        elif cell:
            is_grade = detail not in RESULT_VALUES
            stated.append(
                ParsedResult("positive", cast(Grade, detail))
                if is_grade
                else ParsedResult(cast(ResultValue, detail))
            )
    is_done = others.get(f"{kind}_done")
    has_only_positive_column = f"{kind}:negative" not in others and others.get(f"{kind}:positive") is False
    if not stated and not type_results and has_only_positive_column and is_done is not False:
        stated.append(ParsedResult("negative"))
    if type_results:
        overall = {(): stated[0].result} if stated and stated[0].result else {}
        try:
            stated.append(combine_type_results(overall | type_results))
        except AmbiguousResultError:
            raise ValueError(
                _("This has more than one reading. Write the whole test's result, or its grade.")
            ) from None
    if not stated:
        return None if is_done is None else ParsedResult("pending") if is_done else NOT_DONE
    grades = {parsed.grade for parsed in stated} - {None}
    if (
        len({parsed.result for parsed in stated}) > 1
        or len(grades) > 1
        or (is_done is False and stated[0].is_done)
    ):
        raise ValueError(
            _("The columns of her {test} test contradict each other. Correct one of them.", test=kind)
        )
    types = normalize_types(name for parsed in stated for name in parsed.types)
    return ParsedResult(stated[0].result, next(iter(grades), None), types, is_done=stated[0].is_done)


def build_results(
    cells: dict[str, ResultCells], visit_date: date | None, today: date
) -> list[ScreeningResult]:
    """Build a row's results from its `cells` by field.

    A test with a date and no value is pending. A test with no date of its own gets `visit_date`.
    """
    results = []
    has_treatment_cells = False
    for kind, (value, day, remark) in cells.items():
        if kind in TREATMENT_FIELDS:
            has_treatment_cells = True
        elif value.is_done if value else day:
            parsed = value or ParsedResult(None if kind == "examination" else "pending")
            results.append(_build_result(cast(ResultKind, kind), parsed, day or visit_date, today, remark))
    return results + _build_treatments(cells, visit_date, today) if has_treatment_cells else results


def _build_treatments(
    cells: dict[str, ResultCells], visit_date: date | None, today: date
) -> list[ScreeningResult]:
    """Return one treatment for each date and method. A method's own column takes the general column's date."""
    general_value, general_day, _remark = cells.get("treatment", ResultCells(None, None, ""))
    default_day = general_value if isinstance(general_value, date) else general_day or visit_date
    general_method = general_value.method if isinstance(general_value, ParsedResult) else None
    treatments: list[tuple[date | None, TreatmentMethod | None]] = []
    remarks = []
    for field, (value, day, remark) in cells.items():
        if field not in TREATMENT_FIELDS:
            continue
        if value == NOT_DONE and day:
            raise ValueError(_("A treatment has a date, but is not marked as done. Correct one of them."))
        method = value.method if isinstance(value, ParsedResult) else None
        method = method or (field if field in TREATMENT_METHODS else None)
        days: list[date | None] = [cell for cell in (value, day) if isinstance(cell, date)]
        if not days and value not in (None, NOT_DONE) and field != "treatment":
            days = [default_day]
        treatments += [(treatment_day, method) for treatment_day in days]
        remarks.append(remark)
    is_described = any(general_method in (None, method) for _day, method in treatments)
    if isinstance(general_value, ParsedResult) and general_value.is_done and not is_described:
        treatments.append((default_day, general_method))
    days_with_method = {day for day, method in treatments if method}
    return [
        _build_result("treatment", ParsedResult(method=method), day, today, " ".join(filter(None, remarks)))
        for day, method in dict.fromkeys(treatments)
        if method or day not in days_with_method
    ]


@lru_cache(maxsize=8192)  # rows with an equal result share one frozen instance
def _build_result(
    kind: ResultKind, parsed: ParsedResult, day: date | None, today: date, remark: str
) -> ScreeningResult:
    if day is None:
        raise ValueError(
            _('A result has no date. Fill in a column headed "Date", or one such as "HPV date".')
        )
    if len(remark) > MAX_REMARK_LENGTH:
        raise ValueError(_("A remark may have 500 characters."))
    return ScreeningResult(
        kind,
        parsed.result,
        PartialDate.from_date(day),
        today,
        types=parsed.types,
        grade=parsed.grade,
        method=parsed.method,
        finding=parsed.finding,
        remark=remark,
    )
