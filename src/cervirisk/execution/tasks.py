"""Tasks, their keys and their results."""

from collections.abc import Callable, Mapping
from types import get_original_bases
from typing import Any, get_args, get_origin

from threadpoolctl import threadpool_limits

from cervirisk.execution.serialization import serialize_result

type Task[S] = Callable[[S], object]
"""A picklable function from the data that all tasks share to a result dataclass."""

type TaskPlan[S] = dict[TaskKey[Any], Task[S]]
"""Tasks by key, in the order in which they start."""


class TaskKey[R]:
    """The base of frozen dataclasses that identify a task whose result is the dataclass `R`.

    The `repr` of a key names the checkpoint of its task, so it must be the same in every process.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Total:
    ...     value: int
    >>> @dataclass(frozen=True)
    ... class TotalKey(TaskKey[Total]):
    ...     column_index: int
    >>> TotalKey(0).get_result_type() is Total
    True
    """

    @classmethod
    def get_result_type(cls) -> type[R]:
        """Return the type argument `R` that the class, or one of its bases, passed to `TaskKey`."""
        for ancestor in cls.__mro__:
            for base in get_original_bases(ancestor):
                if get_origin(base) is TaskKey:
                    return get_args(base)[0]
        raise TypeError(f"{cls.__name__} must declare its result type by inheriting from TaskKey[R].")


class TaskResults:
    """The results of completed tasks. The type of a key determines the type of its result."""

    def __init__(self, results: Mapping[TaskKey[Any], Any]) -> None:
        self._results = results

    def __getitem__[R](self, key: TaskKey[R]) -> R:
        return self._results[key]

    def __contains__(self, key: object) -> bool:
        return key in self._results


def execute_task[S](task: Task[S], shared: S) -> bytes:
    """Run `task` and serialize its result.

    BLAS is limited to one thread, so that the order of summation is the same wherever the task runs.
    """
    with threadpool_limits(1):
        result = task(shared)
    return serialize_result(result)
