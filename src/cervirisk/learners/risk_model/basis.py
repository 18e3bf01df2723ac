"""The design matrix of the model: an intercept, the ramps of every input, and pairwise products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cervirisk.learners.risk_model.knots import InputSpec, create_skip_term, fit_terms
from cervirisk.learners.risk_model.sample import Sample
from cervirisk.learners.risk_model.terms import Term

_MAX_RAMPS_PER_TERM = 8
_MAX_TOTAL_RAMPS = 400
_BLOCK_ROWS = 2048
_MIN_SKIP_ADJUSTMENT_Z = 2.0
_MIN_SKIP_EFFECT_Z = 3.5


@dataclass(frozen=True, eq=False)
class Factor:
    """One side of an interaction: a linear combination of one term's ramps, plus a constant."""

    term_index: int
    coefficients: np.ndarray
    offset: float = 0.0


@dataclass(frozen=True)
class Pair:
    """An interaction: the product of two factors."""

    left: Factor
    right: Factor
    is_non_negative: bool
    """Whether a negative coefficient could reverse the direction of an input."""


class Basis:
    """The terms of all inputs.

    Attributes
    ----------
    terms
        Up to four terms per input: its values, a step at each end, and its blank.
    term_slices
        The design columns of each term. Column 0 is the intercept.
    ramps_end
        The index after the last ramp column, at which the columns of `pairs` start.
    pairs
        The interactions.
    skipped_columns
        The questionnaire items whose skipping is adjusted for in training and ignored in prediction.
    """

    def __init__(self, specs: Sequence[InputSpec], sample: Sample) -> None:
        max_ramps = int(np.clip(_MAX_TOTAL_RAMPS // max(len(specs), 1), 1, _MAX_RAMPS_PER_TERM))
        self.terms = [term for spec in specs for term in fit_terms(spec, sample, max_ramps)]
        self.skipped_columns: list[int] = []
        blank_columns = self.get_blank_effect_columns()
        self._add_skips([spec for spec in specs if spec.is_item and spec.column not in blank_columns], sample)
        boundaries = np.cumsum([1] + [term.ramp_count for term in self.terms])
        self.term_slices = [slice(start, end) for start, end in pairwise(boundaries.tolist())]
        self.ramps_end = int(boundaries[-1])
        self.pairs: list[Pair] = []

    def _add_skips(self, specs: Sequence[InputSpec], sample: Sample) -> None:
        """Separate the women who skipped an item from those who answered, if their event rates differ.

        Only a clearly higher rate is carried into prediction. Items that are skipped together count once.
        """
        residuals = sample.weights * (sample.outcome - sample.event_rate)
        variances = sample.weights * sample.event_rate * (1 - sample.event_rate)
        seen_masks = set()
        for spec in specs:
            is_skipped = np.isnan(sample.answers[:, spec.column])
            mask_key = np.packbits(is_skipped).tobytes()
            if mask_key in seen_masks or is_skipped.all() or not is_skipped.any():
                continue
            seen_masks.add(mask_key)
            skip_rate = sample.compute_mean(is_skipped)
            z_score = residuals @ is_skipped / np.sqrt(variances @ (is_skipped - skip_rate) ** 2)
            # The normal approximation needs several events among those who skipped.
            has_events = sample.counts @ (sample.outcome * is_skipped) >= 5
            if z_score > _MIN_SKIP_EFFECT_Z and has_events:
                self.terms.append(create_skip_term(spec, skip_rate))
            elif abs(z_score) > _MIN_SKIP_ADJUSTMENT_Z:
                self.skipped_columns.append(spec.column)

    @property
    def column_count(self) -> int:
        """The number of columns in the design matrix, without those of `skipped_columns`."""
        return self.ramps_end + len(self.pairs)

    def iterate_terms(self) -> Iterator[tuple[Term, slice]]:
        """Return each term with its design columns."""
        return zip(self.terms, self.term_slices, strict=True)

    def get_blank_effect_columns(self) -> list[int]:
        """Return the indices of the input columns in which a missing value has its own effect."""
        return sorted({term.column for term in self.terms if term.has_blank_effect})

    def get_pair_columns(self) -> list[list[int]]:
        """Return the indices of the two input columns of each pair."""
        return [
            sorted(self.terms[factor.term_index].column for factor in (pair.left, pair.right))
            for pair in self.pairs
        ]

    def build_design(
        self, answers: np.ndarray, dtype: type = np.float64, *, with_skips: bool = False
    ) -> np.ndarray:
        """Return the design matrix. With `with_skips`, it ends with an indicator per `skipped_columns`."""
        skipped_columns = self.skipped_columns if with_skips else []
        design: np.ndarray = np.ones((len(answers), self.column_count + len(skipped_columns)), dtype)
        for start in range(0, len(answers), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = design[rows]
            for term, term_slice in self.iterate_terms():
                block[:, term_slice] = term.build_design(answers[rows, term.column])
            for column, pair in enumerate(self.pairs, start=self.ramps_end):
                for factor in (pair.left, pair.right):
                    block[:, column] *= self._evaluate_factor(factor, answers[rows])
            block[:, self.column_count :] = np.isnan(answers[rows, skipped_columns])
        return design

    def compute_score(self, answers: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return `build_design(answers) @ coefficients`. Equal rows get equal scores at any row index."""
        score = np.full(len(answers), coefficients[0])
        for term, term_slice in self.iterate_terms():
            if coefficients[term_slice].any():
                score += term.compute_effect(answers[:, term.column], coefficients[term_slice])
        for weight, pair in zip(coefficients[self.ramps_end :], self.pairs, strict=True):
            left, right = (self._evaluate_factor(factor, answers) for factor in (pair.left, pair.right))
            score += weight * left * right
        return score

    def _evaluate_factor(self, factor: Factor, answers: np.ndarray) -> np.ndarray:
        term = self.terms[factor.term_index]
        return term.compute_effect(answers[:, term.column], factor.coefficients) + factor.offset
