"""The objective of multinomial logistic regression, and its gradient."""

from collections.abc import Iterable

import torch
from torch.nn.functional import softplus

from s3geom.numerics.probe.narrow_products import scores, weighted_sums
from s3geom.numerics.probe.rows import Chunk, Rows
from s3geom.numerics.products import linear

_PIECE = 1 << 19  # logits, so few that a CPU reuses the memory of their temporary arrays
_MARGIN = 1e-4  # of the residuals' squares, which a Hessian takes off


class Loss:
    """Summed log loss plus the penalty, as a function of weights on standardised features.

    Weights have shape (classes, width + 1), end in the intercept, and sum to zero over classes.
    ``residuals`` (classes, rows) holds probability less truth for the tracked rows, as of the
    last pass. Before any pass, it holds their mean size under a uniform guess.
    """

    def __init__(self, rows: Rows, c: float, standardize: bool) -> None:
        self.rows, self.passes = rows, 0.0
        self._scale = rows.deviation.where(rows.deviation > 0, 1.0)
        # One vector w for two classes is the pair (-w/2, w/2), which has half its squared norm.
        strength = (2 if rows.classes == 2 else 1) / c
        penalty = strength / (torch.ones_like(self._scale) if standardize else self._scale**2)
        self.mean, self.scale, self.penalty = (
            part.float().to(rows.device)
            for part in (rows.mean, self._scale, penalty.clamp(max=1e30))
        )
        self.residuals = self.mean.new_full(
            (rows.classes, rows.tracked), 2 * (rows.classes - 1) / rows.classes**2
        )

    def __call__(self, theta: torch.Tensor) -> tuple[float, torch.Tensor]:
        """The value and the gradient, from one pass over all the rows."""
        chunks = self.rows.chunks(0, self.rows.count, long=True)
        terms, gradient = self._sum(theta, chunks, 1.0, self.residuals)
        return float(terms.cpu().double().sum()), gradient

    def estimate(self, theta: torch.Tensor, start: int, stop: int) -> torch.Tensor:
        """The gradient, scaled up from a range of the shuffled rows."""
        chunks = self.rows.shuffled(start, stop, long=True)
        share = (stop - start) / self.rows.count
        return self._sum(theta, chunks, share, self.residuals[:, :0])[1]

    def logits(self, theta: torch.Tensor) -> torch.Tensor:
        """(classes, rows), from half a pass. This and the next three need few rows."""
        self.passes += 0.5
        weight, bias = self._on_rows(theta)
        return scores(weight, self.rows.values).add_(bias)

    def value_at(self, theta: torch.Tensor, logits: torch.Tensor) -> float:
        """The value, given the weights' logits. It sets ``residuals``, and reads no row."""
        losses, _ = _log_loss(self.residuals.copy_(logits), self.rows.labels[None])
        return float(losses.sum()) + float(self._penalty_of(theta))

    def gradient_at(self, theta: torch.Tensor) -> torch.Tensor:
        """The gradient at the weights that ``value_at`` last had, from half a pass."""
        self.passes += 0.5
        slope = weighted_sums(self.residuals, self.rows.values)
        return self._gradient(theta, slope, self.residuals.sum(1))

    def derivatives_along(self, change: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The log loss's gradient and Hessian in how much of ``change`` each class's logits take.

        They are taken where ``value_at`` last was. A row's Hessian in its logits is
        diag(p) - p p', but 1 - p rounds to zero. So it comes from the residuals r and the truth t,
        as the symmetric part of diag(r) - r (r + 2 t)', with a margin that keeps it positive.
        """
        size = max(1, _PIECE // self.rows.classes) if change.is_cpu else self.rows.count
        pieces = (part.split(size, 1) for part in (self.residuals, change, self.rows.labels[None]))
        gradient, hessian = change.new_zeros(len(change)), change.new_zeros(2 * [len(change)])
        for residuals, moves, own in zip(*pieces, strict=True):
            pulls = residuals * moves
            gradient += pulls.sum(1)
            hessian.diagonal().add_((pulls * moves).sum(1))
            partners = (pulls * (1 - _MARGIN)).scatter_add_(0, own, 2 * moves.gather(0, own))
            hessian -= linear(pulls, partners)
        return gradient, (hessian + hessian.T) / 2

    def _sum(
        self, theta: torch.Tensor, chunks: Iterable[Chunk], share: float, record: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """These rows' terms of the value, and the gradient scaled up from their ``share``.

        The first residuals go to ``record``.
        """
        self.passes += share
        weight, bias = self._on_rows(theta)
        slope, level = torch.zeros_like(weight), torch.zeros_like(theta[:, -1])
        terms = [self._penalty_of(theta)]
        for x, y in chunks:
            loss, residual = _log_loss(scores(weight, x).add_(bias), y[None])
            terms.append(loss.sum())
            slope += weighted_sums(residual, x)
            level += residual.sum(1)
            record[:, : len(x)] = residual[:, : record.shape[1]]
            record = record[:, len(x) :]
        return torch.stack(terms), self._gradient(theta, slope / share, level / share)

    def _on_rows(self, theta: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The weights (classes, width) and biases (classes, 1) on the rows as they are kept."""
        weight = theta[:, :-1] / self.scale
        return weight, (theta[:, -1] - weight @ self.mean)[:, None]

    def _penalty_of(self, theta: torch.Tensor) -> torch.Tensor:
        return (self.penalty * theta[:, :-1] * theta[:, :-1]).sum() / 2

    def _gradient(
        self, theta: torch.Tensor, slope: torch.Tensor, level: torch.Tensor
    ) -> torch.Tensor:
        """From the residuals' products with the rows, which are overwritten, and their sums."""
        slope.addr_(level, self.mean, alpha=-1).div_(self.scale)
        gradient = torch.cat([slope.addcmul_(self.penalty, theta[:, :-1]), level[:, None]], 1)
        return gradient - gradient.mean(0)

    def raw(self, theta: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Float64 coefficients and intercepts on the features as they were given."""
        theta = theta.cpu().double()
        coef = theta[:, :-1] / self._scale
        return coef, theta[:, -1] - coef @ (self.rows.shift + self.rows.mean)


def _log_loss(logits: torch.Tensor, own: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's loss, and the residuals in place of ``logits`` (classes, rows).

    Both come from the odds against the row's own class, because 1 - p rounds to zero on separable
    data. The floors keep out subnormal numbers, which are slow.
    """
    correct = logits.gather(0, own)
    top = logits.scatter_(0, own, -torch.inf).amax(0)
    others = logits.sub_(top).clamp_(min=-25).exp_()
    total = others.sum(0)
    log_odds = (top - correct + total.log()).clamp_(min=-40)
    error = log_odds.sigmoid()
    return softplus(log_odds), others.mul_(error / total).scatter_(0, own, -error)
