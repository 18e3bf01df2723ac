"""Resolution of method names: the built-in methods, and those registered through entry points."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Protocol

from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.methods.baselines import BASELINES
from cervirisk.methods.method import Method
from cervirisk.methods.recommended import RECOMMENDED

BUILTIN_METHODS = (RECOMMENDED, *BASELINES)
ENTRY_POINT_GROUP = "cervirisk.methods"


class MethodProvider(Protocol):
    """An object, usually a module, that an entry point in `ENTRY_POINT_GROUP` refers to."""

    METHOD_NAMES: tuple[str, ...]
    """The methods that ``all`` selects. The provider resolves every name that starts with one of these."""

    def find_methods(self, pattern: str) -> list[Method]:
        """Return the methods that match a lower-case name or glob `pattern`, or raise `InputError`."""


def select_methods(methods: Iterable[str | Method] | str) -> list[Method]:
    """Return the built-in methods followed by the requested `methods`, without duplicates.

    Parameters
    ----------
    methods
        `Method` objects and names, or one string of comma-separated names. ``all`` selects every provider's
        `METHOD_NAMES`. After one of those names, ``*`` matches any text, and selects several variants.

    Examples
    --------
    >>> [method.name for method in select_methods("forest")]
    ['recommended', 'logistic', 'forest', 'average']
    """
    selected = {method.name: method for method in BUILTIN_METHODS}
    for requested in methods.split(",") if isinstance(methods, str) else methods:
        if isinstance(requested, Method):
            selected.setdefault(requested.name, requested)
        elif requested.strip().lower() not in selected:
            for method in _find_provided_methods(requested):
                selected.setdefault(method.name, method)
    return list(selected.values())


def _find_provided_methods(requested_name: str) -> list[Method]:
    pattern = requested_name.strip().lower()
    providers: list[MethodProvider] = [
        entry_point.load() for entry_point in entry_points(group=ENTRY_POINT_GROUP)
    ]
    provider_by_name = {name: provider for provider in providers for name in provider.METHOD_NAMES}
    if pattern == "all":
        return [
            method for name, provider in provider_by_name.items() for method in provider.find_methods(name)
        ]
    for name, provider in provider_by_name.items():
        if pattern.startswith(name):
            return provider.find_methods(pattern)
    known_names = [*(method.name for method in BUILTIN_METHODS), *provider_by_name, "all"]
    raise InputError(
        f"There is no method {quote_text(requested_name)}. Methods: {format_names(known_names, max_count=20)}."
    )
