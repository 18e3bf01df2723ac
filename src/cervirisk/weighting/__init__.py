"""Weights for sampling, verification and censoring, and the variance of statistics that use them."""
