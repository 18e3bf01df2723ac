"""The inputs of the rules: a woman's history and the programme's settings."""

from dataclasses import dataclass
from datetime import date

from cervirisk.guidance.algorithms import ALGORITHMS, DEFAULT_ALGORITHM, Algorithm
from cervirisk.vocabulary.results import ResultKind, ScreeningResult, Symptom

CARE_STAGES = {
    "hpv": 0,
    "via": 1,
    "cytology": 1,
    "dual_stain": 1,
    "unknown": 1,
    "schiller": 2,
    "colposcopy": 2,
    "biopsy": 3,
    "treatment": 4,
}
"""The order of care. A negative test overrules only a positive test of an earlier stage."""
RULES_REVISION = 3
"""Incremented whenever any history would get a different next step."""


@dataclass(frozen=True)
class History:
    """All facts that determine the next step."""

    birth_date: date
    hiv: bool | None = None
    symptoms: tuple[Symptom, ...] = ()
    has_cervix: bool = True
    pregnant: bool = False
    in_cancer_care: bool = False
    earlier_diagnosis: bool = False
    """Whether she reports a diagnosis of cervical cancer or precancer."""
    results: tuple[ScreeningResult, ...] = ()
    follow_up_after: date | None = None
    """Only care after this day counts as the follow-up of `earlier_diagnosis`."""
    hpv_diagnosis_on: date | None = None
    """The day on which she first reported that she had ever been diagnosed with HPV."""
    last_in_cancer_care: date | None = None
    """The latest day on which she was in cancer care, which closes every earlier finding of cancer."""
    is_birth_date_estimated: bool = False
    """Whether `birth_date` was derived from an age."""

    def get_effective_results(self) -> tuple[ScreeningResult, ...]:
        """Return `results`, with an undated positive for an HPV diagnosis that no positive HPV test explains."""
        day = self.hpv_diagnosis_on
        if day is None or any(
            (result.kind, result.result) == ("hpv", "positive") and result.earliest <= day
            for result in self.results
        ):
            return self.results
        return *self.results, ScreeningResult("hpv", "positive", None, day)


@dataclass(frozen=True)
class Programme:
    """The choices that WHO leaves to a programme: the years between negative HPV tests, and the algorithms."""

    hpv_years: int = 5
    hpv_years_with_hiv: int = 3
    algorithm: int = DEFAULT_ALGORITHM
    algorithm_with_hiv: int = DEFAULT_ALGORITHM

    def __post_init__(self) -> None:
        if not 5 <= self.hpv_years <= 10:
            raise ValueError(f"hpv_years must be 5 to 10 years; got {self.hpv_years}.")
        if not 3 <= self.hpv_years_with_hiv <= 5:
            raise ValueError(f"hpv_years_with_hiv must be 3 to 5 years; got {self.hpv_years_with_hiv}.")
        for name, number in (("algorithm", self.algorithm), ("algorithm_with_hiv", self.algorithm_with_hiv)):
            if number not in ALGORITHMS:
                raise ValueError(f"{name} must be 1 to {len(ALGORITHMS)}; got {number}.")

    @property
    def id(self) -> str:
        """The identifier stored with an assessment: the rules' revision, the intervals and the algorithms."""
        intervals = f"{self.hpv_years}/{self.hpv_years_with_hiv}"
        return (
            f"WHO 2021 r{RULES_REVISION} ({intervals}), algorithms {self.algorithm}/{self.algorithm_with_hiv}"
        )

    def get_algorithm(self, *, hiv: bool) -> Algorithm:
        return ALGORITHMS[self.algorithm_with_hiv if hiv else self.algorithm]

    def get_interval_months(self, kind: ResultKind, *, hiv: bool) -> int:
        """Return the months from a negative screening test of `kind` to the next test."""
        if kind != "hpv":
            return 36
        return 12 * (self.hpv_years_with_hiv if hiv else self.hpv_years)
