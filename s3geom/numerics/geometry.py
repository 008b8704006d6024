"""How point sets spread over directions: cumulative residual variance and isotropy."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from s3geom.base.errors import InputError, UndefinedError

Points = Any  # an array, a tensor or nested lists: points by dimensions

_ROUNDING = 4  # a spread of this many machine epsilons of the mean is rounding, not variance
_NULL = 1e-12  # a direction with less variance, relative to the first, is not a direction
_BLOCK_VALUES = 1 << 21


class Spectrum:
    """The principal directions of a point set, and their shares of its variance.

    Make one with ``of_points`` or ``of_covariance``. Below, ``width`` is the number of
    dimensions of a point, and ``k`` the number of directions that have any variance.

    >>> import s3geom
    >>> spectrum = s3geom.Spectrum.of_points([[2, 0, 0], [-2, 0, 0], [0, 1, 0], [0, -1, 0]])
    >>> spectrum.shares.round(3)
    array([0.8, 0.2])
    >>> spectrum.directions.shape
    (2, 3)
    """

    def __init__(self, gram: np.ndarray, points: np.ndarray | None = None) -> None:
        """``gram`` is the scatter matrix or, with the centred ``points``, their inner products."""
        self._gram, self._points = gram / np.trace(gram), points
        self.width = (gram if points is None else points).shape[1]

    @classmethod
    def of_points(cls, points: Points, noise: float = 0.0) -> Self:
        """The spectrum of ``points`` (count, width), centred on their unweighted mean.

        ``points`` is an array, a tensor or nested lists, and any other shape or type raises
        ``InputError``. Raises ``UndefinedError`` for under two points, NaN, infinity, or no
        variance beyond rounding. A root-mean-square distance from the mean of ``noise`` or less
        counts as no variance.
        """
        x, epsilon = _as_array(points)
        scale = max(abs(float(x.min())), abs(float(x.max())))
        _require_finite(scale)
        scale = float(np.ldexp(1.0, np.frexp(scale)[1] - 1))  # a power of two divides exactly
        origin = x[0].astype(np.float64) / scale
        step = max(_BLOCK_VALUES // x.shape[1], x.shape[1])
        parts = [x[start : start + step] for start in range(0, len(x), step)]

        def moved(part: np.ndarray, to: np.ndarray) -> np.ndarray:
            return np.divide(part, scale, dtype=np.float64) - to

        mean = origin + sum(moved(part, origin).sum(0) for part in parts) / len(x)
        if len(x) < x.shape[1]:
            centred = moved(x, mean)
            gram = centred @ centred.T
        else:
            centred, gram = None, np.zeros(2 * [x.shape[1]])
            for part in parts:
                block = moved(part, mean)
                gram += block.T @ block
        floor = max(_ROUNDING * epsilon * float(np.linalg.norm(mean)), noise / scale)
        _require_variance(np.trace(gram) / len(x), floor)
        return cls(gram, centred)

    @classmethod
    def of_covariance(cls, covariance: np.ndarray, mean: np.ndarray) -> Self:
        """The spectrum of float32 frames with this covariance (width, width) and mean (width,).

        Raises ``UndefinedError`` for NaN, infinity, or a variance so small beside the mean that
        it is float32's rounding.
        """
        _require_finite(covariance)
        floor = _ROUNDING * float(np.finfo(np.float32).eps) * float(np.linalg.norm(mean))
        _require_variance(np.trace(covariance), floor)
        return cls(covariance)

    @cached_property
    def _principal(self) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = np.linalg.eigh(self._gram)
        kept = np.flatnonzero(values > _NULL * values[-1])[::-1]
        directions = vectors.T[kept]
        if self._points is not None:
            directions = directions @ self._points
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return values[kept] / values[kept].sum(), directions

    @property
    def shares(self) -> np.ndarray:
        """Each direction's share of the variance, shape (k,), largest first. They sum to 1."""
        return self._principal[0].copy()  # metrics share a layer's spectrum

    @property
    def directions(self) -> np.ndarray:
        """The principal directions as orthonormal rows, shape (k, width), in ``shares``' order."""
        return self._principal[1].copy()

    def explained(self) -> np.ndarray:
        """The share of the variance in the first 0, 1, ..., k directions: (k + 1,), from 0 to 1."""
        return np.minimum(np.concatenate([[0], np.cumsum(self.shares)]), 1)

    def cosines(self, other: "Spectrum") -> np.ndarray:
        """The absolute cosine of each of these directions with each of the other's, in [0, 1].

        The shape is (k, the other's k). Raises ``InputError`` if the widths differ.
        """
        self._require_width_of(other)
        return np.minimum(np.abs(self.directions @ other.directions.T), 1)

    def _require_width_of(self, other: "Spectrum") -> None:
        if other.width != self.width:
            raise InputError(
                f"the point sets are {self.width} and {other.width} wide: pass both as points by "
                "dimensions, in the same space."
            )

    def residual(self, wrt: "Spectrum") -> np.ndarray:
        """The share of this variance left without the first 0, 1, ..., k directions of ``wrt``.

        The shape is (k + 1,) for ``wrt``'s k, and the values fall from 1 towards 0. Raises
        ``InputError`` if the widths differ.
        """
        self._require_width_of(wrt)
        directions = wrt.directions  # these points' own are not needed, and are slow to find
        if self._points is None:
            along = np.einsum("ij,ij->i", directions @ self._gram, directions)
        else:
            along = np.square(directions @ self._points.T).sum(1) / np.square(self._points).sum()
        return np.maximum(1 - np.concatenate([[0], np.cumsum(np.maximum(along, 0))]), 0)

    def crv(self, wrt: "Spectrum") -> float:
        """The cumulative residual variance of these points with respect to ``wrt``, in [0, 1].

        ``s3geom.crv`` defines it. Raises ``InputError`` if the widths differ.
        """
        if wrt is self:
            return (1 - 1 / self.participation_ratio()) / 2
        return min(float(wrt.shares @ self.residual(wrt)[1:]), 1.0)

    def crv_wrt_each(self, point_sets: np.ndarray, noise: float = 0.0) -> np.ndarray:
        """``crv`` with respect to each of ``point_sets`` (sets, count, width), as an array (sets,).

        For many small sets it is several times faster than one spectrum each. A set whose
        root-mean-square distance from its mean is ``noise`` or less gives NaN.
        """
        x = point_sets - point_sets.mean(1, np.float64, keepdims=True)
        count, width = x.shape[1:]
        own = self.directions.T * np.sqrt(self.shares)
        values, vectors = np.linalg.eigh(x @ x.mT if count < width else x.mT @ x)
        values = np.where(values > _NULL * values[:, -1:], values, 0)
        removed = np.square(vectors.mT @ (x @ own if count < width else own)).sum(2)
        if count < width:  # the directions are then x.mT @ vectors, each of length sqrt(value)
            removed /= np.where(values > 0, values, np.inf)
        residual = np.maximum(1 - np.cumsum(removed[:, ::-1], 1), 0)[:, ::-1]
        totals = np.where(values.sum(1) > count * noise**2, values.sum(1), np.nan)
        return np.minimum((values * residual).sum(1) / totals, 1)

    def participation_ratio(self) -> float:
        """One over the sum of the squared shares: from 1 to the number of directions."""
        return max(1 / float(np.vdot(self._gram, self._gram)), 1.0)

    def isoscore(self) -> float:
        """From 0, with all the variance in one direction, to 1, with equal variance in all.

        Raises ``UndefinedError`` if the width is 1.
        """
        if self.width < 2:
            raise UndefinedError("IsoScore needs two dimensions or more.")
        return min((self.participation_ratio() - 1) / (self.width - 1), 1.0)

    def effective_dim(self) -> float:
        """The exponential of the entropy of the shares: from 1 to the number of directions."""
        return float(np.exp(-self.shares @ np.log(self.shares)))


