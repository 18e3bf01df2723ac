"""The recommended model: a penalized additive logistic regression with posterior intervals.

`estimator` holds the scikit-learn interface, `RiskModel`. It is not imported here, so that recalibrating a
model file can use `calibration` without loading scikit-learn.
"""
