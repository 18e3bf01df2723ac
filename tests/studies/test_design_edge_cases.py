"""Tables that a programme really has, on which a design could be lost or misread."""

import numpy as np
import polars as pl
import pytest
from design_simulations import draw_population
from scipy.special import expit, logit

from cervirisk import InputError, check, read_cohort, study, validate
from cervirisk.cohort.observations import Observations
from cervirisk.metrics.calibration import compute_calibration_bins
from cervirisk.report.verdicts import build_validation_verdict
from cervirisk.studies.odds_ratios import compute_odds_ratios
from cervirisk.studies.stability import draw_units, summarize_stability
from cervirisk.tables.mapping import ColumnMapping, ColumnSpec

ROW_COUNT = 1500
RNG = np.random.default_rng(21)
POPULATION = draw_population(RNG, ROW_COUNT)
TABLE = POPULATION.table.select(pl.col("marker").round(2), smear="cytology", disease=POPULATION.outcome)
IS_ABNORMAL = TABLE["smear"].to_numpy() == 1
IS_VERIFIED = IS_ABNORMAL | (RNG.random(ROW_COUNT) < 0.2)
REFERRED = TABLE.with_columns(pl.when(pl.Series(IS_VERIFIED)).then("disease"))
BEGG_GREENES_RISK = sum(
    rows.mean() * POPULATION.outcome[rows & IS_VERIFIED].mean() for rows in (IS_ABNORMAL, ~IS_ABNORMAL)
)


def check_table(table, **options):
    return check(read_cohort(table, target="disease", **options))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Biopsy taken", np.where(IS_VERIFIED | (np.arange(ROW_COUNT) < 30), "yes", "no")),
        ("colposcopy_done", IS_VERIFIED.astype(int)),
        ("pathologist", np.where(IS_VERIFIED, np.where(np.arange(ROW_COUNT) % 2, "a", "b"), "")),
    ],
)
def test_a_record_of_the_verification_does_not_prevent_the_correction(name, values):
    review = check_table(REFERRED.with_columns(pl.Series(name, values)))
    assert review.observed_risk.value == pytest.approx(BEGG_GREENES_RISK)
    assert not review.cohort.unverified_groups


def test_a_colposcopy_that_decided_the_biopsy_explains_it():
    review = check_table(REFERRED.with_columns(colposcopy=np.where(IS_VERIFIED, "high", "normal")))
    assert len(review.cohort.unverified_groups) == 1


def test_a_screening_test_explains_verification_although_it_is_no_input():
    answers = {"age": (25, 60), "first_intercourse": (15, 24), "smokes": (0, 2), "pregnancies": (0, 5)}
    questionnaire = REFERRED.rename({"smear": "cytology"}).with_columns(
        **{
            name: np.random.default_rng(low).integers(low, high, ROW_COUNT)
            for name, (low, high) in answers.items()
        }
    )
    for review in (check_table(REFERRED, drop=["smear"]), check_table(questionnaire)):
        assert not {"smear", "cytology"} & set(review.cohort.inputs)
        assert review.observed_risk.value == pytest.approx(BEGG_GREENES_RISK)


def test_the_row_numbers_of_a_table_of_counts_are_not_patients():
    counts = TABLE.group_by(pl.col("marker").round(0), "smear", "disease").len("n").with_row_index("id")
    review = check_table(counts.with_columns(smear=pl.format("grade {}", "smear")), count="n")
    assert review.patient_count == len(np.unique(review.fold_groups)) == ROW_COUNT
    assert not review.cohort.table["smear"].has_nulls()


def test_a_stated_group_is_honoured_with_counts_and_without_inputs():
    table = TABLE.with_columns(woman=np.arange(ROW_COUNT) // 3)
    counted = read_cohort(table.with_columns(n=2), target="disease", count="n")
    for cohort in (counted, read_cohort(table, target="disease", drop=["marker", "smear"])):
        assert len(np.unique(check(cohort, group="woman").observations.patient_ids)) == ROW_COUNT // 3


def test_a_blank_that_may_mean_censored_is_asked_about():
    table = TABLE.with_columns(
        disease=RNG.choice(["cin3", "died", ""], ROW_COUNT), years=RNG.random(ROW_COUNT) * 9
    )
    with pytest.raises(InputError, match="no label means censored"):
        check_table(table, positive="cin3", competing="died", time="years", horizon=5)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (
            np.where(POPULATION.outcome, 5, 2),
            {"time": "x", "horizon": 5},
            "0 non-events with a known outcome",
        ),
        (np.where(POPULATION.outcome, 0, 2), {"weight": "x"}, "0 events and .* with a weight above 0"),
        (np.arange(ROW_COUNT) % 3, {"psu": "x"}, '"x" divides into too few groups.*--folds 3'),
    ],
)
def test_a_design_that_leaves_too_little_is_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        study(read_cohort(TABLE.with_columns(x=values), target="disease", **options), jobs=1)


