"""The data and intermediate values of the published protocols on the public cohort."""

import shutil

import numpy as np
import polars as pl
import pytest
from papers.helpers import run_published_protocol

import cervirisk
from cervirisk.methods.papers import PAPERS
from cervirisk.papers.boosted.claims import OVERSAMPLED_POSITIVE_COUNTS
from cervirisk.papers.ccpm.claims import CHI_SQUARE_SCORES
from cervirisk.papers.reproduce.experiment import ExperimentInputs
from cervirisk.papers.reproduce.plan import DetailsKey, ExperimentPlan
from cervirisk.papers.reproduce.targets import read_targets


@pytest.fixture(scope="module")
def uci_matrix(uci_path):
    return pl.read_csv(uci_path, null_values="?", infer_schema_length=None).to_numpy().astype(float)


def test_ccpm_reproduces_table_4_and_86_outliers(uci_inputs):
    choices = run_published_protocol("ccpm", "iforest-smote-bayes", uci_inputs).choices_before_split
    assert choices["selected"][:3] == ["schiller", "hinselmann", "cytology"]
    scores = [choices["scores"][name] for name in choices["selected"]]
    # Table 4 rounds twice: to six decimals (29.350855 for the fifth score), then to seven digits.
    assert [float(f"{round(score, 6) + 1e-9:.7g}") for score in scores] == list(CHI_SQUARE_SCORES.values())
    assert choices["outliers"] == 86


def test_ccpm_table_5_balances_all_rows(uci_inputs):
    task = ExperimentPlan([PAPERS["ccpm"]], uci_inputs).build_tasks()[DetailsKey("ccpm")]
    assert task(uci_inputs).details["balanced"]["SMOTE"] == [803, 803]


def test_pca_ga_mlp_has_668_complete_rows_and_160_experiments(uci_inputs):
    paper = PAPERS["pca-ga-mlp"]
    choices = run_published_protocol(paper.name, "all-bayes", uci_inputs).choices_before_split
    assert (choices["rows"], choices["columns"], choices["balanced"]) == (668, 30, [623, 623])
    experiments = [
        (variant_name, target)
        for (_, target), families in ExperimentPlan([paper], uci_inputs).families.items()
        for family in families
        for variant_name in family
    ]
    assert sum(not variant_name.startswith("pca20") for variant_name, _ in experiments) == 160
    assert all(paper.get_claim(variant_name, target, "accuracy") for variant_name, target in experiments)
    search = paper.variants["pca2-ga-mlp"].pipeline_factory()[-1]
    assert (search.population, search.generations) == (50, 200)


def test_published_accuracy_of_a_search_equals_its_fitness(uci_inputs):
    result = run_published_protocol("pca-ga-mlp", "pca2-ga-mlp", uci_inputs, population=3, generations=0)
    accuracy = result.metrics["pca2-ga-mlp"]["accuracy"].value
    assert accuracy == pytest.approx(result.choices_before_split["fitness"])


@pytest.mark.parametrize(("target", "positive_count"), OVERSAMPLED_POSITIVE_COUNTS.items())
def test_boosted_oversamples_to_the_published_counts(target, positive_count, uci_inputs):
    choices = run_published_protocol("boosted", "cart-plain-all", uci_inputs, target).choices_before_split
    assert (choices["columns"], choices["balanced"][1]) == (28, positive_count)


def test_raw_inputs_keep_the_cells_that_a_study_clears(uci_inputs, uci_matrix):
    data, expected_inputs = uci_inputs.targets["biopsy"], uci_matrix[:, :32]
    np.testing.assert_array_equal(data.raw_inputs.to_numpy(), expected_inputs)
    assert np.isnan(data.cohort.table.to_numpy()).sum() == np.isnan(expected_inputs).sum() + 5


def test_raw_inputs_are_independent_of_the_source_type(uci_inputs, uci_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(uci_path, "example_uci.csv")
    for source in ("example_uci.csv", cervirisk.read_cohort(uci_path)):
        data = read_targets(source, ["biopsy"])["biopsy"]
        assert data.raw_inputs.equals(uci_inputs.targets["biopsy"].raw_inputs)


@pytest.mark.parametrize(
    ("targets", "drop", "positive", "expected"),
    [
        ([], [], None, True),
        (["biopsy", "schiller"], [], "1", True),
        (["biopsy"], [], "0", False),
        (["biopsy"], ["age"], None, False),
        (["biopsy"], ["schiller"], None, False),
        (["biopsy", "dx_cancer"], [], None, False),
    ],
)
def test_claims_apply_only_to_the_published_experiment(targets, drop, positive, expected, uci_path):
    inputs = ExperimentInputs(read_targets(uci_path, targets, drop=drop, positive=positive), 0, {})
    assert ExperimentPlan([PAPERS["cervdetect"]], inputs).is_public == expected


def test_multiclass_target_counts_the_positive_tests(uci_inputs, uci_matrix):
    assert set(uci_inputs.targets) == {"hinselmann", "schiller", "cytology", "biopsy", "tests_positive"}
    positive_counts = uci_matrix[:, 32:].sum(axis=1)
    np.testing.assert_array_equal(uci_inputs.targets["tests_positive"].labels, np.minimum(positive_counts, 2))
