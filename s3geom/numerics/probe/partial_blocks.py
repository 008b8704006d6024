"""A preconditioner for fits with few rows per weight, where single rows decide the curvature."""

import torch
from torch.linalg import cholesky_ex, solve_triangular, vector_norm
from torch.nn.functional import embedding

from s3geom.numerics.probe.curvature import Basis
from s3geom.numerics.probe.loss import Loss
from s3geom.numerics.products import large_empty, linear

# With n rows, a class has this times sqrt(n) hard rows, and a head of this times the cube root of
# n directions. Then each of the two takes a pass or two to build, whatever n is.
_HARD_ROWS, _HEAD = 2.0, 4.5
_MOST_VALUES = 1 << 25  # in all classes' hard rows, and again in the samples for their heads
_DRAWS = 4  # rows sampled for a head, per direction
_MISTAKE_CURVATURE = 0.05  # given to a confident mistake
# The pooled covariance's share in the curvature that a sample leaves out, and in all of a class's.
_SHRINKAGE, _FLOOR = 0.05, 0.002


class WhitenedRows:
    """The rows in a basis, the strongest direction first, after a 1 for the intercept.

    A row's ``leverage`` is its squared length, over the mean. ``spare`` has room for hard rows.
    """

    def __init__(self, loss: Loss, basis: Basis) -> None:
        rows, vectors = loss.rows, basis.vectors / loss.scale
        bias = -vectors @ (loss.mean + basis.centre * loss.scale)
        self.values = rest = large_empty((rows.count, rows.width + 1), rows.device)
        self.values[:, 0] = 1
        for x, _ in rows.chunks(0, rows.count):
            rest[: len(x), 1:] = linear(x, vectors, bias)
            rest = rest[len(x) :]
        self.leverage = vector_norm(self.values, dim=1).square_()
        self.leverage /= self.leverage.mean()
        room = _MOST_VALUES // (rows.classes * rows.width)
        hard = min(int(_HARD_ROWS * rows.count**0.5), 2 * rows.count // rows.classes, room)
        self.spare = large_empty((rows.classes, max(hard, 1), rows.width + 1), rows.device)


class PartialBlocks:
    """For each class, the parts of its matrix over features that matter most.

    The class's *hard* rows, which bend its loss most, count exactly, by Woodbury's identity. The
    other rows give a full matrix in the *head*, the basis's strongest directions, and a diagonal in
    the rest. Calling it applies the inverse. It is valid until the next is built on the same rows.
    """

    def __init__(self, loss: Loss, basis: Basis, whitened: WhitenedRows) -> None:
        rows, self._basis = loss.rows, basis
        room = (_MOST_VALUES / (_DRAWS * rows.classes)) ** 0.5
        self._head = head = int(min(_HEAD * rows.count ** (1 / 3), room, rows.width))
        error = loss.residuals.abs()
        curvature = torch.addcmul(error, error, error, value=_MISTAKE_CURVATURE - 1)  # ~ p (1 - p)
        importance = curvature * whitened.leverage
        hard = importance.topk(whitened.spare.shape[1], sorted=False).indices
        importance.scatter_(1, hard, 0.0)

        # Priority sampling draws as many rows for each class, and is nearly unbiased.
        draws = min(_DRAWS * head, rows.count)
        priority, drawn = (importance / rows.draws).topk(draws, sorted=False)
        own_share = importance.gather(1, drawn)
        share = own_share.maximum(priority.amin(1, keepdim=True))
        sample = embedding(drawn, whitened.values[:, :head].contiguous())
        sample *= (share / whitened.leverage[drawn]).sqrt_()[..., None]

        variance = torch.cat([basis.variance.new_ones(1), basis.variance])
        penalty = torch.cat([basis.penalty.new_zeros(1), basis.penalty])
        floor = _FLOOR * curvature.sum(1, keepdim=True) + 1e-12
        unsampled = (share - own_share).sum(1, keepdim=True)
        ridge = (_SHRINKAGE * unsampled + floor) * variance[:head] + penalty[:head]
        self._head_factors = _factors(sample.mT @ sample, ridge)
        diagonal = (importance.sum(1, keepdim=True) + floor) * variance + penalty
        self._scales = diagonal.rsqrt_()[:, None]
        self._scales[..., :head] = 1

        torch.index_select(whitened.values, 0, hard.flatten(), out=whitened.spare.flatten(0, 1))
        self._hard = self._whiten(whitened.spare)
        softness = 1 / curvature.gather(1, hard).clamp(min=1e-20)
        self._hard_factors = _factors(self._hard @ self._hard.mT, softness)

    def _whiten(self, x: torch.Tensor) -> torch.Tensor:
        """In place, ``x`` (classes, rows, width + 1) by the curvature of all but the hard rows."""
        head = x[..., : self._head]
        head.copy_(solve_triangular(self._head_factors, head.mT, upper=False).mT)
        return x.mul_(self._scales)

    def __call__(self, gradient: torch.Tensor) -> torch.Tensor:
        x = self._whiten(self._basis.coordinates(gradient).roll(1, 1)[:, None])
        half = solve_triangular(self._hard_factors, (x @ self._hard.mT).mT, upper=False)
        x -= solve_triangular(self._hard_factors.mT, half, upper=True).mT @ self._hard
        head = x.mul_(self._scales)[..., : self._head]
        head.copy_(solve_triangular(self._head_factors.mT, head.mT, upper=True).mT)
        return self._basis.weight_change(x[:, 0].roll(-1, 1))


def _factors(products: torch.Tensor, ridge: torch.Tensor) -> torch.Tensor:
    """Cholesky factors, after adding ``ridge`` and a margin for rounding to each diagonal."""
    products.diagonal(dim1=1, dim2=2).mul_(1 + 1e-4).add_(ridge)
    return cholesky_ex(products).L
