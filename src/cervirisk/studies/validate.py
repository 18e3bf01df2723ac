"""External validation of a fitted model, or of columns of predicted risks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import EXPORTED_OUTCOMES, Cohort
from cervirisk.cohort.loading import apply_model_mapping
from cervirisk.cohort.observations import Observations
from cervirisk.errors import InputError, quote_text
from cervirisk.model.card import ModelCard
from cervirisk.model.file import Model, load_model
from cervirisk.model.inputs import locate_inputs, parse_inputs
from cervirisk.studies.classifiers import locate_features, score_cohort
from cervirisk.studies.columns import check_columns, require_cohort
from cervirisk.studies.population import InputShift, compute_input_shifts, find_unknown_levels
from cervirisk.studies.referrals import UNDEFINED_ESTIMATE, parse_thresholds
from cervirisk.studies.results import ValidationResult
from cervirisk.studies.scores import (
    DISCRIMINATION_METRICS,
    Score,
    assign_risk_roles,
    compute_score_statistics,
    evaluate_score,
    read_score,
    select_scored_rows,
)
from cervirisk.studies.subgroups import Subgroup, define_subgroups, evaluate_subgroups
from cervirisk.tables.table import Table

_SAME_COHORT_MAX_SHIFT = 0.01


def validate(
    cohort: Cohort,
    model: Any = None,
    *,
    risks: Iterable[str] | str = (),
    thresholds: Iterable[float] | float = (),
    recalibrate: bool = False,
    group: str | None = None,
    by: Sequence[str] | str = (),
    seed: int = 0,
) -> ValidationResult:
    """Evaluate a fitted model, columns of predicted risks, or both, on a cohort.

    Parameters
    ----------
    model
        A `Model`, the path or bundled name of one, or a fitted scikit-learn classifier such as `RiskModel`.
    risks
        Columns of risks or scores. Each is compared with `model` or, without one, with the first column.
    recalibrate
        Also fit a new intercept and slope to the first method, and estimate the gain by cross-validation.
    thresholds, group, by, seed
        As in `study`.

    Examples
    --------
    >>> import cervirisk
    >>> model = cervirisk.load_model()
    >>> result = validate(cervirisk.read_cohort("example"), model, recalibrate=True)
    >>> result.recalibrated.card.parent == model.id
    True
    >>> validate(cervirisk.read_cohort("example"), risks="age").methods["age"].is_probability
    False
    """
    require_cohort(cohort)
    cutoffs = parse_thresholds(thresholds)
    model = load_model(model) if isinstance(model, str | PathLike) else model
    model_file = model if isinstance(model, Model) else None
    if model_file:
        cohort = apply_model_mapping(cohort, model_file.card)
    names = [risks] if isinstance(risks, str) else list(risks)
    risk_names = [cohort.resolve_column(name, "--risk") for name in names] + cohort.mapping.get_columns(
        "risk"
    )
    scores: dict[str, Score] = {}
    column_by_input: dict[str, str] = {}
    if model_file:
        cohort = _select_model_stage(cohort, model_file.card)
        column_by_input = locate_inputs(model_file.card, [*cohort.inputs, *risk_names], {}, cohort.name)
    elif model is not None:
        column_by_input = locate_features(model, cohort)
    elif not risk_names:
        raise InputError("validate needs a model, or the columns of predicted risks in risks.")
    review = check_columns(assign_risk_roles(cohort, risk_names), column_by_input.values(), group)
    if model_file:
        unknown_levels = find_unknown_levels(model_file.card, cohort, column_by_input)
        review = replace(review, findings=(*unknown_levels, *review.findings))
        answers = _parse_answers(cohort, model_file, column_by_input)
        scores["model"] = Score("The model", model_file.compute_risks(answers)[0], is_probability=True)
    elif model is not None:
        values = score_cohort(model, cohort, column_by_input)
        scores["model"] = Score(type(model).__name__, values, hasattr(model, "predict_proba"))
    for name in dict.fromkeys(risk_names):
        if name in scores or (recalibrate and name == "recalibrated"):
            raise InputError(
                f"--risk names {quote_text(name)}, which is the name of another method. Rename the column."
            )
        scores[name] = read_score(cohort, name)
    review, is_scored = select_scored_rows(review, scores)
    scores = {name: replace(score, values=score.values[is_scored]) for name, score in scores.items()}

    observations, first_name = review.observations, next(iter(scores))
    first = scores[first_name]
    threshold = model_file.card.event_rate if model_file else observations.observed_risk
    statistics = {
        name: compute_score_statistics(observations, score, threshold) for name, score in scores.items()
    }
    methods = {
        name: evaluate_score(observations, score, statistics[name], statistics[first_name], cutoffs)
        for name, score in scores.items()
    }
    shifts: tuple[InputShift, ...] = ()
    if model_file:
        answers = answers if is_scored.all() else answers[is_scored]
        answers[np.isinf(answers)] = np.nan  # The summaries of the inputs count an unlisted level as missing.
        shifts = tuple(
            shift
            for column_index, summary in enumerate(model_file.card.inputs)
            for shift in compute_input_shifts(summary, answers[:, column_index], observations)
        )
    recalibrated_model, update = None, None
    if recalibrate:
        from cervirisk.studies import recalibration  # Imported late, because it loads the ONNX writer.

        _check_recalibration(
            first, has_unscored_design_rows=bool(review.cohort.design and not is_scored.all())
        )
        methods["recalibrated"] = recalibration.cross_validate_recalibration(
            observations, first.values, threshold, statistics[first_name], seed, cutoffs
        )
        if model_file:
            recalibrated_model, update = recalibration.recalibrate_model(
                model_file, review.cohort, answers, first.values, methods["recalibrated"]
            )
        else:
            update = recalibration.fit_logit_update(observations, first.values)
    return ValidationResult(
        review=review,
        model=model_file,
        methods=methods,
        subgroups=_evaluate_score_subgroups(review.cohort, by, first, threshold),
        shifts=shifts,
        threshold=threshold,
        is_training_cohort=bool(model_file and _is_training_cohort(model_file.card, observations, shifts)),
        recalibrated=recalibrated_model,
        update=update,
    )


def _select_model_stage(cohort: Cohort, card: ModelCard) -> Cohort:
    if card.stage == "examined" and cohort.target == "biopsy":
        return cohort.select_stage("examined")
    if card.stage == "screened" and cohort.target in EXPORTED_OUTCOMES:
        return cohort.select_stage("screened")
    return cohort


def _check_recalibration(score: Score, *, has_unscored_design_rows: bool) -> None:
    if not score.is_probability:
        raise InputError(
            f"--recalibrate needs probabilities, and {quote_text(score.title)} is a score. Fit it with study."
        )
    if has_unscored_design_rows:
        raise InputError(
            "Under a design, --recalibrate needs a risk in every row. Remove the rows that have none."
        )


def _evaluate_score_subgroups(
    cohort: Cohort, by: Sequence[str] | str, score: Score, threshold: float
) -> tuple[Subgroup, ...]:
    risks = score.risks
    subgroups = evaluate_subgroups(
        define_subgroups(cohort, by), cohort.observations, risks, np.full_like(risks, threshold)
    )
    if score.is_probability:
        return subgroups
    return tuple(
        replace(
            subgroup,
            metrics={
                name: estimate if name in DISCRIMINATION_METRICS else UNDEFINED_ESTIMATE
                for name, estimate in subgroup.metrics.items()
            },
        )
        for subgroup in subgroups
    )


def _parse_answers(cohort: Cohort, model: Model, column_by_input: dict[str, str]) -> np.ndarray:
    """Encode the model's inputs. Raise `InputError` for the first row that the model cannot score."""
    cells = pl.DataFrame([cohort.get_column(name) for name in dict.fromkeys(column_by_input.values())])
    table = Table(cohort.name, cells, cohort.row_numbers)
    inputs = parse_inputs(table, model.card, model.rules, column_by_input)
    if inputs.is_rejected.any():
        row_index = int(inputs.is_rejected.argmax())
        raise InputError(
            f"{cohort.name}, row {cohort.row_numbers[row_index]}: {inputs.notes[row_index]}. "
            "Correct it or leave it empty."
        )
    return inputs.answers


def _is_training_cohort(card: ModelCard, observations: Observations, shifts: Sequence[InputShift]) -> bool:
    has_same_counts = (observations.row_count, observations.event_count) == (card.rows, card.positives)
    return has_same_counts and all(abs(shift.standardised or 0) < _SAME_COHORT_MAX_SHIFT for shift in shifts)
