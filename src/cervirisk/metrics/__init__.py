"""Discrimination, calibration and decision metrics with confidence intervals; fold assignment; sample size."""
