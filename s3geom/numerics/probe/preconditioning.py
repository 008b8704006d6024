"""Which preconditioner a fit uses, and when it builds the next."""

from functools import cached_property
from math import inf

import torch

from s3geom.numerics.probe.curvature import Basis, ClassBlocks, Kronecker, leverages
from s3geom.numerics.probe.lbfgs import Lbfgs
from s3geom.numerics.probe.loss import Loss
from s3geom.numerics.probe.partial_blocks import PartialBlocks, WhitenedRows
from s3geom.numerics.probe.rows import Rows

_FIRST_REBUILD, _LAST_SKIPPED_REBUILD = 5, 15  # iterations
# In tolerances: a predicted gain too small to rebuild for. Old blocks of few rows hide more.
_LITTLE_GAIN, _LITTLE_GAIN_OF_FEW = 5, 2
PARTIAL_INTERVAL = 4  # the fewest iterations that partial blocks serve
# In passes: the most that whole blocks may cost in place of partial ones, or of Kronecker's.
_WORTH_OVER_PARTIAL, _WORTH_OVER_KRONECKER = 40, 80
_DAMPING = 1e-2  # of the first whole blocks


def takes_partial_blocks(rows: Rows) -> bool:
    """Whether the rows are so few that whole blocks would cost more than they save."""
    return rows.are_few and ClassBlocks.cost(rows) > _WORTH_OVER_PARTIAL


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
        loss, rows = self._loss, self._loss.rows
        worth = min(4 * loss.passes, inf if cautious else _WORTH_OVER_KRONECKER)
        expected = search.predicted_gain / (tol * search.value)
        if takes_partial_blocks(rows):
            if cautious or expected > 1 or iteration >= 2 * self._due:
                search.precondition(PartialBlocks(loss, self._basis, self._whitened), scale=0.5)
                self._due = iteration + max(PARTIAL_INTERVAL, iteration // 2)
        # Many rows get whole blocks once the run has lasted long enough for them to save time.
        elif rows.are_few or ClassBlocks.cost(rows) <= worth:
            little = _LITTLE_GAIN_OF_FEW if rows.are_few else _LITTLE_GAIN
            almost_done = iteration < _LAST_SKIPPED_REBUILD and expected < little
            if self._leverage is None or not almost_done:
                search.precondition(self._whole_blocks(), scale=1.0)
                self._due = max(_FIRST_REBUILD, 3 * iteration, int(ClassBlocks.cost(rows) / 2))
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
