"""Detection of rows that may belong to one patient, and so must stay on one side of every split."""

import math

import numpy as np
import polars as pl

_MAX_SAMPLE_SIZE = 50_000
_MIN_TIE_ROWS = 10


def find_distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of one occurrence of each distinct row, and the inverse indices, as `np.unique` does."""
    hashes = pl.DataFrame(matrix, orient="row").hash_rows().to_numpy()
    _, first_indices, inverse_indices = np.unique(hashes, return_index=True, return_inverse=True)
    return first_indices, inverse_indices


def are_duplicates_coincidental(inputs: pl.DataFrame) -> bool:
    """Return whether duplicate rows remain about as frequent after each column of `inputs` is shuffled."""
    sample = inputs.gather_every(math.ceil(inputs.height / _MAX_SAMPLE_SIZE))
    duplicate_fraction = _compute_duplicate_fraction(sample)
    if duplicate_fraction < 0.1:
        return False
    rng = np.random.default_rng(0)
    shuffled = pl.DataFrame([cells.gather(rng.permutation(len(cells))) for cells in sample])
    return _compute_duplicate_fraction(shuffled) >= 0.8 * duplicate_fraction


def find_coincidental_rows(inputs: pl.DataFrame, counts: np.ndarray | None = None) -> np.ndarray:
    """Mark the rows whose equality with other rows is explained by chance. A row stands for `counts` rows.

    Where chance does not explain all duplicates, it still explains a mass of ties, such as the women who are
    negative on every test: many equal rows, which independent columns would also produce.
    """
    counts = np.ones(inputs.height) if counts is None else counts
    total_count = counts.sum()
    sample = inputs
    if total_count != inputs.height:
        offsets = np.arange(0, total_count, math.ceil(total_count / _MAX_SAMPLE_SIZE))
        sample = inputs[np.searchsorted(np.cumsum(counts), offsets, side="right")]
    if are_duplicates_coincidental(sample):
        return np.ones(inputs.height, dtype=bool)
    first_indices = _find_first_occurrences(inputs)
    tied_indices = np.flatnonzero(np.bincount(first_indices, counts) >= _MIN_TIE_ROWS)
    if len(tied_indices):
        expected_counts = np.full(len(tied_indices), total_count)
        for cells in inputs:
            value_indices = _find_first_occurrences(cells.to_frame())
            expected_counts *= np.bincount(value_indices, counts)[value_indices[tied_indices]] / total_count
        tied_indices = tied_indices[expected_counts >= 1]
    return np.isin(first_indices, tied_indices)


def assign_patient_ids(
    inputs: pl.DataFrame, identifiers: pl.Series | None = None, *, is_coincidental: np.ndarray | None = None
) -> np.ndarray:
    """Return a patient id per row. Rows share one if their `identifiers` match or they are true duplicates.

    `is_coincidental` defaults to `find_coincidental_rows(inputs)`.

    >>> assign_patient_ids(pl.DataFrame({"weight": [60, 71, 82, 52]}), pl.Series(["a", "b", "c", "b"]))
    array([0, 1, 2, 1])
    """
    row_indices = np.arange(inputs.height)
    if is_coincidental is None:
        is_coincidental = find_coincidental_rows(inputs)
    duplicate_links = np.where(is_coincidental, row_indices, _find_first_occurrences(inputs))
    if identifiers is None:
        return _label_components(duplicate_links)
    identifier_links = np.where(
        identifiers.is_null().to_numpy(), row_indices, _find_first_occurrences(identifiers.to_frame())
    )
    return _label_components(duplicate_links, identifier_links)


def assign_fold_groups(inputs: pl.DataFrame, patient_ids: np.ndarray) -> np.ndarray:
    """Return a group id per row, shared by a patient's rows and by a few rows with identical `inputs`.

    Ten or more patients who are equal by chance are not grouped: holding them out together would give uneven
    folds, and measure extrapolation to unseen input patterns.
    """
    first_indices = _find_first_occurrences(inputs)
    is_tied = np.bincount(first_indices)[first_indices] >= _MIN_TIE_ROWS
    if 2 * is_tied.sum() > len(is_tied):
        return patient_ids
    patient_links = _find_first_occurrences(pl.DataFrame({"patient": patient_ids}))
    groups = _label_components(np.where(is_tied, np.arange(len(is_tied)), first_indices), patient_links)
    # Patients with several rows can chain small groups of equal rows into a large one.
    is_chained = np.bincount(groups)[groups] >= _MIN_TIE_ROWS
    return np.unique(np.where(is_chained, len(groups) + patient_ids, groups), return_inverse=True)[1]


def _compute_duplicate_fraction(frame: pl.DataFrame) -> float:
    return 1 - frame.hash_rows().n_unique() / frame.height


def _find_first_occurrences(frame: pl.DataFrame) -> np.ndarray:
    """Return, for each row, the index of the first row that equals it."""
    hashes = frame.hash_rows().to_frame("hash").with_row_index()
    return hashes.select(pl.col("index").min().over("hash")).to_series().to_numpy().astype(np.int64)


def _label_components(*link_arrays: np.ndarray) -> np.ndarray:
    """Label the connected components from 0. Each array links every row to its first occurrence."""
    row_indices = np.arange(len(link_arrays[0]))
    nontrivial_links = [links for links in link_arrays if (links != row_indices).any()]
    if not nontrivial_links:
        return row_indices
    if len(nontrivial_links) == 1:
        links = nontrivial_links[0]
        labels = np.cumsum(links == row_indices) - 1
        return labels[links]
    # Imported lazily, because importing SciPy takes longer than checking a small cohort.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sources = np.tile(row_indices, len(nontrivial_links))
    targets = np.concatenate(nontrivial_links)
    graph = coo_array((np.ones(len(sources)), (sources, targets)), (len(row_indices), len(row_indices)))
    _, labels = connected_components(graph, directed=False)
    return labels.astype(np.int64)
