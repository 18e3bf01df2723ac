"""Lookup of papers and their methods by name.

This module is the provider in the ``cervirisk.methods`` entry-point group. It imports a paper on first
use, so it can be imported without the papers extra.
"""

from fnmatch import fnmatchcase
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from cervirisk.errors import InputError, format_names, quote_text, require_extra

if TYPE_CHECKING:
    from cervirisk.methods.method import Method
    from cervirisk.papers.paper import Paper

PAPER_NAMES = ("ccpm", "cervdetect", "boosted", "pca-ga-mlp")
METHOD_NAMES = PAPER_NAMES
"""The methods that this provider offers: the name of a paper selects its headline variant."""


def load_paper(name: str) -> Paper:
    """Import and return the paper called `name`, which must be in `PAPER_NAMES`."""
    return import_module(_get_package_name(name)).PAPER


def load_papers() -> list[Paper]:
    """Import and return all papers, in the order of `PAPER_NAMES`."""
    with require_extra("papers", "PAPERS"):
        return [load_paper(name) for name in PAPER_NAMES]


def load_figures_module(name: str) -> ModuleType:
    """Import the `figures` module of a paper. It is separate so that fitting never imports matplotlib."""
    return import_module(f"{_get_package_name(name)}.figures")


def find_methods(pattern: str) -> list[Method]:
    """Return the methods that match `pattern`, which must start with the name of a paper.

    The name of a paper selects its headline variant. In the name of a variant, ``*`` is a wildcard.

    Examples
    --------
    >>> [method.name for method in find_methods("ccpm-iforest-*-forest")]
    ['ccpm-iforest-smote-forest', 'ccpm-iforest-smotetomek-forest']
    """
    with require_extra("papers", f"The method {quote_text(pattern)}"):
        paper = load_paper(next(name for name in PAPER_NAMES if pattern.startswith(name)))
    if pattern == paper.name:
        return [paper.method()]
    variant_names = {f"{paper.name}-{variant_name}": variant_name for variant_name in paper.variants}
    matches = [variant_names[name] for name in variant_names if fnmatchcase(name, pattern)]
    if not matches:
        raise InputError(
            f"There is no method {quote_text(pattern)}. "
            f"Methods of {paper.name}: {format_names(variant_names, max_count=50)}."
        )
    return [paper.method(variant_name) for variant_name in matches]


def _get_package_name(paper_name: str) -> str:
    return f"cervirisk.papers.{paper_name.replace('-', '_')}"
