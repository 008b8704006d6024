"""What PWCCA compares a layer with. Each is given the layer's blocks in turn, and sums them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import s3geom
from s3geom_plugins.metrics.common.scatter import Scatter, shifted
from s3geom_plugins.metrics.frame_geometry.canonical import Columns, OneHot, Views

if TYPE_CHECKING:
    import torch


class ClassSums:
    """A label. The sum of each class's points stands for a product with the one-hot matrix."""

    def __init__(self, codes: np.ndarray, classes: int, width: int) -> None:
        self._codes = codes
        self._counts = np.bincount(codes, minlength=classes)
        self._sums = np.zeros((classes, width))

    def add(self, block: torch.Tensor) -> None:
        import torch

        codes, self._codes = np.split(self._codes, [len(block)])
        order = np.argsort(codes, kind="stable")
        present, firsts = np.unique(codes[order], return_index=True)
        sums = torch.nn.functional.embedding_bag(
            torch.from_numpy(order), block, torch.from_numpy(firsts), mode="sum"
        )
        classes = torch.from_numpy(present).long()
        torch.from_numpy(self._sums).index_add_(0, classes, sums.double())

    def views(self, x: Columns) -> Views:
        import torch

        count = self._counts.sum()
        shares = self._counts / count
        centred = self._sums - np.outer(shares, self._sums.sum(0))
        return Views(x, OneHot(torch.from_numpy(shares)), torch.from_numpy(centred.T / count))


class LayerProducts:
    """Another layer, whose rows ``partners`` go with the first layer's points, in their order."""

    def __init__(
        self, other: s3geom.Layer, partners: np.ndarray, shift: np.ndarray, width: int
    ) -> None:
        self._device, self._shift = other.device, shift
        self._blocks = _repeated(other.frames, partners, shift)
        self._held = next(self._blocks)
        self._y = Scatter.of([], other.width, other.device)
        self._x_sums = np.zeros(width)
        self._products = np.zeros((other.width, width))

    def add(self, block: torch.Tensor) -> None:
        import torch

        while len(self._held) < len(block):
            self._held = torch.cat([self._held, next(self._blocks)])
        y, self._held = self._held[: len(block)], self._held[len(block) :]
        self._y += Scatter.of([y], y.shape[1], self._device)
        self._x_sums += block.sum(0).numpy()
        product = s3geom.linear(y.to(self._device).T, block.to(self._device).T)
        self._products += product.cpu().numpy()

    def views(self, x: Columns) -> Views:
        import torch

        y = self._y
        centred = self._products - np.outer(y.mean, self._x_sums)
        return Views(x, Columns.of(y, self._shift), torch.from_numpy(centred.T / y.count))


def _repeated(frames: s3geom.Frames, rows: np.ndarray, shift: np.ndarray) -> Iterator[torch.Tensor]:
    """As ``shifted``, but for sorted rows that may repeat."""
    import torch

    distinct, repeats = np.unique(rows, return_counts=True)
    for block in shifted(frames, distinct, shift):
        own, repeats = np.split(repeats, [len(block)])
        yield block.repeat_interleave(torch.from_numpy(own), dim=0)
