"""The minimum sample size for developing a risk model, by Riley and others (2019), PMID 30357870."""

from math import ceil, exp, log

_TARGET_SHRINKAGE = 0.9
_MAX_OPTIMISM = 0.05
_MARGIN_OF_ERROR = 0.05


def compute_max_r_squared(prevalence: float) -> float:
    """Return the maximum Cox-Snell R² for an outcome with this `prevalence`."""
    return 1 - exp(2 * (prevalence * log(prevalence) + (1 - prevalence) * log(1 - prevalence)))


def compute_riley_sample_sizes(
    parameter_count: int, prevalence: float, r_squared: float
) -> tuple[int, int, int]:
    """Return the sample sizes for Riley's three criteria.

    The criteria are a shrinkage factor of at least 0.9, an optimism of at most 0.05 in Nagelkerke's R², and
    a margin of error of at most 0.05 in the overall risk.

    Examples
    --------
    >>> compute_riley_sample_sizes(24, 0.174, 0.288)
    (623, 662, 221)
    """

    def compute_size_for_shrinkage(shrinkage: float) -> int:
        return ceil(parameter_count / ((shrinkage - 1) * log(1 - r_squared / shrinkage)))

    optimism_shrinkage = r_squared / (r_squared + _MAX_OPTIMISM * compute_max_r_squared(prevalence))
    return (
        compute_size_for_shrinkage(_TARGET_SHRINKAGE),
        compute_size_for_shrinkage(optimism_shrinkage),
        ceil((1.96 / _MARGIN_OF_ERROR) ** 2 * prevalence * (1 - prevalence)),
    )
