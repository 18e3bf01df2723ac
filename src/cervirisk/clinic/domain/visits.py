"""The request form for everything that happened at one visit."""

from typing import Self

from pydantic import Field, model_validator

from cervirisk.clinic.domain.fields import Form, RecordId
from cervirisk.clinic.domain.forms import NewAssessment, NewResult
from cervirisk.clinic.i18n.language import _

MAX_VISIT_RESULTS = 20


class NewVisit(Form):
    """An assessment, results, or both. They are saved together or not at all."""

    patient_id: RecordId | None = Field(
        default=None, description="Required unless `assessment` identifies her."
    )
    assessment: NewAssessment | None = None
    results: list[NewResult] = Field(default_factory=list, max_length=MAX_VISIT_RESULTS)

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        if not self.assessment and not self.results:
            raise ValueError(_("Choose an answer, a result or a treatment."))
        if self.assessment and self.patient_id:
            if self.assessment.patient_id not in (None, self.patient_id):
                raise ValueError(_("Give either patient_id or patient."))
            self.assessment.patient_id = self.patient_id
        return self
