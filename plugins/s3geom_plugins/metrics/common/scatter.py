"""Second moments of frames that are read a block at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import s3geom
from s3geom_plugins.metrics.common.samples import sample

if TYPE_CHECKING:
    import torch

_ROUNDING = 4 * float(np.finfo(np.float32).eps)  # of a value, relative to its size
_CANCELLATION = 1e-4  # of a mean square: a smaller variance is the rounding of float32 products
_NULL = 1e-6  # of the largest principal variance: what float32 cannot tell from 0


def rough_centre(frames: s3geom.Frames, rows: np.ndarray) -> np.ndarray:
    """(width,), float32: a point amid these rows, which is exact in a constant column.

    Frames are shifted by it before they are multiplied, so that a large mean costs no digits.
    """
    some = frames.array(sample(rows, 63, seed=0))
    return np.sort(some, axis=0)[len(some) // 2]


def shifted(frames: s3geom.Frames, rows: np.ndarray, shift: np.ndarray) -> Iterator[torch.Tensor]:
    """The blocks of these rows, less ``shift``."""
    import torch

    return (block.sub_(torch.from_numpy(shift)) for block in frames.blocks(rows))


@dataclass(frozen=True)
class Scatter:
    """The float64 sums of some shifted rows. Those with the same shift can be added."""

    count: int
    sums: np.ndarray
    """(width,)."""
    products: np.ndarray
    """(width, width): the sum of the rows' outer products."""

    @classmethod
    def of(cls, blocks: Iterable[torch.Tensor], width: int, device: str) -> Scatter:
        """Raises ``UndefinedError`` if the products are not finite."""
        import torch

        count = 0
        sums = torch.zeros(width, dtype=torch.float64, device="cpu")
        products = sums.new_zeros(width, width)
        for block in blocks:
            count += len(block)
            sums += block.sum(0)
            products += s3geom.gram(block.to(device)).cpu()
        if not products.diagonal().isfinite().all():
            raise s3geom.UndefinedError("the frames hold NaN, or values too large for float32.")
        return cls(count, sums.numpy(), products.numpy())

    def __add__(self, other: Scatter) -> Scatter:
        count = self.count + other.count
        return Scatter(count, self.sums + other.sums, self.products + other.products)

    @property
    def mean(self) -> np.ndarray:
        return self.sums / self.count

    def covariance(self) -> np.ndarray:
        """(width, width), divided by the count."""
        return self.products / self.count - np.outer(self.mean, self.mean)

    def scales(self, shift: np.ndarray) -> np.ndarray:
        """(width,): the factor that gives each column unit variance, or 0 if it is constant."""
        squares = self.products.diagonal() / self.count
        variances = squares - self.mean**2
        varies = variances > np.maximum(_CANCELLATION * squares, (_ROUNDING * shift) ** 2)
        return np.where(varies, variances, np.inf) ** -0.5


def remainder(
    layer: s3geom.Layer, part: Scatter, shift: np.ndarray, speech_only: bool
) -> Scatter | None:
    """Of the layer's frames, or its speech frames, that are not in ``part``. None of them is read.

    It is the covariance that the host kept, less that part. There is none if some frames are not
    stored, or if the part is so large in some column that the difference would lose its digits.
    """
    if not layer.dataset.stored.all():
        return None
    count = int(layer.frames.speech().sum()) if speech_only else len(layer.frames)
    mean = layer.mean(speech_only) - shift
    products = count * (layer.covariance(speech_only) + np.outer(mean, mean)) - part.products
    if not (products.diagonal() >= part.products.diagonal()).all():
        return None
    return Scatter(count - part.count, count * mean - part.sums, products)


def principal_axes(covariance: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances of standardised columns along their principal directions, smallest first.

    Also returns the axes, (width, directions), which map the unscaled columns onto those.
    """
    import torch

    correlations = torch.from_numpy(covariance * np.outer(scales, scales))
    variances, directions = torch.linalg.eigh(correlations)
    return np.maximum(variances.numpy(), 0), directions.numpy() * scales[:, None]


def whitening(covariance: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As ``principal_axes``, but each axis gives unit variance, and those with none are dropped."""
    variances, axes = principal_axes(covariance, scales)
    kept = variances > _NULL * variances[-1]
    return variances[kept], axes[:, kept] / np.sqrt(variances[kept])
