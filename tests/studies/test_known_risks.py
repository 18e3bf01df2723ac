"""A seeded property test: a table with known risks and mixed traits gets right risks, or a question."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from cervirisk import InputError, check, read_cohort
from cervirisk.methods.method import Training
from cervirisk.methods.recommended import RECOMMENDED
from cervirisk.model.card import build_card

ROW_COUNT = 5000
MIN_GROUP_ROWS = 100
TRAITS_PER_TABLE = 3


class Trait(NamedTuple):
    columns: dict[str, np.ndarray]
    effect: np.ndarray
    """The contribution to the true log-odds."""
    groups: np.ndarray
    """The groups in which the risks are compared with the truth."""


def format_cells(values, is_replaced=False, replacement=""):
    return np.where(is_replaced, replacement, values.astype(str))


def draw_informative_blank(rng):
    codes = rng.choice(4, ROW_COUNT, p=[0.55, 0.15, 0.15, 0.15])
    effects = np.r_[rng.choice([-2, 1.5]), rng.normal(0, 0.7, 3)]
    return Trait({"strain": np.array(["", "alpha", "beta", "gamma"])[codes]}, effects[codes], codes)


def draw_blank_measurement(rng):
    values, is_blank = rng.normal(size=ROW_COUNT).round(2), rng.random(ROW_COUNT) < 0.25
    effect = np.where(is_blank, rng.choice([-1.5, 1.5]), 0.5 * values)
    return Trait({"marker": format_cells(values, is_blank)}, effect, np.where(is_blank, 2, values > 0))


def draw_ceiling(rng):
    values, is_tied = rng.uniform(15, 44.8, ROW_COUNT).round(1), rng.random(ROW_COUNT) < rng.uniform(0.2, 0.8)
    effect = np.where(is_tied, -1.5, 1.0)
    return Trait({"cycles": np.where(is_tied, 45, values)}, effect, np.where(is_tied, 0, values // 10))


def draw_zero_mass(rng):
    values = rng.lognormal(3, 1.5, ROW_COUNT).round(2) * (rng.random(ROW_COUNT) < 0.35)
    effect = np.where(values > 0, 0.3 * np.log1p(values), -1)
    return Trait({"copies": values}, effect, np.digitize(values, [1e-9, 10, 100]))


def draw_tick_box(rng):
    is_ticked = rng.random(ROW_COUNT) < rng.uniform(0.05, 0.3)
    return Trait({"transplant": np.where(is_ticked, "1", "")}, 1.5 * is_ticked, is_ticked)


def draw_category_interaction(rng):
    left, right = rng.integers(3, size=(2, ROW_COUNT))
    columns = {
        "zone": np.array(["hill", "lake", "town"])[left],
        "kit": np.array(["red", "blue", "grey"])[right],
    }
    is_cell = (left == rng.integers(3)) & (right == rng.integers(3))
    return Trait(columns, 2.0 * is_cell - 0.2 * left, 3 * left + right)


def draw_directed_interaction(rng):
    smokes, is_vaccinated = rng.random((2, ROW_COUNT)) < [[0.3], [0.5]]
    columns = {"smokes": smokes.astype(int), "vaccinated": is_vaccinated.astype(int)}
    columns["partners"] = 1 + rng.poisson(2, ROW_COUNT)
    return Trait(columns, 1.8 * (smokes & ~is_vaccinated), 2 * smokes + is_vaccinated)


def draw_skipped_item(rng):
    iud, is_skipped = rng.integers(2, size=ROW_COUNT), rng.random(ROW_COUNT) < 0.2
    columns = {"iud": format_cells(iud, is_skipped), "pregnancies": rng.poisson(2, ROW_COUNT)}
    return Trait(columns, np.where(is_skipped, 1.2, -0.4 * iud), np.where(is_skipped, 2, iud))


def draw_noise_columns(rng):
    values = rng.normal(size=(15, ROW_COUNT)).round(2)
    columns = {f"gene{index}": column for index, column in enumerate(values)}
    return Trait(columns, 0.8 * values[0], np.digitize(values[0], [-1, 0, 1]))


TRAIT_GENERATORS = [
    draw_informative_blank,
    draw_blank_measurement,
    draw_ceiling,
    draw_zero_mass,
    draw_tick_box,
    draw_category_interaction,
    draw_directed_interaction,
    draw_skipped_item,
    draw_noise_columns,
]


def predict_from_file(path):
    """Return the risks of a model fitted to the file and saved, or None if reading it raises a question."""
    try:
        review = check(read_cohort(path, target="cin3"))
        review.raise_for_errors()
    except InputError:
        return None
    cohort = review.cohort
    estimator = RECOMMENDED.fit(
        Training(cohort.table, review.observations, questionnaire=cohort.questionnaire)
    )
    return RECOMMENDED.export(estimator, build_card(cohort, "recommended")).predict(path)["risk"].to_numpy()


@pytest.mark.parametrize("seed", range(12))
def test_risks_are_near_the_truth_in_every_sizeable_group(seed, tmp_path):
    rng = np.random.default_rng(seed)
    traits = [generate(rng) for generate in rng.choice(TRAIT_GENERATORS, TRAITS_PER_TABLE, replace=False)]
    true_risk = expit(sum(trait.effect for trait in traits) + rng.uniform(-3, -1.5))
    columns = {"age": rng.integers(25, 65, ROW_COUNT)}
    for trait in traits:
        columns |= trait.columns
    path = tmp_path / "cohort.csv"
    pl.DataFrame(columns | {"cin3": (rng.random(ROW_COUNT) < true_risk).astype(int)}).write_csv(
        path, quote_style="never"
    )
    risk = predict_from_file(path)
    # None of these traits has two plausible readings, so a question would be a fault too.
    assert risk is not None
    for trait in traits:
        for group in np.unique(trait.groups):
            mask = trait.groups == group
            if mask.sum() >= MIN_GROUP_ROWS:
                expected = true_risk[mask].mean()
                standard_error = np.sqrt(expected * (1 - expected) / mask.sum())
                assert risk[mask].mean() == pytest.approx(
                    expected, abs=3.5 * standard_error + 0.05 * expected
                )
