"""The sums of PWCCA's variates in each test unit, which give its value without any of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import s3geom
from s3geom_plugins.metrics.frame_geometry.canonical import Fit

if TYPE_CHECKING:
    from collections.abc import Iterable

    import torch

_CANCELLATION = 1e-9  # of a sum of squares: what is left of a constant variate's variance
_ROWS = 256  # summed at a time, so that their float64 terms stay in the processor's cache


def unit_sums(
    fit: Fit, blocks: Iterable[torch.Tensor], codes: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """(6, units, pairs): the sums of 1, x, y, x², y² and xy, for each pair of variates x and y.

    It takes the test points in blocks, and each one's class and unit (numbered from 0).
    """
    import torch

    directions = fit.x.T.float().contiguous()
    sums = torch.zeros(6, int(units.max()) + 1, len(fit.weights), dtype=torch.float64)
    sums[0] = torch.from_numpy(np.bincount(units))[:, None]
    start = 0
    for variates in (x for block in blocks for x in s3geom.linear(block, directions).split(_ROWS)):
        rows = slice(start, start + len(variates))
        start = rows.stop
        x, y = variates.double(), fit.y[codes[rows].astype(int)]
        for total, terms in zip(sums[1:], (x, y, x * x, y * y, x * y), strict=True):
            total.index_add_(0, torch.from_numpy(units[rows]), terms)
    return sums.numpy()


def correlations_of(sums: np.ndarray, total: np.ndarray) -> np.ndarray:
    """(sets, pairs), from the sums of some sets of points. A constant variate gives 0.

    ``total`` is the sums of all the points, whose size says what is mere rounding.
    """
    counts, x_sum, y_sum, x_squares, y_squares, products = sums
    x_spread, y_spread = x_squares - x_sum**2 / counts, y_squares - y_sum**2 / counts
    varies = (x_spread > _CANCELLATION * total[3]) & (y_spread > _CANCELLATION * total[4])
    deviations = np.sqrt(np.where(varies, x_spread * y_spread, np.inf))
    return np.clip((products - x_sum * y_sum / counts) / deviations, -1, 1)
