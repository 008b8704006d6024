"""The solver of multinomial logistic regression: a warm start, then preconditioned L-BFGS."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import inf

import torch

from s3geom.numerics.probe.curvature import Basis
from s3geom.numerics.probe.lbfgs import ClassSteps, WholeSteps
from s3geom.numerics.probe.loss import Loss
from s3geom.numerics.probe.preconditioning import PARTIAL_INTERVAL, Preconditioning
from s3geom.numerics.probe.rows import Chunk
from s3geom.numerics.probe.warm_start import warm_start

# A small problem's gains are judged over more iterations, up to this many or this much work.
_LONGEST_WINDOW, _SPARE_WORK = 20, 10**8  # iterations, multiply-adds
_ONE_ROW_SHARE = 0.01  # one row holds this share of a nearly dead feature's variance
_OUTLIER, _FAR = 5, 10  # a row's mean square, once standardised
_SAMPLE_ROWS = 1 << 14  # rows sampled to count the far ones
# Where gains may come late, this many iterations are judged, and their gain is multiplied so.
_CAUTIOUS_WINDOW, _CAUTIOUS_FACTOR = 12, 10


@dataclass
class Solution:
    """Weights in the coordinates of ``Loss``, and how they were reached."""

    theta: torch.Tensor
    value: float
    iterations: int
    converged: bool


def solve(loss: Loss, tol: float, max_iter: int, generator: torch.Generator) -> Solution:
    """Minimise ``loss`` to within the fraction ``tol`` of its least value."""
    rows = loss.rows
    basis = Basis(loss)
    steps = ClassSteps if rows.are_few else WholeSteps
    search = steps(loss, warm_start(loss, basis))
    preconditioning = Preconditioning(loss, basis, generator)
    values, delayed = [search.value], _DelayedGains(loss)
    least_window = min(_LONGEST_WINDOW, 3 + _SPARE_WORK // (rows.count * search.theta.numel()))
    if rows.are_few:  # whose gains fall until their blocks are built anew
        least_window = max(least_window, PARTIAL_INTERVAL)
    for iteration in range(max_iter):
        cautious = delayed.may_exceed(tol * search.value)
        preconditioning.renew_if_due(search, iteration, tol, cautious)
        if not search.step():
            break
        values.append(search.value)
        window = max(least_window, _CAUTIOUS_WINDOW * cautious, len(values) // 4)
        remaining = _remaining(values, window) * (_CAUTIOUS_FACTOR if cautious else 1)
        if remaining + search.predicted_gain < tol * search.value:
            return Solution(search.theta, search.value, iteration + 1, converged=True)
    return Solution(search.theta, search.value, len(values) - 1, converged=False)


class _DelayedGains:
    """What makes the loss fall again after its gains have seemed to end.

    Along a nearly dead feature or an outlying row, logits have far to go through a flat region,
    where the preconditioner still expects curvature. Each hides about a unit of loss per class,
    and rows that lie far out hide up to a unit apiece, which grows with the corpus.
    """

    def __init__(self, loss: Loss) -> None:
        self._loss, rows = loss, loss.rows
        self._nearly_dead = int(
            (rows.peak**2 > _ONE_ROW_SHARE * rows.count * rows.deviation**2).sum()
        )
        sample = self._mean_squares(rows.shuffled(0, min(rows.resident, _SAMPLE_ROWS)))
        self._far = rows.count * int((sample > _FAR).sum()) / len(sample)

    def may_exceed(self, amount: float) -> bool:
        classes = self._loss.rows.classes
        hidden = max(self._nearly_dead * classes, self._far)
        return hidden > amount or (classes > amount and self._has_outlier)

    @cached_property
    def _has_outlier(self) -> bool:
        rows = self._loss.rows
        return bool(self._mean_squares(rows.chunks(0, rows.count)).max() > _OUTLIER)

    def _mean_squares(self, chunks: Iterable[Chunk]) -> torch.Tensor:
        mean, scale = self._loss.mean, self._loss.scale
        return torch.cat([(x - mean).div_(scale).square_().mean(1) for x, _ in chunks])


def _remaining(values: list[float], window: int) -> float:
    """A cautious estimate of the gap, from the gains of the last two windows of iterations.

    A run that shrinks its gap a hundredfold at a steady rate gains, in its last quarter, twice the
    gap that remains. If the gains are falling more slowly, their geometric tail counts instead.
    """
    if len(values) <= window + 1:
        return inf
    first, middle = values[-2 * window - 1 :][0], values[-window - 1]  # a short run errs high
    earlier, later = first - middle, middle - values[-1]
    return abs(later) * (max(1, 2 * later / (earlier - later)) if earlier > 1.1 * later > 0 else 20)
