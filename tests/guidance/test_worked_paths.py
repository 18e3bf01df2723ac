"""Run the worked paths in docs/screening-rules.md."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from guidance.histories import TODAY, build_history

from cervirisk.guidance import ALGORITHMS, Programme, compute_next_step
from cervirisk.vocabulary.dates import add_months

DOCUMENT = (Path(__file__).parents[2] / "docs" / "screening-rules.md").read_text(encoding="utf-8")
SECTION = DOCUMENT.partition("### Worked paths")[2].partition("\n## ")[0].replace("`", "")
PATHS = re.findall(r"^\| (\d) \| (.+) \| (.+) \| (.+) \|$", SECTION, re.MULTILINE)


def build_path_history(results, *, hiv):
    visits = [] if results == "None" else results.split("; ")
    dated_results = [
        f"{token} {add_months(TODAY, -12 * years_ago)}"
        for years_ago, visit in enumerate(reversed(visits))
        for token in visit.split(", ")
    ]
    return build_history(40, ",".join(dated_results), hiv=hiv)


def test_every_algorithm_has_worked_paths():
    assert {int(path[0]) for path in PATHS} == set(ALGORITHMS)


@pytest.mark.parametrize(("number", "results", "expected", "expected_with_hiv"), PATHS)
def test_worked_path(number, results, expected, expected_with_hiv):
    other_number = int(number) % len(ALGORITHMS) + 1
    cases = [
        (False, Programme(algorithm=int(number), algorithm_with_hiv=other_number), expected),
        (True, Programme(algorithm=other_number, algorithm_with_hiv=int(number)), expected_with_hiv),
    ]
    for hiv, programme, cell in cases:
        history = build_path_history(results, hiv=hiv)
        step = compute_next_step(history, TODAY, programme)
        action, months = re.fullmatch(r"(\w+) (?:now|in (\d+) months)", cell).groups(default=0)
        assert (step.action, step.due, step.interval_months or 0) == (
            action,
            add_months(TODAY, int(months)),
            int(months),
        )
        pregnant_step = compute_next_step(replace(history, pregnant=True), TODAY, programme)
        assert (pregnant_step.action, pregnant_step.deferred) == (action, action in ("ablation", "excision"))
