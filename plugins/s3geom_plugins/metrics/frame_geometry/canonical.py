"""Projection-weighted canonical correlation, from the covariances of two views, x and y.

All products are torch's. After one of numpy's, its idle threads would slow torch's for a while.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import s3geom
from s3geom_plugins.metrics.common.scatter import Scatter, whitening

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

RIDGES = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
"""What may be added to the variance of each standardised dimension."""
_FLOAT32_RANGE = 1e-4  # of the largest eigenvalue: float32 gives a smaller one under three digits


@dataclass(frozen=True)
class Columns:
    """A view whose dimensions are numbers."""

    covariance: Tensor
    scales: np.ndarray
    """(width,): as ``Scatter.scales`` gives them."""

    @classmethod
    def of(cls, scatter: Scatter, shift: np.ndarray) -> Columns:
        import torch

        return cls(torch.from_numpy(scatter.covariance()), scatter.scales(shift))

    def times(self, directions: Tensor) -> Tensor:
        """The covariance of each dimension with the variate of each direction (a column)."""
        return self.covariance @ directions


@dataclass(frozen=True)
class OneHot:
    """A view with a dimension for each class. Its covariance matrix is never formed."""

    shares: Tensor
    """(classes,): the share of the points in each."""

    def times(self, directions: Tensor) -> Tensor:
        shares = self.shares.to(directions.dtype)
        return (directions - shares @ directions).mul_(shares[:, None])


@dataclass(frozen=True)
class Views:
    """The covariances of one set of points."""

    x: Columns
    y: Columns | OneHot
    cross: Tensor
    """(x's width, y's width)."""


@dataclass(frozen=True)
class Fit:
    """Pairs of canonical directions, most correlated in training first."""

    x: Tensor
    """(x's width, pairs)."""
    y: Tensor
    weights: Tensor
    """(pairs,), which sum to 1."""
    ridge: float

    def correlations(self, points: Views) -> Tensor:
        """(pairs,), with their signs. A pair with a constant variate has 0."""
        variances = _dots(self.x, points.x.times(self.x)) * _dots(self.y, points.y.times(self.y))
        return (_dots(self.x, points.cross @ self.y) * _inverse_roots(variances)).clamp(-1, 1)


class _PrincipalAxes:
    """Coordinates in which a view's training points have unit variance in every direction.

    The view's own dimensions may be nearly collinear. In these, float32 is precise enough.
    """

    def __init__(self, view: Columns) -> None:
        import torch

        found = whitening(view.covariance.numpy(), view.scales)
        self._variances, self._axes = map(torch.from_numpy, found)
        self._view = view
        self.width, self.rank = int((view.scales > 0).sum()), len(self._variances)

    def rows(self, rows: Tensor) -> Tensor:
        """Rows of the view's dimensions, in these coordinates."""
        return rows @ self._axes

    def view(self, other: Any) -> Columns:
        """The same view of other points, in these coordinates."""
        return replace(other, covariance=(self._axes.T @ other.times(self._axes)).float())

    def factors(self, ridge: float) -> Tensor:
        """(coordinates, 1): what gives each unit variance, once it has the ridge."""
        return (1 + ridge / self._variances[:, None]).rsqrt().float()

    @cached_property
    def _loadings(self) -> Tensor:
        return self._view.times(self._axes).float()

    def moments(self, directions: Tensor) -> tuple[Tensor, Tensor]:
        """Each variate's covariance with each of the view's dimensions, and its variance."""
        return self._loadings @ directions, _dots(directions, directions)

    def original(self, directions: Tensor) -> Tensor:
        """Directions in these coordinates, as float64 weights on the view's dimensions."""
        return self._axes @ directions.double()


class _Classes:
    """The same for a label, whose classes serve as coordinates and take no ridge."""

    def __init__(self, view: OneHot) -> None:
        self._view = view
        self.width = int(view.shares.count_nonzero())
        self.rank = self.width - 1

    def rows(self, rows: Tensor) -> Tensor:
        return rows

    def view(self, other: Any) -> OneHot:
        return other

    def factors(self, ridge: float) -> Tensor:
        """A class that training lacks gets 0, which is the mean of every variate."""
        return _inverse_roots(self._view.shares[:, None]).float()

    def moments(self, directions: Tensor) -> tuple[Tensor, Tensor]:
        covariances = self._view.times(directions)
        return covariances, _dots(directions, covariances)

    def original(self, directions: Tensor) -> Tensor:
        return directions.double()


def fit_pwcca(train: Views, validation: Views) -> Fit:
    """The fit to ``train`` whose ridge does best on ``validation``.

    Raises ``UndefinedError`` if a view is constant.
    """
    x = _PrincipalAxes(train.x)
    y = _Classes(train.y) if isinstance(train.y, OneHot) else _PrincipalAxes(train.y)
    pairs = min(x.rank, y.rank)
    if pairs < 1:
        raise s3geom.UndefinedError("a view has no variance beyond rounding error.")
    cross, other_cross = (x.rows(y.rows(side.cross).T).T.float() for side in (train, validation))
    validation = Views(x.view(validation.x), y.view(validation.y), other_cross)

    def fit(ridge: float) -> Fit:
        x_factors, y_factors = x.factors(ridge), y.factors(ridge)
        left, right = _singular_vectors(x_factors * cross * y_factors.T, pairs)
        a, b = x_factors * left, y_factors * right
        covariances, variances = x.moments(a) if x.width <= y.width else y.moments(b)
        weights = covariances.abs().sum(0) * _inverse_roots(variances)
        return Fit(a, b, weights / weights.sum(), ridge)

    best = max(map(fit, RIDGES), key=lambda each: each.weights @ each.correlations(validation))
    weights = best.weights.double()
    return Fit(x.original(best.x), y.original(best.y), weights / weights.sum(), best.ridge)


def _singular_vectors(matrix: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The leading left and right ones, of any length. An SVD takes several times as long."""
    import torch

    if matrix.shape[0] > matrix.shape[1]:
        right, left = _singular_vectors(matrix.T, count)
        return left, right
    squares, vectors = torch.linalg.eigh(s3geom.gram(matrix.T))
    if matrix.dtype == torch.float32 and squares[-count] < _FLOAT32_RANGE * squares[-1]:
        return _singular_vectors(matrix.double(), count)
    left = vectors.flip(1)[:, :count]
    return left.float(), (matrix.T @ left).float()


def _dots(first: Tensor, second: Tensor) -> Tensor:
    """Of corresponding columns."""
    return (first * second).sum(0)


def _inverse_roots(variances: Tensor) -> Tensor:
    """1 over each standard deviation, or 0 where there is no variance."""
    return variances.rsqrt().where(variances > 0, 0)
