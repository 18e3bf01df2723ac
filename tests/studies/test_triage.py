import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

from cervirisk import InputError, read_cohort, triage, validate, write_triage
from cervirisk.studies.rules import apply_rule

GRADES = ["NILM", "ASC-US", "LSIL", "HSIL"]
RULES = {"typed": "genotype IN ('HPV16', 'HPV18') OR smear <> 'NILM'", "stain": "\"Dual stain\" = 'positive'"}


def simulate_women(seed, row_count=3000):
    rng = np.random.default_rng(seed)
    is_case = rng.random(row_count) < 0.12
    grade = np.minimum(rng.poisson(0.35 + is_case), 3)
    genotype = np.where(
        rng.random(row_count) < 0.25 + 0.35 * is_case, rng.choice(["HPV16", "HPV18"], row_count), "Other"
    )
    return pl.DataFrame(
        {
            "years old": rng.integers(25, 65, row_count),
            "genotype": genotype,
            "smear": np.array(GRADES)[grade],
            "Dual stain": np.where(rng.random(row_count) < 0.3 + 0.5 * is_case, "positive", "negative"),
            "cin3": is_case.astype(int),
        }
    )


WOMEN = simulate_women(0)
GENOTYPE, SMEAR, STAIN, AGE = (pl.col(name) for name in ("genotype", "smear", "Dual stain", "years old"))
IS_TYPED = (GENOTYPE != "Other") | (SMEAR != "NILM")
CONDITIONS = {
    "genotype = 'hpv 16'": GENOTYPE == "HPV16",
    "Genotype in (16, 18)": GENOTYPE != "Other",
    "genotype NOT IN ('Other')": GENOTYPE != "Other",
    "genotype like 'HPV%'": GENOTYPE != "Other",
    "smear >= 'LSIL'": SMEAR.is_in(["LSIL", "HSIL"]),
    "smear \u2265 \u2018ASCUS\u2019": SMEAR != "NILM",
    "smear >= 'ASC-H'": SMEAR == "HSIL",
    "smear between 'ASC-US' and 'LSIL'": SMEAR.is_in(["ASC-US", "LSIL"]),
    "dual_stain": STAIN == "positive",
    "not dual_stain": STAIN == "negative",
    "dual_stain != 1": STAIN == "negative",
    "dual_stain = true": STAIN == "positive",
    "years_old >= 30": AGE >= 30,
    "50 > years_old": AGE < 50,
    "years_old > 20 + 15": AGE > 35,
    "abs(years_old - 40) < 5": (AGE - 40).abs() < 5,
    "(years_old > 40) = (dual_stain = 1)": (AGE > 40) == (STAIN == "positive"),
    "smear is not null": SMEAR.is_not_null(),
}


@pytest.fixture(scope="module")
def cohort():
    return read_cohort(WOMEN, target="cin3")


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_selects_the_rows_that_the_file_shows(cohort, condition):
    expected = WOMEN.select(CONDITIONS[condition]).to_series()
    assert apply_rule(cohort, "rule", condition).is_referred.tolist() == expected.to_list()


