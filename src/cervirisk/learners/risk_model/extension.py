"""Continuation of a graded scale's effect to the grade beyond each end of the training range.

An effect is otherwise constant outside that range, so a model fitted on grades 2 and 3 would give grade 1
the risk of grade 2. No prediction inside the range changes.
"""

from dataclasses import replace

import numpy as np

from cervirisk.learners.risk_model.basis import Basis
from cervirisk.learners.risk_model.terms import Term, TermKind

_MAX_GRADES = 5
_YES_NO_CODES = ([0, 1], [1, 2])


def extend_graded_terms(basis: Basis) -> np.ndarray:
    """Move the outer knots of each graded term outwards in place, and return each coefficient's multiplier."""
    multipliers = np.ones(basis.column_count)
    paired_indices = {factor.term_index for pair in basis.pairs for factor in (pair.left, pair.right)}
    for index, (term, columns) in enumerate(list(basis.iterate_terms())):
        if index in paired_indices or not _is_graded(term):
            continue
        knots = np.r_[max(term.knots[0] - 1, 0), term.knots[1:-1], term.knots[-1] + 1]
        multipliers[columns] = widths = np.diff(knots)
        basis.terms[index] = replace(
            term,
            knots=knots,
            means=(term.means + term.knots[:-1] - knots[:-1]) / widths,
            covariance=term.covariance / np.outer(widths, widths),
        )
    return multipliers


def _is_graded(term: Term) -> bool:
    """Return whether the knots are a few consecutive whole numbers, other than the codes of yes and no."""
    knots = term.knots.tolist()
    is_consecutive = knots[0] >= 0 and knots[0] % 1 == 0 and bool((np.diff(knots) == 1).all())
    return (
        term.kind is TermKind.NUMBER
        and is_consecutive
        and len(knots) <= _MAX_GRADES
        and knots not in _YES_NO_CODES
    )
