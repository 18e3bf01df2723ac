"""The recommended model as lookup tables, from which its risks can be recomputed without this package.

The field names of the dataclasses are keys of results.json.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from cervirisk.learners.frames import get_feature_names
from cervirisk.learners.risk_model.basis import Factor
from cervirisk.learners.risk_model.estimator import RiskModel
from cervirisk.learners.risk_model.terms import Term, TermKind
from cervirisk.metrics.intervals import Z_95
from cervirisk.model.explain import UNKNOWN_LEVEL

type LevelSpeller = Callable[[str, str], str]
"""Maps a column name and a normalized level to the level's spelling in the user's file."""


@dataclass(frozen=True)
class InputEffect:
    """A function of one input: linear between `values`, and constant outside them."""

    name: str
    values: list[Any]
    """The knots of a numeric input, or the levels of a categorical one."""
    points: list[float]
    margins: list[float]
    """The half-width of the 95% interval of each point."""
    contrast_margins: list[float]
    """The half-width of the 95% interval of each point's difference from the one at `reference_index`."""
    spread: float
    """The standard deviation of the effect over the training cohort."""
    blank: float = 0.0
    """The points for a missing value."""
    blank_margin: float = 0.0
    unlisted: float = 0.0
    """The points for a level that is not in `values`."""
    reference_index: int = 0
    """The index in `values` of the level that the others are compared with."""

    def respell_levels(self, spell_level: LevelSpeller) -> Self:
        """Return the effect with its levels spelled as in the user's file."""
        values = [spell_level(self.name, value) if isinstance(value, str) else value for value in self.values]
        return replace(self, values=values)


@dataclass(frozen=True)
class PairEffect:
    """An interaction, which adds `weight * left * right` to the score."""

    weight: float
    left: InputEffect
    right: InputEffect


@dataclass(frozen=True)
class ModelEquation:
    """score = intercept + effects + pairs; logit(risk) = a row of `calibration` @ (1, score, findings)."""

    intercept: float
    effects: list[InputEffect]
    pairs: list[PairEffect]
    examinations: list[str]
    calibration: list[list[float]]
    """Row k applies to patients whose recorded examinations are the set bits of k."""
    contradicted_directions: dict[str, int]
    """The direction of each input that was enforced although the data clearly contradict it."""

    @property
    def calibration_slope(self) -> float:
        """The coefficient of the score for a patient with no examination."""
        return self.calibration[0][1]

    def respell_levels(self, spell_level: LevelSpeller) -> Self:
        """Return the equation with all levels spelled as in the user's file."""
        effects = [effect.respell_levels(spell_level) for effect in self.effects]
        pairs = [
            PairEffect(
                pair.weight, pair.left.respell_levels(spell_level), pair.right.respell_levels(spell_level)
            )
            for pair in self.pairs
        ]
        return replace(self, effects=effects, pairs=pairs)


def extract_equation(model: RiskModel, references: Mapping[str, str] | None = None) -> ModelEquation:
    """Convert the coefficients of a fitted `model` to lookup tables. `references` are levels, by input name."""
    basis, feature_names = model.basis_, get_feature_names(model)
    effects = []
    for column in dict.fromkeys(term.column for term in basis.terms):
        terms, slices = zip(
            *(entry for entry in basis.iterate_terms() if entry[0].column == column), strict=True
        )
        indices = np.r_[slices]
        covariance = model.covariance_[np.ix_(indices, indices)]
        reference = (references or {}).get(feature_names[column])
        effects.append(
            _extract_effect(model, terms, model.coefficients_[indices], covariance, reference=reference)
        )
    pairs = [
        PairEffect(float(weight), _extract_factor(model, pair.left), _extract_factor(model, pair.right))
        for weight, pair in zip(model.coefficients_[basis.ramps_end :], basis.pairs, strict=True)
    ]
    return ModelEquation(
        intercept=float(model.coefficients_[0]),
        effects=effects,
        pairs=pairs,
        examinations=[feature_names[column_index] for column_index in model.examinations_],
        calibration=model.calibration_.coefficients.tolist(),
        contradicted_directions=model.contradicted_directions_,
    )


def _extract_factor(model: RiskModel, factor: Factor) -> InputEffect:
    term = model.basis_.terms[factor.term_index]
    covariance = np.zeros((term.ramp_count, term.ramp_count))
    return _extract_effect(model, [term], factor.coefficients, covariance, factor.offset)


def _extract_effect(
    model: RiskModel,
    terms: Sequence[Term],
    coefficients: np.ndarray,
    covariance: np.ndarray,
    offset: float = 0.0,
    reference: str | None = None,
) -> InputEffect:
    """Sum the `terms` of one input, whose `coefficients` are concatenated."""
    column = terms[0].column
    levels = model.levels_.get(column)
    reference_index = levels.index(reference) if levels and reference in levels else 0
    if levels:
        knots = np.arange(len(levels), dtype=float)
    else:
        # If only the blank matters, one arbitrary knot stands for every recorded value.
        knot_arrays = [term.knots for term in terms if term.kind is not TermKind.BLANK] or [np.zeros(1)]
        knots = np.unique(np.concatenate(knot_arrays))
    design = np.hstack([term.build_design(np.append(knots, [np.nan, UNKNOWN_LEVEL])) for term in terms])
    *points, blank, unlisted = (design @ coefficients + offset).tolist()
    *margins, blank_margin, _ = _compute_margins(design, covariance)
    # The ramps of a step and of the other values are treated as uncorrelated.
    ramp_covariance = block_diag(*(term.covariance for term in terms))
    return InputEffect(
        name=get_feature_names(model)[column],
        values=list(levels or knots.tolist()),
        points=points,
        margins=margins,
        contrast_margins=_compute_margins(design[:-2] - design[reference_index], covariance),
        spread=float(np.sqrt(max(coefficients @ ramp_covariance @ coefficients, 0))),
        blank=blank,
        blank_margin=blank_margin,
        unlisted=unlisted if levels else 0.0,
        reference_index=reference_index,
    )


def _compute_margins(design: np.ndarray, covariance: np.ndarray) -> list[float]:
    return (Z_95 * np.sqrt(np.einsum("ij,jk,ik->i", design, covariance, design).clip(0))).tolist()
