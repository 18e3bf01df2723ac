"""The parts of a verdict that can count against a model, and the conclusion that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from cervirisk.checks import Review
from cervirisk.checks.weighting import DESIGN_CODES
from cervirisk.cohort.cohort import Cohort
from cervirisk.errors import format_names
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.report.formatting import format_estimate, format_risk
from cervirisk.studies.input_calibration import InputCalibration, MiscalibratedGroup
from cervirisk.studies.results import StudyResult, ValidationResult
from cervirisk.vocabulary.questionnaire import ITEMS, get_column_label

_INVALIDATING_FINDINGS = {
    "oversampled": "seems to have been oversampled",
    "leak": "keeps a column that leaks the outcome",
    "follow-up-time": "keeps a follow-up time",
}
# The study already allows for these. Every other warning about a column that is still used is repeated.
_HANDLED_FINDINGS = {"repeated-rows", "impossible-value", "contradiction", "small-sample"}
_MIN_LEAD_BY_METRIC = {"auroc": 0.01, "brier_skill": 0.005}
_METRIC_LABELS = {"auroc": "AUROC", "brier_skill": "Brier skill"}
_MAX_LISTED_GROUPS = 3
_MAX_LISTED_FINDINGS = 5


class Consequence(IntEnum):
    """What a caveat means for the use of a model."""

    NONE = 0
    UNRELIABLE_RISKS = 1
    BETTER_METHOD = 2
    INVALID_FIGURES = 3


@dataclass(frozen=True)
class Caveat:
    """One item of a verdict."""

    title: str
    text: str
    consequence: Consequence = Consequence.NONE


def list_study_caveats(result: StudyResult) -> list[Caveat]:
    """Return what counts against the recommended model of a study."""
    cohort = result.review.cohort
    return [
        *list_cohort_caveats(result.review),
        *_describe_input_calibration(result.input_calibration, cohort),
        *_describe_better_methods(result),
        *_describe_contradicted_directions(result.equation.contradicted_directions, cohort),
    ]


def list_validation_caveats(result: ValidationResult) -> list[Caveat]:
    """Return what counts against a validated model."""
    return [
        *list_cohort_caveats(result.review),
        *_describe_input_calibration(result.input_calibration, result.review.cohort),
        *_describe_absent_inputs(result),
    ]


def list_cohort_caveats(review: Review) -> list[Caveat]:
    """Return the assumptions of the design, and the findings that weaken any figure from this cohort."""
    return [*_describe_design(review.cohort), *_describe_findings(review)]


def _describe_design(cohort: Cohort) -> list[Caveat]:
    return [Caveat("The design", " ".join(cohort.design_notes))] if cohort.design_notes else []


def _describe_findings(review: Review) -> list[Caveat]:
    # The caveat on the design has the design's findings, and accounts for the rows without an outcome.
    is_verification_modelled = any(finding.code == "partial-verification" for finding in review.findings)
    design_codes = {*DESIGN_CODES, "no-outcome"} if is_verification_modelled else DESIGN_CODES
    findings = [
        finding for finding in review.findings if not finding.left_out and finding.code not in design_codes
    ]
    codes = dict.fromkeys(finding.code for finding in findings if finding.code in _INVALIDATING_FINDINGS)
    sentences = [
        f"The table {_INVALIDATING_FINDINGS[code]}, so none of these figures can be trusted."
        for code in codes
    ]
    messages = [
        finding.message
        for finding in findings
        if finding.severity != "info" and finding.code not in {*_HANDLED_FINDINGS, *_INVALIDATING_FINDINGS}
    ]
    sentences += messages[:_MAX_LISTED_FINDINGS]
    if len(messages) > _MAX_LISTED_FINDINGS:
        sentences.append(f"The checks list {len(messages) - _MAX_LISTED_FINDINGS} more.")
    consequence = Consequence.INVALID_FIGURES if codes else Consequence.NONE
    return [Caveat("What weakens these figures", " ".join(sentences), consequence)] if sentences else []


def _describe_input_calibration(calibration: InputCalibration, cohort: Cohort) -> list[Caveat]:
    if not calibration.miscalibrated:
        return []
    descriptions = list(dict.fromkeys(_describe_group(group, cohort) for group in calibration.miscalibrated))
    text = (
        f"Allowing for {calibration.comparisons:,} comparisons of the inputs' levels and bands, the risks are "
        f"clearly {'; '.join(descriptions[:_MAX_LISTED_GROUPS])}."
    )
    if len(descriptions) > _MAX_LISTED_GROUPS:
        text += " They are wrong in further groups too: see results.json."
    is_by_design = all(_is_overestimated_skip(group, cohort) for group in calibration.miscalibrated)
    if is_by_design:
        text += " That is intended: skipping a question never lowers a risk."
    consequence = Consequence.NONE if is_by_design else Consequence.UNRELIABLE_RISKS
    return [Caveat("Where the risks are wrong", text, consequence)]


def _is_overestimated_skip(group: MiscalibratedGroup, cohort: Cohort) -> bool:
    return group.is_blank and not group.is_too_low and cohort.questionnaire and group.column in ITEMS


def _describe_group(group: MiscalibratedGroup, cohort: Cohort) -> str:
    label = get_column_label(group.column, questionnaire=cohort.questionnaire)
    error = "too low" if group.is_too_low else "too high"
    if group.level is None and group.is_blank:
        return f"{error} where {label} is blank"
    if group.level is None:
        return f"{error} at a level of {label} with too few events or non-events to publish"
    return (
        f"{error} where {label} is {group.level} "
        f"({format_risk(group.mean_risk)} against an observed {format_risk(group.observed_risk)})"
    )


def _describe_better_methods(result: StudyResult) -> list[Caveat]:
    sentences = []
    for method in result.methods.values():
        leads = [
            f"{format_estimate(method.difference[name], '.3f')} in {_METRIC_LABELS[name]}"
            for name, min_lead in _MIN_LEAD_BY_METRIC.items()
            if _is_clear_lead(method.difference.get(name), min_lead)
        ]
        if leads:
            sentences.append(f"{method.title} clearly beats the recommended model, by {' and '.join(leads)}.")
    if not sentences:
        return []
    return [Caveat("Another method is better", " ".join(sentences), Consequence.BETTER_METHOD)]


def _is_clear_lead(difference: IntervalEstimate | None, min_lead: float) -> bool:
    return difference is not None and (difference.low or 0) > 0 and (difference.value or 0) > min_lead


def _describe_contradicted_directions(directions: Mapping[str, int], cohort: Cohort) -> list[Caveat]:
    sentences = [
        f"The model assumes that {get_column_label(name, questionnaire=cohort.questionnaire)} never "
        f"{'lowers' if direction > 0 else 'raises'} the risk, and these data clearly contradict that. "
        f"Check its coding, or lift the constraint with --direction {name}=free."
        for name, direction in directions.items()
    ]
    if not sentences:
        return []
    return [Caveat("A contradicted direction", " ".join(sentences), Consequence.UNRELIABLE_RISKS)]


def _describe_absent_inputs(result: ValidationResult) -> list[Caveat]:
    if result.model is None:
        return []
    card = result.model.card
    absent_names = {shift.name for shift in result.shifts if shift.missing_here == 1}
    if not absent_names:
        return []
    labels = [card.get_label(name) for name in card.input_names if name in absent_names]
    text = (
        f"The model had no usable answers for {format_names(labels)}: "
        f"{len(labels)} of its {len(card.inputs)} inputs."
    )
    if 2 * len(labels) <= len(card.inputs):
        return [Caveat("Absent inputs", text)]
    text += " These figures describe only the part of it that is left."
    return [Caveat("Absent inputs", text, Consequence.UNRELIABLE_RISKS)]
