"""Which preconditioner a fit uses, and when it builds the next."""

from functools import cached_property
from math import inf

import torch

from s3geom.numerics.probe.curvature import Basis, ClassBlocks, Kronecker, leverages
from s3geom.numerics.probe.lbfgs import Lbfgs
from s3geom.numerics.probe.loss import Loss
from s3geom.numerics.probe.partial_blocks import PartialBlocks, WhitenedRows
from s3geom.numerics.probe.rows import Rows

_FEW_ROWS = 128  # per feature
_MOST_WHITENED = 1 << 27  # values in the copy of the rows that partial blocks need
_FIRST_REBUILD, _LAST_SKIPPED_REBUILD = 5, 15  # iterations
_PARTIAL_INTERVAL = 4  # the fewest iterations that partial blocks serve
# In passes: the most that whole blocks may cost in place of partial ones, or of Kronecker's.
_WORTH_OVER_PARTIAL, _WORTH_OVER_KRONECKER = 40, 80
_DAMPING = 1e-2  # of the first whole blocks


def has_few_rows(rows: Rows) -> bool:
    """Whether single rows decide a class's curvature, and what follows from that is affordable."""
    fits = rows.tracked == rows.count and rows.count * rows.width <= _MOST_WHITENED
    return fits and 2 < rows.classes <= rows.width and rows.count <= _FEW_ROWS * rows.width


class Preconditioning:
    """Gives a search the best preconditioner that will pay for itself, at growing intervals."""

    def __init__(self, loss: Loss, basis: Basis, generator: torch.Generator) -> None:
        self._loss, self._basis, self._generator = loss, basis, generator
        self._due, self._damping = 0, _DAMPING
        self._leverage: torch.Tensor | None = None  # known once whole blocks have been built

    def renew_if_due(self, search: Lbfgs, iteration: int, tol: float, cautious: bool) -> None:
        """``cautious`` says that a poor preconditioner could hide gains from the stopping rule."""
        if iteration < self._due:
            return
        loss, few_rows = self._loss, has_few_rows(self._loss.rows)
        worth = _WORTH_OVER_PARTIAL if few_rows else inf if cautious else _WORTH_OVER_KRONECKER
        expected = search.predicted_gain / (tol * search.value)
        # Whole blocks are built once the run has lasted long enough for them to save time.
        if ClassBlocks.cost(loss.rows) <= (worth if few_rows else min(4 * loss.passes, worth)):
            almost_done = iteration < _LAST_SKIPPED_REBUILD and expected < 5
            if self._leverage is None or not almost_done:
                search.precondition(self._whole_blocks(), scale=1.0)
                self._due = max(_FIRST_REBUILD, 3 * iteration)
        elif few_rows:
            if cautious or expected > 1 or iteration >= 2 * self._due:
                search.precondition(PartialBlocks(loss, self._basis, self._whitened), scale=0.5)
                self._due = iteration + max(_PARTIAL_INTERVAL, iteration // 2)
        else:
            self._basis = Basis(loss) if loss.passes > 1 else self._basis
            search.precondition(Kronecker(loss, self._basis), scale=0.5)
            self._due = max(_FIRST_REBUILD, 3 * iteration)

    def _whole_blocks(self) -> ClassBlocks:
        if self._leverage is None:
            self._leverage = leverages(self._loss, self._basis, self._generator)
        blocks = ClassBlocks(self._loss, self._basis, self._leverage, self._damping)
        self._damping /= 4
        return blocks

    @cached_property
    def _whitened(self) -> WhitenedRows:
        return WhitenedRows(self._loss, self._basis)
