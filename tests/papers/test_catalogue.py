"""Lookup of the methods of the papers by name."""

import subprocess
import sys

import pytest
from papers.helpers import VARIANT_NAMES, fail_on_progress

import cervirisk
from cervirisk import InputError
from cervirisk.methods.catalogue import BUILTIN_METHODS, select_methods
from cervirisk.methods.papers import PAPERS
from cervirisk.papers.catalogue import PAPER_NAMES


def run_python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_all_selects_each_exportable_headline_once():
    assert tuple(PAPERS) == PAPER_NAMES
    methods = select_methods("all, CCPM")[len(BUILTIN_METHODS) :]
    assert [method.name for method in methods] == list(PAPER_NAMES)
    assert all(method.export for method in methods)


def test_wildcards_select_every_variant():
    methods = select_methods([f"{name}-*" for name in PAPERS])
    assert len(methods) == len(BUILTIN_METHODS) + len(VARIANT_NAMES)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("svm", r'no method "svm".*"pca-ga-mlp", "all"'),
        ("ccpm-svm", r'no method "ccpm-svm".*"ccpm-dbscan-smote-svm"'),
    ],
)
def test_unknown_method_error_lists_the_valid_names(name, message):
    with pytest.raises(InputError, match=message):
        select_methods(name)


def test_kernel_svm_rejects_a_large_cohort_before_starting_and_names_a_scalable_method():
    cohort = cervirisk.read_cohort("example:12000", target="biopsy")
    with pytest.raises(InputError, match=r"ccpm-dbscan-smote-svm cannot fit more than 10,000 rows.*forest"):
        cervirisk.study(cohort, methods="ccpm-dbscan-smote-svm", progress=fail_on_progress)


def test_only_the_papers_require_the_extra():
    output = run_python("""
import sys
sys.modules.update(numba=None, imblearn=None)
import cervirisk, cervirisk.cli, cervirisk.papers.report
from cervirisk.methods.catalogue import select_methods
print(len(select_methods("forest")))
for call in (lambda: select_methods("all"), cervirisk.reproduce, lambda: cervirisk.learners.Balancer):
    try:
        call()
    except cervirisk.InputError as error:
        print(error)
""")
    assert output.startswith("4\n")
    assert 'The method "ccpm" needs the papers extra' in output
    assert output.count('pip install ".[papers]"') == 3


def test_selecting_methods_does_not_import_matplotlib():
    output = run_python("""
import sys
from cervirisk.methods.catalogue import select_methods
select_methods("all")
print("matplotlib" in sys.modules)
""")
    assert output == "False\n"
