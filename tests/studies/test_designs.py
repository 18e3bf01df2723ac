"""Studies and validations under each design, from a table to the model and the verdict."""

import json

import numpy as np
import polars as pl
import pytest
from design_simulations import HORIZON, censor_population, draw_population
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

import cervirisk
from cervirisk import InputError, check, read_cohort, validate
from cervirisk.methods.method import Method
from cervirisk.report.verdicts import build_study_verdict, build_validation_verdict

ROW_COUNT = 1500
POPULATION = draw_population(np.random.default_rng(7), ROW_COUNT)
INPUTS = POPULATION.table.select(pl.col("marker").round(2), smear="cytology", immune="hiv")
TABLE = INPUTS.with_columns(disease=POPULATION.outcome)
IS_ABNORMAL = INPUTS["smear"].to_numpy() == 1
TIME_OPTIONS = {
    "target": "status",
    "positive": "disease",
    "competing": "died",
    "time": "years",
    "horizon": HORIZON,
}


@pytest.fixture(autouse=True, scope="module")
def use_small_forests():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("cervirisk.methods.baselines._TREE_COUNT", 5)
        yield


def run_study(cohort, **options):
    return cervirisk.study(cohort, **{"folds": 2, "repeats": 1, "refits": 0, "jobs": 1} | options)


def hide_outcomes(table, is_verified, column="disease"):
    return table.with_columns(pl.when(pl.Series(is_verified)).then(pl.col(column)))


def get_mean_risks(result):
    return [method.metrics["mean_risk"].value for name, method in result.methods.items() if name != "forest"]


@pytest.fixture(scope="module")
def follow_up_table():
    """Self-sampling shortens follow-up to under the horizon, and has no effect on the risk."""
    rng = np.random.default_rng(8)
    is_self_sampled = rng.random(ROW_COUNT) < 0.4
    follow_up = censor_population(POPULATION, rng.uniform(1, np.where(is_self_sampled, 3, 12)))
    status = np.array(["left", "disease", "died"])[follow_up.causes]
    return INPUTS.with_columns(self_sampled=is_self_sampled, years=follow_up.times, status=status)


@pytest.fixture(scope="module")
def horizon_study(follow_up_table):
    return run_study(read_cohort(follow_up_table, **TIME_OPTIONS), refits=1)


def test_a_horizon_model_predicts_the_uncensored_risk(horizon_study):
    truth = POPULATION.outcome.mean()
    assert horizon_study.to_dict()["observed_risk"]["value"] == pytest.approx(truth, abs=0.02)
    assert get_mean_risks(horizon_study) == pytest.approx([truth] * 3, abs=0.025)
    for is_self_sampled in (True, False):
        risk = horizon_study.model.predict(INPUTS.with_columns(self_sampled=is_self_sampled))["risk"]
        assert risk.mean() == pytest.approx(truth, abs=0.035)
    verdict = " ".join(answer for _, answer in build_study_verdict(horizon_study))
    assert "within 5 years" in verdict and "extrapolated" in verdict


def test_validation_takes_the_horizon_from_the_card(horizon_study, follow_up_table):
    model = horizon_study.model
    assert (model.card.horizon, model.card.time_column, model.card.competing) == (5, "years", ["died"])
    result = validate(read_cohort(follow_up_table, like=model.card), model, recalibrate=True)
    assert result.review.observed_risk == horizon_study.review.observed_risk
    assert result.recalibrated.card.horizon == 5
    assert "Another horizon" not in dict(build_validation_verdict(result))
    earlier = validate(read_cohort(follow_up_table, like=model.card, horizon=2), model, recalibrate=True)
    assert "tested within 2 years" in dict(build_validation_verdict(earlier))["Another horizon"]
    recalibrated_risk = earlier.recalibrated.predict(follow_up_table)["risk"].mean()
    assert recalibrated_risk == pytest.approx(earlier.review.observed_risk.value, abs=0.01)


def test_a_horizon_model_continues_a_grade_by_one_step(follow_up_table):
    table = follow_up_table.with_columns(grade=pl.col("smear") + 2).drop("smear")
    model = run_study(read_cohort(table, **TIME_OPTIONS)).model
    patients = table[[0] * 5].with_columns(grade=pl.Series([1, 2, 3, 4, 5]))
    risk = model.predict(patients)["risk"].to_numpy()
    steps = np.diff(np.log(risk / (1 - risk)))
    assert steps[0] > 0.3 and steps == pytest.approx([steps[0]] * 3 + [0], abs=1e-3)


