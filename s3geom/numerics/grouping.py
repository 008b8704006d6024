"""A division of time into cells, which are the groups of frames that are summed together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from s3geom.base.digests import digest
from s3geom.numerics.moments import distinct_rows

LEFT_OUT = -1


def merged_starts(*starts: np.ndarray) -> np.ndarray:
    """Every position in these increasing arrays, once and in order.

    A stable sort only has to merge them. ``np.union1d`` hashes them, which is many times slower.
    """
    merged = np.sort(np.concatenate(starts), kind="stable")
    return merged[np.diff(merged, prepend=-1) > 0]


@dataclass(frozen=True)
class Grouping:
    """A step function from a position in time to a cell, or to ``LEFT_OUT``.

    Cells are numbered in the order in which they first occur. Two groupings that divide time in
    the same way are therefore equal, whatever their labels and classes are called.
    """

    starts: np.ndarray
    """(steps,): where each step begins, increasing from 0."""
    cells: np.ndarray
    """(steps,): the cell of each step."""

    @classmethod
    def of(cls, starts: np.ndarray, codes: np.ndarray, kept: np.ndarray) -> Self:
        """The grouping in which the ``kept`` steps with equal rows of ``codes`` share a cell."""
        first, groups = distinct_rows(codes.compress(kept, axis=0))
        cells = np.full(len(starts), LEFT_OUT, np.int32)
        cells[kept] = first.argsort().argsort()[groups]
        changes = np.diff(cells, prepend=LEFT_OUT - 1) != 0
        return cls(starts[changes], cells[changes])

    @cached_property
    def key(self) -> str:
        return digest(self)

    @cached_property
    def first_starts(self) -> np.ndarray:
        """(cells,): where each cell first occurs."""
        cells, steps = np.unique(self.cells, return_index=True)
        return self.starts[steps[cells != LEFT_OUT]]

    @property
    def size(self) -> int:
        """The number of cells."""
        return int(self.cells.max()) + 1

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The cells at these positions."""
        return self.cells[np.searchsorted(self.starts, positions, side="right") - 1]

    def unions_of(self, finer: "Grouping") -> np.ndarray | None:
        """For each cell of ``finer``, the cell of this grouping that it lies in.

        None unless every cell of this grouping is made of whole cells of ``finer``.
        """
        owners = self.at(finer.first_starts)
        positions = np.concatenate([self.starts, finer.starts])
        implied = np.append(owners, LEFT_OUT)[finer.at(positions)]
        return owners if np.array_equal(implied, self.at(positions)) else None
