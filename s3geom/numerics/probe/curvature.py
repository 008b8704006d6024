"""Approximations to the Hessian of the logistic loss. Calling one applies its inverse."""

import torch
from torch.linalg import cholesky_ex, eigh, solve_triangular, vector_norm

from s3geom.numerics.probe.loss import Loss
from s3geom.numerics.probe.rows import Rows
from s3geom.numerics.products import gram, large_empty, linear

_BLOCK_VALUES = 1 << 26  # the most that all classes' blocks may hold
_DRAWS = 6  # rows sampled for a block, per feature
_SHRINKAGE = 0.05  # the pooled covariance's share in the curvature that a sample leaves out
_MISTAKE_CURVATURE = 0.3  # given to a confident mistake, where Newton's step overshoots
_SPREAD = 2 / 3  # the power that evens out the curvature of few rows
_LARGEST_MOVE = 15  # the most that a whitened unit step along one feature may move a logit


class Basis:
    """Directions in which the rows' weighted covariance and the penalty are both diagonal.

    Rows are weighted by their curvature. The directions whiten an average class's Hessian.
    """

    def __init__(self, loss: Loss) -> None:
        error = loss.residuals.amax(0)
        index, weight = _sample(loss.rows, error, 4 * loss.rows.width + 1000)
        weight *= error[index]
        self.centre, self.covariance = _scatter(loss, index, weight / weight.sum())
        # A nearly dead feature has all its variance in a few rows, which a sample misses. A step
        # of the usual length would saturate their logits, from where the descent only creeps.
        peaks = loss.rows.peak.float().to(loss.scale.device) / loss.scale
        self.covariance.diagonal().clamp_(min=(peaks / _LARGEST_MOVE) ** 2)
        mass = float(_masses(loss).mean())
        ridge = loss.penalty / mass
        factor = _cholesky(self.covariance.clone(), ridge)
        whiten = solve_triangular(factor, ridge.sqrt().diag(), upper=False)
        share, rotation = (part.to(ridge) for part in eigh(linear(whiten, whiten).cpu()))
        self.variance, self.penalty = (1 - share).clamp(min=0), share.clamp(min=0) * mass
        self.vectors = linear(rotation.T, (whiten / ridge.sqrt()).T)

    def coordinates(self, gradient: torch.Tensor) -> torch.Tensor:
        """A gradient's coordinates in this basis."""
        slope, level = gradient[:, :-1], gradient[:, -1:]
        return torch.cat([linear(slope - level * self.centre, self.vectors), level], 1)

    def weight_change(self, step: torch.Tensor) -> torch.Tensor:
        """The change of weights that a step in this basis makes."""
        return weight_change(linear(step[:, :-1], self.vectors.T), step[:, -1:], self.centre)


class Kronecker:
    """One matrix over classes times one over features: cheap, but every class has one shape."""

    def __init__(self, loss: Loss, basis: Basis) -> None:
        # A Laplacian: each row links its own class to the others, by their probabilities.
        residuals = loss.residuals
        links = linear(residuals.clamp(min=0), (residuals < 0).float()).cpu().double()
        links = (links + links.T) * (loss.rows.count / residuals.shape[1] / 2)
        # The constant gives a curvature to moving all classes alike, which no gradient asks for.
        masses, vectors = eigh(links.sum(1).diag() - links + links.mean())
        masses = masses.clamp(min=1e-7 * masses[-1]).float().to(residuals.device)[:, None]
        self._basis, self._classes = basis, vectors.float().to(residuals.device)
        slopes = masses * basis.variance + basis.penalty
        self._curvature = torch.cat([slopes, masses + 1e-3 * masses.mean()], 1)

    def __call__(self, gradient: torch.Tensor) -> torch.Tensor:
        rotated = linear(self._classes.T, self._basis.coordinates(gradient).T)
        return self._basis.weight_change(linear(self._classes, (rotated / self._curvature).T))


