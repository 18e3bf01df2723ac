"""Collect the functions, classes and constants that some Python objects reach, as one ES module."""

import ast
import builtins
import dataclasses
import inspect
import json
import re
import textwrap
from calendar import monthrange
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cached_property
from operator import attrgetter
from types import FunctionType
from typing import Any

from pydantic import BaseModel

from cervirisk.clinic.web.rules_script.functions import FunctionCompiler, UnsupportedCodeError

_BUILTIN_NAMES = (
    "all any bool dict divmod enumerate filter int isinstance len map max min next reversed set sorted tuple"
)
_RUNTIME_FUNCTIONS: tuple[Any, ...] = (
    *(getattr(builtins, name) for name in _BUILTIN_NAMES.split()),
    *(attrgetter, dataclasses.replace, dict.fromkeys),
    *(date, date.fromisoformat, monthrange, timedelta),
)
"""`builtins` in python-runtime.js has each of these under its `__name__`."""


def _is_project_code(value: object) -> bool:
    return isinstance(value, FunctionType | type) and value.__module__.startswith("cervirisk.")


def _remove_cache(value: Any) -> Any:
    """Return the uncached equivalent of an `lru_cache` function or a `cached_property`, or else `value`."""
    if isinstance(value, cached_property):
        return property(value.func)
    return value.__wrapped__ if hasattr(value, "cache_info") else value


def _get_field_defaults(cls: type[Any]) -> dict[str, Any]:
    """Return the default of each field in order. It is None if the field is required or has a custom factory."""
    fields: list[tuple[str, Any, Any]]
    if issubclass(cls, BaseModel):
        fields = [
            (name, None if field.is_required() else field.default, field.default_factory)
            for name, field in cls.model_fields.items()
        ]
    else:
        fields = [(field.name, field.default, field.default_factory) for field in dataclasses.fields(cls)]
    defaults: dict[str, Any] = {}
    for name, default, factory in fields:
        if factory in (list, dict):
            defaults[name] = factory()
        else:
            defaults[name] = None if callable(factory) or default is dataclasses.MISSING else default
    return defaults


class _ModuleCompiler:
    def __init__(self) -> None:
        self.identifiers: dict[object, str] = {}
        self.definitions: list[str] = []
        self.attribute_names = {"parse"}  # the app's scripts call PartialDate.parse

    def compile_value(self, value: Any) -> str:
        """Return the JavaScript expression for `value`, and define any function or class that it needs."""
        if value is None or isinstance(value, str | int | float):
            return json.dumps(value)
        if isinstance(value, date):
            return str(value.toordinal())
        if isinstance(value, timedelta):
            return str(value.days)
        if isinstance(value, tuple | list):
            return f"[{', '.join(map(self.compile_value, value))}]"
        if isinstance(value, dict):
            return f"new Map({self.compile_value(list(value.items()))})"
        if isinstance(value, re.Pattern):
            return f"py.compilePattern({json.dumps(value.pattern)})"
        if value in _RUNTIME_FUNCTIONS:
            return f"py.builtins.{value.__name__}"
        if _is_project_code(code := _remove_cache(value)):
            return self._define_object(code)
        if dataclasses.is_dataclass(value):
            arguments = (getattr(value, field.name) for field in dataclasses.fields(value))
            return f"{self.compile_value(type(value))}({', '.join(map(self.compile_value, arguments))})"
        raise UnsupportedCodeError(f"python-runtime.js has no equivalent of {value!r}.")

    def _define_object(self, value: FunctionType | type) -> str:
        if value not in self.identifiers:
            identifier = self.identifiers[value] = f"{value.__name__}_{len(self.identifiers)}"
            code = self._compile_class(value) if isinstance(value, type) else self._compile_function(value)
            self.definitions.append(f"const {identifier} = {code};")
        return self.identifiers[value]

    def _compile_function(self, function: FunctionType) -> str:
        (node,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
        assert isinstance(node, ast.FunctionDef)
        namespace = vars(builtins) | function.__globals__
        try:
            return FunctionCompiler(namespace, self.compile_value, self.attribute_names).compile_function(
                node
            )
        except UnsupportedCodeError as error:
            error.add_note(f"Reached from {function.__module__}.{function.__qualname__}.")
            raise

    def _compile_class(self, cls: type) -> str:
        class_names = [base.__name__ for base in cls.__mro__ if _is_project_code(base)]
        return (
            f"py.defineClass({json.dumps(class_names)}, () => {self.compile_value(_get_field_defaults(cls))})"
        )

    def compile_members(self) -> list[str]:
        """Return a statement for each method and property whose name the compiled code uses."""
        statements: dict[tuple[type, str], str] = {}
        previous_count = None
        while previous_count != len(statements):  # a member may use further names and classes
            previous_count = len(statements)
            for cls in [value for value in self.identifiers if isinstance(value, type)]:
                for name in sorted(self.attribute_names):
                    member = _remove_cache(inspect.getattr_static(cls, name, None))
                    function = _remove_cache(
                        getattr(member, "fget", None) or getattr(member, "__func__", member)
                    )
                    if (cls, name) not in statements and _is_project_code(function):
                        arguments = self.compile_value([type(member).__name__, function])
                        statements[cls, name] = f'{self.identifiers[cls]}.members.set("{name}", {arguments});'
        return list(statements.values())


def compile_module(exports: Mapping[str, object], runtime_url: str) -> str:
    """Return an ES module that exports each of `exports`. Raise `UnsupportedCodeError` for code outside the subset."""
    compiler = _ModuleCompiler()
    export_lines = [
        f"export const {name} = {compiler.compile_value(value)};" for name, value in exports.items()
    ]
    member_lines = compiler.compile_members()
    header = ["// Generated from cervirisk's Python source.", f'import * as py from "{runtime_url}";']
    return "\n".join([*header, *compiler.definitions, *member_lines, *export_lines, ""])
