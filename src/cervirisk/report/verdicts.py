"""The plain-language summary of a study or a validation, for the report and the terminal."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cervirisk.checks import Review
from cervirisk.cohort.cohort import Cohort
from cervirisk.errors import format_names, quote_text
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.model.card import FLAT_RISK_PREFIX, ModelCard
from cervirisk.report.caveats import Caveat, Consequence, list_study_caveats, list_validation_caveats
from cervirisk.report.formatting import (
    describe_horizon_mismatch,
    describe_outcome,
    format_estimate,
    format_risk,
)
from cervirisk.studies.results import RECOMMENDED_NAME, StudyResult, ValidationResult
from cervirisk.studies.subgroups import NO_EARLIER_DIAGNOSIS, SCREENING_AGE, Subgroup, SubgroupKey

type _Metrics = dict[str, IntervalEstimate]

_GRADE_BY_AUROC_LIMIT = {
    0.6: "poorly",
    0.7: "modestly",
    0.8: "fairly well",
    0.9: "well",
    math.inf: "very well",
}
_SCREENING_SUBGROUP_LABELS = {
    NO_EARLIER_DIAGNOSIS: "with no earlier diagnosis",
    SCREENING_AGE: "aged 30 or more",
}
_CHANCE_AUROC = 0.5
_MIN_USEFUL_AUROC = 0.6
_WIDE_AUROC_INTERVAL = 0.1
_MIN_VALIDATION_CLASS_COUNT = 100
_LARGE_SHIFT = 0.25
_LARGE_INTERCEPT = 0.2


class VerdictItem(NamedTuple):
    question: str
    answer: str


class _ComparableEstimate(NamedTuple):
    """An estimate whose undefined fields are NaN, so that every comparison with them is false."""

    value: float
    low: float
    high: float


def build_headline(metrics: _Metrics, subject: str = "the model") -> str:
    """Grade the model's discrimination in one sentence."""
    auroc = _to_comparable(metrics["auroc"])
    if not auroc.low > _CHANCE_AUROC:
        return f"This cohort does not show that {subject} ranks patients better than chance."
    grade = next(grade for limit, grade in _GRADE_BY_AUROC_LIMIT.items() if auroc.value < limit)
    return f"{subject[0].upper()}{subject[1:]} ranks patients {grade}."


def build_validation_headline(result: ValidationResult) -> str:
    """Grade the discrimination of the model or, without one, of the first column of risks."""
    method = result.primary_method
    is_column = next(iter(result.methods)) in result.review.cohort.mapping.get_columns("risk")
    return build_headline(method.metrics, quote_text(method.title) if is_column else "the model")


def build_study_verdict(result: StudyResult) -> list[VerdictItem]:
    """Summarize the performance, the uncertainty and the permitted use of the recommended model."""
    metrics, review = result.methods[RECOMMENDED_NAME].metrics, result.review
    discrimination = _describe_discrimination(metrics, review.cohort)
    if schiller := result.single_tests.get("schiller"):
        discrimination += (
            f" Schiller's test alone has an AUROC of {format_estimate(schiller['auroc'])}; "
            f"the model adds {format_estimate(schiller['gain'], '.3f')}."
        )
    is_small = review.patient_count < (review.required_row_count or 0)
    caveats = list_study_caveats(result)
    use = _describe_use(
        metrics, review.cohort, caveats, condition=", once it has been tested where it will be used"
    )
    return [
        VerdictItem("How good it is", f"{discrimination} {_describe_calibration(metrics, result)}"),
        *(VerdictItem(caveat.title, caveat.text) for caveat in caveats),
        VerdictItem("How sure we are", _describe_uncertainty(metrics, review, is_small=is_small)),
        *_build_site_items(result),
        *_build_screening_items(result.subgroups),
        *(item for model in result.models.values() for item in _build_flat_model_items(model.card)),
        VerdictItem("What it is fit for", use),
    ]


def build_validation_verdict(result: ValidationResult) -> list[VerdictItem]:
    """Summarize the performance, the uncertainty and the permitted use of a validated model."""
    metrics, cohort = result.primary_method.metrics, result.review.cohort
    observations = cohort.observations
    is_small = min(observations.event_count, observations.non_event_count) < _MIN_VALIDATION_CLASS_COUNT
    performance = f"{_describe_discrimination(metrics, cohort)} {_describe_calibration(metrics, result)}"
    caveats = list_validation_caveats(result)
    items = [
        *_build_validation_warnings(result),
        VerdictItem("How good it is", performance),
        *(VerdictItem(caveat.title, caveat.text) for caveat in caveats),
        VerdictItem("How sure we are", _describe_uncertainty(metrics, result.review, is_small=is_small)),
        *_build_comparison_items(result),
        *_build_population_items(result),
        *_build_screening_items(result.subgroups),
    ]
    if recalibrated := result.methods.get("recalibrated"):
        gain = recalibrated.difference["brier_skill"]
        conclusion = "a clear gain" if _to_comparable(gain).low > 0 else "no clear gain"
        answer = (
            f"By cross-validation it changes the Brier skill by {format_estimate(gain, '.3f')}: {conclusion}."
        )
        items.append(VerdictItem("Recalibration", answer))
    if result.is_training_cohort and not cohort.simulated:
        use = "These patients cannot show that. Validate it on others, or see the study that fitted it."
    else:
        use = _describe_use(metrics, cohort, caveats, is_probability=result.primary_method.is_probability)
    return [*items, VerdictItem("What it is fit for", use)]