def test_a_stratum_with_one_unit_is_reported():
    units = np.arange(ROW_COUNT) % 5
    review = check_table(TABLE.with_columns(unit=units, region=units // 2), psu="unit", stratum="region")
    assert "Strata with a single unit (1)" in review.cohort.design_notes[0]


def test_no_calibration_bin_describes_under_five_patients():
    risk = np.repeat([0.1, 0.3, 0.9], [300, 297, 3])
    bins = compute_calibration_bins(Observations.from_outcome(np.arange(600) % 2), risk)
    assert [risk_bin.row_count for risk_bin in bins] == [300, 300]


def test_stability_describes_the_population_and_not_the_sample():
    observations = check_table(TABLE, prevalence=0.01).observations
    risk = np.full(ROW_COUNT, 0.005)
    stability = summarize_stability(observations, risk, (risk + 0.5 * observations.outcome)[None])
    assert (stability.crossing, stability.mean_change) == pytest.approx((0.01, 0.005))


def test_a_bootstrap_keeps_the_size_of_each_stratum():
    strata = np.array([2, 0, 1, 0, 2, 2, 0, 0])
    draws = [draw_units(strata, np.random.default_rng(seed)) for seed in range(20)]
    assert {tuple(np.bincount(strata, counts)) for counts in draws} == {(4, 1, 3)}
    assert len({tuple(counts) for counts in draws}) > 5


def test_the_true_risks_of_a_rare_cancer_are_calibrated():
    """Cases are N(1, 1) and controls N(0, 1), so the true log-odds are linear in the marker."""
    rng, prevalence, is_case = np.random.default_rng(3), 2e-5, np.arange(4000) % 2
    marker = rng.normal(size=4000) + is_case
    is_exposed = rng.random(4000) < np.where(is_case, 0.06, 0.02)
    table = pl.DataFrame({"marker": marker, "exposed": is_exposed, "disease": is_case})
    table = table.with_columns(tool=expit(logit(prevalence) + marker - 0.5))
    result = validate(read_cohort(table, target="disease", prevalence=prevalence), risks="tool")
    metrics = result.methods["tool"].metrics
    assert metrics["calibration_slope"].value == pytest.approx(1, abs=0.15)
    assert metrics["calibration_intercept"].value == pytest.approx(0, abs=0.1)
    assert result.calibration_curve and "an observed 0.0020%" in build_validation_verdict(result)[0].answer
    odds = [is_exposed[is_case == value].mean() / (~is_exposed)[is_case == value].mean() for value in (1, 0)]
    odds_ratios = compute_odds_ratios(check_table(table.drop("tool"), prevalence=prevalence).cohort)
    assert odds_ratios[1].crude.value == pytest.approx(odds[0] / odds[1], rel=1e-3)


def test_the_default_reference_is_the_commonest_level_in_the_population():
    region = np.repeat(["north", "south", "west"], [700, 500, 300])
    table = TABLE.with_columns(region=region, w=np.repeat([0, 1, 3], [700, 500, 300]))
    odds_ratios = compute_odds_ratios(check_table(table, weight="w").cohort)
    (south,) = (odds_ratio for odds_ratio in odds_ratios if odds_ratio.level == "south")
    assert south.reference == "west" and south.crude.low < 1 < south.crude.high


def test_a_reference_level_is_judged_by_its_count():
    counts = pl.DataFrame(
        {"type": ["a", "b", "c"] * 2, "disease": [0] * 3 + [1] * 3, "n": [90, 80, 70] + [20] * 3}
    )
    mapping = ColumnMapping((ColumnSpec("type", reference="b"),))
    odds_ratios = compute_odds_ratios(check_table(counts, count="n", mapping=mapping).cohort)
    assert [odds_ratio.crude.value for odds_ratio in odds_ratios] == pytest.approx(
        [80 / 90, 80 / 70], rel=1e-3
    )
