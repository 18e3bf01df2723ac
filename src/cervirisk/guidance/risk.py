"""Estimate the immediate risk of CIN3+ from a history's results. It orders the queue, and never changes a step."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta

from cervirisk.guidance.course import is_excised_specimen, is_treated_by
from cervirisk.guidance.history import History
from cervirisk.guidance.inconclusive import find_inconclusive_results
from cervirisk.guidance.nci_risks import BIOPSY_COUNTS, ONE_YEAR_RISKS_AFTER_BIOPSY, Anchor, Context
from cervirisk.guidance.ordering import can_resolve, sort_results
from cervirisk.guidance.referrals import find_open_cancers
from cervirisk.guidance.risk_lookup import (
    HIGH_CYTOLOGY,
    LOW_CYTOLOGY,
    NO_HISTORY,
    Approximation,
    PrecancerRisk,
    look_up_risk,
)
from cervirisk.vocabulary.results import GRADES, ScreeningResult

HIV_ODDS_RATIO = 4.1
"""The pooled relative risk of cervical cancer with HIV (PMC5854529)."""
PREVALENCE_WITH_HIV = 0.067
"""CIN3+ among screened women with HIV (Kelly et al. 2022)."""
TEST_ACCURACY: dict[Approximation, tuple[float, float]] = {"via": (0.56, 0.80), "dual_stain": (0.85, 0.65)}
"""Sensitivity and specificity. VIA's sensitivity is from Kelly et al. 2022; the other three are assumptions."""
_ROUND_WINDOW = timedelta(days=183)
_CYTOLOGY_ORDER = ("nilm", "asc_us", "lsil", "abnormal", *HIGH_CYTOLOGY)
_HPV_ORDER = ("negative", "other", "positive", "18", "16")
_MAX_COUNTED_ROUNDS = 3


def _get_hpv_row(result: ScreeningResult) -> str:
    if not result.types:
        return str(result.result)
    numbers = {number for name in result.types for number in name.split("/")}
    return next((number for number in ("16", "18") if number in numbers), "other")


def _get_cytology_row(result: ScreeningResult) -> str:
    if result.result == "negative":
        return "nilm"
    return "hsil" if result.grade in ("ais", "cancer") else result.grade or "abnormal"


@dataclass
class _Round:
    """A screening test and its triage tests."""

    tests: list[ScreeningResult] = field(default_factory=list)

    def accepts(self, result: ScreeningResult) -> bool:
        """Return whether `result` belongs to this round: it repeats no test, except to add a genotype."""
        if not self.tests or result.date == self.tests[-1].date:
            return True
        is_repeat = any(
            test.kind == result.kind and not (result.types and test.result == "positive")
            for test in self.tests
        )
        return not is_repeat and result.latest - self.tests[0].latest <= _ROUND_WINDOW

    @property
    def hpv(self) -> str | None:
        tests = [test for test in self.tests if test.kind == "hpv"]
        typed_tests = [test for test in tests if test.types]
        return max(map(_get_hpv_row, typed_tests or tests), key=_HPV_ORDER.index, default=None)

    @property
    def cytology(self) -> str | None:
        rows = (_get_cytology_row(test) for test in self.tests if test.kind == "cytology")
        return max(rows, key=_CYTOLOGY_ORDER.index, default=None)

    @property
    def is_high_grade(self) -> bool:
        return any(test.is_high_grade or test.indicates_cancer for test in self.tests)

    def get_outcome(self, test_name: Approximation) -> bool | None:
        """Return whether a dual stain or a visual test was positive, or None if none was done."""
        kinds = ("dual_stain",) if test_name == "dual_stain" else ("via", "schiller", "colposcopy", "unknown")
        outcomes = [test.result == "positive" for test in self.tests if test.kind in kinds]
        return any(outcomes) if outcomes else None

    def estimate_risk(self, context: Context, *, hiv: bool) -> PrecancerRisk:
        if self.is_high_grade and self.cytology not in HIGH_CYTOLOGY:
            estimate = look_up_risk(context, self.hpv, "hsil").approximate("colposcopy")
            return estimate.approximate("hiv", HIV_ODDS_RATIO) if hiv else estimate
        estimate = look_up_risk(context, self.hpv, self.cytology)
        if self.hpv in ("16", "18") and not any(self.hpv in test.types for test in self.tests):
            estimate = estimate.approximate("genotype")
        if hiv and (context[0], self.hpv, self.cytology) == ("none", None, None):
            estimate = replace(estimate, risk=PREVALENCE_WITH_HIV).approximate("hiv")
        elif hiv:
            estimate = estimate.approximate("hiv", HIV_ODDS_RATIO)
        return adjust_for_triage_tests(estimate, self.tests, TEST_ACCURACY)


