"""Plain and balanced class means, from the counts and sums of cells."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import s3geom

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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
        cells = self._cells
        rows = np.flatnonzero(~left_out & (self._counts(left_out) > 0)[cells.codes[:, 0]])
        classes, others = (np.unique(cells.codes[rows, i], return_inverse=True)[1] for i in (0, 1))
        counts = _table(cells.counts[rows], classes, others)
        weights = 1 / counts[classes, others]
        own, other = _additive_fit(
            counts.sign().astype(float),
            _table(weights, classes, rows, len(cells.sums)) @ cells.sums,
            _table(weights, others, rows, len(cells.sums)) @ cells.sums,
        )
        return own + other.mean(0)

    def _counts(self, left_out: np.ndarray) -> np.ndarray:
        """The frames left in each class, or 0 where they are too few."""
        counts = np.bincount(self._cells.codes[:, 0], self._cells.counts * ~left_out)
        counts[counts < self._min_frames] = 0
        if np.count_nonzero(counts) < 2:
            raise s3geom.UndefinedError(f"fewer than two classes have {self._min_frames} frames.")
        return counts


def _table(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, width: int = 0) -> csr_array:
    """A sparse table of the values at these places. Those at one place are added up."""
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), (rows.max() + 1, width or columns.max() + 1))


def _additive_fit(
    filled: csr_array, by_row: np.ndarray, by_column: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares row and column effects of a table of means, from its sums along each side.

    ``filled`` has a 1 for each cell that has a mean. It is sparse, since most speakers never say
    most words. The system solved is that of the shorter side.
    """
    from scipy.linalg import cho_factor, cho_solve
    from scipy.sparse import block_array
    from scipy.sparse.csgraph import connected_components

    if filled.shape[1] > filled.shape[0]:
        columns, rows = _additive_fit(filled.T.tocsr(), by_column, by_row)
        return rows, columns
    graph = block_array([[None, filled], [filled.T, None]])
    if connected_components(graph, return_labels=False) > 1:
        raise s3geom.UndefinedError(
            "they cannot be balanced, since some speakers share no class with the others."
        )
    sizes = filled.sum(1)[:, None]
    shares = filled.multiply(1 / sizes).T.tocsr()
    # Adding 1 to every entry makes the column effects sum to zero.
    normal = 1 - (shares @ filled).toarray()
    normal[np.diag_indices_from(normal)] += filled.sum(0)
    factor = cho_factor(normal.T, overwrite_a=True, check_finite=False)
    columns = cho_solve(factor, by_column - shares @ by_row, check_finite=False)
    return (by_row - filled @ columns) / sizes, columns
