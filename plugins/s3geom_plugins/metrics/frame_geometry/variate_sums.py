"""What PWCCA would be without each unit of its test side, with the fit left as it is."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import s3geom
from s3geom_plugins.metrics.frame_geometry.canonical import Fit

if TYPE_CHECKING:
    from collections.abc import Iterable

    import torch

_CANCELLATION = 1e-9  # of a sum of squares: what is left of a constant variate's variance


def without_each_unit(
    fit: Fit, blocks: Iterable[torch.Tensor], codes: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """(units,), from the test points in blocks, and each one's class and unit (numbered from 0)."""
    import torch

    directions = torch.from_numpy(np.ascontiguousarray(fit.x.T, np.float32))
    sums = torch.zeros(5, int(units.max()) + 1, len(fit.weights), dtype=torch.float64)
    start = 0
    for block in blocks:
        rows = slice(start, start + len(block))
        start = rows.stop
        x, y = s3geom.linear(block, directions).double(), torch.from_numpy(fit.y[codes[rows]])
        for total, terms in zip(sums, (x, y, x * x, y * y, x * y), strict=True):
            total.index_add_(0, torch.from_numpy(units[rows]), terms)
    counts = len(units) - np.bincount(units)[:, None]
    totals = sums.numpy().sum(1, keepdims=True)
    x_sum, y_sum, x_squares, y_squares, products = totals - sums.numpy()
    x_spread, y_spread = x_squares - x_sum**2 / counts, y_squares - y_sum**2 / counts
    varies = (x_spread > _CANCELLATION * totals[2]) & (y_spread > _CANCELLATION * totals[3])
    deviations = np.sqrt(np.where(varies, x_spread * y_spread, np.inf))
    return ((products - x_sum * y_sum / counts) / deviations) @ fit.weights
