"""Serialization of task results without pickle, so that loading a checkpoint cannot execute code.

A result is an `.npz` archive with one JSON document and one entry per array. The archive names no type:
the result is rebuilt from the annotations of the dataclass that the caller expects.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np

_DOCUMENT_ENTRY = "document"

_get_field_types = cache(get_type_hints)


def serialize_result(result: object) -> bytes:
    """Serialize a dataclass of arrays, bytes, JSON scalars, lists, tuples, dicts and nested dataclasses.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Scores:
    ...     risk: np.ndarray
    ...     threshold: float | None
    >>> deserialize_result(serialize_result(Scores(np.array([0.25]), 0.5)), Scores)
    Scores(risk=array([0.25]), threshold=0.5)
    """
    arrays: dict[str, Any] = {}
    document = json.dumps(_encode_value(result, arrays))
    arrays[_DOCUMENT_ENTRY] = np.frombuffer(document.encode(), np.uint8)
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **arrays)
    return stream.getvalue()


def deserialize_result[R](payload: bytes, result_type: type[R]) -> R:
    """Rebuild an instance of `result_type` from the output of `serialize_result`."""
    with np.load(io.BytesIO(payload), allow_pickle=False) as archive:
        document = json.loads(archive[_DOCUMENT_ENTRY].tobytes())
        return _decode_value(document, result_type, archive)


def _encode_value(value: Any, arrays: dict[str, Any]) -> Any:
    """Return `value` as JSON data. Each array is added to `arrays` and replaced by its entry name."""
    match value:
        case np.ndarray():
            entry_name = f"array_{len(arrays)}"
            arrays[entry_name] = value
            return entry_name
        case bytes():
            return _encode_value(np.frombuffer(value, np.uint8), arrays)
        case list() | tuple():
            return [_encode_value(item, arrays) for item in value]
        case Mapping():
            return {key: _encode_value(item, arrays) for key, item in value.items()}
        case _ if is_dataclass(value):
            return {field.name: _encode_value(getattr(value, field.name), arrays) for field in fields(value)}
        case _:
            return value


def _decode_value(value: Any, annotation: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if value is None:
        return None
    if isinstance(annotation, TypeAliasType):
        return _decode_value(value, annotation.__value__, arrays)
    origin = get_origin(annotation) or annotation
    arguments = get_args(annotation)
    if origin is np.ndarray:
        return arrays[value]
    if origin is bytes:
        return arrays[value].tobytes()
    if is_dataclass(origin):
        field_types = _get_field_types(annotation)
        return annotation(
            **{name: _decode_value(item, field_types[name], arrays) for name, item in value.items()}
        )
    if origin is Union:
        members = [member for member in arguments if member is not NoneType]
        # A union of several types is plain JSON data, which carries its own type.
        return _decode_value(value, members[0], arrays) if len(members) == 1 else value
    if origin is list and arguments:
        return [_decode_value(item, arguments[0], arrays) for item in value]
    if origin is tuple and arguments:
        item_types = [arguments[0]] * len(value) if arguments[-1] is Ellipsis else arguments
        return tuple(
            _decode_value(item, item_type, arrays) for item, item_type in zip(value, item_types, strict=True)
        )
    if origin in (dict, Mapping) and arguments:
        return {key: _decode_value(item, arguments[1], arrays) for key, item in value.items()}
    return value
