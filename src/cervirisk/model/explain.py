"""The contribution of each answer to a risk, computed by masking the answer and scoring again."""

from collections.abc import Callable, Sequence

import numpy as np

from cervirisk.cohort.duplicates import find_distinct_rows
from cervirisk.vocabulary.answers import AnswerRules

type LogitFunction = Callable[[np.ndarray], np.ndarray]

MASKED_VALUE = -np.inf
"""In an input whose missing value has its own effect, the code for the input's mean effect."""
UNKNOWN_LEVEL = np.inf
"""In such an input, the code for a level that the model does not list."""
MIN_REASON_CONTRIBUTION = 0.05
"""The smallest increase in log-odds that is reported as a reason."""
_BATCH_ROWS = 1000
_MIN_ROWS_TO_DEDUPLICATE = 100


def compute_contributions(
    compute_logit: LogitFunction,
    answers: np.ndarray,
    rules: AnswerRules,
    interactions: Sequence[Sequence[int]] | None,
    blank_effect_columns: Sequence[int] = (),
) -> np.ndarray:
    """Return the change in log-odds due to each answer, relative to the input's mean effect.

    The contribution of a yes/no question is measured with its follow-up questions masked, so that in an
    additive model the contributions sum to the difference from a row with every answer masked.

    Parameters
    ----------
    interactions
        The sets of columns with a joint effect, if all other effects are known to be additive. Rows that are
        equal in the columns that a contribution depends on are then scored only once.
    blank_effect_columns
        The columns in which a missing value has its own effect. In all others it has the mean effect.
    """
    answers = answers.copy(order="F")
    rules.fill_implied_answers(answers)
    row_count, column_count = answers.shape
    masked_row = np.full(column_count, np.nan)
    masked_row[list(blank_effect_columns)] = MASKED_VALUE
    if interactions is None or row_count < _MIN_ROWS_TO_DEDUPLICATE:
        return _compute_by_masking(compute_logit, answers, rules, range(column_count), masked_row)
    contributions = np.empty(answers.shape, order="F")
    remaining_columns = []
    for dependencies, columns in _group_by_dependencies(rules, interactions).items():
        unique_indices, inverse = find_distinct_rows(answers[:, dependencies])
        if 2 * len(unique_indices) > row_count:
            remaining_columns += columns
            continue
        # Mask all other columns: an extreme value there could saturate the logit of a representative row.
        representatives = np.tile(masked_row, (len(unique_indices), 1))
        representatives[:, dependencies] = answers[unique_indices][:, dependencies]
        unique_contributions = _compute_by_masking(compute_logit, representatives, rules, columns, masked_row)
        for column, values in zip(columns, unique_contributions.T, strict=True):
            contributions[:, column] = values[inverse]
    if remaining_columns:
        contributions[:, remaining_columns] = _compute_by_masking(
            compute_logit, answers, rules, remaining_columns, masked_row
        )
    return contributions


def _group_by_dependencies(
    rules: AnswerRules, interactions: Sequence[Sequence[int]]
) -> dict[tuple[int, ...], list[int]]:
    """Map each set of columns to the columns whose contributions depend on exactly that set."""
    # The root of a follow-up question is its yes/no question. Every other column is its own root.
    roots = np.arange(len(rules.names))
    for question, follow_up in rules.follow_ups:
        roots[follow_up] = question
    linked_roots = {root: {root} for root in roots.tolist()}
    for interaction in interactions:
        interaction_roots = set(roots[list(interaction)].tolist())
        for root in interaction_roots:
            linked_roots[root] |= interaction_roots
    columns_by_dependencies: dict[tuple[int, ...], list[int]] = {}
    for column, root in enumerate(roots.tolist()):
        dependencies = np.flatnonzero(np.isin(roots, list(linked_roots[root])))
        columns_by_dependencies.setdefault(tuple(dependencies.tolist()), []).append(column)
    return columns_by_dependencies


def _compute_by_masking(
    compute_logit: LogitFunction,
    answers: np.ndarray,
    rules: AnswerRules,
    columns: Sequence[int],
    masked_row: np.ndarray,
) -> np.ndarray:
    """Return the contributions of `columns`, by scoring every row under every mask."""
    column_count = answers.shape[1]
    masks, reference_indices = _build_masks(rules, columns, column_count)
    contributions = np.empty((len(answers), len(columns)))
    batch_size = max(_BATCH_ROWS // len(masks), 1)
    for start in range(0, len(answers), batch_size):
        rows = slice(start, start + batch_size)
        masked_answers = np.where(masks, masked_row, np.ascontiguousarray(answers[rows, None, :]))
        logits = compute_logit(masked_answers.reshape(-1, column_count)).reshape(-1, len(masks))
        contributions[rows] = logits[:, reference_indices] - logits[:, 1 : len(columns) + 1]
    return contributions


def _build_masks(
    rules: AnswerRules, columns: Sequence[int], column_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks, and for each of `columns` the index of the mask that it is compared with.

    Mask 0 hides nothing, and mask i + 1 hides `columns[i]` with its follow-ups. Each further mask hides only
    the follow-ups of one yes/no question, and is the reference for that question.
    """
    masks = np.zeros((len(columns) + 1, column_count), dtype=bool)
    masks[np.arange(1, len(masks)), columns] = True
    reference_indices = np.zeros(len(columns), dtype=int)
    follow_ups_by_question: dict[int, list[int]] = {}
    for question, follow_up in rules.follow_ups:
        follow_ups_by_question.setdefault(question, []).append(follow_up)
    for question in sorted(follow_ups_by_question.keys() & set(columns)):
        follow_up_mask = np.isin(np.arange(column_count), follow_ups_by_question[question])
        index = columns.index(question)
        masks[index + 1] |= follow_up_mask
        reference_indices[index] = len(masks)
        masks = np.vstack([masks, follow_up_mask])
    return masks, reference_indices


def select_top_reasons(
    contributions: np.ndarray, is_eligible: Sequence[bool], *, max_count: int = 3
) -> np.ndarray:
    """Return, per row, the eligible columns that raise the risk most, in descending order, padded with -1."""
    is_reason = np.asarray(is_eligible) & (contributions >= MIN_REASON_CONTRIBUTION)
    candidates = np.ascontiguousarray(np.where(is_reason, contributions, 0))
    row_indices = np.arange(len(contributions))
    top_columns = np.empty((len(contributions), max_count), dtype=int)
    for rank in range(max_count):
        columns = candidates.argmax(axis=1)
        top_columns[:, rank] = np.where(candidates[row_indices, columns] > 0, columns, -1)
        candidates[row_indices, columns] = 0
    return top_columns
