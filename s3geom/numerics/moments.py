"""Means and covariances that merge across batches and shards without losing precision."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Moments:
    """A set of points, summarised in float64 arrays."""

    count: int
    mean: np.ndarray
    scatter: np.ndarray
    """The sum of outer products about the mean, never about zero: that would cancel."""

    @classmethod
    def of_groups(cls, counts: np.ndarray, means: np.ndarray, within: np.ndarray) -> "Moments":
        """From each group's size and mean (groups, width), and the sum of the groups' scatters."""
        steps = means - means[0]  # which keeps a constant column exact
        step = counts @ steps / counts.sum()
        offsets = (steps - step) * np.sqrt(counts)[:, None]
        return cls(int(counts.sum()), means[0] + step, within + offsets.T @ offsets)

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets together."""
        if not (self.count and other.count):
            return self if self.count else other
        counts, means = np.array([self.count, other.count]), np.array([self.mean, other.mean])
        return Moments.of_groups(counts, means, self.scatter + other.scatter)


NO_POINTS = Moments(0, np.zeros(0), np.zeros((0, 0)))
"""The moments of an empty set, of any width."""


def distinct_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (n, k) codes of -1 or more: where each distinct row first stands, and each row's group.

    Groups are numbered in sorted order.
    """
    first, groups = np.arange(min(len(codes), 1)), np.zeros(len(codes), np.int64)
    for column in codes.T:
        joint = groups * (int(column.max(initial=0)) + 2) + column + 1
        first, groups = _distinct(joint)
    return first, groups


def _distinct(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``distinct_rows`` of one column from 0 up. A table, if it is small, saves sorting."""
    count, size = len(numbers), numbers.max(initial=0) + 1
    if size > 4 * count:
        return np.unique(numbers, return_index=True, return_inverse=True)[1:]
    first = np.full(size, count)
    np.minimum.at(first, numbers, np.arange(count))
    occurs = first < count
    return first[occurs], (np.cumsum(occurs) - 1)[numbers]


@dataclass(frozen=True)
class Cells:
    """Frame counts and sums for each cell, which is a combination of classes that occurs.

    A cell's mean frame is its sum divided by its count.

    >>> cells = Cells(np.array([[0, 0], [0, 1], [1, 1]]), np.array([1, 3, 2]), np.ones((3, 4)))
    >>> cells.pooled([0]).counts
    array([4, 2])
    """

    codes: np.ndarray
    """(cells, labels): the class of each cell under each label."""
    counts: np.ndarray
    """(cells,): the number of frames."""
    sums: np.ndarray
    """(cells, width), float64: the sum of the frames."""

    def take(self, rows: np.ndarray) -> "Cells":
        """The cells that a boolean mask or an array of indices chooses."""
        return Cells(self.codes[rows], self.counts[rows], self.sums[rows])

    def pooled(self, columns: list[int], rows: np.ndarray | None = None) -> "Cells":
        """The cells of only these columns of ``codes``, summed over the others and sorted.

        ``rows`` is a boolean mask of the cells to use. By default, all are used.
        """
        from scipy.sparse import csr_array

        chosen = np.arange(len(self.counts)) if rows is None else np.flatnonzero(rows)
        codes = self.codes[chosen][:, columns]
        first, groups = distinct_rows(codes)
        ones = np.ones(len(groups), np.int64)
        members = csr_array((ones, (groups, chosen)), (len(first), len(self.counts)))
        return Cells(codes[first], members @ self.counts, members @ self.sums)