def _to_comparable(estimate: IntervalEstimate) -> _ComparableEstimate:
    numbers = (estimate.value, estimate.low, estimate.high)
    return _ComparableEstimate(*(math.nan if number is None else number for number in numbers))


def _describe_discrimination(metrics: _Metrics, cohort: Cohort) -> str:
    auroc = metrics["auroc"]
    return (
        f"Given one patient with {describe_outcome(cohort)} and one without, it gives the first the higher risk "
        f"{auroc.value:.0%} of the time: an AUROC of {format_estimate(auroc)}, where 0.5 is chance. "
        f"The fifth of patients with the highest risks holds {format_estimate(metrics['top_fifth'], '.0%')} "
        "of the cases."
    )


def _describe_calibration(metrics: _Metrics, result: StudyResult | ValidationResult) -> str:
    if not result.primary_method.is_probability:
        text = "It is not a probability between 0 and 1, so only its ranking is tested."
        is_reversed = _to_comparable(metrics["auroc"]).high < _CHANCE_AUROC
        return f"{text} Higher values go with a lower risk here." if is_reversed else text
    slope = _to_comparable(metrics["calibration_slope"])
    intercept = _to_comparable(metrics["calibration_intercept"])
    defects = []
    if intercept.high < 0:
        defects.append("too high on average")
    if intercept.low > 0:
        defects.append("too low on average")
    if slope.high < 1:
        defects.append("too extreme")
    if slope.low > 1:
        defects.append("too close to the average")
    if not defects and _to_comparable(metrics["brier_skill"]).high < 0:
        defects.append("less accurate than the average")
    if not defects and result.input_calibration.miscalibrated:
        defects.append("wrong in some groups, though not on average")
    conclusion = (
        f"The risks are {' and '.join(defects)}"
        if defects
        else "There is no clear sign of miscalibration, overall or by input"
    )
    return (
        f"{conclusion}: the mean risk is {format_risk(metrics['mean_risk'].value)} against an observed "
        f"{format_risk(result.review.observations.observed_risk)}, with a calibration slope of "
        f"{format_estimate(metrics['calibration_slope'])}, where 1 is ideal."
    )


def _describe_uncertainty(metrics: _Metrics, review: Review, *, is_small: bool) -> str:
    auroc = _to_comparable(metrics["auroc"])
    sentences = [
        f"These figures rest on {review.observations.event_count:,} events among {review.size_description}; "
        "brackets are 95% intervals."
    ]
    if auroc.high - auroc.low > _WIDE_AUROC_INTERVAL:
        sentences.append(
            "The interval of the AUROC is wide, and small differences between methods mean nothing here."
        )
    if is_small:
        sentences.append("The cohort is smaller than is advised for this purpose.")
    return " ".join(sentences)


def _describe_use(
    metrics: _Metrics,
    cohort: Cohort,
    caveats: Sequence[Caveat],
    *,
    condition: str = "",
    is_probability: bool = True,
) -> str:
    if cohort.simulated:
        return "Trying the software, and nothing else: the patients are simulated."
    consequences = {caveat.consequence for caveat in caveats}
    auroc, brier_skill = _to_comparable(metrics["auroc"]), _to_comparable(metrics["brier_skill"])
    intercept = _to_comparable(metrics["calibration_intercept"])
    has_unreliable_risks = Consequence.UNRELIABLE_RISKS in consequences
    if Consequence.INVALID_FIGURES in consequences:
        return "Nothing, until the table is corrected and this is run again."
    if not (auroc.low > _CHANCE_AUROC and auroc.value >= _MIN_USEFUL_AUROC):
        return "Research only. On this evidence it should not decide who is seen first."
    if Consequence.BETTER_METHOD in consequences:
        return "Research only, until it is clear what the better method finds that this model misses."
    if has_unreliable_risks and brier_skill.high < 0:
        return "Research only, until it is recalibrated or refitted: its risks are less accurate than the average."
    text = f"Ordering a queue of similar patients when there are too few slots{condition}. "
    if not is_probability:
        text += "It gives no risk to quote. "
    elif brier_skill.high < 0:
        text += "Do not quote one patient's risk before recalibrating: it is less accurate than the average. "
    elif has_unreliable_risks:
        text += "Do not quote one patient's risk, and expect the faults above to misplace some patients. "
    elif intercept.low > _LARGE_INTERCEPT or intercept.high < -_LARGE_INTERCEPT:
        text += "Do not quote one patient's risk, or apply a threshold, before recalibrating. "
    elif not brier_skill.low > 0:
        text += "One patient's risk is a rough guide: it is not clearly more accurate than the average. "
    return text + "It is not fit to diagnose anyone, or to postpone or cancel anyone's care."