class ClassBlocks:
    """A full matrix over features for each class, from the rows that matter most to it.

    Curvature moves with the weights, and a sample misses some. So each block also gets a share of
    the pooled covariance, and an average class's curvature with every direction's variance capped
    near ``damping``. A plain ridge would hide the faint directions from the solver.
    """

    def __init__(self, loss: Loss, basis: Basis, leverage: torch.Tensor, damping: float) -> None:
        classes, width = loss.rows.classes, loss.rows.width
        mass = _masses(loss).mean()
        cap = torch.full_like(loss.penalty, damping)
        factor = _cholesky(basis.covariance.clone(), cap)
        excess = solve_triangular(factor, cap.diag(), upper=False).T
        shared = (cap.diag() - linear(excess, excess)) * mass
        self._masses, self._centres = cap.new_empty(classes, 1), cap.new_empty(classes, width)
        self._factors = large_empty((classes, width, width), cap.device).mT
        scale = loss.rows.count / len(leverage)
        for k, residuals in enumerate(loss.residuals):
            error = residuals.abs()
            # This is near p (1 - p).
            curvature = torch.addcmul(error, error, error, value=_MISTAKE_CURVATURE - 1)
            if loss.rows.are_few:
                curvature = _spread(curvature)
            importance = curvature * leverage
            index, weight = _sample(loss.rows, importance, _DRAWS * (width + 30))
            unsampled = scale * importance[index] @ (weight - 1)
            weight *= scale * curvature[index]
            self._masses[k] = weight.sum() + damping * mass
            self._centres[k], scatter = _scatter(loss, index, weight)
            scatter.add_(shared).addcmul_(basis.covariance, _SHRINKAGE * unsampled)
            self._factors[k] = _cholesky(scatter, loss.penalty)

    @staticmethod
    def cost(rows: Rows) -> float:
        """The work of building the blocks, in passes; infinite where they would not pay or fit."""
        if rows.classes == 2 or rows.classes * rows.width**2 > _BLOCK_VALUES:
            return torch.inf
        size = min(rows.count, _DRAWS * rows.width // 2 + 200)
        return (size + rows.width) * rows.width / (2 * rows.count)

    def __call__(self, gradient: torch.Tensor) -> torch.Tensor:
        slope, level = gradient[:, :-1], gradient[:, -1:]
        half = solve_triangular(
            self._factors, (slope - level * self._centres)[..., None], upper=False
        )
        slope = solve_triangular(self._factors.mT, half, upper=True)[..., 0]
        return weight_change(slope, level / self._masses, self._centres)


def leverages(loss: Loss, basis: Basis, generator: torch.Generator) -> torch.Tensor:
    """Roughly, the squared whitened length of each row that has residuals, over their mean."""
    mix = torch.randn(16, loss.rows.width, generator=generator).to(basis.vectors)
    sketch = mix @ basis.vectors / loss.scale
    bias = -sketch @ (loss.mean + basis.centre * loss.scale)
    chunks = loss.rows.chunks(0, loss.rows.tracked)
    lengths = 1 + torch.cat([linear(x, sketch, bias).square_().mean(1) for x, _ in chunks])
    return lengths / lengths.mean()


def _masses(loss: Loss) -> torch.Tensor:
    """Each class's summed curvature.

    Half the |residual| has the mean of p (1 - p), and does not vanish on a confident mistake,
    where a Newton step would overshoot.
    """
    return vector_norm(loss.residuals, 1, dim=1) * (loss.rows.count / loss.residuals.shape[1] / 2)


def _spread(curvature: torch.Tensor) -> torch.Tensor:
    """The same total, with more of it on the rows that are easy now but may soon be hard."""
    evened = curvature**_SPREAD
    return evened.mul_(curvature.sum() / evened.sum())


def _sample(rows: Rows, importance: torch.Tensor, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """About ``size`` rows or fewer, and the inverse of each one's chance of being among them."""
    share = importance.sum() / size
    index = (importance >= share * rows.draws).nonzero()[:, 0]
    return index, (share / importance[index]).clamp_(min=1)


def _scatter(
    loss: Loss, index: torch.Tensor, weight: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The weighted mean of some standardised rows, and their scatter about it."""
    x = loss.rows.take(index)
    centre = weight @ x / weight.sum()
    scatter = gram(x.sub_(centre).div_(loss.scale), weight.sqrt())
    return (centre - loss.mean) / loss.scale, scatter


def _cholesky(scatter: torch.Tensor, ridge: torch.Tensor) -> torch.Tensor:
    """Add ``ridge`` to the diagonal in place, and whatever rounding requires, and factorise."""
    diagonal = scatter.diagonal() + ridge
    for exponent in range(-6, 1):
        scatter.diagonal().copy_(diagonal * (1 + 10.0**exponent))
        factor, failed = cholesky_ex(scatter.T)  # which is in the order that LAPACK reads
        if not failed:
            break
    return factor


def weight_change(slope: torch.Tensor, level: torch.Tensor, centre: torch.Tensor) -> torch.Tensor:
    """Slopes, and levels at ``centre``, as a change of weights that sums to zero over classes."""
    change = torch.cat([slope, level - (slope * centre).sum(1, keepdim=True)], 1)
    return change - change.mean(0)
