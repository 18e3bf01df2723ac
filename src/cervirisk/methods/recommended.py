"""The recommended method: fitting a `RiskModel`, and its export to ONNX."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto

from cervirisk.learners.risk_model.basis import Basis
from cervirisk.learners.risk_model.estimator import RiskModel
from cervirisk.learners.risk_model.terms import TermKind
from cervirisk.methods.graph import GraphBuilder
from cervirisk.methods.horizon import fit_horizon_model
from cervirisk.methods.method import Method, Training
from cervirisk.metrics.intervals import Z_95
from cervirisk.model.card import InputSummary, ModelCard
from cervirisk.model.explain import MASKED_VALUE, UNKNOWN_LEVEL
from cervirisk.model.file import Model
from cervirisk.vocabulary.answers import AnswerRules


def _fit_risk_model(training: Training) -> RiskModel:
    model = RiskModel(
        directions=training.directions,
        questionnaire=training.questionnaire,
        cervical_outcome=training.cervical_outcome,
    )
    if training.weighting and training.weighting.design.follow_up:
        return fit_horizon_model(model, training)
    training = training.expand_to_binary()
    observations = training.observations
    return model.fit(
        training.table,
        observations.outcome,
        sample_weight=observations.weights,
        patient_counts=np.ones(observations.row_count),
        other_tests=training.other_tests,
        groups=observations.patient_ids,
    )


def export_risk_model(model: RiskModel, card: ModelCard) -> Model:
    """Convert a fitted `RiskModel` to a model file."""
    graph = GraphBuilder(model.n_features_in_)
    answers = _add_implied_answers(graph, AnswerRules(model.items_))
    score, score_variance = _add_score(graph, answers, model)
    logit, variance = _add_calibration(graph, answers, score, score_variance, model)
    margin = graph.add_node("Mul", graph.add_node("Sqrt", variance), Z_95)
    inputs = [_replace_levels(summary, model.levels_.get(index)) for index, summary in enumerate(card.inputs)]
    blank_effects = model.basis_.get_blank_effect_columns()
    return graph.build_model(
        replace(card, inputs=inputs, interactions=model.interactions_, blank_effects=blank_effects),
        risk=graph.add_node("Sigmoid", logit),
        risk_low=graph.add_node("Sigmoid", graph.add_node("Sub", logit, margin)),
        risk_high=graph.add_node("Sigmoid", graph.add_node("Add", logit, margin)),
    )


def _replace_levels(summary: InputSummary, levels: list[str] | None) -> InputSummary:
    """List the model's own `levels`, which differ from the card's if a row stands for several patients."""
    if levels is None or levels == summary.levels:
        return summary
    share_by_level = dict(zip(summary.levels or (), summary.shares or (), strict=True))
    return replace(summary, levels=levels, shares=[share_by_level.get(level, 0.0) for level in levels])


def _add_implied_answers(graph: GraphBuilder, rules: AnswerRules) -> str:
    """Add `AnswerRules.fill_implied_answers`, as two products with the question/follow-up adjacency matrix."""
    answers = graph.input_name
    if not rules.follow_ups:
        return answers
    add_node = graph.add_node
    adjacency = np.zeros((len(rules.names), len(rules.names)), dtype=np.float32)
    for question, follow_up in rules.follow_ups:
        adjacency[question, follow_up] = 1
    # A follow-up above 0 implies that its question is 1; a question equal to 0 implies that its follow-ups are 0.
    for comparison, edges, implied_value in (("Greater", adjacency.T, 1.0), ("Equal", adjacency, 0.0)):
        is_source = add_node("Cast", add_node(comparison, answers, 0.0), to=TensorProto.FLOAT)
        source_counts = add_node("MatMul", is_source, edges)
        is_implied = add_node(
            "And", add_node("IsNaN", answers), add_node("Greater", source_counts, np.float32(0))
        )
        answers = add_node("Where", is_implied, implied_value, answers)
    return answers


def _add_term_values(
    graph: GraphBuilder, answers: str, basis: Basis, input_count: int
) -> tuple[str, list[int]]:
    """Add the argument of every term's ramps, as rows of a matrix, and return each term's row index."""
    add_node = graph.add_node
    inputs = add_node("Transpose", answers)
    row_indices = [term.column for term in basis.terms]
    if not basis.get_blank_effect_columns():
        return inputs, row_indices
    blocks, row_count = [inputs], input_count
    for kind in (TermKind.BLANK, TermKind.TICK_BOX, TermKind.POOLED_CATEGORY):
        indices = [index for index, term in enumerate(basis.terms) if term.kind is kind]
        if not indices:
            continue
        values = add_node("Gather", inputs, np.array([basis.terms[index].column for index in indices]))
        if kind is TermKind.BLANK:
            is_blank = graph.cast_to_double(add_node("IsNaN", values))
            blocks.append(add_node("Where", add_node("Equal", values, MASKED_VALUE), np.nan, is_blank))
        elif kind is TermKind.TICK_BOX:
            blocks.append(graph.fill_missing(values, 0.0))
        else:
            pooled_codes = np.array([basis.terms[index].knots[-1:] for index in indices])
            blocks.append(add_node("Where", add_node("Equal", values, UNKNOWN_LEVEL), pooled_codes, values))
        for index in indices:
            row_indices[index] = row_count
            row_count += 1
    matrix = add_node("Concat", *blocks, axis=0)
    return add_node("Where", add_node("IsInf", matrix), np.nan, matrix), row_indices


def _add_design(graph: GraphBuilder, answers: str, model: RiskModel, signs: np.ndarray) -> str:
    """Add `Basis.build_design` without the intercept or `signs`, transposed: gathering rows is much faster."""
    add_node, basis = graph.add_node, model.basis_
    term_values, row_indices = _add_term_values(graph, answers, basis, model.n_features_in_)
    ramps = [
        (row_index, start, 1 / width, mean)
        for term, row_index in zip(basis.terms, row_indices, strict=True)
        for start, width, mean in zip(term.knots[:-1], np.diff(term.knots), term.means, strict=True)
    ]
    # If all inputs are examinations there is no term, and one constant-zero ramp keeps the shapes valid.
    rows, starts, slopes, means = np.transpose(ramps or [(0, 0.0, 0.0, 0.0)])[:, :, None]
    values = add_node("Gather", term_values, rows[:, 0].astype(np.int64))
    ramp_values = add_node("Clip", add_node("Mul", add_node("Sub", values, starts), slopes), 0.0, 1.0)
    design = graph.fill_missing(add_node("Sub", ramp_values, means), 0.0)
    if not basis.pairs:
        return design
    factor_values = []
    for factors in ([pair.left for pair in basis.pairs], [pair.right for pair in basis.pairs]):
        coefficients = np.zeros((len(factors), basis.ramps_end))
        for row, factor in zip(coefficients, factors, strict=True):
            row[basis.term_slices[factor.term_index]] = factor.coefficients
        centered = add_node("MatMul", (coefficients * signs[: basis.ramps_end])[:, 1:], design)
        factor_values.append(add_node("Add", centered, [[factor.offset] for factor in factors]))
    return add_node("Concat", design, add_node("Mul", *factor_values), axis=0)


def _add_score(graph: GraphBuilder, answers: str, model: RiskModel) -> tuple[str, str]:
    """Add the additive score, with shape (patients, 1), and its variance, with shape (patients,)."""
    add_node = graph.add_node
    signs = np.ones(model.basis_.column_count)
    for term, term_slice in model.basis_.iterate_terms():
        signs[term_slice] = term.direction or 1
    design = _add_design(graph, answers, model, signs)
    # Without terms, the intercept's entries are the placeholder coefficients of the constant-zero ramp.
    effect_slice = slice(1, None) if model.basis_.terms else slice(None)
    effects = add_node("MatMul", (model.coefficients_ * signs)[None, effect_slice], design)
    score = add_node("Transpose", add_node("Add", effects, model.coefficients_[0]))
    covariance = (model.covariance_ * np.outer(signs, signs))[effect_slice, effect_slice]
    variance_terms = add_node("Mul", add_node("MatMul", covariance, design), design)
    return score, add_node("ReduceSum", variance_terms, [0], keepdims=0)


def _add_calibration(
    graph: GraphBuilder, answers: str, score: str, score_variance: str, model: RiskModel
) -> tuple[str, str]:
    """Add `Calibration.compute_logit` and `Calibration.compute_variance`."""
    add_node = graph.add_node
    ones = add_node("Add", add_node("Mul", score, 0.0), 1.0)
    regressors = [ones, score]
    pattern = add_node("Cast", add_node("Mul", graph.sum_rows(score), 0.0), to=TensorProto.INT64)
    for bit, column in enumerate(model.examinations_):
        finding = graph.fill_missing(graph.select_columns(answers, [column]), 0.0)
        regressors.append(add_node("Clip", finding, 0.0, 1.0))
        is_missing = add_node("IsNaN", graph.select_columns(answers, column))
        pattern = add_node("Add", pattern, add_node("Where", is_missing, 0, 1 << bit))
    design = add_node("Concat", *regressors, axis=1)
    coefficients = add_node("Gather", model.calibration_.coefficients, pattern)
    logit = graph.sum_rows(add_node("Mul", design, coefficients))

    covariance = add_node("Gather", model.calibration_.covariance, pattern)
    products = add_node("Mul", covariance, add_node("Unsqueeze", design, [1]))
    covariance_times_design = add_node("ReduceSum", products, [2], keepdims=0)
    calibration_variance = graph.sum_rows(add_node("Mul", covariance_times_design, design))
    slope = graph.select_columns(coefficients, 1)
    scaled_score_variance = add_node("Mul", add_node("Mul", slope, slope), score_variance)
    return logit, add_node("Add", calibration_variance, scaled_score_variance)


RECOMMENDED = Method(
    "recommended", "Recommended model", _fit_risk_model, export_risk_model, supports_weights=True
)
