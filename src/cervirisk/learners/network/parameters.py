"""The parameters that the classifier and the regressor share, and their constraints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from cervirisk.learners.network.functions import ACTIVATIONS
from cervirisk.learners.network.minibatch import SCHEDULES, MinibatchOptions

_AUTO_BATCH_SIZE = 200


@dataclass(frozen=True)
class _ParameterConstraint:
    description: str
    is_satisfied_by: Callable[[Any], bool]


def _make_choice_constraint(*choices: str) -> _ParameterConstraint:
    return _ParameterConstraint(
        "one of " + ", ".join(choices), lambda value: isinstance(value, str) and value in choices
    )


def _make_range_constraint(description: str, is_in_range: Callable[[Any], bool]) -> _ParameterConstraint:
    return _ParameterConstraint(
        f"a number {description}", lambda value: isinstance(value, float | int | Real) and is_in_range(value)
    )


def _is_positive_integer(value: Any) -> bool:
    return isinstance(value, int | Integral) and int(value) >= 1


def _convert_to_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if np.iterable(value) else (value,)


_BOOLEAN = _ParameterConstraint("True or False", lambda value: isinstance(value, bool | np.bool_))
_POSITIVE = _make_range_constraint("> 0", lambda value: 0 < value < math.inf)
_NON_NEGATIVE = _make_range_constraint(">= 0", lambda value: 0 <= value < math.inf)
_FRACTION = _make_range_constraint("in [0, 1)", lambda value: 0 <= value < 1)
_CONSTRAINTS = {
    "hidden_layer_sizes": _ParameterConstraint(
        "integers >= 1", lambda value: all(map(_is_positive_integer, _convert_to_tuple(value)))
    ),
    "activation": _make_choice_constraint(*ACTIVATIONS),
    "solver": _make_choice_constraint("sgd", "adam", "lbfgs", "scg"),
    "alpha": _NON_NEGATIVE,
    "batch_size": _ParameterConstraint(
        '"auto" or an integer >= 1', lambda value: _is_positive_integer(value) or value == "auto"
    ),
    "learning_rate": _make_choice_constraint(*SCHEDULES),
    "learning_rate_init": _POSITIVE,
    "power_t": _NON_NEGATIVE,
    "max_iter": _ParameterConstraint("an integer >= 1", _is_positive_integer),
    "shuffle": _BOOLEAN,
    "tol": _NON_NEGATIVE,
    "momentum": _make_range_constraint("in [0, 1]", lambda value: 0 <= value <= 1),
    "nesterovs_momentum": _BOOLEAN,
    "early_stopping": _BOOLEAN,
    "validation_fraction": _FRACTION,
    "beta_1": _FRACTION,
    "beta_2": _FRACTION,
    "epsilon": _POSITIVE,
    "n_iter_no_change": _ParameterConstraint(
        "an integer >= 1 or inf", lambda value: _is_positive_integer(value) or value == math.inf
    ),
}


class NetworkParameters(BaseEstimator):
    """The constructor parameters of a network. `NeuralNetwork` documents them."""

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change

    def _check_parameters(self) -> None:
        for name, constraint in _CONSTRAINTS.items():
            value = getattr(self, name)
            if not constraint.is_satisfied_by(value):
                raise ValueError(
                    f"{type(self).__name__}, {name}: expected {constraint.description}, found {value!r}."
                )

    def _get_hidden_layer_sizes(self) -> list[int]:
        return [int(unit_count) for unit_count in _convert_to_tuple(self.hidden_layer_sizes)]

    def _make_minibatch_options(self, row_count: int, rng: np.random.RandomState) -> MinibatchOptions:
        batch_size = _AUTO_BATCH_SIZE if self.batch_size == "auto" else int(self.batch_size)
        # Each field is cast to one exact type, because any other type would trigger another compilation.
        return MinibatchOptions(
            use_adam=self.solver == "adam",
            batch_size=min(row_count, batch_size),
            shuffle=bool(self.shuffle),
            seed=int(rng.randint(2**31 - 1)),
            learning_rate=float(self.learning_rate_init),
            schedule=SCHEDULES.index(self.learning_rate if self.solver == "sgd" else "constant"),
            power_t=float(self.power_t),
            momentum=float(self.momentum),
            use_nesterov=bool(self.nesterovs_momentum),
            beta_1=float(self.beta_1),
            beta_2=float(self.beta_2),
            epsilon=float(self.epsilon),
        )