@settings(max_examples=25)
@given(st.lists(st.sampled_from(list(CONDITIONS)), min_size=3, max_size=3))
def test_conditions_compose(cohort, conditions):
    first, second, third = (CONDITIONS[condition] for condition in conditions)
    decisions = apply_rule(cohort, "rule", "{} AND NOT ({} or {})".format(*conditions))
    assert decisions.is_referred.tolist() == WOMEN.select(first & ~(second | third)).to_series().to_list()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a=genotpe = 'HPV16'", '"genotpe".*Did you mean "genotype"'),
        ("a=genotype IN ('HPV16', 'HVP18')", 'no value "HVP18".*Did you mean "HPV18"'),
        ("a=genotype = HPV16", "write 'HPV16' in single quotes"),
        ("a=smear > 'LSL'", 'no value "LSL"'),
        ("a=dual_stain = 'postive'", 'no value "postive"'),
        ("a=dual_stain = 2", 'no value "2"'),
        ("a=years_old > 'old'", 'no value "old"'),
        ("a=genotype > 'HPV16'", "has no order"),
        ("a=genotype = 'HPV16", "not closed"),
        ("a=genotype = 'HPV16' OR 'HPV18'", '"HPV18" must follow a column'),
        ("a=years_old > 30 years_old", "not true or false"),
        ("a=years_old > 30 AND", "not a valid condition"),
        ("a=dual_stain or years_old", "not yes or no"),
        ("a=30 <= years_old < 50", "a chain is not a range"),
        ("a=dual_stain and (years_old >= 30 | years_old < 50)", "with AND or OR"),
        ("a=years_old = 30-49", "BETWEEN"),
        ("a=smear <> NULL", "IS NOT NULL"),
        ("a=years_old > avg(years_old)", 'no function "avg"'),
        ("a=read_csv('women.csv')", 'no function "read_csv"'),
        ("a=years_old IN (SELECT age FROM read_csv('women.csv'))", '"SELECT", but there is no such column'),
        ("a=2 <= smear", "not a number"),
        ("a=cin3 = 1", "is the outcome"),
        ("years_old >= 30", "NAME=CONDITION"),
        ("a=", "1 to 2,000 characters"),
        (["a=dual_stain", "a=dual_stain"], "Two rules"),
    ],
)
def test_a_mistyped_rule_is_named(cohort, rule, message):
    with pytest.raises(InputError, match=message):
        triage(cohort, rule)


def test_a_list_of_types_matches_each_of_its_types_and_a_blank_is_not_referred():
    types = pl.Series("genotype", ["16", "16, 31", "18, 52", "31", "negative", None] * 20)
    cohort = read_cohort(pl.DataFrame([types]).with_columns(cin3=np.arange(120) % 5 == 0), target="cin3")
    decisions = apply_rule(cohort, "rule", "genotype IN ('HPV16', 18)")
    assert decisions.is_referred[:6].tolist() == [True, True, True, False, False, False]
    assert decisions.is_undecided.sum() == 20
    assert apply_rule(cohort, "rule", "genotype <> 'negative'").is_referred[:5].tolist() == [True] * 4 + [
        False
    ]


def test_figures_and_paired_comparisons_equal_the_textbook_formulae(cohort):
    result = triage(cohort, RULES)
    cases = WOMEN.filter(cin3=1)
    typed, stained = cases.select(IS_TYPED, STAIN == "positive").to_numpy().T
    stain = result.strategies["stain"]
    sensitivity = stain.metrics["sensitivity"]
    expected = (stained.mean(), *proportion_confint(stained.sum(), len(cases), method="wilson"))
    assert (sensitivity.value, sensitivity.low, sensitivity.high) == pytest.approx(expected)
    assert stain.metrics["risk_if_negative"].value == pytest.approx(
        WOMEN.filter(STAIN == "negative")["cin3"].mean()
    )
    assert stain.metrics["referrals_per_case"].value == pytest.approx(
        1 / WOMEN.filter(STAIN == "positive")["cin3"].mean()
    )
    difference, ratio = stain.difference["sensitivity"], stain.ratio["sensitivity"]
    assert difference.high - difference.value == pytest.approx(
        1.959964 * np.std(1.0 * stained - typed) / len(cases) ** 0.5
    )
    # Cheng and Macaluso (1997): the variance of a log relative sensitivity.
    variance = (typed != stained).sum() / typed.sum() / stained.sum()
    assert np.log(ratio.high / ratio.value) == pytest.approx(1.959964 * variance**0.5)
    assert result.strategies["typed"].difference == {}


def test_verification_bias_is_corrected():
    women = simulate_women(1, 20_000)
    is_verified = (STAIN == "positive") | pl.Series(np.random.default_rng(2).random(women.height) < 0.2)
    result = triage(
        read_cohort(women.with_columns(cin3=pl.when(is_verified).then("cin3")), target="cin3"), RULES
    )
    metrics = result.strategies["stain"].metrics
    assert metrics["sensitivity"].low < 0.8 < metrics["sensitivity"].high < 0.86
    assert metrics["specificity"].value == pytest.approx(0.7, abs=0.01)