def test_an_undeclared_competing_event_is_reported(follow_up_table):
    review = check(read_cohort(follow_up_table, **TIME_OPTIONS | {"competing": None}))
    assert "censored-labels" in [finding.code for finding in review.findings]


def test_partial_verification_is_corrected_within_each_fold():
    is_verified = IS_ABNORMAL | (np.random.default_rng(9).random(ROW_COUNT) < 0.3)
    sample_sizes = []

    def fit_event_rate(training):
        sample_sizes.append((training.table.height, training.weighting.design.unverified_count))
        return DummyClassifier().fit(training.table, training.observations.outcome)

    spy = Method("spy", "Spy", fit_event_rate, supports_weights=True)
    result = run_study(
        read_cohort(hide_outcomes(TABLE, is_verified), target="disease"), methods=[spy], refits=1
    )
    rates = [POPULATION.outcome[is_verified & mask].mean() for mask in (IS_ABNORMAL, ~IS_ABNORMAL)]
    expected = np.average(rates, weights=[IS_ABNORMAL.sum(), (~IS_ABNORMAL).sum()])
    assert result.review.observed_risk.value == pytest.approx(expected)
    assert get_mean_risks(result)[:3] == pytest.approx([expected] * 3, abs=0.01)
    assert np.sum(sample_sizes, axis=0).tolist() == [is_verified.sum(), (~is_verified).sum()]
    assert 'depended on "smear"' in dict(build_study_verdict(result))["The design"]


def test_unverified_rows_are_held_out_with_their_site():
    sites = POPULATION.table["clinic"].to_numpy()
    is_verified = np.random.default_rng(9).random(ROW_COUNT) < np.where(sites == "west", 0.3, 0.8)
    site_counts = []

    def fit_event_rate(training):
        site_counts.append(training.weighting.design.table["clinic"].n_unique())
        return DummyClassifier().fit(training.table, training.observations.outcome)

    cohort = read_cohort(hide_outcomes(TABLE.with_columns(clinic=sites), is_verified), target="disease")
    run_study(
        cohort, split_by="clinic", methods=[Method("spy", "Spy", fit_event_rate, supports_weights=True)]
    )
    assert site_counts == [2, 2, 2]


def test_a_level_that_only_unverified_women_have_is_named():
    table = TABLE.with_columns(
        smear=np.where(IS_ABNORMAL, np.where(INPUTS["immune"], "HSIL", "LSIL"), "NILM")
    )
    cohort = check(read_cohort(hide_outcomes(table, IS_ABNORMAL), target="disease")).cohort
    assert cohort.unverified_groups == ('"smear" is nilm',)
    assert cohort.observations.observed_risk == pytest.approx(POPULATION.outcome[IS_ABNORMAL].mean())


def test_a_colposcopy_done_only_with_the_biopsy_does_not_prevent_the_correction():
    table = cervirisk.simulate(2000)
    is_verified = (table["cytology"] == 1).fill_null(False).to_numpy() | (np.arange(2000) % 4 == 0)
    cohort = check(
        read_cohort(hide_outcomes(table, is_verified, ["biopsy", "hinselmann", "schiller"]))
    ).cohort
    assert (cohort.verification_covariates, cohort.unverified_groups) == (("cytology",), ())


def test_outcomes_missing_at_random_change_no_figure():
    is_verified = np.arange(ROW_COUNT) % 5 > 0
    review = check(read_cohort(hide_outcomes(TABLE, is_verified), target="disease"))
    assert review.observations.weights is None
    assert (
        review.observed_risk == check(read_cohort(TABLE.filter(is_verified), target="disease")).observed_risk
    )


def test_counts_give_what_the_expanded_rows_give():
    counts = TABLE.group_by("smear", "immune", "disease", maintain_order=True).len("n")
    expanded = counts.drop("n")[np.repeat(np.arange(counts.height), counts["n"])]
    actual = run_study(read_cohort(counts, target="disease", count="n")).to_dict()
    expected = run_study(read_cohort(expanded, target="disease")).to_dict()
    for key in ("rows", "positives", "observed_risk", "methods"):
        assert actual[key] == expected[key], key