def _build_comparison_items(result: ValidationResult) -> list[VerdictItem]:
    sentences = []
    for name, method in list(result.methods.items())[1:]:
        if name == "recalibrated" and result.update:
            continue
        difference = _to_comparable(method.difference["auroc"])
        conclusion = (
            "better" if difference.low > 0 else "worse" if difference.high < 0 else "not clearly differently"
        )
        sentences.append(
            f"{quote_text(method.title)} ranks {conclusion}: its AUROC differs by "
            f"{format_estimate(method.difference['auroc'], '+.3f')}."
        )
    return [VerdictItem("The others against it", " ".join(sentences))] if sentences else []


def _build_population_items(result: ValidationResult) -> list[VerdictItem]:
    if result.model is None:
        return []
    card = result.model.card
    shifted_labels = dict.fromkeys(
        card.get_label(shift.name) for shift in result.shifts if abs(shift.standardised or 0) >= _LARGE_SHIFT
    )
    sentences = [
        f"The event rate is {format_risk(result.review.observations.observed_risk)} here and was "
        f"{format_risk(card.event_rate)} there."
    ]
    if shifted_labels:
        sentences.append(
            f"Differing by a quarter of a standard deviation or more: {format_names(shifted_labels)}."
        )
    else:
        sentences.append("The inputs are alike.")
    return [VerdictItem("How the populations differ", " ".join(sentences))]


def _build_screening_items(subgroups: Sequence[Subgroup]) -> list[VerdictItem]:
    sentences = []
    for subgroup in subgroups:
        if label := _SCREENING_SUBGROUP_LABELS.get(SubgroupKey(subgroup.column, subgroup.level)):
            auroc = subgroup.metrics["auroc"]
            conclusion = (
                f"the AUROC is {format_estimate(auroc)}" if auroc.value else "there are too few to tell"
            )
            sentences.append(
                f"Among the {subgroup.rows:,} women {label} ({subgroup.positives:,} events), {conclusion}."
            )
    return [VerdictItem("Among those whom screening is for", " ".join(sentences))] if sentences else []


def _build_site_items(result: StudyResult) -> list[VerdictItem]:
    column_name = result.design.split_by
    if not column_name:
        return []
    aurocs, miscalibrated_levels = [], []
    for site in result.subgroups:
        if site.column == column_name and (auroc := site.metrics["auroc"].value):
            aurocs.append(auroc)
            intercept = _to_comparable(site.metrics["calibration_intercept"])
            if intercept.low > 0 or intercept.high < 0:
                miscalibrated_levels.append(site.level)
    answer = (
        f"Each level of {column_name} was scored by a model fitted on the others, "
        "and the ranking is judged within each."
    )
    if aurocs:
        answer += f" Their AUROCs run from {min(aurocs):.2f} to {max(aurocs):.2f}."
    if miscalibrated_levels:
        answer += (
            f" The risks are clearly too high or too low for {format_names(miscalibrated_levels)}: "
            "recalibrate in each new setting."
        )
    return [VerdictItem("From one setting to another", answer)]


def _build_flat_model_items(card: ModelCard) -> list[VerdictItem]:
    return [
        VerdictItem(
            "A flat model",
            f"The saved {card.method} model lacks {limitation}. Do not order a queue by it, whatever its AUROC.",
        )
        for limitation in card.lacks
        if limitation.startswith(FLAT_RISK_PREFIX)
    ]


def _build_validation_warnings(result: ValidationResult) -> list[VerdictItem]:
    if result.model is None:
        return []
    card, cohort = result.model.card, result.review.cohort
    items = _build_flat_model_items(card)
    if result.is_training_cohort:
        answer = "This looks like the cohort that the model was fitted on, so all figures flatter it."
        items.append(VerdictItem("Not a test", answer))
    if card.simulated and not cohort.simulated:
        answer = "The model was fitted on simulated data. These patients are real."
        items.append(VerdictItem("A simulated model", answer))
    if mismatch := describe_horizon_mismatch(card, cohort):
        items.append(VerdictItem("Another horizon", mismatch))
    if card.target != cohort.target:
        answer = f"The model was fitted to {card.target}, and is tested on {cohort.target}."
        items.append(VerdictItem("Another outcome", answer))
    return items
