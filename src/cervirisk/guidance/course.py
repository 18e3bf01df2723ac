"""Replay a woman's tests and treatments in date order, to find what is still open."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Literal

from cervirisk.guidance.algorithms import (
    ALGORITHMS,
    DEFAULT_ALGORITHM,
    TRIAGE_TESTS,
    Algorithm,
    StaffAction,
    get_genotype_group,
)
from cervirisk.guidance.history import CARE_STAGES
from cervirisk.guidance.ordering import can_resolve, has_interval_elapsed, sort_results
from cervirisk.vocabulary.dates import add_months
from cervirisk.vocabulary.results import SCREENING_TESTS, ScreeningResult

FollowUpReason = Literal["after_treatment", "after_triage", "after_low_grade"]

RETEST_MONTHS = 12
RETEST_MONTHS_AFTER_HPV = 24
RETEST_MONTHS_AFTER_ASC_US = 36
EXCISION_METHODS = ("excision", "hysterectomy")
_COTEST_WINDOW = timedelta(days=90)
_SPECIMEN_WINDOW = timedelta(days=30)
"""Graded histology this soon after an excision is that of the excised specimen."""


@dataclass(frozen=True)
class FollowUp:
    """The negative tests that are required before she returns to routine screening."""

    reason: FollowUpReason
    after: ScreeningResult
    months: int
    remaining_tests: int = 1
    tested_early: bool = False

    @property
    def due(self) -> date:
        # With a partial date she is recalled at the earliest due date, and again if that test may be too early.
        return add_months(self.after.latest if self.tested_early else self.after.earliest, self.months)

    @property
    def min_months(self) -> int:
        """The interval from which a test counts. ASC-US must not need a later test than LSIL does."""
        return RETEST_MONTHS if self.reason == "after_low_grade" else self.months


@dataclass
class Course:
    """The state of her care after the results added so far."""

    hiv: bool
    algorithm: Algorithm
    open_positives: list[ScreeningResult] = field(default_factory=list)
    """Positive results that no triage test or treatment has resolved."""
    follow_up: FollowUp | None = None
    negatives: list[ScreeningResult] = field(default_factory=list)
    """Dated negative screening tests since the last positive result or treatment."""
    last_treatment: ScreeningResult | None = None
    episode_start: ScreeningResult | None = None
    """The first of her latest sequence of positive results."""
    episode_treatment: ScreeningResult | None = None
    """Her first treatment since `episode_start`."""

    def add_result(self, result: ScreeningResult) -> None:
        if result.kind == "treatment":
            self._add_treatment(result)
        elif result.result == "positive":
            self._add_positive(result)
        elif result.result == "negative" and result.is_dated:
            self._add_negative(result)

    def get_hpv_action(self, positive: ScreeningResult) -> StaffAction:
        """Return the action that the positive HPV test needs. After any treatment it is colposcopy."""
        if self.last_treatment:
            return "colposcopy"
        return self.algorithm.get_hpv_action(get_genotype_group(positive.types))

    def _add_treatment(self, treatment: ScreeningResult) -> None:
        self.open_positives = [
            positive for positive in self.open_positives if not is_treated_by(positive, treatment)
        ]
        self.negatives = []
        self.last_treatment = treatment
        self.follow_up = self._plan_treatment_follow_up(treatment)
        if self.episode_start and not self.episode_treatment:
            self.episode_treatment = treatment

    def _add_positive(self, positive: ScreeningResult) -> None:
        if self.last_treatment and is_excised_specimen(positive, self.last_treatment):
            return
        follows_treatment = positive.kind == "biopsy" and self.episode_treatment and self.follow_up
        if not (self.open_positives or follows_treatment):
            self.episode_start, self.episode_treatment = positive, None
        if positive.grade == "cin1":
            if positive.is_dated:
                self._resolve_positives(positive)
            self._start_follow_up("after_low_grade", positive, RETEST_MONTHS)
        elif positive.grade == "asc_us" and self._has_negative_cotest(positive):
            self._start_follow_up("after_low_grade", positive, self._get_retest_months([positive]))
        else:
            self.open_positives.append(positive)
            if positive.kind == "hpv" and positive.types:
                self._replace_untyped_positives(positive)
        self.negatives = []

    def _replace_untyped_positives(self, typed: ScreeningResult) -> None:
        """Give the genotypes of `typed` to the open positives that awaited genotyping."""
        self.open_positives = [
            replace(positive, types=typed.types)
            if positive.kind == "hpv" and not positive.types
            else positive
            for positive in self.open_positives
        ]

    def _has_negative_cotest(self, cytology: ScreeningResult) -> bool:
        return cytology.is_dated and any(
            test.kind == "hpv"
            and (test.date == cytology.date or cytology.latest - test.earliest <= _COTEST_WINDOW)
            for test in self.negatives
        )

    def _add_negative(self, negative: ScreeningResult) -> None:
        if resolved := self._resolve_positives(negative):
            months = self._get_retest_months(resolved)
            if negative.kind != "hpv":
                is_only_hpv = months == RETEST_MONTHS_AFTER_HPV
                self._start_follow_up("after_triage", negative, months if is_only_hpv else RETEST_MONTHS)
            elif all(positive.kind == "hpv" for positive in resolved):
                # A negative HPV test at the interval of the retest is equivalent to a negative triage and retest.
                self._start_follow_up("after_triage", resolved[-1], months)
            else:
                self._start_follow_up("after_low_grade", negative, months)
        elif negative.kind in ("colposcopy", "biopsy") and self._is_watching_cytology():
            self._start_follow_up("after_triage", negative, RETEST_MONTHS)
        if self.open_positives:
            return
        if self.follow_up and negative.kind in self.algorithm.retests:
            self._apply_retest(negative, self.follow_up)
        if negative.kind in SCREENING_TESTS:
            self.negatives.append(negative)

    def _is_watching_cytology(self) -> bool:
        follow_up = self.follow_up
        return bool(follow_up and follow_up.reason == "after_low_grade" and follow_up.after.kind != "biopsy")

    def _resolve_positives(self, result: ScreeningResult) -> list[ScreeningResult]:
        """Close and return the positives that precede `result`, if it overrules all of them."""
        earlier = [positive for positive in self.open_positives if can_resolve(result, positive)]
        if not all(self._overrules(result, positive) for positive in earlier):
            return []
        self.open_positives = [positive for positive in self.open_positives if positive not in earlier]
        return earlier

    def _overrules(self, result: ScreeningResult, positive: ScreeningResult) -> bool:
        """Return whether `result`, which is negative or CIN1, closes the earlier `positive`."""
        if positive.kind == "biopsy":
            is_repeat = result.kind == "biopsy" and has_interval_elapsed(result, positive, RETEST_MONTHS)
            return is_repeat and positive.grade is None
        if result.kind == "biopsy":
            return True
        if result.kind == "colposcopy":
            return CARE_STAGES[positive.kind] < CARE_STAGES["colposcopy"] and positive.grade not in (
                "ais",
                "cancer",
            )
        if result.kind == "hpv":
            if positive.kind == "hpv":
                return has_interval_elapsed(result, positive, self._get_retest_months([positive]))
            if positive.grade == "lsil":
                return has_interval_elapsed(result, positive, RETEST_MONTHS)
            return positive.grade == "asc_us"
        if positive.kind != "hpv" or (result.kind == "dual_stain" and self.hiv):
            return False
        return result.kind in TRIAGE_TESTS.get(self.get_hpv_action(positive), ())

    def _get_retest_months(self, positives: list[ScreeningResult]) -> int:
        if self.hiv:
            return RETEST_MONTHS
        if all(positive.kind == "hpv" for positive in positives):
            return RETEST_MONTHS_AFTER_HPV
        is_only_asc_us = all(positive.grade == "asc_us" for positive in positives)
        return RETEST_MONTHS_AFTER_ASC_US if is_only_asc_us and not self.follow_up else RETEST_MONTHS

    def _plan_treatment_follow_up(self, after: ScreeningResult) -> FollowUp:
        return FollowUp("after_treatment", after, RETEST_MONTHS, remaining_tests=2 if self.hiv else 1)

    def _start_follow_up(self, reason: FollowUpReason, after: ScreeningResult, months: int) -> None:
        """Start the follow-up of a resolved positive, which restarts an unfinished treatment follow-up."""
        if self.follow_up and self.follow_up.reason == "after_treatment":
            self.follow_up = self._plan_treatment_follow_up(after)
        else:
            self.follow_up = FollowUp(reason, after, months)

    def _apply_retest(self, negative: ScreeningResult, follow_up: FollowUp) -> None:
        if not has_interval_elapsed(negative, follow_up.after, follow_up.min_months):
            self.follow_up = replace(follow_up, tested_early=negative.earliest >= follow_up.after.latest)
        elif follow_up.remaining_tests > 1:
            self.follow_up = FollowUp(
                follow_up.reason, negative, follow_up.months, follow_up.remaining_tests - 1
            )
        else:
            self.follow_up = None


def is_treated_by(positive: ScreeningResult, treatment: ScreeningResult) -> bool:
    """Return whether `treatment` followed `positive` and suffices for it. AIS or worse needs excision."""
    needs_excision = positive.grade in ("ais", "cancer")
    return can_resolve(treatment, positive) and (not needs_excision or treatment.method in EXCISION_METHODS)


def is_excised_specimen(biopsy: ScreeningResult, treatment: ScreeningResult) -> bool:
    """Return whether `biopsy` is CIN in the specimen of `treatment`, which needs no second treatment."""
    return (
        biopsy.grade in ("cin1", "cin2", "cin3")
        and treatment.method in EXCISION_METHODS
        and biopsy.latest - treatment.earliest <= _SPECIMEN_WINDOW
    )


def trace_course(
    results: Sequence[ScreeningResult], *, hiv: bool, algorithm: Algorithm = ALGORITHMS[DEFAULT_ALGORITHM]
) -> Course:
    """Return the state of care after all tests and treatments in `results`."""
    course = Course(hiv, algorithm)
    for result in sort_results([result for result in results if result.kind in CARE_STAGES]):
        course.add_result(result)
    return course
