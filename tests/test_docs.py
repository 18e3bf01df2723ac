"""The manual's examples run, and it documents every public name."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from manual import Page

import cervirisk
from cervirisk.checks.findings import FINDING_KINDS
from cervirisk.cli import app
from cervirisk.vocabulary.questionnaire import ITEMS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "name",
    ["tutorial.md", "how-to.md", "designs.md", "programme-questions.md", "model-file.md", "network.md"],
)
def test_examples_run(name, tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    blocks = [example for example in Page(name).examples if example[0] in ("sh", "python")]
    assert blocks
    for language, code in blocks:
        if "benchmarks/" not in code:
            command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
            process = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert process.returncode == 0, f"{code}\n{process.stderr}"


def list_commands(group, prefix=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from list_commands(command, (*prefix, name))
        else:
            yield (*prefix, name), command


COMMANDS = dict(list_commands(typer.main.get_command(app)))
REFERENCE_PAGES = {
    "clinic": ["clinic-reference.md"],
    "serve": ["clinic-reference.md"],
    "reproduce": ["reference.md", "papers.md"],
}


@pytest.mark.parametrize("names", COMMANDS, ids=" ".join)
def test_each_command_and_its_options_are_in_the_tables_of_its_reference_page(names):
    text = "".join(Page(name).text for name in REFERENCE_PAGES.get(names[0], ["reference.md"]))
    assert re.search(rf"^\| `{' '.join(names)}[ `]", text, re.M)
    table_rows = "\n".join(re.findall(r"^\|.*", text, re.M))
    options = [
        option for parameter in COMMANDS[names].params for option in parameter.opts if option.startswith("--")
    ]
    assert options
    assert [option for option in options if not re.search(rf"[` \[]{option}(?![\w-])", table_rows)] == []


def test_every_finding_and_public_name_is_documented():
    assert set(re.findall(r"^\| `([a-z-]+)` \|", Page("checks.md").text, re.M)) == set(FINDING_KINDS)
    for name in set(cervirisk.__all__) - {"__version__"}:
        assert f"`{name}`" in Page("reference.md").text and getattr(cervirisk, name).__doc__


def format_questionnaire_table():
    return "".join(
        f"| `{item.name}` | {item.aliases[0]} | {item.wording} "
        f"| {'yes or no' if item.kind == 'yes_no' else f'{item.low:g} to {item.high:g}'} "
        f"| {item.asked_if or ''} | {('down', 'free', 'up')[item.direction + 1]} |\n"
        for item in ITEMS.values()
    )


def test_the_questionnaire_page_is_the_questionnaire():
    assert format_questionnaire_table() in Page("questionnaire.md").text


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_link_targets_exist(path):
    targets = re.findall(r'\]\((?!https?:|#)([^)#]+)|src="([^"]+)"', path.read_text())
    assert [target for target in map("".join, targets) if not (path.parent / target).exists()] == []