def crv(y: Points, x: Points) -> float:
    r"""The cumulative residual variance Y\X of ``y`` with respect to ``x``, in [0, 1].

    The principal directions of ``x`` are removed from ``y`` one by one, largest first. The CRV is
    the mean share of ``y``'s variance that is left after each step, weighted by the removed
    direction's share of ``x``'s variance. At 1, the two sets vary in orthogonal directions.

    Each set is an array, a tensor or nested lists of shape (points, width), and is centred on its
    own mean. Raises ``InputError`` for another shape or unequal widths, and ``UndefinedError`` if
    either set has under two points, no variance, NaN or infinity.

    >>> import s3geom
    >>> along_first, along_second = [[1, 0], [-1, 0]], [[0, 1], [0, -1]]
    >>> s3geom.crv(along_first, along_second), s3geom.crv(along_first, along_first)
    (1.0, 0.0)
    """
    return Spectrum.of_points(y).crv(Spectrum.of_points(x))


def self_crv(y: Points) -> float:
    r"""The CRV Y\Y of ``y`` (points, width) with respect to itself, in [0, 0.5).

    It is 0 for points on a line, and (1 - 1/k) / 2 for equal variance in k directions. Raises
    the errors of ``crv``.

    >>> import s3geom
    >>> s3geom.self_crv([[1, 0], [-1, 0], [0, 1], [0, -1]])
    0.25
    """
    spectrum = Spectrum.of_points(y)
    return spectrum.crv(spectrum)


def isoscore(x: Points) -> float:
    """The IsoScore of ``x`` (points, width): how evenly it uses its dimensions, in [0, 1].

    It is 0 for points on a line, and 1 for equal variance in every direction. Raises the errors
    of ``crv``, and ``UndefinedError`` if the width is 1.

    >>> import s3geom
    >>> s3geom.isoscore([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
    0.5
    """
    return Spectrum.of_points(x).isoscore()


def _as_array(points: Points) -> tuple[np.ndarray, float]:
    """The points without a needless copy, and the relative precision that they came with."""
    epsilon = float(np.finfo(np.float64).eps)
    if hasattr(points, "detach"):
        import torch

        if points.is_floating_point():
            epsilon = torch.finfo(points.dtype).eps
        points = (points.float() if points.dtype == torch.bfloat16 else points).numpy(force=True)
    x = np.asarray(points)
    if x.ndim != 2 or not x.shape[1] or x.dtype.kind not in "biuf":
        raise InputError(f"expected real numbers, points by dimensions, not {x.dtype} {x.shape}.")
    if len(x) < 2:
        raise UndefinedError(f"directions need two points or more, not {len(x)}.")
    return x, max(epsilon, float(np.finfo(x.dtype).eps) if x.dtype.kind == "f" else 0)


def _require_finite(values: np.ndarray | float) -> None:
    if not np.isfinite(values).all():
        raise UndefinedError("the points hold NaN or infinity.")


def _require_variance(variance: float, floor: float) -> None:
    if not variance > floor**2:
        raise UndefinedError("the points have no variance beyond rounding error.")
