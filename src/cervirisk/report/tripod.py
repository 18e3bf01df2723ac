"""The TRIPOD+AI checklist (BMJ 2024;385:e078378), with the answers that can be derived from a result."""

from cervirisk._version import __version__
from cervirisk.report.formatting import describe_outcome, format_estimate, has_skip_logic
from cervirisk.report.parts import ReportTable
from cervirisk.studies.results import StudyResult, ValidationResult

# fmt: off
_TOPICS = (
    "Title", "Abstract", "Background", "Objectives", "Data", "Participants", "Data preparation", "Outcome",
    "Predictors", "Sample size", "Missing data", "Analytical methods", "Class imbalance", "Fairness",
    "Model output", "Training versus evaluation", "Ethical approval", "Open science",
    "Patient and public involvement", "Participants (results)", "Model development", "Model specification",
    "Model performance", "Model updating", "Interpretation", "Limitations", "Usability in current care",
)
# fmt: on
# By item number, the information that only the author can add to a generated answer.
_AUTHOR_ADDITIONS = {
    5: "the source, the dates and why these data suit the question",
    8: "how and when it was assessed, and any blinding",
    9: "how and when each was measured",
    14: "which groups matter for fairness in this setting",
    18: "funding, conflicts, protocol, registration and data sharing",
    20: "the flow of patients before they reached this table",
}


def build_tripod_checklist(result: StudyResult | ValidationResult) -> ReportTable:
    """Build the checklist. An item without a generated answer is marked as open."""
    answers = _build_common_answers(result)
    if isinstance(result, StudyResult):
        answers |= _build_study_answers(result)
    else:
        answers |= _build_validation_answers(result)
    rows = []
    for number, topic in enumerate(_TOPICS, start=1):
        answer = answers.get(number, "")
        if not answer:
            status = "Open: for the author"
        elif number in _AUTHOR_ADDITIONS:
            status = "Partly filled in"
            answer += f" Author: add {_AUTHOR_ADDITIONS[number]}."
        else:
            status = "Filled in"
        rows.append([f"{number}. {topic}", status, answer])
    header = ("Item", "Status", "Answer")
    return ReportTable("tripod-ai", "TRIPOD+AI checklist.", header, rows, text_column_count=3)


def _build_common_answers(result: StudyResult | ValidationResult) -> dict[int, str]:
    review, cohort = result.review, result.review.cohort
    metrics = next(iter(result.methods.values())).metrics
    subgroup_columns = ", ".join(dict.fromkeys(subgroup.column for subgroup in result.subgroups))
    skip_logic = "Skip logic fills what it settles. " if has_skip_logic(cohort) else ""
    blanks = ""
    if isinstance(result, StudyResult):
        exception = ", but a skipped questionnaire item never lowers a risk" if cohort.questionnaire else ""
        blanks = f"In the recommended model a blank has its own effect{exception}. "
    return {
        5: "Simulated by cervirisk." if cohort.simulated else cohort.credit or "",
        7: "Impossible and contradictory cells were blanked and their rows kept. Every change is under Findings.",
        8: f"The event is {describe_outcome(cohort)}.",
        11: f"{cohort.missing_cell_count:,} input cells are blank (see The cohort). {skip_logic}"
        f"{blanks}{len(cohort.rows_without_outcome):,} rows without an outcome were not scored."
        + "".join(f" {note}" for note in cohort.design_notes),
        14: f"Performance is shown by: {subgroup_columns}." if subgroup_columns else "",
        15: "A probability. The threshold is the event rate of the patients that the model was fitted on.",
        18: f"Software: cervirisk {__version__}, MIT licence.",
        20: f"{review.size_description}, with {review.observations.event_count:,} events. See The cohort.",
        23: f"AUROC {format_estimate(metrics['auroc'])}; "
        f"calibration slope {format_estimate(metrics['calibration_slope'])} and "
        f"intercept {format_estimate(metrics['calibration_intercept'])}. See Performance.",
    }


def _build_study_answers(result: StudyResult) -> dict[int, str]:
    review = result.review
    if result.design.split_by:
        evaluation = f"Each level of {result.design.split_by} was held out in turn."
    else:
        evaluation = (
            "Evaluation is by cross-validation, so setting, criteria, outcome and predictors are the same."
        )
    return {
        9: f"All {len(review.cohort.inputs)} inputs under The cohort, with no selection.",
        10: f"All {review.size_description} were used. Riley's criteria ask for {review.required_row_count:,}, "
        "taking 15% of the largest possible Cox-Snell R\u00b2.",
        12: "A penalised additive logistic model, with every choice made inside the training folds. See Methods.",
        13: "None for the recommended model: no resampling and no class weights.",
        16: evaluation,
        21: f"The final model was fitted on {review.size_description} with "
        f"{review.observations.event_count:,} events.",
        22: f"Written out under The full model, and saved as model.onnx (id {result.model.id}).",
        24: "None: this is a new model.",
    }


def _build_validation_answers(result: ValidationResult) -> dict[int, str]:
    review = result.review
    updating = "None."
    if update := result.update:
        updating = f"Updated logit = {update.intercept:.4f} + {update.slope:.4f} \u00d7 logit(risk). See Performance."
    answers = {
        10: f"{review.size_description} were used, with {review.observations.event_count:,} events.",
        12: "The given predictions were tested unchanged. See Methods.",
        13: "None in this evaluation.",
        24: updating,
    }
    if result.model is None:
        return answers | {15: "A probability." if result.primary_method.is_probability else "A score."}
    card = result.model.card
    return answers | {
        9: f"The model's {len(card.inputs)} inputs, under The two populations.",
        12: "Risks came from the saved model file, unchanged. See Methods.",
        16: "See The two populations.",
        21: f"The model was fitted on {card.rows:,} patients with {card.positives:,} events.",
        22: f"The model file with id {result.model.id}.",
    }
