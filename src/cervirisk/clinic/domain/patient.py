"""The stored health records: a clinic's patient, and the assessments that a woman saves in her own account."""

from collections.abc import Sequence
from datetime import date, datetime

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.ages import compute_latest_birth_date, estimate_birth_date
from cervirisk.clinic.domain.details import ClosedReason, PatientDetails
from cervirisk.clinic.domain.entries import (
    Assessment,
    Correction,
    RecordEntry,
    ResultEntry,
    SelfReport,
    Visit,
    sort_visits,
)
from cervirisk.clinic.domain.imports import ImportTrace
from cervirisk.clinic.domain.recall_entries import RecallEntry
from cervirisk.clinic.domain.stored import StoredRecord

_PERMANENT_DIAGNOSES = ("hiv", "aids", "dx_cin", "dx_cancer")


class Reopening(BaseModel):
    """The closure that entries have lifted. It applies again if they are all withdrawn."""

    closed_reason: ClosedReason | None
    entry_ids: list[str] = Field(default_factory=list)


class Merge(BaseModel):
    """Everything that is needed to separate a merged record again."""

    at: datetime
    by: str | None
    source: Patient
    """The record that was merged in, without its entries."""
    entry_ids: list[str]
    """The assessments, results and recall entries that came from it."""
    details_before: PatientDetails
    details_after: PatientDetails
    reopening_before: Reopening | None
    duplicate_ids: dict[str, str] = Field(default_factory=dict)
    """For each of its results that the other record held too, the id of that equal result."""
    confirmed_ids: list[str] = Field(default_factory=list)
    """Its results that staff have entered again since the merge. After an undo, both records have them."""


class PatientRedirect(StoredRecord):
    """Stored under the id of a record that was merged into `target_id`."""

    KIND = "redirect"
    target_id: str


class SavedAssessments(StoredRecord):
    """A woman's own assessments, stored under her account's id. Staff cannot read them."""

    KIND = "diary"
    assessments: list[Assessment] = Field(default_factory=list)


