"""Export of a calibrated pipeline to ONNX. Samplers are skipped, so the file holds no training row."""

from functools import reduce, singledispatch
from typing import Any

import numpy as np
from imblearn.pipeline import Pipeline
from onnx import TensorProto
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from cervirisk.errors import InputError
from cervirisk.learners.boosting import GradientBoosting
from cervirisk.learners.network import NeuralNetwork, NeuralNetworkRegressor
from cervirisk.learners.one_hot import OneHot
from cervirisk.learners.rule_imputer import RuleImputer
from cervirisk.learners.samplers import Sampler
from cervirisk.learners.search import GeneticSearch
from cervirisk.learners.selection import PrincipalComponents
from cervirisk.learners.stopping import ValidationStopping
from cervirisk.methods.graph import GraphBuilder
from cervirisk.metrics.calibration import RISK_EPSILON
from cervirisk.model.card import ModelCard
from cervirisk.model.file import Model
from cervirisk.papers.pipelines.calibration import CalibratedPipeline

_ACTIVATION_OPERATORS = {"identity": "Identity", "logistic": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}


def export_pipeline(fitted: CalibratedPipeline, card: ModelCard) -> Model:
    """Return `fitted` as a model file that carries `card`."""
    if not isinstance(fitted, CalibratedPipeline):
        raise InputError(
            f"Only a calibrated model, as `study` fits it, can be saved; got a {type(fitted).__name__}."
        )
    graph = GraphBuilder(len(card.inputs))
    probability = graph.select_columns(_add_step(fitted.pipeline, graph, graph.input_name), 0)
    score = graph.compute_log_odds(probability, RISK_EPSILON)
    # Calibrate in this graph: recalibrating a finished file would hold a forest in memory twice.
    intercept, slope = fitted.calibration.coefficients[0]
    log_odds = graph.add_node("Add", graph.add_node("Mul", score, slope), intercept)
    return graph.build_model(card, risk=graph.add_node("Sigmoid", log_odds))


@singledispatch
def _add_step(step: Any, graph: GraphBuilder, matrix: str) -> str:
    """Add the nodes of a fitted `step` whose input is the tensor `matrix`, and return its output tensor.

    The output of a classifier has one column: the probability of the positive class.
    """
    raise InputError(f"A model with a {type(step).__name__} cannot be saved.")


@_add_step.register
def _add_pipeline(step: Pipeline, graph: GraphBuilder, matrix: str) -> str:
    for _, inner_step in step.steps:
        if not isinstance(inner_step, Sampler):
            matrix = _add_step(inner_step, graph, matrix)
    return matrix


@_add_step.register
def _add_one_hot(step: OneHot, graph: GraphBuilder, matrix: str) -> str:
    if not step.levels_:
        return matrix
    matrix = graph.select_columns(matrix, [column_index for column_index, _ in step.sources_])
    level_codes = np.array([level_code for _, level_code in step.sources_], dtype=float)
    is_passthrough = graph.add_node("Or", np.isnan(level_codes), graph.add_node("IsNaN", matrix))
    indicators = graph.cast_to_double(graph.add_node("Equal", matrix, np.nan_to_num(level_codes)))
    return graph.add_node("Where", is_passthrough, matrix, indicators)


@_add_step.register
def _add_simple_imputer(step: SimpleImputer, graph: GraphBuilder, matrix: str) -> str:
    return graph.fill_missing(matrix, step.statistics_)


@_add_step.register
def _add_rule_imputer(step: RuleImputer, graph: GraphBuilder, matrix: str) -> str:
    matrix = graph.fill_missing(matrix, step.medians_)
    for rule in step.fills_:
        fill_value: str | float = 0.0
        if len(rule.source_indices):
            signed = graph.add_node("Mul", graph.select_columns(matrix, rule.source_indices), rule.directions)
            conditions = graph.cast_to_double(graph.add_node("Greater", signed, rule.thresholds))
            condition_count = graph.add_node("ReduceSum", conditions, [1])
            applies = graph.add_node("Greater", condition_count, rule.min_condition_count - 0.5)
            fill_value = graph.add_node("Where", applies, rule.fill_value, 0.0)
        is_rule_column = np.arange(step.n_features_in_) == rule.column_index
        should_fill = graph.add_node("And", graph.add_node("IsNaN", matrix), is_rule_column)
        matrix = graph.add_node("Where", should_fill, fill_value, matrix)
    return matrix


