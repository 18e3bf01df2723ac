"""The entries of a patient record: visits, assessments, results and corrections."""

import datetime
import secrets
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Self

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.forms import CheckForm
from cervirisk.clinic.domain.results import ResultFields
from cervirisk.clinic.domain.verdicts import Verdict
from cervirisk.vocabulary.results import ScreeningResult, Symptom

_ENTRY_ID_BYTES = 4
_RESULT_FIELDS = tuple(ResultFields.model_fields)
_ONE_DAY = datetime.timedelta(days=1)


class RecordEntry(BaseModel):
    """The provenance of an entry."""

    # With its parameter, pydantic does not call the factory for `exclude_defaults`, so it never omits an id.
    id: str = Field(default_factory=lambda _fields: secrets.token_hex(_ENTRY_ID_BYTES))
    recorded: datetime.datetime
    """The server's time of entry, in the clinic's time zone."""
    order: int | None = None
    """Microseconds since 1970, raised above every earlier entry of the record. None if version 0.1.0 stored it."""
    by: str | None = None
    withdrawn: bool = False
    """Entered by mistake. The entry stays in the record, and every computation ignores it."""
    origin: str | None = None
    """The fingerprint of the original values, which identifies a duplicate even after a correction."""
    import_id: str | None = None
    """The import that is its only source, and with which it is removed."""

    @property
    def entry_order(self) -> int:
        """The key that sorts the entries of a record in order of entry, even if the clock has been set back."""
        return self.order or int(self.recorded.timestamp() * 1_000_000)


class SelfReport(BaseModel):
    """The answers, symptoms and screening history that a woman reported on `date`."""

    date: datetime.date
    answers: dict[str, float]
    symptoms: list[Symptom] = Field(default_factory=list)
    has_cervix: bool | None = None
    pregnant: bool | None = None
    in_cancer_care: bool | None = None
    history: list[ResultFields] = Field(default_factory=list)

    @classmethod
    def from_check(cls, check: CheckForm, day: datetime.date, **extra_fields: Any) -> Self:
        """Build an instance from `check`, dated `day`. `extra_fields` are the fields that a subclass adds."""
        return cls(
            date=day,
            answers=check.get_answers(),
            symptoms=check.symptoms,
            has_cervix=check.has_cervix,
            pregnant=check.pregnant,
            in_cancer_care=check.in_cancer_care,
            history=list(check.history),
            **extra_fields,
        )


class Visit(SelfReport, RecordEntry):
    """A self-report that is entered in a record."""

    @property
    def is_backdated(self) -> bool:
        """Whether it was imported or delivered after its `date`."""
        return self.date < self.recorded.date()


class Assessment(Visit):
    """A visit, with the verdict that was given at it."""

    verdict: Verdict


class ResultEntry(ResultFields, RecordEntry):
    """A test, a treatment or an examination in a patient record."""

    reported: bool = False
    """Self-reported at an assessment, and not observed by this clinic."""
    told_at: list[str] = Field(default_factory=list)
    """The ids of the assessments that reported it. Empty if it also has another source."""
    lapsed: bool = False
    """Withdrawn only because the assessments in `told_at` were."""
    may_be_from_today: bool = False
    """Dated the day before its entry, by a client whose calendar may be one day behind the clinic's."""

    @classmethod
    def from_result(cls, result: ScreeningResult, *, recorded: datetime.datetime, by: str | None) -> Self:
        """Build the entry for a result that this clinic observed."""
        values = {name: getattr(result, name) for name in _RESULT_FIELDS}
        return cls(**values, recorded=recorded, by=by)

    @property
    def screening_result(self) -> ScreeningResult:
        return self.to_result(self.recorded.date(), self.entry_order)

    @property
    def date_range(self) -> tuple[datetime.date, datetime.date]:
        """The first and last days on which it can have taken place."""
        result = self.screening_result
        return result.earliest, result.latest

    @property
    def exact_day(self) -> datetime.date | None:
        """The date if it is known to the day, else None."""
        return self.date.exact_day if self.date else None

    @property
    def comparison_key(self) -> tuple[Any, ...]:
        """Equal for two entries that state the same result, whoever entered them."""
        return self.compute_fingerprint(), self.date_range, self.remark, self.reported, self.withdrawn

    def compute_fingerprint(self) -> str:
        """Return the value for `origin`. It is compared with stored values, so its format must not change."""
        details = filter(None, (*self.types, self.grade, self.method, self.finding))
        return " ".join([f"{self.kind} {self.date} {self.result}", *details])

    def is_examination_after(self, visit: Visit) -> bool:
        """Return whether this entry is a clinician's examination, at this clinic, that followed `visit`."""
        is_examination = self.kind == "examination" or (
            self.kind == "colposcopy" and self.result in ("positive", "negative")
        )
        day = self.exact_day
        if not is_examination or self.reported or self.told_at or day is None:
            return False
        is_entered_later = self.entry_order > visit.entry_order
        if visit.origin is None:
            # A clock dated the visit, so no examination that was already in the record can have followed it.
            return is_entered_later and (day >= visit.date or self.is_dated_early_by_clock(visit))
        day = min(day, self.recorded.date())
        if day != visit.date:
            return day > visit.date
        # An imported row for an earlier day contains both the complaint and the examination that it led to.
        return is_entered_later or visit.recorded.date() - visit.date > _ONE_DAY

    def is_dated_early_by_clock(self, visit: Visit) -> bool:
        """Return whether this entry followed `visit`, and has an earlier date only because two clocks differ."""
        day = self.exact_day
        if day is None or day >= visit.date or self.entry_order <= visit.entry_order:
            return False
        return day >= self.recorded.date() or (self.may_be_from_today and day + _ONE_DAY == visit.date)


def sort_visits[V: Visit](visits: Iterable[V], *, trust_phone_dates: bool = True) -> list[V]:
    """Sort `visits` oldest first. One that is not backdated follows all earlier entries, whatever its date.

    With `trust_phone_dates=False`, so does a backdated offline entry.
    """
    keyed_visits = []
    latest_day = datetime.date.min
    for visit in sorted(visits, key=attrgetter("entry_order")):
        keeps_date = visit.is_backdated and (trust_phone_dates or visit.origin is not None)
        latest_day = max(latest_day, visit.date)
        keyed_visits.append((visit.date if keeps_date else latest_day, visit))
    return [visit for _day, visit in sorted(keyed_visits, key=lambda pair: pair[0])]


class Correction(BaseModel):
    """A change to an entry or to the patient's details, with the previous values."""

    at: datetime.datetime
    by: str | None
    entry: str
    was: dict[str, Any]
    now: dict[str, Any]
    why: str
    import_id: str | None = None
