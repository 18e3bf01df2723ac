"""Small-group suppression for everything that is meant to be shared: report.html, tables, figures and results.json.

A count is suppressed if it describes few patients. A cohort's totals are always published, so further groups are
suppressed until the difference between the totals and the published groups is itself safe to publish.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cervirisk.cohort.observations import Observations

MIN_PATIENT_COUNT = 5
MIN_LOW_RISK_GROUP_SIZE = 50
POOLED_LABEL = "(smaller groups)"
SUPPRESSED_TEXT = "not shown"
# With a smaller sum, knowing that one suppressed group has at least the minimum would give away the other's size.
_MIN_POOLED_SIZE = 2 * MIN_PATIENT_COUNT


class _GroupCounts(NamedTuple):
    patient_count: int
    event_count: int
    non_event_count: int

    @property
    def has_safe_outcomes(self) -> bool:
        """A count of zero is not safe: it gives the outcome of every patient in the group."""
        return not self.patient_count or min(self.event_count, self.non_event_count) >= MIN_PATIENT_COUNT


@dataclass(frozen=True)
class SuppressedGroups[K]:
    """The keys of the groups whose figures must not be published."""

    sizes: frozenset[K]
    """Groups whose size and share must not be published."""
    outcomes: frozenset[K]
    """Groups of which nothing that depends on the outcome may be published. It includes `sizes`."""


def count_patients(observations: Observations, mask: np.ndarray) -> int:
    """Return the number of distinct patients in the rows of `mask`."""
    return int(np.count_nonzero(np.bincount(observations.patient_ids[mask])))


def _count_group(observations: Observations, mask: np.ndarray) -> _GroupCounts:
    is_event = observations.outcome == 1
    return _GroupCounts(
        *(count_patients(observations, rows) for rows in (mask, mask & is_event, mask & ~is_event))
    )


def is_publishable(observations: Observations, mask: np.ndarray) -> bool:
    """Return whether outcomes may be published for the rows of `mask`, which also reveals them for the others."""
    return bool(mask.any()) and all(
        _count_group(observations, rows).has_safe_outcomes for rows in (mask, ~mask)
    )


def is_referral_publishable(
    observations: Observations, mask: np.ndarray, published_masks: Sequence[np.ndarray]
) -> bool:
    """Return whether a rule that refers `mask` may be published, after rules that refer `published_masks`.

    Few events are safe in a large group: a good rule leaves few among those it does not refer. The group
    between two rules, which subtraction reveals, must not show that its members have the event.
    """
    sides = (_count_group(observations, rows) for rows in (mask, ~mask))
    differences = (_count_group(observations, rows) for rows in list_differences(mask, published_masks))
    return all(
        side.has_safe_outcomes or side.non_event_count >= MIN_LOW_RISK_GROUP_SIZE for side in sides
    ) and all(not group.patient_count or group.non_event_count >= MIN_PATIENT_COUNT for group in differences)


def list_differences(mask: np.ndarray, other_masks: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the rows in which `mask` differs from each of `other_masks`, and from each one's complement."""
    return [rows for other in other_masks for rows in (mask != other, mask == other)]


def find_suppressed_groups[K](
    observations: Observations, masks: Mapping[K, np.ndarray], *, missing_key: K | None = None
) -> SuppressedGroups[K]:
    """Apply primary and complementary suppression to the disjoint groups `masks`.

    Rows that are in no mask count as suppressed. `missing_key` is the group with no recorded value, whose size
    is always public. The result depends only on the masks, so all tables of one column suppress the same groups.

    Examples
    --------
    >>> village = np.repeat(["a", "b", "c"], [1, 20, 40])
    >>> observations = Observations.from_outcome(np.arange(61) % 2)
    >>> sorted(find_suppressed_groups(observations, {name: village == name for name in "abc"}).sizes)
    ['a', 'b']
    """
    counts = {key: _count_group(observations, mask) for key, mask in masks.items() if mask.any()}
    keys = sorted(counts, key=lambda key: (counts[key].patient_count, masks[key].argmax()))
    remainder = np.ones(observations.row_count, dtype=bool)
    for mask in masks.values():
        remainder &= ~mask

    def extend_pool(pool: set[K], candidates: list[K], is_safe: Callable[[_GroupCounts], bool]) -> set[K]:
        """Add the smallest `candidates` to `pool` until its union with the remainder satisfies `is_safe`."""
        pooled_rows = remainder.copy()
        for key in pool:
            pooled_rows |= masks[key]
        for key in candidates:
            if key not in pool:
                if is_safe(_count_group(observations, pooled_rows)):
                    break
                pool.add(key)
                pooled_rows |= masks[key]
        return pool

    recorded_keys = [key for key in keys if missing_key is None or key != missing_key]
    sizes = {key for key in recorded_keys if counts[key].patient_count < MIN_PATIENT_COUNT}
    if sizes or 0 < count_patients(observations, remainder) < MIN_PATIENT_COUNT:
        sizes = extend_pool(sizes, recorded_keys, lambda pooled: pooled.patient_count >= _MIN_POOLED_SIZE)
    outcomes = sizes | {key for key in keys if not counts[key].has_safe_outcomes}
    # In a yes/no column the smaller level is the informative one, so a few missing rows join the larger.
    if outcomes == {missing_key} and len(recorded_keys) == 2 and not remainder.any():
        keys.reverse()
    outcomes = extend_pool(outcomes, keys, lambda pooled: pooled.has_safe_outcomes)
    return SuppressedGroups(frozenset(sizes), frozenset(outcomes))


def pool_small_groups(
    observations: Observations, masks: Mapping[str, np.ndarray], *, missing_key: str | None = None
) -> dict[str, np.ndarray]:
    """Return `masks` with the suppressed groups, and the rows in no group, merged under `POOLED_LABEL`.

    Any figure may be published for each returned group.
    """
    masks = {label: mask for label, mask in masks.items() if label != POOLED_LABEL and mask.any()}
    suppressed = find_suppressed_groups(observations, masks, missing_key=missing_key).outcomes
    published = {label: mask for label, mask in masks.items() if label not in suppressed}
    is_pooled = np.ones(observations.row_count, dtype=bool)
    for mask in published.values():
        is_pooled &= ~mask
    pooled_label = POOLED_LABEL
    if len(masks) == 3 and len(suppressed) == 2 and missing_key in suppressed:
        (level,) = suppressed - {missing_key}
        if (
            np.array_equal(masks[level] | masks[missing_key], is_pooled)
            and _count_group(observations, masks[level]).has_safe_outcomes
        ):
            pooled_label = f"{level} or {missing_key}"
    return published | ({pooled_label: is_pooled} if is_pooled.any() else {})


def merge_small_bins(observations: Observations, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return a subset of the histogram `edges` such that no bin holds 1 to 4 patients.

    `values` has one element per row of `observations`, and lies within `edges`.
    """
    bin_indices = np.searchsorted(edges[1:-1], values, side="right")
    kept_indices = [0]
    for end in range(1, len(edges)):
        in_bin = (bin_indices >= kept_indices[-1]) & (bin_indices < end)
        bin_counts = (count_patients(observations, rows) for rows in (in_bin, bin_indices >= end))
        if end == len(edges) - 1 or not any(0 < count < MIN_PATIENT_COUNT for count in bin_counts):
            kept_indices.append(end)
    return edges[kept_indices]
