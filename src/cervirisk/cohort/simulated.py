"""A simulated cohort with a known true risk. No row describes a real woman."""

import re

import numpy as np
import polars as pl

from cervirisk.errors import InputError
from cervirisk.vocabulary.questionnaire import ITEMS

MARKER_COLUMN = "simulated"
TRUE_RISK_COLUMN = "true_risk"
MAX_ROWS = 10_000_000
# The probability of each infection, conditional on having any.
_INFECTION_PROBABILITIES = {
    "cervical_condylomatosis": 0.03,
    "vaginal_condylomatosis": 0.06,
    "vulvo_perineal_condylomatosis": 0.45,
    "syphilis": 0.2,
    "pelvic_inflammatory_disease": 0.08,
    "genital_herpes": 0.1,
    "molluscum_contagiosum": 0.03,
    "hiv": 0.25,
    "hepatitis_b": 0.04,
    "stds_hpv": 0.08,
}
# Sensitivity and false-positive rate against the biopsy.
_EXAMINATION_ACCURACY = {"hinselmann": (0.45, 0.015), "schiller": (0.85, 0.035), "cytology": (0.4, 0.03)}
# The probability that a question and its follow-ups are unanswered.
_SKIP_PROBABILITIES = {
    "partners": 0.03,
    "first_intercourse": 0.01,
    "pregnancies": 0.05,
    "smokes": 0.02,
    "hormonal_contraceptives": 0.08,
    "iud": 0.1,
    "stds": 0.06,
    "hiv": 0.05,
}


def parse_example_row_count(source: str) -> int | None:
    """Return the row count that "example" or "example:5000" specifies, or None for any other `source`."""
    match = re.fullmatch(r"example(?::([1-9]\d{0,11}))?", source)
    return int(match[1] or 2000) if match else None


def simulate(rows: int = 2000, *, seed: int = 0, gaps: bool = True) -> pl.DataFrame:
    """Simulate women's answers and test results.

    Parameters
    ----------
    rows, seed
        The row count and the random seed. The same pair always gives the same table.
    gaps
        Whether answers are missing. They are missing completely at random, and the true risk is unchanged.

    Returns
    -------
    The 36 questionnaire columns, ``true_risk`` (of an abnormal biopsy), and ``simulated``, which is
    always true and lets `read_cohort` label the data even after it has been saved.

    Examples
    --------
    >>> simulate(500, seed=1).shape
    (500, 38)
    """
    if not 1 <= rows <= MAX_ROWS:
        raise InputError(f"rows must be between 1 and {MAX_ROWS:,}; got {rows:,}.")
    rng = np.random.default_rng(seed)
    answers = _sample_answers(rng, rows)
    risk = _compute_true_risk(answers)
    answers["biopsy"] = rng.random(rows) < risk
    for name, (sensitivity, false_positive_rate) in _EXAMINATION_ACCURACY.items():
        answers[name] = rng.random(rows) < np.where(answers["biopsy"], sensitivity, false_positive_rate)
    columns = {name: answers[name].astype(float) for name in ITEMS}
    for name in ("stds_years_since_first", "stds_years_since_last"):
        columns[name][~answers["stds"]] = np.nan
    if gaps:
        _clear_skipped_answers(columns, rng, rows)
    table = pl.DataFrame(columns | {TRUE_RISK_COLUMN: risk}, nan_to_null=True)
    integer_columns = [item.name for item in ITEMS.values() if item.kind != "amount"]
    return table.with_columns(
        pl.col("age", "first_intercourse", *integer_columns).cast(pl.Int16), **{MARKER_COLUMN: True}
    )


def _clear_skipped_answers(columns: dict[str, np.ndarray], rng: np.random.Generator, row_count: int) -> None:
    for name, probability in _SKIP_PROBABILITIES.items():
        is_skipped = rng.random(row_count) < probability
        for item in ITEMS.values():
            if name in (item.name, item.asked_if):
                columns[item.name][is_skipped] = np.nan