def test_a_survey_keeps_each_unit_in_one_fold_and_refuses_unweighted_methods():
    indices = np.arange(ROW_COUNT)
    weights = np.where(POPULATION.outcome, 1000, 3000)
    table = TABLE.with_columns(w=weights, region=indices % 6, unit=indices // 6 % 2)
    cohort = read_cohort(table, target="disease", weight="w", stratum="region", psu="unit")
    result = run_study(cohort, methods=[Method.of("prior", DummyClassifier())], refits=1)
    assert len(set(zip(indices % 12, result.fold, strict=True))) == 12
    expected = np.average(POPULATION.outcome, weights=weights)
    assert get_mean_risks(result) == pytest.approx([expected] * 4, abs=0.01)
    assert result.model.card.event_rate == pytest.approx(expected)
    for name, method in (("knn", Method.of("knn", KNeighborsClassifier())), ("ccpm", "ccpm")):
        with pytest.raises(InputError, match=f"{name}.* cannot honour --weight"):
            run_study(cohort, methods=[method])
    with pytest.raises(InputError, match="reproduce cannot honour --weight"):
        cervirisk.reproduce(["ccpm"], cohort=cohort, targets="disease", jobs=1)


def test_the_command_line_reads_a_prevalence(run_cli, tmp_path):
    TABLE.write_csv(path := tmp_path / "cases.csv")
    process = run_cli("check", path, "--target", "disease", "--prevalence", "2%", "--json")
    assert json.loads(process.stdout)["observed_risk"]["value"] == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("first_value", "options", "message"),
    [
        (-1, {"weight": "x"}, r'row \d+, "x": expected a weight of 0 or more, found -1'),
        (None, {"weight": "x"}, "found an empty cell"),
        (None, {"psu": "x"}, "expected a label"),
        (2, {"psu": "x"}, "at least two sampling units"),
        (1.5, {"count": "x"}, "whole number"),
        (1e12, {"count": "x"}, "between 1 and 5,000,000"),
        (-1, {"time": "x", "horizon": 1}, "follow-up time of 0 or more"),
        (1, {"time": "x"}, "--time needs --horizon"),
        (1, {"horizon": 1}, "--horizon needs --time"),
        (1, {"time": "x", "horizon": 3}, "beyond the longest follow-up"),
        (1, {"time": "x", "horizon": 1, "competing": "died"}, 'has no label "died"'),
        (1, {"time": "x", "horizon": 1, "prevalence": 0.1}, "cannot be combined"),
        (1, {"time": "x", "weight": "x"}, "only one of"),
        (1, {"prevalence": 5}, "between 0 and 1"),
    ],
)
def test_an_invalid_design_is_refused(first_value, options, message):
    table = TABLE.head(50).with_columns(x=pl.Series([first_value] + [2] * 49, dtype=pl.Float64))
    with pytest.raises(InputError, match=message):
        read_cohort(table, target="disease", **options)


def test_nhanes_has_its_published_prevalence_and_standard_error(samples_directory):
    path = samples_directory / "programme/nhanes_hpv.csv"
    review = check(read_cohort(path, target="hpv", weight="exam_weight", stratum="stratum", psu="psu"))
    observations = review.observations
    variance = observations.compute_variance(
        (observations.events - observations.observed_risk) / observations.total_weight
    )
    assert (observations.observed_risk, variance**0.5) == pytest.approx((0.2263, 0.0061), abs=5e-5)


def test_mgus2_has_its_published_cumulative_incidence(samples_directory):
    path = samples_directory / "programme/gammopathy_mgus2.csv"
    cohort = read_cohort(path, **TIME_OPTIONS | {"positive": "progressed", "horizon": 10})
    assert check(cohort).observed_risk.value == pytest.approx(0.064, abs=5e-4)


def test_rotterdams_model_is_level_with_the_best_cox_model_on_gbsg(samples_directory):
    directory = samples_directory / "programme"
    model = run_study(
        read_cohort(directory / "breast_rotterdam.csv", target="event", time="years", horizon=5)
    ).model
    result = validate(read_cohort(directory / "breast_gbsg.csv", like=model.card), model)
    metrics = result.methods["model"].metrics
    assert (model.card.event_rate, result.review.observed_risk.value) == pytest.approx(
        (0.432, 0.508), abs=5e-4
    )
    assert metrics["auroc"].value >= 0.734 and metrics["brier"].value <= 0.213
