"""Odds ratios, the smooth calibration curve and the spline baseline, against statsmodels and known truths."""

import pickle
import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy.special import expit

from cervirisk import InputError, check, read_cohort, study, write_study
from cervirisk.cohort.observations import Observations
from cervirisk.metrics.smooth_calibration import compute_smooth_calibration
from cervirisk.studies.odds_ratios import compute_odds_ratios

RNG = np.random.default_rng(3)
AGE, LOAD = RNG.integers(20, 65, 1500), RNG.normal(5000, 1500, 1500).round()
GENOTYPE = RNG.choice(["HPV16", "HPV18", "Other"], 1500, p=[0.3, 0.2, 0.5])
SMOKES = RNG.random(1500) < 0.3
OUTCOME = RNG.random(1500) < expit(-3 + ((AGE - 42) / 13) ** 2 + (GENOTYPE == "HPV16") + 0.4 * SMOKES)
TABLE = pl.DataFrame({"age": AGE, "smokes": SMOKES, "load": LOAD, "genotype": GENOTYPE, "cin3": OUTCOME})


@pytest.fixture(scope="module")
def result():
    cohort = read_cohort(TABLE, target="cin3")
    return study(
        cohort, references={"genotype": "HPV18"}, thresholds=0.2, folds=3, repeats=1, refits=0, jobs=1
    )


@pytest.mark.parametrize("is_weighted", [False, True])
def test_odds_ratios_equal_statsmodels(is_weighted):
    weights = 1 + 300.0 * is_weighted * SMOKES + 100 * is_weighted
    cohort = read_cohort(TABLE.with_columns(w=weights), target="cin3", weight="w")
    ratios = compute_odds_ratios(check(cohort).cohort)
    assert [(ratio.level, ratio.reference, ratio.unit) for ratio in ratios] == [
        (None, None, 1), ("yes", "no", None), (None, None, 1000), ("HPV16", "Other", None), ("HPV18", "Other", None),
    ]  # fmt: skip
    design = np.column_stack([AGE, SMOKES, LOAD / 1000, GENOTYPE == "HPV16", GENOTYPE == "HPV18"])

    def fit_reference(columns):
        model = sm.GEE(
            1.0 * OUTCOME,
            sm.add_constant(design[:, columns]),
            np.arange(1500),
            family=sm.families.Binomial(),
            weights=weights,
        )
        fit = model.fit()
        return np.exp(np.column_stack([fit.params, fit.conf_int()]))[1:]

    def get_bounds(estimates):
        return np.array([(estimate.value, estimate.low, estimate.high) for estimate in estimates])

    assert get_bounds(ratio.adjusted for ratio in ratios) == pytest.approx(
        fit_reference(slice(None)), rel=2e-3
    )
    assert get_bounds(ratio.crude for ratio in ratios[3:]) == pytest.approx(fit_reference([3, 4]), rel=2e-3)


def test_determined_inputs_and_small_groups_have_no_odds_ratio():
    is_rare = np.isin(np.arange(1500), [*np.flatnonzero(OUTCOME)[:2], *np.flatnonzero(~OUTCOME)[:20]])
    table = TABLE.with_columns(load_doubled=2 * LOAD, rare=is_rare)
    ratios = {
        ratio.input: ratio for ratio in compute_odds_ratios(check(read_cohort(table, target="cin3")).cohort)
    }
    assert (
        ratios["load"].crude.value and ratios["load"].adjusted.value is None and ratios["age"].adjusted.value
    )
    assert ratios["rare"].suppressed and ratios["rare"].crude.value is None


def test_the_reference_level_can_be_chosen(result):
    contrasts = result.tables["effects"]["Contrast"].to_list()
    assert contrasts == ["per 1", "yes against no", "per 1,000", "HPV16 against HPV18", "Other against HPV18"]
    with pytest.raises(InputError, match='got "hpv61"'):
        study(result.review.cohort, references={"genotype": "HPV61"})


def test_the_logistic_baseline_follows_a_u_shape(result):
    assert result.methods["logistic"].metrics["auroc"].value > 0.72


def test_the_calibration_band_covers_the_truth_in_a_weighted_sample():
    rng, coverages = np.random.default_rng(0), []
    for _ in range(100):
        logits = rng.normal(-1.5, 1, 2000)
        outcome = rng.random(2000) < expit(-0.5 + 0.7 * logits)
        is_sampled = outcome | (rng.random(2000) < 0.4)
        observations = Observations(outcome.astype(int), np.arange(2000), np.where(outcome, 1, 2.5))
        curve = compute_smooth_calibration(observations.select_rows(is_sampled), expit(logits[is_sampled]))
        predicted = np.array(curve.predicted)
        truth = expit(-0.5 + 0.7 * np.log(predicted / (1 - predicted)))
        coverages.append(np.mean((curve.low < truth) & (truth < curve.high)))
    assert np.mean(coverages) == pytest.approx(0.95, abs=0.03)


def test_the_report_is_numbered_and_mentions_no_absent_column(result, tmp_path):
    text = write_study(result, tmp_path).read_text()
    assert "<h1>Development and internal validation of a risk model for CIN3 in 1,500 patients</h1>" in text
    for kind, tag in (("Table", "<table"), ("Figure", "<figure")):
        assert re.findall(rf">{kind} (\d+)\.", text) == [str(number + 1) for number in range(text.count(tag))]
    assert not re.search("IUD|kip logic|Schiller", text) and "Analysed: 1,500 patients" in text


def test_results_display_in_a_notebook(result):
    assert "AUROC" in result._repr_html_() and "<html" not in result._repr_html_()
    assert "Characteristic" in result.review._repr_html_()
    auroc = result.to_frame().filter(method="recommended", metric="auroc")["value"].item()
    assert result.tables["performance"]["AUROC"][0] == pytest.approx(auroc, abs=5e-4)
    assert result.tables["cut-offs"]["Threshold"].to_list() == [0.2] * 4
    figure = result.figures["calibration"]
    assert isinstance(figure, Figure) and figure._repr_svg_().startswith("<svg")
    assert pickle.loads(pickle.dumps(result.review)).patient_count == 1500
