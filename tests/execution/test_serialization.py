from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytest

from cervirisk.execution.serialization import deserialize_result, serialize_result


@dataclass(frozen=True)
class Point:
    label: str | float
    value: float | None


type PointsByName = dict[str, Point]


@dataclass(frozen=True)
class NestedResult:
    risk: np.ndarray | None
    content: bytes
    points: list[Point]
    named_points: PointsByName
    sequence: tuple[Point, ...]
    pair: tuple[int, Point]
    optional_point: Point | None
    metadata: Any


POINT = Point("a", 0.1 + 0.2)
RESULT = NestedResult(
    None, b"\x00\xff", [Point(1.5, None)], {"a": POINT}, (POINT, POINT), (1, POINT), POINT, {"k": [1, "b"]}
)


def test_nested_dataclasses_round_trip():
    assert deserialize_result(serialize_result(RESULT), NestedResult) == RESULT


def test_arrays_keep_their_dtype_and_values():
    risk = np.array([[0.1, np.nan]], dtype=np.float32)
    restored = deserialize_result(serialize_result(replace(RESULT, risk=risk)), NestedResult)
    np.testing.assert_array_equal(restored.risk, risk, strict=True)


def test_values_that_need_pickle_are_rejected():
    with pytest.raises(ValueError, match="allow_pickle"):
        serialize_result(replace(RESULT, risk=np.array([object()])))
    with pytest.raises(TypeError, match="not JSON serializable"):
        serialize_result(replace(RESULT, metadata=object()))
