"""The `reproduce` function, its command and its report."""

import json
import re

import numpy as np
import polars as pl
import pytest
from papers.helpers import FAST_REPRODUCE_SETTINGS, VARIANT_NAMES, fail_on_progress

import cervirisk
from cervirisk import InputError, reproduce, write_reproduction
from cervirisk.papers.results import METRICS

MARKUP_COLUMN = "<script>alert(1)</script> $x$"
PATH_TARGET = "../ill"


def build_generic_table(row_count=120):
    rng = np.random.default_rng(0)
    marker = rng.normal(size=row_count)
    columns = {
        MARKUP_COLUMN: marker,
        "dose": np.where(marker > 1.8, np.nan, rng.normal(size=row_count)),
        "site": rng.choice(["north", "south"], row_count),
        PATH_TARGET: (marker + rng.logistic(size=row_count) > 1.2).astype(int),
    }
    return pl.DataFrame(columns).fill_nan(None)


@pytest.fixture(scope="module")
def generic_result():
    return reproduce(
        cohort=build_generic_table(), targets=PATH_TARGET, settings=FAST_REPRODUCE_SETTINGS, jobs=1
    )


def test_generic_cohort_has_every_metric_and_no_claim(generic_result):
    comparisons = generic_result.comparisons
    expected_keys = [(*names, metric) for names in VARIANT_NAMES for metric in METRICS]
    actual_keys = [(comparison.paper, comparison.variant, comparison.metric) for comparison in comparisons]
    assert sorted(actual_keys) == sorted(expected_keys)
    for comparison in comparisons:
        assert comparison.claimed is None
        assert comparison.metric == "precision" or None not in (comparison.as_published, comparison.honest)


def test_ladder_starts_at_the_published_value_and_ends_at_the_honest_value(generic_result):
    for name, paper in generic_result.papers.items():
        auroc = generic_result.get_comparisons(name, paper.headline, PATH_TARGET)["auroc"]
        assert len(paper.ladder) >= 4
        assert paper.ladder[0].figures["auroc"] == auroc.as_published
        assert paper.ladder[-1].figures["auroc"] == auroc.honest


def test_report_is_self_contained_has_no_model_and_escapes_user_text(generic_result, tmp_path):
    html = write_reproduction(generic_result, tmp_path / "out").read_text()
    paths = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.suffix for path in paths} == {".html", ".json", ".svg", ".csv"}
    assert all(path.is_relative_to(tmp_path / "out") for path in paths)
    assert "<script" not in html
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x$" in html
    assert not re.search(r'(src|href)="(?!#|data:)', html)
    assert "These are not the papers' settings" in html
    for path in paths:
        if id_prefix := {".svg": "figure", ".csv": "table"}.get(path.suffix):
            assert f'id="{id_prefix}-{path.stem}"' in html


def test_failing_variant_is_reported_and_the_others_have_metrics(tmp_path):
    table = pl.DataFrame({"rare": np.isin(np.arange(120), (13, 119)), "ill": np.arange(120) < 14})
    result = reproduce(
        "ccpm,pca-ga-mlp", cohort=table, targets="ill", settings=FAST_REPRODUCE_SETTINGS, jobs=1
    )
    assert {failure.variant.rpartition("-")[2] for failure in result.failures} == {"bayes", "lda", "adaboost"}
    assert {(failure.paper, failure.variant, failure.protocol) for failure in result.failures} == {
        (comparison.paper, comparison.variant, protocol)
        for comparison in result.comparisons
        for protocol in ("as_published", "honest")
        if comparison.metric == "accuracy" and getattr(comparison, protocol) is None
    }
    assert "no input varies" in write_reproduction(result, tmp_path).read_text()


def test_only_boosted_runs_on_the_multiclass_target_with_both_strategies(tmp_path):
    settings = FAST_REPRODUCE_SETTINGS | {"n_estimators": 1}
    result = reproduce(cohort=cervirisk.simulate(250), targets="tests_positive", settings=settings, jobs=1)
    assert list(result.papers) == ["boosted"]
    assert {comparison.variant[-3:] for comparison in result.comparisons} == {"ova", "ovo"}
    assert len(result.comparisons) == 24 * len(METRICS)
    assert "no, one or several tests positive" in write_reproduction(result, tmp_path).read_text()


def test_interrupted_run_resumes_to_the_same_result_with_any_process_count(tmp_path):
    options = {"cohort": build_generic_table(), "targets": PATH_TARGET, "settings": FAST_REPRODUCE_SETTINGS}
    progress_calls = []

    def interrupt_after_two_tasks(completed_count, total_count):
        if completed_count == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reproduce("cervdetect", **options, jobs=1, resume=tmp_path, progress=interrupt_after_two_tasks)
    resumed = reproduce(
        "cervdetect",
        **options,
        jobs=2,
        resume=tmp_path,
        progress=lambda *counts: progress_calls.append(counts),
    )
    assert progress_calls == [(completed_count, 7) for completed_count in range(2, 8)]
    assert resumed.to_dict() == reproduce("cervdetect", **options, jobs=1).to_dict()
    assert resumed.to_dict() != reproduce("cervdetect", **options, jobs=1, resume=tmp_path, seed=1).to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"papers": "ccpn"}, 'no paper "ccpn".*"ccpm"'),
        ({"seed": -1}, "seed must be between 0 and 4294967295; got -1"),
        ({"targets": "well"}, "no such column"),
        ({"targets": f"tests_positive,{PATH_TARGET}"}, "two or more of the four tests"),
        ({"papers": "ccpm", "cohort": "example:600", "targets": "tests_positive"}, "Only boosted supports"),
        ({"settings": {"generation": 1}}, 'accepts the setting "generation"'),
        ({"cohort": build_generic_table(18)}, "at least 10 of each"),
        (
            {"cohort": build_generic_table(10_001)},
            "svm cannot fit more than 10,000 rows.*`reproduce cervdetect` and `study --methods ccpm,cervdetect`",
        ),
        (
            {"cohort": build_generic_table().with_columns(rare=pl.Series([1.0, 2.0, 3.0] + [None] * 117))},
            "only rows with no missing value.*--drop",
        ),
    ],
)
def test_invalid_input_is_rejected_before_any_task_starts(options, message):
    defaults = {"cohort": build_generic_table(), "targets": PATH_TARGET, "progress": fail_on_progress}
    with pytest.raises(InputError, match=message):
        reproduce(**defaults | options)


@pytest.mark.usefixtures("uci_path")
def test_command_compares_the_claims_with_the_computed_metrics(run_cli, tmp_path):
    process = run_cli("reproduce", "cervdetect", "--targets", "Biopsy", "--out", tmp_path, "--jobs", 1)
    comparisons = json.loads((tmp_path / "results.json").read_text())["comparisons"]
    by_metric = {comparison["metric"]: comparison for comparison in comparisons}
    experiments = {(comparison["paper"], comparison["target"]) for comparison in comparisons}
    assert experiments == {("cervdetect", "biopsy")}
    assert (by_metric["accuracy"]["claimed"], by_metric["auroc"]["claimed"]) == (0.936, None)
    assert by_metric["accuracy"]["as_published"] == pytest.approx(803 / 858, abs=0.01)
    assert by_metric["sensitivity"]["honest"] < 0.1
    assert "93.6%" in process.stdout
    assert "Reproducing" in process.stderr
    assert "They cannot both hold" in (tmp_path / "report.html").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"figures", "report.html", "results.json", "tables"}
