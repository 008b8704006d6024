"""A probe's starting point, from minibatch descent."""

import torch

from s3geom.numerics.probe.curvature import Basis, weight_change
from s3geom.numerics.probe.loss import Loss
from s3geom.numerics.probe.preconditioning import takes_partial_blocks
from s3geom.numerics.products import gram, linear

_SMALL_BATCH, _BATCH = 500, 2048  # the fewest rows in a minibatch, and in each of very many
_FEWEST_BATCHES, _ENOUGH_BATCHES, _MOST_BATCHES = 4, 16, 128
# With few rows, each further epoch saves an iteration, which costs most with partial blocks.
_EPOCHS, _EPOCHS_OF_FEW, _EPOCHS_BEFORE_PARTIAL = 3, 6, 10
_FIRST_STEP = 0.8  # in standard deviations of a logit
_PENALTY_WEIGHT = 100  # how much more the penalty counts in the whitening, as curvature will fall
_RENEWAL = 0.3  # the latest gradient's share in the running mean of their squared lengths


def warm_start(loss: Loss, basis: Basis) -> torch.Tensor:
    """Weights from whitened steps, which for each class have a set, falling length."""
    rows = loss.rows
    theta = loss.mean.new_zeros(rows.classes, rows.width + 1)
    prior = rows.sizes.float().log()
    theta[:, -1] = prior - prior.mean()
    count = rows.resident
    batches = min(count // _SMALL_BATCH, max(count // _BATCH, _ENOUGH_BATCHES), _MOST_BATCHES)
    if batches < _FEWEST_BATCHES:
        return theta
    epochs = _EPOCHS_OF_FEW if rows.are_few else _EPOCHS
    steps = batches * (_EPOCHS_BEFORE_PARTIAL if takes_partial_blocks(rows) else epochs)
    ridge = basis.penalty * (_PENALTY_WEIGHT * rows.classes / rows.count)
    inverse = gram(basis.vectors, (basis.variance + ridge).rsqrt())
    power = torch.zeros_like(theta[:, :1])
    for step in range(steps):
        start, stop = (count * (step % batches + end) // batches for end in (0, 1))
        gradient = loss.estimate(theta, start, stop)
        level = gradient[:, -1:]
        pull = gradient[:, :-1].addcmul(level, basis.centre, value=-1)
        slope = linear(pull, inverse)
        squared_length = (pull * slope).sum(1, keepdim=True).abs_().addcmul_(level, level)
        power.lerp_(squared_length, max(_RENEWAL, 1 / (step + 1)))
        length = _FIRST_STEP * (1 - step / steps) / (power.sqrt() + 1e-20)
        theta -= weight_change(slope * length, level * length, basis.centre)
    return theta