def _sample_answers(rng: np.random.Generator, row_count: int) -> dict[str, np.ndarray]:
    def sample_bernoulli(probability: float | np.ndarray) -> np.ndarray:
        return rng.random(row_count) < probability

    def sample_duration(years: np.ndarray, alpha: float, beta: float) -> np.ndarray:
        """Sample a beta-distributed fraction of `years`, rounded to a positive number of quarters."""
        return np.maximum(np.round(rng.beta(alpha, beta, row_count) * years * 4) / 4, 0.25)

    age = np.minimum(np.floor(17 + rng.gamma(3, 6, row_count)), 85)
    # A latent factor that correlates partners, age at first intercourse, smoking and infections.
    exposure = rng.normal(size=row_count)
    first_intercourse = np.clip(np.round(13 + rng.gamma(4, 1.1, row_count) - 0.8 * exposure), 12, age)
    active_years = age - first_intercourse
    answers = {"age": age, "first_intercourse": first_intercourse}
    answers["partners"] = 1 + rng.poisson(np.exp(0.5 * exposure) * (0.6 + 0.25 * np.sqrt(active_years)))
    answers["pregnancies"] = np.minimum(rng.poisson(0.55 * np.sqrt(np.minimum(active_years, 28))), 14)
    answers["smokes"] = sample_bernoulli(0.15 * np.exp(0.3 * exposure))
    answers["smokes_years"] = answers["smokes"] * sample_duration(age - 13, 2, 2.5)
    answers["smokes_pack_years"] = np.round(
        answers["smokes_years"] * np.minimum(rng.gamma(2, 0.2, row_count), 3), 2
    )
    answers["hormonal_contraceptives"] = sample_bernoulli(0.62)
    answers["hormonal_contraceptives_years"] = answers["hormonal_contraceptives"] * sample_duration(
        np.minimum(active_years, 30), 1, 2.5
    )
    answers["iud"] = sample_bernoulli(0.04 + 0.035 * answers["pregnancies"])
    answers["iud_years"] = answers["iud"] * sample_duration(np.minimum(active_years, 25), 1.5, 3)
    answers["stds"] = sample_bernoulli(0.06 + 0.025 * np.minimum(answers["partners"], 12))
    answers |= {
        name: answers["stds"] & sample_bernoulli(probability)
        for name, probability in _INFECTION_PROBABILITIES.items()
    }
    answers["condylomatosis"] = np.any(
        [answers[name] for name in _INFECTION_PROBABILITIES if "condylomatosis" in name], axis=0
    )
    answers["aids"] = answers["hiv"] & sample_bernoulli(0.1)
    answers["stds_number"] = np.maximum(
        np.sum([answers[name] for name in _INFECTION_PROBABILITIES], axis=0), answers["stds"]
    )
    answers["stds_diagnoses"] = answers["stds"] * (1 + rng.poisson(0.15, row_count))
    answers["stds_years_since_first"] = answers["stds"] * np.ceil(
        rng.random(row_count) * np.maximum(active_years, 1)
    )
    recency_ratio = np.where(answers["stds_diagnoses"] > 1, rng.random(row_count), 1)
    answers["stds_years_since_last"] = np.ceil(answers["stds_years_since_first"] * recency_ratio)
    answers["dx_hpv"] = sample_bernoulli(0.02 + 0.5 * answers["stds_hpv"])
    answers["dx_cin"] = sample_bernoulli(0.008 + 0.15 * answers["dx_hpv"])
    answers["dx_cancer"] = sample_bernoulli(0.003 + 0.1 * answers["dx_hpv"])
    answers["dx"] = answers["dx_cin"] | answers["dx_cancer"] | (answers["dx_hpv"] & sample_bernoulli(0.5))
    return answers


def _compute_true_risk(answers: dict[str, np.ndarray]) -> np.ndarray:
    """Compute the risk from effect sizes close to those of pooled studies. An IUD has no effect."""
    logit = (
        -4.15
        + 0.5 * np.tanh((answers["age"] - 30) / 12)
        + 0.42 * np.log(np.minimum(answers["partners"], 12))
        - 0.065 * (np.minimum(answers["first_intercourse"], 25) - 17)
        + 0.09 * np.minimum(answers["pregnancies"], 8)
        + 0.25 * answers["smokes"]
        + 0.02 * answers["smokes_years"]
        + 0.065 * np.minimum(answers["hormonal_contraceptives_years"], 15)
        + 0.3 * answers["stds"]
        + 1.3 * answers["hiv"]
        + 1.0 * answers["dx_hpv"]
        + 0.9 * answers["dx_cin"]
        + 0.6 * answers["dx_cancer"]
    )
    return 1 / (1 + np.exp(-logit))
