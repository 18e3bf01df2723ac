"""Export of any model file with a new calibration intercept and slope."""

from cervirisk.learners.risk_model.calibration import Calibration
from cervirisk.methods.graph import GraphBuilder
from cervirisk.metrics.intervals import Z_95
from cervirisk.model.card import ModelCard
from cervirisk.model.file import Model

RECALIBRATION_EPSILON = 1e-9
"""The parent model's risk is clipped to this distance from 0 and 1 before its logit is taken."""


def export_recalibrated_model(model: Model, calibration: Calibration, card: ModelCard) -> Model:
    """Return `model` with `calibration` applied to its logit. Intervals include the calibration's variance."""
    graph, outputs = GraphBuilder.from_model(model)
    add_node = graph.add_node
    intercept, slope = calibration.coefficients[0]
    (intercept_variance, covariance), (_, slope_variance) = calibration.covariance[0]
    parent_logit = graph.compute_log_odds(outputs["risk"], RECALIBRATION_EPSILON)
    logit = add_node("Add", add_node("Mul", parent_logit, slope), intercept)
    risk = add_node("Sigmoid", logit)
    if "risk_high" not in outputs:
        return graph.build_model(card, risk=risk)

    parent_high = graph.compute_log_odds(outputs["risk_high"], RECALIBRATION_EPSILON)
    parent_low = graph.compute_log_odds(outputs["risk_low"], RECALIBRATION_EPSILON)
    parent_margin = add_node("Mul", add_node("Sub", parent_high, parent_low), slope / 2)
    # Var(intercept + slope * parent_logit), in Horner form.
    linear_term = add_node("Add", add_node("Mul", parent_logit, slope_variance), 2 * covariance)
    calibration_variance = add_node("Add", add_node("Mul", linear_term, parent_logit), intercept_variance)
    squared_margin = add_node(
        "Add", add_node("Mul", parent_margin, parent_margin), add_node("Mul", calibration_variance, Z_95**2)
    )
    margin = add_node("Sqrt", squared_margin)
    return graph.build_model(
        card,
        risk=risk,
        risk_low=add_node("Sigmoid", add_node("Sub", logit, margin)),
        risk_high=add_node("Sigmoid", add_node("Add", logit, margin)),
    )
