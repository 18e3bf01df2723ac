import numpy as np
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler

from cervirisk import InputError, check, read_cohort, simulate, study

ROW_COUNT = 600
rng = np.random.default_rng(0)
INTEGERS = rng.integers(20, 80, ROW_COUNT)
MEASUREMENTS = rng.normal(50, 10, ROW_COUNT).round(1)
GRADES = rng.integers(0, 3, ROW_COUNT)
OUTCOME = (rng.random(ROW_COUNT) < 1 / (1 + np.exp(2.5 - INTEGERS / 40))).astype(int)
FOLLOW_UP_DAYS = np.where(OUTCOME, rng.integers(1, 900, ROW_COUNT), rng.integers(300, 4000, ROW_COUNT))


def check_table(keep=(), **columns):
    table = pl.DataFrame(
        {"a": INTEGERS, "b": MEASUREMENTS, "c": GRADES, "relapse": OUTCOME} | columns, nan_to_null=True
    )
    return check(read_cohort(table, target="relapse", keep=keep))


def index_findings(review):
    return {finding.code: finding for finding in review.findings}


def test_valid_table_has_no_findings():
    assert check_table(d=MEASUREMENTS[::-1]).findings == ()


@pytest.mark.parametrize(
    ("name", "values", "code"),
    [
        ("copy", OUTCOME, "leak"),
        ("complement", 1 - OUTCOME, "leak"),
        ("copy_with_a_mismatch", np.r_[1 - OUTCOME[:1], OUTCOME[1:]], "leak"),
        ("copy_with_missing_values", np.where(GRADES == 0, np.nan, OUTCOME), "leak"),
        ("status", np.where(OUTCOME, np.where(GRADES, "relapsed", "died"), "well"), "leak"),
        ("total", OUTCOME + GRADES, "leak"),
        ("score", OUTCOME + rng.random(ROW_COUNT) / 2, "leak"),
        ("dose_after_relapse", np.where(OUTCOME, MEASUREMENTS, np.nan), "leak"),
        ("year_of_death", np.where(OUTCOME * (GRADES > 0), INTEGERS + 1950, np.nan), "leak"),
        ("relapse30d", OUTCOME * (GRADES > 0), "leak"),
        ("OpDate", 20190301 + INTEGERS % 28, "date-column"),
        ("patientid", rng.integers(1000, 1900, ROW_COUNT), "identifier"),
        ("SurvivalMonths", INTEGERS[::-1], "possible-time"),
        ("time", FOLLOW_UP_DAYS, "follow-up-time"),
        ("edrelapse", FOLLOW_UP_DAYS, "follow-up-time"),
        ("Patient ID", rng.integers(1000, 1900, ROW_COUNT), "identifier"),
        ("phone", 600_000_000 + rng.choice(10**8, ROW_COUNT, replace=False), "identifier"),
        ("surname", [f"x{i}" for i in range(ROW_COUNT)], "identifier"),
        ("n", np.arange(ROW_COUNT) * 3, "row-counter"),
        ("shuffled_counter", rng.permutation(ROW_COUNT), "row-counter"),
        ("seen", [f"{i % 28 + 1}/03/2026" for i in range(ROW_COUNT)], "date-column"),
        ("Unnamed: 7", GRADES, "unnamed-column"),
        ("nothing", np.full(ROW_COUNT, np.nan), "empty-column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_non_input_is_excluded_unless_kept(name, values, code):
    review = check_table(**{name: values})
    assert review.cohort.inputs == ["a", "b", "c"]
    assert index_findings(review)[code].columns == (name,) and index_findings(review)[code].left_out
    kept = check_table(keep=[name], **{name: values})
    assert name in kept.cohort.inputs and not any(finding.left_out for finding in kept.findings)


@pytest.mark.parametrize(
    "name", ["prothrombin time", "days since onset", "age_years", "thyroid", "years_to_menopause"]
)
def test_name_alone_does_not_exclude_a_measurement(name):
    assert name in check_table(**{name: MEASUREMENTS[::-1]}).cohort.inputs


def test_large_distinct_counts_are_not_identifiers():
    assert (
        "platelets"
        in check_table(platelets=150_000 + rng.choice(300_000, ROW_COUNT, replace=False)).cohort.inputs
    )


def test_repeated_outlier_is_reported_and_missing_codes_are_cleared():
    is_replaced = np.arange(ROW_COUNT) < 6
    assert index_findings(check_table(b=np.where(is_replaced, 0, MEASUREMENTS + 20)))["odd-value"].rows == (
        1,
        2,
        3,
        4,
        5,
        6,
    )
    coded = check_table(
        b=np.where(is_replaced, 999.9, MEASUREMENTS),
        c=np.where(is_replaced, 9, GRADES > 0),
        town=np.where(is_replaced, "999", "x"),
    )
    assert coded.cohort.table.null_count().row(0) == (0, 6, 6, 6)


@pytest.mark.parametrize(
    "identifiers", [np.arange(ROW_COUNT) // 6 * 7 % 101, [f"maria {i // 6}" for i in range(ROW_COUNT)]]
)
def test_identifier_distribution_groups_patients_regardless_of_name(identifiers):
    review = check_table(
        who=identifiers, relapse=np.repeat(OUTCOME[:100], 6), village=["x"] * 6 + ["y", "z"] * 297
    )
    assert (review.group_column, review.size_description) == ("who", "600 rows from 100 patients")
    assert set(review.cohort.table.select(pl.col(pl.String)).unpivot()["value"]) == {None, "y", "z"}


def test_duplicates_do_not_count_towards_the_minimum_events():
    row_indices = np.r_[np.flatnonzero(OUTCOME == 0), np.repeat(np.flatnonzero(OUTCOME)[:2], 6)]
    assert "too-few-events" in index_findings(
        check_table(
            a=INTEGERS[row_indices],
            b=MEASUREMENTS[row_indices],
            c=GRADES[row_indices],
            relapse=OUTCOME[row_indices],
        )
    )


def test_strong_predictor_is_reported_and_retained():
    review = check_table(marker=(MEASUREMENTS[::-1] + 25 * OUTCOME).round())
    assert "marker" in review.cohort.inputs and index_findings(review)["strong-predictor"].columns == (
        "marker",
    )


def test_components_of_a_composite_outcome_are_excluded():
    assert check_table(local=OUTCOME * (GRADES < 2), distant=OUTCOME * (GRADES > 0)).cohort.inputs == [
        "a",
        "b",
        "c",
    ]


def test_summary_of_the_tests_is_excluded():
    table = simulate(800).with_columns(
        any_test=pl.max_horizontal("hinselmann", "schiller", "cytology", "biopsy")
    )
    assert index_findings(check(read_cohort(table)))["leak"].columns == ("any_test",)


@pytest.mark.parametrize("sampler", [RandomOverSampler, SMOTE])
def test_oversampling_is_detected(sampler):
    X, y = sampler(random_state=0).fit_resample(np.column_stack([INTEGERS, MEASUREMENTS, GRADES]), OUTCOME)
    assert "oversampled" in index_findings(check_table(a=X[:, 0], b=X[:, 1], c=X[:, 2], relapse=y))


@pytest.mark.parametrize(
    ("name", "values", "average"),
    [("a", INTEGERS, np.mean), ("b", MEASUREMENTS, np.mean), ("b", MEASUREMENTS, np.median)],
)
def test_imputation_is_detected(name, values, average):
    filled = np.r_[np.full(60, average(values[60:])), values[60:]]
    assert set(range(1, 61)) <= set(index_findings(check_table(**{name: filled}))["imputed"].rows)


def test_missing_codes_are_cleared_and_plausible_values_retained():
    is_coded = np.arange(ROW_COUNT) < 3
    review = check_table(
        a=np.where(is_coded, 999, INTEGERS),
        b=np.where(is_coded, -1, MEASUREMENTS),
        c=GRADES,
        enzyme=np.where(is_coded, 999, INTEGERS[::-1] * 30),
    )
    assert review.cohort.table.null_count().row(0) == (3, 3, 0, 0)
    assert index_findings(review)["gap-code"].rows == (1, 2, 3)
    assert check_table(c=GRADES - 1).cohort.missing_cell_count == 0


def test_informative_missingness_and_constant_columns_are_reported():
    findings = index_findings(
        check_table(b=np.where((OUTCOME == 0) & (GRADES == 0), np.nan, MEASUREMENTS), same=np.ones(ROW_COUNT))
    )
    assert (findings["informative-gaps"].columns, findings["constant-column"].columns) == (("b",), ("same",))


def test_visits_of_one_patient_share_a_patient_id():
    review = check_table(patient_no=np.arange(ROW_COUNT) // 3)
    assert (
        review.group_column == "patient_no"
        and np.ptp(review.observations.patient_ids.reshape(-1, 3), axis=1).max() == 0
    )


def test_small_sample_is_a_warning_and_too_few_events_is_an_error():
    assert index_findings(check(read_cohort("example:400")))["small-sample"].severity == "warning"
    with pytest.raises(InputError, match="9 events and 586 non-events; a model needs at least 10"):
        study(check_table(relapse=np.arange(ROW_COUNT) % 70 == 0).cohort)


@pytest.mark.parametrize(
    ("name", "target", "positive", "event_count", "row_count", "left_out"),
    [
        ("cervical_sobar72", "ca_cervix", None, 21, 72, []),
        ("breast_wisconsin", "Class", "4", 241, 699, ["Id"]),
        ("liver_ilpd", "Selector", "1", 416, 583, []),
        ("thyroid_recurrence", "Recurred", None, 108, 383, []),
        ("prostate_recurrence", "Recurrence", None, 54, 316, ["rownames", "Censor", "TimeToRecurrence"]),
        ("kidney_wilms_nwtco", "rel", None, 571, 4028, ["rownames", "seqno", "edrel"]),
    ],
)
def test_real_cohorts_have_the_expected_counts_and_exclusions(
    samples_directory, name, target, positive, event_count, row_count, left_out
):
    review = check(
        read_cohort(samples_directory / "cohorts" / f"{name}.csv", target=target, positive=positive)
    )
    assert (
        review.cohort.observations.event_count,
        len(review.observations.patient_ids),
        review.cohort.excluded_table.columns,
    ) == (
        event_count,
        row_count,
        left_out,
    )
    assert not {"oversampled", "imputed", "gap-code"} & set(index_findings(review))


def test_public_cohort_has_the_expected_findings(uci):
    findings = index_findings(check(uci))
    assert set(findings) == {
        "repeated-rows",
        "contradiction",
        "informative-gaps",
        "small-sample",
        "constant-column",
    }
    assert (findings["repeated-rows"].row_count, findings["informative-gaps"].row_count) == (23, 108)
