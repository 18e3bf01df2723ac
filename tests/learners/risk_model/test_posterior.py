import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from cervirisk.learners.risk_model.posterior import compute_log_loss, fit_posterior

rng = np.random.default_rng(0)
DESIGN = np.column_stack([np.ones(200), rng.normal(size=(200, 4))])
LABELS = (rng.random(200) < expit(DESIGN @ [0, 1, -1, 0.5, -1])).astype(float)
IS_NON_NEGATIVE = np.array([False, True, True, True, False])


def test_posterior_mode_matches_scipy():
    def compute_objective(coefficients):
        return compute_log_loss(DESIGN @ coefficients, LABELS) + coefficients @ coefficients / 2

    bounds = [(0 if is_constrained else None, None) for is_constrained in IS_NON_NEGATIVE]
    expected = minimize(compute_objective, np.zeros(5), bounds=bounds).x
    posterior = fit_posterior(DESIGN, LABELS, np.eye(5), IS_NON_NEGATIVE)
    assert posterior.coefficients == pytest.approx(expected, abs=2e-3)
    assert posterior.coefficients[2] == 0


def test_leave_out_approximation_matches_refitting():
    expected = []
    for index in range(30):
        refit = fit_posterior(
            np.delete(DESIGN, index, 0), np.delete(LABELS, index), np.eye(5), IS_NON_NEGATIVE
        )
        expected.append(DESIGN[index] @ refit.coefficients)
    posterior = fit_posterior(DESIGN, LABELS, np.eye(5), IS_NON_NEGATIVE)
    assert posterior.compute_leave_out_logits(DESIGN, LABELS, None)[:30] == pytest.approx(expected, abs=0.01)
