"""The API's representations of assessments, charts and list rows."""

from datetime import date, datetime

from pydantic import Field

from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.entries import Assessment, Correction, ResultEntry, Visit, sort_visits
from cervirisk.clinic.domain.patient import Patient, SavedAssessments
from cervirisk.clinic.domain.recall import RecallStatus
from cervirisk.clinic.domain.recall_entries import RecallEntry
from cervirisk.clinic.domain.results import ResultFields
from cervirisk.clinic.domain.samples import PendingSample, find_replacements, list_contradicted_ids
from cervirisk.clinic.i18n.advice_texts import REASON_TEXTS
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.charts import ChartEvaluation
from cervirisk.clinic.services.worklists import PatientListRow
from cervirisk.clinic.web.advice import AdviceView, RiskView, build_advice_view, build_risk_view
from cervirisk.clinic.web.staff_advice import StaffAdviceView, build_staff_fields
from cervirisk.clinic.web.step_advice import StepAdviceView


class AssessmentView(AdviceView):
    """A stored check, with the advice as of its date."""

    id: str
    patient_id: str | None
    date: date
    recorded: datetime
    by: str | None
    withdrawn: bool
    entry_order: int = Field(description="Increases with each entry of a record, whatever any clock says.")
    is_imported: bool
    answers: dict[str, float]
    symptoms: list[str]
    has_cervix: bool | None
    pregnant: bool | None
    in_cancer_care: bool | None
    history: list[ResultFields]
    current_advice: StepAdviceView | None = Field(
        default=None, description="For a woman's own check: its next step as of today."
    )


class MergeView(PatientDetails):
    """A record that was merged into a chart, with its details as they were then."""

    id: str
    at: datetime
    by: str | None


class CorrectionView(Correction):
    entry_kind: str | None = Field(
        description='The kind of the result, "assessment", or null for her details.'
    )
    entry_date: str | None


class ReplacedResultView(ResultEntry):
    replaced_by: str


class ChartView(StaffAdviceView, PatientDetails):
    """A patient's record, with the state derived from all of its assessments."""

    id: str
    age: int
    advice: AdviceView = Field(description="As of today, from the whole record and the model in service.")
    examined: RiskView | None = Field(
        description="From colposcopy, Schiller's test or cytology, until a biopsy."
    )
    assessments: list[AssessmentView]
    results: list[ResultEntry]
    replaced_results: list[ReplacedResultView] = Field(
        description="The awaited entries that have a final result."
    )
    contradicted_results: list[str] = Field(
        description="The ids of a positive and a negative of one test and day."
    )
    recall: RecallStatus
    recall_entries: list[RecallEntry]
    corrections: list[CorrectionView]
    merges: list[MergeView]
    answers: dict[str, float] = Field(description="The latest answers, with any earlier permanent diagnosis.")
    symptoms: list[str] = Field(description="The symptoms that no clinician has examined yet.")
    hiv: bool | None


class PatientRowView(StaffAdviceView, PatientDetails):
    """One patient in a list."""

    id: str
    age: int
    reason: str
    why: str
    due: date | None
    risk: float | None
    group: str | None = None
    days_waiting: int | None = None
    recall: RecallStatus
    samples: list[PendingSample]


def build_patient_row_view(row: PatientListRow) -> PatientRowView:
    labels = [_(REASON_TEXTS[reason].label) for reason in (row.reason, row.also) if reason]
    staff_fields = build_staff_fields(row.action, row.precancer, deferred=row.deferred, pregnant=row.pregnant)
    return PatientRowView(**vars(row) | vars(row.details) | staff_fields, why="; ".join(labels))


def build_assessment_view(record: SavedAssessments | Patient, assessment: Assessment) -> AssessmentView:
    advice_fields = vars(build_advice_view(assessment.verdict))
    visit_fields = {name: getattr(assessment, name) for name in Visit.model_fields}
    id_fields = {
        "id": record.id + assessment.id,
        "entry_order": assessment.entry_order,
        "is_imported": assessment.origin is not None,
        "patient_id": record.id if isinstance(record, Patient) else None,
    }
    return AssessmentView.model_validate(advice_fields | visit_fields | id_fields)


def _build_correction_views(patient: Patient) -> list[CorrectionView]:
    subjects: dict[str, tuple[str | None, object]] = {
        entry.id: (entry.kind, entry.date) for entry in patient.results
    }
    subjects |= {assessment.id: ("assessment", assessment.date) for assessment in patient.assessments}
    views = []
    for correction in patient.corrections:
        kind, day = subjects.get(correction.entry, (None, None))
        views.append(
            CorrectionView(**vars(correction), entry_kind=kind, entry_date=str(day) if day else None)
        )
    return views


def build_chart_view(evaluation: ChartEvaluation) -> ChartView:
    patient = evaluation.patient
    examined_estimate = evaluation.examined_estimate
    step = evaluation.verdict.step
    assessments = sort_visits(patient.assessments)[::-1]
    duplicate_ids = patient.find_duplicate_results()
    results = [entry for entry in patient.results if entry.id not in duplicate_ids]
    # Reversing a stable sort, unlike reverse=True, puts the later entry of one date first.
    results = sorted(results, key=lambda entry: str(entry.date or ""))[::-1]
    replacements = find_replacements(patient)
    return ChartView(
        **vars(patient.details),
        **build_staff_fields(
            step.action, evaluation.precancer, deferred=step.deferred, pregnant=evaluation.history.pregnant
        ),
        id=patient.id,
        age=evaluation.age,
        advice=build_advice_view(evaluation.verdict),
        examined=build_risk_view(examined_estimate) if examined_estimate else None,
        assessments=[build_assessment_view(patient, assessment) for assessment in assessments],
        results=[entry for entry in results if entry.id not in replacements],
        replaced_results=[
            ReplacedResultView(**vars(entry), replaced_by=replacements[entry.id])
            for entry in results
            if entry.id in replacements
        ],
        contradicted_results=list_contradicted_ids(patient),
        recall=evaluation.recall,
        recall_entries=patient.recall_entries,
        corrections=[view for view in _build_correction_views(patient) if view.entry not in duplicate_ids],
        merges=[
            MergeView(**vars(merge.source.details), id=merge.source.id, at=merge.at, by=merge.by)
            for merge in patient.merges
        ],
        answers=patient.get_latest_answers(),
        symptoms=list(evaluation.history.symptoms),
        hiv=evaluation.history.hiv,
    )
