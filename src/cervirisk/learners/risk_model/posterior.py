"""Logistic regression with a Gaussian prior and non-negativity constraints on selected coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri, dtrtrs
from scipy.optimize import nnls
from scipy.special import expit

_INFORMATION_BLOCK_ROWS = 8192
_LEAVE_OUT_BLOCK_ROWS = 16384
_MAX_LEVERAGE = 0.98
_MAX_ITERATIONS = 60
_MAX_STEP_HALVINGS = 30
_MIN_IMPROVEMENT = 0.01
_MAX_LOGIT_CHANGE = 0.03


def multiply_matrix_vector(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Return `matrix @ vector` as float64, without converting a large float32 `matrix` to float64."""
    return (matrix @ vector.astype(matrix.dtype, copy=False)).astype(float, copy=False)


def compute_log_loss(logit: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the negative log-likelihood. A label may be fractional, such as the mean of several tests."""
    # Equal to np.logaddexp(0, logit) - logit * labels, and three times faster.
    losses = np.log1p(np.exp(-np.abs(logit))) + logit * ((logit > 0) - labels)
    return float(losses.sum() if weights is None else losses @ weights)


@dataclass(frozen=True)
class Posterior:
    """The posterior mode, and the Hessian of the negative log-posterior at the mode."""

    coefficients: np.ndarray
    hessian: np.ndarray
    is_non_negative: np.ndarray
    """Marks the coefficients that are constrained to be 0 or greater."""
    logits: np.ndarray
    """The fitted logit of each row."""

    def compute_covariance(self) -> np.ndarray:
        """Return the Laplace approximation. A coefficient at its bound keeps a positive variance."""
        whitening = _invert_cholesky_factor(self.hessian)
        return whitening @ whitening.T

    def compute_leave_out_logits(
        self,
        design: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray | None,
        weights: np.ndarray | float = 1,
    ) -> np.ndarray:
        """Approximate each row's logit from a fit without its group, by one Newton step (Rad and Maleki, 2020).

        If `groups` is None, each row is its own group. `weights` is the weight that each row loses.
        """
        logit = self.logits
        risk = expit(logit)
        residual, weight = weights * (risk - labels), weights * risk * (1 - risk)
        whitening = self._compute_whitening_matrix()
        logit_shift, leverage = np.empty((2, len(design)))
        for start in range(0, len(design), _LEAVE_OUT_BLOCK_ROWS):
            rows = slice(start, start + _LEAVE_OUT_BLOCK_ROWS)
            whitened = design[rows] @ whitening
            squared_norm = np.einsum("ij,ij->i", whitened, whitened)
            logit_shift[rows], leverage[rows] = squared_norm * residual[rows], squared_norm * weight[rows]
        if groups is not None:
            is_clustered = np.bincount(groups)[groups] > 1
            order = np.flatnonzero(is_clustered)[np.argsort(groups[is_clustered], kind="stable")]
            for start in range(0, len(order), _LEAVE_OUT_BLOCK_ROWS):
                indices = order[start : start + _LEAVE_OUT_BLOCK_ROWS]
                whitened = design[indices] @ whitening
                logit_shift[indices] = _project_group_sums(whitened, residual[indices], groups[indices])
                leverage[indices] = _project_group_sums(whitened, weight[indices], groups[indices])
        return logit + logit_shift / (1 - leverage.clip(0, _MAX_LEVERAGE))

    def _compute_whitening_matrix(self) -> np.ndarray:
        """Return W, where W @ W.T is the inverse Hessian of the coefficients that are not at their bound."""
        is_free = ~self.is_non_negative | (self.coefficients > 0)
        whitening = np.zeros((len(is_free), np.count_nonzero(is_free)))
        whitening[is_free] = _invert_cholesky_factor(self.hessian[is_free][:, is_free])
        return whitening


def _factorize(matrix: np.ndarray) -> np.ndarray:
    """Return the upper Cholesky factor. On small matrices, SciPy's wrappers cost more than LAPACK does."""
    factor, status = dpotrf(matrix)
    if status:
        raise np.linalg.LinAlgError(f"The Hessian is not positive definite: dpotrf returned {status}.")
    return factor


def _invert_cholesky_factor(matrix: np.ndarray) -> np.ndarray:
    return dtrtri(_factorize(matrix))[0]


def _project_group_sums(vectors: np.ndarray, weights: np.ndarray, sorted_groups: np.ndarray) -> np.ndarray:
    """Return the dot product of each row of `vectors` with the weighted sum of the rows in its group."""
    is_first = np.append(True, sorted_groups[1:] != sorted_groups[:-1])
    group_sums = np.add.reduceat(vectors * weights[:, None], np.flatnonzero(is_first))
    return np.einsum("ij,ij->i", vectors, group_sums[is_first.cumsum() - 1])


def fit_posterior(
    design: np.ndarray,
    labels: np.ndarray,
    precision: np.ndarray,
    is_non_negative: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    initial_coefficients: np.ndarray | None = None,
    prior_mean: np.ndarray | None = None,
) -> Posterior:
    """Find the posterior mode by Newton's method with step halving. Each step satisfies the constraints."""
    weights = np.ones(len(labels)) if weights is None else weights
    center = np.zeros(design.shape[1]) if prior_mean is None else prior_mean
    coefficients = center if initial_coefficients is None else initial_coefficients

    def evaluate_objective(candidate: np.ndarray) -> tuple[float, np.ndarray]:
        logit = multiply_matrix_vector(design, candidate)
        deviation = candidate - center
        return compute_log_loss(logit, labels, weights) + deviation @ precision @ deviation / 2, logit

    objective, logit = evaluate_objective(coefficients)
    for _ in range(_MAX_ITERATIONS):
        previous_logit, risk = logit, expit(logit)
        hessian = compute_information(design, weights * risk * (1 - risk)) + precision
        gradient = multiply_matrix_vector(design.T, weights * (risk - labels))
        gradient += precision @ (coefficients - center)
        step = _minimize_quadratic(hessian, hessian @ coefficients - gradient, is_non_negative) - coefficients
        for _ in range(_MAX_STEP_HALVINGS):
            new_objective, logit = evaluate_objective(coefficients + step)
            if new_objective <= objective + 1e-9:
                break
            step /= 2
        coefficients = coefficients + step
        improvement = objective - new_objective
        objective = new_objective
        # Near separation the objective is flat while the Hessian, which leave-out scores need, still changes.
        if improvement < _MIN_IMPROVEMENT and np.abs(logit - previous_logit).sum() <= _MAX_LOGIT_CHANGE * len(
            logit
        ):
            break
    return Posterior(coefficients, hessian, is_non_negative, logit)


def compute_information(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return `design.T @ diag(weight) @ design`, accumulated in blocks to limit memory use."""
    information = np.zeros((design.shape[1], design.shape[1]))
    for start in range(0, len(design), _INFORMATION_BLOCK_ROWS):
        rows = slice(start, start + _INFORMATION_BLOCK_ROWS)
        block = design[rows] * np.sqrt(weight[rows, None])
        information += block.T @ block
    return information


def _minimize_quadratic(
    hessian: np.ndarray, linear_term: np.ndarray, is_non_negative: np.ndarray
) -> np.ndarray:
    """Minimize x'Hx/2 - linear_term'x subject to x[is_non_negative] >= 0, by non-negative least squares."""
    if not is_non_negative.any():
        return dpotrs(_factorize(hessian), linear_term)[0]
    order = np.argsort(is_non_negative, kind="stable")
    free_count = np.count_nonzero(~is_non_negative)
    free, constrained = slice(free_count), slice(free_count, None)
    factor = _factorize(hessian[order][:, order])
    target = dtrtrs(factor, linear_term[order], trans=1)[0]
    constrained_solution, _ = nnls(
        factor[constrained, constrained], target[constrained], maxiter=30 * len(order)
    )
    free_target = target[free] - factor[free, constrained] @ constrained_solution
    solution = np.empty(len(order))
    solution[order[constrained]] = constrained_solution
    solution[order[free]] = dtrtrs(factor[free, free], free_target)[0]
    return solution