def adjust_for_triage_tests(
    estimate: PrecancerRisk, tests: list[ScreeningResult], test_names: Iterable[Approximation]
) -> PrecancerRisk:
    """Apply the likelihood ratio of each of `test_names` that is among one round's `tests`."""
    for test_name in test_names:
        sensitivity, specificity = TEST_ACCURACY[test_name]
        if (is_positive := _Round(tests).get_outcome(test_name)) is not None:
            ratio = sensitivity / (1 - specificity) if is_positive else (1 - sensitivity) / specificity
            estimate = estimate.approximate(test_name, ratio)
    return estimate


@dataclass
class _Evidence:
    """The position of a history in NCI's tables, after the results added so far."""

    hiv: bool
    context: Context = NO_HISTORY
    is_context_exact: bool = True
    current: _Round = field(default_factory=_Round)
    unexamined: PrecancerRisk | None = None
    """The risk of an earlier abnormal round that the tables cannot express as a history."""
    lesions: list[ScreeningResult] = field(default_factory=list)
    """Untreated biopsies that are, or may be, CIN2 or worse."""
    colposcopy_cell: tuple[str, str] | None = None
    """The histology and the referral's cytology, until the next test."""
    treatment: ScreeningResult | None = None

    def add_result(self, result: ScreeningResult) -> None:
        if result.kind == "treatment":
            self._add_treatment(result)
        elif self.treatment and is_excised_specimen(result, self.treatment):
            self.is_context_exact |= result.grade != "cin1"
        elif result.kind == "biopsy" and result.result == "positive" and result.grade != "cin1":
            self.lesions.append(result)
        elif result.kind == "biopsy" or (result.kind, result.result) == ("colposcopy", "negative"):
            self._add_colposcopy(result)
        else:
            if not self.current.accepts(result):
                self._close_round()
            self.current.tests.append(result)
            self.colposcopy_cell = None

    def _add_treatment(self, treatment: ScreeningResult) -> None:
        self.is_context_exact = any(lesion.grade in ("cin2", "cin3") for lesion in self.lesions)
        self.lesions = [lesion for lesion in self.lesions if not is_treated_by(lesion, treatment)]
        self.context, self.treatment = ("treatment", ()), treatment
        self.current, self.unexamined, self.colposcopy_cell = _Round(), None, None

    def _add_colposcopy(self, result: ScreeningResult) -> None:
        """Add a colposcopy or a biopsy that found less than CIN2."""
        if result.kind == "biopsy":
            self.lesions = [
                lesion for lesion in self.lesions if lesion.grade or not can_resolve(result, lesion)
            ]
        histology, referral = self.colposcopy_cell or ("normal", self.current.cytology or "")
        if referral not in ONE_YEAR_RISKS_AFTER_BIOPSY["normal"]:
            referral = "hsil" if self.current.is_high_grade else "asc_us"
        self.colposcopy_cell = ("cin1" if result.grade else histology, referral)
        self.is_context_exact = not self.treatment
        anchor: Anchor = "colposcopy_high" if referral in HIGH_CYTOLOGY else "colposcopy_low"
        self.context = ("treatment" if self.treatment else anchor, ())
        self.current, self.unexamined = _Round(), None

    def _close_round(self) -> None:
        """Move the current round into the history."""
        closed, (anchor, rounds) = self.current, self.context
        hpv, cytology = closed.hpv, closed.cytology
        has_tables = anchor in ("colposcopy_low", "colposcopy_high", "treatment")
        if closed.is_high_grade or cytology == "abnormal" or closed.get_outcome("via"):
            self.unexamined = self._estimate_round_risk().approximate("history")
        elif hpv == "negative" and (cytology not in LOW_CYTOLOGY or has_tables):
            kind = {None: "hpv", "nilm": "cotest"}.get(cytology, "low")
            self.context = anchor, (kind,) if anchor == "none" else (*rounds, kind)[-_MAX_COUNTED_ROUNDS:]
        elif has_tables:
            self.context, self.is_context_exact = (anchor, ()), False
        elif hpv not in (None, "negative"):
            self.context, self.is_context_exact = ("hpv_nilm", ()), cytology == "nilm"
        elif cytology in LOW_CYTOLOGY:
            self.context, self.is_context_exact = ("lsil" if cytology == "lsil" else "asc_us", ()), bool(hpv)
        self.current = _Round()

    def _estimate_round_risk(self) -> PrecancerRisk:
        estimate = self.current.estimate_risk(self.context, hiv=self.hiv)
        if self.unexamined and self.unexamined.risk > estimate.risk:
            return self.unexamined
        return estimate if self.is_context_exact and not self.unexamined else estimate.approximate("history")

    def estimate_risk(self) -> PrecancerRisk | None:
        candidates = [_estimate_lesion_risk(lesion) for lesion in self.lesions]
        if self.colposcopy_cell:
            histology, referral = self.colposcopy_cell
            risk = ONE_YEAR_RISKS_AFTER_BIOPSY[histology][referral] / 100
            estimate = PrecancerRisk(
                risk, "after_colposcopy", "CIN1" if histology == "cin1" else "<CIN1", ("histology",)
            )
            candidates.append(estimate.approximate("hiv", HIV_ODDS_RATIO) if self.hiv else estimate)
        elif self.current.tests or (self.treatment and self.treatment.method != "hysterectomy"):
            candidates.append(self._estimate_round_risk())
        return max(candidates, key=lambda candidate: candidate.risk, default=None)


