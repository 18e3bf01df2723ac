import numpy as np
import pytest

from cervirisk import read_cohort


@pytest.fixture(scope="session")
def other_disease_cohort():
    """A non-questionnaire cohort with missing values, a categorical input and an interaction."""
    rng = np.random.default_rng(0)
    a, b, site = rng.normal(size=1500), rng.gamma(2, size=1500), rng.choice(["F", "M", "X"], 1500)
    y = rng.random(1500) < 1 / (1 + np.exp(-a * (b - 2) - (site == "M")))
    return read_cohort({"a": np.where(b > 5, np.nan, a), "b": b, "site": site, "y": y}, target="y")
