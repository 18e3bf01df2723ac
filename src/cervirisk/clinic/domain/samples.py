"""Samples that await a result, and results that contradict each other.

A final result replaces its awaited entry by derivation, so withdrawing or moving it restores that entry.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.entries import ResultEntry
from cervirisk.clinic.domain.fields import Form, RecordId, StoredPartialDate
from cervirisk.clinic.domain.forms import ConflictChoice
from cervirisk.clinic.domain.patient import Patient
from cervirisk.vocabulary.results import Grade, ResultKind

LABORATORY_KINDS = ("hpv", "cytology", "dual_stain", "biopsy")
MAX_BATCH_SIZE = 200
_FINAL_RESULTS = ("positive", "negative", "inadequate", "unknown")
_OPPOSITE_RESULTS: dict[str | None, str] = {"positive": "negative", "negative": "positive"}
_MAX_TURNAROUND = timedelta(days=366)


class PendingSample(BaseModel):
    """A test whose result is awaited. `id` is its entry's."""

    id: str
    kind: ResultKind
    date: StoredPartialDate | None
    remark: str


class SampleResult(Form):
    """The result of one pending sample. It takes the sample's kind and date."""

    patient_id: RecordId
    sample_id: RecordId
    result: Literal["positive", "negative", "inadequate", "unknown"] | None = Field(
        default=None, description="With `types` or `grade`, it is positive. A lost sample is unknown."
    )
    types: list[str] = Field(default_factory=list, max_length=40)
    grade: Grade | None = None
    remark: str = ""
    on_conflict: ConflictChoice = "ask"


class SampleBatch(Form):
    items: list[SampleResult] = Field(min_length=1, max_length=MAX_BATCH_SIZE)


def get_first_day(sample: ResultEntry) -> date:
    """Return the earliest day on which `sample` can have been taken, or its day of entry if it is undated."""
    return sample.date.first_day if sample.date else sample.recorded.date()


def find_replacements(patient: Patient) -> dict[str, str]:
    """Map the id of each awaited entry that has a final result to that result's id.

    The results of one test on one day replace one entry: the latest that precedes them by at most a year.
    """
    results = patient.get_active_results()
    if not (samples := [entry for entry in results if entry.result == "pending"]):
        return {}
    samples.sort(key=get_first_day, reverse=True)
    final_results = {
        (get_first_day(entry), entry.kind): entry
        for entry in results
        if entry.result in _FINAL_RESULTS and entry.date and not (entry.told_at and entry.result == "unknown")
    }
    replacements: dict[str, str] = {}
    for (day, kind), result in sorted(final_results.items()):
        candidates = [
            sample
            for sample in samples
            if sample.kind == kind
            and sample.id not in replacements
            and timedelta() <= day - get_first_day(sample) <= _MAX_TURNAROUND
        ]
        # Entries of one day that differ only in their remark are one sample.
        replacements |= {sample.id: result.id for sample in candidates if sample.date == candidates[0].date}
    return replacements


def list_pending_samples(patient: Patient) -> list[ResultEntry]:
    """Return the awaited entries of this clinic that no result has replaced, oldest first."""
    replacements = find_replacements(patient)
    samples = (
        entry for entry in patient.get_active_results() if entry.result == "pending" and not entry.reported
    )
    return sorted((sample for sample in samples if sample.id not in replacements), key=get_first_day)


def find_contradictions(results: Sequence[ResultEntry], entry: ResultEntry) -> list[ResultEntry]:
    """Return the `results` of the same test and day as `entry` that are negative if it is positive, or the reverse."""
    if entry.result not in _OPPOSITE_RESULTS or not entry.exact_day:
        return []
    key = (entry.kind, _OPPOSITE_RESULTS[entry.result], entry.date)
    return [other for other in results if (other.kind, other.result, other.date) == key]


def list_contradicted_ids(patient: Patient) -> list[str]:
    """Return the ids of the active results that another contradicts."""
    results = patient.get_active_results()
    return [entry.id for entry in results if find_contradictions(results, entry)]