def _estimate_lesion_risk(biopsy: ScreeningResult) -> PrecancerRisk:
    """Return the share of CIN3+ among NCI's biopsies that are at least as severe as `biopsy`."""
    grades = GRADES["biopsy"][GRADES["biopsy"].index(biopsy.grade or "cin1") :]
    case_count = sum(BIOPSY_COUNTS[grade] for grade in grades if grade not in ("cin1", "cin2"))
    risk = case_count / sum(BIOPSY_COUNTS[grade] for grade in grades)
    label = {None: "CIN1+", "cancer": "CIN3+"}.get(biopsy.grade) or str(biopsy.grade).upper()
    return PrecancerRisk(risk, "histology", label, ("histology",) if risk < 1 else ())


def _is_evidence(result: ScreeningResult) -> bool:
    if result.result == "negative":
        return result.is_dated and result.kind not in ("unknown", "schiller")
    return result.result == "positive" or result.kind == "treatment"


def get_screening_round(history: History) -> list[ScreeningResult]:
    """Return the latest round's tests if she has no earlier abnormality, colposcopy, biopsy or treatment."""
    if find_open_cancers(history):
        return []
    evidence = _Evidence(bool(history.hiv))
    for result in sort_results(list(filter(_is_evidence, history.get_effective_results()))):
        evidence.add_result(result)
    tests = evidence.current.tests
    has_other_evidence = evidence.context[0] != "none" or evidence.unexamined or evidence.lesions
    return [] if has_other_evidence or any(test.kind == "colposcopy" for test in tests) else tests


def estimate_precancer_risk(history: History) -> PrecancerRisk | None:
    """Return the immediate risk of CIN3+ given the results in `history`, or None if it has no usable result.

    Examples
    --------
    >>> from datetime import date
    >>> from cervirisk.vocabulary.dates import PartialDate
    >>> day, today = PartialDate(2024, 3, 1), date(2024, 4, 1)
    >>> hpv = ScreeningResult("hpv", "positive", day, today, types=("16",))
    >>> cytology = ScreeningResult("cytology", "positive", day, today, grade="hsil")
    >>> estimate_precancer_risk(History(date(1985, 6, 1), results=(hpv, cytology)))
    PrecancerRisk(risk=0.6017, table='screening', row='HPV16+, HSIL+', approximations=())
    """
    cancers = find_open_cancers(history)
    results = [
        result for result in history.get_effective_results() if _is_evidence(result) or result in cancers
    ]
    # A biopsy implies an abnormal finding, so negative tests alone do not describe her while its result is missing.
    if all(result.result == "negative" for result in results) and any(
        test.kind == "biopsy" for test in find_inconclusive_results(history.results)
    ):
        return None
    evidence = _Evidence(bool(history.hiv))
    candidates = []
    for result in sort_results(results):
        evidence.add_result(result)
        # No later test or treatment lowers the risk of a cancer that is still open.
        if result in cancers:
            candidates.append(evidence.estimate_risk())
    candidates.append(evidence.estimate_risk())
    return max(filter(None, candidates), key=lambda candidate: candidate.risk, default=None)
