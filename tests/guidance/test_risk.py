import csv
from dataclasses import replace

import pytest
from guidance.histories import build_history, histories
from hypothesis import given, settings

from cervirisk.guidance import estimate_precancer_risk

HPV_TOKENS = {
    "HPV-negative": "hpv-",
    "HPV-positive": "hpv+",
    "HPV16+": "hpv+:16",
    "HPV16-, HPV18+": "hpv+:18",
    "HPV16-,18+": "hpv+:18",
}
CYTOLOGY_GRADES = {
    "ASC-US": ["asc_us"],
    "LSIL": ["lsil"],
    "ASC-H": ["asc_h"],
    "AGC": ["agc"],
    "HSIL+": ["hsil", "ais", "cancer"],
    "ASC-US/LSIL": ["asc_us", "lsil"],
    "High Grade": ["asc_h", "agc", "hsil"],
}
VISITS = {
    "": "",
    "NO HISTORY": "",
    "HPV-negative": "hpv-",
    "Cotest-negative": "hpv- cytology-",
    "HPV-positive/NILM": "hpv+ cytology-",
    "HPV-negative/LSIL": "hpv- cytology+:lsil",
    "HPV-negative/ASC-US": "hpv- cytology+:asc_us",
    "HPV-negative/ASC-US/LSIL": "hpv- cytology+:lsil",
    "Low Grade": "hpv+ cytology+:lsil colposcopy+:low biopsy+:cin1",
    "High Grade": "hpv+ cytology+:hsil colposcopy- biopsy-",
    "CIN 2 or 3": "hpv+ biopsy+:cin3 treatment:excision",
}


def estimate_visits(*visits, **facts):
    """Estimate the risk after yearly `visits`, each a list of results separated by spaces."""
    results = [
        f"{token} {2020 + index}-03-10" for index, visit in enumerate(visits) for token in visit.split()
    ]
    return estimate_precancer_risk(build_history(45, ",".join(results), **facts))


def expand_visits(name):
    name, _, count = name.strip().partition(" x")
    return [VISITS[name]] * int(count or 1)


def list_histories(row):
    """Return the visits of each history that a row of NCI's table describes."""
    earlier = expand_visits(row["history_before"]) + expand_visits(row["history_latest"])
    if not row["cytology"]:
        return [earlier + expand_visits(row["hpv"])]
    ungraded = {"NILM": ["cytology-"], "ALL": [""]}.get(row["cytology"])
    cytologies = ungraded or [f"cytology+:{grade}" for grade in CYTOLOGY_GRADES[row["cytology"]]]
    return [[*earlier, f"{HPV_TOKENS[row['hpv']]} {cytology}"] for cytology in cytologies]


def test_every_published_immediate_risk_is_returned_exactly(samples_directory):
    with (samples_directory / "programme" / "nci_cin3_risks.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["cin3_now"]]
    assert len(rows) > 150
    for row in rows:
        for visits in list_histories(row):
            estimate = estimate_visits(*visits)
            expected = (pytest.approx(float(row["cin3_now"]) / 100), row["table"].replace(" ", "_"), ())
            assert (estimate.risk, estimate.table, estimate.approximations) == expected, visits


@pytest.mark.parametrize(
    ("visits", "expected_percent", "expected_approximations"),
    [
        (["hpv+"], 5.45, ("no_cytology",)),
        (["hpv+:52 cytology-"], 0.85, ("genotype",)),
        (["hpv+:18/45 cytology-"], 3.0, ("genotype",)),
        (["hpv+ cytology+"], 8.81, ("ungraded",)),
        (["cytology+:hsil"], 47.82, ("no_hpv_test",)),
        (["hpv+ via+"], 13.9, ("no_cytology", "via")),
        (["hpv+ colposcopy+:high"], 48.86, ("colposcopy",)),
        (["hpv+ cytology+:hsil", "hpv- cytology-"], 48.86, ("history",)),
        (["hpv+ cytology+:lsil biopsy+:cin1"], 0.74, ("histology",)),
        (["biopsy+:cin2"], 39.88, ("histology",)),
        (["biopsy+:cin3"], 100, ()),
        (["biopsy+:ais treatment:cryotherapy", "hpv-"], 100, ()),
        (["biopsy+:cancer treatment:excision", "hpv-"], 100, ()),
    ],
)
def test_derived_risks_are_labelled(visits, expected_percent, expected_approximations):
    estimate = estimate_visits(*visits)
    assert 100 * estimate.risk == pytest.approx(expected_percent, abs=0.02)
    assert estimate.approximations == expected_approximations


def test_via_alone_with_hiv_starts_from_the_prevalence_with_hiv():
    true_positives, false_positives = 0.067 * 0.56, (1 - 0.067) * 0.2
    assert estimate_visits("via+", hiv=True).risk == pytest.approx(
        true_positives / (true_positives + false_positives)
    )


@pytest.mark.parametrize(
    "results", ["", "hpv-", "hpv~ 2026-01-10", "biopsy? 2026-01-10", "unknown- 2026-01-10"]
)
def test_no_usable_result_gives_no_risk(results):
    assert estimate_precancer_risk(build_history(40, results)) is None


@settings(max_examples=250)
@given(histories)
def test_the_risk_is_a_probability_that_ignores_the_order_of_entry(history):
    estimate = estimate_precancer_risk(history)
    assert estimate == estimate_precancer_risk(replace(history, results=history.results[::-1]))
    if any(result.result == "positive" for result in history.results):
        assert estimate or any(result.method == "hysterectomy" for result in history.results)
    assert estimate is None or 0 <= estimate.risk <= 1


@pytest.mark.parametrize("biopsy", ["biopsy~", "biopsy?", "biopsy!"])
def test_negative_tests_give_no_risk_while_a_biopsy_is_inconclusive(biopsy):
    assert estimate_visits("hpv-", "hpv-", biopsy) is None
    assert estimate_visits("hpv-", biopsy, "biopsy-") == estimate_visits("hpv-", "", "biopsy-") is not None
    assert estimate_visits("hpv+:16", biopsy) == estimate_visits("hpv+:16") is not None