@_add_step.register
def _add_selector(step: SelectorMixin, graph: GraphBuilder, matrix: str) -> str:
    return graph.select_columns(matrix, step.get_support(indices=True))


@_add_step.register
def _add_standard_scaler(step: StandardScaler, graph: GraphBuilder, matrix: str) -> str:
    return graph.add_node("Div", graph.add_node("Sub", matrix, step.mean_), step.scale_)


@_add_step.register
def _add_min_max_scaler(step: MinMaxScaler, graph: GraphBuilder, matrix: str) -> str:
    return graph.add_node("Add", graph.add_node("Mul", matrix, step.scale_), step.min_)


@_add_step.register
def _add_principal_components(step: PrincipalComponents, graph: GraphBuilder, matrix: str) -> str:
    return graph.add_node("MatMul", graph.add_node("Sub", matrix, step.pca_.mean_), step.pca_.components_.T)


@_add_step.register
def _add_network(step: NeuralNetwork | NeuralNetworkRegressor, graph: GraphBuilder, matrix: str) -> str:
    activations = [step.activation] * (len(step.coefs_) - 1) + [step.out_activation_]
    for weights, intercepts, activation in zip(step.coefs_, step.intercepts_, activations, strict=True):
        matrix = graph.add_node("MatMul", matrix, weights.astype(float))
        matrix = graph.add_node("Add", matrix, intercepts.astype(float))
        matrix = graph.add_node(_ACTIVATION_OPERATORS[activation], matrix)
    return matrix


@_add_step.register
def _add_genetic_search(step: GeneticSearch, graph: GraphBuilder, matrix: str) -> str:
    return _add_step(step.best_estimator_, graph, matrix)


@_add_step.register
def _add_validation_stopping(step: ValidationStopping, graph: GraphBuilder, matrix: str) -> str:
    return _add_step(step.estimator_, graph, matrix)


@_add_step.register
def _add_gradient_boosting(step: GradientBoosting, graph: GraphBuilder, matrix: str) -> str:
    stage_outputs = [
        graph.add_node("Mul", _add_step(estimator, graph, matrix), step_size)
        for estimator, step_size in zip(step.estimators_, step.steps_, strict=True)
    ]
    return graph.add_node("Sigmoid", graph.add_node("Add", _add_sum(graph, stage_outputs), step.intercept_))


@_add_step.register
def _add_voting_classifier(step: VotingClassifier, graph: GraphBuilder, matrix: str) -> str:
    probabilities = [_add_step(estimator, graph, matrix) for estimator in step.estimators_]
    return graph.add_node("Div", _add_sum(graph, probabilities), float(len(probabilities)))


@_add_step.register
def _add_forest(step: RandomForestClassifier, graph: GraphBuilder, matrix: str) -> str:
    trees = [estimator.tree_ for estimator in step.estimators_]
    tree_ids = np.repeat(np.arange(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    left_ids, right_ids, feature_ids, thresholds, class_fractions = (
        np.concatenate([getattr(tree, attribute) for tree in trees])
        for attribute in ("children_left", "children_right", "feature", "threshold", "value")
    )
    is_leaf = left_ids < 0
    probability_sum = graph.add_node(
        "TreeEnsembleRegressor",
        graph.add_node("Cast", matrix, to=TensorProto.FLOAT),
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=feature_ids.clip(0).tolist(),
        # scikit-learn compares float32 inputs with float64 thresholds. Rounding down preserves each result.
        nodes_values=_round_down_to_float32(thresholds).tolist(),
        nodes_truenodeids=left_ids.clip(0).tolist(),
        nodes_falsenodeids=right_ids.clip(0).tolist(),
        target_treeids=tree_ids[is_leaf].tolist(),
        target_nodeids=node_ids[is_leaf].tolist(),
        target_ids=[0] * int(is_leaf.sum()),
        target_weights=class_fractions[is_leaf, 0, 1].tolist(),
    )
    return graph.add_node("Div", graph.cast_to_double(probability_sum), float(len(trees)))


def _add_sum(graph: GraphBuilder, tensors: list[str]) -> str:
    return reduce(lambda left, right: graph.add_node("Add", left, right), tensors)


def _round_down_to_float32(values: np.ndarray) -> np.ndarray:
    rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, np.float32(-np.inf)), rounded)
