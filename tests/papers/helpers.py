"""Small cohorts, fast settings and shortcuts that the tests of the papers share."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import cervirisk
from cervirisk.methods.method import Training
from cervirisk.methods.papers import PAPERS
from cervirisk.papers.reproduce.experiment import Experiment

FAST_STUDY_SETTINGS = {"n_estimators": 4, "population": 2, "generations": 1}
FAST_REPRODUCE_SETTINGS = {"n_estimators": 2, "population": 2, "generations": 0}
VARIANT_NAMES = [(paper.name, variant_name) for paper in PAPERS.values() for variant_name in paper.variants]
parametrize_papers = pytest.mark.parametrize("paper_name", PAPERS)


def build_method(paper_name, variant_name=None, **settings):
    return PAPERS[paper_name].method(variant_name, **FAST_STUDY_SETTINGS | settings)


def build_training(cohort):
    return Training(cohort.table, cervirisk.check(cohort).observations, questionnaire=cohort.questionnaire)


@cache
def build_questionnaire_cohort():
    return cervirisk.read_cohort("example:500", target="biopsy")


@cache
def build_generic_cohort():
    """Return a cohort with missing values, negative values, a text column and a constant column."""
    rng = np.random.default_rng(0)
    marker, site = rng.normal(size=300), rng.choice(["north", "south", "east", "n/a"], 300)
    columns = {
        "marker": np.where(rng.random(300) < 0.1, np.nan, 100 * marker),
        "site": ["west", *site[1:]],
        "constant": np.ones(300),
        "ill": (2 * marker + (site == "north") + rng.logistic(size=300) > 2.5).astype(int),
    }
    return cervirisk.read_cohort(pl.DataFrame(columns).fill_nan(None), target="ill")


def run_published_protocol(paper_name, variant_name, inputs, target="biopsy", **settings):
    experiment = Experiment(paper_name, target, PAPERS[paper_name].published_protocol)
    return experiment.evaluate_variants([variant_name], replace(inputs, settings=settings))


def fail_on_progress(completed_count, total_count):
    pytest.fail("A task was started before the input was validated.")