def test_counts_and_follow_up_are_honoured():
    counted = read_cohort(WOMEN.drop("years old").group_by(pl.all()).len("n"), target="cin3", count="n")
    plain = read_cohort(WOMEN.drop("years old"), target="cin3")
    counted_figures, plain_figures = (
        triage(cohort, RULES).to_frame()[:, 2:].to_numpy() for cohort in (counted, plain)
    )
    assert counted_figures == pytest.approx(plain_figures)

    rng = np.random.default_rng(0)
    marker = rng.normal(size=6000)
    onset, exit_time = rng.exponential(10 / expit(2 * marker)), rng.uniform(1, 12, 6000)
    table = pl.DataFrame({"marker": marker, "years": np.minimum(onset, exit_time), "cin3": onset < exit_time})
    result = triage(read_cohort(table, target="cin3", time="years", horizon=5), {"high": "marker > 0"})
    negatives = table.filter(marker <= 0)
    expected = 1 - KaplanMeierFitter().fit(
        negatives["years"].to_numpy(), negatives["cin3"].to_numpy()
    ).predict(5)
    assert result.strategies["high"].metrics["risk_if_negative"].value == pytest.approx(expected, abs=0.005)


def test_a_small_group_is_only_in_the_private_file(cohort, tmp_path):
    rules = {"all": "true", "few": "years_old = 30 and smear = 'HSIL' and genotype = 'Other'"}
    write_triage(triage(cohort, rules), tmp_path)
    strategies = json.loads((tmp_path / "results.json").read_text())["strategies"]
    assert strategies["all"]["sensitivity"]["value"] == 1 and strategies["few"]["suppressed"]
    few = strategies["few"]
    assert {figures["sensitivity"]["value"] for figures in (few, few["difference"], few["ratio"])} == {None}
    assert (
        pl.read_csv(tmp_path / "unsuppressed.csv").filter(strategy="few", metric="referred")["value"].item()
        > 0
    )
    assert (tmp_path / "unsuppressed.csv").stat().st_mode & 0o077 == 0
    write_triage(triage(cohort, RULES), tmp_path)
    assert not (tmp_path / "unsuppressed.csv").exists()


def test_a_rule_that_misses_few_cases_is_shown_unless_subtraction_reveals_cases():
    table = pl.DataFrame(
        {
            "band": np.repeat([0, 1, 2], [200, 6, 100]),
            "cin3": np.repeat([1, 0, 1, 1, 0], [2, 198, 6, 42, 58]),
        }
    )
    rules = {"wide": "band >= 1", "narrow": "band >= 2", "opposite": "band < 2"}
    strategies = triage(read_cohort(table, target="cin3"), rules).strategies
    assert strategies["wide"].metrics["sensitivity"].value == pytest.approx(0.96)
    assert [strategy.is_suppressed for strategy in strategies.values()] == [False, True, True]


def test_validation_of_a_column_clusters_the_visits_of_a_patient():
    women = simulate_women(1, 300).select("cin3", tool=AGE / 100).with_row_index("woman")
    intervals = [
        validate(read_cohort(table, target="cin3"), risks="tool", group="woman")
        .methods["tool"]
        .metrics["brier"]
        for table in (women, pl.concat([women] * 4))
    ]
    assert intervals[1].high == pytest.approx(intervals[0].high)


def test_the_command_gives_the_known_results(run_cli, samples_directory, tmp_path):
    rules = [
        "--rule",
        "typed=genotype IN ('HPV16', 'HPV18') OR cytology <> 'NILM'",
        "--rule",
        "<b>x=dual_stain",
    ]
    run_cli("triage", samples_directory / "faults/triage.csv", "--target", "cin3", *rules, "--out", tmp_path)
    strategies = json.loads((tmp_path / "results.json").read_text())["strategies"]
    for name, expected in (("typed", [0.8991, 0.5308, 9.77]), ("<b>x", [0.8546, 0.6534, 7.82])):
        values = [
            strategies[name][metric]["value"]
            for metric in ("sensitivity", "specificity", "referrals_per_case")
        ]
        assert values == pytest.approx(expected, rel=1e-3)
    assert "&lt;b&gt;x</dt>" in (tmp_path / "report.html").read_text()