class Patient(StoredRecord):
    """A patient record. In its methods, `new_visits` are visits that are about to be added to it."""

    KIND = "patient"
    details: PatientDetails
    registered: date
    assessments: list[Assessment] = Field(default_factory=list)
    results: list[ResultEntry] = Field(default_factory=list)
    recall_entries: list[RecallEntry] = Field(default_factory=list)
    corrections: list[Correction] = Field(default_factory=list)
    reopening: Reopening | None = None
    merges: list[Merge] = Field(default_factory=list)
    distinct_ids: list[str] = Field(default_factory=list)
    """The similar patients who a person has said are other women."""
    is_reviewed: bool = False
    """An admin has said that the record is about one woman."""
    imports: list[ImportTrace] = Field(default_factory=list)
    moved_origins: list[str] = Field(default_factory=list)
    """The origins of the entries that were moved to another patient. An import must not add them again."""

    def encode_json(self) -> bytes:
        """Omit default values, which are 40% of the text. Changing a nested default therefore needs a migration."""
        return self.__pydantic_serializer__.to_json(self, exclude_defaults=True)

    def list_detail_versions(self) -> list[PatientDetails]:
        """Return her details as they are now, and as they were before each correction, newest first."""
        versions = [self.details]
        for correction in reversed(self.corrections):
            if correction.entry == "details":
                versions.append(PatientDetails.model_validate(versions[-1].model_dump() | correction.was))
        return versions

    def list_merged_records(self) -> list[Patient]:
        """Return the records that were merged into this one, directly or not, without their entries."""
        return [
            record for merge in self.merges for record in (merge.source, *merge.source.list_merged_records())
        ]

    def find_duplicate_results(self) -> dict[str, str]:
        """Return the id of each result that a merge duplicated, with that of the equal result that represents it."""
        if not self.merges:
            return {}
        keys = {entry.id: entry.comparison_key for entry in self.results}
        equal_ids = {
            duplicate_id: entry_id
            for record in (self, *self.list_merged_records())
            for merge in record.merges
            for duplicate_id, entry_id in merge.duplicate_ids.items()
            if duplicate_id in keys and keys[duplicate_id] == keys.get(entry_id)
        }
        representative_ids = {}
        for duplicate_id, entry_id in equal_ids.items():
            visited_ids = {duplicate_id}
            while entry_id in equal_ids and entry_id not in visited_ids:
                visited_ids.add(entry_id)
                entry_id = equal_ids[entry_id]
            if entry_id not in visited_ids:  # moves between merges can form a cycle
                representative_ids[duplicate_id] = entry_id
        return representative_ids

    def list_duplicates_of(self, entry: RecordEntry) -> list[ResultEntry]:
        """Return the results that `entry` represents on her chart, and that are corrected and moved with it."""
        representative_ids = self.find_duplicate_results()
        return [other for other in self.results if representative_ids.get(other.id) == entry.id]

    def confirm_result(self, entry: ResultEntry) -> None:
        """Record that staff have entered `entry` again, so that undoing its import or merge does not remove it."""
        entry.import_id = None
        for trace in self.list_import_traces():
            if entry.id not in trace.confirmed_ids and any(item.target == entry.id for item in trace.changes):
                trace.confirmed_ids += (entry.id,)
        for merge in self.merges:
            is_source_only = entry.id in merge.entry_ids and entry.id not in merge.duplicate_ids
            if is_source_only and entry.id not in merge.confirmed_ids:
                merge.confirmed_ids.append(entry.id)

    def list_import_traces(self) -> list[ImportTrace]:
        """Return the traces of this record and of those merged into it."""
        return self.imports + [trace for record in self.list_merged_records() for trace in record.imports]

    def list_moved_origins(self) -> list[str]:
        """Return the `moved_origins` of this record and of those merged into it."""
        return self.moved_origins + [
            origin for merge in self.merges for origin in merge.source.list_moved_origins()
        ]

    def get_active_assessments(self) -> list[Assessment]:
        """Return the assessments that are not withdrawn, oldest first."""
        active = [assessment for assessment in self.assessments if not assessment.withdrawn]
        return sort_visits(active) if len(active) > 1 else active

    def assign_order(self, entry: RecordEntry) -> None:
        """Set the `order` of `entry`, which is about to be added, above that of every entry in the record."""
        entries = (*self.assessments, *self.results, *self.recall_entries)
        last_order = max([other.entry_order for other in entries], default=0)
        entry.order = max(entry.entry_order, last_order + 1)

    def get_active_results(self) -> list[ResultEntry]:
        """Return the results that are not withdrawn, in order of entry."""
        return [entry for entry in self.results if not entry.withdrawn]

    def list_reopening_entries(self) -> list[Assessment | ResultEntry]:
        """Return the active entries of the kinds that return a closed record to the lists."""
        abnormal_results = (entry for entry in self.get_active_results() if entry.is_abnormal)
        return [*self.get_active_assessments(), *abnormal_results]

    def get_visits(self, *new_visits: Visit) -> list[Visit]:
        """Return the active assessments, oldest first, followed by `new_visits`."""
        return [*self.get_active_assessments(), *new_visits]

    def get_visit_orderings(self, *new_visits: Visit) -> list[list[Visit]]:
        """Return the visits as dated, and also as delivered if an offline entry makes that order differ."""
        visits = self.get_visits(*new_visits)
        if len(visits) < 2:
            return [visits]
        delivered_visits = sort_visits(visits, trust_phone_dates=False)
        return [visits] if delivered_visits == visits else [visits, delivered_visits]

    def get_unexamined_visits(self, *new_visits: Visit) -> list[Visit]:
        """Return the visits that no examination has followed. Their symptoms and diagnoses are still open."""
        return self.select_unexamined_visits(self.get_visits(*new_visits))

    def select_unexamined_visits(self, visits: list[Visit]) -> list[Visit]:
        """Return those of `visits` that no examination has followed."""
        results = [
            entry for entry in self.get_active_results() if entry.kind in ("examination", "colposcopy")
        ]
        if not results:
            return visits
        return [visit for visit in visits if not any(entry.is_examination_after(visit) for entry in results)]

    def get_latest_answers(self, *new_visits: Visit) -> dict[str, float]:
        """Return the latest visit's answers, with any permanent diagnosis from an earlier visit."""
        return merge_answers(self.get_visit_orderings(*new_visits))

    def estimate_birth_date(self, *new_visits: Visit) -> date:
        """Return the recorded birth date, or else the latest one that all the reported ages allow."""
        if self.details.birth_date:
            return estimate_birth_date(self.details.birth_date)
        # If every assessment is withdrawn, their ages are still the only source.
        visits: Sequence[Visit] = self.get_visits(*new_visits) or self.assessments
        return min(compute_latest_birth_date(visit.answers["age"], visit.date) for visit in visits)


Merge.model_rebuild()


def merge_answers(orderings: Sequence[Sequence[SelfReport]]) -> dict[str, float]:
    """Return the last answers in `orderings[0]`, with each diagnosis whose last answer in any ordering is yes.

    Skipping a question does not clear a diagnosis, and neither does a "no" that only a phone's clock makes later.
    """
    answers = dict(orderings[0][-1].answers) if orderings[0] else {}
    for reports in orderings:
        diagnoses = {
            name: report.answers[name]
            for report in reports
            for name in _PERMANENT_DIAGNOSES
            if name in report.answers
        }
        answers |= {name: 1.0 for name, value in diagnoses.items() if value}
    return answers
