"""Plain and balanced class means, from the counts and sums of cells."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import s3geom

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_DENSE = 0.05  # the share of a table's row that must be filled for a dense product to be faster
_LARGE = 1000  # unknowns, from which scipy's solver is the faster


class ClassMeans:
    """The centroids of the classes in the cells' first column, with some cells left out.

    Classes that are left with under ``min_frames`` have none.
    """

    def __init__(self, cells: s3geom.Cells, min_frames: int) -> None:
        self._cells, self._min_frames = cells, min_frames
        self._totals = cells.pooled([0])

    def plain(self, left_out: np.ndarray) -> np.ndarray:
        """The mean frame of each class. ``left_out`` is a mask of the cells."""
        counts = self._counts(left_out)
        cells, sums = self._cells, self._totals.sums.copy()
        for row in np.flatnonzero(left_out):
            sums[cells.codes[row, 0]] -= cells.sums[row]
        return sums[counts > 0] / counts[counts > 0, None]

    def balanced(self, left_out: np.ndarray) -> np.ndarray:
        """Each class's mean with the same weight for every class of the second column.

        An additive model of the cell means stands in for the cells that are empty.
        """
        codes = self._cells.codes
        kept = ~left_out & (self._counts(left_out) > 0)[codes[:, 0]]
        # Leaving out a few cells changes few weights, so only those cells are summed again.
        weights, totals = self._with_all_cells
        changes = self._weighted_sums(self._weights(kept) - weights)
        (classes, rows), (others, columns) = (
            np.unique(codes[kept, side], return_inverse=True) for side in (0, 1)
        )
        filled = _table(np.ones(len(rows)), rows, columns, (len(classes), len(others))).sign()
        by_row, by_column = (
            np.add(change, total, out=change)[present]
            for change, total, present in zip(changes, totals, (classes, others), strict=True)
        )
        return _balanced_rows(filled, by_row, by_column)

    @cached_property
    def _pairs(self) -> np.ndarray:
        """(cells,): a number that the cells with the same first two columns share."""
        columns = self._cells.codes.T[:2]
        places = np.ravel_multi_index(tuple(columns), tuple(columns.max(1) + 1))
        return np.unique(places, return_inverse=True)[1]

    @cached_property
    def _with_all_cells(self) -> tuple[np.ndarray, list[np.ndarray]]:
        weights = self._weights(np.ones(len(self._pairs), bool))
        return weights, self._weighted_sums(weights)

    def _weights(self, kept: np.ndarray) -> np.ndarray:
        """(cells,): what turns the sums of a pair's kept cells into its mean. 0 for the others."""
        frames = np.bincount(self._pairs, self._cells.counts * kept)
        return kept / np.maximum(frames, 1)[self._pairs]

    def _weighted_sums(self, weights: np.ndarray) -> list[np.ndarray]:
        """The cells' sums, weighted and added up by the first column, and by the second."""
        cells, used = self._cells, np.flatnonzero(weights)
        return [
            _table(weights[used], side[used], used, (side.max() + 1, len(side))) @ cells.sums
            for side in cells.codes.T[:2]
        ]

    def _counts(self, left_out: np.ndarray) -> np.ndarray:
        """The frames left in each class, or 0 where they are too few."""
        counts = np.bincount(self._cells.codes[:, 0], self._cells.counts * ~left_out)
        counts[counts < self._min_frames] = 0
        if np.count_nonzero(counts) < 2:
            raise s3geom.UndefinedError(f"fewer than two classes have {self._min_frames} frames.")
        return counts


def _table(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> csr_array:
    """A sparse table of the values at these places. Those at one place are added up."""
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)


def _balanced_rows(filled: csr_array, by_row: np.ndarray, by_column: np.ndarray) -> np.ndarray:
    """Each row's effect plus the mean column effect, in a least-squares fit to a table of means.

    It takes the table's sums along each side. ``filled`` has a 1 for each cell that has a mean,
    and is sparse, since most speakers never say most words. The shorter side is solved for.
    """
    if filled.shape[1] > filled.shape[0]:
        rows = _column_effects(filled.T.tocsr(), by_column, by_row)
        shares = 1 / (filled.shape[1] * filled.sum(0))
        return rows + (shares @ by_column - (filled @ shares) @ rows)
    columns = _column_effects(filled, by_row, by_column)
    rows = filled @ -columns
    rows += by_row
    rows /= filled.sum(1)[:, None]
    rows += columns.mean(0)
    return rows


def _column_effects(filled: csr_array, by_row: np.ndarray, by_column: np.ndarray) -> np.ndarray:
    from scipy.sparse import block_array
    from scipy.sparse.csgraph import connected_components

    graph = block_array([[None, filled], [filled.T, None]])
    if connected_components(graph, return_labels=False) > 1:
        raise s3geom.UndefinedError(
            "they cannot be balanced, since some speakers share no class with the others."
        )
    sizes = filled.sum(1)[:, None]
    scaled = filled.multiply(sizes**-0.5).tocsr()
    # A few words are said by nearly everyone, and a sparse product of their rows would be slow.
    is_common = sizes[:, 0] > _DENSE * filled.shape[1]
    common, rare = scaled[is_common].toarray(), scaled[~is_common]
    normal = (-rare.T @ rare).toarray(order="F")
    normal += 1  # which makes the column effects sum to zero
    normal[np.diag_indices_from(normal)] += filled.sum(0)
    return _solve(normal, common, by_column - filled.multiply(1 / sizes).T.tocsr() @ by_row)


def _solve(matrix: np.ndarray, less: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The x for which ``(matrix - less.T @ less) @ x`` is ``right``. It overwrites its arguments.

    scipy's Cholesky factor saves work, but its threads and numpy's then wait for each other.
    """
    from scipy.linalg import cho_factor
    from scipy.linalg.blas import dsyrk, dtrsm

    if len(matrix) < _LARGE:
        return np.linalg.solve(matrix - less.T @ less, right)
    if len(less):
        matrix = dsyrk(-1, less.T, beta=1, c=matrix, lower=True, overwrite_c=True)
    factor, _ = cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
    x = right.T
    for transposed in (True, False):  # from the right, which unlike cho_solve copies nothing
        x = dtrsm(1, factor, x, side=1, lower=1, trans_a=transposed, overwrite_b=True)
    return x.T
